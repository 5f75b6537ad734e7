"""The form of an MDP that the planners compute on."""

from __future__ import annotations

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from rl_agents.planning.kernels import TINY_OUTCOMES, TINY_STATES, in_parallel, kernel
from rl_envs import MDP

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]

EPSILON = float(np.finfo(float).eps)
LARGEST_REWARD = 1e150
SMALLEST_SIZE = 1e-280
"""Smaller rewards count as this large in error bounds, since near underflow rounding is not relative."""
MOST_OUTCOMES = 2_000_000_000
STOP = -1
"""In place of a row: end the episode now, for nothing."""
MATRIX_OUTCOMES = 50_000
NO_MATRIX = np.empty((0, 0))
NO_MATRIX.setflags(write=False)


class SparseModel(NamedTuple):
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
    matrix: Floats = NO_MATRIX
    """The same probabilities as `[row, successor]`, where so many are listed that this is faster."""

    @property
    def n_states(self) -> int:
        return self.first_row.size - 1

    @property
    def is_tiny(self) -> bool:
        return self.n_states <= TINY_STATES and self.successor.size <= TINY_OUTCOMES

    @property
    def is_full(self) -> bool:
        """Whether every row lists the same successors in order, so that `matrix` is a view of `probability`."""
        return self.matrix.size > 0 and np.may_share_memory(self.matrix, self.probability)

    def owners(self) -> NDArray[np.int32]:
        """The state of each row."""
        return np.arange(self.n_states, dtype=np.int32).repeat(self.first_row[1:] - self.first_row[:-1])

    def first_allowed(self, allowed: Mask) -> Indices:
        """Each state's first allowed row, or -1."""
        rows = np.where(allowed, np.arange(allowed.size), -1).view(np.uint64)
        return np.minimum.reduceat(rows, self.first_row[:-1]).view(np.int64)

    def with_reward(self, reward: Floats) -> SparseModel:
        return SparseModel(*self[:4], reward, self.rounding, self.matrix)


class RewardSize(NamedTuple):
    """Over the legal rows, the largest expected absolute reward, and twice the largest expected gain."""

    largest: float
    gains: float

    @classmethod
    def of(cls, model: SparseModel, sizes: Floats) -> RewardSize:
        return cls(
            float(sizes.max(initial=0, where=model.reward > -np.inf)), float((sizes + model.reward).max())
        )


class Problem(NamedTuple):
    """An MDP with its model, in which `(s, a)` is row `s * n_actions + a`."""

    mdp: MDP
    model: SparseModel
    unmasked: SparseModel
    """Here illegal rows have the outcome that the environment gives them."""
    sizes: Floats
    """The expected absolute reward of each row, to which the rounding of its reward is relative."""
    reward_size: RewardSize
    can_end: bool

    def rows(self, actions: Indices) -> Indices:
        return self.model.first_row[:-1] + actions

    def actions(self, rows: Indices) -> Indices:
        return rows - self.model.first_row[:-1]

    def table(self, per_row: np.ndarray) -> np.ndarray:
        return per_row.reshape(self.mdp.n_states, self.mdp.n_actions)

    def follow(self, policy: np.ndarray) -> tuple[SparseModel, Floats]:
        """The chain of a policy given as actions `[S]` or as probabilities `[S, A]`, and its rewards' sizes."""
        model = self.unmasked
        if policy.ndim == 1:
            rows = self.rows(policy)
            return select(model, rows), self.sizes[rows]
        chain = blend(model, model.first_row, np.arange(policy.size), policy.ravel(), policy.shape[1])
        return chain, np.einsum("sa,sa->s", policy, self.table(self.sizes))


_prepared: WeakKeyDictionary[MDP, tuple[SparseModel, SparseModel, Floats, RewardSize, bool]] = (
    WeakKeyDictionary()
)


def prepare(mdp: MDP) -> Problem:
    """Shares the MDP's arrays where it can, and keeps the rest for as long as the MDP lives."""
    if (parts := _prepared.get(mdp)) is None:
        parts = _prepared[mdp] = _prepare(mdp)
    return Problem(mdp, *parts)


