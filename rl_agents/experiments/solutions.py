"""A planner's result as rows."""

from collections.abc import Iterable
from typing import Any

from rl_agents.planning import Solution


def solution_rows(solution: Solution, states: Iterable[int] | None = None) -> list[dict[str, Any]]:
    """For each state, by name: its value, its optimal actions (the policy's first) and each legal action's Q."""
    mdp = solution.mdp
    actions = list(mdp.action_names or map(str, range(mdp.n_actions)))
    columns = [f"Q({action})" for action in actions]
    chosen = list(range(mdp.n_states) if states is None else states)
    arrays = (
        solution.V + 0.0,
        solution.Q + 0.0,
        solution.policy,
        solution.optimal_actions,
        mdp.legal,
        mdp.terminal,
    )
    rows = []
    for state, v, q, first, optimal, legal, ends in zip(
        chosen, *(a[chosen].tolist() for a in arrays), strict=True
    ):
        best = [first, *(a for a, is_optimal in enumerate(optimal) if is_optimal and a != first)]
        rows.append(
            {"state": mdp.state_names[state] if mdp.state_names else state, "value": v}
            | {"best_actions": None if ends else ", ".join(actions[a] for a in best)}
            | {
                name: value if ok and not ends else None
                for name, value, ok in zip(columns, q, legal, strict=True)
            }
        )
    return rows
