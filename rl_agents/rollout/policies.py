"""The torch modules that own an actor and a critic. Their outputs lie side by side, the actor's first."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import NatureCNN
from torch import nn

from rl_agents.acting.policy import AgentPolicy
from rl_agents.approximators.linear import LinearPolicy
from rl_agents.approximators.network_policy import NetworkPolicy
from rl_agents.approximators.policy import ValuePolicy, new_weights
from rl_agents.approximators.rows import RowEncoder, extractor_of
from rl_agents.approximators.table import TabularPolicy
from rl_agents.networks.sharing import array_of
from rl_agents.rollout.functions import LinearFunction, NetworkFunction

_ROWS_PER_PIECE = 256


class GradientPolicy(AgentPolicy):
    """The constructor's `action_space` is a Box, or else a Discrete that numbers the actions."""

    @abstractmethod
    def function(self, n_envs: int, max_grad_norm: float) -> Any: ...

    @abstractmethod
    def values(self, x: np.ndarray) -> np.ndarray: ...


class LinearGradientPolicy(GradientPolicy):
    values_class: ClassVar[Any] = LinearPolicy

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: Any,
        n_values: int,
        log_std_init: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(observation_space, action_space)
        n_outputs = spaces.flatdim(action_space)
        self.linear: ValuePolicy = self.values_class(
            observation_space, action_space, n_outputs + n_values, 0.0, **kwargs
        )
        self.encoder = self.linear.encoder
        self.log_std = new_weights((n_outputs if isinstance(action_space, spaces.Box) else 0,), log_std_init)

    def function(self, n_envs: int, max_grad_norm: float) -> LinearFunction:
        return LinearFunction(self.linear.approximator(), array_of(self.log_std))

    def values(self, x: np.ndarray) -> np.ndarray:
        return self.linear.values(x)


class TabularGradientPolicy(LinearGradientPolicy):
    values_class = TabularPolicy


class MlpGradientPolicy(NetworkPolicy, GradientPolicy, ActorCriticPolicy):
    """SB3's own module, so weights move to and from A2C and PPO. Its critic may have an output for each action."""

    _predict = ActorCriticPolicy._predict

    def __init__(
        self, observation_space: spaces.Space, action_space: spaces.Space, n_values: int, **kwargs: Any
    ) -> None:
        if kwargs.get("use_sde") or not kwargs.get("share_features_extractor", True):
            raise ValueError("use_sde and share_features_extractor=False are not supported")
        self.encoder = RowEncoder(observation_space, kwargs.get("normalize_images", True))
        self._n_values = n_values
        kwargs.setdefault("features_extractor_class", extractor_of(self.encoder.torch_space))
        super().__init__(self.encoder.torch_space, action_space, self._dummy_schedule, **kwargs)

    def _build(self, lr_schedule: Any) -> None:
        super()._build(lr_schedule)
        if self._n_values != 1:
            self.value_net = nn.Linear(self.mlp_extractor.latent_dim_vf, self._n_values)
            if self.ortho_init:
                self.init_weights(self.value_net)
            self.optimizer = self.optimizer_class(self.parameters(), lr=0.0, **self.optimizer_kwargs)  # type: ignore[call-arg]

    def branches(self) -> list[nn.Module]:
        actor, critic = self.mlp_extractor.policy_net, self.mlp_extractor.value_net
        return [nn.Sequential(actor, self.action_net), nn.Sequential(critic, self.value_net)]

    def function(self, n_envs: int, max_grad_norm: float) -> NetworkFunction:
        capacity = max(n_envs, _ROWS_PER_PIECE)
        return NetworkFunction(self.network(capacity), capacity, max_grad_norm)


class CnnGradientPolicy(MlpGradientPolicy):
    def __init__(
        self, observation_space: spaces.Space, action_space: spaces.Space, n_values: int, **kwargs: Any
    ) -> None:
        super().__init__(
            observation_space, action_space, n_values, **{"features_extractor_class": NatureCNN} | kwargs
        )
