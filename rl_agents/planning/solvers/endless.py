"""What a chain earns at gamma = 1 where its episodes need not end."""

from typing import Any, NamedTuple

import numpy as np

from rl_agents.planning.solvers.chains import ProvenValues, proven_values
from rl_agents.planning.solvers.errors import CANCELS, EARNS, PAYS, EndlessRewardError
from rl_agents.planning.solvers.graphs import may_reach, predecessors, strong_components
from rl_agents.planning.solvers.model import STOP, Floats, Mask, SparseModel, select
from rl_agents.planning.solvers.progress import Progress

CANCELLING = 1e-11
"""Rewards around a cycle cancel if their sum is below this share of the sum of their sizes."""


class Recurrence(NamedTuple):
    """Masks of the states that recur for ever: all of them, and by what their cycles add up to."""

    recurrent: Mask
    earning: Mask
    paying: Mask
    cancelling: Mask


def never_ends(chain: SparseModel) -> Mask:
    return ~may_reach(predecessors(chain), [chain.n_states])


def recurrent_classes(chain: SparseModel) -> tuple[np.ndarray, Mask]:
    """Each state's strong component, and whether that is never left."""
    n, labels = chain.n_states, strong_components(chain)
    own = labels[:n].repeat(np.diff(chain.offsets))
    closed = np.ones(n + 1, bool)
    closed[own[own != labels[chain.successor]]] = False
    return labels[:n], closed[labels[:n]]


def recurrence(chain: SparseModel, progress: Progress) -> Recurrence:
    n, (labels, recurrent) = chain.n_states, recurrent_classes(chain)

    def in_class_with(states: Mask) -> Mask:
        return recurrent & (np.bincount(labels[states], minlength=n + 1) > 0)[labels]

    earning, paying = in_class_with(chain.reward > 0), in_class_with(chain.reward < 0)
    mixed = earning & paying
    if mixed.any():
        balance = _balance_per_visit(chain, labels, mixed, progress)
        earning[mixed], paying[mixed] = balance > CANCELLING, balance < -CANCELLING
    return Recurrence(recurrent, earning, paying, mixed & ~earning & ~paying)


def stopped(chain: SparseModel, states: Mask, rename: np.ndarray | None = None) -> SparseModel:
    """The chain in which `states` end the episode for nothing."""
    return select(chain, np.where(states, STOP, np.arange(chain.n_states)), rename=rename)


def tours(chain: SparseModel, states: Mask, anchors: np.ndarray) -> SparseModel:
    """The chain on `states` in which the episode ends on coming to an anchor."""
    rename = np.arange(chain.n_states + 1)
    rename[anchors] = chain.n_states
    return stopped(chain, ~states, rename)


def ending_part(
    chain: SparseModel, progress: Progress, allow_infinite: bool = False
) -> tuple[SparseModel, Mask, Floats]:
    """A chain that always ends, the states that it stops in, and what to add to its values: 0, an infinity or NaN."""
    endless = np.zeros(chain.n_states + 1)
    if not (stuck := never_ends(chain)).any():
        return chain, stuck, endless
    recurrent, *kinds = recurrence(chain, progress)
    graph = predecessors(chain)
    for states, value, verdict in zip(kinds, (np.inf, -np.inf, np.nan), (EARNS, PAYS, CANCELS), strict=True):
        if states.any():
            if not allow_infinite:
                raise EndlessRewardError(int(states.argmax()), verdict)
            with np.errstate(invalid="ignore"):
                endless[:-1][may_reach(graph, states.nonzero()[0])] += value
    stops = recurrent | (endless[:-1] != 0)
    return stopped(chain, stops), stops, endless


def exact_values(
    chain: SparseModel,
    gamma: float,
    sizes: Floats,
    progress: Progress,
    allow_infinite: bool = False,
    **options: Any,
) -> ProvenValues:
    """`proven_values` for any chain."""
    if gamma < 1:
        return proven_values(chain, gamma, sizes, progress, **options)
    chain, stops, endless = ending_part(chain, progress, allow_infinite)
    proven = proven_values(chain, 1.0, np.where(stops, 0.0, sizes), progress, **options)
    return proven._replace(V=np.where(np.append(stops, True), endless, proven.V))


def values_within(tol: float, *arguments: Any) -> ProvenValues:
    """`exact_values`, by the cheapest proof that reaches `tol`, or else by the best."""
    return exact_values(*arguments, is_enough=lambda found: found.bounds.max() <= tol)


def _balance_per_visit(chain: SparseModel, labels: np.ndarray, states: Mask, progress: Progress) -> Floats:
    """For each of `states`, its class's reward over absolute reward, between visits to one member."""
    _, first, which = np.unique(labels[states], return_index=True, return_inverse=True)
    anchors = np.flatnonzero(states)[first]
    tour = tours(chain, states, anchors)
    sizes = abs(tour.reward)
    gross = proven_values(tour.with_reward(sizes), 1.0, sizes, progress, anchors).V[anchors]

    def is_decided(total: ProvenValues) -> bool:
        return bool((total.bounds[anchors] < np.maximum(abs(total.V[anchors]), CANCELLING * gross)).all())

    total = proven_values(tour, 1.0, sizes, progress, anchors, is_decided)
    proven_part = np.where(abs(total.V) > total.bounds, total.V, 0.0)[anchors]
    return (proven_part / np.maximum(gross, np.finfo(float).tiny))[which]