def _prepare(mdp: MDP) -> tuple[SparseModel, SparseModel, Floats, RewardSize, bool]:
    if mdp.reward.size > MOST_OUTCOMES:
        raise ValueError(f"The planners take at most {MOST_OUTCOMES:,} outcomes, not {mdp.reward.size:,}.")
    first_row, offsets = np.arange(0, mdp.offsets.size, mdp.n_actions), mdp.offsets
    probability, successor = mdp.probability, mdp.next_state.view(np.uint32)
    reward, sizes = np.empty(offsets.size - 1), np.empty(offsets.size - 1)
    listed = frozen(first_row, offsets, probability, successor, reward, 0.0)
    scans = in_parallel(_scan_rows, listed, reward.size, mdp.reward, sizes)
    rounding, largest_reward, impossible_outcomes = map(max, zip(*scans, strict=True))
    if largest_reward > LARGEST_REWARD:
        raise ValueError(f"Rewards of size {largest_reward:.3g} would overflow; keep them below 1e150.")
    if can_end := bool(mdp.terminated.any()):
        successor = np.where(mdp.terminated, np.uint32(mdp.n_states), successor)
    # Outcomes that differ only in their rewards become one, if that saves enough to pay for a copy.
    new = np.append(True, successor[1:] != successor[:-1])
    new[offsets[:-1]] = True
    if impossible_outcomes or np.count_nonzero(new) < 0.8 * new.size:
        places = new.nonzero()[0]
        probability = np.add.reduceat(probability, places)
        probability, places = probability[probability > 0], places[probability > 0]
        offsets, successor = places.searchsorted(offsets), successor[places]
    model = unmasked = frozen(first_row, offsets, probability, successor, reward, float(rounding))
    if successor.size > max(MATRIX_OUTCOMES, reward.size * max(mdp.n_states / 4, 8)):
        model = unmasked = model._replace(matrix=as_matrix(model))
    if mdp.has_illegal_actions:
        model = model.with_reward(np.where(mdp.legal.ravel(), reward, -np.inf))
    return model, unmasked, sizes, RewardSize.of(model, sizes), can_end


def as_matrix(model: SparseModel) -> Floats:
    rows, lengths, width = model.reward.size, np.diff(model.offsets), model.offsets[1]
    if (lengths == width).all() and (model.successor.reshape(rows, width) == np.arange(width)).all():
        return model.probability.reshape(rows, width)
    cells = (np.arange(rows) * (model.n_states + 1)).repeat(lengths) + model.successor
    return _read_only(sums(cells, model.probability, rows * (model.n_states + 1)).reshape(rows, -1))


def _full_like(
    model: SparseModel, first_row: Indices, matrix: Floats, reward: Floats, rounding: float
) -> SparseModel:
    """A full model with no more rows than `model`, whose lists of successors it shares."""
    offsets, successor = model.offsets[: reward.size + 1], model.successor[: matrix.size]
    return SparseModel(first_row, offsets, _read_only(matrix).ravel(), successor, reward, rounding, matrix)


def select(
    model: SparseModel, rows: Indices, first_row: Indices | None = None, rename: Any = None
) -> SparseModel:
    """A model of the given rows, one per state unless `first_row` groups them.

    Outcomes that led to `s` lead to `rename[s]`.
    """
    first_row, matrix = np.arange(rows.size + 1) if first_row is None else first_row, NO_MATRIX
    if model.matrix.size and rename is None and rows.min() != STOP:
        matrix = _read_only(model.matrix.take(rows, axis=0))
        if model.is_full:
            return _full_like(model, first_row, matrix, model.reward[rows], model.rounding)
    offsets, reward = np.zeros(rows.size + 1, np.int64), np.empty(rows.size)
    size = _lay_out(model, rows, offsets, reward)
    probability, successor = np.empty(size), np.empty(size, np.uint32)
    in_parallel(_copy_outcomes, model, rows.size, rows, offsets, probability, successor)
    if rename is not None:
        successor = rename.astype(np.uint32).take(successor)
    return frozen(first_row, offsets, probability, successor, reward, model.rounding, matrix)


def restricted(chain: SparseModel, states: Indices) -> tuple[SparseModel, Indices]:
    """The chain whose state `i` is `states[i]`, and the new number of each old state. The others become END."""
    position = np.full(chain.n_states + 1, states.size)
    position[states] = np.arange(states.size)
    return select(chain, states, rename=position), position


def blend(
    model: SparseModel, first: Indices, rows: Indices, weight: Floats, most_rows: int, rename: Any = None
) -> SparseModel:
    """The chain whose state `s` takes each of `rows[first[s]:first[s + 1]]` with the chance `weight[row]`."""
    n, size, rounding = first.size - 1, model.successor.size, model.rounding * (most_rows + 1)
    states, reward = np.arange(n + 1), np.empty(n)
    if rename is None and model.is_full:
        matrix = np.empty((n, model.matrix.shape[1]))
        in_parallel(_blend_matrix, model, n, first, rows, weight, matrix, reward)
        return _full_like(model, states, matrix, reward, rounding)
    rename = states if rename is None else rename
    # These are the largest sizes possible; memory that is never written is never taken.
    offsets, probability, successor = parts = (
        np.zeros(n + 1, np.int64),
        np.empty(size),
        np.empty(size, np.uint32),
    )
    size = _blend(model, first, rows, weight, rename, np.zeros(n + 1, np.int64), *parts, reward)
    chain = frozen(states, offsets, probability[:size], successor[:size], reward, rounding)
    return chain._replace(matrix=as_matrix(chain)) if model.matrix.size and n > TINY_STATES else chain


