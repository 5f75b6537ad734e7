"""A user's own `ActorCriticPolicy`, which learns through its methods, called as SB3 calls them."""

import inspect
import math
from operator import attrgetter
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common import distributions
from stable_baselines3.common.policies import ActorCriticPolicy, BasePolicy
from stable_baselines3.common.torch_layers import MlpExtractor
from stable_baselines3.common.utils import update_learning_rate

from rl_agents.acting.distributions import Point, Stream
from rl_agents.acting.policy import AgentPolicy
from rl_agents.compiling import jitable_methods
from rl_agents.networks import RawRowEncoder
from rl_agents.networks.inspection import has_registered_hooks
from rl_agents.rollout.steps import Steps
from rl_agents.stepping.spaces import Axes, Clipping, Numbering


def _stock(cls: type, *names: str) -> dict[str, Any]:
    return {name: getattr(cls, name) for name in names}


_PREDICTING = _stock(ActorCriticPolicy, "predict", "_predict", "obs_to_tensor")
_POLICY_METHODS = _PREDICTING | _stock(
    ActorCriticPolicy,
    "forward",
    "evaluate_actions",
    "predict_values",
    "get_distribution",
    "extract_features",
    "set_training_mode",
    "train",
    "reset_noise",
    "_get_action_dist_from_latent",
)
_LAYERS_METHODS = _stock(MlpExtractor, "forward", "forward_actor", "forward_critic")
_read_policy_methods, _read_layers_methods = attrgetter(*_POLICY_METHODS), attrgetter(*_LAYERS_METHODS)
_STOCK_DISTRIBUTIONS = (
    distributions.BernoulliDistribution,
    distributions.CategoricalDistribution,
    distributions.DiagGaussianDistribution,
    distributions.MultiCategoricalDistribution,
    distributions.StateDependentNoiseDistribution,
)

# The last three of a `PolicyFunction`'s outputs. The action that the policy drew comes before them.
_LOG_PROB, _ENTROPY, _VALUE = -3, -2, -1


def _overridden(module: torch.nn.Module, stock: dict[str, Any]) -> str | None:
    """The first of these methods that is neither SB3's nor ours."""
    kind, own = type(module), vars(module)
    for name, method in stock.items():
        if name in own or getattr(kind, name) not in (method, AgentPolicy.predict):
            return name
    return None


def _is_stock(distribution: distributions.Distribution) -> bool:
    own = vars(distribution)
    is_plain = own.get("full_std", True) and not any(
        map(own.get, ("use_expln", "learn_features", "bijector"))
    )
    return type(distribution) in _STOCK_DISTRIBUTIONS and is_plain and not any(map(callable, own.values()))


def has_state_noise(policy: ActorCriticPolicy) -> bool:
    return isinstance(policy.action_dist, distributions.StateDependentNoiseDistribution)


def behaviour_of(policy: ActorCriticPolicy) -> tuple[Any, ...]:
    """What `why_custom` depends on besides a `Snapshot`, quickly enough to be read after every callback."""
    methods = _read_policy_methods(policy), _read_layers_methods(policy.mlp_extractor)
    own = vars(policy.action_dist)
    noise = own.get("exploration_matrices")  # which `reset_noise` replaces
    return *methods, _is_stock(policy.action_dist), noise is None or noise.data_ptr(), own.get("epsilon")


def has_own_predict(policy: ActorCriticPolicy) -> bool:
    return _overridden(policy, _PREDICTING) == "predict"


def why_custom(policy: ActorCriticPolicy) -> str | None:
    """Why the policy may be more than its layers, or None."""
    if name := _overridden(policy, _POLICY_METHODS):
        return f"the policy has a {name} of its own"
    if not _is_stock(policy.action_dist):
        return (
            f"the policy draws from a {type(policy.action_dist).__name__} with methods or options of its own"
        )
    if "log_std" in vars(policy):
        return "the policy's log_std is not a parameter"
    if type(layers := policy.mlp_extractor) is not MlpExtractor:
        return f"the policy's mlp_extractor is a {type(layers).__name__}"
    if has_registered_hooks(policy) or has_registered_hooks(layers) or _overridden(layers, _LAYERS_METHODS):
        return "the policy or its mlp_extractor has hooks or replaced methods"
    if not policy.features_extractor is policy.pi_features_extractor is policy.vf_features_extractor:
        return "the actor and the critic each have a features extractor"
    return None


def refuse_unusable(policy: ActorCriticPolicy) -> None:
    if policy.squash_output:
        raise ValueError("squash_output=True is not supported: actions are clipped to their space")
    try:
        inspect.signature(policy.forward).bind("observation")
    except TypeError as error:
        raise ValueError(
            f"{type(policy).__name__}.forward needs more than an observation, as a recurrent policy's does: {error}"
        ) from None


def predict(policy: ActorCriticPolicy, x: np.ndarray, deterministic: bool) -> np.ndarray:
    observations = RawRowEncoder(policy.observation_space).decode(x)
    return np.asarray(BasePolicy.predict(policy, observations, deterministic=deterministic)[0])


