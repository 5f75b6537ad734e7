"""The values of a chain: the solution of `(I - gamma P) V = R`. At gamma = 1 every state must reach END."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from rl_agents.planning.solvers.bellman import backup, largest, sweep
from rl_agents.planning.solvers.elimination import eliminate_within
from rl_agents.planning.solvers.graphs import banded_order, strong_components
from rl_agents.planning.solvers.incomplete_lu import incomplete_lu
from rl_agents.planning.solvers.kernels import interruptibly
from rl_agents.planning.solvers.krylov import bicgstab
from rl_agents.planning.solvers.model import Floats, SparseModel, restricted, sparse_matrix
from rl_agents.planning.solvers.outward import OutwardSweeps, lowest_value
from rl_agents.planning.solvers.progress import Progress
from rl_agents.planning.solvers.shape import Shape, pays_everywhere, shape_of

# What the next method would cost, in operations of elimination: in all, and for each outcome.
KRYLOV_COST = 500_000, 40
PRECONDITIONED_COST = 2_000_000, 1000
SLOW_PRECONDITIONED_COST = 10_000_000, 1700
SPARSE_LU_COST = 200_000_000, 1000
# The same in steps of BiCGSTAB.
PLAIN_STEPS = {Shape.MIXING: 100, Shape.SPREAD_OUT: 25, Shape.NARROW: 25}
PRECONDITIONED_STEPS = 80
FLOWING = 0.4
"""A chain flows, and does not wander, if two draws from a state agree this often on average."""

Correction = Callable[[Floats, float], tuple[Floats, bool]]
"""Takes a residual of size 1 and the share of it that may be left. Also says whether it got that far."""


def chain_values(
    chain: SparseModel, gamma: float, progress: Progress, guess: Floats | None = None, residual: float = 0.0
) -> Floats:
    """Values that one more backup would change by at most `residual`, or as little as rounding allows.

    Methods are tried in the order of what they cost to set up. Each gives up early if it is going to be slow.
    """
    if (exact := _eliminate(chain, gamma, *KRYLOV_COST)) is not None:
        return exact
    n = chain.n_states
    V = np.zeros(n + 1) if guess is None else guess.copy()
    shape = shape_of(chain, gamma)
    flows = guess is None and shape is Shape.SPREAD_OUT and _flows_to_a_goal(chain)
    if chain.successor.size > n and not flows:  # With one outcome a state, nothing mixes.
        plain = partial(bicgstab, chain, gamma, progress, None, PLAIN_STEPS[shape])
        if _refine(chain, gamma, V, residual, plain):
            return V
    # With each component after those that it leads to, all that does not cycle is mere substitution.
    labels = strong_components(chain)
    banded, position = restricted(chain, banded_order(chain, labels))
    cost = PRECONDITIONED_COST if gamma < 0.999 else SLOW_PRECONDITIONED_COST
    if (exact := _eliminate(banded, gamma, *cost)) is not None:
        return exact[position]
    del banded
    if flows and _swept_outward(chain, gamma, progress, V, residual):
        return V
    chain, position = restricted(chain, order := labels[:-1].argsort(kind="stable"))
    return _tangled_values(chain, gamma, progress, np.append(V[order], 0.0), residual)[position]


def _flows_to_a_goal(chain: SparseModel) -> bool:
    agreement = np.einsum("i,i", chain.probability, chain.probability) / chain.n_states
    return agreement > FLOWING and not pays_everywhere(chain)


def _swept_outward(chain: SparseModel, gamma: float, progress: Progress, V: Floats, residual: float) -> bool:
    low = np.append(np.full(chain.n_states, lowest_value(chain, gamma, min(chain.reward.min(), 0))), 0.0)
    outward = OutwardSweeps(chain, gamma, (backup(chain, gamma, low).V - low)[:-1], progress)
    if not outward.goes_far:
        return False
    V[:] = low
    outward.settle(V, residual, patient=True)
    change = backup(chain, gamma, V).change
    return change.largest <= max(residual, 2 * chain.rounding * change.size)


def _tangled_values(
    chain: SparseModel, gamma: float, progress: Progress, V: Floats, residual: float
) -> Floats:
    preconditioned = partial(
        bicgstab, chain, gamma, progress, incomplete_lu(chain, gamma), PRECONDITIONED_STEPS
    )
    if _refine(chain, gamma, V, residual, preconditioned):
        return V
    del preconditioned
    if (exact := _eliminate(chain, gamma, *SPARSE_LU_COST)) is not None:
        return exact
    progress.show("factorising a policy's equations")
    return interruptibly(partial(_sparse_lu, chain, gamma, residual))


def _eliminate(chain: SparseModel, gamma: float, in_all: int, per_outcome: int) -> Floats | None:
    return eliminate_within(chain, gamma, in_all + per_outcome * chain.successor.size)


def _refine(chain: SparseModel, gamma: float, V: Floats, residual: float, correct: Correction) -> bool:
    """Adds corrections to `V` while they halve its residual. Returns whether that became small enough."""
    trial, backed_up, least, promising = V, np.zeros_like(V), math.inf, True
    while True:
        change = sweep(chain, gamma if trial.any() else 0.0, trial, backed_up)
        size, noise = change.largest, chain.rounding * change.size
        if not (size < least and np.isfinite(trial).all()):
            return least <= 4 * chain.rounding * largest(V)
        V[:] = trial
        if size <= max(residual, noise):
            return True
        if not promising or size > least / 2:
            return size <= 4 * noise
        with np.errstate(all="ignore"):
            share = max(residual, noise, 1e-13 * size) / size / 2
            correction, promising = correct((backed_up - V) / size, share)
            trial, least = V + size * correction, size


def _sparse_lu(chain: SparseModel, gamma: float, residual: float) -> Floats:
    """The factors stay in here, as SciPy frees them only on the thread that made them."""
    from scipy.sparse import eye_array
    from scipy.sparse.linalg import splu

    n = chain.n_states
    moves = gamma * sparse_matrix(chain)[:, :n]
    # The matrix is diagonally dominant, so it needs no pivoting; the nudge keeps it from being singular.
    matrix = ((1 + 1e-15) * eye_array(n) - moves).tocsc()
    factors = splu(matrix, "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True})
    V = np.append(factors.solve(chain.reward), 0.0)
    _refine(chain, gamma, V, residual, lambda r, _: (np.append(factors.solve(r[:-1]), 0.0), True))
    return V
