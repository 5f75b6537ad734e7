"""The values of a chain: the solution of `(I - gamma P) V = R`. At gamma = 1 every state must reach END."""

import numpy as np

from rl_agents.planning.graphs import strong_components
from rl_agents.planning.krylov import Equations
from rl_agents.planning.model import Floats, Indices, Model, renumbered
from rl_agents.planning.running import Progress, kernel
from rl_agents.planning.shape import Shape, shape_of

# Elimination is used while it costs at most this many operations per outcome, or this many in all.
ELIMINATION_PER_OUTCOME = 100
ELIMINATION_ALWAYS = 1_000_000
# Without discounting the equations can be so ill-conditioned that nothing else gets them right.
ELIMINATION_UNDISCOUNTED = 200_000_000
ELIMINATION_MAX_ENTRIES = 30_000_000


def chain_values(
    chain: Model,
    gamma: float,
    progress: Progress,
    guess: Floats | None = None,
    residual: float = 0.0,
    shape: Shape | None = None,
) -> Floats:
    """Values that one more backup would change by at most `residual`, or as little as rounding allows."""
    V = eliminate_if_cheap(chain, gamma)
    if V is not None:
        return V
    guess = np.zeros(chain.n_states + 1) if guess is None else guess.copy()
    # With one outcome a state there is nothing to mix, and substitution is quicker.
    mixes = (shape or shape_of(chain, gamma)) is Shape.MIXING and chain.successor.size > chain.n_states
    if mixes and Equations(chain, gamma, guess, residual, progress).solve_plainly():
        return guess
    # With each component after those it leads to, all that does not cycle is solved by substitution.
    order = np.argsort(strong_components(chain)[:-1], kind="stable")
    chain, position = renumbered(chain, order)
    V = eliminate_if_cheap(chain, gamma)
    if V is None:
        V = np.append(guess[order], 0.0)
        Equations(chain, gamma, V, residual, progress).solve()
    return V[position]


def eliminate_if_cheap(chain: Model, gamma: float) -> Floats | None:
    starts = np.zeros(chain.n_states + 1, np.int64)
    operations, entries = _profile(chain, starts)
    always = ELIMINATION_ALWAYS if gamma < 1 - 1e-7 else ELIMINATION_UNDISCOUNTED
    budget = max(always, ELIMINATION_PER_OUTCOME * chain.successor.size)
    if operations > budget or entries > ELIMINATION_MAX_ENTRIES:
        return None
    V, work = np.zeros((2, starts.size))
    _eliminate(chain, gamma, starts, np.empty(entries), work, np.empty(starts.size), V)
    return V


@kernel
def _profile(chain: Model, starts: Indices) -> tuple[float, int]:
    """Lays out the upper factor: row `s` has `starts[s + 1] - starts[s]` entries, from column `s + 1`.

    Returns the cost of elimination, and the entries of the largest block: a run of states that leads
    to no later state.
    """
    n, block, reach, operations, entries = starts.size - 1, 0, 0, 0.0, 0
    for s in range(n):
        first, reach = s, max(reach, s)
        for k in range(chain.offsets[s], chain.offsets[s + 1]):
            target = int(chain.successor[k])
            if block <= target < n:
                first, reach = min(first, target), max(reach, target)
        starts[s + 1] = starts[s] + reach - s
        operations += starts[s + 1] - starts[first] + 4 * (s - first)
        if reach == s:
            entries, block = max(entries, starts[s + 1] - starts[block]), s + 1
    return operations, entries


@kernel
def _eliminate(
    chain: Model, gamma: float, starts: Indices, upper: Floats, work: Floats, leak: Floats, V: Floats
) -> None:
    """Gaussian elimination, block by block, within the profile.

    Each pivot is the sum of the weights that leave the state, and not 1 less the weight that stays
    (Grassmann, Taksar and Heyman), so nothing cancels however close gamma is to 1.
    """
    n, block = starts.size - 1, 0
    for s in range(n):
        first, value, leaving = s, chain.reward[s], 1 - gamma
        for k in range(chain.offsets[s], chain.offsets[s + 1]):
            target, weight = int(chain.successor[k]), gamma * chain.probability[k]
            if block <= target < n:
                work[target] += weight
                first = min(first, target)
            else:
                value, leaving = value + weight * V[target], leaving + weight
        for t in range(first, s):
            weight, work[t] = work[t], 0.0
            if weight > 1e-200:  # Smaller weights cannot matter, and would decay into slow denormals.
                value, leaving = value + weight * V[t], leaving + weight * leak[t]
                at = starts[t] - starts[block]
                for j in range(starts[t + 1] - starts[t]):
                    work[np.uint64(t + 1 + j)] += weight * upper[np.uint64(at + j)]
        at, width, pivot = starts[s] - starts[block], starts[s + 1] - starts[s], leaving
        for j in range(width):
            pivot += work[s + 1 + j]
        scale = 1 / max(pivot, 1e-140)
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
