"""The Bellman backup, `Q(s, a) = R(s, a) + gamma * sum over s' of p(s' | s, a) V(s')`, in its few forms."""

from typing import Any, NamedTuple

import numpy as np

from rl_agents.planning.kernels import in_parallel, kernel, vector_kernel
from rl_agents.planning.model import Floats, Indices, SparseModel

NO_TOTAL = np.empty(0)


class Change(NamedTuple):
    """How much a sweep moved the values, at least and at most, and the size of the largest that it read."""

    low: float
    high: float
    size: float

    @property
    def largest(self) -> float:
        return max(self.high, -self.low)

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
    model, gamma = _multiplied(model, gamma, V)
    return Backup(Q, new, rows, _widest(in_parallel(_back_up, model, n, gamma, V, new, Q, rows)))


def first_backup(model: SparseModel) -> Backup:
    """The backup of zeros, which needs no transitions."""
    return backup(model, 0.0, np.zeros(model.n_states + 1))


def backups(
    model: SparseModel, gamma: float, last: Backup, spare: Floats, count: int
) -> tuple[Backup, Floats, Indices]:
    """`count` more backups, overwriting `last`. Returns the last, the values before it, and all their rows.

    A row is kept while it ties, so that the policy does not put off what it could do now.
    """
    rows = np.empty((count + 1, model.n_states), np.int64)
    rows[0] = last.rows
    model, gamma = _multiplied(model, gamma, last.V)
    change = _widest(in_parallel(_back_up_again, model, model.n_states, gamma, last.V, spare, last.Q, rows))
    V, before = (spare, last.V) if count % 2 else (last.V, spare)
    return Backup(last.Q, V, rows[-1], change), before, rows


def sweep(
    model: SparseModel,
    gamma: float,
    V: Floats,
    spare: Floats,
    most: int = 1,
    enough: float = -1.0,
    total: Floats = NO_TOTAL,
) -> tuple[Floats, Floats, Change, int]:
    """Backs up values alone, `most` times or until a change is at most `enough`. A chain's add up in `total`.

    Sweeps go from `V` to `spare` and back; if those are one array, each state reads the newest values.
    Returns the last values, the other array, the last change and the number of sweeps.
    """
    n = model.n_states
    if model.matrix.size and V is not spare:
        _, spare[:], _, change = backup(model, gamma, V)
        total += spare[: total.size]
        return spare, V, change, 1
    work, extra = (_sweep_chain, (total,)) if model.reward.size == n else (_sweep, ())
    if V is not spare and most == 1:
        return spare, V, _widest(in_parallel(work, model, n, gamma, V, spare, 1, enough, *extra)), 1
    low, high, size, count = work(model, 0, n, gamma, V, spare, most, enough, *extra)
    return *((spare, V) if count % 2 else (V, spare)), Change(low, high, size), count


def expectation(chain: SparseModel, gamma: float, V: Floats, result: Floats) -> Floats:
    """One backup of a chain into `result`, for callers that need not know the change."""
    if chain.matrix.size:
        in_parallel(_multiply, chain, chain.n_states, gamma, V, result)
    else:
        in_parallel(_sweep_chain, chain, chain.n_states, gamma, V, result, 1, -1.0, NO_TOTAL)
    return result


def advantages(model: SparseModel, gamma: float, V: Floats, reward_sizes: Floats) -> tuple[Floats, Floats]:
    """`Q(s, a) - V(s)` for each row, and a bound on its rounding error.

    Differences of values are taken first, so the error does not grow with the values themselves.
    """
    advantage, error = np.empty(model.reward.size), np.empty(model.reward.size)
    work = _matrix_advantages if model.matrix.size else _advantages
    in_parallel(work, model, model.n_states, gamma, V, reward_sizes, advantage, error)
    return advantage, error


def largest(values: Floats) -> float:
    return float(max(values[values.argmax()], -values[values.argmin()]))


def _multiplied(model: SparseModel, gamma: float, V: Floats) -> tuple[SparseModel, float]:
    """A model with a matrix gets its `Q` here. What is left is a backup of those as rewards, at gamma = 0."""
    if not (model.matrix.size and gamma):
        return model, gamma
    Q = np.empty(model.reward.size)
    in_parallel(_multiply, model, Q.size, gamma, V, Q)
    return model.with_reward(Q), 0.0


