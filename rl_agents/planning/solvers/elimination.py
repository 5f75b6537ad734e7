"""Gaussian elimination for `(I - gamma P) V = R`, where states lead mostly to states with nearby numbers."""

import math

import numpy as np

from rl_agents.planning.solvers.kernels import kernel
from rl_agents.planning.solvers.model import EPSILON, Floats, Indices, SparseModel

MOST_ENTRIES = 30_000_000
MOST_OPERATIONS = 2e9
"""About half a second, during which Ctrl-C has to wait."""
NEGLIGIBLE, MOST_STEPS = 1e-200, 1e180
"""Smaller weights are dropped, as they would decay into slow denormals. Within that many steps they hardly count."""


def eliminate_within(chain: SparseModel, gamma: float, allowance: float) -> Floats | None:
    """The values, or None if they would take more operations than the `allowance`."""
    starts = np.zeros(chain.n_states + 1, np.int64)
    entries, _ = _profile(chain, starts, float(min(allowance, MOST_OPERATIONS)))
    return _values(chain, gamma, starts, entries) if 0 <= entries <= MOST_ENTRIES else None


def eliminate_with_bounds(
    chain: SparseModel, gamma: float, sizes: Floats
) -> tuple[Floats, Floats, float] | None:
    """The values, a bound for each, and the most expected steps. None if there are too many steps or operations.

    By the matrix-tree theorem, the expected visits to a state are a ratio of sums of products that take one
    weight from each row. So a relative error of `e` in a row's weights moves them by at most `2 e`, however
    long episodes last. Elimination never subtracts weights, so all its roundings are errors of that kind.
    """
    n, starts = chain.n_states, np.zeros(chain.n_states + 1, np.int64)
    entries, operations = _profile(chain, starts, MOST_OPERATIONS)
    if not 0 <= entries <= MOST_ENTRIES:
        return None
    steps = _values(chain.with_reward(np.ones(n)), gamma, starts, entries)
    if not steps.max() < MOST_STEPS:
        return None
    V, gross = (
        _values(chain.with_reward(reward), gamma, starts, entries) for reward in (chain.reward, sizes)
    )
    # Twice, because `gross` has the same error.
    relative = math.expm1(2 * (2 * EPSILON * (operations + 4 * n) + 3 * n * chain.rounding))
    dropped = steps * (4 * n * NEGLIGIBLE * max(gross.max(), 1e-100))
    return V, relative * gross + dropped, float(steps.max()) * (1 + relative)


def _values(chain: SparseModel, gamma: float, starts: Indices, entries: int) -> Floats:
    V = np.zeros(starts.size)
    _eliminate(chain, gamma, starts, np.empty(entries), np.zeros(starts.size), np.empty(starts.size), V)
    return V


@kernel
def _profile(chain: SparseModel, starts: Indices, allowance: float) -> tuple[int, int]:
    """Lays out the upper factor: row `s` has `starts[s + 1] - starts[s]` entries, from column `s + 1`.

    Returns the entries of the largest block, a run of states that leads to no later state, and the operations.
    The entries are -1 as soon as the operations exceed the `allowance`.
    """
    n, block, reach, entries, operations = starts.size - 1, 0, 0, 0, 0
    for s in range(n):
        first, reach = s, max(reach, s)
        for k in range(np.uint64(chain.offsets[s]), np.uint64(chain.offsets[s + 1])):
            target = int(chain.successor[k])
            if block <= target < n:
                first, reach = min(first, target), max(reach, target)
        starts[s + 1] = starts[s] + reach - s
        operations += starts[s + 1] - starts[first] + 12 * (s - first)
        if operations > allowance:
            return -1, operations
        if reach == s:
            entries, block = max(entries, starts[s + 1] - starts[block]), s + 1
    return entries, operations


@kernel
def _eliminate(
    chain: SparseModel, gamma: float, starts: Indices, upper: Floats, work: Floats, leak: Floats, V: Floats
) -> None:
    """Gaussian elimination, block by block, within the profile.

    Each pivot is the sum of the weights that leave the state, and not 1 less the weight that stays
    (Grassmann, Taksar and Heyman), so nothing cancels however close gamma is to 1.
    """
    n, block = starts.size - 1, 0
    for s in range(n):
        first, value, leaving = s, chain.reward[s], 1 - gamma
        for k in range(np.uint64(chain.offsets[s]), np.uint64(chain.offsets[s + 1])):
            target, weight = int(chain.successor[k]), gamma * chain.probability[k]
            if block <= target < n:
                work[target] += weight
                first = min(first, target)
            else:
                value, leaving = value + weight * V[target], leaving + weight
        for t in range(first, s):
            weight, work[t] = work[t], 0.0
            if weight > NEGLIGIBLE:
                value, leaving = value + weight * V[t], leaving + weight * leak[t]
                at = starts[t] - starts[block]
                for j in range(starts[t + 1] - starts[t]):
                    work[np.uint64(t + 1 + j)] += weight * upper[np.uint64(at + j)]
        at, width, pivot = starts[s] - starts[block], starts[s + 1] - starts[s], leaving
        for j in range(width):
            pivot += work[s + 1 + j]
        scale = 1 / max(pivot, NEGLIGIBLE)
        for j in range(width):
            upper[at + j], work[s + 1 + j] = work[s + 1 + j] * scale, 0.0
        V[s], leak[s], work[s] = value * scale, leaving * scale, 0.0
        if width == 0:
            for t in range(s - 1, block - 1, -1):
                at, value = starts[t] - starts[block], V[t]
                for j in range(starts[t + 1] - starts[t] - 1, -1, -1):
                    value += upper[np.uint64(at + j)] * V[np.uint64(t + 1 + j)]
                V[t] = value
            block = s + 1
