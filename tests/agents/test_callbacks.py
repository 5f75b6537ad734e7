"""Callbacks, logs and schedules."""

import csv

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import A2C
from stable_baselines3.common import callbacks
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import configure
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.utils import LinearSchedule
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from rl_agents import ActorCritic, EpisodeRecorder, Exponential, Linear, QLearning, StepRecorder
from rl_envs import MDP
from tests.agents.support import CHAIN, FOOTBALL, GRID, Spy, one_state_env, real_steps


def q_learning(env=GRID, **settings):
    return QLearning("TabularPolicy", env, seed=0, **settings)


@pytest.mark.parametrize("n_envs", [1, 3])
def test_stock_callbacks_act_as_under_sb3_s_own_step_by_step_calls(n_envs, tmp_path):
    class Opaque(callbacks.CallbackList):
        """Unknown, so it gets every step, and passes it on as SB3 does."""

    def run(container, folder):
        child = Spy()
        evaluation = callbacks.EvalCallback(
            make_vec_env(GRID, seed=5), eval_freq=700, n_eval_episodes=2, log_path=folder, verbose=0
        )
        limit = callbacks.StopTrainingOnMaxEpisodes(400)
        all_ = [
            callbacks.CheckpointCallback(900, folder),
            evaluation,
            callbacks.EveryNTimesteps(1000, child),
            limit,
        ]
        agent = q_learning(make_vec_env(GRID, n_envs)).learn(30_000, container(all_))
        counts = [(callback.n_calls, callback.num_timesteps) for callback in (*all_, child)]
        seen = [(step["new_obs"].tolist(), step["dones"].tolist()) for step in child.seen]
        files = sorted(path.name for path in folder.iterdir())
        return agent.q_table.tolist(), counts, seen, files, evaluation.evaluations_results, limit.n_episodes

    expected = run(Opaque, tmp_path / "stepped")
    with real_steps() as steps:
        assert run(callbacks.CallbackList, tmp_path / "compiled") == expected
    assert len(steps) < expected[1][0][1] / 10


@pytest.mark.parametrize(
    ("keyword", "child", "steps"),
    [
        ("callback_on_new_best", lambda: callbacks.StopTrainingOnRewardThreshold(6.9), 5000),
        ("callback_after_eval", lambda: callbacks.StopTrainingOnNoModelImprovement(1), 15_000),
    ],
)
def test_evaluation_can_stop_training(keyword, child, steps):
    evaluation = callbacks.EvalCallback(
        Monitor(gym.make(FOOTBALL)), eval_freq=5000, verbose=0, **{keyword: child()}
    )
    assert q_learning(FOOTBALL).learn(100_000, evaluation).num_timesteps == steps


def test_a_user_s_callback_sees_what_a_vec_env_would_show():
    spy = Spy()
    q_learning(gym.make(CHAIN, length=3, max_episode_steps=2)).learn(2, spy)
    first, last = spy.seen
    assert (first["new_obs"].tolist(), first["dones"].tolist()) == ([1], [False])
    assert (last["new_obs"].tolist(), last["dones"].tolist()) == ([0], [True])
    assert (last["infos"][0]["terminal_observation"], last["infos"][0]["TimeLimit.truncated"]) == (2, True)
    assert last["infos"][0]["episode"]["l"] == 2


def test_the_update_is_done_before_on_step():
    values = []
    agent = q_learning(one_state_env(), learning_rate=1.0, gamma=0.5)
    agent.learn(2, lambda locals_, _: values.append(locals_["self"].q_table[0, 0]) or True)
    assert values == [1, 1.5]


@pytest.mark.usefixtures("plain_loops")
def test_rollout_hooks_follow_the_rollouts():
    spy = Spy()
    ActorCritic("TabularPolicy", GRID, n_steps=10).learn(50, spy)
    assert spy.rollouts == 5


