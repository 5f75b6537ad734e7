"""Asking a model what it would do in each state, and what it thinks each state is worth."""

import inspect
import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from rl_agents.grading.observed import ObservedMDP, discrete
from rl_agents.grading.plain_policies import greedy_if_q, table_of_dict, table_of_function
from rl_agents.planning.arguments import as_array
from rl_envs import MDP

_NUMBERS_PER_BATCH = 2**22


class Answers(NamedTuple):
    policy: Any  # actions or probabilities, by state; not yet checked
    values: np.ndarray | None = None
    # Whether the values are meant to be this policy's, not the optimal ones.
    evaluates: bool = False


def sees_states(model: Any, mdp: MDP) -> bool:
    """Whether `model` is a table, or a planner's result, with a row for each state and not for each observation."""
    if hasattr(model, "predict") or callable(model):
        return False
    if isinstance(model, Mapping):
        return mdp.shows_states
    return not as_array(getattr(model, "policy", model)).shape[:1] == (mdp.n_observations,) != (mdp.n_states,)


def learns_a_distribution(model: Any) -> bool:
    """Whether its randomness is part of what it has learned, and not just exploration."""
    has_probabilities = hasattr(model, "action_probabilities")
    has_distribution = hasattr(getattr(model, "policy", model), "get_distribution")
    return (has_probabilities or has_distribution) and not hasattr(model, "exploration_rate")


def answers_of(model: Any, observed: ObservedMDP, deterministic: bool) -> Answers:
    mdp = observed.mdp
    if not hasattr(model, "predict"):
        return Answers(*greedy_if_q(_table(getattr(model, "policy", model), observed), mdp))
    _check_fit(model, observed)
    evaluates = getattr(model, "evaluates_policy", False)
    takes_masks = mdp.has_illegal_actions and "action_masks" in inspect.signature(model.predict).parameters
    policies, values = [], list[Any]()
    for states in state_batches(model, observed):
        observations = observed.observations(states)
        masks = {"action_masks": mdp.legal[states]} if takes_masks else {}
        if deterministic and not evaluates:
            policies.append(_actions(model, observations, masks))
        else:
            policies.append(_probabilities(model, observations, masks))
        values.append(_values(model, observations, masks))
    has_values = values[0] is not None and not (observed.normalizer and observed.normalizer.norm_reward)
    return Answers(
        np.concatenate(policies), np.concatenate(values, dtype=float) if has_values else None, evaluates
    )


def _table(policy: Any, observed: ObservedMDP) -> Any:
    """A row for each state."""
    if isinstance(policy, Mapping):
        return table_of_dict(policy, observed)
    if callable(policy):
        return table_of_function(policy, observed)
    return policy if sees_states(policy, observed.mdp) else np.asarray(policy)[observed.mdp.observation]


def _check_fit(model: Any, observed: ObservedMDP) -> None:
    if hasattr(getattr(model, "policy", None), "lstm_actor"):
        raise ValueError(
            "A recurrent model's action depends on more than the state, so it has no exact grade."
        )
    wanted = {"observation": observed.observation_space, "action": discrete(observed.mdp.n_actions)}
    for kind, space in wanted.items():
        if (own := getattr(model, f"{kind}_space", space)) is not space and own != space:
            raise ValueError(f"The model's {kind} space is {own}, but this environment's is {space}.")


def state_batches(model: Any, observed: ObservedMDP) -> Iterator[np.ndarray]:
    # A network makes each observation one-hot, and a table does not.
    encoder = getattr(getattr(model, "policy", None), "encoder", None)
    width = math.prod(encoder.shape) if encoder else gym.spaces.flatdim(observed.observation_space)
    size = max(1, _NUMBERS_PER_BATCH // (width + observed.mdp.n_actions))
    for start in range(0, observed.mdp.n_states, size):
        yield np.arange(start, min(start + size, observed.mdp.n_states))


def _actions(model: Any, observations: Any, masks: dict[str, Any]) -> np.ndarray:
    actions = np.ravel(model.predict(observations, deterministic=True, **masks)[0])
    return actions.astype(np.int64) if actions.dtype.kind == "f" and not (actions % 1).any() else actions


def _probabilities(model: Any, observations: Any, masks: dict[str, Any]) -> np.ndarray:
    if hasattr(model, "action_probabilities"):
        return model.action_probabilities(observations, **masks)
    policy: Any = getattr(model, "policy", model)
    if hasattr(policy, "get_distribution"):
        distribution = policy.get_distribution(policy.obs_to_tensor(observations)[0], **masks).distribution
        probabilities = distribution.probs.double().numpy(force=True)
        return probabilities / probabilities.sum(axis=1, keepdims=True)
    if hasattr(model, "exploration_rate"):
        n_actions, epsilon = model.action_space.n, model.exploration_rate
        greedy = np.eye(n_actions)[model.predict(observations, deterministic=True)[0]]
        return epsilon / n_actions + (1 - epsilon) * greedy
    raise ValueError(
        f"{type(model).__name__} does not tell its probabilities: give it `action_probabilities`."
    )


def _values(model: Any, observations: Any, masks: dict[str, Any]) -> np.ndarray | None:
    if hasattr(model, "state_values"):
        return model.state_values(observations, **masks) if getattr(model, "has_values", True) else None
    policy: Any = getattr(model, "policy", model)
    network = getattr(policy, "predict_values", None) or getattr(policy, "q_net", None)
    if network is None:
        return None
    import torch

    with torch.no_grad():
        return network(policy.obs_to_tensor(observations)[0]).numpy(force=True).max(axis=1)
