"""`solve`: optimal values with a proven error bound, by the fastest method that fits the problem."""

import math
from functools import partial

from rl_agents.planning.arguments import checked_count, checked_gamma, checked_tol
from rl_agents.planning.bellman import advantages
from rl_agents.planning.bounds import backup_rounding, contraction_bound, costly_steps, least_cost
from rl_agents.planning.errors import ConvergenceError, naming_states
from rl_agents.planning.horizon import backward_induction
from rl_agents.planning.model import Problem, prepare
from rl_agents.planning.progress import Progress
from rl_agents.planning.proof import Proven, enclose
from rl_agents.planning.results import Solution, greedy_solution
from rl_agents.planning.search import Search
from rl_agents.planning.undiscounted import Undiscounted, prefer_ending
from rl_envs import Model, as_mdp

SMALL_STATES = 512
"""Problems up to this size are solved to rounding whatever the tolerance, as that costs next to nothing."""


def solve(
    model: Model,
    gamma: float,
    *,
    tol: float = 1e-6,
    horizon: int | None = None,
    progress: bool | None = None,
) -> Solution:
    """The optimal values and policy of an environment or MDP, with `max |V - V*| <= error_bound <= tol`.

    With a `horizon`, the values are those with that many steps left; see `Solution.policy_at`.
    After two seconds a status line appears, if `progress` is True or, by default, if stderr is a terminal.

    Raises `UnboundedValueError` if a value is infinite or undefined at gamma = 1, and `ConvergenceError`
    if 64-bit floats cannot prove `tol`.
    """
    gamma, tol, horizon = checked_gamma(gamma), checked_tol(tol), checked_count(horizon, "horizon")
    problem = prepare(as_mdp(model))
    with Progress("solve", progress) as status:
        if horizon is None:
            return solve_problem(problem, gamma, tol, status)
        unlimited = partial(solve_problem, problem, gamma, tol / 4, status)
        return backward_induction(problem, gamma, tol, horizon, unlimited, status)


def solve_problem(problem: Problem, gamma: float, tol: float, progress: Progress) -> Solution:
    """Searches, and then proves a bound: from the last backup if that is enough, and otherwise by `enclose`."""
    model, sizes, size = problem.model, problem.sizes, problem.reward_size
    aim = 0.0 if model.n_states <= SMALL_STATES else tol
    with naming_states(problem.mdp):
        if gamma < 1:
            search = Search(model, gamma, problem.can_end, progress)
            step = search.run(0.8 * aim * (1 - gamma) / max(gamma, 1e-9), any_constant=True)[1]
            centre, spread = step.change.centred(problem.can_end)
            bound = contraction_bound(gamma, spread, backup_rounding(model, size, step.change))
            step.shift(centre * gamma / (1 - gamma))
        elif (cost := least_cost(model, size.largest)) > 1e-6 * size.largest:
            search = Search(model, gamma, problem.can_end, progress)
            step = search.run(aim * 1e-5)[1]
            residual = step.change.largest + backup_rounding(model, size, step.change)
            bound = residual * (1 + costly_steps(cost, size.largest, step.change.size, residual))
        else:
            undiscounted = Undiscounted(aim * 1e-5, progress)
            proven = undiscounted.solve(model, sizes, tol)
            return _solution(problem, gamma, proven, undiscounted.iterations)
        if bound <= tol:
            return greedy_solution(problem, gamma, step, bound, search.iterations)
        V = step.V
        del step
        return _solution(problem, gamma, enclose(search, V, sizes, tol), search.iterations)


def closest_solution(problem: Problem, gamma: float, tol: float, progress: Progress) -> Solution:
    """Within `tol` if floats can prove that, and otherwise about as close as they can."""
    try:
        return solve_problem(problem, gamma, tol, progress)
    except ConvergenceError as error:
        if error.bound == math.inf:
            raise
        return solve_problem(problem, gamma, 2 * error.bound, progress)


def _solution(problem: Problem, gamma: float, proven: Proven, iterations: int) -> Solution:
    model = problem.model
    proven.V[:-1][problem.mdp.terminal] = 0
    advantage, error = advantages(model, gamma, proven.V, problem.sizes)
    optimal = advantage + error >= -2 * proven.bound
    rows = prefer_ending(model, proven.rows, optimal) if gamma == 1 else proven.rows
    optimal[rows] = True
    V = proven.V[:-1]
    return Solution(
        problem.mdp,
        gamma,
        V,
        problem.table(advantage) + V[:, None],
        float(proven.bound),
        iterations,
        policy=problem.actions(rows),
        optimal_actions=problem.table(optimal),
    )
