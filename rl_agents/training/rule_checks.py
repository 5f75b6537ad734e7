"""Refusing a user's rule that would run, but not do what its text seems to say."""

import dis
import inspect
import itertools
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from rl_agents.compiling.rules import parameters
from rl_agents.saving.mixin import constructor_defaults
from rl_agents.sources import is_ours
from rl_agents.training.state import states_of
from rl_envs.checks import number

# These move while the loop runs, and a rule would get the value from its start.
_MOVING = "num_timesteps", "exploration_rate", "_episode_num", "_n_updates", "_current_progress_remaining"


def check_rule(
    agent: Any, hook: str, function: Any, offered: Collection[str], refused: Mapping[str, str]
) -> None:
    who, states = f"{type(agent).__name__}.{hook}", states_of(type(agent))  # type: ignore[arg-type]
    assigned, augmented, aliased = _stores(function)
    for name in parameters(function):
        if name in refused:
            problem = f"asks for {name!r}, but {refused[name]}"
        elif name in offered:
            problem = f"gets the hook's own {name!r}, not the agent's: rename yours" * _is_users_attribute(
                agent, name
            )
        elif name in _MOVING:
            problem = f"asks for {name!r}, which moves as the loop runs, and is not among its inputs"
        elif not hasattr(agent, name):
            choices = ", ".join(each for each in offered if each not in refused)
            problem = f"asks for {name!r}, which is none of {choices}, nor an attribute of the agent"
            problem += ". Is it marked @staticmethod?"
        elif name not in states:
            is_kept = name in augmented or (name in assigned and hook != "target")
            problem = (
                f"changes {name}, which would be lost: declare it in the class, as {name} = State()" * is_kept
            )
        elif states[name].per_episode and "done" not in offered:
            problem = f"does not follow episodes, so {name} cannot be per_episode"
        elif name in assigned:
            problem = f"assigns {name} = …, which would be lost: write {name} += … or {name}[...] = …"
        else:
            is_number = states[name].shape == () and name in aliased
            problem = (
                f"gives {name} a second name, which would change with it: {name}[()] is its number"
                * is_number
            )
        if problem:
            raise TypeError(f"{who} {problem}")


def _is_users_attribute(agent: Any, name: str) -> bool:
    ours = next(cls for cls in type(agent).__mro__ if is_ours(cls))
    is_there = inspect.getattr_static(agent, name, None) is not None
    return is_there and not hasattr(ours, name) and name not in constructor_defaults(ours)


def _stores(function: Any) -> tuple[set[str], set[str], set[str]]:
    """The local names that it assigns with `=`, those that it changes with `+=` and the like, and those in `b = a`."""
    assigned, augmented, aliased = set[str](), set[str](), set[str]()
    for before, step in itertools.pairwise(dis.get_instructions(function)):
        if step.opname.startswith("STORE_FAST"):
            in_place = before.opname == "BINARY_OP" and "=" in before.argrepr
            (augmented if in_place else assigned).add(np.ravel(step.argval)[0])  # Python may pair two names
            if "LOAD_FAST" in before.opname:
                aliased.add(np.ravel(before.argval)[-1])
    return assigned, augmented, aliased


def plain_number(agent: Any, name: str) -> float:
    """An attribute as a rule gets it."""
    value = getattr(agent, name)
    if isinstance(value, np.ndarray) and value.ndim:
        raise TypeError(
            f"A rule asks for the array {name}: declare it in the class, as {name} = State(shape)"
        )
    if value is None:
        raise TypeError(
            f"A rule asks for {name}, which is None. If the base class has a {name} too, rename yours"
        )
    return (
        value
        if isinstance(value, int)
        else int(value)
        if isinstance(value, np.integer)
        else number(name, value)
    )
