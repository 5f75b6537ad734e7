"""The Bellman backup, `Q(s, a) = R(s, a) + gamma * sum over s' of p(s' | s, a) V(s')`, in its few forms."""

import sys
from typing import Any, NamedTuple

import numpy as np

from rl_agents.planning.solvers.kernels import in_parallel, kernel, vector_kernel
from rl_agents.planning.solvers.model import Floats, Indices, Mask, SparseModel, with_end


class Change(NamedTuple):
    """How much a sweep moved the values, at least and at most, and the size of the largest that it read."""

    low: float
    high: float
    size: float

    @property
    def largest(self) -> float:
        return max(self.high, -self.low)

    @property
    def extent(self) -> float:
        """No value that the sweep read or wrote is larger."""
        return self.size + self.largest

    def centred(self, can_end: bool) -> tuple[float, float]:
        """The change as a constant, which every later backup repeats times gamma, and the rest.

        This is MacQueen's extrapolation. END's value cannot move, so the constant is 0 if episodes can end.
        """
        centre = 0.0 if can_end else (self.low + self.high) / 2
        return centre, max(self.high - centre, centre - self.low)


class Backup(NamedTuple):
    """One synchronous backup: `Q` for each row, the new `V`, and the best `rows`."""

    Q: Floats
    V: Floats
    rows: Indices
    change: Change

    def improve(self, rows: Indices, tie: float) -> Indices:
        """The best rows, but `rows` where they are within `tie` of the best."""
        return np.where(self.V[:-1] - self.Q[rows] > tie, self.rows, rows)

    def shift(self, constant: float) -> None:
        if constant:
            self.V[:-1] += constant
            self.Q[:] += constant


def backup(model: SparseModel, gamma: float, V: Floats, reuse: Backup | None = None) -> Backup:
    """Back up every state from `V`. The arrays of `reuse` are overwritten, and `V` may not be one."""
    n = model.n_states
    Q, new, rows = (
        reuse[:3] if reuse else (np.empty(model.reward.size), np.zeros(n + 1), np.empty(n, np.int64))
    )
    if model.matrix.size and gamma:
        # What is left after the product is a backup of its results as rewards, at gamma = 0.
        in_parallel(_multiply, model, Q.size, gamma, V, Q)
        model, gamma = model.with_reward(Q), 0.0
    return Backup(Q, new, rows, _widest(in_parallel(_back_up, model, n, gamma, V, new, Q, rows)))


def first_backup(model: SparseModel) -> Backup:
    """The backup of zeros, which needs no transitions."""
    return backup(model, 0.0, np.zeros(model.n_states + 1))


def sweep(model: SparseModel, gamma: float, V: Floats, new: Floats) -> Change:
    """Backs up values alone, into `new`. If that is `V`, each state reads the newest values."""
    if V is new:
        return Change(*_sweep(model, 0, model.n_states, gamma, V, new))
    if model.matrix.size:
        _, new[:], _, change = backup(model, gamma, V)
        return change
    return _widest(in_parallel(_sweep, model, model.n_states, gamma, V, new))


def swept(model: SparseModel, gamma: float, V: Floats, in_place: bool = False) -> tuple[Floats, Change]:
    """A `sweep` into a new array, for values without END's."""
    old = with_end(V)
    new = old if in_place else np.zeros(old.size)
    return new[:-1], sweep(model, gamma, old, new)


def advantages(model: SparseModel, gamma: float, V: Floats, reward_sizes: Floats) -> tuple[Floats, Floats]:
    """`Q(s, a) - V(s)` for each row, and a bound on its rounding error.

    Differences of values are taken first, so the error does not grow with the values themselves.
    """
    advantage, error = np.empty(model.reward.size), np.empty(model.reward.size)
    in_parallel(_advantages, model, model.n_states, gamma, V, reward_sizes, advantage, error)
    return advantage, error


def largest(values: Floats) -> float:
    return float(max(values[values.argmax()], -values[values.argmin()]))


def row_maxima(Q: Floats) -> Floats:
    return np.asfortranarray(Q).max(axis=1)  # NumPy is slow along short rows.


def near_best(Q: Floats, best: Floats, slack: float) -> Mask:
    """The `[S, A]` mask of the legal actions that lose at most `slack`."""
    return np.maximum(best - slack, -sys.float_info.max).repeat(Q.shape[1]).reshape(Q.shape) <= Q


