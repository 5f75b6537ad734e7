"""The attributes that a user has given an agent, which a file keeps if they are plain data."""

import functools
import inspect
import os
import re
from collections import deque
from typing import Any

import numpy as np
import torch

from rl_agents.saving.settings import missing_code

_LIBRARIES = ("rl_agents.", "stable_baselines3.")


def is_users(agent: Any, name: str) -> bool:
    """Whether the name is free for data: not a method, nor anything that our classes or SB3's use."""
    is_code = hasattr(inspect.getattr_static(type(agent), name, None), "__get__")
    return not is_code and name not in _libraries_names(type(agent))  # type: ignore[arg-type]


@functools.lru_cache
def _libraries_names(cls: type) -> frozenset[str]:
    bases = [base for base in cls.__mro__ if base.__module__.startswith(_LIBRARIES)]
    declared = {name for base in bases for name in (*dir(base), *inspect.get_annotations(base))}
    sources = "".join(inspect.getsource(inspect.getmodule(base)) for base in bases)  # type: ignore[arg-type]
    return frozenset({*declared, *re.findall(r"\bself\.(\w+)", sources)})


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
