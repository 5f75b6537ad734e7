"""Problems large enough for each of the solver's methods, checked by closed forms or by SciPy."""

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array, eye_array
from scipy.sparse.linalg import spsolve

from rl_agents.planning import UnboundedValueError, linear, policy_evaluation, solve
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
    assert ((mdp.R.ravel() + gamma * moves(mdp) @ V).reshape(-1, 4).max(axis=1) - V).max() < 1e-6


@pytest.mark.parametrize(("gamma", "ending"), [(0.9, 0), (0.999, 0), (0.999, 0.01), (1, 0.01)])
def test_scattered_successors(gamma, ending):
    mdp = scattered(30_000, ending)
    result = solve(mdp, gamma)
    Q = (mdp.R.ravel() + gamma * moves(mdp) @ result.V).reshape(mdp.R.shape)
    assert_allclose(Q.max(axis=1), result.V, atol=2e-8 if gamma > 0.9 else 2e-7, rtol=0)
    assert_allclose(Q, result.Q, atol=2e-6, rtol=0)
    assert_allclose(policy_evaluation(mdp, result.policy, gamma).V, result.V, atol=3e-6, rtol=0)


@pytest.mark.parametrize("gamma", [0.99, 1])
@pytest.mark.parametrize("steps", [2, 2000], ids=["sparse LU", "Krylov"])
def test_a_random_walk_on_a_grid(gamma, steps, monkeypatch):
    monkeypatch.setattr(linear, "MULTIGRID_STEPS", steps)
    mdp = grid(130)
    policy = np.full(mdp.R.shape, 0.25)
    result, expected = policy_evaluation(mdp, policy, gamma), scipy_values(mdp, policy, gamma)
    assert abs(result.V - expected).max() <= result.error_bound + 1e-10 * abs(expected).max() < 1e-4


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
