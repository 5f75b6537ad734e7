"""The loop on a known table must be indistinguishable from stepping the real environment."""

import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text import TaxiEnv
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecNormalize

from rl_agents import EpisodeRecorder, MissingCodeError, OnlineAgent, QLearning
from rl_agents.stepping.monitor import RECENT_EPISODES
from rl_envs import MDPEnv
from tests.agents.support import FOOTBALL, GRID, Opaque, Spy, one_state_env, real_steps

KNOWN = [
    (GRID, {}),
    ("RLCourse/Gambler-v0", {}),
    ("RLCourse/ShortCorridor-v0", {}),
    ("FrozenLake8x8-v1", {}),
    ("Taxi-v4", {"is_rainy": True}),
    ("CliffWalking-v1", {}),
]


def as_summed(total):
    """From 3.12, Python's `sum` makes up for its rounding, so a Monitor's own last bits may differ."""
    return total if sys.version_info < (3, 12) else round(total, 9)


@pytest.mark.parametrize(("env_id", "options"), KNOWN)
@pytest.mark.parametrize("n_envs", [1, 3])
def test_both_paths_leave_the_same_table_environment_and_monitor(env_id, options, n_envs, capsys):
    def run(wrap):
        env = DummyVecEnv([lambda: Monitor(wrap(gym.make(env_id, **options)))] * n_envs)
        agent = QLearning("TabularPolicy", env, seed=1, verbose=1).learn(3003, log_interval=None)
        for _ in range(250):  # shows the state, the generator, the time limit's count and the running episode
            env.step(np.ones(n_envs, int))
        logs = [([*map(as_summed, m.episode_returns)], m.episode_lengths, m.total_steps) for m in env.envs]
        return agent.q_table.tolist(), logs, [member.np_random.random() for member in env.envs]

    simulated = run(lambda env: env)
    assert "compiled loop" in capsys.readouterr().out
    assert run(Opaque) == simulated
    assert "Stepping the real environment. The wrapper Opaque" in capsys.readouterr().out


def test_a_known_table_is_not_stepped():
    agent = QLearning("TabularPolicy", FOOTBALL).learn(1)
    with real_steps() as steps:
        assert agent.learn(1000, EpisodeRecorder(), progress_bar=True).q_table.any()
        assert not steps
        agent.learn(3, Spy())
    assert len(steps) == 3


class DoublePay(MDPEnv):
    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, 2 * reward, *rest


@pytest.mark.parametrize(
    "make",
    [
        lambda: DoublePay(one_state_env().mdp),
        lambda: gym.wrappers.TransformReward(one_state_env(), lambda reward: 2 * reward),
    ],
)
def test_changed_rewards_are_learned(make):
    assert QLearning("TabularPolicy", make(), 1.0, 0.5).learn(100).q_table[0, 0] == pytest.approx(4)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: gym.make("Taxi-v4", fickle_passenger=True), "fickle_passenger"),
        (lambda: VecNormalize(make_vec_env(FOOTBALL), norm_obs=False), "VecNormalize"),
        (lambda: DummyVecEnv([lambda: gym.make(GRID), lambda: gym.make(GRID, slip=0)]), "different tables"),
        (lambda: Monitor(gym.make("FrozenLake-v1"), info_keywords=("prob",)), "keywords"),
    ],
)
def test_verbose_says_why_the_real_environment_is_stepped(make, reason, capsys):
    QLearning("TabularPolicy", make(), verbose=1).learn(10, log_interval=None)
    assert reason in capsys.readouterr().out.split("Stepping the real environment")[1]


def test_a_table_edited_between_runs_is_read_again():
    env = gym.make("FrozenLake-v1")
    agent = QLearning("TabularPolicy", env, 1.0, epsilon=1).learn(100)
    env.unwrapped.P[0][0] = [(1.0, 5, 42.0, True)]
    assert agent.learn(1000).q_table[0, 0] == 42


def test_subprocesses_give_the_same_table():
    tables = []
    for cls in DummyVecEnv, SubprocVecEnv:
        env = make_vec_env("rl_envs:RLCourse/Gambler-v0", 2, vec_env_cls=cls, env_kwargs={"goal": 8})
        tables.append(QLearning("TabularPolicy", env, seed=0).learn(400).q_table)
        env.close()
    assert tables[0].any()
    assert np.array_equal(*tables)


def test_a_monitor_file_gets_every_episode_in_order(tmp_path):
    recorder, env = EpisodeRecorder(), Monitor(gym.make(GRID), str(tmp_path))
    QLearning("TabularPolicy", env, seed=0).learn(20_000, recorder)
    returns, lengths, seconds = np.loadtxt(tmp_path / "monitor.csv", delimiter=",", skiprows=2).T
    np.testing.assert_allclose(returns, recorder.returns, atol=1e-6)
    assert lengths.tolist() == recorder.lengths.tolist() == env.get_episode_lengths()
    assert (np.diff(seconds) > 0).all()
    assert recorder.timesteps.tolist() == lengths.cumsum().tolist()


def test_the_added_monitor_keeps_only_recent_episodes():
    recorder = EpisodeRecorder()
    agent = QLearning("TabularPolicy", FOOTBALL, seed=0).learn(2_000_000, recorder)
    assert len(recorder.returns) > 4 * RECENT_EPISODES
    assert agent.get_env().envs[0].get_episode_rewards() == recorder.returns[-RECENT_EPISODES:].tolist()


