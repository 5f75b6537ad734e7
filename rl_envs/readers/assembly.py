"""From outcomes in any order to an MDP's arrays, with the rows of terminal states and illegal actions filled in."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rl_envs.checks import number

MAX_OUTCOMES = 200_000_000
# Every state has a row for every action, so a table that uses few of them grows with the square of its length.
_SMALL_TABLE, _MOST_ROWS_PER_OUTCOME = 10_000_000, 100

Arrays = dict[str, Any]  # keywords for `MDP`


class Outcomes(NamedTuple):
    state: NDArray[Any]
    action: NDArray[Any]
    probability: NDArray[Any]
    next_state: NDArray[Any]
    reward: NDArray[Any]
    terminated: NDArray[Any]

    @classmethod
    def of(cls, s: Any, a: Any, p: Any, next_state: Any, reward: Any, terminated: Any = False) -> "Outcomes":
        """From columns that broadcast against each other."""
        columns = np.broadcast_arrays(s, a, p, next_state, reward, terminated)
        types = (np.int32, np.int32, np.float64, np.int32, np.float64, np.bool_)
        return cls(*(c.astype(t, copy=False).ravel() for c, t in zip(columns, types, strict=True)))


def joined(*parts: Outcomes) -> Outcomes:
    return Outcomes(*map(np.concatenate, zip(*parts, strict=True)))


def check_size(n_outcomes: int, cause: str) -> None:
    if n_outcomes > MAX_OUTCOMES:
        raise ValueError(f"{cause} would need {n_outcomes:,} outcomes; the limit is {MAX_OUTCOMES:,}.")


def assemble(outcomes: Outcomes, shape: tuple[int, ...], ends: Any, legal: Any = True) -> Arrays:
    """The states `ends`, indices or a mask, loop and pay nothing.

    An illegal action acts as its state's first legal one, so that an agent that ignores the mask can never
    beat one that obeys it.
    """
    S, A = shape
    terminal = np.zeros(S, bool)
    terminal[ends] = True
    legal = np.broadcast_to(legal, shape) | terminal[:, None]
    rows = outcomes.state * np.int64(A) + outcomes.action
    counts = np.bincount(rows, minlength=S * A)

    acts_as = np.where(legal, np.arange(A), legal.argmax(axis=1)[:, None])
    source, loops = (np.arange(S)[:, None] * A + acts_as).ravel(), np.repeat(terminal, A)
    lengths = np.where(loops, 1, counts[source])
    offsets = np.concatenate([[0], lengths.cumsum()])
    check_size(offsets[-1], f"{S:,} states with {A:,} actions")
    order = np.repeat((counts.cumsum() - counts)[source] - offsets[:-1], lengths)
    order += np.arange(order.size)
    if (rows[1:] < rows[:-1]).any():
        order = np.argsort(rows, kind="stable").take(order, mode="clip")
    del rows

    # A terminal state's slots gather whatever lies there, and are then overwritten.
    probability, next_state, reward, terminated = (
        column.take(order, mode="clip") if column.size else np.zeros(order.size, column.dtype)
        for column in outcomes[2:]
    )
    slots = offsets[:-1][loops]
    probability[slots], next_state[slots], reward[slots] = 1, np.flatnonzero(loops) // A, 0
    terminated |= terminal[next_state]
    return arrays_of(S, A, offsets, probability, next_state, reward, terminated) | {"legal": legal}


def arrays_of(*columns: Any) -> Arrays:
    """Names `MDP`'s leading arguments, which it then takes over without copying."""
    names = "n_states", "n_actions", "offsets", "probability", "next_state", "reward", "terminated"
    return dict(zip(names, columns, strict=True), copy=False)


def assemble_named(
    outcomes: Outcomes, states: Sequence[str], actions: Sequence[str], initial: Any, ends: Sequence[int] = ()
) -> Arrays:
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
    labels = {"initial": initial, "state_names": states, "action_names": actions}
    return assemble(outcomes, (S, A), terminal, legal) | labels


def in_fixed_order(items: Any) -> Any:
    """A set of strings changes its order from one process to the next, and saved agents rely on the order."""
    return sorted(items, key=repr) if isinstance(items, set | frozenset) else items


def start_chances(start: Any) -> list[tuple[Any, float]]:
    """`(state, probability)` from one state, a list of equally likely ones, or a dict."""
    start = in_fixed_order(start) if isinstance(start, set) else start
    start = start.tolist() if isinstance(start, np.ndarray) else start
    if not isinstance(start, Mapping):
        try:
            states = dict.fromkeys(start if isinstance(start, list | range) else [start])
        except TypeError:
            raise ValueError(f"A start state must be hashable, such as a tuple, but got {start!r}.") from None
        if isinstance(start, list) and len(states) < len(start):
            raise ValueError(
                "A start state is listed twice. If it is the likelier, give {state: probability}."
            )
        start = {state: 1 / len(states) for state in states}
    if not start:
        raise ValueError("Give at least one start state.")
    return [(state, number(f"The chance to start in {state!r}", p)) for state, p in start.items()]
