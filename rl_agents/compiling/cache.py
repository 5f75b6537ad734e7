"""Numba's disk cache, made unable to stop a program or to hand it the wrong code."""

import contextlib
import hashlib
import pickle
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys

from rl_agents.compiling.interrupts import ctrl_c_between_passes
from rl_agents.sources import are_as_imported

_CHECKSUM_BYTES = hashlib.sha256().digest_size


class _CheckedFiles(IndexDataCacheFile):
    """One file for each signature, with a checksum, and no index.

    Numba runs whatever machine code it finds. Its index is written before the code, so a full disk leaves it
    pointing at an older source's, and processes that add to it at once can swap their entries.
    """

    def save(self, key: Any, data: Any) -> None:
        content = self._dump((key, data))
        with self._open_for_write(self._path_for(key)) as file:
            file.write(self._checksum(content) + content)

    def load(self, key: Any) -> Any:
        stored = Path(self._path_for(key)).read_bytes()
        checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if checksum != self._checksum(content):
            return None
        stored_key, data = pickle.loads(content)
        return data if stored_key == key else None

    def _path_for(self, key: Any) -> str:
        number = int.from_bytes(hashlib.sha256(repr(key).encode()).digest()[:6])
        return self._data_path(self._data_name(number))

    def _checksum(self, content: bytes) -> bytes:
        """It covers Numba's version and the source too, so a stale file counts as a damaged one."""
        return hashlib.sha256(repr((self._version, self._source_stamp)).encode() + content).digest()


class _ForgivingCache(FunctionCache):
    def __init__(self, function: Any) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import all that it can compile, which takes 0.2 s. Loading needs only its runtime.
        rtsys.initialize(context)
        with contextlib.suppress(Exception):  # no file yet, or one that names a class that has gone
            return self._load_overload(signature, context) if are_as_imported() else None

    def save_overload(self, *args: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk
            if are_as_imported():
                super().save_overload(*args)


def cached_njit(function: Any, cache: bool = True, **options: Any) -> Any:
    """`numba.njit(cache=True)`, which compiles afresh when the cache is damaged or cannot be written."""
    dispatcher = numba.njit(function, **options)
    if numba.config.DISABLE_JIT:
        return dispatcher
    dispatcher.compile = ctrl_c_between_passes()(dispatcher.compile)
    if cache:
        with contextlib.suppress(RuntimeError):  # no folder is writable
            dispatcher._cache = _ForgivingCache(function)
    return dispatcher
