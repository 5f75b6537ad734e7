"""Time limits that grow with the problem, yet give way to `gym.make(id, max_episode_steps=...)`."""

import numbers
from types import FrameType

from gymnasium.envs import registration


def checked_time_limit(max_episode_steps: int | None, default: int | None) -> int | None:
    """Read `max_episode_steps` as `gym.make` does: None asks for the default, and -1 for no limit."""
    if max_episode_steps is None:
        return default
    if max_episode_steps == -1:
        return None
    if not isinstance(max_episode_steps, numbers.Integral) or max_episode_steps < 1:
        raise ValueError(f"max_episode_steps must be a positive integer or -1, not {max_episode_steps!r}.")
    return int(max_episode_steps)


def make_sets_the_limit(frame: FrameType) -> bool:
    """Whether `frame` is a `gym.make` call with a limit of its own, from its caller or the registry.

    A registered limit cannot depend on options such as a grid's size, and `gym.make` tells the
    environment nothing about `max_episode_steps`. Its frame is the only place to find out.
    """
    if frame.f_code is not registration.make.__code__:
        return False
    arguments = frame.f_locals
    return arguments["max_episode_steps"] is not None or arguments["env_spec"].max_episode_steps is not None
