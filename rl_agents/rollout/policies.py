"""The torch modules that own an actor and a critic. Their outputs lie side by side, the actor's first."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import NatureCNN
from torch import nn

from rl_agents.acting.distributions import distribution_over, preferences_by_axis
from rl_agents.acting.policy import AgentPolicy
from rl_agents.approximators.linear import LinearPolicy
from rl_agents.approximators.network_policy import NetworkPolicy, extractor_of
from rl_agents.approximators.policy import ValuePolicy, new_weights
from rl_agents.approximators.table import TabularPolicy
from rl_agents.networks import RowEncoder
from rl_agents.rollout import custom
from rl_agents.stepping.encoding import action_coder
from rl_agents.stepping.spaces import Axes, Clipping
from rl_agents.stepping.world import View


class GradientPolicy(AgentPolicy):
    def _describe_outputs(
        self, action_space: spaces.Space, joint_actions: bool, values_actions: bool
    ) -> None:
        """:param values_actions: whether the critic has an output for each action"""
        self.acts_by_axis = not joint_actions
        self.actions = action_coder(action_space, self.acts_by_axis)
        self.n_actor_outputs = distribution_over(self.actions).n_outputs
        self.n_values = self.n_actor_outputs if values_actions else 1

    def why_custom(self) -> str | None:
        return None

    def refuse_if_custom(self, feature: str, is_used: bool) -> None:
        if is_used and (reason := self.why_custom()):
            raise ValueError(f"{feature} cannot be passed through ActorCriticPolicy's methods, but {reason}")

    @abstractmethod
    def std(self) -> np.ndarray: ...

    def actor_outputs(self, x: np.ndarray) -> np.ndarray:
        return self.values(x)[:, : self.n_actor_outputs]

    def critic_outputs(self, x: np.ndarray) -> np.ndarray:
        return self.values(x)[:, self.n_actor_outputs :]

    def _preferences(self, x: np.ndarray) -> np.ndarray:
        return self.actor_outputs(x)

    def probabilities_by_axis(self, view: View) -> list[np.ndarray]:
        if isinstance(self.actions, Clipping):
            raise ValueError("Continuous actions have a density, not probabilities")
        axes = preferences_by_axis(self.actions, self._preferences(view.x), view.legal)
        odds = [np.exp(axis - axis.max(axis=1, keepdims=True)) for axis in axes]
        return [each / each.sum(axis=1, keepdims=True) for each in odds]

    def choose(self, view: View, deterministic: bool, generator: np.random.Generator) -> np.ndarray:
        if isinstance(self.actions, Clipping):
            means = self.actor_outputs(view.x)
            return means if deterministic else generator.normal(means, self.std())
        if deterministic:
            axes = preferences_by_axis(self.actions, self.actor_outputs(view.x), view.legal)
        else:
            sums = [pi.cumsum(axis=1) for pi in self.probabilities_by_axis(view)]
            axes = [each / each[:, -1:] > generator.random((len(each), 1)) for each in sums]
        digits = [axis.argmax(axis=1) for axis in axes]
        return np.stack(digits, axis=1) if self.actions.shape else digits[0]


class LinearGradientPolicy(GradientPolicy):
    values_class: ClassVar[Any] = LinearPolicy

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        log_std_init: float = 0.0,
        *,
        joint_actions: bool = False,
        values_actions: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(observation_space, action_space)
        self._describe_outputs(action_space, joint_actions, values_actions)
        self.linear: ValuePolicy = self.values_class(
            observation_space, action_space, self.n_actor_outputs + self.n_values, 0.0, **kwargs
        )
        self.encoder = self.linear.encoder
        self.log_std = new_weights((self.n_actor_outputs * isinstance(self.actions, Clipping),), log_std_init)

    def values(self, x: np.ndarray) -> np.ndarray:
        return self.linear.values(x)

    def std(self) -> np.ndarray:
        return self.log_std.exp().numpy(force=True)


class TabularGradientPolicy(LinearGradientPolicy):
    values_class = TabularPolicy


class NetworkGradientPolicy(NetworkPolicy, GradientPolicy):
    """Runs the layers of an `ActorCriticPolicy` itself or, if it is more than those, calls its methods."""

    @property
    @abstractmethod
    def module(self) -> ActorCriticPolicy: ...

    def _describe(
        self, observation_space: spaces.Space, action_space: spaces.Space, normalize_images: bool
    ) -> tuple[spaces.Space, spaces.Space]:
        """Make the encoder, and return the spaces as SB3's modules need them: flat, and counted from 0."""
        self.encoder, actions = RowEncoder(observation_space, normalize_images), self.actions
        if isinstance(actions, Axes):
            is_binary = isinstance(action_space, spaces.MultiBinary)
            action_space = (
                spaces.MultiBinary(*actions.shape) if is_binary else spaces.MultiDiscrete(actions.sizes)
            )
        elif not isinstance(actions, Clipping):
            action_space = spaces.Discrete(actions.n)
        return self.encoder.torch_space, action_space

    def why_custom(self) -> str | None:
        if (reason := custom.why_custom(self.module)) or not custom.has_state_noise(self.module):
            return reason
        return super().why_uncompiled() and "it has use_sde and a network that is not compiled"

    def _predicts_by_methods(self) -> bool:
        return custom.has_state_noise(self.module) or bool(self.why_custom())

    def why_uncompiled(self) -> str | None:
        reason = self.why_custom()
        return f"Python calls the policy's methods, since {reason}." if reason else super().why_uncompiled()

    def place_on(self, device: torch.device) -> torch.device:
        self.to(device)
        return device if self.why_custom() else super().place_on(device)

    def branches(self) -> list[nn.Module]:
        module, layers = self.module, self.module.mlp_extractor
        return [
            nn.Sequential(layers.policy_net, module.action_net),
            *[layers.policy_net] * custom.has_state_noise(module),
            nn.Sequential(layers.value_net, module.value_net),
        ]

    def free_parameters(self) -> list[nn.Parameter]:
        return [self.module.log_std] if isinstance(self.actions, Clipping) else []

    def std(self) -> np.ndarray:
        return self.module.log_std.exp().numpy(force=True)

    def critic_outputs(self, x: np.ndarray) -> np.ndarray:
        if self._predicts_by_methods():
            return custom.state_values(self.module, x)[:, None]
        return super().critic_outputs(x)

    def _preferences(self, x: np.ndarray) -> np.ndarray:
        return custom.preferences(self.module, x) if self.why_custom() else self.actor_outputs(x)

    def choose(self, view: View, deterministic: bool, generator: np.random.Generator) -> np.ndarray:
        if not self._predicts_by_methods():
            return super().choose(view, deterministic, generator)
        self.refuse_if_custom("An action mask", not view.legal.all())
        actions = custom.predict(self.module, view.x, deterministic)
        return actions.astype(self.actions.dtype).reshape(len(view.x), *self.actions.shape)


