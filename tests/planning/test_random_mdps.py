"""Every planner against a linear program, and every bound against exact rational arithmetic."""

from fractions import Fraction

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.sparse import csr_array, eye_array, kron

from rl_agents.planning import (
    ConvergenceError,
    UnboundedValueError,
    policy_evaluation,
    policy_iteration,
    solve,
    value_iteration,
)
from rl_envs import MDP

REWARDS = {
    "real": lambda rng, n: rng.normal(size=n),
    "ties": lambda rng, n: rng.integers(-2, 2, n),
    "costs": lambda rng, n: -rng.integers(0, 3, n) * (rng.random(n) < 0.6),
    "sparse": lambda rng, n: rng.integers(-3, 2, n) * (rng.random(n) < 0.2),
}


def random_mdp(seed, min_states=1, max_states=8, ending=(0, 0.1, 0.3)):
    rng = np.random.default_rng(seed)
    S, A = rng.integers(min_states, max_states + 1), rng.integers(1, 5)
    lengths = rng.integers(1, rng.integers(2, 5), S * A)
    offsets, n = np.append(0, lengths.cumsum()), lengths.sum()
    weights = rng.integers(0, 4, n) if rng.random() < 0.7 else rng.random(n)
    weights[offsets[:-1]] += 1
    probability = weights / np.add.reduceat(weights, offsets[:-1]).repeat(lengths)
    source = (np.arange(S * A) // A).repeat(lengths)
    spread = rng.choice([1, 3, 12, S])
    next_state = np.clip(source + rng.integers(-spread, spread + 1, n), 0, S - 1)
    terminated = rng.random(n) < rng.choice(ending)
    reward = REWARDS[rng.choice(list(REWARDS))](rng, n) + terminated * rng.integers(-2, 4, n)
    terminal = rng.random(S) < rng.choice([0, 0.15])
    next_state[terminal[source]], reward[terminal[source]] = source[terminal[source]], 0
    legal = rng.random((S, A)) < rng.choice([0.6, 1])
    legal[np.arange(S), rng.integers(0, A, S)] = True
    return MDP(S, A, offsets, probability, next_state, reward, terminated | terminal[next_state], legal=legal)


def continuation(mdp):
    entries = mdp.probability * ~mdp.terminated, mdp.next_state, mdp.offsets
    return csr_array(entries, shape=(mdp.n_states * mdp.n_actions, mdp.n_states), copy=True)


def can_rest(mdp):
    """The states from which one can go on for nothing, for ever or to the end."""
    P, resting = continuation(mdp), np.ones(mdp.n_states, bool)
    for _ in range(mdp.n_states):
        stays = (P @ ~resting == 0).reshape(mdp.R.shape)
        resting = (stays & mdp.legal & (abs(mdp.R) < 1e-15)).any(axis=1)
    return resting


def linear_program(mdp, gamma):
    """The least values that no backup raises, or None if there are no finite ones."""
    own = kron(eye_array(mdp.n_states), np.ones((mdp.n_actions, 1)))
    legal = mdp.legal.ravel()
    bounds = [(0 if rests and gamma == 1 else None, None) for rests in can_rest(mdp)]
    matrix = csr_array(gamma * continuation(mdp) - own)[legal]
    result = linprog(np.ones(mdp.n_states), matrix, -mdp.R.ravel()[legal], bounds=bounds)
    return result.x if result.status == 0 else None


def exact_action_values(mdp, gamma, V):
    def value(s, a):
        outcomes = [(Fraction(p), t, Fraction(r), end) for p, t, r, end in mdp.outcomes(s, a)]
        total = sum(p * (r + (0 if end else Fraction(gamma) * V[t])) for p, t, r, end in outcomes)
        return total / sum(outcome[0] for outcome in outcomes)

    return [{a: value(s, a) for a in np.flatnonzero(mdp.legal[s])} for s in range(mdp.n_states)]


def exact_evaluation(mdp, gamma, policy):
    S = mdp.n_states
    rows = [[Fraction(s == t) for t in range(S)] + [Fraction(0)] for s in range(S)]
    for s, row in enumerate(rows):
        outcomes = mdp.outcomes(s, policy[s])
        total = sum(Fraction(outcome[0]) for outcome in outcomes)
        for p, t, r, end in outcomes:
            row[S] += Fraction(p) / total * Fraction(r)
            row[t] -= 0 if end else Fraction(gamma) * Fraction(p) / total
    for s in range(S):
        # A pivot is 0 only in a closed class at gamma = 1, which the callers know to pay nothing.
        pivot = [x / rows[s][s] for x in rows[s]] if rows[s][s] else [Fraction(s == t) for t in range(S + 1)]
        rows = [[x - row[s] * y for x, y in zip(row, pivot, strict=True)] for row in rows]
        rows[s] = pivot
    return [row[S] for row in rows]


def exact_optimum(mdp, gamma, policy):
    while True:
        V = exact_evaluation(mdp, gamma, policy)
        Q = exact_action_values(mdp, gamma, V)
        slack = Fraction(1, 10**15) if gamma == 1 else 0  # A fair bet in floats is fair only to rounding.
        better = [
            max(q, key=q.get) if max(q.values()) > q[a] + slack else a for q, a in zip(Q, policy, strict=True)
        ]
        if better == list(policy):
            return V, Q
        policy = better


def distance(V, exact):
    return max(abs(Fraction(v) - x) for v, x in zip(V, exact, strict=True))


def check_against_linear_program(mdp, gamma, planners):
    expected = linear_program(mdp, gamma)
    for planner in planners:
        try:
            result = planner(mdp, gamma)
        except UnboundedValueError as error:
            if expected is not None and "undefined" not in str(error):
                raise
            continue
        assert expected is not None
        np.testing.assert_allclose(result.V, expected, atol=result.error_bound + 1e-6, rtol=1e-7)
        assert result.converged
        assert result.error_bound <= 1e-6
        assert (np.isneginf(result.Q) == ~mdp.legal).all()
        assert result.optimal_actions[np.arange(mdp.n_states), result.policy].all()
        followed = policy_evaluation(mdp, result.policy, gamma)
        np.testing.assert_allclose(followed.V, expected, atol=1e-5, rtol=1e-7)


def asynchronous(mdp, gamma):
    return value_iteration(mdp, gamma, sweep="asynchronous")


@pytest.mark.parametrize("gamma", [0, 0.3, 0.9, 0.99])
def test_planners_agree_with_a_linear_program(gamma):
    for seed in range(60):
        planners = solve, policy_iteration, value_iteration, asynchronous
        check_against_linear_program(random_mdp(seed), gamma, planners)


def test_undiscounted_planners_agree_with_a_linear_program():
    def from_below(mdp, gamma):
        return value_iteration(mdp, gamma, initial=np.where(can_rest(mdp), 0, -1e4))

    solvable = 0
    for seed in range(300):
        mdp = random_mdp(seed)
        solvable += linear_program(mdp, 1) is not None
        check_against_linear_program(mdp, 1, [solve, policy_iteration, from_below])
    assert 100 < solvable < 280


@pytest.mark.parametrize("gamma", [0.5, 0.95, 0.9999, 1])
def test_solve_agrees_with_a_linear_program_on_larger_problems(gamma):
    for seed in range(20):
        check_against_linear_program(random_mdp(seed, 70, 800, ending=(0, 0.01, 0.3)), gamma, [solve])


@pytest.mark.parametrize("gamma", [0, 0.5, 0.99, 1 - 1e-6, 1 - 1e-8, 1])
def test_bounds_hold_in_exact_arithmetic(gamma):
    for seed in range(1000, 1060):
        mdp = random_mdp(seed)
        try:
            results = [solve(mdp, gamma, tol=1e-5)]
        except UnboundedValueError:
            assert gamma == 1
            continue
        V, Q = exact_optimum(mdp, gamma, results[0].policy)
        results += [policy_iteration(mdp, gamma), policy_iteration(mdp, gamma, max_iterations=1)]
        results += [value_iteration(mdp, gamma, max_iterations=k, sweep="asynchronous") for k in (2, 200)]
        for result in results:
            assert distance(result.V, V) <= result.error_bound
            assert all(result.optimal_actions[s, a] for s, q in enumerate(Q) for a in q if q[a] == V[s])
        followed = policy_evaluation(mdp, results[0].policy, gamma)
        exact = exact_evaluation(mdp, gamma, results[0].policy)
        assert distance(followed.V, exact) <= followed.error_bound
        assert max(v - x for v, x in zip(V, exact, strict=True)) <= 2 * results[0].error_bound


@pytest.mark.parametrize("gamma", [0.7, 0.99, 1])
@pytest.mark.parametrize("tol", [1, 1e-3])
def test_loose_tolerances_are_still_honest(gamma, tol):
    for seed in range(20):
        mdp = random_mdp(seed, 600, 900, ending=(0, 0.05, 0.4))
        try:
            rough = solve(mdp, gamma, tol=tol)
        except UnboundedValueError:
            continue
        fine = solve(mdp, gamma, tol=1e-8)
        assert abs(rough.V - fine.V).max() - fine.error_bound <= rough.error_bound <= tol


@pytest.mark.parametrize("gamma", [0, 0.8, 1])
def test_horizons_agree_with_exact_backward_induction(gamma):
    for seed in range(30):
        mdp, horizon = random_mdp(seed), 1 + seed % 12
        result, V = solve(mdp, gamma, horizon=horizon), [0] * mdp.n_states
        followed, fixed = policy_evaluation(mdp, result.policy, gamma, horizon=horizon), V
        for steps_left in range(1, horizon + 1):
            Q = exact_action_values(mdp, gamma, V)
            V = [max(q.values()) for q in Q]
            assert all(V[s] - Q[s][a] < 1e-6 for s, a in enumerate(result.policy_at(steps_left)))
            fixed = [q[a] for q, a in zip(exact_action_values(mdp, gamma, fixed), result.policy, strict=True)]
        assert distance(result.V, V) <= result.error_bound <= 1e-6
        assert distance(followed.V, fixed) <= followed.error_bound <= 1e-6


@pytest.mark.parametrize("gamma", [0.9, 0.999, 1])
def test_stochastic_policies_agree_with_dense_algebra(gamma):
    for seed in range(20):
        mdp = random_mdp(seed, 2, 40)
        S, A = mdp.R.shape
        policy = np.random.default_rng(seed).random((S, A)) * mdp.legal
        policy /= policy.sum(axis=1, keepdims=True)
        P = gamma * np.einsum("sa,sat->st", policy, continuation(mdp).toarray().reshape(S, A, S))
        R = (policy * mdp.R).sum(axis=1)
        V = np.zeros(S)
        for _ in range(3000):
            V = R + P @ V
        np.testing.assert_allclose(policy_evaluation(mdp, policy, gamma, horizon=3000).V, V, atol=1e-7)
        if gamma < 1:
            direct = policy_evaluation(mdp, policy, gamma)
            np.testing.assert_allclose(direct.V, np.linalg.solve(np.eye(S) - P, R), atol=1e-8)
        else:
            direct = policy_evaluation(mdp, policy, 1, unbounded="inf")
            drift = np.linalg.matrix_power((np.eye(S) + P) / 2, 2**40) @ R
            assert (drift[np.inf == direct.V] > 0).all()
            assert (drift[-np.inf == direct.V] < 0).all()
            assert (abs(drift[np.isfinite(direct.V)]) < 1e-9).all()


def test_sweeps_never_pass_off_a_wrong_fixed_point():
    for seed in range(150):
        mdp = random_mdp(seed)
        try:
            result = value_iteration(mdp, 1)
        except (UnboundedValueError, ConvergenceError):
            continue
        np.testing.assert_allclose(result.V, linear_program(mdp, 1), atol=2e-6)
