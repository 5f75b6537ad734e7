"""In-place sweeps outward from the rewards, for problems in which value has far to travel."""

import math
from typing import NamedTuple

import numpy as np

from rl_agents.planning.solvers.bellman import largest
from rl_agents.planning.solvers.graphs import UNREACHED, predecessors, search_back
from rl_agents.planning.solvers.kernels import vector_kernel
from rl_agents.planning.solvers.model import Floats, Indices, SparseModel, frozen
from rl_agents.planning.solvers.progress import Progress

LANES = 4
WINDOW_LAYERS = 24
FEWEST_SWEEPS, MOST_SWEEPS = 40, 600
PASSES = 5
ENTRIES_PER_CALL = 10_000_000


class Packed(NamedTuple):
    """Legal rows in blocks of four, which read each of their successors' values only once.

    A lane gives the value of repeating its action until the state changes: reward + sum of weight * V.
    """

    first_block: Indices
    offsets: Indices
    successor: np.ndarray
    weight: Floats
    reward: Floats
    rounding: float


def lowest_value(model: SparseModel, gamma: float, reward: float) -> float:
    """That of `reward` for ever, or for very long. From it, sweeps prefer the states that they have reached."""
    return reward / max(1 - gamma, 0.01 / model.n_states)


class OutwardSweeps:
    def __init__(self, model: SparseModel, gamma: float, rise: Floats, progress: Progress) -> None:
        """They start from the states whose values `rise` most in the first backup."""
        n, rows, outcomes = model.n_states, model.reward.size, model.successor.size
        self._gamma, self._progress = gamma, progress
        # These are the largest sizes possible; memory that is never written is never taken.
        blocks = min(rows, rows // LANES + n)
        self._packed = packed = Packed(
            np.zeros(n + 1, np.int64),
            np.zeros(blocks + 1, np.int64),
            np.empty(outcomes, np.uint32),
            np.empty(outcomes * LANES),
            np.empty(blocks * LANES),
            model.rounding,
        )
        blocks = _pack(model, gamma, packed, np.full(n + 1, -1, np.int32))
        entries = packed.offsets[blocks]
        self._states_per_call = 1 + ENTRIES_PER_CALL * n // (entries + n)
        links = (
            packed.first_block,
            packed.offsets[:],
            np.empty(0),
            packed.successor[:entries],
            np.zeros(blocks),
        )
        self._order, self._layer = _outward_order(frozen(*links, 0.0), rise)

    @property
    def goes_far(self) -> bool:
        """Whether the window is a small part of the states. If not, these are ordinary sweeps."""
        return self._order.size > 3 * WINDOW_LAYERS * self._layer

    def settle(self, V: Floats, threshold: float, patient: bool) -> None:
        """Sweep `V` until it changes by less than `threshold`, unless that takes too many sweeps."""
        n = self._order.size
        width = min(n, max(64, WINDOW_LAYERS * self._layer))
        # Beyond this many sweeps a state, linear solves are the cheaper way.
        patience = min(max(FEWEST_SWEEPS, 2 * math.isqrt(n) * patient), MOST_SWEEPS)
        for attempt in range(1, PASSES + 1):
            if not self._pass(V, threshold, width, patience):
                return
            # Any order will do for a check, and that of memory is fastest.
            before = V.copy()
            if _sweep(self._packed, np.arange(n), V, threshold, 0, n) == n:
                return
            width = min(n, width * 3 // 2)
            if largest(V - before) > 1000 * threshold:
                # Some value flows against the order, as from a second goal. Rough values show the way.
                self.there_and_back(V, times=8 * attempt)
                self._order = self._order[np.argsort(-V[self._order], kind="stable")]

    def _pass(self, V: Floats, threshold: float, width: int, patience: int) -> bool:
        """Sweep a window that moves outward as its near end settles. Returns whether it got through.

        The number of times that a state is swept then does not grow with its distance.
        """
        n, front, swept = self._order.size, 0, 0
        while front < n and (allowance := patience * (front + width) - swept) > 0:
            limit = min(allowance, self._states_per_call)
            front, count = _advance(self._packed, self._order, V, threshold, front, width, limit)
            swept += count
            self._progress.show("sweeping, {:.0%} of the states settled", front / n)
        return front == n

    def there_and_back(self, V: Floats, times: int) -> None:
        for order in (self._order[::-1].copy(), self._order) * times:
            _sweep(self._packed, order, V, 0.0, 0, order.size)


def _outward_order(links: SparseModel, rise: Floats) -> tuple[Indices, int]:
    """States by their distance to the sources of value, and the usual number at one distance."""
    n, graph = links.n_states, predecessors(links)
    # No value flows out of states such as walls, which nothing leads to.
    rise = np.where(graph.first[1 : n + 1] > graph.first[:n], rise, rise.min())
    top = rise.max()
    order, distance = search_back(graph, np.flatnonzero(rise >= top - max(top - rise.sum() / n, 0) / 10))
    layer = 1 + 3 * order.size // (2 + 2 * int(distance[order[-1]]))
    cut_off = np.flatnonzero(distance[:n] == UNREACHED)
    if cut_off.size > n // 10:
        cut_off = cut_off[search_back(graph, [n])[1][cut_off].argsort(kind="stable")]
    # States that are cut off cannot depend on the others, so they come first.
    return np.concatenate([cut_off, order]), layer


@vector_kernel
def _pack(model: SparseModel, gamma: float, packed: Packed, slot: np.ndarray) -> int:
    """`slot[t]` is the latest entry for successor `t`. Returns the number of blocks."""
    weight, blocks, entries, start = packed.weight, 0, 0, 0
    for s in range(slot.size - 1):
        lane = LANES
        for row in range(model.first_row[s], model.first_row[s + 1]):
            outcomes = range(np.uint64(model.offsets[row]), np.uint64(model.offsets[row + 1]))
            leaving = 1 - gamma
            for k in outcomes:
                leaving += gamma * model.probability[k] if model.successor[k] != s else 0.0
            if leaving == 0 or model.reward[row] == -np.inf:
                continue
            if lane == LANES:
                for i in range(LANES):
                    packed.reward[np.uint64(LANES * blocks + i)] = -np.inf
                lane, start, blocks = 0, entries, blocks + 1
            scale = 1 / leaving
            packed.reward[np.uint64(LANES * (blocks - 1) + lane)] = model.reward[row] * scale
            for k in outcomes:
                target = model.successor[k]
                if target != s:
                    if slot[target] < start:
                        slot[target], packed.successor[np.uint64(entries)] = entries, target
                        for i in range(LANES):
                            weight[np.uint64(LANES * entries + i)] = 0.0
                        entries += 1
                    weight[np.uint64(LANES * slot[target] + lane)] += gamma * scale * model.probability[k]
            lane, packed.offsets[np.uint64(blocks)] = lane + 1, entries
        packed.first_block[s + 1] = blocks
    return blocks


@vector_kernel
def _sweep(packed: Packed, order: Indices, V: Floats, threshold: float, start: int, stop: int) -> int:
    """Returns the first place in `order` whose value changed by more than `threshold`, or `stop`."""
    weight, reward, unsettled = packed.weight, packed.reward, stop
    # Unsigned indices spare Numba its test for negative ones.
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(LANES)
    for place in range(start, stop):
        s, best = np.uint64(order[np.uint64(place)]), -np.inf
        for block in range(np.uint64(packed.first_block[s]), np.uint64(packed.first_block[s + one])):
            i = four * block
            a, b, c, d = reward[i], reward[i + one], reward[i + two], reward[i + three]
            k, end = np.uint64(packed.offsets[block]), np.uint64(packed.offsets[block + one])
            while k < end:
                i, value = four * k, V[packed.successor[k]]
                a, b = a + weight[i] * value, b + weight[i + one] * value
                c, d = c + weight[i + two] * value, d + weight[i + three] * value
                k += one
            best = max(best, max(max(a, b), max(c, d)))
        if place < unsettled and abs(best - V[s]) > max(threshold, packed.rounding * abs(best)):
            unsettled = place
        V[s] = best if abs(best) > 1e-200 else 0.0  # Denormals are slow.
    return unsettled


@vector_kernel
def _advance(
    packed: Packed, order: Indices, V: Floats, threshold: float, front: int, width: int, limit: int
) -> tuple[int, int]:
    """Sweeps the window until about `limit` states are swept. Returns the new front and the count."""
    swept = 0
    while front < order.size and swept < limit:
        stop = min(order.size, front + width)
        swept += stop - front
        front = _sweep(packed, order, V, threshold, front, stop)
    return front, swept
