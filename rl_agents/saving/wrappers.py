"""Which wrappers stand between an agent and the bare environment, and what each may change."""

import contextlib
import re

import gymnasium as gym
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecEnvWrapper, VecFrameStack, VecNormalize

Wrappers = dict[str, list[str]]

_EVERYTHING = ["observations", "actions", "rewards"]
_KINDS = {
    gym.ObservationWrapper: ["observations"],
    gym.ActionWrapper: ["actions"],
    gym.RewardWrapper: ["rewards"],
    VecFrameStack: ["observations"],
}
_METHODS = ("step", "step_async", "step_wait", "reset")
# `predict` takes images from either side of VecTransposeImage.
_HARMLESS = {
    *("HumanRendering", "RecordVideo", "RenderCollection", "VecVideoRecorder"),
    *("Monitor", "RecentMonitor", "RecordEpisodeStatistics", "VecMonitor"),
    *("OrderEnforcing", "PassiveEnvChecker", "VecCheckNan"),
    *("PatchedTimeLimit", "TimeLimit", "VecTransposeImage"),
}


def wrappers_of(env: gym.Env | VecEnv) -> Wrappers:
    """By name, outermost first, the wrappers that may change "observations", "actions" or "rewards"."""
    found: Wrappers = {}
    while isinstance(env, VecEnvWrapper | gym.Wrapper):
        if type(env).__name__ not in _HARMLESS and (changes := _changes(env)):
            found[type(env).__name__] = changes
        env = env.env if isinstance(env, gym.Wrapper) else env.venv
    if isinstance(env, DummyVecEnv):
        return found | wrappers_of(env.envs[0])
    if isinstance(env, VecEnv):
        with contextlib.suppress(NotImplementedError, TypeError):  # a custom VecEnv need not answer
            # Of other processes' wrappers we learn only the names, as in <Monitor<CartPoleEnv<CartPole-v1>>>.
            names = re.findall(r"<(\w+)(?=<\w+[< ])", env.env_method("__str__", indices=0)[0])
            found |= {name: _EVERYTHING for name in names if name not in _HARMLESS}
    return found


def _changes(wrapper: VecEnvWrapper | gym.Wrapper) -> list[str]:
    def steps_like(base: type) -> bool:
        return all(getattr(type(wrapper), name, None) is getattr(base, name, None) for name in _METHODS)

    if isinstance(wrapper, VecNormalize) and steps_like(VecNormalize):
        return ["observations"] * wrapper.norm_obs + ["rewards"] * wrapper.norm_reward
    if steps_like(gym.Wrapper):
        return []
    return next((changes for base, changes in _KINDS.items() if steps_like(base)), _EVERYTHING)
