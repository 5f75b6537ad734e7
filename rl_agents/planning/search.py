"""The search for optimal values. It proves nothing: its callers bound the error of what it returns.

It is policy iteration, begun in the way that suits the shape of the problem:

- where states mix fast, policies are evaluated by a few synchronous sweeps, with extrapolation;
- where value has far to travel, a march outward from the rewards does most or all of the work;
- whatever is left, and narrow bands such as queues from the start, gets linear solves.
"""

import math

import numpy as np

from rl_agents.planning.bellman import Backup, backup, backup_chain, centred, first_backup, largest
from rl_agents.planning.endless import never_ends, recurrence
from rl_agents.planning.errors import EARNS, TRAPPED, EndlessRewardError
from rl_agents.planning.graphs import head_for
from rl_agents.planning.linear import chain_values
from rl_agents.planning.marching import March
from rl_agents.planning.model import Floats, Indices, Model, reselect, select
from rl_agents.planning.running import Progress
from rl_agents.planning.shape import SHORT_SIGHTED, Shape, pays_everywhere, shape_of

SLOW_MIXING = 0.8
"""Synchronous sweeps are given up when each leaves this share of the error."""
SWEEPS_PER_POLICY = 24
SOLVES_BEFORE_MARCHING = 10
PATIENCE = 12


