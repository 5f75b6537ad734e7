"""Finding the table in a CSV file as a spreadsheet saves it."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from operator import itemgetter
from typing import NamedTuple

COLUMNS = ("state", "action", "next_state", "probability", "reward", "terminated")
_REQUIRED = COLUMNS[:5]
_HEADINGS = {
    "state": ("state", "s", "from", "fromstate", "currentstate"),
    "action": ("action", "a"),
    "next_state": ("nextstate", "s'", "s’", "next", "to", "tostate"),
    "probability": ("probability", "prob", "p"),
    "reward": ("reward", "r"),
    "terminated": ("done", "isdone", "end", "ends"),
}
_COLUMN_OF = {heading: column for column, headings in _HEADINGS.items() for heading in headings}
_HEADER_SEARCH_ROWS, _HEADER_SEARCH_SIZE = 100, 50_000


class Row(NamedTuple):
    line: int
    state: str
    action: str
    next_state: str
    probability: str
    reward: str
    terminated: str | None


def read_rows(text: str) -> tuple[list[Row], str]:
    """The rows of outcomes, and the separator."""
    delimiter, header_line, header = _find_header(text)
    return list(_rows(text, delimiter, header_line, header)), delimiter


def _split(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        yield reader.line_num, [cell.strip() for cell in cells]


def _columns(cells: list[str]) -> list[str | None]:
    headings = (re.sub(r"[\s_.#-]+|\(.*\)", "", cell.lower()) for cell in cells)
    return ["terminated" if "termina" in heading else _COLUMN_OF.get(heading) for heading in headings]


def _find_header(text: str) -> tuple[str, int, list[str]]:
    """The separator, line and cells of the first row that names every column."""
    missing, nearest = list(_REQUIRED), ""
    for delimiter in ",;\t| ":
        for line, cells in islice(_split(text[:_HEADER_SEARCH_SIZE], delimiter), _HEADER_SEARCH_ROWS):
            columns = _columns(cells)
            absent = [column for column in _REQUIRED if column not in columns]
            if len(absent) < len(missing):
                missing, nearest = absent, f" Line {line} lacks {', '.join(absent)}."
            if not absent:
                if repeated := [column for column in COLUMNS if columns.count(column) > 1]:
                    raise ValueError(f"line {line}: two columns stand for {repeated[0]}.")
                return delimiter, line, cells
    raise ValueError(f"no header row names the columns {', '.join(_REQUIRED)}.{nearest}")


def _rows(text: str, delimiter: str, header_line: int, header: list[str]) -> Iterator[Row]:
    columns = _columns(header)
    required = itemgetter(*map(columns.index, _REQUIRED))
    flag = columns.index("terminated") if "terminated" in columns else None
    for line, cells in _split(text, delimiter):
        if line <= header_line or cells == header or not any(cells):
            continue
        if len(cells) != len(header):
            if any(cells[len(header) :]) and not cells[0].startswith("# "):
                raise ValueError(
                    f"line {line} has {len(cells)} cells, but the header has {len(header)}. "
                    f"Put quotes around a cell that contains {delimiter!r}."
                )
            cells += [""] * (len(header) - len(cells))
        values = required(cells)
        if cells[0].startswith(("#", "```")) and ("" in values or cells[0].startswith("# ")):
            continue
        if "" in values:
            raise ValueError(
                f"line {line}: {_REQUIRED[values.index('')]} is empty in {delimiter.join(cells)!r}."
            )
        yield Row._make((line, *values, None if flag is None else cells[flag]))
