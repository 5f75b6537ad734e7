"""Grades by the reward per step, and the commands that rest on them."""

import numpy as np
import pytest

from rl_agents import DifferentialQLearning, GradeCallback, OnlineAgent, QLearning, compare, evaluate, grade
from rl_agents.planning import MultichainError, solve_average
from rl_envs import MDP

JUMPS = "RLCourse/JumpGrid-v0"


def fork(**options):
    """State 0 is left for good, at a cost or not. In state 1 an agent can earn 1 or 3 a step."""
    return MDP.from_arrays(np.tile([0.0, 1], (2, 2, 1)), [[-5, 0], [1, 3]], initial=0, **options)


def test_only_what_is_done_for_ever_counts():
    good, bad, mixed = (
        grade(policy, fork(), "average") for policy in ([0, 1], [1, 0], [[1, 0], [0.25, 0.75]])
    )
    assert (good.regret, good.wrong_states.tolist(), good.wrong_anywhere.tolist()) == (0, [], [0])
    assert [bad.value, bad.optimal_value, bad.regret, mixed.regret] == pytest.approx([1, 3, 2, 0.5])
    assert bad.wrong_states.tolist() == mixed.wrong_states.tolist() == [1]
    assert "by the reward per step" in repr(bad)


def test_a_huge_penalty_hides_no_regret():
    """Beyond 512 states, the search stops at `tol`."""
    S, s = 600, np.arange(600)
    rewards = np.column_stack([s == 0, np.zeros(S), np.full(S, -1e9)]).ravel()
    ring = MDP(
        S,
        3,
        np.arange(3 * S + 1),
        np.ones(3 * S),
        ((s[:, None] + [1, 0, 0]) % S).ravel(),
        rewards,
        [0] * 3 * S,
    )
    assert grade(np.ones(S, int), ring, "average").regret == pytest.approx(1 / S, abs=2e-6)
    assert grade(solve_average(ring), ring).regret == 0


def test_a_constant_in_all_values_is_no_error():
    assert grade([[95, 100], [101, 103]], fork(), "average").value_error == pytest.approx(0, abs=1e-9)
    assert grade([[95, 100], [101, 104]], fork(), "average").value_error == pytest.approx(0.5)


def test_episodes_follow_each_other():
    field_goals = grade([0, 0, 0, 0, 2, 0, 0], "RLCourse/Football-v0", "average")
    assert [field_goals.value, field_goals.optimal_value] == pytest.approx([3 / 2, 7 / 2])
    assert field_goals.episode_return == pytest.approx(3)


def test_where_states_look_alike_the_regret_is_only_a_bound():
    blind = MDP.from_arrays(np.full((2, 2, 2), 0.5), np.eye(2), observation=[0, 0])
    assert "look alike" in grade([[0.5, 0.5]], blind, "average").doubt
    assert grade([0, 0], blind, "average").doubt is None  # a row for each state sees it


def test_a_model_without_one_best_gain_has_no_exact_grade():
    apart = MDP.from_arrays(np.eye(2)[:, None], [[1], [2]])
    with pytest.raises(MultichainError):
        grade([0, 0], apart, "average")
    run = compare(DifferentialQLearning, apart, 20, seeds=1, eval_episodes=1).runs[0]
    assert (run["error"], run["exact"]) == (None, False)
    assert "multichain" in run["note"]


def test_each_agent_is_judged_by_what_it_seeks():
    """Both end with the same policy, and must not share a grade for that."""
    runs = compare([DifferentialQLearning, QLearning], "Chain", 50, seeds=1, gamma=1).runs
    assert [run["value"] for run in runs] == pytest.approx([1 / 10, 1])
    assert ["per step" in (run["note"] or "") for run in runs] == [True, False]
    callback = GradeCallback(eval_freq=10)
    DifferentialQLearning("TabularPolicy", JUMPS, seed=0).learn(10, callback)
    assert callback.last.optimal_value == pytest.approx(2)


def test_files_say_how_they_are_to_be_judged(tmp_path):
    class Mine(OnlineAgent):
        maximizes_gain, target = True, staticmethod(QLearning.target)

    for name, cls in {"a": DifferentialQLearning, "b": Mine, "c": QLearning}.items():
        cls("TabularPolicy", JUMPS).save(tmp_path / name)
    marks = evaluate(tmp_path, JUMPS)
    assert [marks.gamma, *(row["own_gamma"] for row in marks.rows)] == ["average"] * 3 + [0.99]
    assert [row["optimal_value"] for row in marks.rows] == pytest.approx([2, 2, 2])
    assert [row["value_error"] is None for row in marks.rows] == [False, False, True]
    assert not any(row["note"] for row in marks.rows)  # its `gamma` says it for all
    assert evaluate(tmp_path, JUMPS, gamma=0.9).rows[0]["value_error"] is None
