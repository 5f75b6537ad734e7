"""Problems on which planners commonly go wrong, and bad input."""

import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from numpy.testing import assert_allclose, assert_array_equal

from rl_agents.planning import (
    ConvergenceError,
    UnboundedValueError,
    policy_evaluation,
    policy_iteration,
    solve,
    value_iteration,
)
from rl_agents.planning.solvers import progress
from rl_envs import NoTableError

every_planner = pytest.mark.parametrize("planner", [solve, policy_iteration, value_iteration])
END = [(1, None, 0)]


@every_planner
def test_equal_actions_are_both_optimal(planner, build):
    mdp = build([[[(0.1, 0, 1), (0.2, 0, 1), (0.7, 0, 1)], [(1, 0, 1)], [(1, 0, 0.99)]]])
    result = planner(mdp, 0.9)
    assert pytest.approx(10, abs=1e-6) == result.V
    assert_array_equal(result.optimal_actions, [[True, True, False]])


@every_planner
@pytest.mark.parametrize("gamma", [0, 0.9, 1])
def test_zero_rewards_and_still_the_policy_ends(planner, gamma, build):
    result = planner(build([[[(1, 0, 0)], [(1, 1, 0)]], [[(1, 0, 0)], END]]), gamma)
    assert_allclose(result.V, 0, atol=1e-12)
    assert result.optimal_actions.all()
    assert gamma < 1 or result.policy.tolist() == [1, 1]


@every_planner
def test_gamma_zero_takes_the_best_reward(planner, football):
    assert_array_equal(planner(football, 0).V, [0, 0, 0, 0, 7, 0, 0])


@every_planner
def test_the_policy_reaches_the_goal_when_every_safe_action_ties(planner):
    env = gym.make("FrozenLake-v1", is_slippery=False)
    result = planner(env, 1)
    assert result.optimal_actions[0].all()
    assert policy_evaluation(env, result.policy, 1, horizon=6).start_value == 1


@every_planner
def test_resting_for_ever_beats_ending_at_a_loss(planner, build):
    mdp = build([[[(1, None, -1)], [(1, 1, 0)]], [[(1, None, -2)], [(1, 0, 0)]]])
    assert_array_equal(planner(mdp, 1).policy, [1, 1])
    assert_array_equal(policy_iteration(mdp, 1, initial=[0, 0]).V, 0)


def test_sweeps_refuse_a_false_fixed_point(build):
    # With few steps left one can wait, take the 1 and leave the 2 unpaid. In the long run one cannot.
    mdp = build([[[(1, 0, 0)], [(1, 1, 1)]], [[(1, None, -2)]] * 2])
    assert_allclose(solve(mdp, 1).V, [0, -2], atol=1e-12)
    assert solve(mdp, 1, horizon=1000).V[0] == 1
    with pytest.raises(ConvergenceError, match="state 0 stands at 1 but is worth"):
        value_iteration(mdp, 1)


@every_planner
@pytest.mark.parametrize("gain", [1, 1e-9])
def test_an_earning_cycle_is_named(planner, gain, build):
    table = [[END, END], [END, [(1, 2, 1 + gain)]], [END, [(1, 1, -1)]]]
    with pytest.raises(UnboundedValueError, match=r"state 1 \('mill'\) is \+inf") as caught:
        planner(build(table, state_names=["gate", "mill", "field"]), 1)
    assert caught.value.state == 1


@every_planner
def test_a_trap_that_costs_for_ever_is_named(planner, build):
    with pytest.raises(UnboundedValueError, match="state 1 is unbounded"):
        planner(build([[END], [[(1, 1, -1)]]]), 1)


def test_cancelling_cycles_are_solved_unless_staying_could_pay(build):
    def seesaw(prize):
        return build([[[(1, 1, 0.3)], [(1, None, prize)]], [[(1, 0, -0.3)], [(1, None, -9)]]])

    result = solve(seesaw(5), 1)
    assert_allclose(result.V, [5, 4.7])
    assert_array_equal(result.policy, [1, 0])
    with pytest.raises(UnboundedValueError, match="undefined"):
        solve(seesaw(-5), 1)