@kernel
def add_sweeps(chain: SparseModel, gamma: float, V: Floats, spare: Floats, total: Floats, count: int) -> None:
    """Sweeps from `V` to `spare` and back, `count` times in all, and adds each result to `total`."""
    for _ in range(count):
        _sweep(chain, 0, V.size - 1, gamma, V, spare)
        for s in range(total.size):
            total[s] += spare[s]
        V, spare = spare, V


def _widest(shares: list) -> Change:
    lows, highs, sizes = zip(*shares, strict=True)
    return Change(min(lows), max(highs), max(sizes))


# In kernels, unsigned indices spare Numba its test for negative ones, and `while` keeps short loops short.


def _action_value(model: SparseModel, gamma: float, V: Floats, row: Any) -> float:
    """`R(s, a) + gamma * sum over s' of p(s' | s, a) V(s')`. Taking two outcomes a turn saves a third."""
    p, successor, one = model.probability, model.successor, np.uint64(1)
    k, last = np.uint64(model.offsets[row]), np.uint64(model.offsets[row + one]) - one
    expected = p[k] * V[successor[k]]
    while k + one < last:
        k += one + one
        expected += p[k - one] * V[successor[k - one]] + p[k] * V[successor[k]]
    if k < last:
        expected += p[last] * V[successor[last]]
    return model.reward[row] + gamma * expected


def _best_value(model: SparseModel, gamma: float, V: Floats, s: Any) -> float:
    one = np.uint64(1)
    best, row, end = -np.inf, np.uint64(model.first_row[s]), np.uint64(model.first_row[s + one])
    while row < end:
        best, row = max(best, _action_value(model, gamma, V, row)), row + one
    return best


@vector_kernel
def _multiply(model: SparseModel, start: int, stop: int, gamma: float, V: Floats, Q: Floats) -> None:
    for row in range(np.uint64(start), np.uint64(stop)):
        expected = 0.0
        for target in range(model.matrix.shape[1]):
            expected += model.matrix[row, target] * V[target]
        Q[row] = model.reward[row] + gamma * expected


@kernel
def _back_up(
    model: SparseModel, start: int, stop: int, gamma: float, V: Floats, new: Floats, Q: Floats, rows: Indices
) -> tuple[float, float, float]:
    low, high, size, row, one = np.inf, -np.inf, 0.0, np.uint64(model.first_row[start]), np.uint64(1)
    for s in range(np.uint64(start), np.uint64(stop)):
        best, best_row, end = -np.inf, row, np.uint64(model.first_row[s + one])
        while row < end:
            Q[row] = q = _action_value(model, gamma, V, row) if gamma > 0 else model.reward[row]
            best_row, best = (row, q) if q > best else (best_row, best)
            row += one
        low, high, size = min(low, best - V[s]), max(high, best - V[s]), max(size, abs(V[s]))
        new[s], rows[s] = best, best_row
    return low, high, size


@kernel
def _sweep(
    model: SparseModel, start: int, stop: int, gamma: float, V: Floats, new: Floats
) -> tuple[float, float, float]:
    low, high, size, is_chain = np.inf, -np.inf, 0.0, model.reward.size == V.size - 1
    for s in range(np.uint64(start), np.uint64(stop)):
        # A maximum over one row would double the time.
        best = _action_value(model, gamma, V, s) if is_chain else _best_value(model, gamma, V, s)
        low, high, size = min(low, best - V[s]), max(high, best - V[s]), max(size, abs(V[s]))
        new[s] = best
    return low, high, size


@kernel
def there_and_back(model: SparseModel, gamma: float, V: Floats) -> None:
    """Backs up `V` in place, from the last state to the first and back, which carries value far in one go."""
    n = V.size - 1
    for i in range(2 * n):
        s = n - 1 - i if i < n else i - n
        V[s] = _best_value(model, gamma, V, np.uint64(s))


@kernel
def _advantages(
    model: SparseModel,
    start: int,
    stop: int,
    gamma: float,
    V: Floats,
    sizes: Floats,
    result: Floats,
    error: Floats,
) -> None:
    one = np.uint64(1)
    for s in range(np.uint64(start), np.uint64(stop)):
        for row in range(np.uint64(model.first_row[s]), np.uint64(model.first_row[s + one])):
            rise = size = 0.0
            for k in range(np.uint64(model.offsets[row]), np.uint64(model.offsets[row + one])):
                term = model.probability[k] * (V[model.successor[k]] - V[s])
                rise += term
                size += abs(term)
            decay = (1 - gamma) * V[s]
            result[row] = model.reward[row] + gamma * rise - decay
            error[row] = model.rounding * (sizes[row] + size + abs(decay)) if result[row] > -np.inf else 0.0
