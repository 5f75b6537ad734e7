"""`MDP.from_function`."""

from collections.abc import Callable, Iterable
from typing import Any

from rl_envs.mdp import MDP
from rl_envs.readers.assembly import check_size
from rl_envs.readers.named import NamedOutcomes, in_fixed_order, start_chances


def read_function(
    successors: Callable[..., Any], start: Any, actions: Any, terminal: Any, max_states: int
) -> MDP:
    table = NamedOutcomes()

    def numbered(some_actions: Any) -> dict[Any, int]:
        return {action: table.actions[action] for action in in_fixed_order(some_actions)}

    is_terminal = terminal if callable(terminal) else _as_set(terminal).__contains__
    everywhere = None if callable(actions) else numbered(actions)
    initial = {table.states[state]: p for state, p in start_chances(start)}

    # Only states in which an episode goes on are searched. The list grows as they are found.
    queue, queued = list(initial), set(initial)
    for s in queue:
        state = table.states.in_order[s]
        check_size(len(table), "The states found so far")
        if is_terminal(state):
            continue
        for action, a in (numbered(actions(state)) if everywhere is None else everywhere).items():
            try:
                found = _record(table, s, a, successors(state, action) or (), max_states)
            except _Refusal as error:
                raise ValueError(f"state {state!r}, action {action!r}: {error}") from None
            except Exception as error:
                error.add_note(f"It was raised for state {state!r}, action {action!r}.")
                raise
            for next_s in found:
                if next_s not in queued:
                    queued.add(next_s)
                    queue.append(next_s)
    if not table.actions:
        raise ValueError("There is no action in any start state.")
    return table.to_mdp(initial)


def _as_set(states: Any) -> set[Any]:
    if isinstance(states, str) or not isinstance(states, Iterable):
        return {states}
    # A tuple may be one state, such as a cell, or several.
    return {states, *states} if isinstance(states, tuple) and states else set(states)


class _Refusal(Exception):
    """Our complaint about an outcome, as opposed to an error in the user's function."""


def _record(table: NamedOutcomes, s: int, a: int, outcomes: Iterable[Any], max_states: int) -> list[int]:
    """Add the outcomes to the table, and return the states in which the episode goes on."""
    found = []
    listed = possible = False
    for outcome in outcomes:
        listed = True
        try:
            p, next_state, reward, ends = outcome if len(outcome) == 4 else (*outcome, False)
            # A state that cannot be reached must not be searched: it may lie outside the problem.
            if p != 0:
                next_s = table.states[next_state]
                table.add(s, a, p, next_s, reward, bool(ends))
                if not ends:
                    found.append(next_s)
                possible = True
        except (TypeError, ValueError):
            raise _Refusal(
                "successors must give (probability, next_state, reward[, terminated]) tuples "
                f"with a hashable next_state, not {outcome!r}."
            ) from None
        if len(table.states) > max_states:
            raise _Refusal(
                f"More than {max_states:,} states can be reached. Bound them, or raise max_states."
            )
    if listed and not possible:
        raise _Refusal("the probabilities sum to 0, not 1.")
    return found
