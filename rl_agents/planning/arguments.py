"""Checks of what users pass in. Compiled code checks nothing, so everything is checked here."""

import math
import numbers
from typing import Any, cast

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from rl_agents.planning.model import Floats
from rl_envs import MDP
from rl_envs.mdp import SUM_TOLERANCE


def checked_mdp(model: MDP | gym.Env) -> MDP:
    if isinstance(model, MDP):
        return model
    if isinstance(model, str):
        raise TypeError(f"The model must be an environment or an MDP: pass gymnasium.make({model!r}).")
    return MDP.from_env(model)


def checked_gamma(gamma: Any) -> float:
    if not isinstance(gamma, numbers.Real) or not 0 <= float(gamma) <= 1:
        raise ValueError(f"gamma must be a number from 0 to 1, not {gamma!r}.")
    return float(gamma)


def checked_tol(tol: Any) -> float:
    if not isinstance(tol, numbers.Real) or not 0 < float(tol) < math.inf:
        raise ValueError(f"tol must be a positive number, not {tol!r}.")
    return float(tol)


def checked_count(count: Any, name: str, least: int = 0) -> int | None:
    if count is None:
        return None
    if isinstance(count, bool) or not isinstance(count, numbers.Real) or count % 1 != 0 or count < least:
        raise ValueError(f"{name} must be None or a whole number from {least} up, not {count!r}.")
    return int(cast(int, count))


def check_choice(value: Any, name: str, *choices: str) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}.")


def checked_values(mdp: MDP, initial: ArrayLike | None) -> Floats:
    """Start values with END's appended. Terminal states are worth 0 whatever is given."""
    given = np.asarray(0.0 if initial is None else initial, dtype=float)
    if given.shape not in ((), (mdp.n_states,)) or not np.isfinite(given).all():
        raise ValueError(f"initial must be one finite value, or one for each of the {mdp.n_states} states.")
    return np.append(np.where(mdp.terminal, 0.0, given), 0.0)


def checked_policy(mdp: MDP, policy: ArrayLike, allow_illegal: bool = False) -> np.ndarray:
    """Integer actions `[S]`, or probabilities `[S, A]` with rows that sum to 1."""
    S, A = mdp.n_states, mdp.n_actions
    given = np.asarray(policy)
    if given.dtype.kind == "U" and given.shape == (S,):
        given = np.array([mdp.action_index(name) for name in given.tolist()])
    if given.dtype.kind not in "biuf" or given.shape not in ((S,), (S, A)):
        found = f"shape {given.shape}" if given.dtype.kind in "biuf" else type(policy).__name__
        raise ValueError(f"A policy is {S} actions, or probabilities of shape ({S}, {A}); got {found}.")

    if given.ndim == 1:
        if not (known := np.isin(given, np.arange(A))).all():
            s = int(known.argmin())
            raise ValueError(
                f"The policy picks {given[s]} in {mdp.describe_state(s)}; actions are 0 to {A - 1}."
            )
        given = given.astype(np.int64)
    else:
        sums = given.sum(axis=1, dtype=float)
        if not (valid := (given >= 0).all(axis=1) & (abs(sums - 1) <= SUM_TOLERANCE)).all():
            s = int(valid.argmin())
            raise ValueError(
                f"The policy's probabilities in {mdp.describe_state(s)} must be non-negative and sum to 1; "
                f"they are {given[s]}."
            )
        given = given / sums[:, None]

    if mdp.has_illegal_actions and not allow_illegal:
        illegal = taken_actions(given, A) & ~mdp.legal & ~mdp.terminal[:, None]
        if illegal.any():
            s, a = divmod(int(illegal.argmax()), A)
            raise ValueError(
                f"The policy takes {mdp.describe_action(a)} in {mdp.describe_state(s)}, where it is illegal. "
                "Pass allow_illegal=True to use the outcome that the environment gives it."
            )
    return given


def taken_actions(policy: np.ndarray, n_actions: int) -> np.ndarray:
    """The `[S, A]` mask of what a checked policy may do."""
    return policy > 0 if policy.ndim == 2 else policy[:, None] == np.arange(n_actions)
