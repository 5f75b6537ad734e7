"""Gymnasium's toy-text form, `P[s][a] = [(probability, next_state, reward, terminated), ...]`."""

from bisect import bisect_right
from collections.abc import Mapping
from copy import copy
from itertools import chain
from typing import Any

from rl_envs.checks import booleans, integers, reals
from rl_envs.readers.assembly import Arrays, arrays_of


def read_table(P: Any) -> Arrays:
    outcomes: list[Any] = []
    offsets = [0]
    s = a = 0
    try:
        S, A = len(P), len(P[0])
        for s in range(S):
            a, actions = 0, P[s]
            if len(actions) != A:
                raise ValueError(
                    f"P gives state {s} {len(actions)} actions, but state 0 has {A}. MDP.from_function "
                    "takes states with different actions."
                )
            for a in range(A):
                outcomes.extend(actions[a])
                offsets.append(len(outcomes))
    except (LookupError, TypeError):
        raise _malformed(s, a, ". For states or actions with names, use MDP.from_function") from None
    if not A:
        raise _malformed(0, 0, "")
    if columns := _columns(outcomes):
        return arrays_of(S, A, offsets, *columns)
    index = next(index for index, outcome in enumerate(outcomes) if not _columns([outcome]))
    raise _malformed(*divmod(bisect_right(offsets, index) - 1, A), f", not {outcomes[index]!r}")


def _columns(outcomes: list[Any]) -> list[Any] | None:
    """None if any outcome is malformed."""
    try:
        items = list(chain.from_iterable(outcomes))
        p, next_state, reward, terminated = (items[i::4] for i in range(4))
        columns: list[Any] = [
            reals("P", p),
            integers("P", next_state),
            reals("P", reward),
            booleans("P", terminated),
        ]
        return columns if set(map(len, outcomes)) <= {4} and all(c.ndim == 1 for c in columns) else None
    except (TypeError, ValueError):
        return None


def _malformed(s: int, a: int, more: str) -> ValueError:
    return ValueError(
        f"P[{s}][{a}] must list (probability, next_state, reward, terminated), with states that are integers{more}."
    )


def copy_table(part: Any) -> Any:
    """As `copy.deepcopy`, but sharing the tuples, which makes comparing with the original quick as well."""
    if isinstance(part, tuple):
        return part
    if isinstance(part, list):
        return list(map(copy_table, part))
    return {key: copy_table(item) for key, item in part.items()} if isinstance(part, Mapping) else copy(part)