def test_steps_until_due_keeps_the_loop_compiled(capsys):
    class Sparse(Spy):
        def steps_until_due(self):
            return 300

    class Nosy(Sparse):
        def _on_step(self):
            return super()._on_step()

    sparse, nosy = Sparse(), Nosy()
    q_learning(verbose=1).learn(1000, sparse, log_interval=None)
    assert "compiled loop" in capsys.readouterr().out
    assert (len(sparse.seen), sparse.n_calls) == (3, 1000)
    q_learning(verbose=1).learn(1000, nosy, log_interval=None)
    assert "The callback Nosy" in capsys.readouterr().out
    assert len(nosy.seen) == 1000


def test_a_callback_may_change_a_setting():
    def freeze(locals_, _):
        locals_["self"].learning_rate = 0.0
        return True

    assert q_learning(one_state_env(), learning_rate=1.0).learn(10, freeze).q_table[0, 0] == 1


@pytest.mark.parametrize("due_every", [None, 1])
def test_a_callback_may_turn_the_rate_on_every_step(due_every):
    class Averaging(callbacks.BaseCallback):
        def _on_step(self):
            self.model.learning_rate = 1 / (self.n_calls + 1)
            return True

    if due_every:
        Averaging.steps_until_due = lambda _: due_every
    rewards = iter(range(1, 100))
    env = gym.wrappers.TransformReward(one_state_env(), lambda _: next(rewards))
    assert q_learning(env, learning_rate=1.0, gamma=0).learn(99, Averaging()).q_table[0, 0] == pytest.approx(
        50
    )


