"""What can lead where, whatever the probabilities. `allowed` is always a mask over rows."""

from typing import Any, NamedTuple

import numpy as np

from rl_agents.planning.solvers.kernels import kernel
from rl_agents.planning.solvers.model import Indices, Mask, SparseModel, running_total

UNREACHED = np.iinfo(np.int32).max


class Predecessors(NamedTuple):
    """The allowed rows that may lead to `s` from another state are `rows[first[s]:first[s + 1]]`."""

    first: Indices
    rows: np.ndarray
    owner: np.ndarray
    is_tiny: bool


def predecessors(model: SparseModel, allowed: Mask | None = None) -> Predecessors:
    first, rows = np.zeros(model.n_states + 3, np.int64), np.empty(model.successor.size, np.uint32)
    owner = np.empty(model.reward.size, np.int32)
    _invert(model, model.reward > -np.inf if allowed is None else allowed, first, rows, owner)
    return Predecessors(first, rows, owner, model.is_tiny)


def search_back(graph: Predecessors, targets: Any) -> tuple[Indices, np.ndarray]:
    """The states that may reach `targets`, nearest first, and every state's distance or UNREACHED."""
    distance = np.empty(graph.first.size - 2, np.int32)
    queue, count = np.empty(distance.size, np.int64), len(targets)
    queue[:count] = targets
    return queue[: _search_back(graph, queue, count, distance)], distance


def may_reach(graph: Predecessors, targets: Any) -> Mask:
    return search_back(graph, targets)[1][:-1] != UNREACHED


def head_for(model: SparseModel, allowed: Mask, targets: Any) -> Indices:
    """For each state, the allowed row most likely to get nearer to `targets`; -1 if there is none."""
    rows = np.empty(model.n_states, np.int64)
    _choose_nearer(model, allowed, search_back(predecessors(model, allowed), targets)[1], rows)
    return rows


def reachable(model: SparseModel, allowed: Mask, sources: Any) -> Mask:
    """The states to which allowed rows may lead from `sources`, those included."""
    labels, queue = np.zeros(model.n_states + 1, np.int32), np.empty(model.n_states, np.int64)
    queue[: len(sources)], labels[sources], labels[-1] = sources, -1, -1
    _search(model, allowed, labels, 0, queue, 0, len(sources))
    return labels[:-1] < 0


def strong_components(model: SparseModel, allowed: Mask | None = None) -> np.ndarray:
    """A label for each state, and 0 for END.

    SciPy numbers a component after those that it leads to. That makes elimination fast, but nothing depends on it.
    """
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    n, targets, first = model.n_states, model.successor, model.offsets[model.first_row]
    if allowed is not None:
        links = allowed.repeat(np.diff(model.offsets))
        targets, first = targets[links], running_total(links)[first]
    entries = np.ones(targets.size), targets.astype(np.int32), np.append(first, first[-1]).astype(np.int32)
    graph = csr_array(entries, shape=(n + 1, n + 1))
    graph.sum_duplicates()  # SciPy's search takes each link to be listed once.
    labels = connected_components(graph, connection="strong")[1]
    labels += labels < labels[n]
    labels[n] = 0
    return labels


def banded_order(chain: SparseModel, labels: np.ndarray) -> Indices:
    """Strong components in the order of their `labels`, each in Cuthill and McKee's order, reversed."""
    order = np.empty(chain.n_states, np.int64)
    places = chain.n_states + 1 - running_total(np.bincount(labels))[1:]
    _search_components(chain, np.ones(chain.n_states, bool), labels.copy(), places, order)
    return order[::-1].copy()


def end_components(model: SparseModel, allowed: Mask) -> tuple[np.ndarray, Mask]:
    """The largest sets of states that allowed rows can stay in, and cross, for ever.

    Returns a label for each state, shared within such a set, and the rows that stay in their set.
    """
    inside, labels = allowed.copy(), np.arange(model.n_states + 1, dtype=np.int32)
    graph = predecessors(model, inside)
    while _drop_dead_ends(model, graph, inside, np.zeros_like(inside), np.zeros((2, labels.size), np.int64)):
        labels = strong_components(model, inside)
        before, inside = inside, staying_inside(model, labels, inside)
        if (inside == before).all():
            return labels[:-1], inside
    return np.arange(model.n_states), inside


def staying_inside(model: SparseModel, labels: np.ndarray, allowed: Mask) -> Mask:
    """The allowed rows whose outcomes all have their own state's label."""
    stays = labels[model.successor] == labels[model.owners()].repeat(np.diff(model.offsets))
    return allowed & np.logical_and.reduceat(stays, model.offsets[:-1])


@kernel
def _invert(model: SparseModel, allowed: Mask, first: Indices, rows: np.ndarray, owner: np.ndarray) -> None:
    """A counting sort: one pass to count and one to place."""
    for placing in range(2):
        for s in range(model.first_row.size - 1):
            for row in range(model.first_row[s], model.first_row[s + 1]):
                owner[row] = s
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
    for s in range(distance.size):
        distance[s] = UNREACHED
    for i in range(count):
        distance[queue[i]] = 0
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
def _search(
    model: SparseModel, allowed: Mask, labels: Any, label: int, queue: Indices, done: int, count: int
) -> None:
    """Goes on from `queue[done:count]`, breadth first, through states that have `label`. They lose it."""
    one = np.uint64(1)
    while done < count:
        s, done = np.uint64(queue[done]), done + 1
        for row in range(np.uint64(model.first_row[s]), np.uint64(model.first_row[s + one])):
            k, end = np.uint64(model.offsets[row]), np.uint64(model.offsets[row + one])
            while k < end and allowed[row]:
                target, k = model.successor[k], k + one
                if labels[target] == label:
                    labels[target], queue[count], count = -1, target, count + 1


@kernel
def _search_components(
    chain: SparseModel, allowed: Mask, labels: Any, places: Indices, order: Indices
) -> None:
    for s in range(order.size):
        label = np.int64(labels[s])
        if label > 0:
            labels[s], order[places[label]] = -1, s
            _search(chain, allowed, labels, label, order, places[label], places[label] + 1)


@kernel
def _choose_nearer(model: SparseModel, allowed: Mask, distance: np.ndarray, rows: Indices) -> None:
    for s in range(rows.size):
        best, rows[s] = 0.0, -1
        for row in range(model.first_row[s], model.first_row[s + 1]):
            chance = 0.0
            for k in range(model.offsets[row], model.offsets[row + 1]):
                if distance[model.successor[k]] < distance[s]:
                    chance += model.probability[k]
            if allowed[row] and chance > best:
                best, rows[s] = chance, row


@kernel
def _drop_dead_ends(
    model: SparseModel, graph: Predecessors, inside: Mask, moves: Mask, scratch: Indices
) -> bool:
    """Drops rows that may lead to a state with no way on. Returns whether any way on is left."""
    n = model.first_row.size - 1
    ways_on, stack, height = scratch[0], scratch[1], 0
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
