"""Optimal values at gamma = 1, where a cycle that pays nothing would let a greedy policy wander for ever."""

import math
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from rl_agents.planning.solvers.bellman import advantages, largest
from rl_agents.planning.solvers.endless import CANCELLING, exact_values
from rl_agents.planning.solvers.errors import CANCELS, EARNS, ConvergenceError, EndlessRewardError, unproven
from rl_agents.planning.solvers.graphs import end_components, head_for, staying_inside, strong_components
from rl_agents.planning.solvers.model import (
    EPSILON,
    STOP,
    Floats,
    Indices,
    Mask,
    SparseModel,
    running_total,
    select,
)
from rl_agents.planning.solvers.progress import Progress
from rl_agents.planning.solvers.proof import ProvenOptimum, enclose
from rl_agents.planning.solvers.search import Search


class Merged(NamedTuple):
    """A model whose state `group[s]` stands for `s`, and whose row `r` was row `origin[r]`, or STOP."""

    model: SparseModel
    sizes: Floats
    group: Indices
    origin: Indices


class Undiscounted:
    """`sizes` is always the expected absolute reward of each row. Searches aim at the residual `goal`."""

    def __init__(self, goal: float, progress: Progress) -> None:
        self._goal, self._progress = goal, progress
        self.iterations = 0

    def solve(self, model: SparseModel, sizes: Floats, tol: float, may_rest: bool = True) -> ProvenOptimum:
        """Merge each free cycle into one state, which can stop if `may_rest`, and solve that."""
        labels, inside = free_cycles(model)
        if not inside.any():
            return self._solve_without_free_cycles(model, sizes, tol)
        merged = _merge(model, sizes, labels, inside, may_rest)
        try:
            proven = self._solve_without_free_cycles(merged.model, merged.sizes, tol)
        except EndlessRewardError as error:
            raise EndlessRewardError(int((merged.group == error.state).argmax()), error.verdict) from None
        exits = merged.origin[proven.rows]
        exits = exits[exits != STOP]
        doors = model.owners()[exits]
        rows = head_for(model, inside, doors)
        rows[doors] = exits
        rows = np.where(rows < 0, model.first_allowed(inside), rows)
        return ProvenOptimum(proven.V[merged.group], rows, proven.bound)

    def _solve_without_free_cycles(self, model: SparseModel, sizes: Floats, tol: float) -> ProvenOptimum:
        search = Search(model, 1.0, True, self._progress)
        try:
            V = search.run(self._goal)[0]
            with suppress(EndlessRewardError, ConvergenceError):
                if (ceiling := self._plateau_ceiling(model, sizes, V, tol)) is not None:
                    return enclose(search, V, sizes, tol, ceiling)
            with suppress(EndlessRewardError):
                return enclose(search, V, sizes, tol)
            # The proof's margin made a cycle earn, so on its own it earns next to nothing, or a little.
            V = search.run(0.0)[0]
            ceiling = self._cancelling_ceiling(model, sizes, V, tol)
            with suppress(EndlessRewardError):
                return enclose(search, V, sizes, tol, ceiling)
            raise unproven(math.inf, tol)
        finally:
            self.iterations += search.iterations

    def _plateau_ceiling(self, model: SparseModel, sizes: Floats, V: Floats, tol: float) -> Floats | None:
        """Values above the optimum, from merging each region that is free to cross and equal in value.

        On a large frozen lake one can linger in such a region for 1e20 steps, and no margin per step is
        small enough. Merging only adds moves, so it cannot lower a value.
        """
        free, flat = model.reward == 0, min(tol, 1e-6) / 1000
        if not free.any():
            return None
        expected_step = advantages(model, 1.0, V, np.zeros_like(sizes))[1] / model.rounding
        labels = strong_components(model, free & (expected_step <= flat))
        if labels.max() == model.n_states:
            return None
        merged = _merge(model, sizes, labels[:-1], staying_inside(model, labels, free), may_rest=False)
        proven = self.solve(merged.model, merged.sizes, tol / 4, may_rest=False)
        return proven.V[merged.group] + (proven.bound + 2 * EPSILON * largest(proven.V))

    def _cancelling_ceiling(self, model: SparseModel, sizes: Floats, V: Floats, tol: float) -> Floats | None:
        """The same where a cycle's gains and losses cancel: advantages in place of rewards make it free."""
        # No search sees a gain that comes rarely enough.
        if (earning := end_components(model, model.reward >= 0)[1] & (model.reward > 0)).any():
            raise EndlessRewardError(model.owners()[earning.argmax()], EARNS)
        advantage, error = advantages(model, 1.0, V, sizes)
        # Dropping a loss can only raise values. A gain must be as small as the rounding of its own terms.
        blur = error / model.rounding + largest(V) * _chance_to_move(model)
        is_level = (-CANCELLING * largest(V) <= advantage) & (advantage <= CANCELLING * blur)
        labels, cancelling = end_components(model, is_level)
        if not cancelling.any():
            return None
        self._refuse_hidden_gains(model, cancelling, largest(V) / 1e4)
        advantage[cancelling] = 0
        try:
            rest = self.solve(model.with_reward(advantage), sizes + 2 * largest(V), tol / 2, may_rest=False)
        except EndlessRewardError:  # Advantages are rounded, so it says nothing of the rewards.
            return None
        V, may_gain = V + rest.V, np.isin(labels, labels[model.owners()[cancelling & (model.reward > 0)]])
        # Circling earns V(first state) - V(last state): no better than leaving, unless a value is negative.
        if (is_negative := may_gain & (V[:-1] < -2 * rest.bound)).any():
            raise EndlessRewardError(int(is_negative.argmax()), CANCELS)
        return V + (rest.bound + 2 * EPSILON * largest(V))

    def _refuse_hidden_gains(self, model: SparseModel, rows: Mask, below: float) -> None:
        """Large values hide what tiny rewards add up to. So search those on their own, with leave to stop anywhere."""
        while True:
            rows = end_components(model, rows & (abs(model.reward) < below))[1]
            if not (model.reward[rows] > 0).any():
                return
            kept, below = np.flatnonzero(rows), largest(model.reward[rows]) / 100
            first = kept.searchsorted(model.first_row)
            alone = select(model, np.insert(kept, first[:-1], STOP), first + np.arange(first.size))
            Search(alone, 1.0, True, self._progress).run(CANCELLING * below)


