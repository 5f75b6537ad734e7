"""The environment and the settings that both sides of a cross-check get."""

import inspect
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym
import stable_baselines3
from gymnasium import spaces
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.vec_env import VecEnv

from rl_agents.replay import preset

_PRESETS = {"CartPole-v1": "zoo-cartpole", "MountainCar-v0": "zoo-mountaincar"}
_OURS_TO_SET = {"policy", "env", "seed", "_init_setup_model"}
# So that a greedy policy that never reaches the goal can be evaluated.
_LONGEST_EPISODE = 10_000


@dataclass(frozen=True)
class Problem:
    """An Atari game by any of its names, or a Gymnasium id, which may have the form "module:Name-v0".

    `changes` are laid over RL Zoo's settings where we ship them, and else over SB3's defaults.
    `native` plays a game on ALE's vector environment, not under SB3's wrappers.
    """

    name: str
    changes: dict[str, Any] = field(default_factory=dict)
    native: bool = False

    def __post_init__(self) -> None:
        shared = inspect.signature(stable_baselines3.DQN).parameters.keys() - _OURS_TO_SET
        if unknown := sorted(self.changes.keys() - shared):
            raise ValueError(
                f"A cross-check needs settings that SB3's DQN takes too, not {', '.join(unknown)}"
            )
        if not self.is_atari and self.native:
            raise ValueError(f"{self.name} is not an Atari game, so it has no native environment")

    @property
    def is_atari(self) -> bool:
        spec = gym.registry.get(self.name)
        if ":" in self.name or (spec and not str(spec.entry_point).startswith("ale_py")):
            return False
        try:
            from rl_agents.atari import rom_of

            return bool(rom_of(self.name))
        except (ModuleNotFoundError, ValueError) as error:
            raise ValueError(f"{self.name!r} is not a registered environment. {error}") from None

    def make_env(self, seed: int) -> VecEnv:
        if self.is_atari:
            from rl_agents.atari import NativeAtari, wrapped_atari

            return (NativeAtari if self.native else wrapped_atari)(self.name, 1, seed)
        return make_vec_env(self._make_gymnasium_env, seed=seed)

    def _make_gymnasium_env(self) -> gym.Env:
        env = gym.make(self.name)
        if env.spec and env.spec.max_episode_steps:
            return env
        return gym.wrappers.TimeLimit(env, _LONGEST_EPISODE)

    def settings(self, steps: int) -> dict[str, Any]:
        """Keywords for a run of `steps`, of which at most a tenth is warm-up unless `changes` say otherwise."""
        name = "zoo-atari" if self.is_atari else _PRESETS.get(self.name)
        settings = preset(name) if name else {}
        settings["learning_starts"] = min(settings.get("learning_starts", 100), steps // 10)
        return settings | self.changes


def policy_for(space: spaces.Space) -> str:
    if isinstance(space, spaces.Tuple):
        raise ValueError(f"SB3's DQN takes no observations from {space}")
    if isinstance(space, spaces.Dict):
        return "MultiInputPolicy"
    return "CnnPolicy" if is_image_space(space) else "MlpPolicy"