class Search:
    """At gamma = 1 it looks among the policies that end, so zero-reward cycles must be merged first."""

    def __init__(self, model: Model, gamma: float, can_end: bool, progress: Progress) -> None:
        self.model, self.gamma, self.can_end, self.progress = model, gamma, can_end, progress
        self.iterations = 0
        self._shape = shape_of(model, gamma)
        self._rise: Floats | None = None
        self._rows: Indices | None = None
        self._resumed = False
        if gamma == 1:
            self._rows = head_for(model, model.reward > -np.inf, [model.n_states])
            if self._rows.min() < 0:
                raise EndlessRewardError(int(self._rows.argmin()), TRAPPED)

    def run(
        self, goal: float, reward: Floats | None = None, any_constant: bool = False
    ) -> tuple[Floats, Backup]:
        """Values that their backup changes by at most `goal`, or as little as can be had, and that backup.

        `reward` replaces the model's. If `any_constant`, the change may have any constant added.
        """
        model = self.model if reward is None else self.model.with_reward(reward)
        V, step, march = np.zeros(model.n_states + 1), first_backup(model), None
        if self._shape is Shape.MIXING:
            step, done = self._mix(model, V, step, goal, any_constant)
            if done:
                return V, step
        elif self._shape is Shape.SPREAD_OUT:
            # From low values, sweeps prefer the states that they have already reached.
            worst = min(step.low, 0) if self.can_end else step.low
            V[:-1] = worst / max(1 - self.gamma, 0.01 / model.n_states)
            march = self._march(model, V, step, goal)
            step = self._back_up(model, V, step)
            if model.reward.size == model.n_states:
                march = None  # With one policy only, no more sweeps are needed, but their memory is.
        return self._solve(model, V, step, goal, march)

    def _back_up(self, model: Model, V: Floats, reuse: Backup) -> Backup:
        step = backup(model, self.gamma, V, reuse)
        self.iterations += 1
        self.progress.show("iteration {}, largest change {:.1e}", self.iterations, step.change)
        return step

    def _mix(
        self, model: Model, V: Floats, step: Backup, goal: float, any_constant: bool
    ) -> tuple[Backup, bool]:
        """Modified policy iteration on `V`, for as long as it is fast. Also returns whether it finished."""
        chain, rows, previous, allowed = None, step.rows, math.inf, math.inf
        while (spread := step.centred(self.can_end)[1]) > goal or (step.change > goal and not any_constant):
            if not spread < allowed:
                return step, False
            chain = select(model, step.rows) if chain is None else reselect(model, step.rows, chain, rows)
            # Policies improve faster and faster, so each is worth evaluating better than the last.
            accuracy = max(goal, spread * min(0.3, 3 * (spread / previous) ** 3 or 1))
            V[:], rows, previous, allowed = (
                step.V,
                step.rows.copy(),
                spread,
                min(allowed * SLOW_MIXING, 4 * spread),
            )
            self._relax(chain, V, step.V, spread, accuracy)
            step = self._back_up(model, V, step)
        return step, True

    def _relax(self, chain: Model, V: Floats, spare: Floats, spread: float, accuracy: float) -> None:
        """Evaluate in `V` by synchronous sweeps, for as long as they are fast."""
        old, new, allowed = V, spare, 2 * spread
        slow = max(SLOW_MIXING, self.gamma) if self.gamma <= SHORT_SIGHTED else SLOW_MIXING
        for _ in range(SWEEPS_PER_POLICY):
            centre, spread = centred(*backup_chain(chain, self.gamma, old, new), self.can_end)
            old, new, allowed = new, old, allowed * slow
            if spread <= accuracy or not spread < allowed:
                break
            allowed = min(allowed, 4 * spread)
        np.add(old[:-1], centre and centre * self.gamma / (1 - self.gamma), out=V[:-1])

    def _march(self, model: Model, V: Floats, spare: Backup, goal: float) -> March:
        if self._rise is None:
            # Later runs only correct the first, and their value flows the same way.
            self._rise = backup(model, self.gamma, V, spare).V[:-1] - V[:-1]
        march = March(model, self.gamma, self._rise, self.progress)
        march.settle(
            V, goal, patient=self._shape is not Shape.MIXING and (self.can_end or not pays_everywhere(model))
        )
        return march

    def _solve(
        self, model: Model, V: Floats, step: Backup, goal: float, march: March | None
    ) -> tuple[Floats, Backup]:
        """Policy iteration with linear solves, which get more exact whenever an iteration gains nothing."""
        # A later run corrects an earlier one, whose policy is then a better start than the greedy one.
        resumed, rows = self._resumed, step.rows.copy() if self._rows is None else self._rows
        least_change, last_total, forcing, setbacks, solves = math.inf, -math.inf, 0.01, 0, 0
        while step.change > goal and setbacks < PATIENCE:
            noise, total = model.rounding * largest(V), V.sum()
            if step.change <= 2 * noise:
                break
            gained = step.change < least_change / 2 or total > last_total + 2 * noise * V.size
            if not gained:
                setbacks, forcing = setbacks + 1, forcing / 30
            least_change, last_total = min(least_change, step.change), total if solves else -math.inf
            # Without discounting, chasing tiny gains leads to policies that take for ever.
            accuracy, tie = forcing * step.change, max(noise, goal / 4 * (self.gamma == 1))

            if solves or not resumed:
                rows = self._improved(model, rows, step, tie)
                if march is None and solves == SOLVES_BEFORE_MARCHING:
                    march = self._march(model, V, step, goal)
                    step = backup(model, self.gamma, V, step)
                if march is not None and gained:
                    march.there_and_back(V)
                    step = backup(model, self.gamma, V, step)
                    if step.change <= goal:
                        break
                    rows = self._improved(model, rows, step, tie)
            chain = select(model, rows)
            # An error per step as large as the rewards could make any policy look good.
            accuracy = max(goal / 2, min(accuracy, abs(chain.reward).sum() / rows.size / 20))
            V = chain_values(chain, self.gamma, self.progress, V, accuracy, self._shape)
            del chain
            step, solves = self._back_up(model, V, step), solves + 1
        if solves:
            self._rows, self._resumed = rows, True
        return V, step

    def _improved(self, model: Model, rows: Indices, step: Backup, tie: float) -> Indices:
        """The greedy policy, but with `rows` kept where they tie and where it would never end."""
        greedy = np.where(step.V[:-1] - step.Q[rows] > tie, step.rows, rows)
        if self.gamma < 1:
            return greedy
        chain = select(model, greedy)
        stuck = never_ends(chain)
        if stuck.any() and (earning := recurrence(chain, self.progress).earning).any():
            raise EndlessRewardError(int(earning.argmax()), EARNS)
        return np.where(stuck, rows, greedy)
