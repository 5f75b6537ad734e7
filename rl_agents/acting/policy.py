"""The base of our torch policies."""

from collections.abc import Callable
from typing import Any, NoReturn

import torch
from stable_baselines3.common.policies import BasePolicy

from rl_agents.stepping.encoding import Encoder


class AgentPolicy(BasePolicy):
    """Acts through its agent, which knows the exploration and the legal actions."""

    encoder: Encoder
    act: Callable[..., Any]

    def predict(self, *args: Any, **kwargs: Any) -> Any:
        return self.act(*args, **kwargs)

    def _predict(self, observation: Any, deterministic: bool = False) -> torch.Tensor:
        return torch.as_tensor(self.act(observation.cpu().numpy(), deterministic=deterministic)[0])

    def place_on(self, device: torch.device) -> torch.device:
        """Move to `device` if that helps, and say where the policy is now."""
        return torch.device("cpu")

    def why_uncompiled(self) -> str | None:
        return None

    def save(self, path: str) -> NoReturn:
        raise NotImplementedError("Save the agent, not its policy: SB3's policy files are pickles")

    @classmethod
    def load(cls, path: str, device: Any = "auto") -> NoReturn:
        raise NotImplementedError("Load the agent, not its policy: SB3's policy files are pickles")
