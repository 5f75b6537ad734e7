"""Rows as a table of plain text."""

import textwrap
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

Rows = Sequence[Mapping[str, Any]]


def printable(text: object) -> str:
    """`text` with its control characters spelled out, so that a name cannot steer the terminal."""
    if (text := str(text)).isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def with_margin(mean: float | None, margin: float | None) -> str | None:
    return None if mean is None else f"{mean:.5g}" + (f" ± {float(f'{margin:.2g}'):g}" if margin else "")


def columns_of(rows: Rows) -> list[list[str]]:
    """Each key above its cells, unless they are all None."""
    names = [name for name in rows[0] if any(row[name] is not None for row in rows)]
    return [[printable(name), *(printable(_cell(row[name])) for row in rows)] for name in names]


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value + 0.0:.5g}"
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return "" if value is None else f"{value:,}" if type(value) is int else str(value)


def text_table(rows: Rows, width: int | None = None) -> str:
    """To fit `width`, text wraps between words. Numbers and names are never cut, however narrow it is."""
    columns = columns_of(rows)
    numeric = {printable(name) for row in rows for name, cell in row.items() if _is_number(cell)}
    widths = [max(map(cell_len, column)) for column in columns]
    excess = 0 if width is None else sum(widths) + 2 * len(widths) - 2 - width
    for index, (header, *cells) in reversed(list(enumerate(columns))):
        if excess > 0:
            words = [*header.split(), *(cells if header in numeric else " ".join(cells).split())]
            given_up = min(excess, widths[index] - max(map(cell_len, words), default=0))
            widths[index], excess = widths[index] - given_up, excess - given_up

    def lines(row: Sequence[str]) -> str:
        blocks = map(_fitted, row, widths)
        return "\n".join(
            "  ".join(map(_padded, line, widths, to_the_right)).rstrip()
            for line in zip_longest(*blocks, fillvalue="")
        )

    to_the_right = [column[0] in numeric for column in columns]
    header, *body = map(lines, zip(*columns, strict=True))
    return "\n".join([header, "─" * (sum(widths) + 2 * len(widths) - 2), *body])


def cell_len(text: str) -> int:
    """Its width in a terminal."""
    if text.isascii():
        return len(text)
    from rich import cells

    return cells.cell_len(text)


def _is_number(cell: Any) -> bool:
    return isinstance(cell, int | float) or (isinstance(cell, str) and " ± " in cell)


def _fitted(cell: str, width: int) -> list[str]:
    if cell_len(cell) <= width:
        return [cell]
    return textwrap.wrap(cell, max(width, 1), break_long_words=False, break_on_hyphens=False)


def _padded(cell: str, width: int, to_the_right: bool) -> str:
    gap = " " * (width - cell_len(cell))
    return gap + cell if to_the_right else cell + gap
