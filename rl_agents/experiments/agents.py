"""Agents by name, and the settings that they take."""

import pkgutil
from typing import Any

import stable_baselines3
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.preprocessing import is_image_space

import rl_agents
from rl_agents.experiments.names import find_name
from rl_agents.saving.mixin import constructor_defaults
from rl_agents.stepping.spaces import Numbering

OUR_AGENTS = (
    *("TD", "MonteCarlo", "SARSA", "ExpectedSARSA", "QLearning", "DoubleQLearning", "DynaQ"),
    *("REINFORCE", "ActorCritic", "DQN"),
)
SB3_AGENTS = ("A2C", "PPO", "SB3-DQN", "SAC", "TD3", "DDPG")

# Tiles multiply with each axis.
_MOST_TILED_AXES = 4


def find_agent(agent: str | type) -> Any:
    """The class of one of our agents or SB3's, or of any other that is named as "module:Class"."""
    cls: Any = agent
    if isinstance(agent, str) and ":" in agent:
        try:
            cls = pkgutil.resolve_name(agent)
        except (AttributeError, ValueError) as error:
            raise ValueError(f"{agent} names no module:Class: {error}") from error
    elif isinstance(agent, str):
        name = find_name("agent", agent, OUR_AGENTS + SB3_AGENTS)
        cls = getattr(rl_agents if name in OUR_AGENTS else stable_baselines3, name.removeprefix("SB3-"))
    if not (isinstance(cls, type) and issubclass(cls, BaseAlgorithm)):
        raise TypeError(f"An agent is given by its name or its class, not as {agent!r}")
    return cls


def name_of_agent(cls: type) -> str:
    return "SB3-DQN" if cls is stable_baselines3.DQN else cls.__name__


def default_settings(cls: type) -> dict[str, Any]:
    return {name: default for name, default in constructor_defaults(cls).items() if name != "seed"}


def default_policy(cls: Any, space: spaces.Space) -> str:
    """The simplest of the agent's policies that suits the observations."""
    is_tiled = isinstance(space, spaces.Box) and space.is_bounded() and space.low.size <= _MOST_TILED_AXES
    suits = {
        "TabularPolicy": Numbering.if_finite(space) is not None,
        "MultiInputPolicy": isinstance(space, spaces.Dict),
        "CnnPolicy": is_image_space(space),
        "LinearPolicy": is_tiled and issubclass(cls, rl_agents.OnlineAgent),
        "MlpPolicy": True,
    }
    suitable = (name for name in suits if suits[name] and name in cls.policy_aliases)
    return next(suitable, next(iter(cls.policy_aliases)))
