"""`solve`: optimal values with a proven error bound, by the fastest method that fits the problem."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from rl_agents.planning.arguments import checked_count, checked_gamma, checked_tol
from rl_agents.planning.results import Solution
from rl_agents.planning.solvers.bellman import Backup, advantages, near_best
from rl_agents.planning.solvers.bounds import (
    TrueValues,
    backup_rounding,
    contraction_bound,
    costly_steps,
    least_cost,
)
from rl_agents.planning.solvers.errors import ConvergenceError, naming_states
from rl_agents.planning.solvers.horizon import backward_induction
from rl_agents.planning.solvers.model import PreparedMDP, prepare
from rl_agents.planning.solvers.progress import Progress
from rl_agents.planning.solvers.proof import ProvenOptimum, enclose
from rl_agents.planning.solvers.search import Search
from rl_agents.planning.solvers.undiscounted import Undiscounted, ending_if_no_worse
from rl_envs import Model, as_mdp

T = TypeVar("T")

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
    prepared = prepare(as_mdp(model))
    with Progress("solve", progress) as status:
        if horizon is None:
            return solve_prepared(prepared, gamma, tol, status)
        unlimited = partial(closest_optimum, prepared, gamma, status, tol / 4)
        step, bound, steps, schedule = backward_induction(prepared, gamma, tol, horizon, unlimited, status)
    return _greedy_solution(prepared, gamma, step, bound, steps, horizon=horizon, schedule=schedule)


def solve_prepared(prepared: PreparedMDP, gamma: float, tol: float, progress: Progress) -> Solution:
    """Searches, and then proves a bound: from the last backup if that is enough, and otherwise by `enclose`."""
    model, sizes, size = prepared.model, prepared.sizes, prepared.reward_size
    aim = 0.0 if model.n_states <= SMALL_STATES else tol
    with naming_states(prepared.mdp):
        if gamma < 1:
            search = Search(model, gamma, prepared.can_end, progress)
            step = search.run(0.8 * aim * (1 - gamma) / max(gamma, 1e-9), any_constant=True)[1]
            rounding = backup_rounding(model, size, step.change.extent)
            # Extrapolating mere rounding would blur values that are exact, such as a 0.
            centre, spread = step.change.centred(prepared.can_end or step.change.largest <= rounding / 2)
            bound = contraction_bound(gamma, spread, rounding)
            step.shift(centre * gamma / (1 - gamma))
        elif (cost := least_cost(model, size.largest)) > 1e-6 * size.largest:
            search = Search(model, gamma, prepared.can_end, progress)
            step = search.run(aim * 1e-5)[1]
            residual = step.change.largest + backup_rounding(model, size, step.change.extent)
            bound = residual * (1 + costly_steps(cost, size.largest, step.change.size, residual))
        else:
            undiscounted = Undiscounted(aim * 1e-5, progress)
            proven = undiscounted.solve(model, sizes, tol)
            return _solution(prepared, gamma, proven, undiscounted.iterations, tol, progress)
        if bound <= tol:
            return _greedy_solution(prepared, gamma, step, bound, search.iterations)
        V = step.V
        del step
        return _solution(prepared, gamma, enclose(search, V, sizes, tol), search.iterations, tol, progress)


def closest(solve_to: Callable[[float], T], tol: float) -> T:
    """Within `tol` if floats can prove that, and otherwise about as close as they can."""
    try:
        return solve_to(tol)
    except ConvergenceError as error:
        if error.bound == math.inf:
            raise
        return solve_to(2 * error.bound)


def closest_optimum(prepared: PreparedMDP, gamma: float, progress: Progress, tol: float) -> TrueValues:
    best = closest(lambda tol: solve_prepared(prepared, gamma, tol, progress), tol)
    return TrueValues(best.V, best.error_bound)


def _greedy_solution(
    prepared: PreparedMDP, gamma: float, step: Backup, bound: float, iterations: int, **extras: Any
) -> Solution:
    """The solution given by a backup whose values, `Q` too, are within `bound` of the optimum."""
    V, Q = step.V[:-1], prepared.table(step.Q)
    extras |= {"policy": prepared.actions(step.rows), "optimal_actions": near_best(Q, V, 2 * bound)}
    return Solution(prepared.mdp, gamma, V, Q, float(bound), iterations, **extras)


def _solution(
    prepared: PreparedMDP,
    gamma: float,
    proven: ProvenOptimum,
    iterations: int,
    tol: float,
    progress: Progress,
) -> Solution:
    model = prepared.model
    proven.V[:-1][prepared.mdp.terminal] = 0
    advantage, error = advantages(model, gamma, proven.V, prepared.sizes)
    optimal = advantage + error >= -2 * proven.bound
    if gamma == 1:
        proven = ending_if_no_worse(model, prepared.sizes, proven, optimal, tol, progress)
    optimal[proven.rows] = True
    V = proven.V[:-1]
    return Solution(
        prepared.mdp,
        gamma,
        V,
        prepared.table(advantage) + V[:, None],
        float(proven.bound),
        iterations,
        policy=prepared.actions(proven.rows),
        optimal_actions=prepared.table(optimal),
    )