def test_a_tiny_gain_or_cost_on_a_cycle_is_not_taken_to_cancel(build):
    def beside(prize, reward):
        return build([[[(1, 1, reward)], [(1, None, prize)]], [[(1, 0, reward)], [(1, None, prize)]]])

    with pytest.raises(UnboundedValueError, match=r"\+inf"):
        solve(beside(1, 1e-17), 1)
    for prize in 1, -1:
        assert_allclose(solve(beside(prize, -1e-17), 1).V, prize)
    with pytest.raises(ConvergenceError):  # below the proof's own margin, which is no gain of the model's
        solve(build([[[(1, 0, 0)], [(1, 0, -1e-200)]]]), 1)


@pytest.mark.parametrize("detour", [0, 1])
def test_tiny_rewards_on_a_cycle_cancel_only_by_their_own_size(detour, build):
    def beside_large_ones(there, back):
        leave = [(1, None, 2)]
        table = [[[(1, 1, there)], [(1, 2, -detour)]], [[(1, 0, back)], leave], [[(1, 0, detour)], leave]]
        return build(table)

    with pytest.raises(UnboundedValueError, match=r"\+inf"):
        solve(beside_large_ones(2e-17, -1e-17), 1)
    for back in -1e-17, -2e-17:
        assert_allclose(solve(beside_large_ones(1e-17, back), 1).V, [2, 2, 2 + detour])


def test_the_policy_takes_no_way_round_that_only_seems_to_cancel(build):
    leave, cheap, dear = [(1, None, 2)], [(1, 2, -1e-17)], [(1, 0, -1e-12)]
    table = [[leave, [(1, 1, 0)]], [dear, cheap], [[(1, 0, -1e-17)], [(1, 2, -1e-17)]]]
    result = solve(build(table), 1)
    assert result.policy.tolist() == [0, 1, 0]
    assert abs(result.V - 2).max() <= result.error_bound < 1e-13


def test_the_policy_does_not_end_by_a_tiny_loss_repeated_for_ages(build):
    rest, wait_to_pay = [(1, 0, 0)], [(1 - 1e-14, 0, 0), (1e-14, 1, -1)]
    result = solve(build([[rest, wait_to_pay], [[(1, 1, 0)], [(0.5, None, 2), (0.5, 0, -1)]]]), 1)
    assert_allclose(result.V, [0, 0.5], atol=1e-12)
    assert result.policy.tolist() == [0, 1]


def test_a_few_sweeps_need_no_limit_to_approach(build):
    """Berkeley's racing car, which can earn for ever."""
    cool, warm = [[(1, 0, 1)], [(0.5, 0, 2), (0.5, 1, 2)]], [[(0.5, 0, 1), (0.5, 1, 1)], [(1, None, -10)]]
    run = value_iteration(car := build([cool, warm]), 1, max_iterations=2, history=True)
    assert [step.V.tolist() for step in run.history] == [[0, 0], [2, 1], [3.5, 2.5]]
    assert (run.converged, run.error_bound) == (False, np.inf)
    assert policy_evaluation(car, [0, 0], 1, method="iterative", max_iterations=3).V.tolist() == [3, 3]


@pytest.mark.parametrize("method", ["direct", "iterative"])
def test_evaluating_a_policy_that_pays_for_ever_names_a_state(method):
    with pytest.raises(UnboundedValueError, match=r"state 0\b.* is -inf"):
        policy_evaluation(gym.make("CliffWalking-v1"), np.zeros(48, int), 1, method=method)


def test_endless_rewards_as_infinities(build):
    table = [
        [(1, 0, 1)],
        [(1, 2, 1)],
        [(1, 1, -2)],
        [(0.5, 0, 0), (0.5, 1, 0)],
        [(1, 5, 1)],
        [(1, 4, -1)],
        [(1, 6, 0)],
        [(0.5, 6, 4), (0.5, None, 2), (0, 0, 0)],
        [(0.5, 0, -9), (0.5, None, 0)],
    ]
    result = policy_evaluation(build([[row] for row in table], initial=7), [0] * 9, 1, unbounded="inf")
    expected = [np.inf, -np.inf, -np.inf, np.nan, np.nan, np.nan, 0, 3, np.inf]
    assert_array_equal(result.V, expected)
    assert_array_equal(result.Q[:, 0], expected)
    assert result.start_value == 3


@pytest.mark.parametrize("size", [20, 50])
def test_a_large_lake_where_one_can_linger_for_ages(size):
    env = gym.make("FrozenLake-v1", desc=generate_random_map(size, 0.9, seed=1))
    result = solve(env, 1)
    assert result.error_bound <= 1e-6
    assert result.V.max() <= 1 + 1e-6
    assert (solve(env, 0.99999).V - 2e-6 <= result.V).all()
    assert_allclose(policy_evaluation(env, result.policy, 1).V, result.V, atol=3e-6)


