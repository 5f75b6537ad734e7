"""`solve`: optimal values with a proven error bound, by the fastest method that fits the problem."""

from functools import partial

import gymnasium as gym

from rl_agents.planning.arguments import checked_count, checked_gamma, checked_mdp, checked_tol
from rl_agents.planning.bellman import advantages
from rl_agents.planning.errors import naming_states
from rl_agents.planning.induction import backward_induction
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
        unlimited = partial(solve_problem, problem, gamma, tol / 4, status)
        return backward_induction(problem, gamma, tol, horizon, unlimited, status)


def solve_problem(problem: Problem, gamma: float, tol: float, progress: Progress) -> Solution:
    model = problem.model
    aim = 0.0 if model.n_states <= SMALL_STATES else tol
    if gamma == 1:
        sizes, undiscounted = problem.reward_sizes(), Undiscounted(aim * 1e-5, progress)
        with naming_states(problem.mdp):
            proven, iterations = undiscounted.solve(model, sizes, tol), undiscounted.iterations
    else:
        search = Search(model, gamma, problem.can_end, progress)
        V, step = search.run(0.8 * aim * (1 - gamma) / max(gamma, 1e-9), any_constant=True)
        centre, spread = step.centred(problem.can_end)
        bound = contraction_bound(gamma, spread, backup_rounding(problem, V) + 4 * EPSILON * step.change)
        step.shift(centre * gamma / (1 - gamma))
        if bound <= tol:
            return greedy_solution(problem, gamma, step, bound, search.iterations)
        V, sizes = step.V, problem.reward_sizes()
        del step
        proven, iterations = enclose(search, V, sizes, tol), search.iterations

    proven.V[:-1][problem.mdp.terminal] = 0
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
