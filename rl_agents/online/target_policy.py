"""Reading the policy that an agent is asked to evaluate."""

from typing import Any

import numpy as np

from rl_agents.approximators.policy import MAX_WEIGHTS
from rl_agents.saving.settings import require_code
from rl_agents.stepping.encoding import Interface
from rl_agents.stepping.spaces import as_batch


def is_asked_each_step(policy: Any, interface: Interface) -> bool:
    """Whether `policy` is a model with too many possible observations to ask it about all at once."""
    observations = interface.observations
    return hasattr(policy, "predict") and (
        observations is None or observations.n * interface.n_actions > MAX_WEIGHTS
    )


def ask(model: Any, observations: Any, interface: Interface) -> np.ndarray:
    """The numbers of the model's greedy actions."""
    actions, _ = model.predict(observations, deterministic=True)
    return interface.actions.encode_batch(as_batch(interface.actions.space, actions)[0])


def policy_table(policy: Any, interface: Interface) -> np.ndarray:
    """Probabilities by observation and action, from actions, probabilities or a model."""
    require_code(policy)
    observations, actions = interface.observations, interface.actions
    if observations is None:
        raise ValueError("Observations that cannot be listed need a model with `predict` as target_policy")
    if hasattr(policy, "predict"):
        everything = observations.batch(np.arange(observations.n))
        return _one_hot(ask(policy, everything, interface), actions.n)
    try:
        given = np.asarray(getattr(policy, "policy", policy))  # a planner's result is welcome too
    except ValueError:
        raise ValueError("target_policy's rows must all have the same length") from None
    if given.dtype.kind in "biuf" and given.shape == (observations.n, actions.n):
        wrong = ~((given >= 0).all(axis=1) & (abs(given.sum(axis=1, dtype=float) - 1) < 1e-6))
        if wrong.any():
            row = wrong.argmax()
            raise ValueError(
                f"target_policy's row {row}, {given[row].tolist()}, is no probability distribution"
            )
        return np.array(given, float, order="C")
    if given.shape == (observations.n, *actions.space.shape):
        try:
            return _one_hot(actions.encode_batch(given), actions.n)
        except ValueError as error:
            raise ValueError(f"target_policy holds something that is no action: {error}") from None
    raise ValueError(
        f"target_policy must be {observations.n} actions, {observations.n} x {actions.n} probabilities "
        f"or a model with `predict`, but it has the shape {given.shape}"
    )


def _one_hot(actions: np.ndarray, n_actions: int) -> np.ndarray:
    return (actions[:, None] == np.arange(n_actions)).astype(float)
