"""Iterative solution of `(I - gamma P) V = R`, for chains that are too tangled for elimination."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rl_agents.planning.bellman import backup_chain, largest
from rl_agents.planning.model import Floats, Model
from rl_agents.planning.running import Progress, in_background, kernel

PLAIN_STEPS = 40
# Sparse LU needs about 1 kB a state on a grid, so larger chains get many more steps before it is tried.
SPARSE_LU_MAX_STATES = 300_000
STEPS_BEFORE_LU = 120
STEPS_BEFORE_LARGE_LU = 4000

Operator = Callable[[Floats], Floats]


class Equations:
    """Improves `V` in place until a backup would change it by at most `residual`, or by rounding only."""

    def __init__(self, chain: Model, gamma: float, V: Floats, residual: float, progress: Progress) -> None:
        self._chain, self._gamma, self._V, self._residual, self._progress = (
            chain,
            gamma,
            V,
            residual,
            progress,
        )
        self._unpaid = chain.with_reward(np.zeros(chain.n_states))

    def solve_plainly(self) -> bool:
        """Needs no preparation, and is enough where states mix fast. Returns whether it was."""
        return self._refine(lambda gap, share: self._bicgstab(gap, share, PLAIN_STEPS, lambda x: x), 0.01)

    def solve(self) -> None:
        from scipy.sparse.linalg import splu

        matrix = self._matrix()
        precondition = _incomplete_lu(matrix)
        steps = STEPS_BEFORE_LU if self._chain.n_states <= SPARSE_LU_MAX_STATES else STEPS_BEFORE_LARGE_LU
        if self._refine(lambda gap, share: self._bicgstab(gap, share, steps, precondition), 0.001):
            return
        self._progress.show("factorising a policy's equations")
        # The matrix is diagonally dominant, so it needs no pivoting; the nudge keeps it from being singular.
        matrix.setdiag(matrix.diagonal() + 1e-15)
        settings = {
            "permc_spec": "MMD_AT_PLUS_A",
            "diag_pivot_thresh": 0.0,
            "options": {"SymmetricMode": True},
        }
        factors = in_background(lambda: splu(matrix.tocsc(), **settings)).result()
        self._refine(lambda gap, _: np.append(factors.solve(gap[:-1]), 0.0), 0.5, trusted=True)

    def _refine(
        self, correct: Callable[[Floats, float], Floats], required: float, trusted: bool = False
    ) -> bool:
        """Add corrections while each leaves at most the `required` share of the residual."""
        V, gap = self._V, self._gap(self._chain, self._V)
        while (size := largest(gap)) > (goal := max(self._residual, self._chain.rounding * largest(V))):
            with np.errstate(all="ignore"):
                trial = V + size * correct(gap / size, max(goal / size / 2, 1e-10))
                gap = self._gap(self._chain, trial)
            left = largest(gap)
            if left < size or (trusted and np.isfinite(left)):
                V[:] = trial
            if not left < required * size:
                return min(size, left) <= max(goal, 4 * self._chain.rounding * largest(V))
        return True

    def _gap(self, chain: Model, V: Floats) -> Floats:
        result = np.empty_like(V)
        result[-1] = 0
        backup_chain(chain, self._gamma, V, result)
        result -= V
        return result

    def _bicgstab(self, gap: Floats, share: float, steps: int, precondition: Operator) -> Floats:
        """Van der Vorst's method, for the correction that leaves `share` of a gap of size 1.

        SciPy's calls threaded BLAS, which is a hundred times slower while another program holds a core.
        """
        # A dense shadow vector cannot become orthogonal to a residual that merely moves on.
        shadow = gap + np.random.default_rng(0).random(gap.size)
        x, r, p, rho = np.zeros_like(gap), gap, gap.copy(), _dot(shadow, gap)
        for _ in range(steps):
            y = precondition(p)
            v = self._gap(self._unpaid, y)
            alpha = -rho / _dot(shadow, v)
            x += alpha * y
            r += alpha * v
            if not (size := largest(r)) > share:
                break
            z = precondition(r)
            t = self._gap(self._unpaid, z)
            omega = -_dot(t, r) / _dot(t, t)
            x += omega * z
            r += omega * t
            rho, previous = _dot(shadow, r), rho
            p += omega * v
            p *= rho / previous * alpha / omega
            p += r
            self._progress.show("solving for a policy's values, residual {:.1e}", size)
        return x

    def _matrix(self) -> Any:
        from scipy.sparse import csr_array, eye_array

        chain, n = self._chain, self._chain.n_states
        indices = chain.successor.astype(np.int32), chain.offsets.astype(np.int32)
        moves = csr_array((self._gamma * chain.probability, *indices), shape=(n, n + 1))[:, :n]
        moves.sum_duplicates()
        return eye_array(n, format="csr") - moves


def _dot(a: Floats, b: Floats) -> np.float64:
    return np.einsum("i,i", a, b)


def _incomplete_lu(matrix: Any) -> Operator:
    n = matrix.shape[0]
    pattern = (indices.astype(np.uint32) for indices in (matrix.indptr, matrix.indices))
    factors = *pattern, matrix.data, np.empty(n, np.uint32), np.empty(n)
    _factor_incompletely(*factors)

    def precondition(vector: Floats) -> Floats:
        result = np.zeros(n + 1)
        _substitute(*factors, vector, result[:n])
        return result

    return precondition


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