@pytest.mark.parametrize("wrap", [lambda env: env, Opaque])
def test_evaluating_on_the_training_environment_invents_no_transition(wrap):
    agent = QLearning("TabularPolicy", wrap(gym.make(FOOTBALL)), 1.0, 0.9, epsilon=1, seed=0)
    for _ in range(150):
        agent.learn(3, Spy(), reset_num_timesteps=False)
        evaluate_policy(agent, agent.get_env(), 1)
        assert (agent.q_table[:4] <= 6.3).all()
        assert agent.q_table[4, 0] in (0, 7)


SCALE = 1.0


class Scaled(OnlineAgent):
    def __init__(self, *args, bonus=0.0, **kwargs):
        super().__init__(*args, **kwargs)
        self.bonus = bonus

    @staticmethod
    def target(r, gamma, q_next, pi_next, bonus):
        return SCALE * r + bonus + gamma * (pi_next * q_next).sum()


def test_a_user_s_rule_is_compiled_saved_and_never_stale(tmp_path, capsys, monkeypatch):
    agent = Scaled("TabularPolicy", one_state_env(), 1.0, 0.5, bonus=2, verbose=1).learn(
        100, log_interval=None
    )
    assert "compiled loop" in capsys.readouterr().out
    assert agent.q_table[0, 0] == pytest.approx(6)
    agent.save(tmp_path / "model")
    monkeypatch.setitem(globals(), "SCALE", 3.0)
    assert Scaled.load(tmp_path / "model", one_state_env()).learn(100).q_table[0, 0] == pytest.approx(10)


def test_a_rule_that_numba_rejects_runs_as_python_with_the_same_result():
    def best(q):
        return max(q)

    class Plain(QLearning):
        @staticmethod
        def target(r, gamma, q_next):
            return r + gamma * best(q_next)

    with pytest.warns(UserWarning, match="cannot compile Plain.target.*best"):
        interpreted = Plain("TabularPolicy", GRID, lam=0.9, seed=0).learn(2000)
    assert np.array_equal(
        interpreted.q_table, QLearning("TabularPolicy", GRID, lam=0.9, seed=0).learn(2000).q_table
    )


def test_a_rule_with_an_unknown_parameter_is_explained():
    class Forgetful(OnlineAgent):
        @staticmethod
        def target(reward, gamma):
            return reward

    with pytest.raises(TypeError, match="asks for 'reward'"):
        Forgetful("TabularPolicy", FOOTBALL).learn(1)


class At(Spy):
    """Does something once, and lets the loop stay compiled."""

    def __init__(self, step, action):
        super().__init__()
        self.step, self.action = step, action

    def steps_until_due(self):
        return self.step - self.n_calls if self.n_calls < self.step else 10**9

    def on_step(self):
        self.action(self.model)
        return super().on_step()


def test_a_table_that_a_callback_edits_is_read_again():
    env = gym.make("FrozenLake-v1")
    edit = At(100, lambda _: env.unwrapped.P[0][0].__setitem__(slice(None), [(1.0, 5, 42.0, True)]))
    assert QLearning("TabularPolicy", env, 1.0, epsilon=1, seed=0).learn(2000, edit).q_table[0, 0] == 42


def test_a_callback_may_replace_the_environment():
    swap = At(100, lambda model: model.set_env(DoublePay(one_state_env().mdp)))
    agent = QLearning("TabularPolicy", one_state_env(), 1.0, 0.5).learn(300, swap)
    assert (agent.q_table[0, 0], agent.num_timesteps) == (pytest.approx(4), 300)


def test_masks_that_a_subclass_adds_are_obeyed():
    class Masked(TaxiEnv):
        def action_masks(self):
            return self.action_mask(self.s).astype(bool)

    recorder = EpisodeRecorder()
    QLearning("TabularPolicy", gym.wrappers.TimeLimit(Masked(), 50), seed=0).learn(2000, recorder)
    assert recorder.returns.min() == -50, "each illegal pick-up would cost 10"


def test_spaces_that_are_wider_than_the_table_are_not_simulated():
    env = gym.make(FOOTBALL)
    env.unwrapped.action_space = gym.spaces.Discrete(6)
    with pytest.raises(ValueError, match="no action"):
        QLearning("TabularPolicy", env, seed=0).learn(1000)


def test_a_monitor_holds_a_long_episode_in_little_memory():
    env = Monitor(one_state_env(time_limit=10_000_002))
    agent = QLearning("TabularPolicy", env).learn(10_000_000)
    assert sys.getsizeof(env.rewards) < 1000
    agent.learn(2, Spy(), reset_num_timesteps=False)
    assert (env.get_episode_rewards(), env.get_episode_lengths()) == ([10_000_002], [10_000_002])


def test_another_class_s_rule_never_stands_in_for_the_user_s(tmp_path):
    class SecondBest(QLearning):
        rank = 2

        @staticmethod
        def target(r, gamma, q_next, rank):
            return r + gamma * np.sort(q_next)[-rank]

    agent = SecondBest("TabularPolicy", FOOTBALL, 1.0, 1)
    agent.q_table[4] = 7, 5, 3, 6
    agent.save(tmp_path / "model")
    opened = QLearning.load(tmp_path / "model")
    assert opened.predict(4, deterministic=True)[0] == 0
    with pytest.raises(MissingCodeError, match='"target"'):
        opened.update(3, 0, 0, 4, False)
    supplied = QLearning.load(tmp_path / "model", custom_objects={"target": SecondBest.target})
    for whole in supplied, SecondBest.load(tmp_path / "model"):
        assert whole.update(3, 0, 0, 4, False) == 6


def test_a_mistyped_setting_lists_the_real_ones():
    with pytest.raises(TypeError, match=r"QLearning has no setting alpha.* is learning_rate.*, gamma"):
        QLearning("TabularPolicy", FOOTBALL, alpha=0.1)