def sums(groups: Indices, values: Floats, n_groups: int = 0) -> Floats:
    return np.bincount(groups, values, n_groups).astype(float, copy=False)


def running_total(counts: np.ndarray) -> Indices:
    totals = np.zeros(counts.size + 1, np.int64)
    counts.cumsum(out=totals[1:])
    return totals


def frozen(
    first_row: Indices, offsets: Indices, probability: Floats, successor: Any, *rest: Any
) -> SparseModel:
    """Numba compiles apart for read-only arrays, such as the MDP's, so these are read-only in every model."""
    return SparseModel(first_row, _read_only(offsets), _read_only(probability), _read_only(successor), *rest)


def _read_only(array: np.ndarray) -> np.ndarray:
    array.setflags(write=False)
    return array


@kernel
def _scan_rows(
    model: SparseModel, start: int, stop: int, reward: Floats, sizes: Floats
) -> tuple[float, float, bool]:
    """Fills in expected rewards and sizes. Returns the rounding, the largest size, and if a probability is 0."""
    rounding, largest, rarest, k, one = 0.0, 0.0, 1.0, np.uint64(model.offsets[start]), np.uint64(1)
    for row in range(np.uint64(start), np.uint64(stop)):
        end = np.uint64(model.offsets[row + one])
        summing, total, mean, size, least = EPSILON * np.int64(end - k), 0.0, 0.0, 0.0, 1.0
        while k < end:
            p, r = model.probability[k], reward[k]
            total, mean, size, least, k = total + p, mean + p * r, size + p * abs(r), min(least, p), k + one
        # A fair bet must stay fair at gamma = 1, whichever way its mean was rounded.
        model.reward[row] = mean if abs(mean) > summing / 2 * size else 0.0
        rounding, largest = max(rounding, abs(total - 1) + 1.5 * summing), max(largest, size)
        rarest = min(rarest, least)
        sizes[row] = max(size, SMALLEST_SIZE) if size else 0.0
    return rounding + 4 * EPSILON, largest, rarest == 0


@kernel
def _lay_out(model: SparseModel, rows: Indices, offsets: Indices, reward: Floats) -> int:
    size = 0
    for i in range(rows.size):
        row = rows[i]
        size += 1 if row == STOP else model.offsets[row + 1] - model.offsets[row]
        offsets[i + 1], reward[i] = size, 0.0 if row == STOP else model.reward[row]
    return size


@kernel
def _copy_outcomes(
    model: SparseModel,
    start: int,
    stop: int,
    rows: Indices,
    offsets: Indices,
    probability: Floats,
    successor: Any,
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
def _blend(
    model: SparseModel,
    first: Indices,
    rows: Indices,
    weight: Floats,
    rename: Indices,
    after: Indices,
    offsets: Indices,
    probability: Floats,
    successor: Any,
    reward: Floats,
) -> int:
    """`after[t]` is the place just after the latest outcome that leads to `t`. Returns their number."""
    size, one = 0, np.uint64(1)
    for s in range(reward.size):
        start = size
        for i in range(np.uint64(first[s]), np.uint64(first[s + 1])):
            row = np.uint64(rows[i])
            chance, k, end = weight[row], np.uint64(model.offsets[row]), np.uint64(model.offsets[row + one])
            while k < end and chance > 0:
                target, p = np.uint64(rename[model.successor[k]]), chance * model.probability[k]
                if after[target] > start:
                    probability[np.uint64(after[target] - 1)] += p
                else:
                    probability[np.uint64(size)], successor[np.uint64(size)] = p, target
                    after[target] = size = size + 1
                k += one
        offsets[s + 1], reward[s] = size, _blended_reward(model, first[s], first[s + 1], rows, weight)
    return size


@kernel
def _blend_matrix(
    model: SparseModel,
    start: int,
    stop: int,
    first: Indices,
    rows: Indices,
    weight: Floats,
    matrix: Floats,
    reward: Floats,
) -> None:
    for s in range(start, stop):
        reward[s], blended = _blended_reward(model, first[s], first[s + 1], rows, weight), matrix[s]
        for target in range(blended.size):
            blended[target] = 0.0
        for i in range(first[s], first[s + 1]):
            chance, row = weight[rows[i]], model.matrix[rows[i]]
            for target in range(row.size):
                blended[target] += chance * row[target]


def _blended_reward(model: SparseModel, start: int, stop: int, rows: Indices, weight: Floats) -> float:
    mean = gross = 0.0
    for i in range(np.uint64(start), np.uint64(stop)):
        term = weight[np.uint64(rows[i])] * model.reward[np.uint64(rows[i])]
        mean, gross = mean + term, gross + abs(term)
    return mean if abs(mean) > 2 * EPSILON * gross else 0.0
