"""Agents by name, and the settings that they take."""

import functools
import pkgutil
from typing import Any

import stable_baselines3
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.preprocessing import is_image_space

import rl_agents
from rl_agents.naming.spelling import find_name
from rl_agents.saving.mixin import constructor_defaults
from rl_agents.stepping.spaces import Numbering
from rl_agents.training.agent import Agent

NOT_KEYWORDS = {"policy": None, "n_envs": 1}

# Tiles multiply with each axis.
_MOST_TILED_AXES = 4


def exported_agent(name: str) -> Any:
    """The agent, or base of agents, that `rl_agents/__init__.pyi` exports under `name`; else None."""
    # Only classes are looked at, since each look imports a module.
    cls = getattr(rl_agents, name) if name in dir(rl_agents) and name[0].isupper() else None
    return cls if isinstance(cls, type) and issubclass(cls, Agent) else None


@functools.cache
def our_agents() -> dict[str, Any]:
    """By name. Those called "...Agent" are only there to be subclassed."""
    return {
        name: cls for name in dir(rl_agents) if (cls := exported_agent(name)) and not name.endswith("Agent")
    }


@functools.cache
def named_agents() -> dict[str, Any]:
    """Ours, and SB3's, which get "SB3-" in front of a name that we use too."""
    exports = vars(stable_baselines3).values()
    theirs = [cls for cls in exports if isinstance(cls, type) and issubclass(cls, BaseAlgorithm)]
    return our_agents() | {"SB3-" * (cls.__name__ in our_agents()) + cls.__name__: cls for cls in theirs}


def find_agent(agent: str | type) -> Any:
    """The class of one of our agents or SB3's, or of any other that is named as "module:Class"."""
    cls: Any = agent
    if isinstance(agent, str) and ":" in agent:
        try:
            cls = pkgutil.resolve_name(agent)
        except (AttributeError, ValueError) as error:
            raise ValueError(f"{agent} names no module:Class: {error}") from error
    elif isinstance(agent, str):
        cls = named_agents()[find_name("agent", agent, named_agents())]
    if not (isinstance(cls, type) and issubclass(cls, BaseAlgorithm)):
        raise TypeError(f"An agent is given by its name or its class, not as {agent!r}")
    return cls


def is_stock(cls: type) -> bool:
    """Whether it is an agent that we or SB3 ship, with no code of the user's in its class."""
    return cls in named_agents().values()


def name_of_agent(cls: type) -> str:
    return next((name for name, named in named_agents().items() if named is cls), cls.__name__)


def settings_of(cls: type) -> dict[str, Any]:
    """All that may be set for this agent, and the defaults: its constructor's keywords, and a few more."""
    keywords = {name: default for name, default in constructor_defaults(cls).items() if name != "seed"}
    return NOT_KEYWORDS | keywords | ({"preset": None} if issubclass(cls, rl_agents.DQN) else {})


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
