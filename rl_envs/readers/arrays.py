"""`MDP.from_arrays`. Each layout is read as a matrix `[rows, S]`, with a state and an action for each row."""

from collections.abc import Sequence, Set
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from rl_envs.checks import booleans, flag, integers, reals
from rl_envs.names import checked_names
from rl_envs.readers.assembly import Arrays, Outcomes, assemble, check_size

_OTHER_LAYOUTS = (
    "For [A, S, S], pass actions_first=True. For a row for each legal state and action, pass "
    "pairs=(states, actions). For a chain without actions, pass T[:, None]."
)


def read_arrays(
    T: Any, R: Any, terminal: Any, legal: Any, actions_first: bool, pairs: Any, state_names: Any
) -> Arrays:
    actions_first = flag("actions_first", actions_first) or _lists_sparse_matrices(T)
    if _lists_sparse_matrices(R) and not actions_first:
        raise ValueError("R has a matrix for each action. If T has too, pass actions_first=True.")
    T, R = _as_array("T", T), _as_array("R", R)
    s, a = _rows(T, actions_first) if pairs is None else _listed_rows(T, pairs)
    S, A = T.shape[-1], int(a.max()) + 1
    check_size(S * A, f"T, with {S:,} states and {A:,} actions,")
    ends = _terminal_mask(terminal, S, checked_names(state_names, S, "state") or ())

    row, next_state, probability = _entries(T.reshape(s.size, S))
    possible = np.zeros((S, A), bool)
    if pairs is None and R.shape == (S,) and R[ends].any():
        raise ValueError(
            "R[s] is paid on leaving s, so a terminal state's reward would never be. Set it to 0, or pass "
            "np.broadcast_to(R, T.shape) to pay each reward on entering its state."
        )
    if (of_rows := _rewards_of_rows(R, s, a, (S, A), pairs is not None)) is not None:
        reward, possible[s, a] = of_rows[row], of_rows != -np.inf
    elif R.shape in (T.shape, (s.size, S), (A, S, S) if actions_first else (S, A, S)):
        reward, possible[s, a] = _values_at(R.reshape(s.size, S), row, next_state), True
    else:
        shapes = f"[S, A] = {(S, A)}, [S]" if pairs is None else f"[pairs] = {s.shape}"
        raise ValueError(
            f"R must have shape {shapes} or that of T, {T.shape}, not {R.shape}. {_OTHER_LAYOUTS}"
        )
    mask = possible if legal is None else possible & booleans("legal", legal, (S, A))
    if (stuck := ~mask.any(axis=1) & ~ends).any():
        raise ValueError(f"state {stuck.argmax()} has no legal action; list it in terminal if it is an end.")
    return assemble(Outcomes.of(s[row], a[row], probability, next_state, reward), (S, A), ends, mask)


def _lists_sparse_matrices(given: Any) -> bool:
    is_list = isinstance(given, list | tuple) or (getattr(given, "dtype", None) == "O" and given.ndim == 1)
    return is_list and any(map(sparse.issparse, given))


def _as_array(name: str, given: Any) -> Any:
    if _lists_sparse_matrices(given):
        if len({side for matrix in given for side in np.shape(matrix)}) != 1:
            raise ValueError(f"A list of sparse matrices in {name} must hold one [S, S] for each action.")
        given = sparse.vstack([sparse.csr_array(matrix) for matrix in given])
    return given if sparse.issparse(given) and given.ndim > 1 else reals(name, given)


def _rows(T: Any, actions_first: bool) -> tuple[NDArray[Any], NDArray[Any]]:
    """The state and the action of each row."""
    is_dense = T.ndim == 3 and T.shape[1 if actions_first else 0] == T.shape[2]
    is_stacked = T.ndim == 2 and sparse.issparse(T) and T.shape[1] and T.shape[0] % T.shape[1] == 0
    if 0 in T.shape or not (is_dense or is_stacked):
        forms = "[A, S, S] or sparse [A*S, S]" if actions_first else "[S, A, S] or sparse [S*A, S]"
        raise ValueError(f"T must be dense {forms}, not of shape {T.shape}. {_OTHER_LAYOUTS}")
    S, n_rows = T.shape[-1], T.shape[0] * (T.shape[1] if is_dense else 1)
    check_size(n_rows, "T")
    s, a = np.indices((S, n_rows // S), np.int32)
    return (s.T.ravel(), a.T.ravel()) if actions_first else (s.ravel(), a.ravel())


def _listed_rows(T: Any, pairs: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    pairs = integers("pairs", pairs)
    if T.ndim != 2 or pairs.shape != (2, T.shape[0]) or not pairs.size:
        raise ValueError(
            f"pairs must be (states, actions), each with an item for each row of T, which is [pairs, S]. "
            f"Their shapes are {pairs.shape} and {T.shape}."
        )
    if pairs.min() < 0 or pairs[0].max() >= T.shape[1]:
        raise ValueError(f"pairs must hold states from 0 to {T.shape[1] - 1}, and actions from 0 up.")
    return pairs[0], pairs[1]


def _entries(matrix: Any) -> tuple[NDArray[Any], NDArray[Any], NDArray[np.float64]]:
    """The rows, columns and values of the entries that are not 0."""
    if sparse.issparse(matrix):
        entries = sparse.csr_array(matrix).tocoo()
        return entries.row, entries.col, reals("T", entries.data)
    places = np.flatnonzero(matrix != 0)
    return *np.divmod(places, matrix.shape[1]), matrix.take(places)


def _rewards_of_rows(R: Any, s: Any, a: Any, shape: tuple[int, int], are_listed: bool) -> NDArray[Any] | None:
    """None unless `R` gives one reward for each state and action."""
    if are_listed:
        return R if R.shape == s.shape else None
    if R.shape == shape:
        return reals("R", R.toarray() if sparse.issparse(R) else R)[s, a]
    return R[s] if R.shape == shape[:1] else None


def _values_at(matrix: Any, rows: NDArray[Any], columns: NDArray[Any]) -> NDArray[Any]:
    if sparse.issparse(matrix):
        matrix = sparse.csr_array(matrix, copy=True)
        matrix.sum_duplicates()  # or SciPy scans a whole row for each entry
    return reals("R", matrix[rows, columns] if rows.size else [])


def _terminal_mask(terminal: Any, n_states: int, names: Sequence[str]) -> NDArray[np.bool_]:
    listed = [] if terminal is None else list(terminal) if isinstance(terminal, Set) else terminal
    with suppress(ValueError):  # of a ragged list, or an unknown name
        states = np.atleast_1d(listed)
        if states.dtype.kind == "U":
            states = np.array([names.index(name) for name in states.ravel()])
        if states.dtype == bool and states.shape == (n_states,):
            return states
        if not states.size:
            return np.zeros(n_states, bool)
        # Zeros and ones, one for each state, are more likely a mask than states 0 and 1 many times over.
        are_states = states.dtype.kind in "iu" and states.min() >= 0 and states.max() < n_states
        if are_states and not (states.size == n_states > 2 and states.max() <= 1):
            return np.isin(np.arange(n_states), states)
    raise ValueError(
        f"terminal must list states from 0 to {n_states - 1} or by name, or be a mask of True and False, "
        f"not {terminal!r}."
    )