def test_gamma_next_to_one(build, football):
    gamma = 1 - 2.0**-26
    result = solve(build([[[(1, 1, 1)]], [[(1, 0, 0)]]]), gamma)
    assert abs(result.V[0] - 1 / ((1 - gamma) * (1 + gamma))) <= result.error_bound <= 1e-6
    assert solve(football, 1 - 1e-15).V[1] == pytest.approx(7, abs=1e-6)


def test_a_huge_penalty_does_not_spoil_the_bound(build):
    assert pytest.approx(100, abs=1e-6) == solve(build([[[(1, 0, 1)], [(1, 0, -1e18)]]]), 0.99).V


@pytest.mark.parametrize("planner", [solve, value_iteration])
def test_a_tolerance_beyond_floats_is_refused(planner, build):
    mdp = build([[[(1, 0, 1e12 / 3)]]])
    with pytest.raises(ConvergenceError, match="Raise tol"):
        planner(mdp, 0.9)
    assert pytest.approx(1e13 / 3, abs=1) == planner(mdp, 0.9, tol=1).V


def test_huge_horizons_stop_once_values_settle(football, build):
    assert solve(football, 1, horizon=10**15).V[1] == 7
    assert solve(gym.make("FrozenLake-v1"), 1, horizon=10**12).start_value == pytest.approx(14 / 17, abs=1e-6)
    assert solve(build([[[(1, 0, 2)]]]), 1, horizon=10**7).V == 2e7
    assert policy_evaluation(football, [0] * 7, 1, horizon=10**15).V[1] == 7
    stuck = policy_evaluation(gym.make("CliffWalking-v1"), np.zeros(48, int), 1, horizon=10**12)
    assert stuck.start_value == -1e12
    blinking = policy_evaluation(build([[[(1, 1, 1)]], [[(1, 0, 0)]]]), [0, 0], 1, horizon=10**9 + 1)
    assert_array_equal(blinking.V, [5e8 + 1, 5e8])


def test_a_discounted_cycle_settles_in_spite_of_rounding(build):
    rewards = np.array([-152.19295841, -1473.88794804, 1028.8543478, -1934.95963661])
    result = solve(build([[[(1, (s + 1) % 4, r)]] for s, r in enumerate(rewards)]), 0.999, horizon=10**5)
    assert result.iterations < 50_000
    assert abs(result.V[0] - rewards @ 0.999 ** np.arange(4) / (1 - 0.999**4)) <= result.error_bound <= 1e-6


def test_tiny_rewards_are_planned_over_the_whole_horizon(build):
    mdp = build([[[(1, None, 1e-12)], [(1, 1, 0)]], [[(1, 2, 0)]] * 2, [[(1, None, 5e-12)]] * 2])
    assert solve(mdp, 1, horizon=9).V[0] == 5e-12
    slow = build([[[(0.99, 0, 0), (0.01, None, 1e-12)]]])
    assert policy_evaluation(slow, [0], 1, horizon=500).V[0] / 1e-12 == pytest.approx(1 - 0.99**500)


def test_a_horizon_beyond_floats_is_refused(build):
    with pytest.raises(ConvergenceError, match="cannot prove"):
        policy_evaluation(build([[[(1 - 1e-13, 1, 1)]], [[(1, 0, 0)]]]), [0, 0], 1, horizon=10**18)


@pytest.mark.parametrize("horizon", [None, 50])
def test_direct_evaluation_keeps_to_a_tolerance_that_is_given(horizon, build):
    mdp = build([[[(1, 0, 1e12 / 3)]]])
    assert policy_evaluation(mdp, [0], 0.9, horizon=horizon).error_bound > 1e-6
    with pytest.raises(ConvergenceError, match="Raise tol"):
        policy_evaluation(mdp, [0], 0.9, horizon=horizon, tol=1e-6)


@every_planner
def test_environments_whose_table_is_not_the_model_are_refused(planner):
    with pytest.raises(NoTableError, match="fickle"):
        planner(gym.make("Taxi-v4", fickle_passenger=True), 0.9)
    with pytest.raises(NoTableError, match="TransformReward"):
        planner(gym.wrappers.TransformReward(gym.make("FrozenLake-v1"), lambda r: -r), 0.9)


