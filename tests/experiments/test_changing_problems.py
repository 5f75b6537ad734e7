"""A problem that changes is played for real, and is never judged by a table that it has left behind."""

import gymnasium as gym
import numpy as np
import pytest

from rl_agents import Grader, QLearning, compare, evaluate, grade, train
from rl_agents.naming.environments import EnvMaker
from rl_envs import NoTableError

pytestmark = pytest.mark.usefixtures("plain_loops")

BANDIT, MAZE = "RLCourse/Bandit-v0", "RLCourse/DynaMaze-v0"


@pytest.mark.parametrize(
    ("env_id", "options"),
    [
        (BANDIT, {}),
        (BANDIT, {"redraw": True}),
        (BANDIT, {"drift": 0.1}),
        (MAZE, {}),
        (MAZE, {"maze": "blocking", "change_at": 300}),
    ],
)
def test_an_agent_learns_what_it_would_behind_a_wrapper(env_id, options):
    def learned(env):
        for seed in 0, 1:  # the second finds the environment used
            agent = QLearning("TabularPolicy", env, seed=seed).learn(1000)
            agent.learn(3000, reset_num_timesteps=False)
        return agent.q_table

    Q = learned(gym.make(env_id, **options))
    assert Q.any()
    assert (learned(gym.Wrapper(gym.make(env_id, **options))) == Q).all()


def test_a_grader_follows_each_runs_means():
    env = gym.make(BANDIT, redraw=True)
    env.reset(seed=0)
    grader = Grader(env, gamma=1)
    for seed in 1, 2:
        env.reset(seed=seed)
        assert grader.grade([0]).regret == pytest.approx(env.means.max() - env.means[0])
    with pytest.raises(NoTableError, match="not drawn"):
        grade([0], gym.make(BANDIT, redraw=True), gamma=1)


def test_each_run_is_graded_on_its_own_bandit():
    options = {"env_options": {"redraw": True, "noise": 0}, "seeds": 3, "n_jobs": 1, "curve": "regret"}
    runs = compare("QLearning", "Bandit", 500, **options).runs
    best = [gym.make(BANDIT, means_seed=seed).means.max() for seed in range(3)]
    np.testing.assert_allclose([run["final_return"] for run in runs], best)
    assert [(run["exact"], run["regret"]) for run in runs] == [(True, 0)] * 3


def test_a_maze_is_graded_only_once_its_wall_has_moved():
    def run(steps):
        return compare(
            "QLearning", "DynaMaze", steps, env_options={"maze": "blocking"}, seeds=1, n_jobs=1
        ).runs[0]

    early, late = run(900), run(1100)
    assert (early["final_return"], early["exact"]) == (None, False)
    assert "wall moves after 1,000 steps" in early["note"]
    assert late["value"] + late["regret"] == pytest.approx(0.99**15)


def test_a_file_is_resumed_and_scored_on_the_bandit_that_its_seed_drew(tmp_path):
    run = {"env_options": {"redraw": True}, "seed": 3, "out": tmp_path / "model.zip", "resume": True}
    first, second = (train("QLearning", "Bandit", n, **run).env.envs[0].unwrapped.means for n in (50, 60))
    assert (first == second).all()
    for options in None, {"redraw": False}:
        (row,) = evaluate(run["out"], env_options=options).rows
        assert row["optimal_value"] == pytest.approx(first.max())
    with pytest.raises(NoTableError, match="its means are drawn for each run"):
        evaluate(run["out"], "Bandit", env_options={"redraw": True})


@pytest.mark.parametrize(("env", "options"), [("Bandit", {"drift": 0.1}), ("DynaMaze", {"maze": "blocking"})])
def test_a_file_is_neither_resumed_nor_scored_on_a_new_copy(env, options, tmp_path):
    run = {"env_options": options, "out": tmp_path / "model.zip", "resume": True}
    train("QLearning", env, 10, **run)
    with pytest.raises(ValueError, match="cannot be resumed"):
        train("QLearning", env, 20, **run)
    with pytest.raises(NoTableError, match="not the problem that a model was left with"):
        evaluate(run["out"])


def test_how_a_problem_changes_is_part_of_what_it_is():
    first, second = (EnvMaker("DynaMaze", {"maze": "blocking", "change_at": n}).identity() for n in (5, 6))
    assert first[-1] != second[-1]


def test_blackjack_is_dealt_for_real_and_graded_exactly():
    (run,) = compare("QLearning", "Blackjack", 200, seeds=1, gamma=1, n_jobs=1).runs
    assert run["exact"]
    assert run["value"] + run["regret"] == pytest.approx(-0.043113, abs=5e-7)
