"""A planner's result as a table."""

import functools
import os
from typing import Any

import numpy as np

from rl_agents.planning import Solution
from rl_agents.writing import as_text, csv_writer, new_csv

_STATES_AT_A_TIME = 2**16


def solution_columns(solution: Solution, states: slice) -> dict[str, list[Any]]:
    """For those states, by name: the value, the optimal actions (the policy's first) and each legal action's Q."""
    mdp = solution.mdp
    actions = list(mdp.action_names or map(str, range(mdp.n_actions)))

    @functools.cache  # few states differ in their best actions
    def listed(is_terminal: int, first: int, *optimal: int) -> str | None:
        others = [name for action, name in enumerate(actions) if optimal[action] and action != first]
        return None if is_terminal else ", ".join([actions[first], *others])

    choices = np.column_stack(
        [mdp.terminal[states], solution.policy[states], solution.optimal_actions[states]]
    )
    playable = mdp.legal[states] & ~mdp.terminal[states, None]
    Q = np.where(playable, solution.Q[states] + 0.0, None)  # type: ignore[call-overload]
    return {
        "state": list((mdp.state_names or range(mdp.n_states))[states]),
        "value": (solution.V[states] + 0.0).tolist(),
        "best_actions": [listed(*choice) for choice in choices.tolist()],
    } | {f"Q({action})": column for action, column in zip(actions, Q.T.tolist(), strict=True)}


def write_solution(path: str | os.PathLike[str], solution: Solution) -> None:
    """A CSV file with a row for each state."""
    with new_csv(path, solution_columns(solution, slice(0))) as file:
        for start in range(0, solution.mdp.n_states, _STATES_AT_A_TIME):
            states, V, best, *Q = solution_columns(solution, slice(start, start + _STATES_AT_A_TIME)).values()
            csv_writer(file).writerows(zip(map(as_text, states), V, map(as_text, best), *Q, strict=True))
