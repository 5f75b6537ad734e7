"""`MDP.from_arrays`."""

from collections.abc import Set
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from rl_envs.mdp import MDP
from rl_envs.options import flags, reals
from rl_envs.readers.assembly import Outcomes, assemble, check_size


def read_arrays(T: Any, R: Any, terminal: ArrayLike | None, legal: ArrayLike | None, **details: Any) -> MDP:
    T = T if sparse.issparse(T) else reals("T", T)
    R = R if sparse.issparse(R) else reals("R", R)
    S, A = _sizes(T)
    check_size(S * A, f"T, with {S:,} states and {A:,} actions,")
    rows, next_state, probability = _entries(T.reshape(S * A, S))
    state, action = np.divmod(rows, A)
    if R.shape == (S, A):
        reward = (R.toarray() if sparse.issparse(R) else R)[state, action]
    elif R.shape in (T.shape, (S, A, S), (S * A, S)):
        by_row = sparse.csr_array(R.reshape(S * A, S)) if sparse.issparse(R) else R.reshape(S * A, S)
        reward = by_row[rows, next_state] if rows.size else np.empty(0)
    else:
        raise ValueError(f"R must have shape [S, A] = {(S, A)} or that of T, {T.shape}, not {R.shape}.")
    mask = np.ones((S, A), bool) if legal is None else flags("legal", legal)
    if mask.shape != (S, A):
        raise ValueError(f"legal must have shape [S, A] = {(S, A)}, not {mask.shape}.")
    if (stuck := ~mask.any(axis=1) & ~(ends := _terminal_mask(terminal, S))).any():
        raise ValueError(f"state {stuck.argmax()} has no legal action; list it in terminal if it is an end.")
    return assemble(
        Outcomes.of(state, action, probability, next_state, reals("R", reward)), (S, A), ends, mask, **details
    )


def _entries(matrix: Any) -> tuple[Any, Any, NDArray[np.float64]]:
    """The rows, columns and values of what is not 0."""
    if sparse.issparse(matrix):
        entries = sparse.csr_array(matrix).tocoo(copy=False)
        return entries.row, entries.col, reals("T", entries.data)
    places = np.flatnonzero(matrix != 0)
    rows, columns = np.divmod(places, matrix.shape[1])
    return rows, columns, matrix.take(places)


def _sizes(T: Any) -> tuple[int, int]:
    if 0 not in T.shape:
        if T.ndim == 3 and T.shape[0] == T.shape[2]:
            return T.shape[0], T.shape[1]
        if T.ndim == 2 and sparse.issparse(T) and T.shape[0] % T.shape[1] == 0:
            return T.shape[1], T.shape[0] // T.shape[1]
    hint = " For [A, S, S], pass T.transpose(1, 0, 2)." if T.ndim == 3 and T.shape[1] == T.shape[2] else ""
    raise ValueError(f"T must be dense [S, A, S] or sparse [S*A, S], not of shape {T.shape}.{hint}")


def _terminal_mask(terminal: Any, n_states: int) -> NDArray[np.bool_]:
    listed = [] if terminal is None else list(terminal) if isinstance(terminal, Set) else terminal
    with suppress(ValueError):  # of a ragged list
        states = np.atleast_1d(listed)
        if states.dtype == bool and states.shape == (n_states,):
            return states
        if not states.size:
            return np.zeros(n_states, bool)
        # Zeros and ones, one for each state, are more likely a mask than states 0 and 1 many times over.
        are_states = states.dtype.kind in "iu" and states.min() >= 0 and states.max() < n_states
        if are_states and not (states.size == n_states > 2 and states.max() <= 1):
            return np.isin(np.arange(n_states), states)
    raise ValueError(
        f"terminal must list states from 0 to {n_states - 1}, or be a mask of True and False, not {terminal!r}."
    )
