"""Writing results: CSV files that a spreadsheet can open safely, and figures."""

import csv
import io
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from rl_agents.training.files import replacing

_FORMULA = re.compile(r"[\t\r]|\s*[-=+@＝＋－＠]")
_NUMBER = re.compile(r"[-+]?[0-9.]+")


def as_text(cell: Any) -> Any:
    """`cell`, behind an apostrophe if it is text that a spreadsheet would take for a formula."""
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell


def write_csv(path: str | os.PathLike[str], rows: Sequence[Mapping[str, Any]]) -> None:
    """Write rows that all have the same keys. A failure leaves an older file whole."""
    write_cells(path, list(rows[0]), (map(as_text, row.values()) for row in rows))


def write_cells(path: str | os.PathLike[str], header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """Write rows whose text has been through `as_text`."""
    with replacing(Path(path)) as file:
        # The byte-order mark tells Excel that this is UTF-8.
        text = io.TextIOWrapper(file, "utf-8-sig", errors="backslashreplace", newline="")
        writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(map(as_text, header))
        writer.writerows(rows)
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


def with_margin(mean: float | None, margin: float | None) -> str | None:
    return None if mean is None else f"{mean:.5g}" + (f" ± {float(f'{margin:.2g}'):g}" if margin else "")
