"""Checks of what users pass in. Compiled code checks nothing, so everything is checked here."""

import sys
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rl_agents.planning.solvers.bellman import largest
from rl_agents.planning.solvers.model import Floats
from rl_envs import MDP
from rl_envs.checks import SUM_TOLERANCE, flag, number, one_of, whole_number


def checked_gamma(gamma: Any) -> float:
    return number("gamma", gamma, 0, 1)


def checked_tol(tol: Any) -> float:
    return number("tol", tol, sys.float_info.min)


def checked_count(count: Any, name: str, least: int = 0) -> int | None:
    return None if count is None else whole_number(name, count, least, 10**100)


def is_in_place(sweep: Any) -> bool:
    return one_of("sweep", sweep, ("synchronous", "asynchronous")) == "asynchronous"


def checked_values(mdp: MDP, values: ArrayLike, name: str) -> Floats:
    """Terminal states are worth 0 whatever is given."""
    given = as_array(values)
    is_numeric = given.dtype.kind in "biuf" and given.shape in ((), (mdp.n_states,))
    if not (is_numeric and (abs(given.astype(float)) < 1e300).all()):
        raise ValueError(f"{name} must be one finite value, or one for each of the {mdp.n_states} states.")
    return np.where(mdp.terminal, 0.0, given.astype(float))


def as_array(values: Any) -> np.ndarray:
    """Rows of unequal length give an array of objects, which the callers refuse in their own words."""
    try:
        return np.asarray(values)
    except ValueError:
        return np.array(None)


def checked_policy(mdp: MDP, policy: ArrayLike, allow_illegal: bool = False) -> np.ndarray:
    """Integer actions `[S]`, or probabilities `[S, A]` with rows that sum to 1."""
    S, A = mdp.n_states, mdp.n_actions
    given = as_array(policy)
    if given.dtype.kind == "U" and given.shape == (S,):
        given = np.array([mdp.action_index(name) for name in given.tolist()])
    if given.dtype.kind not in "biuf" or given.shape not in ((S,), (S, A)):
        found = f"shape {given.shape}" if given.dtype.kind in "biuf" else type(policy).__name__
        advice = " Pass its .policy." * hasattr(policy, "Q")
        advice += " grade takes agents." * hasattr(policy, "predict")
        raise ValueError(
            f"A policy is {S} actions, or probabilities of shape ({S}, {A}); got {found}.{advice}"
        )

    given = _checked_actions(mdp, given) if given.ndim == 1 else _checked_probabilities(mdp, given)
    if not flag("allow_illegal", allow_illegal) and mdp.has_illegal_actions:
        illegal = taken_actions(given, A) & ~mdp.legal & ~mdp.terminal[:, None]
        if illegal.any():
            s, a = divmod(int(illegal.argmax()), A)
            raise ValueError(
                f"The policy takes {mdp.describe_action(a)} in {mdp.describe_state(s)}, where it is illegal. "
                "Pass allow_illegal=True to use the outcome that the environment gives it."
            )
    return given


def _checked_actions(mdp: MDP, given: np.ndarray) -> np.ndarray:
    if given.dtype.kind == "f":
        raise ValueError(
            f"A policy of {given.size} floats could be state values, so it is not read as actions. "
            "If they are actions, pass policy.astype(int)."
        )
    if given[given.argmin()] >= 0 and given[given.argmax()] < mdp.n_actions:
        return given.astype(np.int64)
    s = int(np.isin(given, np.arange(mdp.n_actions)).argmin())
    raise ValueError(
        f"The policy picks {given[s]} in {mdp.describe_state(s)}; actions are 0 to {mdp.n_actions - 1}."
    )


def _checked_probabilities(mdp: MDP, given: np.ndarray) -> Floats:
    sums = np.einsum("sa->s", given, dtype=float)
    if given.min() >= 0 and largest(sums - 1) <= SUM_TOLERANCE:
        return np.ascontiguousarray(given / sums[:, None])
    s = int(((given >= 0).all(axis=1) & (abs(sums - 1) <= SUM_TOLERANCE)).argmin())
    raise ValueError(
        f"The policy's probabilities in {mdp.describe_state(s)} must be non-negative and sum to 1; "
        f"they are {given[s]}."
    )


def taken_actions(policy: np.ndarray, n_actions: int) -> np.ndarray:
    """The `[S, A]` mask of what a checked policy may do."""
    return policy > 0 if policy.ndim == 2 else policy[:, None] == np.arange(n_actions)
