"""The forms in which users give a problem or an action, each turned into one."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from rl_envs.env import MDPEnv
from rl_envs.layers import NoTableError
from rl_envs.mdp import MDP
from rl_envs.registration import ENV_IDS
from rl_envs.toy_text_table import ToyTextTable

Model = MDP | gym.Env | str | Mapping[int, Any] | Sequence[Any]


def as_mdp(model: Model) -> MDP:
    """The MDP of an id, an environment or a toy-text table `P`. An MDP is returned as it is."""
    if isinstance(model, MDP):
        return model
    if isinstance(model, ToyTextTable):
        return model.mdp
    if isinstance(model, str | gym.Env):
        return MDP.from_env(as_env(model))
    if isinstance(model, Mapping | list | tuple) and not any(isinstance(part, np.ndarray) for part in model):
        return MDP.from_table(model)
    raise NoTableError(
        f"{model!r:.60} is not a single environment, an id, an MDP or a table P. For arrays, use MDP.from_arrays."
    )


def as_env(model: Model) -> gym.Env:
    """An environment for any of the forms that `as_mdp` takes. An environment is returned as it is."""
    if isinstance(model, str):
        return gym.make(checked_id(model))
    return model if isinstance(model, gym.Env) else MDPEnv(as_mdp(model))


def checked_id(name: str) -> str:
    """Refuses the files and short names that only the command line takes. An id may lack its version."""
    if name not in gym.registry and not any(known.startswith(f"{name}-v") for known in gym.registry):
        if os.path.isfile(name):
            raise ValueError(f"{name} is a file, not an id. Read it with MDP.from_csv or GridWorldEnv.")
        for full in ENV_IDS:
            if full.lower() == f"rlcourse/{name.lower().removesuffix('-v0')}-v0":
                raise ValueError(f"{name!r} is not an id. Write {full!r}.")
    return name


def action_index(model: Model, action: Any) -> Any:
    """The number of the action that `model` calls `action`. What is not a name is returned as it is."""
    if not isinstance(action, str):
        return action
    env = as_env(model)
    # Names hold behind any wrapper that passes actions on unchanged, so no table is asked for.
    while isinstance(env, gym.Wrapper) and not isinstance(env, gym.ActionWrapper):
        env = env.env
    if not isinstance(env, MDPEnv):
        raise ValueError(f"The actions of {type(env).__name__} have no names: give a number, not {action!r}.")
    return env.mdp.action_index(action)
