"""Problems large enough for each of the solver's methods, checked by closed forms or by SciPy."""

import gymnasium as gym
import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from scipy.sparse import csr_array, eye_array
from scipy.sparse.linalg import spsolve

from rl_agents.planning import (
    UnboundedValueError,
    policy_evaluation,
    policy_iteration,
    solve,
    value_iteration,
)
from rl_agents.planning.solvers import kernels, linear
from rl_agents.planning.solvers.model import prepare
from rl_envs import MDP


def grid(size, **options):
    return MDP.from_env(gym.make("RLCourse/GridWorld-v0", size=size, **options))


def changed(mdp, reward, terminated):
    return MDP(mdp.n_states, mdp.n_actions, mdp.offsets, mdp.probability, mdp.next_state, reward, terminated)


def rough_grid(size):
    mdp = grid(size)
    return changed(mdp, -np.random.default_rng(0).random(mdp.reward.size), mdp.terminated)


def scattered(n, ending):
    rng, outcomes = np.random.default_rng(0), n * 3 * 4
    offsets, ends = np.arange(0, outcomes + 1, 4), rng.random(outcomes) < ending
    return MDP(
        n, 3, offsets, np.full(outcomes, 0.25), rng.integers(n, size=outcomes), -rng.random(outcomes), ends
    )


def moves(mdp):
    entries = mdp.probability * ~mdp.terminated, mdp.next_state, mdp.offsets
    return csr_array(entries, shape=(mdp.R.size, mdp.n_states), copy=True)


def scipy_values(mdp, policy, gamma):
    S, A = mdp.R.shape
    weights = csr_array((policy.ravel(), np.arange(S * A), np.arange(S + 1) * A))
    return spsolve((eye_array(S) - gamma * weights @ moves(mdp)).tocsc(), weights @ mdp.R.ravel())


@pytest.mark.parametrize("gamma", [0.4, 0.9, 0.999, 1])
@pytest.mark.parametrize(
    "make",
    [lambda: grid(140), lambda: grid(60, slip=0.6), lambda: rough_grid(70)],
    ids=["open", "icy", "rough"],
)
def test_grids(make, gamma):
    mdp = make()
    result = solve(mdp, gamma)
    V = scipy_values(mdp, np.eye(4)[result.policy], gamma)
    assert_allclose(result.V, V, atol=3e-6, rtol=0)
    assert_allclose(policy_evaluation(mdp, result.policy, gamma).V, V, atol=1e-7, rtol=0)
    assert ((mdp.R.ravel() + gamma * moves(mdp) @ V).reshape(-1, 4).max(axis=1) - V).max() < 1e-6


@pytest.mark.parametrize(("gamma", "ending"), [(0.9, 0), (0.999, 0), (0.999, 0.01), (1, 0.01)])
def test_scattered_successors(gamma, ending):
    mdp = scattered(30_000, ending)
    result = solve(mdp, gamma)
    Q = (mdp.R.ravel() + gamma * moves(mdp) @ result.V).reshape(mdp.R.shape)
    assert_allclose(Q.max(axis=1), result.V, atol=2e-8 if gamma > 0.9 else 2e-7, rtol=0)
    assert_allclose(Q, result.Q, atol=2e-6, rtol=0)
    assert_allclose(policy_evaluation(mdp, result.policy, gamma).V, result.V, atol=3e-6, rtol=0)


@pytest.mark.parametrize("gamma", [0.9999, 1])
@pytest.mark.parametrize("greed", [0, 0.5])
def test_a_wandering_policy_on_a_grid(gamma, greed, monkeypatch):
    monkeypatch.setattr(linear, "PRECONDITIONED_STEPS", 1)
    monkeypatch.setattr(linear, "SPARSE_LU_COST", (0, 0))
    mdp = grid(130)
    policy = (1 - greed) / 4 + greed * np.eye(4)[np.random.default_rng(0).integers(4, size=mdp.n_states)]
    result, expected = policy_evaluation(mdp, policy, gamma), scipy_values(mdp, policy, gamma)
    assert abs(result.V - expected).max() <= result.error_bound + 1e-9 * abs(expected).max()
    assert result.error_bound < 1e-7 * abs(expected).max()


def test_a_policy_that_heads_for_a_goal_needs_only_outward_sweeps(monkeypatch):
    mdp = grid(150)
    policy = 0.025 + 0.9 * np.eye(4)[solve(mdp, 0.99).policy]
    monkeypatch.delattr(linear, "bicgstab")
    assert_allclose(
        policy_evaluation(mdp, policy, 0.99).V, scipy_values(mdp, policy, 0.99), atol=1e-8, rtol=0
    )


