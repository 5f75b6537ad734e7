"""Bellman's operators against the lecture's table and dense algebra, and the histories that use them."""

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rl_agents.planning import (
    greedy_policy,
    policy_evaluation,
    policy_iteration,
    policy_tables,
    q_values,
    value_iteration,
)
from tests.planning.test_random_mdps import random_mdp

FOOTBALL_V = [0, 5.103, 5.67, 6.3, 7, 0, 0]


def test_football_s_action_values(football):
    assert_allclose(q_values(football, FOOTBALL_V, 0.9)[3:5], [[6.3, 5.103, 5.67, 5.67], [7, 5.67, 3, 6.3]])
    assert greedy_policy("RLCourse/Football-v0", FOOTBALL_V, 0.9)[1:5].tolist() == [0] * 4


def test_endings_add_no_value_and_illegal_actions_are_never_greedy(build):
    mdp = build([[[(1, None, 1)], [(1, 0, 0)], [(1, 0, 99)]]], legal=[[True, True, False]])
    assert_array_equal(q_values(mdp, [10], 0.5), [[1, 5, -np.inf]])
    assert greedy_policy(mdp, [10], 0.5) == 1


@pytest.mark.parametrize("V", [None, [1, 2], [np.nan] * 7, np.zeros((7, 4))])
def test_bad_values_are_named(V, football):
    with pytest.raises(ValueError, match="V must be"):
        q_values(football, V, 0.9)


def test_a_policy_s_tables_are_the_lecture_s(football):
    T, R = football.unwrapped.T, football.unwrapped.R
    T_pi, R_pi = policy_tables(football, np.full((7, 4), 0.25))
    assert_allclose(T_pi, T.mean(axis=1))
    assert_allclose(R_pi, R.mean(axis=1))
    assert_array_equal(policy_tables(football, ["left"] * 7, sparse=True)[0].toarray(), T[:, 1])


def test_the_tables_are_right_where_the_goal_is_not_absorbing():
    taxi = gym.make("Taxi-v4")
    T_pi, R_pi = policy_tables(taxi, value_iteration(taxi, 0.99).policy)
    V = np.linalg.solve(np.eye(500) - 0.99 * T_pi, R_pi)
    assert taxi.unwrapped.initial_state_distrib @ V == pytest.approx(6.3275, abs=1e-4)


def test_a_huge_dense_table_is_refused():
    with pytest.raises(ValueError, match="sparse=True"):
        policy_tables(gym.make("RLCourse/Chain-v0", length=9999), np.zeros(10_000, int))


def test_the_textbook_algorithms_are_the_operators_repeated():
    for seed in range(20):
        mdp = random_mdp(seed)
        V = np.zeros(mdp.n_states)
        for step in value_iteration(mdp, 0.8, max_iterations=5, history=True).history:
            assert_array_equal(step.V, V)
            assert_array_equal(step.policy, greedy_policy(mdp, V, 0.8))
            V = step.Q.max(axis=1)
        for step in policy_iteration(mdp, 0.8, history=True).history:
            T_pi, R_pi = policy_tables(mdp, step.policy)
            assert_allclose(step.V, R_pi + 0.8 * T_pi @ step.V, atol=1e-12)
            assert_allclose(step.Q[np.arange(mdp.n_states), step.policy], step.V, atol=1e-12)


def test_a_history_shows_a_row_for_each_sweep_and_names_as_text(build):
    mdp = build([[[(1, 0, 1)]]], state_names=["<b>"])
    history = policy_evaluation(mdp, [0], 0.5, method="iterative", tol=1e-12, history=True).history
    lines = repr(history).splitlines()
    assert lines[4].split() == ["2", "0.5", "0.5", "1.5"]
    assert len(history) > len(lines)
    assert "<th>V(&lt;b&gt;)</th>" in history._repr_html_()
