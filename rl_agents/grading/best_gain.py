"""What a policy's reward per step is compared with."""

import dataclasses
from typing import Any

from rl_agents.grading.optimum import acting_states, keep, usual_tol
from rl_agents.planning import solve_average
from rl_agents.planning.arguments import checked_tol
from rl_agents.planning.optimal import closest
from rl_envs import MDP

AVERAGE = "average"
"""In place of a γ: judge by the reward per step, with one episode following another."""


class BestGain:
    def __init__(self, mdp: MDP, tol: float | None) -> None:
        tol = tol if tol is None else checked_tol(tol)
        solution, self.tol = keep(mdp, "gain", tol, lambda: _solve(mdp, tol))
        self.solution, self.reachable = dataclasses.replace(solution, mdp=mdp), acting_states(mdp)


def _solve(mdp: MDP, tol: float | None) -> tuple[Any, float]:
    """The solution without its MDP, which could not die if this kept it, and the tolerance."""
    if tol is not None:
        solution = solve_average(mdp, tol=tol, restart=True)
    else:
        tol = usual_tol(mdp, 1e-6)
        solution = closest(lambda tol: solve_average(mdp, tol=tol, restart=True), tol)
        tol = max(tol, 1e-8 * abs(solution.gain))
    for array in solution.bias, solution.Q, solution.policy:
        array.setflags(write=False)  # later grades share them
    return dataclasses.replace(solution, mdp=None), tol  # type: ignore[arg-type]
