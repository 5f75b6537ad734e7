"""The base of our torch policies."""

import inspect
from abc import abstractmethod
from typing import Any, Self

import numpy as np
import torch
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.utils import get_device

from rl_agents.acting.policy_files import read_policy, write_policy
from rl_agents.acting.predicting import masked
from rl_agents.saving.budget import no_larger_than
from rl_agents.saving.zipped import blaming, name_of
from rl_agents.stepping.encoding import Encoder, Interface
from rl_agents.stepping.masks import LegalActions
from rl_agents.stepping.world import View


class AgentPolicy(BasePolicy):
    """Knows nothing of its agent, so it can be copied, saved and evaluated alone."""

    encoder: Encoder
    legal: LegalActions
    acts_by_axis = False
    _arguments: tuple[tuple[Any, ...], dict[str, Any]]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        policy = super().__new__(cls)
        policy._arguments = args, kwargs
        return policy

    @abstractmethod
    def values(self, x: np.ndarray) -> np.ndarray:
        """The outputs for a batch of encoded observations."""

    def place_on(self, device: torch.device) -> torch.device:
        """Move to `device` if that helps, and say where the policy is now."""
        return torch.device("cpu")

    def why_uncompiled(self) -> str | None:
        return None

    # Acting

    def choose(self, view: View, deterministic: bool, generator: np.random.Generator) -> np.ndarray:
        """Values give their best action. Exploring is the agent's part, as with SB3's `DQNPolicy`."""
        values = self.values(view.x)
        if values.shape[1] != self.legal.interface.n_actions:
            raise ValueError(
                "This policy holds the values of states, not of actions: use its agent's predict"
            )
        return masked(values, view.legal).argmax(axis=1)

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = False,
        action_masks: Any = None,
    ) -> tuple[Any, Any]:
        view, batched = self.legal.view_of(observation, action_masks)
        if action_masks is None:
            self.legal.warn_if_unknown(view)
        # SB3's policies draw from torch's generator.
        generator = np.random.default_rng(0 if deterministic else int(torch.randint(2**62, ())))
        actions = self.legal.interface.actions.decode_batch(self.choose(view, deterministic, generator))
        return actions if batched else actions[0], state

    def _predict(self, observation: Any, deterministic: bool = False) -> torch.Tensor:
        return torch.as_tensor(self.predict(observation.cpu().numpy(), deterministic=deterministic)[0])

    # Saving

    def _get_constructor_parameters(self) -> dict[str, Any]:
        args, kwargs = self._arguments
        constructors = (inspect.getfullargspec(vars(cls)["__init__"]) for cls in _with_constructors(self))
        names = next(constructor.args[1:] for constructor in constructors if not constructor.varargs)
        return dict(zip(names, args, strict=False)) | kwargs

    def save(self, path: Any) -> None:
        write_policy(path, self._get_constructor_parameters(), self.state_dict(), self.legal.saved())

    @classmethod
    def load(cls, path: Any, device: torch.device | str = "auto") -> Self:
        """Read what `save` wrote, without running anything from the file."""
        settings, weights, legal = read_policy(path)

        with blaming(f"{name_of(path)} cannot be loaded as a {cls.__name__}"):
            with no_larger_than({"policy": weights}):
                policy = cls(**settings)
            policy.load_state_dict(weights)
            spaces = settings["observation_space"], settings["action_space"]
            policy.legal = LegalActions(Interface(policy.encoder, *spaces, policy.acts_by_axis))
            policy.legal.restore(legal)
        policy.place_on(get_device(device))
        return policy


def _with_constructors(policy: AgentPolicy) -> list[type]:
    return [cls for cls in type(policy).__mro__ if "__init__" in vars(cls)]