def _chance_to_move(model: SparseModel) -> Floats:
    moves = model.successor != model.owners().repeat(np.diff(model.offsets))
    return np.add.reduceat(model.probability * moves, model.offsets[:-1])


def free_cycles(model: SparseModel) -> tuple[np.ndarray, Mask]:
    """The end components that pay nothing. A policy can rest in one for ever, or cross it for free."""
    return end_components(model, model.reward == 0)


def prefer_ending(model: SparseModel, rows: Indices, as_good: Mask, ends: Any = None) -> Indices:
    """The policy `rows`, changed to end the episode, or reach `ends`, where it never would and `as_good` rows can."""
    allowed, ends = np.zeros(model.reward.size, bool), [model.n_states] if ends is None else ends
    allowed[rows] = True
    stuck = head_for(model, allowed, ends) < 0
    if not stuck.any():
        return rows
    ending = head_for(model, allowed | (as_good & stuck[model.owners()]), ends)
    return np.where(ending < 0, rows, ending)


def ending_if_no_worse(
    model: SparseModel, sizes: Floats, best: ProvenOptimum, as_good: Mask, tol: float, progress: Progress
) -> ProvenOptimum:
    """`prefer_ending`, if its values bear it out: a loss too small to see in one step may be repeated for ages."""
    rows = prefer_ending(model, best.rows, as_good)
    if (rows == best.rows).all():
        return best
    with suppress(ConvergenceError, EndlessRewardError):
        V, bounds, _ = exact_values(select(model, rows), 1.0, sizes[rows], progress, guess=best.V)
        bound = max(best.bound, float((best.V - V + bounds).max()))
        if (best.V - V - bounds).max() <= best.bound and bound <= tol:
            return ProvenOptimum(best.V, rows, bound)
    return best


def resting_rows(model: SparseModel) -> Indices:
    """A row with which each state can go on for ever for nothing, or -1."""
    return model.first_allowed(free_cycles(model)[1])


def _merge(model: SparseModel, sizes: Floats, labels: np.ndarray, inside: Mask, may_rest: bool) -> Merged:
    """Make one state of those that share a label, without the rows that stay `inside` it."""
    # Groups keep the order of their first members, and with it any band that the model has.
    _, first, group = np.unique(labels, return_index=True, return_inverse=True)
    group = first.argsort().argsort()[group]
    owners, kept = model.owners(), np.flatnonzero(~inside & (model.reward > -np.inf))
    resting = np.unique(group[owners[inside]]) if may_rest else np.empty(0, np.int64)
    row_groups = np.concatenate([group[owners[kept]], resting])
    origin = np.append(kept, np.full(resting.size, STOP))[np.argsort(row_groups, kind="stable")]
    first_row = running_total(np.bincount(row_groups, minlength=first.size))
    group = np.append(group, first.size)
    return Merged(select(model, origin, first_row, group), sizes[origin] * (origin != STOP), group, origin)
