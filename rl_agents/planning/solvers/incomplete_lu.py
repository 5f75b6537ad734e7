"""Rough solutions of `(I - gamma P) x = b` by an incomplete factorisation, with which BiCGSTAB needs few steps."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rl_agents.planning.solvers.kernels import vector_kernel
from rl_agents.planning.solvers.model import Floats, SparseModel


class Factors(NamedTuple):
    """`gamma P` without self-loops. Row `s` leads to earlier states up to `middle[s]`, then to later ones."""

    first: np.ndarray
    middle: np.ndarray
    column: np.ndarray
    weight: Floats
    inverse_pivot: Floats


def incomplete_lu(chain: SparseModel, gamma: float) -> Callable[[Floats], Floats]:
    n, size = chain.n_states, chain.successor.size
    first, middle, column = (np.zeros(length, np.uint32) for length in (n + 1, n, size))
    factors = Factors(first, middle, column, np.empty(size), np.empty(n))
    _factor(chain, gamma, factors)

    def solve(b: Floats) -> Floats:
        x = np.zeros(b.size)
        _substitute(factors, b, x)
        return x

    return solve


@vector_kernel
def _factor(chain: SparseModel, gamma: float, factors: Factors) -> None:
    """The incomplete LU factorisation that changes only the diagonal."""
    first, middle, column, weight, inverse_pivot = factors
    n, size = middle.size, 0
    for s in range(n):
        outcomes = range(np.uint64(chain.offsets[s]), np.uint64(chain.offsets[s + 1]))
        lost, onward, returning = 1 - gamma, 0.0, 0.0
        for later in (False, True):
            middle[s] = size
            for k in outcomes:
                target, w = chain.successor[k], gamma * chain.probability[k]
                if s < target < n if later else target < s:
                    column[np.uint64(size)], weight[np.uint64(size)] = target, w
                    size, onward = size + 1, onward + w
                lost += w if later and target == n else 0.0
        first[s + 1] = size
        for k in range(first[s], middle[s]):
            earlier = column[k]
            # Long rows are left unsearched, or the work would grow with the square of their length.
            for back in range(middle[earlier], min(first[earlier + 1], middle[earlier] + 12)):
                returning += weight[k] * inverse_pivot[earlier] * weight[back] if column[back] == s else 0.0
        leaving = max(lost + onward, 1e-140)
        inverse_pivot[s] = 1 / max(leaving - returning, 1e-14 * leaving)


@vector_kernel
def _substitute(factors: Factors, b: Floats, x: Floats) -> None:
    first, middle, column, weight, inverse_pivot = factors
    one, n = np.uint64(1), np.uint64(middle.size)
    for s in range(n):
        total, k, end = b[s], np.uint64(first[s]), np.uint64(middle[s])
        while k < end:
            total, k = total + weight[k] * x[column[k]], k + one
        x[s] = 0.0 if abs(total) < 1e-200 else total * inverse_pivot[s]  # Denormals are slow.
    for i in range(n):
        t = n - one - np.uint64(i)
        total, k, end = 0.0, np.uint64(middle[t]), np.uint64(first[t + one])
        while k < end:
            total, k = total + weight[k] * x[column[k]], k + one
        x[t] += 0.0 if abs(total) < 1e-200 else total * inverse_pivot[t]
