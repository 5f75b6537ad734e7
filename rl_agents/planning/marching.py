"""In-place sweeps outward from the rewards, for problems in which value has far to travel."""

import numpy as np

from rl_agents.planning.graphs import UNREACHED, predecessors, search_back
from rl_agents.planning.model import Floats, Indices, Model, renumbered
from rl_agents.planning.running import Progress, kernel

WINDOW_LAYERS = 24
SWEEPS_PER_STATE = 100
OUTCOMES_PER_CALL = 30_000_000


def outward_order(model: Model, rise: Floats) -> Indices:
    """States by their distance to those whose value rises most in the first backup."""
    n, graph = model.n_states, predecessors(model)
    sources = np.flatnonzero(rise >= min(rise.max(), (rise.max() + np.median(rise)) / 2))
    order, distance = search_back(graph, sources)
    if order.size == n:
        return order
    cut_off = distance == UNREACHED
    ending = search_back(graph, [n])[0][1:]
    ending = ending[cut_off[ending]]
    cut_off[ending] = False
    # These cannot depend on the others, so they come first.
    return np.concatenate([np.flatnonzero(cut_off[:n]), ending, order])


class March:
    """Holds the model in the order of its sweeps."""

    def __init__(self, model: Model, gamma: float, order: Indices, progress: Progress) -> None:
        self._order, self._progress = np.append(order, order.size), progress
        self._model, self._position = renumbered(model, order)
        copy = self._model
        arrays = copy.offsets, copy.probability, copy.successor
        for array in arrays:
            array.setflags(write=True)
        self._layer = 1 + int(_fold(copy.first_row, *arrays, copy.reward, gamma))
        for array in arrays:
            array.setflags(write=False)

    def settle(self, V: Floats, threshold: float) -> Floats:
        """Values that a sweep changes by less than `threshold`, unless that takes too many sweeps.

        A window moves outward as the states at its near end settle, so the number of times that a state
        is swept does not grow with its distance. Settled states can be disturbed, hence the passes.
        """
        V, n = V[self._order], self._model.n_states
        width = min(n, max(64, WINDOW_LAYERS * self._layer))
        per_call = max(1, OUTCOMES_PER_CALL * n // self._model.offsets[-1])
        for _ in range(4):
            front = swept = 0
            while front < n and (allowance := SWEEPS_PER_STATE * (front + width // 2) - swept) > 0:
                front, count = _advance(self._model, V, threshold, front, width, min(allowance, per_call))
                swept += count
                self._progress.show("sweeping, {:.0%} of the states settled", front / n)
            if front < n or _sweep(self._model, V, threshold, 0, n, 1) == n:
                break
            width = min(n, 2 * width)
        return V[self._position]

    def there_and_back(self, V: Floats) -> Floats:
        V, n = V[self._order], self._model.n_states
        _sweep(self._model, V, 0.0, 0, n, 1)
        _sweep(self._model, V, 0.0, n - 1, -1, -1)
        return V[self._position]


@kernel
def _fold(
    first_row: Indices,
    offsets: Indices,
    probability: Floats,
    successor: np.ndarray,
    reward: Floats,
    gamma: float,
) -> float:
    """Rewrites rows in place to give the value of repeating them until the state changes, gamma included.

    Returns the mean distance from a state to its furthest later successor.
    """
    n, kept, stop, total_reach = first_row.size - 1, 0, 0, 0.0
    for s in range(n):
        reach = s
        for row in range(first_row[s], first_row[s + 1]):
            start, stop, leaving = stop, offsets[row + 1], 1 - gamma
            for k in range(start, stop if reward[row] > -np.inf else start):
                if successor[k] != s:
                    leaving += gamma * probability[k]
                    if successor[k] < n:
                        probability[kept], successor[kept] = probability[k], successor[k]
                        reach, kept = max(reach, np.int64(successor[k])), kept + 1
            reward[row] = reward[row] / leaving if leaving > 0 else -np.inf
            offsets[row + 1] = kept
            for k in range(offsets[row], kept):
                probability[k] *= gamma / leaving
        total_reach += reach - s
    return total_reach / n


@kernel
def _sweep(model: Model, V: Floats, threshold: float, start: int, stop: int, step: int) -> int:
    """Returns the first state that changed by more than `threshold`, or `stop`."""
    unsettled, s = stop, start
    while s != stop:
        best = -np.inf
        for row in range(np.uint64(model.first_row[s]), np.uint64(model.first_row[s + 1])):
            q = model.reward[row]
            for k in range(np.uint64(model.offsets[row]), np.uint64(model.offsets[row + np.uint64(1)])):
                q += model.probability[k] * V[model.successor[k]]
            best = max(best, q)
        if unsettled == stop and abs(best - V[s]) > max(threshold, model.rounding * abs(best)):
            unsettled = s
        V[s] = best if abs(best) > 1e-200 else 0.0  # Denormals are slow.
        s += step
    return unsettled


@kernel
def _advance(
    model: Model, V: Floats, threshold: float, front: int, width: int, limit: int
) -> tuple[int, int]:
    """Sweeps the window until about `limit` states are swept. Returns the new front and the count."""
    n, swept = V.size - 1, 0
    while front < n and swept < limit:
        stop = min(n, front + width)
        swept += stop - front
        front = _sweep(model, V, threshold, front, stop, np.int64(1))
    return front, swept
