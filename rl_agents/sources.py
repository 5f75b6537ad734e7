"""Telling the library's code from users', and whether its files are still those that were imported."""

import functools
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import rl_envs

_ROOTS = Path(__file__).parent, Path(rl_envs.__file__).parent


def package_of(code: Any) -> str:
    """Where a function, method or class was written. Unlike `__module__`, `functools.wraps` does not copy this."""
    function = getattr(code, "__func__", code)
    if isinstance(code, type):
        return code.__module__.partition(".")[0]
    return str(getattr(function, "__globals__", {}).get("__name__")).partition(".")[0]


def is_ours(code: Any) -> bool:
    return package_of(code) in ("rl_agents", "rl_envs")


def _stamps(folder: str | Path) -> Iterator[tuple[str, tuple[int, int]]]:
    for entry in os.scandir(folder):
        if entry.name.endswith(".py") and entry.is_file():
            yield entry.path, (entry.stat().st_mtime_ns, entry.stat().st_size)
        elif entry.name != "__pycache__" and entry.is_dir():
            yield from _stamps(entry.path)


def _all_stamps() -> dict[str, tuple[int, int]]:
    return {path: stamp for root in _ROOTS for path, stamp in _stamps(root)}


_STAMPS_AT_IMPORT = _all_stamps()


def are_as_imported() -> bool:
    """If not, what runs here may be older or newer than the files, so nothing may be stored under their name."""
    return _all_stamps() == _STAMPS_AT_IMPORT


@functools.cache
def _folders() -> dict[Path, bytes]:
    folders: dict[Path, bytes] = {}
    for path in map(Path, sorted(_STAMPS_AT_IMPORT)):
        if path.exists():
            folders[path.parent] = folders.get(path.parent, b"") + path.read_bytes()
    return folders


def digest_of_folders(*folders: Path, mentioning: bytes | None = None) -> bytes:
    """Of the library's sources in these folders, and in every folder that mentions something."""
    chosen = (
        text
        for folder, text in _folders().items()
        if folder in folders or (mentioning and mentioning in text)
    )
    return hashlib.sha256(b"".join(chosen)).digest()
