"""Numba's disk cache, made unable to stop a program."""

import contextlib
from typing import Any

import numba
from numba.core.caching import FunctionCache


class _ForgivingCache(FunctionCache):
    def load_overload(self, *args: Any) -> Any:
        try:
            return super().load_overload(*args)
        except Exception:  # a damaged file can fail in any way
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *args: Any) -> None:
        with contextlib.suppress(Exception):  # a full disk, or a damaged index that we may not replace
            super().save_overload(*args)


def cached_njit(function: Any, **options: Any) -> Any:
    """`numba.njit(cache=True)`, which compiles afresh when the cache is damaged or cannot be written."""
    dispatcher = numba.njit(function, **options)
    with contextlib.suppress(RuntimeError):  # no folder is writable
        dispatcher._cache = _ForgivingCache(function)
    return dispatcher