def test_illegal_actions(build):
    mdp = build([[[(1, None, 9)], [(1, None, 1)]]], legal=[[False, True]], action_names=["cheat", "work"])
    assert_array_equal(solve(mdp, 0.9).Q, [[-np.inf, 1]])
    assert_array_equal(policy_evaluation(mdp, [1], 0.9).Q, [[-np.inf, 1]])
    assert policy_evaluation(mdp, [[0.5, 0.5]], 0.9, allow_illegal=True).V == 5
    with pytest.raises(ValueError, match=r"action 0 \('cheat'\) in state 0, where it is illegal"):
        policy_evaluation(mdp, [0], 0.9)


@pytest.mark.parametrize(
    ("planner", "keywords", "message"),
    [
        (solve, {"gamma": 1.01}, "gamma must be"),
        (solve, {"gamma": np.nan}, "gamma must be"),
        (solve, {"gamma": "0.9"}, "gamma must be"),
        (solve, {"tol": 0}, "tol must be"),
        (solve, {"horizon": -1}, "horizon must be"),
        (solve, {"horizon": 2.5}, "horizon must be"),
        (solve, {"horizon": np.inf}, "horizon must be"),
        (value_iteration, {"sweep": "async"}, "'synchronous', 'asynchronous'"),
        (value_iteration, {"initial": [1, 2]}, "each of the 7 states"),
        (value_iteration, {"initial": np.nan}, "finite"),
        (policy_iteration, {"max_iterations": 0}, "at least 1"),
        (policy_iteration, {"initial": [0, 0, 4, 0, 0, 0, 0]}, "picks 4 in state 2"),
        (policy_evaluation, {"policy": [0.5] * 7}, "could be state values"),
        (policy_evaluation, {"policy": [-1] * 7}, "picks -1"),
        (policy_evaluation, {"policy": [0] * 6}, r"7 actions.*got shape \(6,\)"),
        (policy_evaluation, {"policy": {0: 1}}, "got dict"),
        (policy_evaluation, {"policy": np.ones((7, 4))}, "state 0.*sum to 1"),
        (policy_evaluation, {"policy": [0] * 7, "history": True}, "need method='iterative'"),
        (policy_evaluation, {"policy": [0] * 7, "horizon": 3, "method": "iterative"}, "need method='direct'"),
    ],
)
def test_bad_arguments_are_named(planner, keywords, message, football):
    with pytest.raises(ValueError, match=message):
        planner(football, **{"gamma": 0.9, **keywords})


def test_results_show_names_as_text(build):
    mdp = build([[[(1, None, 2)], [(1, None, 2)]]], state_names=["<b>"], action_names=["sell", "swap"])
    result = solve(mdp, 0.5)
    assert str(result).splitlines()[-1].split() == ["<b>", "2", "sell,", "swap"]
    assert "<td>&lt;b&gt;</td>" in result._repr_html_()
    assert "NOT converged" in str(value_iteration(mdp, 0.5, max_iterations=1))
    assert len(str(solve(gym.make("Taxi-v4"), 0.9)).splitlines()) < 30


def test_results_tell_walls_from_ends_and_names_from_indices(build):
    lines = str(solve("RLCourse/GridWorld-v0", 1)).splitlines()
    assert [line[:6] for line in lines if "(terminal)" in line] == ["(0, 3)", "(1, 3)"]
    assert [line[:6] for line in lines if "(never entered)" in line] == ["(1, 1)"]
    shown = str(solve(build([[[(1, 1, 3)]], [[(1, 1, 0)]]], state_names=["1", "2"]), 0.9))
    assert "(the mean of 2 starts)" in shown
    assert shown.splitlines()[-1].split() == ["2", "(index", "1)", "0", "0"]


@pytest.mark.parametrize(
    ("wanted", "terminal", "shown"),
    [(None, False, False), (None, True, True), (True, False, True), (False, True, False)],
)
def test_long_work_shows_progress_on_a_terminal_or_on_request(
    wanted, terminal, shown, build, capsys, monkeypatch
):
    mdp = build([[[(1, 0, 1)]]])
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setattr(progress, "QUIET_SECONDS", 1e9)
    solve(mdp, 0.5, progress=wanted)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    solve(mdp, 0.5, progress=wanted)
    assert ("solve: iteration 1" in capsys.readouterr().err) == shown
