"""Decorators that let compiled loops call plain Python functions and NamedTuple methods."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from numba import types
from numba.extending import overload, overload_method, register_jitable

T = TypeVar("T")

INLINED = {"forceinline": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def jitable(function: T) -> T:
    """Leave `function` as it is, and let compiled loops inline it."""
    register_jitable(**INLINED)(function)
    return function


def jitable_methods(cls: type[T]) -> type[T]:
    """Let compiled loops inline the public methods of a NamedTuple class."""
    for name, member in vars(cls).items():
        if inspect.isfunction(member) and not name.startswith("_"):
            _dispatch_by_class(name)
    return cls


@functools.cache
def _dispatch_by_class(name: str) -> None:
    @overload_method(types.BaseNamedTuple, name, strict=False, jit_options=INLINED)
    def _(self: Any, *args: Any) -> Callable[..., Any] | None:
        return getattr(self.instance_class, name, None)


def copy_into(array: Any, index: Any, value: Any) -> None:
    """`array[index] = value` for a number or a row. Numba's own row assignment may allocate."""
    array[index] = value


@overload(copy_into, strict=False, jit_options=INLINED)
def _(array: Any, index: Any, value: Any) -> Callable[..., None]:
    return _copy_row if isinstance(value, types.Array) else copy_into


def _copy_row(array: Any, index: Any, value: Any) -> None:
    row = array[index]
    for column in range(len(value)):
        row[column] = value[column]
