"""Optimal values and policies with a limited number of steps left, by backward induction."""

import math
from collections.abc import Callable

import numpy as np

from rl_agents.planning.bellman import backup, first_backup, largest
from rl_agents.planning.errors import ConvergenceError, UnboundedValueError, unproven
from rl_agents.planning.horizon import discounted_steps
from rl_agents.planning.model import Floats, Problem
from rl_agents.planning.proof import backup_rounding
from rl_agents.planning.results import PolicySchedule, Solution, greedy_solution
from rl_agents.planning.running import Progress


def backward_induction(
    problem: Problem,
    gamma: float,
    tol: float,
    horizon: int,
    unlimited: Callable[[], Solution],
    progress: Progress,
) -> Solution:
    """Stops early once the remaining steps can only add a known constant. `unlimited` solves without a horizon."""
    model = problem.model
    if horizon == 0:
        step = first_backup(model.with_reward(np.where(model.reward > -np.inf, 0, -np.inf)))
        return greedy_solution(problem, gamma, step, 0.0, 0, horizon=0)

    V, step = np.zeros(model.n_states + 1), first_backup(model)
    schedule, error, may_settle = PolicySchedule(problem.actions(step.rows)), 0.0, True
    for steps in range(1, horizon + 1):
        rounding, remaining = backup_rounding(problem, V), discounted_steps(gamma, horizon - steps)
        error = gamma * error + rounding
        centre, spread = step.centred(problem.can_end)
        shift, bound = centre * remaining, error + (spread + 2 * rounding) * remaining
        if bound <= tol / 1000 or (bound <= tol and (spread <= rounding or steps == horizon)):
            break
        if spread <= rounding and may_settle:
            # Rounding, times all the steps left, can hide that the values have reached their limit.
            may_settle, shift, bound = False, 0.0, error + 2 * _distance_to_limit(unlimited, step.V, error)
            if bound <= tol:
                break
        if error > tol or (spread <= rounding and error + rounding * remaining > tol and gamma == 1):
            raise unproven(error + 3 * rounding * remaining, tol)

        V[:] = step.V
        step = backup(model, gamma, V, step)
        # An action is kept while it ties, so the policy does not put off what it could do now.
        current = step.Q[model.first_row[:-1] + schedule.latest]
        beaten = np.flatnonzero(step.V[:-1] - current > model.rounding * abs(current))
        schedule.change(steps + 1, beaten, step.rows[beaten] - model.first_row[beaten])
        progress.show("step {} of {}", steps, horizon)

    step.shift(shift)
    step.rows[:] = model.first_row[:-1] + schedule.latest
    return greedy_solution(problem, gamma, step, bound, steps, horizon=horizon, schedule=schedule)


def _distance_to_limit(unlimited: Callable[[], Solution], V: Floats, error: float) -> float:
    """From the values that `V` is within `error` of, to those without a horizon. No backup can increase it."""
    try:
        limit = unlimited()
    except (UnboundedValueError, ConvergenceError):
        return math.inf
    return largest(limit.V - V[:-1]) + limit.error_bound + error
