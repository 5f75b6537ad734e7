"""SB3's zip layout: JSON in `data`, and one file of tensors for each state dictionary."""

import io
import json
import os
import pickle
import zipfile
from typing import Any, NamedTuple

import numpy as np
import stable_baselines3
import torch

from rl_agents.compiling.interrupts import holding_ctrl_c
from rl_agents.training.saving.zipped import File, check_growth, check_version, name_of, reading, writing

FORMAT_VERSION = 1

_SUFFIX = ".zip"
_ARRAYS = "pytorch_variables"
_SYSTEM_INFO = "system_info.txt"
_CHUNK_BYTES = 2**18


class Archive(NamedTuple):
    data: dict[str, Any]
    parameters: dict[str, Any]
    arrays: dict[str, torch.Tensor]
    system_info: str


def write_archive(target: File, archive: Archive) -> None:
    with writing(target, _SUFFIX) as file, zipfile.ZipFile(file, "w") as zipped:
        zipped.writestr("data", json.dumps({"format_version": FORMAT_VERSION} | archive.data))
        for name, tensors in {_ARRAYS: archive.arrays, **archive.parameters}.items():
            with io.BufferedWriter(zipped.open(f"{name}.pth", "w", force_zip64=True), _CHUNK_BYTES) as member:
                _write_tensors(member, tensors)
        zipped.writestr("_stable_baselines3_version", stable_baselines3.__version__)
        zipped.writestr(_SYSTEM_INFO, archive.system_info)


def _write_tensors(member: Any, tensors: Any) -> None:
    try:
        torch.save(tensors, member)
    except RuntimeError as error:
        # After Ctrl-C or on a full disk, torch tries to finish the file, and that failure hides the cause.
        raise error.__context__ or error from None


def read_data(source: File) -> dict[str, Any]:
    """The JSON alone. SB3's own files have no "format_version"."""
    with reading(source, _SUFFIX, "model") as zipped:
        return _read_data(name_of(source), zipped)


def read_archive(source: File) -> Archive:
    with reading(source, _SUFFIX, "model") as zipped:
        data, names = _read_data(name_of(source), zipped), zipped.namelist()
        tensors = {name[:-4]: _read_tensors(zipped, name) for name in names if name.endswith(".pth")}
        arrays = tensors.pop(_ARRAYS, {})
        return Archive(
            data, tensors, arrays, zipped.read(_SYSTEM_INFO).decode() if _SYSTEM_INFO in names else ""
        )


def _read_data(name: str, zipped: zipfile.ZipFile) -> dict[str, Any]:
    if "data" not in (names := zipped.namelist()):
        if inner := next((member for member in names if member.endswith(("/data", _SUFFIX))), None):
            raise ValueError(f"it is a zipped folder, which holds {inner}. Give the file that `save` wrote")
        raise ValueError("it holds no settings")
    data = dict(json.loads(zipped.read("data")))
    if "format_version" in data:
        check_version(name, data["format_version"], FORMAT_VERSION)
    return data


def _read_tensors(zipped: zipfile.ZipFile, name: str) -> Any:
    content: Any = _Unpacked(zipped, name)
    try:
        with zipfile.ZipFile(content) as inner:
            check_growth(inner)
        content.seek(0)
        with holding_ctrl_c():  # torch drops what `readinto` raises
            return torch.load(content, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, zipfile.BadZipFile):
        # Torch's own message advises loading the file unsafely.
        raise ValueError(f"{name} holds something other than plain tensors") from None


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
