"""A state dictionary as one member of a zip file, in torch's format."""

import io
import pickle
import zipfile
from typing import Any

import numpy as np
import torch
from torch.utils.serialization import config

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
    content = io.BytesIO(zipped.read(name))
    try:
        with zipfile.ZipFile(content) as inner:
            check_growth(inner)
        content.seek(0)
        with torch.serialization.safe_globals(_NUMPY_NUMBERS):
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
