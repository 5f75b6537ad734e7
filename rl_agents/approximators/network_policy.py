"""What the policies that hold a neural network have in common."""

from abc import abstractmethod
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, CombinedExtractor, FlattenExtractor
from torch import nn

from rl_agents.acting.policy import AgentPolicy
from rl_agents.networks import Network, RowEncoder, build_network, why_torch
from rl_agents.networks.building import flatten
from rl_agents.networks.evaluator import Evaluator


def extractor_of(space: spaces.Space) -> type[BaseFeaturesExtractor]:
    return CombinedExtractor if isinstance(space, spaces.Dict) else FlattenExtractor


class NetworkPolicy(AgentPolicy):
    """A features extractor, and branches behind it whose outputs lie side by side."""

    encoder: RowEncoder
    _evaluator: Evaluator | None = None

    @abstractmethod
    def branches(self) -> list[nn.Module]: ...

    def free_parameters(self) -> list[nn.Parameter]:
        """Those that the optimizer moves though they are in no branch, such as a Gaussian's log σ."""
        return [self.log_std] if hasattr(self, "log_std") else []  # type: ignore[list-item]

    def network(self, capacity: int) -> Network:
        trunk, free = self.features_extractor, self.free_parameters()
        return build_network(self.branches(), self.encoder, capacity, self.optimizer, trunk, free)

    def values(self, x: np.ndarray) -> np.ndarray:
        if self._evaluator is None or not self._evaluator.is_current():
            self._evaluator = Evaluator(self, self.branches(), self.encoder, self.features_extractor)
        if self.training:
            self.set_training_mode(False)
        return self._evaluator(x)

    def place_on(self, device: torch.device) -> torch.device:
        self.to(device)
        flatten(self.branches(), self.features_extractor, self.free_parameters())
        return device

    def why_uncompiled(self) -> str | None:
        reason = why_torch(self.branches(), self.encoder, self.optimizer, self.features_extractor)
        return reason and f"Python calls the network, since {reason}."

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_evaluator": None}
