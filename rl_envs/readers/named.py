"""MDPs whose states and actions have names."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rl_envs.checks import number
from rl_envs.mdp import MDP
from rl_envs.readers.assembly import Outcomes, assemble, check_size

# Every state has a row for every action, so a table that uses few of them grows with the square of its length.
_SMALL_TABLE, _MOST_ROWS_PER_OUTCOME = 10_000_000, 100


def assemble_named(
    outcomes: Outcomes,
    states: Sequence[str],
    actions: Sequence[str],
    start: Mapping[int, float],
    ends: Sequence[int] = (),
) -> MDP:
    """A state and action without outcomes is illegal, and a state without any is terminal, as are `ends`."""
    S, A = len(states), len(actions)
    check_size(S * A, f"{S:,} states with {A:,} actions")
    if max(_SMALL_TABLE, _MOST_ROWS_PER_OUTCOME * outcomes.state.size) < S * A:
        raise ValueError(
            f"{S:,} states with {A:,} different actions make a table of {S * A:,} rows, over 99% of them unused. "
            "Let the states share action names, such as first, second and third."
        )
    legal = np.zeros((S, A), bool)
    legal[outcomes.state, outcomes.action] = True
    terminal = np.logical_not(legal.any(axis=1))
    terminal[list(ends)] = True
    initial = np.zeros(S)
    initial[list(start)] = list(start.values())
    return assemble(
        outcomes, (S, A), terminal, legal, initial=initial, state_names=states, action_names=actions
    )


def in_fixed_order(items: Any) -> Any:
    """A set of strings changes its order from one process to the next, and saved agents rely on the order."""
    return sorted(items, key=repr) if isinstance(items, set | frozenset) else items


def start_chances(start: Any) -> list[tuple[Any, float]]:
    """`(state, probability)` from one state, a list of equally likely ones, or a dict."""
    start = in_fixed_order(start) if isinstance(start, set) else start
    start = start.tolist() if isinstance(start, np.ndarray) else start
    if not isinstance(start, Mapping):
        states = start if isinstance(start, list | range) else [start]
        try:
            start = dict.fromkeys(states)
        except TypeError:
            raise ValueError(f"A start state must be hashable, such as a tuple, but got {start!r}.") from None
        start = dict.fromkeys(start, 1 / max(len(start), 1))
    if not start:
        raise ValueError("Give at least one start state.")
    return [(state, number(f"The chance to start in {state!r}", p)) for state, p in start.items()]
