"""An agent with all its settings: what is asked for, laid over what we ship."""

import copy
from dataclasses import dataclass
from typing import Any

import cloudpickle
import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.utils import LinearSchedule, set_random_seed
from stable_baselines3.common.vec_env import VecEnv

from rl_agents.experiments.agents import default_policy, default_settings, find_agent, name_of_agent
from rl_agents.experiments.environments import EnvMaker
from rl_agents.experiments.names import UnknownNameError, find_name
from rl_agents.experiments.notation import write_call
from rl_agents.schedules import Exponential, Linear, PerVisit
from rl_agents.shipped import shipped_settings
from rl_agents.training.agent import Agent
from rl_envs.checks import whole_number

DEFAULT_STEPS = 100_000
MAX_ENVS = 4096

_NO_LIMIT = 2**53
# What a recipe takes besides the constructor's keywords.
_EXTRAS = {"policy": None, "n_envs": 1}


def settings_of(cls: type) -> dict[str, Any]:
    """All that a recipe for this agent may set, and the defaults."""
    return _EXTRAS | default_settings(cls) | ({"preset": None} if _has_presets(cls) else {})


def _has_presets(cls: type) -> bool:
    return any(
        (base.__module__, base.__name__) == ("rl_agents.algorithms.dqn", "DQN") for base in cls.__mro__
    )


@dataclass(frozen=True)
class Recipe:
    agent: Any
    settings: dict[str, Any]
    usual_steps: int

    @classmethod
    def of(cls, agent: str | type, env: EnvMaker, asked: dict[str, Any], shipped: bool = True) -> "Recipe":
        """Shipped settings belong to one policy, so asking for another, or for a preset, sets them aside."""
        agent, asked = find_agent(agent), dict(asked)
        _check_names(agent, asked)
        base = shipped_settings(agent, env.name) if shipped else {}
        usual_steps = int(base.pop("n_timesteps", DEFAULT_STEPS))
        if agent.__module__.startswith("stable_baselines3"):  # ours of the same name takes more keywords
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
        """Whether the agent is one that we or SB3 ship, with no code of the user's in its class."""
        return self.agent.__module__.startswith(("rl_agents.", "stable_baselines3."))

    @property
    def is_tabular(self) -> bool:
        return self.settings["policy"] == "TabularPolicy"

    @property
    def n_envs(self) -> int:
        return whole_number("n_envs", self.settings.get("n_envs", 1), high=MAX_ENVS)

    def build(self, env: EnvMaker, seed: int) -> Any:
        set_random_seed(whole_number("seed", seed, 0, 2**32 - 1))  # an environment's constructor may draw
        return self.build_on(env.make_vector(self.n_envs), seed)

    def build_on(self, vector: VecEnv, seed: int | None) -> Any:
        keywords = {name: _own_copy(value) for name, value in self.settings.items() if name not in _EXTRAS}
        if not self.is_ours:
            keywords = {name: _for_sb3(value) for name, value in keywords.items()}
        try:
            return self.agent(self.settings["policy"], vector, seed=seed, **keywords)
        except (AssertionError, RuntimeError, TypeError) as error:
            # Torch's and SB3's errors rarely name the setting.
            raise ValueError(f"{write_call(self.name, self.settings)} cannot be built: {error}") from error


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


@dataclass(frozen=True)
class Budget:
    """A run ends when either count is reached."""

    steps: int | None
    episodes: int | None

    @classmethod
    def of(cls, steps: float | None, episodes: float | None, usual_steps: int) -> "Budget":
        if steps is None and episodes is None:
            return cls(usual_steps, None)
        return cls(
            None if steps is None else whole_number("steps", steps),
            None if episodes is None else whole_number("episodes", episodes),
        )

    def spend(self, model: Any, callback: Any) -> None:
        """Let `model` learn for what is left after its own counts."""
        steps = (self.steps or _NO_LIMIT) - model.num_timesteps
        played = episodes_of(model) if model.num_timesteps else 0
        limit = {} if self.episodes is None else {"max_episodes": self.episodes - played}
        if min([steps, *limit.values()]) > 0:
            model.learn(steps, callback, reset_num_timesteps=not model.num_timesteps, **limit)


def episodes_of(model: Any) -> int:
    return model._episode_num
