"""SB3's zip layout: JSON in `data`, and one file of tensors for each state dictionary."""

import contextlib
import io
import json
import os
import zipfile
from pathlib import Path
from typing import IO, Any, NamedTuple

import stable_baselines3
import torch

from rl_agents.training.files import replacing

File = str | os.PathLike[str] | IO[bytes] | io.BufferedIOBase

MAX_UNPACKED_BYTES = 8 * 2**30
MAX_JSON_BYTES = 2**26

_ARRAYS = "pytorch_variables"


class ModelFileError(ValueError):
    """The file is damaged, or is not a model that this release can open."""


class Archive(NamedTuple):
    data: dict[str, Any]
    parameters: dict[str, Any]
    arrays: dict[str, torch.Tensor]
    system_info: str = ""


def write_archive(target: File, archive: Archive) -> None:
    destination: Any = contextlib.nullcontext(target)
    if isinstance(target, str | os.PathLike):
        path = Path(target)
        destination = replacing(path if path.suffix else path.with_suffix(".zip"))
    with destination as file, zipfile.ZipFile(file, "w") as zipped:
        zipped.writestr("data", json.dumps(archive.data, indent=1))
        for name, tensors in {_ARRAYS: archive.arrays, **archive.parameters}.items():
            with zipped.open(f"{name}.pth", "w", force_zip64=True) as member:
                torch.save(tensors, member)
        zipped.writestr("_stable_baselines3_version", stable_baselines3.__version__)
        zipped.writestr("system_info.txt", archive.system_info)


def name_of(source: File) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else "The file"


def read_archive(source: File) -> Archive:
    if isinstance(source, str | os.PathLike) and not Path(source).is_file():
        if not Path(f"{os.fspath(source)}.zip").is_file():
            raise FileNotFoundError(f"There is no model file {name_of(source)}, with or without .zip")
        source = f"{os.fspath(source)}.zip"
    try:
        with zipfile.ZipFile(source) as zipped:
            return _read_members(zipped)
    except PermissionError:
        raise
    except Exception as error:  # zipfile, json and torch each have their own ways to fail
        raise ModelFileError(f"{name_of(source)} is damaged or is not a saved model: {error}") from error


def _read_members(zipped: zipfile.ZipFile) -> Archive:
    _check_size(zipped)
    if "data" not in zipped.namelist():
        raise ValueError("it holds no settings")
    texts = [name for name in ("data", "system_info.txt") if name in zipped.namelist()]
    if any(zipped.getinfo(name).file_size > MAX_JSON_BYTES for name in texts):
        raise ValueError(f"its settings take more than {MAX_JSON_BYTES // 2**20} MiB")
    data, *system_info = (zipped.read(name).decode() for name in texts)
    members = [name for name in zipped.namelist() if name.endswith(".pth")]
    tensors = {name.removesuffix(".pth"): _read_tensors(name, zipped.read(name)) for name in members}
    arrays = tensors.pop(_ARRAYS, {})
    return Archive(dict(json.loads(data)), tensors, arrays, "".join(system_info))


def _check_size(zipped: zipfile.ZipFile) -> None:
    if sum(member.file_size for member in zipped.infolist()) > MAX_UNPACKED_BYTES:
        raise ValueError(f"it unpacks to more than {MAX_UNPACKED_BYTES // 2**30} GiB")


def _read_tensors(name: str, content: bytes) -> Any:
    with zipfile.ZipFile(io.BytesIO(content)) as inner:
        _check_size(inner)
    try:
        return torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
    except Exception:
        # Torch's own message advises loading the file unsafely.
        raise ValueError(f"{name} holds something other than plain tensors") from None
