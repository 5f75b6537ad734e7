"""`MDP.from_function`."""

from collections.abc import Callable
from typing import Any

from rl_envs.mdp import MDP
from rl_envs.readers.named import NamedOutcomes, start_chances


def read_function(
    successors: Callable[..., Any], start: Any, actions: Any, terminal: Any, max_states: int
) -> MDP:
    table = NamedOutcomes()
    states, add = table.states, table.add
    is_terminal = (
        terminal
        if callable(terminal)
        else set([terminal] if isinstance(terminal, str) else terminal).__contains__
    )
    fixed_actions = None if callable(actions) else _numbered(_in_fixed_order(actions), table)
    initial = {states[state]: p for state, p in start_chances(start)}

    # The list grows as the search finds states.
    for s, state in enumerate(states.in_order):
        if is_terminal(state):
            continue
        for action, a in (
            _numbered(_in_fixed_order(actions(state)), table) if fixed_actions is None else fixed_actions
        ).items():
            try:
                outcomes = list(successors(state, action) or ())
            except Exception as error:
                error.add_note(f"It was raised for state {state!r}, action {action!r}.")
                raise
            total = 0.0
            for outcome in outcomes:
                try:
                    p, next_state, reward, ends = outcome if len(outcome) == 4 else (*outcome, False)
                    total += abs(p)
                    # A state that cannot be reached must not be searched: it may lie outside the problem.
                    if p != 0:
                        add(s, a, p, states[next_state], reward, ends)
                except (TypeError, ValueError) as error:
                    raise ValueError(
                        f"state {state!r}, action {action!r}: successors must give (probability, next_state, "
                        f"reward[, terminated]) tuples with a hashable next_state, not {outcome!r}."
                    ) from error
            if outcomes and total == 0:
                raise ValueError(f"state {state!r}, action {action!r}: the probabilities sum to 0, not 1.")
            if len(states) > max_states:
                raise ValueError(
                    f"More than {max_states:,} states can be reached, such as {states.in_order[-1]!r}. "
                    "Bound the states, or raise max_states."
                )
    if not table.actions:
        raise ValueError("There is no action in any start state.")
    return table.to_mdp(initial)


def _in_fixed_order(actions: Any) -> Any:
    # A set of strings changes its order from one process to the next, and saved agents rely on the order.
    return sorted(actions, key=repr) if isinstance(actions, set | frozenset) else actions


def _numbered(actions: Any, table: NamedOutcomes) -> dict[Any, int]:
    return {action: table.actions[action] for action in actions}
