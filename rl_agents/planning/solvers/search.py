"""The search for optimal values. It proves nothing: its callers bound the error of what it returns.

It is policy iteration in three stages, each of which is skipped or given up where it does not pay:

1. where states mix fast, policies are evaluated by a few sweeps, with extrapolation;
2. where value has far to travel, sweeps outward from the rewards do most or all of the work;
3. whatever is left, and narrow bands such as queues from the start, gets linear solves.
"""

import math

import numpy as np

from rl_agents.planning.solvers.bellman import Backup, backup, first_backup, sweep, there_and_back
from rl_agents.planning.solvers.endless import never_ends, recurrence
from rl_agents.planning.solvers.errors import EARNS, TRAPPED, EndlessRewardError
from rl_agents.planning.solvers.graphs import head_for
from rl_agents.planning.solvers.linear import chain_values
from rl_agents.planning.solvers.model import Floats, Indices, SparseModel, select
from rl_agents.planning.solvers.outward import OutwardSweeps, lowest_value
from rl_agents.planning.solvers.progress import Progress
from rl_agents.planning.solvers.shape import Shape, pays_everywhere, shape_of

SWEEPS_PER_POLICY = {Shape.MIXING: 24, Shape.SPREAD_OUT: 6}
FIRST_SWEEPS = 3
"""Before linear solves, these cost less than the poor policies that they skip."""
HEAD_START = 8
"""The first stage is given up once it is this far behind halving the error with each policy."""
SOLVES_BEFORE_SWEEPING = 10
PATIENCE = 12


