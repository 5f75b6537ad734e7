"""From outcomes in any order to an `MDP`, with the rows of terminal states and illegal actions filled in."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rl_envs.mdp import MDP

MAX_OUTCOMES = 200_000_000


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

    def join(self, other: "Outcomes") -> "Outcomes":
        return Outcomes(*map(np.concatenate, zip(self, other, strict=True)))


def check_size(n_outcomes: int, cause: str) -> None:
    if n_outcomes > MAX_OUTCOMES:
        raise ValueError(f"{cause} would need {n_outcomes:,} outcomes; the limit is {MAX_OUTCOMES:,}.")


def assemble(outcomes: Outcomes, shape: tuple[int, ...], ends: Any, legal: Any = True, **details: Any) -> MDP:
    """The MDP of `shape` = `(S, A)`, whose states `ends` (indices or a mask) loop and pay nothing.

    An illegal action acts as its state's first legal one. That way an agent
    that ignores the mask can never do better than one that obeys it.
    """
    S, A = shape
    terminal = np.zeros(S, bool)
    terminal[ends] = True
    legal = np.broadcast_to(legal, shape) | terminal[:, None]
    ends = np.flatnonzero(terminal)
    kept = legal[outcomes.state, outcomes.action] & ~terminal[outcomes.state]
    given = outcomes if kept.all() else Outcomes(*(column[kept] for column in outcomes))
    given = given.join(Outcomes.of(ends, 0, 1.0, ends, 0.0, True)) if ends.size else given

    rows = given.state.astype(np.int64) * A + given.action
    counts = np.bincount(rows, minlength=S * A)
    acts_as = np.where(legal & ~terminal[:, None], np.arange(A), legal.argmax(axis=1)[:, None])
    source = (np.arange(S)[:, None] * A + acts_as).ravel()
    offsets = np.concatenate([[0], counts[source].cumsum()])
    check_size(offsets[-1], f"{S:,} states with {A:,} actions")
    shift = (counts.cumsum() - counts)[source] - offsets[:-1]
    order = np.argsort(rows, kind="stable")[np.repeat(shift, counts[source]) + np.arange(offsets[-1])]

    next_state = given.next_state[order]
    terminated = given.terminated[order] | terminal[next_state]
    columns = (given.probability[order], next_state, given.reward[order], terminated)
    return MDP(S, A, offsets, *columns, legal=legal, copy=False, **details)
