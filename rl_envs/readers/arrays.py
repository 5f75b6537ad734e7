"""`MDP.from_arrays`."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from rl_envs.mdp import MDP
from rl_envs.readers.assembly import Outcomes, assemble


def read_arrays(T: Any, R: Any, terminal: ArrayLike | None, legal: ArrayLike | None, **details: Any) -> MDP:
    T = T if sparse.issparse(T) else _dense(T, "T")
    R = R if sparse.issparse(R) else _dense(R, "R")
    S, A = _sizes(T)
    entries = sparse.csr_array(T.reshape(S * A, S)).tocoo(copy=False)
    rows, next_state = entries.coords
    state, action = np.divmod(rows, A)
    if R.shape == (S, A):
        reward = (R.toarray() if sparse.issparse(R) else R)[state, action]
    elif R.shape in (T.shape, (S, A, S), (S * A, S)):
        by_row = R.reshape(S * A, S)
        reward = (sparse.csr_array(by_row) if sparse.issparse(R) and rows.size else by_row)[rows, next_state]
    else:
        raise ValueError(f"R must have shape [S, A] = {(S, A)} or that of T, {T.shape}, not {R.shape}.")
    mask = np.ones((S, A), bool) if legal is None else np.asarray(legal, dtype=bool)
    if mask.shape != (S, A):
        raise ValueError(f"legal must have shape [S, A] = {(S, A)}, not {mask.shape}.")
    if (stuck := ~mask.any(axis=1) & ~(ends := _terminal_mask(terminal, S))).any():
        raise ValueError(f"state {stuck.argmax()} has no legal action; list it in terminal if it is an end.")
    return assemble(
        Outcomes.of(state, action, entries.data, next_state, reward), (S, A), ends, mask, **details
    )


def _dense(values: Any, name: str) -> NDArray[np.float64]:
    try:
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} must be a rectangular array of numbers or one sparse matrix: {error}"
        ) from None


def _sizes(T: Any) -> tuple[int, int]:
    if 0 not in T.shape:
        if T.ndim == 3 and T.shape[0] == T.shape[2]:
            return T.shape[0], T.shape[1]
        if T.ndim == 2 and sparse.issparse(T) and T.shape[0] % T.shape[1] == 0:
            return T.shape[1], T.shape[0] // T.shape[1]
    hint = " For [A, S, S], pass T.transpose(1, 0, 2)." if T.ndim == 3 and T.shape[1] == T.shape[2] else ""
    raise ValueError(f"T must be dense [S, A, S] or sparse [S*A, S], not of shape {T.shape}.{hint}")


def _terminal_mask(terminal: Any, n_states: int) -> NDArray[np.bool_]:
    listed = [] if terminal is None else list(terminal) if isinstance(terminal, set) else terminal
    states = np.atleast_1d(listed)
    if states.dtype == bool and states.shape == (n_states,):
        return states
    if states.size and (states.dtype.kind not in "iu" or states.min() < 0 or states.max() >= n_states):
        raise ValueError(f"terminal must list states from 0 to {n_states - 1}, not {terminal!r}.")
    return np.isin(np.arange(n_states), states)
