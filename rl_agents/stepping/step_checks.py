"""What to say when an environment breaks Gymnasium's contract."""

import inspect
import math
import reprlib
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces


def check_reward(reward: Any) -> None:
    try:
        if math.isfinite(reward):
            return
    except TypeError:
        pass
    raise ValueError(f"The environment returned the reward {reprlib.repr(reward)}, which is no finite number")


def check_step(result: Any) -> None:
    if not isinstance(result, (tuple, list)) or len(result) != 5:
        raise ValueError(
            "The environment's step must return five values (observation, reward, terminated, truncated, info), "
            f"not {reprlib.repr(result)}"
        )
    check_reward(result[1])
    if not isinstance(result[4], dict):
        raise ValueError(f"The environment's info must be a dictionary, not {reprlib.repr(result[4])}")


def bad_observation(space: spaces.Space, cause: Exception) -> ValueError:
    return ValueError(
        f"The environment returned an observation that the agent cannot take from {space}: {cause}"
    )


def check_space(space: spaces.Space, where: str = "The observation space") -> None:
    """SB3's VecEnvs keep observations in arrays, and fail obscurely on anything else."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            check_space(part, f"The observation's part {key!r}")
    elif space.shape is None:
        raise ValueError(
            f"{where} is a {type(space).__name__}, which agents do not support: they take numbers. "
            "Encode it in a wrapper, or leave it out with gymnasium.wrappers.FilterObservation"
        )


def explain_failed_reset(members: list[gym.Env]) -> None:
    """Raise a clearer error than the VecEnv's own, if one of its members breaks the contract."""
    for env in members:
        name, parameters = type(env.unwrapped).__name__, inspect.signature(env.unwrapped.reset).parameters
        if "seed" not in parameters and not any(
            each.kind is each.VAR_KEYWORD for each in parameters.values()
        ):
            raise TypeError(
                f"{name}.reset takes no seed, as in gym's old API. Gymnasium's is `reset(self, *, seed=None, "
                "options=None)`, returning (observation, info), and `step` returns five values"
            )
        result = env.unwrapped.reset()
        if not (isinstance(result, tuple | list) and len(result) == 2 and isinstance(result[1], dict)):
            raise TypeError(f"{name}.reset must return (observation, info), not {reprlib.repr(result)}")
        observation, space = env.reset()[0], env.observation_space
        if space.shape is not None and (observation is None or np.shape(observation) != space.shape):
            raise ValueError(
                f"{name}.reset returned the observation {reprlib.repr(observation)}, which is not in {space}"
            )
