"""What model files and replay files share: both are zip files, given as a path or as an open file."""

import contextlib
import io
import os
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from rl_agents.files import replacing
from rl_agents.saving.settings import MissingCodeError

File = str | os.PathLike[str] | IO[bytes] | io.BufferedIOBase

# We store without compressing, but a file may have been unpacked and zipped again on its way.
_MOST_GROWTH, _SPARE_BYTES = 4, 2**26


class ModelFileError(ValueError):
    """The file is damaged, or is not a model that this release can open."""


def name_of(source: File) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else "The file"


def writing(target: File, usual_suffix: str) -> contextlib.AbstractContextManager[Any]:
    if not isinstance(target, str | os.PathLike):
        return contextlib.nullcontext(target)
    path = Path(target)
    return replacing(path if path.suffix else path.with_suffix(usual_suffix))


@contextlib.contextmanager
def reading(source: File, usual_suffix: str, kind: str) -> Iterator[zipfile.ZipFile]:
    """The open zip file. Whatever goes wrong within the block is put down to it."""
    if isinstance(source, str | os.PathLike) and not Path(source).is_file():
        if not Path(f"{name_of(source)}{usual_suffix}").is_file():
            raise FileNotFoundError(
                f"There is no {kind} file {name_of(source)}, with or without {usual_suffix}"
            )
        source = f"{name_of(source)}{usual_suffix}"
    with blaming(f"{name_of(source)} is damaged or is not a saved {kind}", MemoryError, PermissionError):
        try:
            zipped = zipfile.ZipFile(source)
        except zipfile.BadZipFile:
            raise ValueError(
                "it is not a whole zip file, and a pickle, which could run code, is never read"
            ) from None
        with zipped:
            check_growth(zipped)
            yield zipped


@contextlib.contextmanager
def blaming(verdict: str, *innocent: type[Exception]) -> Iterator[None]:
    """A file can put any value anywhere, and each library that meets it has its own ways to fail."""
    try:
        yield
    except Exception as error:
        if isinstance(error, (MissingCodeError, ModelFileError, *innocent)):
            raise
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ModelFileError(f"{verdict}: {cause}") from error


def check_growth(zipped: zipfile.ZipFile) -> None:
    assert zipped.fp is not None
    own_size = zipped.fp.seek(0, os.SEEK_END)
    unpacked = sum(member.file_size for member in zipped.infolist())
    if unpacked > _MOST_GROWTH * own_size + _SPARE_BYTES:
        raise ValueError(
            f"its {own_size:,} bytes unpack to {unpacked:,}. If that is right, zip it without compression"
        )


def check_version(name: str, version: Any, newest: int) -> None:
    if not isinstance(version, int) or version < 1:
        raise ValueError("its format version makes no sense")
    if version > newest:
        raise ModelFileError(
            f"{name} has format {version}, and this release reads up to {newest}: upgrade rlcourse"
        )