def test_a_setting_may_change_its_kind_while_it_is_being_read():
    levels = [0.0, 1.0, Linear(0, 0), 1.0, 1.0, None, 0.0, 0, 1.0]

    class Changing(Spy):
        def _on_step(self):
            self.model.epsilon = levels[self.n_calls // 200 % len(levels)]
            self.model.predict(0)
            return super()._on_step()

    spy, agent = Changing(), q_learning(one_state_env(n_actions=2), learning_rate=0.0, epsilon=0.0)
    agent.q_table[0, 0] = 1
    agent.learn(200 * len(levels), spy)
    explored = np.reshape([step["actions"] for step in spy.seen], (-1, 200)).any(axis=1)
    assert explored.tolist() == [False, True, False, True, True, True, False, False, True]


def test_a_setting_that_a_callback_changes_and_restores_stays_as_it_was():
    def peek(locals_, _):
        model = locals_["self"]
        model.epsilon = model.learning_rate = 0.0
        model.predict(0)
        model.dump_logs()
        model.epsilon, model.learning_rate = 1.0, 0.5
        return True

    undisturbed = q_learning(epsilon=1.0, learning_rate=0.5).learn(500)
    assert np.array_equal(
        q_learning(epsilon=1.0, learning_rate=0.5).learn(500, peek).q_table, undisturbed.q_table
    )


def test_stop_iteration_comes_through_as_itself():
    with pytest.raises(StopIteration):
        q_learning().learn(10, lambda *_: next(iter(())))


def test_a_rule_that_asks_for_epsilon_follows_it():
    class PaidInEpsilon(QLearning):
        @staticmethod
        def target(epsilon):
            return epsilon

    def halve(locals_, _):
        locals_["self"].epsilon /= 2
        return True

    agent = PaidInEpsilon("TabularPolicy", one_state_env(), 1.0, epsilon=1.0).learn(4, halve)
    assert agent.q_table[0, 0] == 1 / 8


def test_a_callback_with_locals_of_its_own_gets_each_step():
    class Detached(Spy):
        def _on_training_start(self):
            self.locals = dict(self.locals)

    first, second = Spy(), Detached()
    q_learning(CHAIN).learn(3, [first, second, callbacks.EveryNTimesteps(1, third := Detached())])
    for spy in first, second, third:
        assert [step["new_obs"].item() for step in spy.seen] == [1, 2, 3]


def test_the_progress_bar_counts_every_step():
    bar = callbacks.ProgressBarCallback()
    q_learning(make_vec_env(GRID, 4)).learn(100_000, bar)
    assert bar.pbar.n == 100_000


def test_the_recorder_serves_sb3_s_agents_too():
    ours, theirs = EpisodeRecorder(), EpisodeRecorder()
    q_learning(make_vec_env(CHAIN, 2)).learn(1000, ours, max_episodes=4)
    A2C("MlpPolicy", make_vec_env(CHAIN, 2)).learn(40, theirs)
    for recorder in ours, theirs:
        assert recorder.returns.tolist() == [1] * 4
        assert recorder.lengths.tolist() == [10] * 4
        assert recorder.timesteps.tolist() == [20, 20, 40, 40]


def logged(agent, folder, *args, **kwargs):
    agent.set_logger(configure(str(folder), ["csv"]))
    agent.learn(*args, **kwargs)
    with (folder / "progress.csv").open() as file:
        return list(csv.DictReader(file))


def test_logs_come_a_hundred_times_or_as_asked(tmp_path):
    rows = logged(q_learning(CHAIN), tmp_path, 50_000)
    assert [int(row["time/total_timesteps"]) for row in rows] == list(range(500, 50_001, 500))
    assert (float(rows[-1]["rollout/ep_rew_mean"]), float(rows[-1]["rollout/ep_len_mean"])) == (1, 10)
    assert [
        int(row["time/episodes"]) for row in logged(q_learning(CHAIN), tmp_path, 200, log_interval=7)
    ] == [7, 14]
    assert len(logged(q_learning(CHAIN), tmp_path, 10**9, max_episodes=1000)) == 100
    assert logged(q_learning(CHAIN), tmp_path, 200, log_interval=None) == []
    assert (
        len(logged(q_learning(CHAIN), tmp_path, 200, callbacks.LogEveryNTimesteps(50), log_interval=None))
        == 4
    )


def test_tensorboard_gets_the_curves(tmp_path):
    q_learning(CHAIN, tensorboard_log=str(tmp_path)).learn(1000).logger.close()
    events = EventAccumulator(str(tmp_path / "QLearning_1")).Reload().Scalars("rollout/exploration_rate")
    assert (events[24].step, events[24].value) == (250, pytest.approx(0.55))


@pytest.mark.parametrize(
    ("epsilon", "at_quarters"),
    [
        (None, [0.55, 0.1, 0.1, 0.1]),
        (Linear(1, 0), [0.75, 0.5, 0.25, 0]),
        (Linear(1, 0.2, steps=2000), [0.9, 0.8, 0.7, 0.6]),
        (Exponential(1, 1 / 8, episodes=75), [0.5, 0.25, 0.125, 0.125]),
        (LinearSchedule(1, 0, 0.5), [0.5, 0, 0, 0]),
        (lambda remaining: remaining**2, [0.5625, 0.25, 0.0625, 0]),
    ],
)
def test_schedules(epsilon, at_quarters, tmp_path):
    rows = logged(q_learning(CHAIN, epsilon=epsilon), tmp_path, 1000, log_interval=25)
    assert [float(row["rollout/exploration_rate"]) for row in rows] == pytest.approx(at_quarters)


def test_the_loop_follows_the_schedule():
    agent = q_learning(one_state_env(), learning_rate=Linear(1, 0, steps=4), gamma=0).learn(10)
    assert agent.q_table[0, 0] == pytest.approx(1 - (1 - 0.75) * (1 - 0.5) * (1 - 0.25))


def test_a_run_counted_in_episodes_decays_by_episodes(tmp_path):
    rows = logged(q_learning(CHAIN), tmp_path, 10**9, max_episodes=100, log_interval=25)
    assert [float(row["rollout/exploration_rate"]) for row in rows] == pytest.approx([0.55, 0.1, 0.1, 0.1])


def test_continuing_keeps_the_schedule_and_a_plain_learn_restarts_it(tmp_path):
    agent = q_learning(epsilon=Linear(1, 0))
    agent.learn(1000, callbacks.CheckpointCallback(400, tmp_path))
    resumed = QLearning.load(tmp_path / "rl_model_400_steps", gym.make(GRID), force_reset=False)
    assert resumed.exploration_rate == pytest.approx(0.6)
    assert np.array_equal(resumed.learn(600, reset_num_timesteps=False).q_table, agent.q_table)
    assert resumed.learn(5000, Spy(stop_at=1), reset_num_timesteps=False).exploration_rate == 0
    assert resumed.learn(1000, Spy(stop_at=1)).exploration_rate == pytest.approx(0.999)
    np.testing.assert_allclose(resumed.q_table, agent.q_table, atol=0.2)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Linear(1, 0, steps=10, episodes=5), "steps and episodes"),
        (lambda: Linear(1, 0, fraction=0), "positive"),
        (lambda: Exponential(1, 0), "positive"),
        (lambda: q_learning(epsilon=lambda remaining: 2 * remaining).learn(10), "Each value of epsilon"),
        (lambda: q_learning().learn(-5), "total_timesteps"),
    ],
)
def test_bad_schedules_and_lengths_are_refused(build, message):
    with pytest.raises(ValueError, match=message):
        build()


