"""An agent with all its settings: what is asked for, laid over what we ship."""

import copy
from dataclasses import dataclass
from typing import Any

import cloudpickle
import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecEnv

from rl_agents.naming.agents import (
    NOT_KEYWORDS,
    default_policy,
    find_agent,
    is_stock,
    name_of_agent,
    settings_of,
)
from rl_agents.naming.environments import EnvMaker
from rl_agents.naming.notation import write_call
from rl_agents.naming.spelling import UnknownNameError, find_name
from rl_agents.schedules import Exponential, Linear, PerVisit
from rl_agents.shipped import shipped_settings
from rl_agents.training.agent import Agent
from rl_agents.training.predictor import seed_global_generators
from rl_envs.checks import whole_number

DEFAULT_STEPS = 100_000
MAX_ENVS = 4096


@dataclass(frozen=True)
class AgentSpec:
    agent: Any
    settings: dict[str, Any]
    usual_steps: int

    @classmethod
    def of(
        cls, agent: str | type, env: EnvMaker, asked: dict[str, Any], shipped: bool | dict[str, Any] = True
    ) -> "AgentSpec":
        """`asked` is laid over the shipped settings, or over those that are given in their place.

        They belong to one policy, so asking for another, or for a preset, sets them aside.
        """
        agent, asked = find_agent(agent), dict(asked)
        _check_names(agent, asked)
        base = dict(shipped) if isinstance(shipped, dict) else shipped_for(agent, env.name) if shipped else {}
        usual_steps = int(base.pop("n_timesteps", DEFAULT_STEPS))
        if not issubclass(agent, Agent):  # ours of the same name takes more keywords
            base = {name: value for name, value in base.items() if name in settings_of(agent)}
        if isinstance(policy := asked.get("policy"), str):
            alias = policy if policy.lower().endswith("policy") else f"{policy}Policy"
            asked["policy"] = find_name(f"policy of {agent.__name__} called", alias, agent.policy_aliases)
        elif not isinstance(policy, type | None):
            raise TypeError(
                f"policy must be a name such as {next(iter(agent.policy_aliases))}, not {policy!r}"
            )
        if (preset := asked.pop("preset", None)) is not None:
            from rl_agents import replay

            base = replay.preset(find_name("preset", str(preset), replay.PRESETS))
        elif "policy" in base and asked.get("policy", base["policy"]) != base["policy"]:
            base = {}
        if asked.get("beta") is not None:
            base.pop("epsilon", None)
        if isinstance(base.get("policy_kwargs"), dict) and isinstance(asked.get("policy_kwargs"), dict):
            if "optimizer_class" in asked["policy_kwargs"]:
                base["policy_kwargs"].pop("optimizer_kwargs", None)
            asked["policy_kwargs"] = base["policy_kwargs"] | asked["policy_kwargs"]
        settings = base | asked
        policy = settings.pop("policy", None) or default_policy(agent, env.observation_space)
        return cls(agent, {"policy": policy} | settings, usual_steps)

    @property
    def name(self) -> str:
        return name_of_agent(self.agent)

    @property
    def is_ours(self) -> bool:
        return issubclass(self.agent, Agent)

    @property
    def is_stock(self) -> bool:
        return is_stock(self.agent)

    @property
    def is_linear(self) -> bool:
        """Whether it learns a table, or weights of features that come from no function of the user's."""
        features = (self.settings.get("policy_kwargs") or {}).get("features")
        return self.settings["policy"] in ("TabularPolicy", "LinearPolicy") and not callable(features)

    @property
    def n_envs(self) -> int:
        return whole_number("n_envs", self.settings.get("n_envs", 1), high=MAX_ENVS)

    def build(self, env: EnvMaker, seed: int) -> Any:
        # An environment's constructor may draw.
        seed_global_generators(whole_number("seed", seed, 0, 2**32 - 1))
        return self.build_on(env.make_vector(self.n_envs), seed)

    def keywords(self) -> dict[str, Any]:
        """New ones for each model."""
        keywords = {
            name: _own_copy(value) for name, value in self.settings.items() if name not in NOT_KEYWORDS
        }
        return keywords if self.is_ours else for_sb3(keywords)

    def build_on(self, vector: VecEnv, seed: int | None) -> Any:
        try:
            return self.agent(self.settings["policy"], vector, seed=seed, **self.keywords())
        except (AssertionError, RuntimeError, TypeError) as error:
            # Torch's and SB3's errors rarely name the setting.
            raise ValueError(f"{write_call(self.name, self.settings)} cannot be built: {error}") from error


def shipped_for(agent: type, env_id: str) -> dict[str, Any]:
    """A subclass starts as its ancestor does, so that only their code is compared. What it decides itself stays."""
    stock = next(filter(is_stock, agent.__mro__), agent)
    usual, own = settings_of(stock), settings_of(agent)
    inherited = {"n_timesteps", *(name for name in own.keys() & usual.keys() if own[name] is usual[name])}
    for cls in agent.__mro__[: agent.__mro__.index(stock)]:
        inherited -= _named_in_constructor(cls)
    inherited -= {*agent.refused_settings()} if issubclass(agent, Agent) else set()
    return {name: value for name, value in shipped_settings(stock, env_id).items() if name in inherited}


def _named_in_constructor(cls: type) -> set[Any]:
    """Its constants, which hold the keywords that it passes on, but for its own parameters."""
    if (code := getattr(vars(cls).get("__init__"), "__code__", None)) is None:
        return set()
    groups = (each if isinstance(each, tuple) else [each] for each in code.co_consts)
    return set().union(*groups) - set(code.co_varnames)


def for_sb3(keywords: dict[str, Any]) -> dict[str, Any]:
    """With SB3's schedules in place of ours."""
    return {name: _for_sb3(value) for name, value in keywords.items()}


def _for_sb3(value: Any) -> Any:
    if isinstance(value, Linear) and value.steps is None and value.episodes is None:
        return LinearSchedule(value.start, value.end, value.fraction or 1.0)
    if isinstance(value, Linear | Exponential | PerVisit):
        raise ValueError(
            f"Of our schedules, SB3's agents take only Linear by a fraction of the run, not {value}"
        )
    return value


def _own_copy(value: Any) -> Any:
    """A schedule may keep state, in an object or in a closure. None may pass from one run to the next."""
    if isinstance(value, BaseAlgorithm):  # a policy to follow is only asked
        return value
    if getattr(value, "__closure__", None):
        return cloudpickle.loads(cloudpickle.dumps(value))
    return copy.deepcopy(value)


def _check_names(agent: type, asked: dict[str, Any]) -> None:
    defaults = settings_of(agent)
    for name, value in asked.items():
        if name not in defaults:
            raise UnknownNameError(f"setting of {name_of_agent(agent)} called", name, defaults)
        if isinstance(defaults[name], bool) and not isinstance(value, int | np.bool_):
            raise TypeError(f"{name} must be true or false, not {value!r}")
