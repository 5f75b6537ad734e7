"""Tables for people and JSON for programs."""

import json
import math
import shutil
import sys
from collections.abc import Mapping, Sequence
from typing import Any


def printable(text: object) -> str:
    """`text` with its control characters spelled out, so that a name cannot steer the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))


def say(text: str) -> None:
    print(printable(text))


def note(text: str) -> None:
    """Say something that is not part of the result."""
    print(printable(text), file=sys.stderr)


def print_json(value: Any) -> None:
    """JSON has no NaN or infinities, so these become null, "inf" and "-inf"."""
    print(json.dumps(_plain(value), allow_nan=False))


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None if math.isnan(value) else str(value)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return _plain(value.tolist()) if hasattr(value, "tolist") else value


def print_table(rows: Sequence[Mapping[str, Any]], title: str = "") -> None:
    """Rows that have the same keys. Columns that are empty throughout are left out."""
    names = [name for name in rows[0] if any(row[name] is not None for row in rows)]
    columns = [[printable(name), *(printable(_cell(row[name])) for row in rows)] for name in names]
    are_numbers = [
        any(isinstance(row[name], int | float) or " ± " in str(row[name]) for row in rows) for name in names
    ]
    if title:
        say(title)
    print(_drawn(columns, are_numbers))


def _drawn(columns: list[list[str]], are_numbers: list[bool]) -> str:
    """In a terminal, text wraps between words. Numbers and names are never cut, however narrow it is."""
    from rich import box
    from rich.cells import cell_len
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    widths = [max(map(cell_len, column)) for column in columns]
    excess = (
        sum(widths) + 2 * len(widths) - 2 - shutil.get_terminal_size().columns if sys.stdout.isatty() else 0
    )
    for index in reversed(range(len(columns))):
        header, *cells = columns[index]
        words = [*header.split(), *(cells if are_numbers[index] else " ".join(cells).split())]
        given_up = max(0, min(excess, widths[index] - max(map(cell_len, words), default=0)))
        widths[index], excess = widths[index] - given_up, excess - given_up

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    for column, width, is_number in zip(columns, widths, are_numbers, strict=True):
        table.add_column(Text(column[0]), justify="right" if is_number else "left", width=width)
    for row in zip(*(column[1:] for column in columns), strict=True):
        table.add_row(*map(Text, row))
    console = Console(width=sum(widths) + 3 * len(widths))
    with console.capture() as captured:
        console.print(table)
    return "\n".join(line.rstrip() for line in captured.get().splitlines())


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value + 0.0:.5g}"
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return "" if value is None else f"{value:,}" if type(value) is int else str(value)