@pytest.mark.parametrize("rate", [Linear(1, 0), lambda remaining: remaining])
def test_a_step_size_stretches_as_in_sb3_when_a_call_goes_past_the_run(rate):
    """At γ = 0 each step closes α of the gap to the reward 1, and α is the share of the steps that are left."""
    agent = QLearning("TabularPolicy", one_state_env(), rate, gamma=0, epsilon=Linear(1, 0)).learn(2)
    agent.q_table[:] = 0
    agent.learn(3, reset_num_timesteps=False)
    assert agent.q_table.item() == pytest.approx(1 - 3 / 5 * 4 / 5, abs=2e-3)
    assert agent.exploration_rate == 0


@pytest.mark.parametrize(("more", "rate"), [(1, 1 - 2 / 4), (4, 0)])
def test_a_run_in_episodes_stretches_only_past_its_last(more, rate):
    agent = q_learning(learning_rate=Linear(1, 0))
    agent.learn(callback=lambda locals_, _: not locals_["dones"][0], max_episodes=4)
    agent.learn(max_episodes=more, reset_num_timesteps=False)
    assert agent.lr_schedule(0) == pytest.approx(rate)


def test_continuing_with_a_spent_learning_rate_warns():
    agent = q_learning(learning_rate=Linear(1, 0, steps=100)).learn(100)
    with pytest.warns(UserWarning, match="learns nothing"):
        agent.learn(100, reset_num_timesteps=False)


def test_a_run_may_be_given_in_episodes_alone_and_on_an_mdp():
    agent = QLearning("TabularPolicy", MDP.from_arrays(np.ones((1, 1, 1)), np.ones((1, 1))))
    assert agent.learn(max_episodes=3).num_timesteps == 3 * 100  # the default time limit
    with pytest.raises(TypeError, match="total_timesteps, max_episodes or both"):
        agent.learn()


def test_a_step_recorder_starts_anew_with_each_run_and_needs_its_parentheses():
    agent, recorder = q_learning(), StepRecorder()
    agent.learn(5, recorder).learn(2, recorder).learn(1, recorder, reset_num_timesteps=False)
    assert len(recorder.steps) == 3
    with pytest.raises(TypeError, match=r"write StepRecorder\(\)"):
        agent.learn(1, [StepRecorder])


@pytest.mark.parametrize("forgetful", [lambda r: None, lambda q_next: q_next])
def test_a_target_must_return_one_number(forgetful):
    class Own(QLearning):
        compiled, target = False, staticmethod(forgetful)

    with pytest.raises(TypeError, match="must return one number"):
        Own("TabularPolicy", "RLCourse/Football-v0").learn(1)
