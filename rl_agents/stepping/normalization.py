"""`VecNormalize`'s statistics as plain arrays, so that a model's file says how it saw the world."""

from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecNormalize


def statistics_of(env: VecNormalize) -> dict[str, Any]:
    parts = []
    if env.norm_obs:
        moments: Any = env.obs_rms
        for key, part in moments.items() if isinstance(moments, dict) else [(None, moments)]:
            parts.append({"key": key, "mean": part.mean, "deviation": np.sqrt(part.var + env.epsilon)})
    return {"parts": parts, "clip": env.clip_obs, "scales_rewards": bool(env.norm_reward)}


def normalized(observation: Any, statistics: dict[str, Any]) -> Any:
    def scaled(values: Any, part: dict[str, Any]) -> np.ndarray:
        limit = statistics["clip"]
        return np.clip((values - part["mean"]) / part["deviation"], -limit, limit).astype(np.float32)

    for part in statistics["parts"]:
        if part["key"] is None:
            return scaled(observation, part)
        observation = {**observation, part["key"]: scaled(observation[part["key"]], part)}
    return observation
