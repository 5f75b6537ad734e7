"""Importing the Zoo replaces Gymnasium's `TimeLimit` for the whole process. Here it lasts only for a call."""

import contextlib
from typing import Any
from unittest import mock

import gymnasium as gym


def time_limit_as(cls: Any) -> contextlib.ExitStack:
    stack = contextlib.ExitStack()
    for module in gym.wrappers, gym.wrappers.common:
        stack.enter_context(mock.patch.object(module, "TimeLimit", cls))
    return stack


with time_limit_as(gym.wrappers.TimeLimit):
    from rl_zoo3.gym_patches import PatchedTimeLimit as PatchedTimeLimit
