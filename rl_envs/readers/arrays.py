"""`MDP.from_arrays`."""

from collections.abc import Set
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from rl_envs.checks import booleans, reals
from rl_envs.mdp import MDP
from rl_envs.readers.assembly import assemble_rows, check_size


def read_arrays(T: Any, R: Any, terminal: ArrayLike | None, legal: ArrayLike | None, **details: Any) -> MDP:
    T = T if sparse.issparse(T) else reals("T", T)
    R = R if sparse.issparse(R) else reals("R", R)
    S, A = _sizes(T)
    check_size(S * A, f"T, with {S:,} states and {A:,} actions,")
    counts, next_state, probability = _entries(T.reshape(S * A, S))
    if R.shape == (S, A):
        reward = np.repeat(R.toarray() if sparse.issparse(R) else R, counts)
    elif R.shape in (T.shape, (S, A, S), (S * A, S)):
        reward = _values_at(R.reshape(S * A, S), np.repeat(np.arange(S * A), counts), next_state)
    else:
        raise ValueError(f"R must have shape [S, A] = {(S, A)} or that of T, {T.shape}, not {R.shape}.")
    mask = np.ones((S, A), bool) if legal is None else booleans("legal", legal)
    if mask.shape != (S, A):
        raise ValueError(f"legal must have shape [S, A] = {(S, A)}, not {mask.shape}.")
    if (stuck := ~mask.any(axis=1) & ~(ends := _terminal_mask(terminal, S))).any():
        raise ValueError(f"state {stuck.argmax()} has no legal action; list it in terminal if it is an end.")
    columns = [probability, next_state, reals("R", reward), np.zeros(probability.size, bool)]
    return assemble_rows(counts.reshape(S, A), columns, ends, mask, **details)


def _entries(matrix: Any) -> tuple[NDArray[np.int64], Any, NDArray[np.float64]]:
    """How many entries of each row are not 0, and their columns and values."""
    if sparse.issparse(matrix):
        matrix = sparse.csr_array(matrix)
        return np.diff(matrix.indptr).astype(np.int64), matrix.indices, reals("T", matrix.data)
    places = np.flatnonzero(matrix != 0)
    rows, columns = np.divmod(places, matrix.shape[1])
    return np.bincount(rows, minlength=len(matrix)), columns, matrix.take(places)


def _values_at(matrix: Any, rows: NDArray[Any], columns: NDArray[Any]) -> NDArray[Any]:
    if not rows.size:
        return np.empty(0)
    if sparse.issparse(matrix):
        matrix = sparse.csr_array(matrix, copy=True)
        matrix.sum_duplicates()  # or SciPy scans a whole row for each entry
    return matrix[rows, columns]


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
