"""Writing results: CSV files that a spreadsheet can open safely, and figures."""

import codecs
import contextlib
import csv
import io
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

from rl_agents.files import replacing

_FORMULA = re.compile(r"[\t\r]|\s*[-=+@＝＋－＠]")
_NUMBER = re.compile(r"[-+]?[0-9.]+")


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


def write_csv(path: str | os.PathLike[str], rows: Sequence[Mapping[str, Any]]) -> None:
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


def refuse_to_replace(path: str | os.PathLike[str] | None, overwrite: bool, advice: str = "") -> None:
    if path is not None and os.path.isdir(path):
        raise IsADirectoryError(f"{os.fspath(path)} is a folder: give the name of a file")
    if path is not None and os.path.exists(path) and not overwrite:
        raise FileExistsError(
            f"{os.fspath(path)} exists. Choose another name{advice}, or ask to overwrite it."
        )
