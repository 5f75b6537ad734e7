"""The Bellman backup, `Q(s, a) = R(s, a) + gamma * sum over s' of p(s' | s, a) V(s')`, in its few forms."""

from typing import NamedTuple

import numpy as np

from rl_agents.planning.model import Floats, Indices, Model
from rl_agents.planning.running import in_parallel, kernel


class Backup(NamedTuple):
    """One synchronous backup: per-row `Q`, the new `V`, the best `rows`, and the range of the change."""

    Q: Floats
    V: Floats
    rows: Indices
    low: float
    high: float

    @property
    def change(self) -> float:
        return max(self.high, -self.low)

    def centred(self, can_end: bool) -> tuple[float, float]:
        return centred(self.low, self.high, can_end)

    def shift(self, constant: float) -> None:
        if constant:
            self.V[:-1] += constant
            self.Q[:] += constant


def centred(low: float, high: float, can_end: bool) -> tuple[float, float]:
    """A range of changes as a constant, which every later backup repeats times gamma, and the rest.

    This is MacQueen's extrapolation. END's value cannot move, so the constant is 0 if episodes can end.
    """
    centre = 0.0 if can_end else (low + high) / 2
    return centre, max(high - centre, centre - low)


def backup(model: Model, gamma: float, V: Floats, reuse: Backup | None = None) -> Backup:
    """Back up every state from `V`. The arrays of `reuse` are overwritten, and `V` may not be one."""
    n = model.n_states
    Q, new, rows = (
        reuse[:3] if reuse else (np.empty(model.reward.size), np.zeros(n + 1), np.empty(n, np.int64))
    )
    ranges = in_parallel(_back_up, n, model.successor.size, model, gamma, V, new, Q, rows)
    return Backup(Q, new, rows, min(ranges)[0], max(high for _, high in ranges))


def first_backup(model: Model) -> Backup:
    """The backup of zeros, which needs no transitions."""
    return backup(model, 0.0, np.zeros(model.n_states + 1))


def backup_in_place(model: Model, gamma: float, V: Floats) -> Backup:
    """Back up the states in order, each from the newest values."""
    Q, new, rows = np.empty(model.reward.size), V.copy(), np.empty(model.n_states, np.int64)
    return Backup(Q, new, rows, *_back_up(0, model.n_states, model, gamma, new, new, Q, rows))


def backup_chain(chain: Model, gamma: float, V: Floats, new: Floats) -> tuple[float, float]:
    """`backup` for a chain, into `new`. Returns the range of the change."""
    ranges = in_parallel(_back_up_chain, chain.n_states, chain.successor.size, chain, gamma, V, new)
    return ranges[0] if len(ranges) == 1 else (min(ranges)[0], max(high for _, high in ranges))


def advantages(model: Model, gamma: float, V: Floats, reward_sizes: Floats) -> tuple[Floats, Floats]:
    """`Q(s, a) - V(s)` for each row, and a bound on its rounding error.

    Differences of values are taken first, so the error does not grow with the values themselves.
    """
    advantage, error = np.empty_like(model.reward), np.empty_like(model.reward)
    arguments = model, gamma, V, reward_sizes, advantage, error
    in_parallel(_advantages, model.n_states, model.successor.size, *arguments)
    return advantage, error


def largest(values: Floats) -> float:
    return float(max(values.max(), -values.min()))


@kernel
def _back_up(
    start: int, stop: int, model: Model, gamma: float, V: Floats, new: Floats, Q: Floats, rows: Indices
) -> tuple[float, float]:
    # Unsigned indices spare Numba its test for negative ones, and `while` keeps short loops short.
    low, high, one = np.inf, -np.inf, np.uint64(1)
    row = np.uint64(model.first_row[start])
    k = np.uint64(model.offsets[row])
    for s in range(np.uint64(start), np.uint64(stop)):
        best, best_row, last_row = -np.inf, row, np.uint64(model.first_row[s + one])
        while row < last_row:
            end, q, expected = np.uint64(model.offsets[row + one]), model.reward[row], 0.0
            if gamma > 0 and q > -np.inf:
                while k < end:
                    expected += model.probability[k] * V[model.successor[k]]
                    k += one
            Q[row] = q = q + gamma * expected
            best_row, best = (row, q) if q > best else (best_row, best)
            row, k = row + one, end
        low, high = min(low, best - V[s]), max(high, best - V[s])
        new[s], rows[s] = best, best_row
    return low, high


@kernel
def _back_up_chain(
    start: int, stop: int, chain: Model, gamma: float, V: Floats, new: Floats
) -> tuple[float, float]:
    low, high, one, k = np.inf, -np.inf, np.uint64(1), np.uint64(chain.offsets[start])
    for s in range(np.uint64(start), np.uint64(stop)):
        end, expected = np.uint64(chain.offsets[s + one]), 0.0
        while k < end:
            expected += chain.probability[k] * V[chain.successor[k]]
            k += one
        value = chain.reward[s] + gamma * expected
        low, high, new[s] = min(low, value - V[s]), max(high, value - V[s]), value
    return low, high


@kernel
def _advantages(
    start: int, stop: int, model: Model, gamma: float, V: Floats, sizes: Floats, result: Floats, error: Floats
) -> None:
    for s in range(start, stop):
        decay = (1 - gamma) * V[s]
        for row in range(model.first_row[s], model.first_row[s + 1]):
            rise = size = 0.0
            for k in range(model.offsets[row], model.offsets[row + 1]):
                term = model.probability[k] * (V[model.successor[k]] - V[s])
                rise += term
                size += abs(term)
            result[row] = model.reward[row] + gamma * rise - decay
            error[row] = model.rounding * (sizes[row] + size + abs(decay)) if result[row] > -np.inf else 0.0
