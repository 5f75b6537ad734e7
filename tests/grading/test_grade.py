"""Exact grades against hand-computed and sampled answers."""

import gc
import weakref

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.logger import configure
from stable_baselines3.common.vec_env import VecNormalize

from rl_agents import TD, GradeCallback, QLearning, grade
from rl_agents.planning import solve
from rl_envs import MDP, NoTableError
from tests.agents.support import FOOTBALL, FOOTBALL_Q, GRID, LEFT, RIGHT, STAY, UP


def test_settling_for_a_field_goal():
    policy = [RIGHT, LEFT, RIGHT, RIGHT, UP, RIGHT, RIGHT]
    result = grade(policy, FOOTBALL, 0.9)
    assert (result.value, result.optimal_value, result.regret) == pytest.approx((2.7, 6.3, 3.6))
    assert (result.wrong_states.tolist(), result.wrong_anywhere.tolist()) == ([4], [1, 4])
    assert (result.episode_return, result.value_error) == (pytest.approx(3), None)
    assert "wrong states   1 state: 4" in repr(result)


def test_greedy_by_default_and_stochastic_on_request():
    agent = QLearning("TabularPolicy", FOOTBALL, gamma=0.9, epsilon=0.4)
    agent.q_table[1:5] = FOOTBALL_Q
    agent.q_table[2, RIGHT] += 0.25
    greedy, exploring = grade(agent, FOOTBALL), grade(agent, FOOTBALL, deterministic=False)
    assert (greedy.regret, greedy.value_error) == (0, pytest.approx(0.25, abs=1e-6))
    env, pi = gym.make(FOOTBALL).unwrapped, np.array([0.7, 0.1, 0.1, 0.1])
    assert exploring.value == pytest.approx(np.linalg.solve(np.eye(7) - 0.9 * pi @ env.T, env.R @ pi)[3])
    assert exploring.wrong_states.tolist() == [1, 2, 3, 4]


def test_a_prediction_agent_is_held_to_its_own_policy_s_values():
    agent = TD("TabularPolicy", "RLCourse/CornerGrid-v0", gamma=1)
    agent.v_table[:] = -20
    assert grade(agent, "RLCourse/CornerGrid-v0").value_error == pytest.approx(6)


def test_the_return_under_frozen_lake_s_time_limit():
    result = grade(solve(gym.make("FrozenLake-v1"), 0.99), "FrozenLake-v1", 0.99)
    assert (result.value, result.regret) == (pytest.approx(0.542026, abs=1e-6), 0)
    assert result.episode_return == pytest.approx(0.740165, abs=1e-6)


def test_paying_for_ever_is_infinite_regret_but_a_finite_episode():
    result = grade([0] * 48, "RLCourse/Cliff-v0", 1)
    assert (result.value, result.regret, result.episode_return) == (-np.inf, np.inf, pytest.approx(-480))


def test_idling_on_optimal_actions_is_wrong_without_discounting():
    result = grade([STAY] * 7, FOOTBALL, 1)
    assert (result.regret, result.wrong_states.tolist()) == (pytest.approx(7), [3])


def test_masks_reach_the_model():
    agent = QLearning("TabularPolicy", "RLCourse/Gambler-v0", gamma=1)
    timid = grade(agent, gym.make("RLCourse/Gambler-v0"))
    assert timid.policy[1:100].tolist() == [1] * 99
    assert timid.evaluation.V[99] == pytest.approx((1.5**99 - 1) / (1.5**100 - 1))


def one_hot(env):
    return gym.wrappers.FlattenObservation(env)


@pytest.mark.parametrize(
    ("cls", "settings", "wrapper"),
    [
        (PPO, {"n_steps": 256, "n_epochs": 4}, None),
        (DQN, {"learning_rate": 1e-3, "target_update_interval": 100}, one_hot),
        (A2C, {}, one_hot),
    ],
)
def test_grades_of_sb3_s_agents_agree_with_evaluate_policy(cls, settings, wrapper):
    model = cls("MlpPolicy", make_vec_env(GRID, wrapper_class=wrapper), seed=0, **settings).learn(2048)
    envs = make_vec_env(GRID, 100, seed=1, wrapper_class=wrapper)
    for greedy in True, False:
        result = grade(model, model.get_env(), deterministic=greedy)
        returns, _ = evaluate_policy(model, envs, 1000, deterministic=greedy, return_episode_rewards=True)
        assert abs(result.episode_return - np.mean(returns)) <= 4 * np.std(returns) / 1000**0.5 + 1e-6
        assert result.value_error > 0


def test_vec_normalize_s_observations_are_applied():
    env = VecNormalize(
        make_vec_env(FOOTBALL, wrapper_class=lambda e: gym.wrappers.DtypeObservation(one_hot(e), np.float32))
    )
    model = A2C("MlpPolicy", env, seed=0).learn(200)
    expected, _ = model.predict(env.normalize_obs(np.eye(7, dtype=np.float32)), deterministic=True)
    result = grade(model, env)
    assert (result.policy.tolist(), result.value_error) == (expected.tolist(), None)


