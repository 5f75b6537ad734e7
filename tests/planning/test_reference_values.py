"""Published and hand-computed answers."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rl_agents.planning import policy_evaluation, policy_iteration, reachable_states, solve, value_iteration

every_planner = pytest.mark.parametrize(
    "planner",
    [solve, policy_iteration, value_iteration, partial(value_iteration, sweep="asynchronous")],
    ids=["solve", "policy iteration", "synchronous", "asynchronous"],
)
both_methods = pytest.mark.parametrize("method", ["direct", "iterative"])


def uniform(env):
    return np.full((env.observation_space.n, env.action_space.n), 1 / env.action_space.n)


@every_planner
def test_football(planner, football):
    result = planner(football, gamma=0.9)
    expected = [
        [5.103, -2, 4.5927, 4.5927],
        [5.67, 4.5927, 5.103, 5.103],
        [6.3, 5.103, 5.67, 5.67],
        [7, 5.67, 3, 6.3],
    ]
    assert_allclose(result.Q[1:5], expected)
    assert_array_equal(result.V[[0, 5, 6]], 0)
    assert_array_equal(result.policy[1:5], 0)
    assert_array_equal(result.optimal_actions[1:5], [[True, False, False, False]] * 4)


@every_planner
def test_russell_and_norvigs_grid(planner):
    V = planner(gym.make("RLCourse/GridWorld-v0"), gamma=1).V.reshape(3, 4)
    assert_allclose(
        V, [[0.812, 0.868, 0.918, 0], [0.762, 0, 0.660, 0], [0.705, 0.655, 0.611, 0.388]], atol=5e-4
    )


@every_planner
@pytest.mark.parametrize(
    ("name", "gamma", "value", "digits"),
    [
        ("FrozenLake-v1", 0.99, 0.542026, 5),
        ("FrozenLake-v1", 1, 14 / 17, 5),
        ("Taxi-v4", 0.99, 6.3275, 4),
        ("Taxi-v4", 1, 7.93, 5),
        ("CliffWalking-v1", 0.9, -7.4581, 4),
        ("RLCourse/Chain-v0", 0.9, 0.9**9, 6),
        ("RLCourse/WindyGrid-v0", 1, -15, 6),
        ("RLCourse/Cliff-v0", 1, -13, 6),
        ("RLCourse/RandomWalk-v0", 1, 0.5, 5),
    ],
)
def test_start_values_and_the_policies_that_earn_them(planner, name, gamma, value, digits):
    env = gym.make(name)
    result = planner(env, gamma)
    assert result.start_value == pytest.approx(value, abs=0.5 * 10**-digits)
    assert policy_evaluation(env, result.policy, gamma).start_value == pytest.approx(
        value, abs=0.5 * 10**-digits
    )


@every_planner
def test_jump_grid(planner):
    V = planner(gym.make("RLCourse/JumpGrid-v0"), 0.9).V
    assert_allclose(V[:5], [21.98, 24.42, 21.98, 19.42, 17.48], atol=5e-3)


@every_planner
def test_gambler_plays_boldly_and_stakes_tie(planner):
    env = gym.make("RLCourse/Gambler-v0")
    result = planner(env, 1)
    assert_allclose(result.V[[25, 50, 75]], [0.4**2, 0.4, 0.4 + 0.6 * 0.4], atol=1e-6)
    assert result.optimal_actions[51].sum() == 2  # Stakes of 1 and 49.
    assert not (result.optimal_actions & ~env.unwrapped.mdp.legal).any()


@both_methods
def test_random_policies_of_sutton_and_barto(method):
    jump, corner = gym.make("RLCourse/JumpGrid-v0"), gym.make("RLCourse/CornerGrid-v0")
    V = policy_evaluation(jump, uniform(jump), 0.9, method=method).V
    assert_allclose(V[:5], [3.31, 8.79, 4.43, 5.32, 1.49], atol=5e-3)
    V = policy_evaluation(corner, uniform(corner), 1, method=method).V
    assert_allclose(V[:8], [0, -14, -20, -22, -14, -18, -20, -20], atol=1e-6)


def test_frozen_lake_within_its_time_limit():
    env = gym.make("FrozenLake-v1")
    assert solve(env, 1, horizon=100).start_value == pytest.approx(0.744190, abs=5e-7)
    stationary = policy_evaluation(env, solve(env, 1).policy, 1, horizon=100)
    assert stationary.start_value == pytest.approx(0.740165, abs=5e-7)


def test_the_best_action_depends_on_the_steps_left(build):
    short, long = [(1, None, 3)], [(1, 1, 0)]
    mdp = build([[short, long], [[(1, None, 7)], [(1, None, 0)]]])
    result = solve(mdp, 1, horizon=5)
    assert [result.policy_at(steps)[0] for steps in (1, 2, 5)] == [0, 1, 1]
    assert solve(mdp, 1, horizon=1).V[0] == 3
    assert_array_equal(solve(mdp, 1, horizon=0).V, 0)
    assert_array_equal(policy_evaluation(mdp, [0, 0], 1, horizon=0).Q, 0)
    with pytest.raises(ValueError, match="from 1 to the horizon, 5"):
        result.policy_at(6)


def test_synchronous_sweeps_move_value_one_state_at_a_time(football):
    history = value_iteration(football, 0.9, history=True).history
    expected = [[0, 0, 0, 0], [0, 0, 0, 7], [0, 0, 6.3, 7], [0, 5.67, 6.3, 7], [5.103, 5.67, 6.3, 7]]
    assert_allclose([step.V[1:5] for step in history], [*expected, expected[-1]])
    assert [step.change for step in history[1:3]] == [7, 6.3]
    assert history[1].error_bound == pytest.approx(7 * 0.9 / 0.1)


def test_an_asynchronous_sweep_uses_the_newest_values(build):
    downhill = build([[[(1, None, 1)]], [[(1, 0, 0)]], [[(1, 1, 0)]]])
    one_sweep = partial(value_iteration, downhill, 0.5, max_iterations=1)
    assert_array_equal(one_sweep(sweep="asynchronous").V, [1, 0.5, 0.25])
    assert_array_equal(one_sweep().V, [1, 0, 0])
    assert_array_equal(one_sweep(initial=[8, 4, 0]).V, [1, 4, 2])
    assert not one_sweep().converged


def test_iterative_evaluation_follows_the_books_figure():
    env = gym.make("RLCourse/CornerGrid-v0")
    result = policy_evaluation(env, uniform(env), 1, method="iterative", max_iterations=2, history=True)
    assert_array_equal(
        [step.V[:4] for step in result.history], [[0] * 4, [0, -1, -1, -1], [0, -1.75, -2, -2]]
    )
    assert not result.converged
    assert result.error_bound == pytest.approx(20)


def test_policy_iteration_improves_one_state_at_a_time(football):
    history = policy_iteration(football, 0.9, initial=["stay"] * 7, history=True).history
    assert_array_equal([step.policy[1:5] for step in history], 3 * (1 - np.tri(5, 4, -1))[:, ::-1])
    assert_allclose(history[2].V[1:5], [0, 0, 6.3, 7])


def test_policy_iteration_from_the_random_policy():
    env = gym.make("RLCourse/CornerGrid-v0")
    result = policy_iteration(env, 1, initial=uniform(env))
    assert_allclose(result.V[:4], [0, -1, -2, -3])
    assert result.iterations == 2


def test_reachable_states(football, build):
    assert_array_equal(np.flatnonzero(reachable_states(football)), [1, 2, 3, 4])
    assert_array_equal(np.flatnonzero(reachable_states(football, [0] * 7)), [3, 4])
    assert_array_equal(
        np.flatnonzero(reachable_states(football, np.tile([0, 0.5, 0, 0.5], (7, 1)))), [1, 2, 3]
    )
    stay = [(1, 0, 0), (0, 1, 0)]
    mdp = build([[stay, [(1, 1, 0)]], [stay, stay]], initial=0, legal=[[True, False], [True, True]])
    assert_array_equal(reachable_states(mdp), [True, False])
