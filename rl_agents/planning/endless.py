"""What a chain earns at gamma = 1 where its episodes need not end."""

from typing import NamedTuple

import numpy as np

from rl_agents.planning.graphs import may_reach, predecessors, strong_components
from rl_agents.planning.linear import chain_values
from rl_agents.planning.model import STOP, Floats, Mask, Model, select
from rl_agents.planning.progress import Progress

CANCELLING = 1e-11
"""Rewards around a cycle cancel if their sum is below this share of the sum of their sizes."""


class Recurrence(NamedTuple):
    """Masks of the states that recur for ever: all of them, and by what their cycles add up to."""

    recurrent: Mask
    earning: Mask
    paying: Mask
    cancelling: Mask


def never_ends(chain: Model) -> Mask:
    return ~may_reach(predecessors(chain), [chain.n_states])


def recurrence(chain: Model, progress: Progress) -> Recurrence:
    n, labels = chain.n_states, strong_components(chain)
    own = labels[:n].repeat(np.diff(chain.offsets))
    closed = np.ones(n + 1, bool)
    closed[own[own != labels[chain.successor]]] = False
    labels = labels[:n]
    recurrent = closed[labels]

    def in_class_with(states: Mask) -> Mask:
        return recurrent & (np.bincount(labels[states], minlength=n + 1) > 0)[labels]

    earning, paying = in_class_with(chain.reward > 0), in_class_with(chain.reward < 0)
    mixed = earning & paying
    if mixed.any():
        balance = _balance_per_visit(chain, labels, mixed, progress)
        earning[mixed], paying[mixed] = balance > CANCELLING, balance < -CANCELLING
    return Recurrence(recurrent, earning, paying, mixed & ~earning & ~paying)


def stopped(chain: Model, states: Mask, rename: np.ndarray | None = None) -> Model:
    """The chain in which `states` end the episode for nothing."""
    return select(chain, np.where(states, STOP, np.arange(chain.n_states)), rename=rename)


def _balance_per_visit(chain: Model, labels: np.ndarray, states: Mask, progress: Progress) -> Floats:
    """For each of `states`, its class's reward over absolute reward, between visits to one member."""
    n = chain.n_states
    _, first, which = np.unique(labels[states], return_index=True, return_inverse=True)
    anchors = np.flatnonzero(states)[first]
    rename = np.arange(n + 1)
    rename[anchors] = n
    tour = stopped(chain, ~states, rename)
    total = chain_values(tour, 1.0, progress)[anchors]
    size = chain_values(tour.with_reward(abs(tour.reward)), 1.0, progress)[anchors]
    return (total / np.maximum(size, np.finfo(float).tiny))[which]
