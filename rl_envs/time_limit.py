"""Time limits that grow with the problem, yet give way to `gym.make(id, max_episode_steps=...)`.

A registered limit cannot depend on options such as a grid's size, so `MDPEnv` keeps its own. `gym.make` tells an
environment nothing about `max_episode_steps`: its `TimeLimit` can only shorten episodes, and -1 leaves no trace at all.
To let a longer limit win, or none, the environment has to read the arguments of `gym.make` from the stack.
"""

import sys


def make_sets_the_limit() -> bool:
    """For the setter of `spec`: whether `gym.make` called it, with a limit from its caller or the registry."""
    frame = sys._getframe(2)
    while frame.f_back and frame.f_code.co_name in ("spec", "__setattr__"):  # of subclasses
        frame = frame.f_back
    # By name, since tracing and recording tools replace the function with a wrapper of their own.
    if (frame.f_globals.get("__name__"), frame.f_code.co_name) != ("gymnasium.envs.registration", "make"):
        return False
    arguments = frame.f_locals
    return arguments["max_episode_steps"] is not None or arguments["env_spec"].max_episode_steps is not None
