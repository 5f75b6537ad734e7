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
    solve,
    value_iteration,
)
from rl_agents.planning.solvers import kernels
from rl_agents.planning.solvers.graphs import strong_components
from rl_agents.planning.solvers.model import prepare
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
