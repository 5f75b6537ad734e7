"""A planner's result as a table."""

import os
from typing import Any

import numpy as np

from rl_agents.experiments.writing import as_text, csv_writer, new_csv
from rl_agents.planning import Solution

_STATES_AT_A_TIME = 2**16


def solution_columns(solution: Solution, states: slice) -> dict[str, list[Any]]:
    """For those states, by name: the value, the optimal actions (the policy's first) and each legal action's Q."""
    mdp = solution.mdp
    actions = list(mdp.action_names or map(str, range(mdp.n_actions)))
    playable = mdp.legal[states] & ~mdp.terminal[states, None]
    # Few states differ in their best actions, so each list is put into words once.
    choices = np.column_stack([solution.policy[states], solution.optimal_actions[states]])
    choices[mdp.terminal[states]] = -1
    keys = list(map(tuple, choices.tolist()))
    best = {key: None if key[0] < 0 else _listed(actions, *key) for key in set(keys)}
    Q = np.where(playable, solution.Q[states] + 0.0, None)  # type: ignore[call-overload]
    return {
        "state": list((mdp.state_names or range(mdp.n_states))[states]),
        "value": (solution.V[states] + 0.0).tolist(),
        "best_actions": [best[key] for key in keys],
    } | {f"Q({action})": column for action, column in zip(actions, Q.T.tolist(), strict=True)}


def _listed(actions: list[str], first: int, *optimal: int) -> str:
    others = [name for action, name in enumerate(actions) if optimal[action] and action != first]
    return ", ".join([actions[first], *others])


def write_solution(path: str | os.PathLike[str], solution: Solution) -> None:
    """A CSV file with a row for each state."""
    with new_csv(path, solution_columns(solution, slice(0))) as file:
        for start in range(0, solution.mdp.n_states, _STATES_AT_A_TIME):
            states, V, best, *Q = solution_columns(solution, slice(start, start + _STATES_AT_A_TIME)).values()
            csv_writer(file).writerows(zip(map(as_text, states), V, map(as_text, best), *Q, strict=True))
