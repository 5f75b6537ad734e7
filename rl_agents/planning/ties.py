"""How the textbook algorithms choose among actions that are as good, or seem so."""

import numpy as np

from rl_agents.planning.operators import Bellman
from rl_agents.planning.solvers.bellman import largest, near_best, row_maxima
from rl_agents.planning.solvers.bounds import backup_rounding
from rl_agents.planning.solvers.endless import never_ends
from rl_agents.planning.solvers.graphs import head_for
from rl_agents.planning.solvers.model import Floats, Indices, Mask, select
from rl_agents.planning.solvers.undiscounted import prefer_ending, resting_rows


def first_policy(bellman: Bellman) -> Indices:
    """Each state's first legal action or, at gamma = 1, a policy that comes to rest or to the end."""
    if bellman.gamma < 1:
        return bellman.mdp.legal.argmax(axis=1)
    model = bellman.prepared.model
    rests = resting_rows(model)
    rows = head_for(model, model.reward > -np.inf, np.append(np.flatnonzero(rests >= 0), model.n_states))
    return bellman.prepared.actions(np.where(rests >= 0, rests, rows))


def improved_policy(bellman: Bellman, policy: np.ndarray, V: Floats, Q: Floats) -> Indices:
    """The greedy policy, which keeps an action of `policy` unless another is better by more than rounding."""
    prepared, greedy = bellman.prepared, Q.argmax(axis=1)
    best = Q.take(prepared.rows(greedy))
    tie = 4 * rounding_of(bellman, V, best)
    if policy.ndim == 1:
        greedy = np.where(best - Q.take(prepared.rows(policy)) > tie, greedy, policy)
    elif bellman.gamma == 1:
        greedy = without_idling(bellman, greedy, V, Q, 0.0)
    if bellman.gamma < 1:
        return greedy
    # Resting for ever beats ending at a loss, though one step of it only ties.
    rests = resting_rows(prepared.model)
    return np.where((rests >= 0) & (best < -tie), prepared.actions(rests), greedy)


def without_idling(bellman: Bellman, policy: Indices, V: Floats, Q: Floats, bound: float) -> Indices:
    """At gamma = 1 a greedy action may only stand still.

    This ends the episode wherever actions that are as good can, and otherwise rests only where nothing is to be had.
    """
    model, rows = bellman.prepared.model, bellman.prepared.rows(policy)
    rests = resting_rows(model)
    for slack in 0.0, bound:  # Exact ties get the first chance.
        as_good = possibly_optimal(bellman, V, Q, slack).ravel()
        rows = prefer_ending(model, rows, as_good)
        resting = never_ends(select(model, rows)) & (rests >= 0) & (bound >= V)
        ends = np.append(np.flatnonzero(resting), model.n_states)
        rows = prefer_ending(model, np.where(resting, rests, rows), as_good, ends)
    return bellman.prepared.actions(rows)


def possibly_optimal(bellman: Bellman, V: Floats, Q: Floats, bound: float) -> Mask:
    """The actions that values within `bound` of the optimum cannot tell from the best."""
    best = row_maxima(Q)
    return near_best(Q, best, 2 * bound + 4 * rounding_of(bellman, V, best))


def rounding_of(bellman: Bellman, V: Floats, best: Floats) -> float:
    """The most by which rounding can have moved `best`, the backup of `V`."""
    return backup_rounding(
        bellman.prepared.model, bellman.prepared.reward_size, max(largest(V), largest(best))
    )
