"""A state dictionary as one member of a zip file, in torch's format."""

import io
import os
import pickle
import zipfile
from typing import Any

import numpy as np
import torch
from torch.utils.serialization import config

from rl_agents.compiling.interrupts import holding_ctrl_c
from rl_agents.saving.zipped import check_growth

_CHUNK_BYTES = 2**18


def write_tensors(zipped: zipfile.ZipFile, name: str, tensors: Any) -> None:
    with io.BufferedWriter(zipped.open(name, "w", force_zip64=True), _CHUNK_BYTES) as member:
        try:
            # The outer file's checksum covers it.
            with config.patch({"save.compute_crc32": False}):  # type: ignore[attr-defined]
                torch.save(tensors, member)
        except RuntimeError as error:
            # After Ctrl-C or on a full disk, torch tries to finish the file, and that failure hides the cause.
            raise error.__context__ or error from None


def read_tensors(zipped: zipfile.ZipFile, name: str) -> Any:
    content: Any = _Unpacked(zipped, name)
    try:
        with zipfile.ZipFile(content) as inner:
            check_growth(inner)
        content.seek(0)
        # Torch would drop a KeyboardInterrupt that came from `readinto`.
        with holding_ctrl_c(), torch.serialization.safe_globals(_NUMPY_NUMBERS):
            return torch.load(content, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, zipfile.BadZipFile):
        # Torch's own message advises loading the file unsafely.
        raise ValueError(f"{name} holds something other than plain tensors") from None


class _Dtype:
    def __init__(self, code: str, *_flags: bool) -> None:
        self.code = code

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.byte_order = state[1]


def _number(dtype: _Dtype, content: bytes) -> Any:
    return np.frombuffer(content, dtype.byte_order + dtype.code).item()


# An optimizer keeps its settings as they were given, often as NumPy's numbers. These two stand in for NumPy's
# own unpickling, which trusts the file.
_NUMPY_NUMBERS: list[Any] = [(_Dtype, "numpy.dtype"), (_number, "numpy._core.multiarray.scalar")]


class _Unpacked(io.RawIOBase):
    """`BytesIO(zipped.read(name))` in half the time, since NumPy's memory comes in large pages."""

    def __init__(self, zipped: zipfile.ZipFile, name: str) -> None:
        self._bytes, self._position = np.empty(zipped.getinfo(name).file_size, np.uint8).data, 0
        with zipped.open(name) as member:
            for start in range(0, len(self._bytes), _CHUNK_BYTES):
                self._bytes[start : start + _CHUNK_BYTES] = member.read(_CHUNK_BYTES)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, len(self._bytes))[whence])
        return self._position

    def readinto(self, target: Any) -> int:
        part = self._bytes[self._position : self._position + len(target)]
        target[: len(part)] = part
        self._position += len(part)
        return len(part)
