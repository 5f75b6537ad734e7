"""Tiny problems start in plain Python, and what the kernels assume of Numba and SciPy."""

import subprocess
import sys

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from rl_agents.planning import (
    UnboundedValueError,
    policy_evaluation,
    policy_iteration,
    policy_tables,
    solve,
    value_iteration,
)
from rl_agents.planning.solvers import kernels, linear
from rl_agents.planning.solvers.graphs import banded_order, strong_components
from rl_agents.planning.solvers.model import prepare
from rl_agents.planning.solvers.progress import Progress
from rl_envs import MDP
from tests.planning.test_random_mdps import random_mdp

FIRST_CALLS = """
import sys
from rl_agents import grade
from rl_agents.planning.solvers import kernels
kernels.seconds_to_interpret = 60
assert grade([0] * 7, "RLCourse/Football-v0", 1).episode_return == 7
sys.exit(", ".join({"numba", "torch"} & set(sys.modules)) or None)
"""


def test_a_tiny_problem_needs_no_compiler():
    assert subprocess.run([sys.executable, "-c", FIRST_CALLS], capture_output=True, text=True).stderr == ""


def everything(mdp, gamma):
    mixed = mdp.legal / mdp.legal.sum(axis=1, keepdims=True)
    results = [policy_evaluation(mdp, mixed, gamma, unbounded="inf"), solve(mdp, gamma, horizon=9)]
    results.append(policy_evaluation(mdp, mixed, gamma, horizon=9))
    try:
        results += [solve(mdp, gamma), policy_iteration(mdp, gamma)]
        results.append(value_iteration(mdp, gamma, max_iterations=20, sweep="asynchronous"))
    except UnboundedValueError as error:
        return [error.state, *(result.V.tobytes() for result in results)]
    return [(r.V.tobytes(), r.Q.tobytes(), r.error_bound, r.iterations, str(r)) for r in results]


@pytest.mark.parametrize("gamma", [0, 0.9, 1])
def test_python_and_numba_agree_to_the_bit(gamma, monkeypatch):
    for seed in range(25):
        monkeypatch.setattr(kernels, "seconds_to_interpret", 60)
        interpreted = everything(random_mdp(seed), gamma)
        assert 0 < kernels.seconds_to_interpret < 60
        kernels.seconds_to_interpret = 0
        assert everything(random_mdp(seed), gamma) == interpreted


def test_numba_counts_no_references_in_kernels():
    from numba import TypingError

    with pytest.raises(TypingError, match="NRT"):
        kernels.vector_kernel(lambda size: np.empty(size).size)(3)


def test_scipy_numbers_components_after_those_that_they_lead_to():
    for seed in range(40):
        model = prepare(random_mdp(seed, 1, 120)).model
        allowed = np.random.default_rng(seed).random(model.reward.size) < 0.5
        edges = allowed.repeat(np.diff(model.offsets))
        source, target = model.owners().repeat(np.diff(model.offsets))[edges], model.successor[edges]
        labels = strong_components(model, allowed)
        graph = csr_array((np.ones(source.size), (source, target)), shape=(labels.size,) * 2)
        count, expected = connected_components(graph, connection="strong")
        assert count == len(set(labels)) == len(set(zip(labels, expected, strict=True)))
        assert labels[-1] == 0
        assert (labels[source] >= labels[target]).all()


def uniform_chain(mdp):
    policy = mdp.legal / mdp.legal.sum(axis=1, keepdims=True)
    return prepare(mdp).follow(policy)[0], policy


def by_dense_algebra(mdp, policy, gamma):
    T, R = policy_tables(mdp, policy)
    return np.linalg.solve(np.eye(mdp.n_states) - gamma * T, R)


def test_links_that_are_listed_twice_join_no_other_components():
    # 0 and 1 form a cycle by either action, and 2 only enters it.
    model = prepare(MDP.from_arrays(np.eye(3)[[[1, 1], [0, 0], [0, 0]]], np.ones((3, 2)))).model
    first, second, outside, _ = strong_components(model)
    assert first == second != outside


@pytest.mark.parametrize("method", ["elimination", "preconditioned", "sparse LU"])
def test_values_do_not_depend_on_how_components_are_numbered(method, monkeypatch):
    def reversed_labels(chain):
        labels = strong_components(chain)
        return np.where(labels, labels.max() + 1 - labels, 0)

    def only_preconditioned(chain, gamma, progress, factors, steps, residual, share):
        if factors is None or method != "preconditioned":
            return 0 * residual, False
        return bicgstab(chain, gamma, progress, factors, steps, residual, share)

    def only_banded(chain, gamma, *cost):
        is_used = method == "elimination" and cost == linear.PRECONDITIONED_COST
        return eliminate(chain, gamma, *cost) if is_used else None

    bicgstab, eliminate = linear.bicgstab, linear._eliminate
    monkeypatch.setattr(linear, "strong_components", reversed_labels)
    monkeypatch.setattr(linear, "bicgstab", only_preconditioned)
    monkeypatch.setattr(linear, "_eliminate", only_banded)
    for seed in range(10):
        chain, policy = uniform_chain(mdp := random_mdp(seed, 1, 60))
        assert sorted(banded_order(chain, reversed_labels(chain))) == list(range(mdp.n_states))
        V = linear.chain_values(chain, 0.9, Progress("", False))
        assert V[:-1] == pytest.approx(by_dense_algebra(mdp, policy, 0.9), rel=1e-9, abs=1e-9)


def test_sparse_lu_needs_no_pivoting():
    # A fair walk that pays 1 a step until it leaves by either end lasts s (n - s) steps.
    n, s = 2000, np.arange(1, 2000)
    T = csr_array((np.full(2 * s.size, 0.5), (np.tile(s, 2), np.append(s - 1, s + 1))), shape=(n + 1, n + 1))
    chain, _ = uniform_chain(MDP.from_arrays(T, np.ones((n + 1, 1)), terminal=[0, n]))
    longest = n * n / 4  # the nudge acts as a discount of 1e-15 on each step
    assert linear._sparse_lu(chain, 1.0, 0.0)[s] == pytest.approx(s * (n - s), rel=2e-15 * longest)


def test_sparse_lu_does_not_fail_where_rounding_makes_the_equations_singular():
    T = [[[0, 1, 1e-20]], [[1, 0, 0]], [[0, 0, 1]]]
    chain, _ = uniform_chain(MDP.from_arrays(T, np.zeros((3, 1)), terminal=[2]))
    assert not linear._sparse_lu(chain, 1.0, 0.0).any()
