"""The environment and the settings that both sides of a cross-check get."""

import copy
import inspect
from typing import Any

from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.vec_env import VecEnv

from rl_agents.naming.agents import find_agent
from rl_agents.naming.environments import EnvLike, EnvMaker
from rl_agents.naming.spelling import find_name
from rl_agents.replay import preset
from rl_agents.shipped import shipped_settings

OURS, THEIRS = "rlcourse", "SB3"

_PRESETS = {"CartPole-v1": "zoo-cartpole", "MountainCar-v0": "zoo-mountaincar"}
_OURS_TO_SET = {"policy", "env", "seed", "_init_setup_model"}
_USUAL_STEPS = 20_000
# So that a greedy policy that never reaches the goal can be evaluated.
_LONGEST_EPISODE = 10_000


class Setup:
    """`env` is an Atari game, or whatever else `make_env` takes: an id, a short name, a map or a table.

    `changes` are laid over RL Zoo's settings where we ship them, and else over SB3's defaults.
    With `shipped` they are laid over the settings that `train` uses, and `usual_steps` is its length.
    `native` plays a game on ALE's vector environment, not under SB3's wrappers. `agent` is DQN or PPO.
    """

    def __init__(
        self,
        env: EnvLike,
        changes: dict[str, Any] | None = None,
        native: bool = False,
        shipped: bool = False,
        agent: str = "DQN",
    ) -> None:
        self.agent = find_name("agent with a cross-check called", agent, ["DQN", "PPO"])
        self.sides = {OURS: find_agent(self.agent), THEIRS: find_agent(f"SB3-{self.agent}")}
        self.maker, self.changes, self.native = EnvMaker.of(env), changes or {}, native
        self.name, self.is_atari = self.maker.name, self.maker.is_atari
        self._shipped = shipped_settings(self.agent, self.name) if shipped else {}
        if shipped and not self._shipped.pop("policy", None):
            raise ValueError(f"We ship no settings of {self.agent} for {self.name}")
        self.n_envs = self._shipped.pop("n_envs", 1)
        self.usual_steps = self._shipped.pop("n_timesteps", _USUAL_STEPS)
        shared = inspect.signature(self.sides[THEIRS]).parameters.keys() - _OURS_TO_SET
        if unknown := sorted((self._shipped | self.changes).keys() - shared):
            raise ValueError(
                f"A cross-check needs settings that SB3's {self.agent} takes too, not {', '.join(unknown)}"
            )
        if native and not self.is_atari:
            raise ValueError(f"{self.name} is not an Atari game, so it has no native environment")

    def make_env(self, seed: int, n_envs: int = 1) -> VecEnv:
        maker = EnvMaker(self.name, {"native": True}) if self.native else self.maker
        env = maker.make_vector(n_envs, _LONGEST_EPISODE)
        env.seed(seed)
        return env

    def settings(self, steps: int) -> dict[str, Any]:
        """Keywords for a run of `steps`, of which at most a tenth is warm-up unless `changes` say otherwise."""
        if self.agent == "PPO":
            return copy.deepcopy(self._shipped) | self.changes
        name = "zoo-atari" if self.is_atari else _PRESETS.get(self.name)
        settings = copy.deepcopy(self._shipped) or (preset(name) if name else {})
        settings["learning_starts"] = min(settings.get("learning_starts", 100), steps // 10)
        return settings | self.changes


def policy_for(space: spaces.Space) -> str:
    if isinstance(space, spaces.Tuple):
        raise ValueError(f"SB3 takes no observations from {space}")
    if isinstance(space, spaces.Dict):
        return "MultiInputPolicy"
    return "CnnPolicy" if is_image_space(space) else "MlpPolicy"
