"""The textbook loop that value iteration and iterative policy evaluation share."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rl_agents.planning.bellman import largest, sweep
from rl_agents.planning.bounds import backup_rounding, contraction_bound
from rl_agents.planning.errors import ConvergenceError, unproven
from rl_agents.planning.kernels import sweeps_per_call
from rl_agents.planning.model import Floats, RewardSize, SparseModel
from rl_agents.planning.progress import Progress


class Limit(NamedTuple):
    """The true values, to within `bound`. At gamma = 1 the size of a change says nothing of the error."""

    V: Floats
    bound: float

    def distance(self, V: Floats) -> float:
        return largest(self.V - V[:-1]) + self.bound


class Swept(NamedTuple):
    V: Floats
    error_bound: float
    iterations: int
    converged: bool


def sweep_until_converged(
    model: SparseModel,
    gamma: float,
    V: Floats,
    *,
    in_place: bool,
    tol: float,
    max_iterations: int | None,
    reward_size: RewardSize,
    find_limit: Callable[[], Limit],
    record: Callable[[Floats, float, float], None] | None,
    progress: Progress,
) -> Swept:
    """Repeat `V(s) <- max over a of R(s, a) + gamma * sum over s' of p(s' | s, a) V(s')`.

    `record(V, change, error_bound)` is given the start values and those after each sweep. The error is
    measured against `find_limit()` at gamma = 1, and where rounding would hide it.
    """
    spare = V if in_place else V.copy()
    enough = tol * (1 - gamma) / gamma if 0 < gamma < 1 else tol if gamma else math.inf
    # The error may stand still while values cross the states, but no longer.
    patience = 100 + (model.n_states if gamma == 1 else 2 / (1 - gamma))
    bound = best_bound = math.inf
    limit = find_limit() if gamma == 1 else None
    iterations, best_iteration, converged = 0, 0, False
    if record:
        record(V.copy(), math.inf, math.inf)
    while not converged and iterations != max_iterations:
        most = 1 if record else sweeps_per_call(model, iterations)
        most = most if max_iterations is None else min(most, max_iterations - iterations)
        V, spare, change, count = sweep(model, gamma, V, spare, most, enough)

        rounding = backup_rounding(model, reward_size, change)
        is_settled = change.largest <= max(enough, rounding)
        if limit is None and rounding > tol * (1 - gamma) / 2 and (is_settled or max_iterations is None):
            limit = find_limit()
        bound = contraction_bound(gamma, change.largest, rounding)
        if limit is not None:
            bound = min(bound, limit.distance(V))
            if limit.bound > tol and max_iterations is None:
                raise unproven(limit.bound, tol)
        iterations, converged = iterations + count, bound <= tol and is_settled
        if record:
            record(V.copy(), change.largest, bound)
        progress.show("sweep {}, error at most {:.1e}", iterations, bound)
        if bound < best_bound:
            best_bound, best_iteration = bound, iterations
        stalled = change.largest == 0 or iterations > best_iteration + patience
        if stalled and bound > tol and max_iterations is None:
            raise _stalled(limit, V, best_bound, rounding, tol)
    return Swept(V, float(bound), iterations, bool(converged))


def _stalled(limit: Limit | None, V: Floats, bound: float, rounding: float, tol: float) -> ConvergenceError:
    if limit is None or bound < 1e6 * rounding:
        return unproven(bound, tol)
    state = int(np.argmax(abs(limit.V - V[:-1])))
    return ConvergenceError(
        f"At gamma = 1 these sweeps do not converge: state {state} stands at {V[state]:.6g} but is worth "
        f"{limit.V[state]:.6g}, as a cycle that adds up to nothing keeps any value that it is given. "
        "Use solve, policy_iteration or method='direct', or a gamma below 1."
    )
