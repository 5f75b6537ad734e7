"""Finding who handed in what, in a folder as a learning platform or an instructor made it."""

import os
import re
import shutil
import tempfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from rl_agents.homework.report import Failure

# It has a folder for each attempt but the latest. They supply only the functions and modules that later ones lack.
EARLIER = "earlier attempt"
_MOST_FILES, _MOST_MB = 200, 100
_CLUTTER = "__MACOSX", "__pycache__", "site-packages", "Thumbs.db", "desktop.ini", "index.html"
_CODE = ".py", ".ipynb"
_ARCHIVES = ".zip", ".rar", ".7z", ".tar", ".gz", ".tgz"
_UNREADABLE = zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError
# What the platforms call a download. The first group is the student, and the last the file's own name.
_CANVAS = re.compile(r"([^_]+)(_late)?_(\d+)_(\d+)_(.+)", re.IGNORECASE)
_MOODLE = re.compile(r"(.+_\d+)_assignsubmission_[a-z]+_?(.*)")
_BLACKBOARD = re.compile(r"(.+?)_attempt_(\d{4}(?:-\d\d){5})_?(.*)")


class Submission(NamedTuple):
    student: str
    # Each with the place of its copy, where the student's own imports look for it.
    paths: dict[Path, Path]
    notes: str = ""


class _File(NamedTuple):
    name: str
    attempt: int = 0  # grows with time, where the platform tells
    is_late: bool = False
    series: str = ""  # a later attempt replaces the files of its own series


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
    from_canvas = _from_canvas(paths)
    for path in paths:
        student, file = _student_and_file(path, from_canvas.get(path))
        found.setdefault(student.removeprefix(title) if student in titled else student, {})[path] = file
    if not found:
        raise FileNotFoundError(f"{folder} holds no submissions.")
    return [_submission(*item) for item in found.items()]


def copy_code(submission: Submission, destination: Path) -> None:
    """The code runs on a copy, so that what it writes leaves the submission as it was."""
    files = [each for path, place in submission.paths.items() for each in _code_files(path, place)]
    zips = _zips_to_open(submission.paths)
    members: list[zipfile.ZipInfo] = []
    with tempfile.TemporaryDirectory(dir=destination.parent) as scratch:
        for path, place in submission.paths.items():
            for file in (file for file in _files_in(path) if file in zips):
                folder = Path(tempfile.mkdtemp(dir=scratch))
                members += _unpack_code(file, folder, members)
                files += _code_files(folder, (place / file.relative_to(path)).parent)
        if not files:
            names = ", ".join(path.name for path in submission.paths)
            raise Failure(f"There is no .py or .ipynb file in {names}. Of archives, only a zip is opened.")
        _check_sizes([path.stat().st_size for path, _ in files])
        _copy(files, destination)


def _check_sizes(sizes: list[int]) -> None:
    if len(sizes) > _MOST_FILES or sum(sizes) > _MOST_MB * 2**20:
        raise Failure(f"A submission may have {_MOST_FILES} scripts and notebooks, of {_MOST_MB} MB in all.")


def _zips_to_open(places: dict[Path, Path]) -> list[Path]:
    """None beside loose code of the latest attempt, since nothing tells which of the two is meant."""
    latest = (path for path, place in places.items() if EARLIER not in place.parts)
    if any(_is_code(file) for path in latest for file in _files_in(path)):
        return []
    files = (file for path in places for file in _files_in(path) if file.is_file())
    return [file for file in files if file.suffix.lower() == ".zip" and zipfile.is_zipfile(file)]


