"""A model that plays by the policy that `grade` would judge, and knows which actions are legal."""

import contextlib
import inspect
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv

from rl_agents.grading.answers import learns_a_distribution
from rl_agents.grading.observed import ObservedMDP
from rl_agents.stepping.masks import has_masks
from rl_envs import NoTableError


class Player:
    """Stands for `model` in `evaluate_policy` on `env`. `deterministic` is as for `grade`."""

    def __init__(self, model: Any, env: VecEnv, deterministic: bool | None) -> None:
        if deterministic is None and learns_a_distribution(model):
            with contextlib.suppress(NoTableError):
                deterministic = ObservedMDP(env).looks() is None
        self._model, self._env = model, env
        self._is_greedy = deterministic is not False and not getattr(model, "evaluates_policy", False)
        self._takes_masks = has_masks(env) and "action_masks" in inspect.signature(model.predict).parameters

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = False
    ) -> tuple[Any, Any]:
        masks = {"action_masks": np.stack(self._env.env_method("action_masks"))} if self._takes_masks else {}
        return self._model.predict(
            observation, state=state, episode_start=episode_start, deterministic=self._is_greedy, **masks
        )
