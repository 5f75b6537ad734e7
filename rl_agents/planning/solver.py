"""`solve`: optimal values with a proven error bound, by the fastest method that fits the problem."""

import math

import gymnasium as gym
import numpy as np

from rl_agents.planning.arguments import checked_count, checked_gamma, checked_mdp, checked_tol
from rl_agents.planning.bellman import advantages, backup, largest
from rl_agents.planning.errors import ConvergenceError, UnboundedValueError, naming_states, unproven
from rl_agents.planning.horizon import PolicySchedule, discounted_steps
from rl_agents.planning.model import EPSILON, Problem, prepare
from rl_agents.planning.proof import backup_rounding, contraction_bound, enclose
from rl_agents.planning.results import Solution, greedy_solution
from rl_agents.planning.running import Progress
from rl_agents.planning.search import Search
from rl_agents.planning.undiscounted import Undiscounted, prefer_ending
from rl_envs import MDP

SMALL_STATES = 512
"""Problems up to this size are solved to rounding whatever the tolerance, as that costs next to nothing."""


def solve(
    model: MDP | gym.Env,
    gamma: float,
    *,
    tol: float = 1e-6,
    horizon: int | None = None,
    progress: bool = True,
) -> Solution:
    """The optimal values and policy of an environment or MDP, with `max |V - V*| <= error_bound <= tol`.

    With a `horizon`, the values are those with that many steps left; see `Solution.policy_at`.
    `progress` shows a status line once the work has lasted two seconds.

    Raises `UnboundedValueError` if a value is infinite or undefined at gamma = 1, and `ConvergenceError`
    if 64-bit floats cannot prove `tol`.
    """
    gamma, tol, horizon = checked_gamma(gamma), checked_tol(tol), checked_count(horizon, "horizon")
    problem = prepare(checked_mdp(model))
    with Progress("solve", progress) as status:
        if horizon is None:
            return solve_problem(problem, gamma, tol, status)
        return _backward_induction(problem, gamma, tol, horizon, status)


def solve_problem(problem: Problem, gamma: float, tol: float, progress: Progress) -> Solution:
    model = problem.model
    aim = 0.0 if model.n_states <= SMALL_STATES else tol
    if gamma == 1:
        sizes, undiscounted = problem.reward_sizes(), Undiscounted(aim * 1e-5, progress)
        with naming_states(problem.mdp):
            proven, iterations = undiscounted.solve(model, sizes, tol), undiscounted.iterations
    else:
        search = Search(model, gamma, problem.can_end, progress)
        V, step = search.run(0.8 * aim * (1 - gamma) / max(gamma, 1e-9), centred=True)
        # If episodes never end, adding a constant to every value centres the change on 0 (MacQueen).
        centre = 0.0 if problem.can_end else (step.low + step.high) / 2
        shift = centre * gamma / (1 - gamma)
        rounding = backup_rounding(problem, V) + 4 * EPSILON * step.change
        bound = contraction_bound(gamma, max(step.high - centre, centre - step.low), rounding)
        if shift:
            step.V[:-1] += shift
            step.Q[:] += shift
        if bound <= tol:
            return greedy_solution(problem, gamma, step, bound, search.iterations)
        V, sizes = step.V, problem.reward_sizes()
        del step
        proven, iterations = enclose(search, V, sizes, tol), search.iterations

    advantage, error = advantages(model, gamma, proven.V, sizes)
    optimal = advantage + error >= -2 * proven.bound
    rows = prefer_ending(model, proven.rows, optimal) if gamma == 1 else proven.rows
    optimal[rows] = True
    V = proven.V[:-1]
    return Solution(
        problem.mdp,
        gamma,
        V,
        problem.table(advantage) + V[:, None],
        proven.bound,
        iterations,
        policy=problem.actions(rows),
        optimal_actions=problem.table(optimal),
    )


def _backward_induction(
    problem: Problem, gamma: float, tol: float, horizon: int, progress: Progress
) -> Solution:
    """Stops early once the remaining steps can do no more than add a known constant."""
    model = problem.model
    V = np.zeros(model.n_states + 1)
    step = backup(
        model if horizon else model.with_reward(np.where(model.reward > -np.inf, 0, -np.inf)), gamma, V
    )
    schedule = PolicySchedule(problem.actions(step.rows))
    steps, error, bound, shift, limit = min(horizon, 1), 0.0, 0.0, 0.0, None
    while horizon:
        rounding = backup_rounding(problem, V)
        error = gamma * error + rounding
        centre = 0.0 if problem.can_end else (step.low + step.high) / 2
        spread, remaining = (
            max(step.high - centre, centre - step.low),
            discounted_steps(gamma, horizon - steps),
        )
        shift, bound = centre * remaining, error + (spread + 2 * rounding) * remaining
        if steps == horizon or (bound <= tol and (spread <= rounding or bound <= tol / 1000)):
            break
        if spread <= rounding and remaining * rounding > tol / 4:
            # Rounding, multiplied by all the steps left, hides that the values have settled.
            limit = _distance_to_limit(problem, gamma, step.V, tol, progress) if limit is None else limit
            if error + 2 * limit <= tol:
                shift, bound = 0.0, error + 2 * limit
                break
        if error > tol or (
            spread <= rounding and limit is not None and (horizon - steps) * rounding > 8 * tol
        ):
            raise unproven(bound, tol)
        V[:], steps = step.V, steps + 1
        step = backup(model, gamma, V, step)
        # An action is kept while it ties, so the policy does not put off what it could do now.
        current = step.Q[model.first_row[:-1] + schedule.latest]
        beaten = np.flatnonzero(step.V[:-1] - current > model.rounding * abs(current))
        schedule.change(steps, beaten, step.rows[beaten] - model.first_row[beaten])
        progress.show("step {} of {}", steps, horizon)
    if bound > tol:
        raise unproven(bound, tol)
    step.V[:-1] += shift
    step.Q[:] += shift
    step.rows[:] = model.first_row[:-1] + schedule.latest
    return greedy_solution(problem, gamma, step, bound, steps, horizon=horizon, schedule=schedule)


def _distance_to_limit(
    problem: Problem, gamma: float, V: np.ndarray, tol: float, progress: Progress
) -> float:
    """From `V` to the optimal values without a horizon. No backup can increase it."""
    try:
        limit = solve_problem(problem, gamma, tol / 4, progress)
    except (UnboundedValueError, ConvergenceError):
        return math.inf
    return largest(limit.V - V[:-1]) + limit.error_bound
