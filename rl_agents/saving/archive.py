"""SB3's zip layout: JSON in `data`, and one file of tensors for each state dictionary."""

import json
import zipfile
from typing import Any, NamedTuple

import stable_baselines3
import torch

from rl_agents.saving.tensors import read_tensors, write_tensors
from rl_agents.saving.zipped import File, check_version, name_of, reading, writing

FORMAT_VERSION = 1

_SUFFIX = ".zip"
_ARRAYS = "pytorch_variables"
_SYSTEM_INFO = "system_info.txt"


class Archive(NamedTuple):
    data: dict[str, Any]
    parameters: dict[str, Any]
    arrays: dict[str, torch.Tensor]
    system_info: str


def write_archive(target: File, archive: Archive) -> None:
    with writing(target, _SUFFIX) as file, zipfile.ZipFile(file, "w") as zipped:
        zipped.writestr("data", json.dumps({"format_version": FORMAT_VERSION} | archive.data))
        for name, tensors in {_ARRAYS: archive.arrays, **archive.parameters}.items():
            write_tensors(zipped, f"{name}.pth", tensors)
        zipped.writestr("_stable_baselines3_version", stable_baselines3.__version__)
        zipped.writestr(_SYSTEM_INFO, archive.system_info)


def read_data(source: File) -> dict[str, Any]:
    """The JSON alone. SB3's own files have no "format_version"."""
    with reading(source, _SUFFIX, "model") as zipped:
        return _read_data(name_of(source), zipped)


def read_archive(source: File) -> Archive:
    with reading(source, _SUFFIX, "model") as zipped:
        data, names = _read_data(name_of(source), zipped), zipped.namelist()
        tensors = {name[:-4]: read_tensors(zipped, name) for name in names if name.endswith(".pth")}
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
