"""The form of an MDP that the planners compute on."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rl_agents.planning.running import in_parallel, kernel
from rl_envs import MDP

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]

EPSILON = float(np.finfo(float).eps)
LARGEST_REWARD = 1e150
MOST_OUTCOMES = 2_000_000_000
STOP = -1
"""In place of a row: end the episode now, for nothing."""


class Model(NamedTuple):
    """States own rows (their actions), and rows own outcomes. A chain is a model with one row per state.

    Outcomes that end the episode lead to END, an extra state numbered `n_states`. Arrays of values have
    an entry for END, which is 0. No probability is 0, and an illegal row has the reward -inf.
    """

    first_row: Indices
    offsets: Indices
    probability: Floats
    successor: NDArray[np.uint32]
    reward: Floats
    rounding: float
    """Bounds the relative error of an expectation over a row, whose probabilities sum to 1 only nearly."""

    @property
    def n_states(self) -> int:
        return self.first_row.size - 1

    def owners(self) -> NDArray[np.int32]:
        """The state of each row."""
        return np.repeat(np.arange(self.n_states, dtype=np.int32), np.diff(self.first_row))

    def with_reward(self, reward: Floats) -> Model:
        return self._replace(reward=reward)


class Problem(NamedTuple):
    """An MDP with its model, in which `(s, a)` is row `s * n_actions + a`."""

    mdp: MDP
    model: Model
    largest_reward: float
    can_end: bool

    def reward_sizes(self) -> Floats:
        """The expected absolute reward of each row, to which the rounding of its reward is relative."""
        sizes, mdp = np.empty_like(self.model.reward), self.mdp
        _scan_rows(0, sizes.size, mdp.offsets, mdp.probability, mdp.reward, np.empty_like(sizes), sizes)
        return sizes

    def actions(self, rows: Indices) -> Indices:
        return rows - self.model.first_row[:-1]

    def table(self, per_row: np.ndarray) -> np.ndarray:
        return per_row.reshape(self.mdp.n_states, self.mdp.n_actions)


def prepare(mdp: MDP, allow_illegal: bool = False) -> Problem:
    """Shares the MDP's arrays where it can."""
    offsets, probability = mdp.offsets, mdp.probability
    if probability.size > MOST_OUTCOMES:
        raise ValueError(f"The planners take at most {MOST_OUTCOMES:,} outcomes, not {probability.size:,}.")
    reward = np.empty(offsets.size - 1)
    scans = in_parallel(
        _scan_rows, reward.size, probability.size, offsets, probability, mdp.reward, reward, np.empty(0)
    )
    rounding, largest_reward, impossible_outcomes = map(max, zip(*scans, strict=True))
    if largest_reward > LARGEST_REWARD:
        raise ValueError(f"Rewards of size {largest_reward:.3g} would overflow; keep them below 1e150.")
    if mdp.has_illegal_actions and not allow_illegal:
        np.putmask(reward, ~mdp.legal, -np.inf)

    can_end = bool(mdp.terminated.any())
    successor = (
        np.where(mdp.terminated, np.int32(mdp.n_states), mdp.next_state) if can_end else mdp.next_state
    )
    if impossible_outcomes:
        possible = probability > 0
        offsets = running_total(np.add.reduceat(possible, offsets[:-1], dtype=np.int64))
        probability, successor = probability[possible], successor[possible]
    first_row = np.arange(0, reward.size + 1, mdp.n_actions)
    model = frozen(first_row, offsets, probability, successor.view(np.uint32), reward, rounding)
    return Problem(mdp, model, largest_reward, can_end)


def select(model: Model, rows: Indices, first_row: Indices | None = None, rename: Any = None) -> Model:
    """A model of the given rows, one per state unless `first_row` groups them.

    Outcomes that led to `s` lead to `rename[s]`.
    """
    first_row = np.arange(rows.size + 1) if first_row is None else first_row
    offsets, reward = np.zeros(rows.size + 1, np.int64), np.empty(rows.size)
    _lay_out(model, rows, offsets, reward)
    probability, successor = np.empty(offsets[-1]), np.empty(offsets[-1], np.uint32)
    in_parallel(_copy_outcomes, rows.size, successor.size, model, rows, offsets, probability, successor)
    if rename is not None:
        successor = rename.astype(np.uint32)[successor]
    return frozen(first_row, offsets, probability[:], successor[:], reward, model.rounding)


def reselect(model: Model, rows: Indices, chain: Model, old_rows: Indices) -> Model:
    """`select(model, rows)`, made by overwriting `chain`, the chain of `old_rows`, if the new rows fit."""
    probability, successor = chain.probability.base, chain.successor.base
    fits = _overwrite(model, rows, old_rows, chain.offsets, probability, successor, chain.reward)
    return chain if fits else select(model, rows)


