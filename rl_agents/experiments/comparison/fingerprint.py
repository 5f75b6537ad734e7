"""A digest that is the same in every process, and changes when a setting, a table or the user's code does."""

import hashlib
import sys
import sysconfig
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import torch

_LIBRARIES = ("rl_agents.", "rl_envs.")
_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def fingerprint(value: Any) -> str:
    digest = hashlib.sha256()
    for part in _parts(value, ()):
        digest.update(part if isinstance(part, bytes) else f"{part}\0".encode(errors="backslashreplace"))
    return digest.hexdigest()[:16]


def _parts(value: Any, ancestors: tuple[int, ...]) -> Iterator[str | bytes]:
    if isinstance(value, np.ndarray) and value.dtype != object:
        yield from (f"{value.dtype} {value.shape}", value.tobytes())
    elif isinstance(value, np.generic):
        yield repr(value.item())
    elif value is None or isinstance(value, int | float | complex | str | bytes | Path | range):
        yield repr(value)
    elif id(value) not in ancestors:
        yield f"{_name_of(value)}("
        for child in _children(value):
            yield from _parts(child, (*ancestors, id(value)))
        yield ")"


def _name_of(value: Any) -> str:
    named = isinstance(value, ModuleType) or hasattr(value, "__qualname__")
    return str(getattr(value if named else type(value), "__name__", ""))


def _children(value: Any) -> list[Any]:
    match value:
        case list() | tuple() | np.ndarray():
            return list(value)
        case set() | frozenset():
            return sorted(map(fingerprint, value))
        case dict():
            return sorted(value.items(), key=lambda item: str(item[0]))
        case torch.Tensor():
            return [value.numpy(force=True)]
        case CodeType():
            return [value.co_code, value.co_consts, value.co_names]
        case MethodType():
            return [value.__func__, value.__self__]
        case staticmethod() | classmethod():
            return [value.__func__]
        case property():
            return [value.fget]
        case partial():
            return [value.func, value.args, value.keywords]
        case FunctionType() if _is_users(value):
            return [value.__code__, value.__defaults__, value.__kwdefaults__, *_outside_values(value)]
        case type() if _is_users(value):
            members = {
                name: member for name, member in vars(value).items() if not _is_bookkeeping(name, member)
            }
            return [value.__bases__, members]
        case type() | FunctionType():
            return [value.__module__]
        case ModuleType():
            return []
    if hasattr(value, "get_parameters"):  # a model, such as a `target_policy`
        return [value.get_parameters()]
    return [
        type(value),
        {name: item for name, item in getattr(value, "__dict__", {}).items() if _is_state(name)},
    ]


def _is_users(code: Any) -> bool:
    file = getattr(sys.modules.get(code.__module__), "__file__", None) or ""
    is_library = code.__module__ in sys.builtin_module_names or str(code.__module__).startswith(_LIBRARIES)
    return not is_library and not file.startswith(_INSTALLED)


def _is_bookkeeping(name: str, member: Any) -> bool:
    """What Python itself puts in a class, as opposed to methods and constants."""
    return name.startswith(("__", "_abc")) and not isinstance(member, FunctionType)


def _is_state(name: str) -> bool:
    return name not in ("_cached_spec", "_np_random", "_np_random_seed", "_views", "_window")


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _outside_values(function: FunctionType) -> list[Any]:
    """What the function reads from its closure and its module."""
    names = [name for name in _names_in(function.__code__) if name in function.__globals__]
    return [
        *(cell.cell_contents for cell in function.__closure__ or ()),
        *map(function.__globals__.get, names),
    ]