class MlpGradientPolicy(NetworkGradientPolicy, ActorCriticPolicy):
    """SB3's own module, so weights move to and from A2C and PPO."""

    default_extractor: ClassVar[Any] = None
    _predict = ActorCriticPolicy._predict

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        lr_schedule: Any,
        *,
        joint_actions: bool = False,
        values_actions: bool = False,
        **kwargs: Any,
    ) -> None:
        self._describe_outputs(action_space, joint_actions, values_actions)
        torch_spaces = self._describe(observation_space, action_space, kwargs.get("normalize_images", True))
        kwargs.setdefault("features_extractor_class", self.default_extractor or extractor_of(torch_spaces[0]))
        super().__init__(*torch_spaces, lr_schedule, **kwargs)

    @property
    def module(self) -> ActorCriticPolicy:
        return self

    def _build(self, lr_schedule: Any) -> None:
        super()._build(lr_schedule)
        if self.n_values != 1:
            self.value_net = nn.Linear(self.mlp_extractor.latent_dim_vf, self.n_values)
            if self.ortho_init:
                self.init_weights(self.value_net)
            kwargs = self.optimizer_kwargs | {"lr": lr_schedule(1)}
            self.optimizer = self.optimizer_class(self.parameters(), **kwargs)


class CnnGradientPolicy(MlpGradientPolicy):
    default_extractor = NatureCNN


class UsersPolicy(NetworkGradientPolicy):
    """Stands beside a policy of the user's own class, which stays `agent.policy` and knows nothing of this."""

    def __init__(
        self, observation_space: spaces.Space, action_space: spaces.Space, joint_actions: bool
    ) -> None:
        nn.Module.__init__(self)
        self._describe_outputs(action_space, joint_actions, values_actions=False)
        self.torch_spaces = self._describe(observation_space, action_space, normalize_images=True)

    def adopt(self, policy: ActorCriticPolicy) -> None:
        self.policy, self.encoder.normalize_images = policy, policy.normalize_images

    @property
    def module(self) -> ActorCriticPolicy:
        return self.policy

    @property
    def features_extractor(self) -> Any:  # type: ignore[override]
        return self.policy.features_extractor

    @property
    def optimizer(self) -> Any:  # type: ignore[override]
        return self.policy.optimizer