class Search:
    """At gamma = 1 it looks among the policies that end, so zero-reward cycles must be merged first."""

    def __init__(self, model: SparseModel, gamma: float, can_end: bool, progress: Progress) -> None:
        self.model, self.gamma, self.can_end, self.progress = model, gamma, can_end, progress
        self.iterations = 0
        self._shape = shape_of(model, gamma)
        self._rise: Floats | None = None
        self._rows: Indices | None = None
        self._resumed = False
        if gamma == 1:
            self._rows = head_for(model, model.reward > -np.inf, [model.n_states])
            if self._rows[trapped := self._rows.argmin()] < 0:
                raise EndlessRewardError(int(trapped), TRAPPED)

    def run(
        self, goal: float, reward: Floats | None = None, any_constant: bool = False
    ) -> tuple[Floats, Backup]:
        """Values that their backup changes by at most `goal`, or as little as can be had, and that backup.

        `reward` replaces the model's. If `any_constant`, the change may have any constant added.
        """
        model = self.model if reward is None else self.model.with_reward(reward)
        V, step, outward = np.zeros(model.n_states + 1), first_backup(model), None
        worst = min(step.change.low, 0) if self.can_end else step.change.low
        floor = lowest_value(model, self.gamma, worst)
        if self._shape is Shape.MIXING and self.can_end:
            V[:-1] = floor
            there_and_back(model, self.gamma, V)
            step = self._back_up(model, V, step)
        # Restarts make even a spread-out model mix, and where nothing ends, extrapolation may finish at once.
        if self._shape is Shape.MIXING or (self._shape is Shape.SPREAD_OUT and not self.can_end):
            step, done = self._mix(model, V, step, goal, any_constant)
            if done:
                return V, step
        if self._shape is Shape.SPREAD_OUT:
            V[:-1] = floor
            has_goal = not pays_everywhere(model) or (self.can_end and worst < 0)
            outward = self._sweep_outward(model, V, step, goal, patient=has_goal)
            step = self._back_up(model, V, step)
        if self._shape is Shape.NARROW and self._rows is None:
            V, step = self._look_ahead(model, step)
        return self._solve(model, V, step, goal, outward)

    def _back_up(self, model: SparseModel, V: Floats, reuse: Backup | None) -> Backup:
        step = backup(model, self.gamma, V, reuse)
        self.iterations += 1
        self.progress.show("iteration {}, largest change {:.1e}", self.iterations, step.change.largest)
        return step

    def _look_ahead(self, model: SparseModel, first: Backup) -> tuple[Floats, Backup]:
        """A few sweeps from the `first` backup, unless one more step of foresight changes no action."""
        step = backup(model, self.gamma, first.V)
        if step.rows.tobytes() == first.rows.tobytes():
            return first.V, step
        V, spare = step.V, first.V
        for _ in range(FIRST_SWEEPS):
            sweep(model, self.gamma, V, spare)
            V, spare = spare, V
        return V, self._back_up(model, V, None)

    def _mix(
        self, model: SparseModel, V: Floats, step: Backup, goal: float, any_constant: bool
    ) -> tuple[Backup, bool]:
        """Modified policy iteration on `V`, for as long as it is fast. Also returns whether it finished."""
        previous, allowed = math.inf, 0.0
        while True:
            spread = step.change.centred(self.can_end or not any_constant)[1]
            aim = max(goal, model.rounding * step.change.size)
            allowed = allowed / 2 or HEAD_START * spread
            if spread <= aim or not spread < allowed:
                return step, spread <= aim
            # Policies improve faster and faster, so each is worth evaluating better than the last.
            accuracy = max(
                aim / 2, spread * min(0.02 if self.can_end else 0.3, 3 * (spread / previous) ** 3 or 1)
            )
            V[:], previous = step.V, spread
            self._relax(select(model, step.rows), V, step.V, accuracy)
            if self.can_end:
                there_and_back(model, self.gamma, V)
            step = self._back_up(model, V, step)

    def _relax(self, chain: SparseModel, V: Floats, spare: Floats, accuracy: float) -> None:
        """Evaluate in `V` by a limited number of sweeps."""
        values = V
        for _ in range(SWEEPS_PER_POLICY[self._shape]):
            centre, spread = sweep(chain, self.gamma, values, spare).centred(self.can_end)
            values, spare = spare, values
            if spread <= accuracy:
                break
        np.add(values[:-1], centre and centre * self.gamma / (1 - self.gamma), out=V[:-1])

    def _sweep_outward(
        self, model: SparseModel, V: Floats, spare: Backup, goal: float, patient: bool
    ) -> OutwardSweeps:
        if self._rise is None:
            # Later runs only correct the first, and their value flows the same way.
            self._rise = backup(model, self.gamma, V, spare).V[:-1] - V[:-1]
        outward = OutwardSweeps(model, self.gamma, self._rise, self.progress)
        outward.settle(V, goal, patient)
        return outward

    def _solve(
        self, model: SparseModel, V: Floats, step: Backup, goal: float, outward: OutwardSweeps | None
    ) -> tuple[Floats, Backup]:
        """Policy iteration with linear solves, which get more exact whenever an iteration gains nothing."""
        # A later run corrects an earlier one, whose policy is then a better start than the greedy one.
        resumed, rows = self._resumed, step.rows.copy() if self._rows is None else self._rows
        least_change, last_total, forcing, setbacks, solves = math.inf, -math.inf, 0.01, 0, 0
        solved, is_new_policy = b"", True
        while (change := step.change.largest) > goal and setbacks < PATIENCE:
            noise, total = model.rounding * step.change.size, V.sum() if solves else -math.inf
            if change <= 2 * noise:
                break
            # Near rounding, or under one policy, values can creep upward for ever without being better.
            rose = is_new_policy and change > 100 * noise and total > last_total + 2 * noise * V.size
            gained = change < least_change / 2 or rose
            if not gained:
                setbacks, forcing = setbacks + 1, forcing / 30
            least_change, last_total = min(least_change, change), total
            # Without discounting, chasing tiny gains leads to policies that take for ever.
            accuracy, tie = forcing * change, max(noise, goal / 4 * (self.gamma == 1))

            if solves or not resumed:
                if solves or self._rows is not None:
                    rows = self._improved(model, rows, step, tie)
                if outward is None and solves == SOLVES_BEFORE_SWEEPING:
                    outward = self._sweep_outward(model, V, step, goal, patient=self._shape is Shape.NARROW)
                    step = backup(model, self.gamma, V, step)
                if outward is not None and gained:
                    outward.there_and_back(V, times=1 if self._shape is Shape.MIXING else 12)
                    step = backup(model, self.gamma, V, step)
                    if step.change.largest <= goal:
                        break
                    rows = self._improved(model, rows, step, tie)
            is_new_policy, solved = rows.tobytes() != solved, rows.tobytes()
            chain = select(model, rows)
            # An error per step as large as the rewards could make any policy look good.
            accuracy = max(goal / 2, min(accuracy, abs(chain.reward).sum() / rows.size / 20))
            V = chain_values(chain, self.gamma, self.progress, V, accuracy)
            del chain
            step, solves = self._back_up(model, V, step), solves + 1
        if solves:
            self._rows, self._resumed = rows, True
        return V, step

    def _improved(self, model: SparseModel, rows: Indices, step: Backup, tie: float) -> Indices:
        """The greedy policy, but with `rows` kept where they tie and where it would never end."""
        greedy = step.improve(rows, tie)
        if self.gamma < 1 or greedy.tobytes() == rows.tobytes():
            return greedy
        chain = select(model, greedy)
        stuck = never_ends(chain)
        if stuck.any() and (earning := recurrence(chain, self.progress).earning).any():
            raise EndlessRewardError(int(earning.argmax()), EARNS)
        return np.where(stuck, rows, greedy)
