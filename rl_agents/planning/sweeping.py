"""The textbook loop that value iteration and iterative policy evaluation share."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rl_agents.planning.bellman import backup, backup_in_place, largest
from rl_agents.planning.errors import ConvergenceError, unproven
from rl_agents.planning.model import Floats, Model
from rl_agents.planning.proof import contraction_bound
from rl_agents.planning.running import Progress

SWEEPS = {"synchronous": backup, "asynchronous": backup_in_place}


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
    model: Model,
    gamma: float,
    V: Floats,
    *,
    sweep: str,
    tol: float,
    max_iterations: int | None,
    reward_size: float,
    limit: Limit | None,
    record: Callable[[Floats, float, float], None],
    progress: Progress,
) -> Swept:
    """Repeat `V(s) <- max over a of R(s, a) + gamma * sum over s' of p(s' | s, a) V(s')`.

    `record(V, change, error_bound)` is given the start values and those after each sweep.
    """
    bound = best_bound = change = math.inf
    iterations = best_iteration = 0
    record(V, change, bound)
    while not (converged := bound <= tol and (gamma < 1 or change <= tol)) and iterations != max_iterations:
        step = SWEEPS[sweep](model, gamma, V)
        rounding = model.rounding * (reward_size + largest(V) + step.change)
        V, change, iterations = step.V, step.change, iterations + 1
        bound = contraction_bound(gamma, change, rounding) if limit is None else limit.distance(V)
        record(V, change, bound)
        progress.show("sweep {}, error at most {:.1e}", iterations, bound)

        if bound < best_bound:
            best_bound, best_iteration = bound, iterations
        # The error may stand still while values cross the states, but no longer.
        patience = 100 + (model.n_states if gamma == 1 else 2 / (1 - gamma))
        stalled = change == 0 or iterations > best_iteration + patience
        if stalled and bound > tol and max_iterations is None:
            raise _stalled(limit, V, best_bound, rounding, tol)
    return Swept(V, bound, iterations, converged)


def _stalled(limit: Limit | None, V: Floats, bound: float, rounding: float, tol: float) -> ConvergenceError:
    if limit is None or bound < 1e6 * rounding:
        return unproven(bound, tol)
    state = int(np.argmax(abs(limit.V - V[:-1])))
    return ConvergenceError(
        f"At gamma = 1 these sweeps do not converge: state {state} stands at {V[state]:.6g} but is worth "
        f"{limit.V[state]:.6g}, as a cycle that adds up to nothing keeps any value that it is given. "
        "Use solve, policy_iteration or method='direct', or a gamma below 1."
    )
