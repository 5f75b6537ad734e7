"""`MDP.from_table`: Gymnasium's toy-text form, `P[s][a] = [(probability, next_state, reward, terminated), ...]`."""

from bisect import bisect_right
from itertools import chain
from typing import Any

import numpy as np

from rl_envs.mdp import MDP


def read_table(P: Any, initial: Any) -> MDP:
    outcomes: list[Any] = []
    offsets = [0]
    s = a = 0
    try:
        S, A = len(P), len(P[0])
        for s in range(S):
            a, actions = 0, P[s]
            if len(actions) != A:
                raise ValueError(f"P gives state {s} {len(actions)} actions, but state 0 has {A}.")
            for a in range(A):
                outcomes.extend(actions[a])
                offsets.append(len(outcomes))
    except (LookupError, TypeError):
        raise _malformed(s, a) from None
    try:
        if set(map(len, outcomes)) - {4}:
            raise ValueError
        items = list(chain.from_iterable(outcomes))
        return MDP(S, A, offsets, *(items[i::4] for i in range(4)), initial=initial)
    except (TypeError, ValueError):
        for index, outcome in enumerate(outcomes):
            if not _is_outcome(outcome):
                raise _malformed(*divmod(bisect_right(offsets, index) - 1, A), f", not {outcome!r}") from None
        raise


def _is_outcome(outcome: Any) -> bool:
    try:
        p, next_state, reward, terminated = outcome
        float(p), float(reward)
        return (
            (state := np.asarray(next_state)).dtype.kind in "iu" and not state.ndim and terminated in (0, 1)
        )
    except (TypeError, ValueError, OverflowError):
        return False


def _malformed(s: int, a: int, instead: str = "") -> ValueError:
    return ValueError(
        f"P[{s}][{a}] must list (probability, next_state, reward, terminated), with states that are integers{instead}."
    )
