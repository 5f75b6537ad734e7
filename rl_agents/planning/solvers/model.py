"""The form of an MDP that the planners compute on."""

from __future__ import annotations

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from rl_agents.planning.solvers.kernels import TINY_OUTCOMES, TINY_STATES, in_parallel, kernel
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
    """A view of `probability` as `[row, successor]`, where the model is large and each row lists every state."""

    @property
    def n_states(self) -> int:
        return self.first_row.size - 1

    @property
    def is_tiny(self) -> bool:
        return self.n_states <= TINY_STATES and self.successor.size <= TINY_OUTCOMES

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


class PreparedMDP(NamedTuple):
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
        sizes = np.einsum("sa,sa->s", policy, self.table(self.sizes))
        reward = np.einsum("sa,sa->s", policy, self.table(model.reward))
        reward[abs(reward) <= 2 * EPSILON * sizes] = 0  # A fair mixture must stay fair.
        moves = mixing_matrix(policy) @ sparse_matrix(model)
        outcomes = moves.indptr.astype(np.int64), moves.data, moves.indices.astype(np.uint32)
        rounding = model.rounding * (policy.shape[1] + 1)
        return frozen(np.arange(model.n_states + 1), *outcomes, reward, rounding), sizes


_prepared: WeakKeyDictionary[MDP, tuple[SparseModel, SparseModel, Floats, RewardSize, bool]] = (
    WeakKeyDictionary()
)


def prepare(mdp: MDP) -> PreparedMDP:
    """Shares the MDP's arrays where it can, and keeps the rest for as long as the MDP lives."""
    if (parts := _prepared.get(mdp)) is None:
        parts = _prepared[mdp] = _prepare(mdp)
    return PreparedMDP(mdp, *parts)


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
    if MATRIX_OUTCOMES < successor.size == reward.size * mdp.n_states:
        shape = reward.size, mdp.n_states
        if (np.diff(offsets) == mdp.n_states).all() and (
            successor.reshape(shape) == np.arange(shape[1])
        ).all():
            model = unmasked = model._replace(matrix=model.probability.reshape(shape))
    if mdp.has_illegal_actions:
        model = model.with_reward(np.where(mdp.legal.ravel(), reward, -np.inf))
    return model, unmasked, sizes, RewardSize.of(model, sizes), can_end


def with_end(V: Floats) -> Floats:
    return np.concatenate([V, [0.0]])


def sparse_matrix(model: SparseModel) -> Any:
    """The probabilities as a SciPy array `[row, successor]`, with a column for END. It shares their memory."""
    from scipy.sparse import csr_array  # late: most small problems do without it

    entries = model.probability, model.successor.view(np.int32), model.offsets.astype(np.int32)
    return csr_array(entries, shape=(model.reward.size, model.n_states + 1))


def mixing_matrix(policy: Floats) -> Any:
    """The SciPy array `[state, row]` of a policy's probabilities."""
    from scipy.sparse import csr_array

    # A chance that could underflow to 0 in a product would remove a link.
    chances = np.where(policy > 0, np.maximum(policy, 1e-250), 0.0).ravel()
    rows = np.arange(policy.size + 1, dtype=np.int32)
    return csr_array((chances, rows[:-1], rows[:: policy.shape[1]]), shape=(len(policy), policy.size))


def select(
    model: SparseModel, rows: Indices, first_row: Indices | None = None, rename: Any = None
) -> SparseModel:
    """A model of the given rows, one per state unless `first_row` groups them.

    Outcomes that led to `s` lead to `rename[s]`.
    """
    first_row = np.arange(rows.size + 1) if first_row is None else first_row
    if model.matrix.size and rename is None and rows.min() != STOP:
        matrix = _read_only(model.matrix.take(rows, axis=0))
        outcomes = model.offsets[: rows.size + 1], matrix.ravel(), model.successor[: matrix.size]
        return SparseModel(first_row, *outcomes, model.reward[rows], model.rounding, matrix)
    offsets, reward = np.zeros(rows.size + 1, np.int64), np.empty(rows.size)
    size = _lay_out(model, rows, offsets, reward)
    probability, successor = np.empty(size), np.empty(size, np.uint32)
    in_parallel(_copy_outcomes, model, rows.size, rows, offsets, probability, successor)
    if rename is not None:
        successor = rename.astype(np.uint32).take(successor)
    return frozen(first_row, offsets, probability, successor, reward, model.rounding)


def restricted(chain: SparseModel, states: Indices) -> tuple[SparseModel, Indices]:
    """The chain whose state `i` is `states[i]`, and the new number of each old state. The others become END."""
    position = np.full(chain.n_states + 1, states.size)
    position[states] = np.arange(states.size)
    return select(chain, states, rename=position), position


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
