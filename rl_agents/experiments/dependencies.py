"""All that a result depends on besides its settings: the user's code, installed code, and data files."""

import contextlib
import dis
import functools
import hashlib
import importlib.metadata
import importlib.util
import os
import platform
import random
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import torch

from rl_agents.naming.fingerprint import (
    OUR_PACKAGES,
    closure_of,
    code_in,
    contents_of,
    fingerprint,
    is_users,
    is_users_module,
    members_of,
    stated_package,
    without_caches,
)
from rl_agents.sources import are_as_imported

# Too large to read. Their versions stand for them.
_KNOWN_BY_VERSION = {"numba", "numpy", "torch", *sys.stdlib_module_names}
# Each run seeds these.
_GLOBAL_GENERATORS = random.random.__self__, np.random.rand.__self__  # type: ignore[attr-defined]
_THIS_PROCESS = os.urandom(8)
_PACKAGES = ("rlcourse", "stable_baselines3", "gymnasium", "torch", "numpy", "numba")


@functools.cache
def versions() -> dict[str, str]:
    return {name: importlib.metadata.version(name) for name in _PACKAGES} | {
        "python": platform.python_version()
    }


class Dependencies:
    """Follows a value as it is in memory, through helper modules too, and notes the packages and files met.

    Stored work holds `digest`, so what goes into that is fixed. All else goes into `rest`, which is stored after it.
    Instances of the `skipped` classes are not looked into.
    """

    def __init__(self, value: Any, skipped: tuple[type, ...] = ()) -> None:
        self._skipped = skipped
        self.packages, self.files = frozenset(OUR_PACKAGES), set[str]()
        self._seen: dict[int, tuple[int, Any]] = {}
        self._left_out: list[Any] = []
        self.digest, self.rest = fingerprint([value], self._contents_of), ""
        while parts := self._left_out:
            self._left_out = []
            self.rest = fingerprint([self.rest, parts], self._contents_of)

    def _contents_of(self, value: Any) -> list[Any]:
        if type(value) in (list, tuple, dict):
            contents = contents_of(value)
        elif id(value) in self._seen:
            contents = [self._seen[id(value)][0]]
        else:
            self._seen[id(value)] = len(self._seen), value
            is_code = isinstance(value, FunctionType | type | ModuleType)
            contents = self._of_code(value) if is_code else self._of_object(value)
        self.files |= set(map(str, filter(_names_data, contents)))
        return contents

    def _of_code(self, code: Any) -> list[Any]:
        if is_users(code):
            if isinstance(code, FunctionType):
                return self._of_function(code)
            return [getattr(code, "__bases__", ()), members_of(code)]
        self.packages |= {stated_package(code)} - _KNOWN_BY_VERSION
        if isinstance(code, FunctionType):
            if _is_users_in_disguise(code):
                self._left_out.append(self._of_function(code))
            return [*contents_of(code), *closure_of(code)]
        # A user may have replaced a library's method.
        members = [member for cls in getattr(code, "__mro__", ()) for member in vars(cls).values()]
        unbound = [getattr(member, "__func__", member) for member in members]
        functions = [each for each in unbound if isinstance(each, FunctionType)]
        self._left_out += filter(_is_users_in_disguise, functions)
        return [*contents_of(code), *filter(is_users, functions)]

    def _of_function(self, function: FunctionType) -> list[Any]:
        code, defaults = function.__code__, (function.__defaults__, function.__kwdefaults__)
        # A hook is given its inputs by their names.
        self._left_out.append(repr(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]))
        return [code, *defaults, *closure_of(function), vars(function), *_named_by(function)]

    def _of_object(self, value: Any) -> list[Any]:
        if isinstance(value, self._skipped) or any(value is generator for generator in _GLOBAL_GENERATORS):
            return []
        if isinstance(value, set | frozenset):
            return sorted(value, key=fingerprint)
        if isinstance(value, torch.Tensor | MethodType) or hasattr(value, "get_parameters"):
            return [type(value), *contents_of(value)]
        if hasattr(value, "__wrapped__"):  # by a cache, by Numba, or by a class of the user's
            if is_users(type(value)):
                self._left_out += type(value), vars(value)
            return [value.__wrapped__]
        if isinstance(value, property) and value.fset:
            self._left_out.append(value.fset)
        with contextlib.suppress(Exception):  # each class has its own way to refuse pickling
            # Unlike `vars`, this holds slots and the state of classes written in C.
            reduced = value.__reduce_ex__(4)
            parts = [list(part) if isinstance(part, Iterator) else part for part in reduced]
            return [without_caches(part) if isinstance(part, dict) else part for part in parts]
        return contents_of(value)


def _is_users_in_disguise(function: FunctionType) -> bool:
    """`functools.wraps` gives a patch the module of what it replaces."""
    module = function.__globals__.get("__name__")
    return hasattr(function, "__wrapped__") and not is_users(function) and is_users_module(str(module))


def _names_data(value: Any) -> bool:
    """An empty file, such as one that tells a program to stop, holds none."""
    return isinstance(value, str | Path) and os.path.isfile(value) and os.path.getsize(value) > 0


def _named_by(function: FunctionType) -> Iterator[Any]:
    """The globals that it reads, and the modules that it imports. `self.state` does not read a global `state`."""
    for code in code_in(function.__code__):
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        read = [step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")]
        yield from (function.__globals__[name] for name in read if name in function.__globals__)
        for level, names, step in zip(steps, steps[1:], steps[2:], strict=False):
            if step.opname == "IMPORT_NAME":
                with contextlib.suppress(ImportError):
                    yield __import__(step.argval, function.__globals__, None, names.argval, level.argval)


def _sources(packages: Iterable[str]) -> Iterator[Path]:
    for package in sorted(packages):
        if spec := importlib.util.find_spec(package):
            for folder in spec.submodule_search_locations or ():
                yield from sorted(Path(folder).rglob("*.py"))
            if spec.submodule_search_locations is None:
                yield Path(str(spec.origin))


def source_digest(packages: Iterable[str] = OUR_PACKAGES) -> str:
    return fingerprint([file_digest(path) for path in _sources(packages)])


def loaded_source_digest(packages: Iterable[str]) -> str:
    """After an edit, this process may hold the old code or the new. No other process then has its digest."""
    return fingerprint([source_digest(packages), None if are_as_imported() else _THIS_PROCESS])


def file_digest(path: str | Path) -> str | None:
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    return None