@torch.no_grad()
def state_values(policy: ActorCriticPolicy, x: np.ndarray) -> np.ndarray:
    policy.set_training_mode(False)
    return policy.predict_values(tensors_of(policy, x)).double().numpy(force=True).reshape(len(x))


@torch.no_grad()
def preferences(policy: ActorCriticPolicy, x: np.ndarray) -> np.ndarray:
    if _overridden(policy, _PREDICTING) or not _is_stock(policy.action_dist):
        raise ValueError(f"The actions' probabilities are not known, since {why_custom(policy)}")
    policy.set_training_mode(False)
    axes = policy.get_distribution(tensors_of(policy, x)).distribution
    logits = [axis.logits for axis in (axes if isinstance(axes, list) else [axes])]  # type: ignore[attr-defined]
    return torch.cat(logits, dim=1).double().numpy(force=True)


def evaluate_actions(policy: ActorCriticPolicy, x: np.ndarray, actions: np.ndarray) -> tuple[Any, Any, Any]:
    dtype = torch.long if isinstance(policy.action_space, spaces.Discrete) else torch.float32
    return policy.evaluate_actions(
        tensors_of(policy, x), torch.tensor(actions, dtype=dtype, device=policy.device)
    )


def tensors_of(policy: ActorCriticPolicy, x: np.ndarray) -> Any:
    return RawRowEncoder(policy.observation_space).module_input(x, policy.device)


class PolicyFunction:
    """Its outputs are what the policy's methods return: an action, its log π, the entropy and the value."""

    def __init__(
        self, policy: ActorCriticPolicy, max_grad_norm: float, length: np.ndarray, noise_period: int
    ) -> None:
        self._policy, self._max_grad_norm = policy, max_grad_norm
        self._length, self._noise_period = length, noise_period
        self._encoder, self._outputs = RawRowEncoder(policy.observation_space), torch.empty(0)

    @torch.no_grad()
    def act(self, x: np.ndarray, out: np.ndarray) -> None:
        policy = self._policy
        policy.set_training_mode(False)
        if policy.use_sde and self._length[0] % self._noise_period == 0:
            policy.reset_noise(len(x))
        actions, values, log_prob = policy(self._encoder.module_input(x, policy.device))
        out[:, :_LOG_PROB] = actions.reshape(len(x), -1).numpy(force=True)
        out[:, _LOG_PROB] = log_prob.flatten().numpy(force=True)
        out[:, _VALUE] = values.flatten().numpy(force=True)

    def value_on_acting(self, outputs: np.ndarray) -> float:
        return outputs[_VALUE]

    def evaluate(self, x: np.ndarray, actions: np.ndarray, out: np.ndarray, will_ascend: bool) -> None:
        policy = self._policy
        if not will_ascend:
            out[:, _VALUE] = state_values(policy, x)
            return
        policy.set_training_mode(True)
        with torch.enable_grad():
            values, log_prob, entropy = evaluate_actions(policy, x, actions)
            columns = log_prob, -log_prob if entropy is None else entropy, values
            self._outputs = torch.stack([column.flatten() for column in columns], dim=1)
        out[:, _LOG_PROB:] = self._outputs.numpy(force=True)

    def log_std(self) -> np.ndarray:
        return np.zeros(0)

    def ascend(self, steps: Steps, rate: float) -> None:
        optimizer, gradient = self._policy.optimizer, steps.gradient[steps.batch[0] : steps.batch[1]]
        if not math.isnan(rate):  # else each group keeps its own
            update_learning_rate(optimizer, float(rate))
        optimizer.zero_grad()
        self._outputs.backward(self._outputs.new_tensor(-gradient[:, _LOG_PROB:]))
        torch.nn.utils.clip_grad_norm_(self._policy.parameters(), self._max_grad_norm)
        optimizer.step()


@jitable_methods
class PolicyDistribution(NamedTuple):
    """Reads a `PolicyFunction`'s outputs."""

    n_outputs: int
    sizes: np.ndarray | None  # of each axis of a finite action

    @classmethod
    def over(cls, actions: Axes | Clipping | Numbering) -> Self:
        n_outputs = math.prod(actions.shape) + 2
        if isinstance(actions, Clipping):
            return cls(n_outputs, None)
        return cls(n_outputs, np.array(actions.sizes if isinstance(actions, Axes) else actions.n))

    def draw(self, outputs: np.ndarray, log_std: np.ndarray, legal: np.ndarray, stream: Stream) -> Any:
        action = outputs[:_LOG_PROB]
        if self.sizes is None:
            return action
        if not ((action >= 0) & (action < self.sizes) & (action % 1 == 0)).all():
            raise ValueError(f"The policy's forward gave {action}, which is outside the action space")
        return action.reshape(self.sizes.shape)

    def differentiate(self, at: Point, action: Any, weight: float, bonus: float) -> tuple[float, float]:
        at.gradient[_LOG_PROB] += weight
        at.gradient[_ENTROPY] += bonus
        return at.outputs[_LOG_PROB], at.outputs[_ENTROPY]