def test_outcomes_with_one_successor_are_merged():
    # The second action never takes its impossible outcome, and the first ends half the time.
    outcomes = [0.25, 0.25, 0.25, 0.25, 0.5, 0.5, 0.0], [0] * 7, [1.0, 3.0, 5.0, 7.0, 0.0, 1.0, 99.0]
    mdp = MDP(1, 2, [0, 4, 7], *outcomes, [False, False, True, True, False, False, True])
    assert_equal(prepare(mdp).model.probability, [0.5, 0.5, 1.0])
    assert_allclose(solve(mdp, 0.5).Q, [[16 / 3, 0.5 + 8 / 3]])


@pytest.mark.parametrize(
    ("gamma", "ending", "full"),
    [(0.95, False, True), (0.95, False, False), (0.95, True, False), (1, True, False)],
)
def test_a_dense_model(gamma, ending, full):
    rng, n = np.random.default_rng(0), 190
    T, R = rng.dirichlet(np.full(n, 0.1), (n, 3)), -rng.random((n, 3))
    T[T < 1e-6] = 1e-6 * full
    legal = np.column_stack([rng.random((n, 2)) < 0.8, np.ones(n, bool)])
    mdp = MDP.from_arrays(T / T.sum(axis=2, keepdims=True), R, terminal=range(20 * ending), legal=legal)
    assert bool(prepare(mdp).model.matrix.size) == full
    best = solve(mdp, gamma)
    V = scipy_values(mdp, np.eye(3)[best.policy], gamma)
    Q = np.where(mdp.legal, mdp.R + gamma * (moves(mdp) @ V).reshape(n, 3), -np.inf)
    assert_allclose(Q.max(axis=1), V, atol=1e-9)
    sweeps = (value_iteration(mdp, gamma, sweep=sweep) for sweep in ("synchronous", "asynchronous"))
    for result in (best, policy_iteration(mdp, gamma), solve(mdp, gamma, horizon=2000), *sweeps):
        assert_allclose(result.Q, Q, atol=2e-6)
    mixed = mdp.legal / mdp.legal.sum(axis=1, keepdims=True)
    for keywords in ({}, {"method": "iterative"}, {"horizon": 2000}):
        assert_allclose(
            policy_evaluation(mdp, mixed, gamma, **keywords).V, scipy_values(mdp, mixed, gamma), atol=2e-6
        )


def test_threads_change_nothing(monkeypatch):
    def answers():
        mdp = scattered(2000, 0.01)
        timed, best = solve(mdp, 1, horizon=40), solve(mdp, 0.99)
        return timed.V, timed.policy_at(17), best.Q, policy_evaluation(mdp, best.policy, 1, horizon=40).V

    alone = answers()
    monkeypatch.setattr(kernels, "OUTCOMES_PER_THREAD", 1000)
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 3)
    assert_equal(answers(), alone)


def test_a_chain_of_100_000_states():
    env = gym.make("RLCourse/Chain-v0", length=100_000)
    steps_to_go = np.arange(100_000)[::-1]
    assert_allclose(solve(env, 0.9999).V[:-1], 0.9999**steps_to_go, atol=1e-6)
    assert_allclose(solve(env, 1).V[:-1], 1)
    assert_allclose(policy_evaluation(env, np.zeros(100_001, int), 1, horizon=50).V[:-1], steps_to_go < 50)
    assert_allclose(policy_evaluation(env, np.zeros(100_001, int), 1, horizon=10**9).V[:-1], 1)


def test_a_long_corridor_needs_few_iterations():
    n = 20_000
    next_state = np.clip(np.arange(n)[:, None] + [-1, 1], 0, n - 1).ravel()
    mdp = MDP(n, 2, np.arange(2 * n + 1), np.ones(2 * n), next_state, -np.ones(2 * n), next_state == n - 1)
    result = solve(mdp, 0.9999)
    assert_allclose(result.V[:-1], (0.9999 ** np.arange(n - 1, 0, -1) - 1) / 0.0001, atol=1e-6)
    assert result.iterations < 50


def test_one_earning_cell_in_a_large_grid_is_found():
    mdp = grid(100)
    with pytest.raises(UnboundedValueError, match=r"\+inf"):
        solve(changed(mdp, mdp.reward + 5 * (mdp.next_state == 5050), mdp.terminated), 1)


def test_policy_iteration_does_not_chase_rounding_among_ties():
    mdp = grid(120)
    result = policy_iteration(mdp, 0.99, max_iterations=100)
    assert result.converged
    assert_allclose(result.V, solve(mdp, 0.99).V, atol=1e-6, rtol=0)
