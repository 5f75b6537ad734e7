"""What to say when an environment breaks Gymnasium's contract."""

import math
import reprlib
from typing import Any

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
