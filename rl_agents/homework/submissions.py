"""Finding who handed in what, in a folder as a learning platform or an instructor made it."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from rl_agents.homework.report import Failure

# The folder for files that were handed in again. They supply only the functions that the latest ones lack.
EARLIER = "earlier attempt"
_MOST_FILES, _MOST_MB = 200, 100
_CLUTTER = "__MACOSX", "__pycache__", "site-packages", "Thumbs.db", "desktop.ini", "index.html"
# What the platforms call a download. The first group is the student, and the last the file's own name.
_CANVAS = re.compile(r"([^_]+(?:_late)?_\d{3,})_(\d{4,})_(.+)", re.IGNORECASE)
_MOODLE = re.compile(r"(.+_\d+)_assignsubmission_[a-z]+_?(.*)")
_BLACKBOARD = re.compile(r"(.+?)_attempt_(\d{4}(?:-\d\d){5})_?(.*)")


class Submission(NamedTuple):
    student: str
    # Each with the name that the student's own imports know it by.
    paths: dict[Path, str]
    notes: str = ""


class _File(NamedTuple):
    name: str
    attempt: int = 0  # grows with time, where the platform tells
    is_late: bool = False


def find_submissions(folder: Path, ignored: list[Path]) -> list[Submission]:
    """A file or a folder for each student."""
    if not folder.is_dir():
        raise NotADirectoryError(
            f"{folder} is not a folder. Give the folder that holds the submissions, unzipped."
        )
    found: dict[str, dict[Path, _File]] = {}
    skipped = [path.resolve() for path in ignored]
    paths = [
        path for path in sorted(folder.iterdir()) if not _is_clutter(path) and path.resolve() not in skipped
    ]
    # Blackboard puts the assignment's title before the student. Both may hold underscores.
    titled = [match[1] for path in paths if (match := _BLACKBOARD.fullmatch(path.name))]
    words = map(set, zip(*(name.split("_")[:-1] for name in titled), strict=False))
    title = "".join(f"{word}_" for (word,) in takewhile(lambda each: len(each) == 1, words))
    # Canvas gives each file a number of its own, which cs_285_2026_ada.py and cs_285_2026_bob.py lack.
    numbers = Counter(match[2] for path in paths if (match := _CANVAS.fullmatch(path.name)))
    for path in paths:
        student, file = _student_and_file(path, numbers)
        found.setdefault(student.removeprefix(title) if student in titled else student, {})[path] = file
    if not found:
        raise FileNotFoundError(f"{folder} holds no submissions.")
    return [_submission(*item) for item in found.items()]


def copy_code(submission: Submission, destination: Path) -> None:
    """The code runs on a copy, so that what it writes leaves the submission as it was."""
    files = [each for path, name in submission.paths.items() for each in _code_files(path, name)]
    if not files:
        names = ", ".join(path.name for path in submission.paths)
        raise Failure(f"There is no .py or .ipynb file in {names}. Archives are not opened.")
    if len(files) > _MOST_FILES or sum(path.stat().st_size for path, _ in files) > _MOST_MB * 2**20:
        raise Failure(f"A submission may have {_MOST_FILES} scripts and notebooks, of {_MOST_MB} MB in all.")
    for i, (path, name) in enumerate(files):
        copy = destination / name
        copy = destination / str(i) / name if copy.exists() else copy
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)


def _student_and_file(path: Path, numbers: Counter[str]) -> tuple[str, _File]:
    if match := _BLACKBOARD.fullmatch(path.name):
        return match[1], _File(match[3], int(match[2].replace("-", "")))
    if match := _MOODLE.fullmatch(path.name):
        return match[1], _File(match[2])
    if (match := _CANVAS.fullmatch(path.name)) and numbers[match[2]] == 1:
        student, is_late = re.subn(r"(?i)_late(?=_\d+$)", "", match[1])
        # It calls a file that is handed in again tools-1.py.
        return student, _File(re.sub(r"-\d+(?=\.(py|ipynb)$)", "", match[3]), int(match[2]), bool(is_late))
    return path.name if path.is_dir() else path.stem, _File(path.name)


def _submission(student: str, files: dict[Path, _File]) -> Submission:
    """Of the files with one name, the latest keeps it."""
    latest = {file.name: file.attempt for file in sorted(files.values())}
    earlier = {path for path, file in files.items() if file.attempt < latest[file.name] and _is_code(path)}
    names = {
        path: f"{EARLIER}/{file.attempt}/" * (path in earlier) + file.name for path, file in files.items()
    }
    notes = ["late"] * any(file.is_late for file in files.values()) + ["handed in again"] * bool(earlier)
    return Submission(student, names, ", ".join(notes))


def _code_files(path: Path, own_name: str) -> Iterator[tuple[Path, Path]]:
    if not path.is_dir():
        if _is_code(path):
            yield path, Path(own_name)
        return
    for folder, folders, names in os.walk(path):
        folders[:] = sorted(name for name in folders if not _is_clutter(Path(folder, name)))
        files = (Path(folder, name) for name in sorted(names))
        # A link in a student's folder could lead to another student's work.
        yield from (
            (file, file.relative_to(path)) for file in files if _is_code(file) and not file.is_symlink()
        )


def _is_code(path: Path) -> bool:
    return path.suffix.lower() in (".py", ".ipynb") and not _is_clutter(path) and path.is_file()


def _is_clutter(path: Path) -> bool:
    return path.name.startswith(".") or path.name in _CLUTTER or os.path.exists(path / "pyvenv.cfg")
