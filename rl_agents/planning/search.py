"""The search for optimal values. It proves nothing: its callers bound the error of what it returns.

It is policy iteration with the cheapest evaluation that works:

1. synchronous sweeps with extrapolation, while the states mix fast;
2. otherwise, unless the model is a narrow band, a march outward from the rewards;
3. then linear solves, with in-place sweeps in between.
"""

import math
from functools import cached_property

import numpy as np

from rl_agents.planning.bellman import Backup, backup, backup_chain, largest
from rl_agents.planning.endless import never_ends, recurrence
from rl_agents.planning.errors import EARNS, TRAPPED, EndlessRewardError
from rl_agents.planning.graphs import head_for
from rl_agents.planning.linear import chain_values
from rl_agents.planning.marching import March, outward_order
from rl_agents.planning.model import Floats, Indices, Model, select
from rl_agents.planning.running import Progress

TINY_STATES = 64
SLOW_MIXING = 0.8
"""Synchronous sweeps are given up when one leaves this share of the error."""
PLAIN_SOLVES = 10
PATIENCE = 8


class Search:
    """At gamma = 1 it looks among the policies that end, so zero-reward cycles must be merged first."""

    def __init__(self, model: Model, gamma: float, can_end: bool, progress: Progress) -> None:
        self.model, self.gamma, self.can_end, self.progress = model, gamma, can_end, progress
        self.iterations = 0
        if gamma == 1:
            self._ending_rows = head_for(model, model.reward > -np.inf, [model.n_states])
            if self._ending_rows.min() < 0:
                raise EndlessRewardError(int(self._ending_rows.argmin()), TRAPPED)

    def run(self, goal: float, reward: Floats | None = None, centred: bool = False) -> tuple[Floats, Backup]:
        """Values that their backup changes by at most `goal`, or as little as can be had, and that backup.

        `reward` replaces the model's. If `centred`, the change may have any constant added.
        """
        model = self.model if reward is None else self.model.with_reward(reward)
        V, step, done = self._mix(model, goal, centred)
        return (V, step) if done else self._solve(model, goal, V, step)

    def _back_up(self, model: Model, V: Floats, reuse: Backup | None) -> Backup:
        step = backup(model, self.gamma, V, reuse)
        self.iterations += 1
        self.progress.show("iteration {}, largest change {:.1e}", self.iterations, step.change)
        return step

    def _spread(self, low: float, high: float) -> float:
        """The part of a change that extrapolation cannot remove."""
        return max(high, -low) if self.can_end else (high - low) / 2

    def _mix(self, model: Model, goal: float, centred: bool) -> tuple[Floats, Backup, bool]:
        V, step, previous = np.zeros(model.n_states + 1), None, math.inf
        while True:
            step = self._back_up(model, V, step)
            spread = self._spread(step.low, step.high)
            if (spread if centred else step.change) <= goal:
                return V, step, True
            if model.n_states <= TINY_STATES or not spread < previous / 2:
                return V, step, False
            # Policies improve faster and faster, so each is worth evaluating better than the last.
            accuracy = max(goal / 2, spread * min(0.05, (spread / previous) ** 2 or 1))
            V[:], previous = step.V, spread
            if not self._relax(select(model, step.rows), V, step.V, spread, accuracy):
                return V, step, False

    def _relax(self, chain: Model, V: Floats, spare: Floats, spread: float, accuracy: float) -> bool:
        """Evaluate in `V` by synchronous sweeps. Returns whether they were fast enough."""
        old, new, allowed = V, spare, 1.5 * spread
        while True:
            low, high = backup_chain(chain, self.gamma, old, new)
            old, new = new, old
            spread, allowed = self._spread(low, high), allowed * SLOW_MIXING
            if spread <= accuracy or not spread < allowed:
                break
            allowed = min(allowed, 1.5 * spread)
        shift = 0.0 if self.can_end else (low + high) / 2 * self.gamma / (1 - self.gamma)
        np.add(old[:-1], shift, out=V[:-1])
        return spread <= accuracy

    def _solve(self, model: Model, goal: float, V: Floats, step: Backup) -> tuple[Floats, Backup]:
        march = None
        rows = self._ending_rows if self.gamma == 1 else step.rows.copy()
        if not self._is_narrow():
            march = March(model, self.gamma, self._order, self.progress)
            V = march.settle(self._pessimistic(model), goal / 4)
            step = self._back_up(model, V, step)

        least_change, highest_total, forcing, setbacks, solves = math.inf, -math.inf, 0.03, 0, 0
        while step.change > max(goal, noise := 2 * model.rounding * largest(V)) and setbacks < PATIENCE:
            if step.change < least_change / 2 or (solves > 1 and V.sum() > highest_total + noise * V.size):
                setbacks = 0
            else:
                setbacks, forcing = setbacks + 1, forcing / 10
            least_change = min(least_change, step.change)
            highest_total = max(highest_total, V.sum()) if solves else highest_total
            accuracy = max(goal / 2, forcing * step.change)

            rows = self._improved(model, rows, step, noise / 2)
            if march is None and solves == PLAIN_SOLVES:
                march = March(model, self.gamma, self._order, self.progress)
                V = march.settle(V, goal / 4)
            if march is not None and setbacks < 2:
                V = march.there_and_back(V)
                step = backup(model, self.gamma, V, step)
                rows = self._improved(model, rows, step, noise / 2)
            V = chain_values(select(model, rows), self.gamma, self.progress, V, accuracy)
            step, solves = self._back_up(model, V, step), solves + 1
        return V, step

    def _improved(self, model: Model, rows: Indices, step: Backup, noise: float) -> Indices:
        """The greedy policy, but with `rows` kept where they tie and where it would never end."""
        greedy = np.where(step.V[:-1] - step.Q[rows] > noise, step.rows, rows)
        if self.gamma < 1:
            return greedy
        chain = select(model, greedy)
        stuck = never_ends(chain)
        if stuck.any() and (earning := recurrence(chain, self.progress).earning).any():
            raise EndlessRewardError(int(earning.argmax()), EARNS)
        return np.where(stuck, rows, greedy)

    def _is_narrow(self) -> bool:
        """Whether, on a sample, states lead only to states with nearby numbers: elimination is then cheap."""
        model, n = self.model, self.model.n_states
        if n <= TINY_STATES:
            return True
        below = above = 1
        for s in (n // 2, n // 3, n // 7 * 5, n // 11 * 10, n // 13, n // 17 * 10):
            outcomes = slice(model.offsets[model.first_row[s]], model.offsets[model.first_row[s + 1]])
            targets = [target for target in model.successor[outcomes].tolist() if target < n]
            below, above = max(below, s - min(targets, default=s)), max(above, max(targets, default=s) - s)
        return below * above * n <= 8 * model.successor.size

    def _pessimistic(self, model: Model) -> Floats:
        """Low values, so that sweeps prefer the states that they have already reached."""
        worst = np.maximum.reduceat(model.reward, model.first_row[:-1]).min()
        steps = 1 / max(1 - self.gamma, 0.01 / model.n_states)
        V = np.full(model.n_states + 1, (min(worst, 0) if self.can_end else worst) * steps)
        V[-1] = 0
        return V

    @cached_property
    def _order(self) -> Indices:
        V = self._pessimistic(self.model)
        rise = (backup(self.model, self.gamma, V).V - V)[:-1]
        # No value flows out of states such as walls, which nothing leads to.
        entered = np.zeros(V.size, bool)
        entered[self.model.successor] = True
        return outward_order(self.model, np.where(entered[:-1], rise, rise.min()))