def _unpack_code(path: Path, folder: Path, so_far: list[zipfile.ZipInfo]) -> list[zipfile.ZipInfo]:
    """`extractall` stays inside the folder, makes no links, and writes no more than the declared sizes."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = _members(archive, _CODE)
            _check_sizes([each.file_size for each in so_far + members])
            # The other methods unpack a whole block in memory, whatever size is declared.
            if any(each.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for each in members):
                raise ValueError("it is not compressed in the usual way")
            archive.extractall(folder, members)
    except _UNREADABLE as error:
        raise Failure(f"{path.name} cannot be opened: {error}") from error
    return members


def _members(archive: zipfile.ZipFile, suffixes: tuple[str, ...]) -> list[zipfile.ZipInfo]:
    for each in archive.infolist():
        each.filename = each.filename.replace("\\", "/")  # as Windows PowerShell writes folders
    return [
        each
        for each in archive.infolist()
        if Path(each.filename).suffix.lower() in suffixes
        and not any(part in _CLUTTER for part in Path(each.filename).parts)
    ]


def _archives_in(path: Path) -> list[Path]:
    try:
        with zipfile.ZipFile(path) as archive:
            return [Path(each.filename) for each in _members(archive, _ARCHIVES)]
    except (*_UNREADABLE, OSError):  # `copy_code` will tell
        return []


def _copy(files: list[tuple[Path, Path]], destination: Path) -> None:
    for i, (path, name) in enumerate(files):
        copy = destination / name
        copy = destination / str(i) / name if copy.exists() else copy
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)


def _from_canvas(paths: list[Path]) -> dict[Path, re.Match[str]]:
    """Names such as cs_285_2026_ada.py and hw_1_4711_solution.py have the same form, and must not join students."""
    matches = {path: match for path in paths if (match := _CANVAS.fullmatch(path.name))}
    # Canvas gives each file a number of its own, each of a student's files a name, and each student an id.
    numbers = Counter(match[4] for match in matches.values())
    files = Counter(match.group(1, 3, 5) for match in matches.values())
    names, ids = {name for name, *_ in files}, {each for _, each, _ in files}
    is_a_class = len(names) > 1 and len(ids) == len({file[:2] for file in files})
    return {
        path: match
        for path, match in matches.items()
        if numbers[match[4]] == files[match.group(1, 3, 5)] == 1
        and (is_a_class or (len(match[3]) > 2 and len(match[4]) > 3))
    }


def _student_and_file(path: Path, from_canvas: re.Match[str] | None) -> tuple[str, _File]:
    if match := _BLACKBOARD.fullmatch(path.name):
        return match[1], _File(match[3], int(match[2].replace("-", "")))
    if match := _MOODLE.fullmatch(path.name):
        return match[1], _File(match[2])
    if match := from_canvas:
        # It calls a file that is handed in again tools-1.py, and does not tell which files came together.
        name = re.sub(r"-\d+(?=(\.py|\.ipynb|\.zip)?$)", "", match[5])
        return f"{match[1]}_{match[3]}", _File(name, int(match[4]), bool(match[2]), series=name)
    return path.name if path.is_dir() else path.stem, _File(path.name, series=path.name)


def _submission(student: str, files: dict[Path, _File]) -> Submission:
    latest = {file.series: file.attempt for file in sorted(files.values(), key=lambda file: file.attempt)}
    earlier = {path for path, file in files.items() if file.attempt < latest[file.series]}
    places = {
        path: Path(f"{EARLIER}/{file.attempt}" * (path in earlier), "" if path.is_dir() else file.name)
        for path, file in files.items()
    }
    notes = ["late"] * any(file.is_late for file in files.values()) + ["handed in again"] * bool(earlier)
    archives = (each for path in files for each in _files_in(path) if each.suffix.lower() in _ARCHIVES)
    opened = _zips_to_open(places)
    notes += [f"{each.name} not opened" for each in archives if each not in opened]
    notes += [f"{each.name} not opened" for path in opened for each in _archives_in(path)]
    return Submission(student, places, ", ".join(notes))


def _code_files(path: Path, place: Path) -> Iterator[tuple[Path, Path]]:
    return ((file, place / file.relative_to(path)) for file in _files_in(path) if _is_code(file))


def _files_in(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    for folder, folders, names in os.walk(path):
        folders[:] = sorted(name for name in folders if not _is_clutter(Path(folder, name)))
        files = (Path(folder, name) for name in sorted(names))
        # A link in a student's folder could lead to another student's work.
        yield from (file for file in files if not (file.is_symlink() or _is_clutter(file)))


def _is_code(path: Path) -> bool:
    return path.suffix.lower() in _CODE and path.is_file()


def _is_clutter(path: Path) -> bool:
    return path.name.startswith(".") or path.name in _CLUTTER or os.path.exists(path / "pyvenv.cfg")
