"""Tables for people and JSON for programs."""

import json
import math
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
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    names = [name for name in rows[0] if any(row[name] is not None for row in rows)]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in names:
        is_number = any(isinstance(row[name], int | float) or " ± " in str(row[name]) for row in rows)
        table.add_column(Text(printable(name)), justify="right" if is_number else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(_cell(row[name]))) for name in names))
    if title:
        say(title)
    # A file or a pipe has no edge at which to wrap.
    console = Console(width=None if sys.stdout.isatty() else 1000)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value + 0.0:.5g}"
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return "" if value is None else f"{value:,}" if type(value) is int else str(value)
