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
    """As `assemble_rows`, for outcomes in any order."""
    rows = outcomes.state * np.int64(shape[1]) + outcomes.action
    counts = np.bincount(rows, minlength=shape[0] * shape[1]).reshape(shape)
    order = slice(None) if (rows[1:] >= rows[:-1]).all() else np.argsort(rows, kind="stable")
    del rows
    return assemble_rows(counts, [column[order] for column in outcomes[2:]], ends, legal, **details)


def assemble_rows(
    counts: NDArray[Any], columns: list[NDArray[Any]], ends: Any, legal: Any, **details: Any
) -> MDP:
    """The MDP with `counts[s, a]` outcomes in each row, whose states `ends` (indices or a mask) loop and pay nothing.

    `columns` are probability, next_state, reward and terminated. An illegal action acts as its state's
    first legal one, so that an agent that ignores the mask can never beat one that obeys it.
    """
    (S, A), counts = counts.shape, counts.ravel()
    terminal = np.zeros(S, bool)
    terminal[ends] = True
    legal = np.broadcast_to(legal, (S, A)) | terminal[:, None]

    source = (
        np.arange(S)[:, None] * A + np.where(legal, np.arange(A), legal.argmax(axis=1)[:, None])
    ).ravel()
    loops = np.repeat(terminal, A)
    lengths = np.where(loops, 1, counts[source])
    offsets = np.concatenate([[0], lengths.cumsum()])
    check_size(offsets[-1], f"{S:,} states with {A:,} actions")
    order = np.repeat((counts.cumsum() - counts)[source] - offsets[:-1], lengths)
    order += np.arange(order.size)

    # A terminal state's slots gather whatever lies there, and are then overwritten.
    probability, next_state, reward, terminated = (
        column.take(order, mode="clip") if column.size else np.zeros(order.size, column.dtype)
        for column in columns
    )
    del order
    slots = offsets[:-1][loops]
    probability[slots], next_state[slots], reward[slots] = 1, np.flatnonzero(loops) // A, 0
    if slots.size:
        terminated |= terminal[next_state]
    return MDP(S, A, offsets, probability, next_state, reward, terminated, legal=legal, copy=False, **details)
