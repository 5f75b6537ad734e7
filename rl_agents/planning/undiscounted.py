"""Optimal values at gamma = 1, where a cycle that pays nothing would let a greedy policy wander for ever."""

import numpy as np

from rl_agents.planning.bellman import advantages, largest
from rl_agents.planning.endless import CANCELLING
from rl_agents.planning.errors import CANCELS, EndlessRewardError
from rl_agents.planning.graphs import end_components, head_for
from rl_agents.planning.model import STOP, Floats, Indices, Mask, Model, running_total, select
from rl_agents.planning.proof import Proven, enclose
from rl_agents.planning.running import Progress
from rl_agents.planning.search import Search


def free_cycles(model: Model) -> tuple[np.ndarray, Mask]:
    """The end components that pay nothing. A policy can rest in one for ever, or cross it for free."""
    return end_components(model, model.reward == 0)


def solve_undiscounted(
    model: Model, sizes: Floats, tol: float, goal: float, progress: Progress, may_rest: bool = True
) -> tuple[Proven, int]:
    """Merge each free cycle into one state that can stop, and solve that. Also returns the iterations."""
    labels, inside = free_cycles(model)
    if not inside.any():
        return _solve_merged(model, sizes, tol, goal, progress)
    _, members, group = np.unique(labels, return_index=True, return_inverse=True)
    owners = model.owners()
    kept = np.flatnonzero(~inside & (model.reward > -np.inf))
    resting = np.unique(group[owners[inside]]) if may_rest else np.empty(0, np.int64)
    row_groups = np.concatenate([group[owners[kept]], resting])
    origin = np.append(kept, np.full(resting.size, STOP))[np.argsort(row_groups, kind="stable")]
    first_row = running_total(np.bincount(row_groups, minlength=members.size))
    del kept, row_groups, owners
    group = np.append(group, members.size)
    merged = select(model, origin, first_row, group)
    try:
        proven, iterations = _solve_merged(merged, sizes[origin] * (origin != STOP), tol, goal, progress)
    except EndlessRewardError as error:
        raise EndlessRewardError(members[error.state], error.verdict) from None

    exits = origin[proven.rows]
    exits = exits[exits != STOP]
    doors = model.owners()[exits]
    rows = head_for(model, inside, doors)
    rows[doors] = exits
    rows = np.where(rows < 0, first_allowed(model, inside), rows)
    return Proven(proven.V[group], rows, proven.bound), iterations


def prefer_ending(model: Model, rows: Indices, as_good: Mask) -> Indices:
    """The policy `rows`, changed to end the episode wherever it never would and `as_good` rows can."""
    allowed = np.zeros(model.reward.size, bool)
    allowed[rows] = True
    stuck = head_for(model, allowed, [model.n_states]) < 0
    if not stuck.any():
        return rows
    ending = head_for(model, allowed | (as_good & stuck[model.owners()]), [model.n_states])
    return np.where(ending < 0, rows, ending)


def first_allowed(model: Model, allowed: Mask) -> Indices:
    """Each state's first allowed row, or -1."""
    rows, candidates = np.full(model.n_states, -1), np.flatnonzero(allowed)
    states, first = np.unique(model.owners()[candidates], return_index=True)
    rows[states] = candidates[first]
    return rows


def _solve_merged(
    model: Model, sizes: Floats, tol: float, goal: float, progress: Progress
) -> tuple[Proven, int]:
    search = Search(model, 1.0, True, progress)
    V = search.run(goal)[0]
    try:
        return enclose(search, V, sizes, tol), search.iterations
    except EndlessRewardError:
        # The proof's margin made a cycle earn, so on its own it earns next to nothing, or a little.
        V = search.run(0.0)[0]
    advantage, _ = advantages(model, 1.0, V, sizes)
    _, cancelling = end_components(model, advantage >= -CANCELLING * largest(V))
    if not cancelling.any():
        return enclose(search, V, sizes, tol), search.iterations

    # Advantages make these cycles free. Circling for n steps adds V(first state) - V(last state), which
    # is no better than leaving unless some value on the cycle is negative.
    sizes = sizes + 2 * largest(V)
    rest, iterations = solve_undiscounted(
        model.with_reward(np.where(cancelling, 0.0, advantage)), sizes, tol / 2, 0.0, progress, may_rest=False
    )
    V, on_cycles = V + rest.V, model.owners()[cancelling]
    lowest = on_cycles[V[on_cycles].argmin()]
    if V[lowest] < -2 * rest.bound:
        raise EndlessRewardError(lowest, CANCELS)
    return Proven(V, rest.rows, 2 * rest.bound), search.iterations + iterations
