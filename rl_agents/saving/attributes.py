"""The attributes that a user has given an agent, which a file keeps if they are plain data."""

import dis
import functools
import inspect
import itertools
import os
from collections import deque
from types import CodeType
from typing import Any

import numpy as np
import torch

from rl_agents.saving.settings import missing_code

_LIBRARIES = ("rl_agents.", "stable_baselines3.")


def is_users(agent: Any, name: str) -> bool:
    """Whether the name is free for data: not a method, nor anything that our classes or SB3's use."""
    is_code = hasattr(inspect.getattr_static(type(agent), name, None), "__get__")
    bases = (base for base in type(agent).__mro__ if base.__module__.startswith(_LIBRARIES))
    return not is_code and not any(_uses(base, name) for base in bases)


@functools.cache
def _uses(cls: Any, name: str) -> bool:
    """Whether the class itself declares the attribute, or one of its methods assigns it."""
    if name in vars(cls) or name in inspect.get_annotations(cls):
        return True
    return any(name in code.co_names and name in _assigned_to_self(code) for code in _methods_of(cls))


@functools.cache
def _methods_of(cls: Any) -> list[CodeType]:
    members = (getattr(member, "fset", member) for member in vars(cls).values())
    return [inspect.unwrap(member).__code__ for member in members if inspect.isfunction(member)]


@functools.cache
def _assigned_to_self(code: CodeType) -> set[str]:
    pairs = itertools.pairwise(dis.get_instructions(code))
    return {
        store.argval
        for load, store in pairs
        if store.opname == "STORE_ATTR" and load.argrepr.split()[-1:] == ["self"]
    }


def is_plain(value: Any) -> bool:
    """Whether a file gives it back as it is."""
    if isinstance(value, dict):
        return is_plain([*value.items()])
    if type(value) in (list, tuple, set, deque):
        return all(map(is_plain, value))
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "biuf"
    return type(value) in (int, float, str, bool) or isinstance(value, torch.Tensor | os.PathLike | None)


def restore(agent: Any, name: str, value: Any) -> None:
    """What the constructor has made is filled, so that a Counter stays one and an optimizer keeps its tensor."""
    made = getattr(agent, name, None)
    if made is not None and missing_code(value):
        return
    if isinstance(made, torch.Tensor) and isinstance(value, torch.Tensor):
        made.data = value.to(made.device)
    elif isinstance(made, dict) and isinstance(value, dict) and type(made) is not dict:
        made.clear()
        made.update(value)
    else:
        setattr(agent, name, value)
