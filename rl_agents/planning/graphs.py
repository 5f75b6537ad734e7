"""What can lead where, whatever the probabilities. `allowed` is always a mask over rows."""

from typing import Any, NamedTuple

import numpy as np

from rl_agents.planning.model import Indices, Mask, Model
from rl_agents.planning.running import kernel

UNREACHED = np.iinfo(np.int32).max


class Predecessors(NamedTuple):
    """The allowed rows that may lead to `s` from another state are `rows[first[s]:first[s + 1]]`."""

    first: Indices
    rows: np.ndarray
    owner: np.ndarray


def predecessors(model: Model, allowed: Mask | None = None) -> Predecessors:
    first, rows = np.zeros(model.n_states + 3, np.int64), np.empty(model.successor.size, np.uint32)
    _invert(model, model.reward > -np.inf if allowed is None else allowed, first, rows)
    return Predecessors(first, rows, model.owners())


def search_back(graph: Predecessors, targets: Any) -> tuple[Indices, np.ndarray]:
    """The states that may reach `targets`, nearest first, and every state's distance or UNREACHED."""
    distance = np.full(graph.first.size - 2, UNREACHED, np.int32)
    queue, count = np.empty(distance.size, np.int64), len(targets)
    queue[:count], distance[targets] = targets, 0
    return queue[: _search_back(graph, queue, count, distance)], distance


def may_reach(graph: Predecessors, targets: Any) -> Mask:
    return search_back(graph, targets)[1][:-1] != UNREACHED


def head_for(model: Model, allowed: Mask, targets: Any) -> Indices:
    """For each state, the allowed row most likely to get nearer to `targets`; -1 if there is none."""
    rows = np.full(model.n_states, -1)
    _choose_nearer(model, allowed, search_back(predecessors(model, allowed), targets)[1], rows)
    return rows


def adjacency(model: Model, allowed: Mask | None = None) -> Any:
    """The states, END included, as a SciPy graph."""
    from scipy.sparse import csr_array

    bounds = np.append(model.offsets[model.first_row], model.successor.size)
    edges = np.ones(model.successor.size, bool) if allowed is None else allowed.repeat(np.diff(model.offsets))
    graph = csr_array(
        (edges, model.successor.astype(np.int32), bounds.astype(np.int32)), shape=(bounds.size - 1,) * 2
    )
    graph.eliminate_zeros()
    graph.sum_duplicates()
    return graph


def strong_components(model: Model, allowed: Mask | None = None) -> np.ndarray:
    """A label for each state and END. SciPy numbers a component after those that it leads to."""
    from scipy.sparse.csgraph import connected_components

    return connected_components(adjacency(model, allowed), connection="strong")[1]


def end_components(model: Model, allowed: Mask) -> tuple[np.ndarray, Mask]:
    """The largest sets of states that allowed rows can stay in, and cross, for ever.

    Returns a label for each state, shared within such a set, and the rows that stay in their set.
    """
    inside, labels = allowed.copy(), np.arange(model.n_states + 1, dtype=np.int32)
    graph = predecessors(model, inside)
    while _drop_dead_ends(model, graph, inside):
        labels = strong_components(model, inside)
        if not _drop_crossings(model, labels, inside):
            return labels[:-1], inside
    return np.arange(model.n_states), inside


def staying_inside(model: Model, labels: np.ndarray, allowed: Mask) -> Mask:
    """The allowed rows whose outcomes all have their own state's label."""
    inside = allowed.copy()
    _drop_crossings(model, labels, inside)
    return inside


@kernel
def _invert(model: Model, allowed: Mask, first: Indices, rows: np.ndarray) -> None:
    """A counting sort: one pass to count and one to place."""
    for placing in range(2):
        for s in range(model.first_row.size - 1):
            for row in range(model.first_row[s], model.first_row[s + 1]):
                for k in range(model.offsets[row], model.offsets[row + 1] if allowed[row] else 0):
                    target = model.successor[k]
                    if target != s:
                        if placing:
                            rows[first[target + 1]] = row
                        first[target + 2 - placing] += 1
        for s in range(1, 0 if placing else first.size):
            first[s] += first[s - 1]


@kernel
def _search_back(graph: Predecessors, queue: Indices, count: int, distance: np.ndarray) -> int:
    done = 0
    while done < count:
        target = queue[done]
        done += 1
        for k in range(graph.first[target], graph.first[target + 1]):
            s = graph.owner[graph.rows[k]]
            if distance[s] == UNREACHED:
                distance[s], queue[count] = distance[target] + 1, s
                count += 1
    return count


@kernel
def _choose_nearer(model: Model, allowed: Mask, distance: np.ndarray, rows: Indices) -> None:
    for s in range(rows.size):
        best = 0.0
        for row in range(model.first_row[s], model.first_row[s + 1]):
            chance = 0.0
            for k in range(model.offsets[row], model.offsets[row + 1]):
                if distance[model.successor[k]] < distance[s]:
                    chance += model.probability[k]
            if allowed[row] and chance > best:
                best, rows[s] = chance, row


@kernel
def _drop_dead_ends(model: Model, graph: Predecessors, inside: Mask) -> bool:
    """Drops rows that may lead to a state with no way on. Returns whether any way on is left."""
    n = model.first_row.size - 1
    ways_on, stack, height = np.zeros(n + 1, np.int64), np.empty(n + 1, np.int64), 0
    moves = np.zeros(inside.size, np.bool_)
    for k in range(graph.first[n + 1]):
        row = graph.rows[k]
        if inside[row] and not moves[row]:
            moves[row] = True
            ways_on[graph.owner[row]] += 1
    for s in range(n + 1):
        if ways_on[s] == 0:
            stack[height] = s
            height += 1
    n_dead = 0
    while height:
        height, n_dead = height - 1, n_dead + 1
        target = stack[height]
        for k in range(graph.first[target], graph.first[target + 1]):
            row = graph.rows[k]
            if inside[row]:
                inside[row] = False
                ways_on[graph.owner[row]] -= 1
                if ways_on[graph.owner[row]] == 0:
                    stack[height] = graph.owner[row]
                    height += 1
    return n_dead <= n


@kernel
def _drop_crossings(model: Model, labels: np.ndarray, inside: Mask) -> bool:
    """Drops rows that may leave their component. Returns whether there were any."""
    dropped = False
    for s in range(model.first_row.size - 1):
        for row in range(model.first_row[s], model.first_row[s + 1]):
            for k in range(model.offsets[row], model.offsets[row + 1]):
                if inside[row] and labels[model.successor[k]] != labels[s]:
                    inside[row], dropped = False, True
    return dropped