def noisy(env):
    rng = np.random.default_rng(0)
    return gym.wrappers.TransformObservation(env, lambda s: rng.integers(7), None)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: gym.wrappers.ClipReward(gym.make(FOOTBALL), 0, 1), "ClipReward"),
        (lambda: noisy(gym.make(FOOTBALL)), "different observations"),
        (lambda: gym.wrappers.NormalizeObservation(one_hot(gym.make(FOOTBALL))), "NormalizeObservation"),
        (lambda: gym.make("Taxi-v4", fickle_passenger=True), "fickle"),
        (lambda: gym.make("CartPole-v1"), "no transition table"),
    ],
)
def test_an_environment_that_is_not_its_table_is_refused(make, reason):
    with pytest.raises(NoTableError, match=reason):
        grade([0] * 7, make(), 0.9)


def test_mismatches_are_named():
    with pytest.raises(ValueError, match="gamma="):
        grade([0] * 7, FOOTBALL)
    with pytest.raises(ValueError, match=r"observation space is Discrete\(7\)"):
        grade(QLearning("TabularPolicy", FOOTBALL), GRID)


def test_names_stay_text_in_notebooks():
    mdp = MDP.from_arrays(np.ones((1, 2, 1)), [[0, 1]], state_names=["<b>"])
    assert "<td>1 state: &lt;b&gt;</td>" in grade([0], mdp, 0.5)._repr_html_()


def test_the_callback_logs_stops_and_leaves_training_alone(tmp_path, capsys):
    callback = GradeCallback(eval_freq=10, stop_at_regret=0)
    agent = QLearning("TabularPolicy", GRID, epsilon=1, seed=0, verbose=1)
    agent.set_logger(configure(str(tmp_path), ["csv"]))
    agent.learn(10**6, callback, log_interval=None)
    assert "compiled loop" in capsys.readouterr().out
    assert callback.timesteps == list(range(10, agent.num_timesteps + 1, 10))
    assert callback.regrets[-1] == 0 < min(callback.regrets[:-1])
    log = np.genfromtxt(tmp_path / "progress.csv", delimiter=",", names=True, deletechars="")
    assert log["grade/regret"].tolist() == callback.regrets
    assert log["grade/episode_return"][-1] == pytest.approx(0.705, abs=0.01)
    alone = QLearning("TabularPolicy", GRID, epsilon=1, seed=0).learn(agent.num_timesteps)
    assert np.array_equal(alone.q_table, agent.q_table)


def test_the_callback_serves_sb3_s_agents_through_wrappers():
    callback = GradeCallback(eval_freq=20)
    A2C("MlpPolicy", one_hot(gym.make(FOOTBALL)), gamma=0.9, seed=0).learn(60, callback)
    assert callback.timesteps == [20, 40, 60]
    assert callback.last.optimal_value == pytest.approx(6.3)


def test_a_user_s_own_class_is_graded_under_its_wrappers():
    class Loop(gym.Env):
        trust_table = True

        def __init__(self):
            self.observation_space, self.action_space = gym.spaces.Discrete(2), gym.spaces.Discrete(1)
            self.P = {0: {0: [(0.9, 0, 1.0, False), (0.1, 1, 1.0, True)]}, 1: {0: [(1.0, 1, 0.0, True)]}}
            self.initial_state_distrib = np.array([1.0, 0.0])

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            return 0, {}

        def step(self, action):
            ends = bool(self.np_random.random() < 0.1)
            return int(ends), 1.0, ends, False, {}

    env = one_hot(gym.wrappers.TimeLimit(Loop(), 2))
    assert grade(A2C("MlpPolicy", env), env).episode_return == pytest.approx(1.9)


def test_rewards_in_the_millions():
    mdp = MDP.from_arrays(np.ones((1, 2, 1)), [[3e9, 4e9]])
    assert grade([0], mdp, 0.99).regret == pytest.approx(1e11)


def test_the_optimum_is_remembered_by_gamma_and_dies_with_its_mdp():
    mdp = MDP.from_arrays(np.ones((1, 2, 1)), [[1, 2]])
    assert [grade([0], mdp, gamma).regret for gamma in (0.5, 0.75, 0.5)] == pytest.approx([2, 4, 2])
    first, second = (grade([action], mdp, 0.5).solution for action in (0, 1))
    assert first.V is second.V
    with pytest.raises(ValueError, match="read-only"):
        first.V[0] = 0
    alive = weakref.ref(mdp)
    del mdp, first, second
    gc.collect()
    assert alive() is None


def test_a_grade_keeps_the_policy_as_it_was():
    policy = np.full(7, RIGHT)
    result = grade(policy, FOOTBALL, 0.9)
    policy[:] = STAY
    assert (result.wrong_states.size, result.episode_return) == (0, pytest.approx(7))


@pytest.mark.parametrize(("wrappers_limit", "expected"), [(None, -30), (20, -20), (50, -30)])
def test_the_return_keeps_to_a_time_limit_that_a_class_counts_itself(wrappers_limit, expected):
    class Waiting(gym.Env):
        observation_space, action_space = gym.spaces.Discrete(2), gym.spaces.Discrete(2)
        P = 2 * ([[(1.0, 1, 0.0, True)], [(1.0, 0, -1.0, False)]],)

        def reset(self, *, seed=None, options=None):
            self.steps = 0
            return 0, {}

        def step(self, action):
            self.steps += 1
            return *self.P[0][action][0][1:], self.steps >= 30, {}

    env = gym.wrappers.TimeLimit(Waiting(), wrappers_limit) if wrappers_limit else Waiting()
    assert grade([1, 1], env, 0.9).episode_return == pytest.approx(expected)
