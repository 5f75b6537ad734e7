"""`MDP.from_function`."""

from array import array
from collections.abc import Callable, Hashable
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rl_envs.readers.assembly import (
    Arrays,
    Outcomes,
    assemble_named,
    check_size,
    in_fixed_order,
    start_chances,
)

# A generator of actions or outcomes may never end.
_MOST_LISTED = 1_000_000


def read_function(
    successors: Callable[..., Any], start: Any, actions: Any, terminal: Any, max_states: int
) -> Arrays:
    if not callable(successors):
        raise TypeError(f"successors must be a function of a state and an action, not {successors!r}.")
    if not isinstance(max_states, Real) or not max_states >= 1:
        raise ValueError(f"max_states must be a number of at least 1, not {max_states!r}.")
    search = _Search(max_states)
    ends = set() if callable(terminal) else _as_set(terminal)
    is_terminal = terminal if callable(terminal) else ends.__contains__
    everywhere = None if callable(actions) else search.number_actions(actions)
    initial = {search.states[state]: p for state, p in start_chances(start)}
    search.queue += initial
    search.queued.update(initial)

    for s in search.queue:
        state = search.states.in_order[s]
        check_size(len(search.values) // len(Outcomes._fields), "The states found so far")
        if is_terminal(state):
            continue
        for action, a in (
            search.number_actions(actions(state)) if everywhere is None else everywhere
        ).items():
            try:
                search.record(s, a, successors(state, action))
            except _Refusal as error:
                raise ValueError(f"state {state!r}, action {action!r}: {error}") from None
            except Exception as error:
                error.add_note(f"It was raised for state {state!r}, action {action!r}.")
                raise
    if not search.actions:
        raise ValueError("There is no action in any start state.")
    if ends and search.states.keys().isdisjoint(ends):
        raise ValueError(
            f"None of the terminal states {terminal!r} is reached; states look like {search.states.in_order[-1]!r}. "
            "If that is as meant, give terminal as a predicate."
        )
    (state_names, index), (action_names, action_index) = search.states.finish(), search.actions.finish()
    found = Outcomes.of(*np.frombuffer(search.values).reshape(-1, len(Outcomes._fields)).T)
    outcomes = found._replace(
        state=index[found.state], action=action_index[found.action], next_state=index[found.next_state]
    )
    chances = np.bincount(index[list(initial)], list(initial.values()), index.size)
    return assemble_named(outcomes, state_names, action_names, chances)


class _Numbering(dict[Any, int]):
    """Gives each new key the next index."""

    def __init__(self) -> None:
        self.in_order: list[Any] = []

    def __missing__(self, key: Hashable) -> int:
        self[key] = index = len(self)
        self.in_order.append(key)
        return index

    def finish(self) -> tuple[list[str], NDArray[np.intp]]:
        """The names in their final order, and each index's place in it. The integers 0 to n - 1 keep their numbers."""
        keys = self.in_order
        numbers = sorted(key for key in keys if isinstance(key, int | np.integer))
        if numbers == list(range(len(numbers))):
            keys = numbers + [key for key in keys if not isinstance(key, int | np.integer)]
        names = list(map(str, keys))
        if len(set(names)) < len(names):
            names = [f"{key!r} #{index}" for index, key in enumerate(keys)]
        return names, np.argsort([self[key] for key in keys])


class _Refusal(Exception):
    """Our complaint about an outcome, as opposed to an error in the user's function."""


class _Search:
    """What has been found. Only states in which an episode goes on join the `queue`."""

    def __init__(self, max_states: float) -> None:
        self.states, self.actions = _Numbering(), _Numbering()
        self.queue: list[int] = []
        self.queued: set[int] = set()
        self.values = array("d")
        self._max_states = max_states
        self._most_listed = int(min(max(max_states, _MOST_LISTED), 2**62))

    def number_actions(self, actions: Any) -> dict[Any, int]:
        if not np.iterable(actions):
            raise ValueError(f"actions must list the actions, as range(4) does, not be {actions!r}.")
        listed = list(islice(in_fixed_order(actions), _MOST_LISTED + 1))
        if len(listed) > _MOST_LISTED:
            raise ValueError(f"There are more than {_MOST_LISTED:,} actions.")
        try:
            return {action: self.actions[action] for action in listed}
        except TypeError as error:
            raise ValueError(f"actions must be hashable, such as tuples or strings ({error}).") from None

    def record(self, s: int, a: int, outcomes: Any) -> None:
        if not outcomes:
            return
        if not hasattr(outcomes, "__iter__"):
            raise _malformed(outcomes)
        states, values, queued = self.states, self.values, self.queued
        listed, before = 0, len(values)
        for listed, outcome in enumerate(outcomes, start=1):
            try:
                p, next_state, reward, ends = outcome if len(outcome) == 4 else (*outcome, False)
                if ends and ends != 1:
                    raise ValueError
                # A state that cannot be reached must not be searched: it may lie outside the problem.
                if p != 0:
                    next_s = states[next_state]
                    values.extend((s, a, p, next_s, reward, 1 if ends else 0))
                    if not ends and next_s not in queued:
                        queued.add(next_s)
                        self.queue.append(next_s)
            except (TypeError, ValueError, OverflowError):
                raise _malformed(outcome) from None
            if len(states) > self._max_states:
                raise _Refusal(
                    f"More than {self._max_states:,} states can be reached. Bound them, or raise max_states."
                )
            if listed > self._most_listed:
                raise _Refusal(
                    f"successors gave more than {self._most_listed:,} outcomes. Does it ever stop?"
                )
        if listed and len(values) == before:
            raise _Refusal("the probabilities sum to 0, not 1.")


def _malformed(outcome: Any) -> _Refusal:
    return _Refusal(
        "successors must give (probability, next_state, reward[, terminated]) tuples with a hashable "
        f"next_state and True or False for terminated, not {outcome!r}."
    )


def _as_set(states: Any) -> set[Any]:
    if states is None:
        return set()
    try:
        if isinstance(states, str) or not np.iterable(states):
            return {states}
        # A tuple may be one state, such as a cell, or several.
        return {states, *states} if isinstance(states, tuple) and states else set(states)
    except TypeError as error:
        raise ValueError(f"terminal must hold hashable states, such as tuples ({error}).") from None
