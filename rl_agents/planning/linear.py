"""The values of a chain: the solution of `(I - gamma P) V = R`. At gamma = 1 every state must reach END."""

from typing import Any

import numpy as np

from rl_agents.planning.bellman import backup_chain, largest
from rl_agents.planning.graphs import strong_components
from rl_agents.planning.model import Floats, Indices, Model, renumbered
from rl_agents.planning.running import Progress, in_background, kernel

# Elimination is used while it costs at most this many operations per outcome, or this many in all.
ELIMINATION_PER_OUTCOME = 100
ELIMINATION_ALWAYS = 1_000_000
ELIMINATION_MAX_ENTRIES = 30_000_000
KRYLOV_RESTART = 100
# Sparse LU needs about 1 kB a state on a grid, and far more on a graph without locality.
SPARSE_LU_MAX_STATES = 300_000


def chain_values(
    chain: Model, gamma: float, progress: Progress, guess: Floats | None = None, residual: float = 0.0
) -> Floats:
    """Values that one more backup would change by at most `residual`, or as little as rounding allows."""
    V = _eliminate_if_cheap(chain, gamma)
    if V is not None:
        return V
    # With each component after those it leads to, all that does not cycle is solved by substitution.
    order = np.argsort(strong_components(chain)[:-1], kind="stable")
    chain, position = renumbered(chain, order)
    V = _eliminate_if_cheap(chain, gamma)
    if V is None:
        V = np.zeros(position.size) if guess is None else np.append(guess[order], 0.0)
        _iterate(chain, gamma, V, residual, progress)
    return V[position]


def _eliminate_if_cheap(chain: Model, gamma: float) -> Floats | None:
    starts = np.zeros(chain.n_states + 1, np.int64)
    operations, entries = _profile(chain, starts)
    budget = max(ELIMINATION_ALWAYS, ELIMINATION_PER_OUTCOME * chain.successor.size)
    if operations > budget or entries > ELIMINATION_MAX_ENTRIES:
        return None
    V, work = np.zeros((2, starts.size))
    _eliminate(chain, gamma, starts, np.empty(entries), work, np.empty(starts.size), V)
    return V


def _iterate(chain: Model, gamma: float, V: Floats, residual: float, progress: Progress) -> None:
    """Improve `V` in place by restarted BiCGSTAB, and by a sparse LU factorisation if that is slow."""
    from scipy.sparse import csr_array, eye_array
    from scipy.sparse.linalg import LinearOperator, bicgstab, splu

    n = chain.n_states
    entries = -gamma * chain.probability, chain.successor.astype(np.int32), chain.offsets.astype(np.int32)
    matrix = csr_array(entries, shape=(n, n + 1))[:, :n]
    del entries
    matrix.sum_duplicates()
    matrix += eye_array(n, format="csr")
    arrays = matrix.indptr.view(np.uint32), matrix.indices.view(np.uint32), matrix.data
    diagonal, inverse_pivots = np.empty(n, np.uint32), np.empty(n)
    _factor_incompletely(*arrays, diagonal, inverse_pivots)

    def precondition(vector: Floats) -> Floats:
        progress.show("solving for a policy's values, residual {:.1e}", size)
        result = np.empty(n)
        _substitute(*arrays, diagonal, inverse_pivots, vector, result)
        return result

    def shortfall(values: Floats) -> Floats:
        backed_up = np.zeros(n + 1)
        backup_chain(chain, gamma, values, backed_up)
        return (backed_up - values)[:n]

    preconditioner = LinearOperator((n, n), precondition, dtype=float)
    factors, steps, gap = None, KRYLOV_RESTART, shortfall(V)
    while (size := largest(gap)) > (goal := max(residual, chain.rounding * largest(V))):
        trial = V.copy()
        if factors is None:
            with np.errstate(all="ignore"):
                relative = max(goal / size / 2, 1e-10)
                step, _ = bicgstab(matrix, gap / size, rtol=relative, maxiter=steps, M=preconditioner)
                trial[:n] += size * np.nan_to_num(step, posinf=0, neginf=0)
        else:
            trial[:n] += factors.solve(gap)
        trial_gap = shortfall(trial)
        gain = largest(trial_gap) / size
        if gain < 1:
            V[:], gap = trial, trial_gap
        if not gain < 0.5 and (factors is not None or size < 8 * chain.rounding * largest(V)):
            return
        if factors is None and not gain < 1e-3 and largest(gap) > 8 * goal:
            if n > SPARSE_LU_MAX_STATES and (gain < 0.5 or steps < 32 * KRYLOV_RESTART):
                steps = min(4 * steps, 32 * KRYLOV_RESTART)
                continue
            progress.show("factorising a policy's equations")
            # The matrix is diagonally dominant, so it needs no pivoting.
            factors = in_background(splu, matrix.tocsc(), "MMD_AT_PLUS_A", 0.0, None, None, _LU).result()


_LU = {"SymmetricMode": True}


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
            target = np.int64(chain.successor[k])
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
            target, weight = np.int64(chain.successor[k]), gamma * chain.probability[k]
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


@kernel
def _factor_incompletely(bounds: Any, columns: Any, data: Floats, diagonal: Any, inverse: Floats) -> None:
    """The pivots of the incomplete LU factorisation that changes only the diagonal."""
    for s in range(inverse.size):
        pivot, diagonal[s] = 0.0, bounds[s]
        for k in range(bounds[s], bounds[s + 1]):
            t = columns[k]
            if t == s:
                pivot, diagonal[s] = pivot + data[k], k
            elif t < s:
                low, high = np.int64(diagonal[t]), np.int64(bounds[t + 1]) - 1
                while low < high:
                    middle = (low + high) // 2
                    low, high = (middle + 1, high) if columns[middle] < s else (low, middle)
                if columns[low] == s:
                    pivot -= data[k] * inverse[t] * data[low]
        inverse[s] = 1 / max(pivot, 1e-14)


@kernel
def _substitute(
    bounds: Any, columns: Any, data: Floats, diagonal: Any, inverse: Floats, vector: Floats, x: Floats
) -> None:
    for s in range(x.size):
        total = vector[s]
        for k in range(bounds[s], diagonal[s]):
            total -= data[k] * x[columns[k]]
        x[s] = total * inverse[s] if abs(total) > 1e-200 else 0.0
    for s in range(x.size - 1, -1, -1):
        total = 0.0
        for k in range(np.uint32(diagonal[s] + 1), bounds[s + 1]):
            total += data[k] * x[columns[k]]
        x[s] -= total * inverse[s] if abs(total) > 1e-200 else 0.0
