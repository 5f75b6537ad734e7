"""Writing files so that a failure loses nothing."""

import contextlib
import errno
import functools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO


def replacing(path: Path) -> contextlib.AbstractContextManager[IO[bytes]]:
    """A file that takes the place of `path` once it is whole, so a failure leaves the old one."""
    if path.exists():
        if not path.is_file():  # such as a pipe or a device, which must stay what it is
            return path.open("wb")
        if not os.access(path, os.W_OK):  # renaming would not ask
            raise PermissionError(errno.EACCES, "The file is read-only", os.fspath(path))
    return _through_partial(path.resolve())


@contextlib.contextmanager
def _through_partial(path: Path) -> Iterator[IO[bytes]]:
    path.parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned(path.parent)
    partial = path.with_name(f".rlcourse.{os.getpid()}.{os.urandom(4).hex()}.partial")
    try:
        with partial.open("xb") as file:
            if path.exists():
                partial.chmod(path.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except BaseException as error:
        partial.unlink(missing_ok=True)
        if isinstance(error, OSError) and error.errno and error.filename in (None, os.fspath(partial)):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise


@functools.cache  # a folder of checkpoints would otherwise be listed for each of them
def _remove_abandoned(folder: Path) -> None:
    """Remove what killed processes were writing."""
    for partial in folder.glob(".rlcourse.*.*.partial"):
        with contextlib.suppress(Exception):  # it is another user's, or someone else was quicker
            if not _has_a_writer(partial):
                partial.unlink()


def _has_a_writer(partial: Path) -> bool:
    import psutil

    writer = int(partial.name.split(".")[2])
    # A process that is younger than the file has only inherited the number.
    return psutil.pid_exists(writer) and psutil.Process(writer).create_time() <= partial.stat().st_mtime
