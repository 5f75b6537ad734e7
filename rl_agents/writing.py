"""Writing results: cells for people, CSV files that a spreadsheet can open safely, and one command at a time."""

import codecs
import contextlib
import csv
import errno
import io
import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

from rl_agents.files import replacing

Rows = Sequence[Mapping[str, Any]]

OR_OVERWRITE = "or replace it with --overwrite (in Python, overwrite=True)"

_FORMULA = re.compile(r"[\t\r]|\s*[-=+@＝＋－＠]")
_NUMBER = re.compile(r"[-+]?[0-9.]+")


def known(number: float) -> float | None:
    return None if math.isnan(number) else number


def with_margin(mean: float | None, margin: float | None) -> str | None:
    """A margin that is only the rounding of equal numbers is left out."""
    if mean is None:
        return None
    return f"{mean:.5g}" + (f" ± {float(f'{margin:.2g}'):g}" if margin and margin > 1e-12 * abs(mean) else "")


def as_cells(rows: Rows) -> list[list[str]]:
    """The keys and then each row, without the columns that are all None."""
    names = [name for name in rows[0] if any(row[name] is not None for row in rows)]
    return [names, *([_cell(row[name]) for name in names] for row in rows)]


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value + 0.0:.5g}"
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return "" if value is None else f"{value:,}" if type(value) is int else str(value)


def as_text(cell: Any) -> Any:
    """`cell`, behind an apostrophe if it is text that a spreadsheet would take for a formula."""
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell


def csv_writer(file: TextIO) -> Any:
    """It quotes all text, which should have been through `as_text`."""
    return csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)


def csv_line(cells: Iterable[Any]) -> str:
    csv_writer(line := io.StringIO()).writerow(map(as_text, cells))
    return line.getvalue().removesuffix("\r\n")


def write_csv(path: str | os.PathLike[str], rows: Rows) -> None:
    """Write rows that all have the same keys."""
    with new_csv(path, rows[0]) as file:
        csv_writer(file).writerows(map(as_text, row.values()) for row in rows)


@contextlib.contextmanager
def new_csv(path: str | os.PathLike[str], header: Iterable[str]) -> Iterator[TextIO]:
    """A file that has its header. A failure leaves an older file whole."""
    with replacing(Path(path)) as file:
        file.write(codecs.BOM_UTF8)  # it tells Excel the encoding
        text = io.TextIOWrapper(file, "utf-8", "backslashreplace", newline="")
        text.write(f"{csv_line(header)}\r\n")
        yield text
        text.detach()


def save_figure(figure: Any, path: Path) -> None:
    with replacing(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower() or "png", dpi=150)


@contextlib.contextmanager
def naming(path: Path) -> Iterator[None]:
    """The system's error for a full disk does not say which file met it."""
    try:
        yield
    except OSError as error:
        error.filename = error.filename or os.fspath(path)
        raise


@contextlib.contextmanager
def locked(output: Path, is_folder: bool = False) -> Iterator[None]:
    """Keep other commands from `output`. The system drops the lock when its process ends, however that ends."""
    import filelock  # late, so that `--help` need not wait for it

    target = output.resolve()
    if is_folder and target.exists() and not target.is_dir():
        raise NotADirectoryError(f"{output} is a file, and the results need a folder")
    path = target / ".lock" if is_folder else target.with_name(f".{target.name}.lock")
    try:
        lock = filelock.FileLock(path).acquire(blocking=False)
    except filelock.Timeout:
        raise FileExistsError(
            f"Another command is writing {output}. Wait until it ends, or choose another name."
        ) from None
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(output)) from error
    with lock:
        try:
            yield
        finally:
            with contextlib.suppress(OSError):  # Windows removes no open file
                path.unlink()


@contextlib.contextmanager
def claimed(path: str | os.PathLike[str] | None, overwrite: bool) -> Iterator[None]:
    """Refuse now, and not after the work, a file that must not be written. None needs no claim."""
    is_device = path is not None and os.path.exists(path) and not os.path.isfile(path)
    with contextlib.nullcontext() if path is None or is_device else locked(Path(path)):
        if path is not None:
            refuse_to_replace(path, overwrite)
        yield


def refuse_to_replace(path: str | os.PathLike[str], overwrite: bool, advice: str = "") -> None:
    if os.path.isdir(path):
        raise IsADirectoryError(f"{os.fspath(path)} is a folder: give the name of a file")
    if os.path.exists(path) and not overwrite:
        raise FileExistsError(f"{os.fspath(path)} exists. Choose another name{advice}, {OR_OVERWRITE}.")
    if os.path.exists(path) and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, "The file is read-only", os.fspath(path))