def _widest(shares: list) -> Change:
    if len(shares) == 1:
        return Change(*shares[0][:3])
    lows, highs, sizes, *_ = zip(*shares, strict=True)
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
def _back_up_again(
    model: SparseModel, start: int, stop: int, gamma: float, V: Floats, new: Floats, Q: Floats, rows: Indices
) -> tuple[float, float, float]:
    low = high = largest_size = 0.0
    for step in range(1, len(rows)):
        low, high, size = _back_up(model, start, stop, gamma, V, new, Q, rows[step])
        for s in range(np.uint64(start), np.uint64(stop)):
            kept = np.uint64(rows[step - 1, s])
            if new[s] - Q[kept] <= model.rounding * abs(Q[kept]):
                rows[step, s] = kept
        V, new, largest_size = new, V, max(largest_size, size)
    return low, high, largest_size


@kernel
def _sweep(
    model: SparseModel, start: int, stop: int, gamma: float, V: Floats, new: Floats, most: int, enough: float
) -> tuple[float, float, float, int]:
    count, one = 0, np.uint64(1)
    while True:
        low, high, size, row = np.inf, -np.inf, 0.0, np.uint64(model.first_row[start])
        for s in range(np.uint64(start), np.uint64(stop)):
            best, end = -np.inf, np.uint64(model.first_row[s + one])
            while row < end:
                best, row = max(best, _action_value(model, gamma, V, row)), row + one
            low, high, size = min(low, best - V[s]), max(high, best - V[s]), max(size, abs(V[s]))
            new[s] = best
        V, new, count = new, V, count + 1
        if count == most or max(high, -low) <= enough:
            return low, high, size, count


@kernel
def _sweep_chain(
    chain: SparseModel,
    start: int,
    stop: int,
    gamma: float,
    V: Floats,
    new: Floats,
    most: int,
    enough: float,
    total: Floats,
) -> tuple[float, float, float, int]:
    """`_sweep` without the maximum, which would double the time."""
    count = 0
    while True:
        low, high, size = np.inf, -np.inf, 0.0
        for s in range(np.uint64(start), np.uint64(stop)):
            value = _action_value(chain, gamma, V, s)
            low, high, size = min(low, value - V[s]), max(high, value - V[s]), max(size, abs(V[s]))
            new[s] = value
        for s in range(np.uint64(start), np.uint64(min(stop, total.size))):
            total[s] += new[s]
        V, new, count = new, V, count + 1
        if count == most or max(high, -low) <= enough:
            return low, high, size, count


@kernel
def there_and_back(model: SparseModel, gamma: float, V: Floats) -> None:
    """Backs up `V` in place, from the last state to the first and back, which carries value far in one go."""
    n = V.size - 1
    for i in range(2 * n):
        s = n - 1 - i if i < n else i - n
        best, row, end = -np.inf, np.uint64(model.first_row[s]), np.uint64(model.first_row[s + 1])
        while row < end:
            best, row = max(best, _action_value(model, gamma, V, row)), row + np.uint64(1)
        V[s] = best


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
                term = _weighted_difference(model.probability[k], V[model.successor[k]], V[s])
                rise += term
                size += abs(term)
            result[row], error[row] = _advantage(model, row, gamma, V[s], rise, sizes[row] + size)


@vector_kernel
def _matrix_advantages(
    model: SparseModel,
    start: int,
    stop: int,
    gamma: float,
    V: Floats,
    sizes: Floats,
    result: Floats,
    error: Floats,
) -> None:
    for s in range(start, stop):
        for row in range(model.first_row[s], model.first_row[s + 1]):
            rise = size = 0.0
            for target in range(model.matrix.shape[1]):
                term = _weighted_difference(model.matrix[row, target], V[target], V[s])
                rise, size = rise + term, size + abs(term)
            result[row], error[row] = _advantage(model, row, gamma, V[s], rise, sizes[row] + size)


# These two stand apart so that a vector kernel cannot reorder them, which would undo the error bound.


def _weighted_difference(weight: float, to: float, origin: float) -> float:
    return weight * (to - origin)


def _advantage(
    model: SparseModel, row: Any, gamma: float, value: float, rise: float, size: float
) -> tuple[float, float]:
    decay = (1 - gamma) * value
    advantage = model.reward[row] + gamma * rise - decay
    return advantage, model.rounding * (size + abs(decay)) if advantage > -np.inf else 0.0
