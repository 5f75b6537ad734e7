"""What the policies of all approximators have in common."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
import torch
from stable_baselines3.common.policies import BasePolicy

from rl_agents.training.encoding import Encoder
from rl_agents.training.spaces import Numbering

MAX_WEIGHTS = 2**28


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


class ValuePolicy(AgentPolicy):
    """Holds a function from observations to `n_outputs` values."""

    default_learning_rate: Any

    @abstractmethod
    def approximator(self, omega: float = 0.0) -> Any:
        """The function, for loops. With `omega`, an entry's n-th step is scaled by 1 / n^omega."""

    @abstractmethod
    def values(self, x: np.ndarray) -> np.ndarray:
        """The values of a batch of encoded observations."""

    @abstractmethod
    def new_traces(self, n_envs: int, replacing: bool) -> Any: ...

    def table(self, observations: Numbering) -> np.ndarray:
        """The values of all observations."""
        pieces = np.array_split(np.arange(observations.n), -(-observations.n // 1024))
        table = np.concatenate(
            [self.values(self.encoder.encode_batch(observations.batch(p))) for p in pieces]
        )
        table.flags.writeable = False
        return table

    def refuse_visit_counts(self, omega: float) -> None:
        if omega:
            raise ValueError("learning_rate=PerVisit counts visits to table entries, so it needs a table")

    def refuse_replacing_traces(self, replacing: bool) -> None:
        if replacing:
            raise ValueError('traces="replacing" needs features that are 0 or 1: a table, groups or tiles')


def new_weights(shape: tuple[int, ...], value: float) -> torch.nn.Parameter:
    if np.prod(shape, dtype=float) > MAX_WEIGHTS:
        size = " x ".join(f"{n:,}" for n in shape)
        raise ValueError(
            f"{size} weights are more than the limit of {MAX_WEIGHTS:,}: use fewer features or a network"
        )
    weights = np.full(shape, value) if value else np.zeros(shape)
    return torch.nn.Parameter(torch.from_numpy(weights), requires_grad=False)
