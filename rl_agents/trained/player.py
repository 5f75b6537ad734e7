"""How a model plays when it is scored or watched."""

import contextlib
import inspect
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv

from rl_agents.grading.answers import learns_a_distribution
from rl_agents.grading.observed import ObservedMDP
from rl_agents.stepping.masks import has_masks
from rl_envs import NoTableError


def plays_greedily(model: Any, env: VecEnv, deterministic: bool | None) -> bool:
    """So that it plays the policy that `grade` would judge."""
    if deterministic is None and learns_a_distribution(model):
        with contextlib.suppress(NoTableError):
            deterministic = ObservedMDP(env).looks() is None
    return bool(deterministic is None or deterministic) and not getattr(model, "evaluates_policy", False)


class Player:
    """Stands for `model` in code that passes no masks, such as SB3's `evaluate_policy`, and tells it those of `env`."""

    def __init__(self, model: Any, env: VecEnv) -> None:
        self._model, self._env = model, env
        self._takes_masks = has_masks(env) and "action_masks" in inspect.signature(model.predict).parameters

    def predict(self, *arguments: Any, **options: Any) -> tuple[Any, Any]:
        if self._takes_masks:
            options["action_masks"] = np.stack(self._env.env_method("action_masks"))
        return self._model.predict(*arguments, **options)