def renumbered(model: Model, order: Indices) -> tuple[Model, Indices]:
    """The model in which state `i` is `order[i]`, and the new number of each old state, END included."""
    position = np.full(order.size + 1, order.size)
    position[order] = np.arange(order.size)
    counts = np.diff(model.first_row)[order]
    first_row = running_total(counts)
    rows = np.repeat(model.first_row[order] - first_row[:-1], counts)
    rows += np.arange(rows.size)
    return select(model, rows, first_row, position), position


def follow(model: Model, policy: np.ndarray) -> Model:
    """The chain of a policy given as actions `[S]` or as probabilities `[S, A]`."""
    if policy.ndim == 1:
        return select(model, model.first_row[:-1] + policy)
    from scipy.sparse import csr_array

    n, n_rows = model.n_states, model.reward.size
    weights = csr_array((policy.ravel(), np.arange(n_rows, dtype=np.int32), model.first_row.astype(np.int32)))
    moves = model.probability, model.successor.view(np.int32), model.offsets.astype(np.int32)
    mixed = weights @ csr_array(moves, shape=(n_rows, n + 1))
    outcomes = mixed.indptr.astype(np.int64), mixed.data, mixed.indices.astype(np.uint32)
    return frozen(np.arange(n + 1), *outcomes, weights @ model.reward, model.rounding * (policy.shape[1] + 1))


def running_total(counts: np.ndarray) -> Indices:
    totals = np.zeros(counts.size + 1, np.int64)
    np.cumsum(counts, out=totals[1:])
    return totals


def frozen(
    first_row: Indices, offsets: Indices, probability: Floats, successor: Any, reward: Floats, rounding: float
) -> Model:
    """Numba compiles apart for read-only arrays, such as the MDP's, so these are read-only in every model."""
    for array in (offsets, probability, successor):
        array.setflags(write=False)
    return Model(first_row, offsets, probability, successor, reward, rounding)


@kernel
def _scan_rows(
    start: int, stop: int, offsets: Indices, probability: Floats, reward: Floats, means: Floats, sizes: Floats
) -> tuple[float, float, bool]:
    """Fills in expected rewards. Returns `Model.rounding`, the largest size, and if a probability is 0."""
    rounding, largest, rarest, k, one = 0.0, 0.0, 1.0, np.uint64(offsets[start]), np.uint64(1)
    for row in range(np.uint64(start), np.uint64(stop)):
        end = np.uint64(offsets[row + one])
        summing, total, mean, size, least = EPSILON * np.int64(end - k), 0.0, 0.0, 0.0, 1.0
        while k < end:
            p, r = probability[k], reward[k]
            total, mean, size, least, k = total + p, mean + p * r, size + p * abs(r), min(least, p), k + one
        # A fair bet must stay fair at gamma = 1, whichever way its mean was rounded.
        means[row] = mean if abs(mean) > summing / 2 * size else 0.0
        rounding, largest = max(rounding, abs(total - 1) + 1.5 * summing), max(largest, size)
        rarest = min(rarest, least)
        if sizes.size:
            sizes[row] = size
    return rounding + 4 * EPSILON, largest, rarest == 0


@kernel
def _lay_out(model: Model, rows: Indices, offsets: Indices, reward: Floats) -> None:
    for i in range(rows.size):
        row = rows[i]
        offsets[i + 1] = offsets[i] + (1 if row == STOP else model.offsets[row + 1] - model.offsets[row])
        reward[i] = 0.0 if row == STOP else model.reward[row]


@kernel
def _copy_outcomes(
    start: int, stop: int, model: Model, rows: Indices, offsets: Indices, probability: Floats, successor: Any
) -> None:
    for i in range(start, stop):
        if rows[i] == STOP:
            probability[offsets[i]], successor[offsets[i]] = 1.0, model.first_row.size - 1
            continue
        shift = model.offsets[rows[i]] - offsets[i]
        for k in range(offsets[i], offsets[i + 1]):
            probability[np.uint64(k)] = model.probability[np.uint64(k + shift)]
            successor[np.uint64(k)] = model.successor[np.uint64(k + shift)]


@kernel
def _overwrite(
    model: Model,
    rows: Indices,
    old_rows: Indices,
    offsets: Indices,
    probability: Any,
    successor: Any,
    reward: Floats,
) -> bool:
    for s in range(rows.size):
        row = rows[s]
        if row != old_rows[s]:
            if model.offsets[row + 1] - model.offsets[row] != offsets[s + 1] - offsets[s]:
                return False
            reward[s] = model.reward[row]
            _copy_outcomes(s, s + 1, model, rows, offsets, probability, successor)
    return True
