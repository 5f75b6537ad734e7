"""Finding the table in a CSV file as a spreadsheet saves it."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rl_envs.readers.csv_cells import may_be_flags
from rl_envs.readers.csv_records import EMPTY, Column, Records, reader_of, stray_quote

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
_TERMINATED = re.compile(r"(?:is|episode)?termina(?:l|te[ds]?|tion)(?:state|flag|episode)?")
_NOTES = re.compile(r"(?:note|comment|remark|description)s?\d*")
_HEADER_SEARCH_ROWS, _HEADER_SEARCH_SIZE = 100, 50_000
_COMMENT_MARKS = ("#", "//")


class Rows(NamedTuple):
    """The rows of outcomes, column by column, as text."""

    delimiter: str
    lines: NDArray[np.intp]
    state: Column
    action: Column
    next_state: Column
    probability: Column
    reward: Column
    terminated: Column | None = None


def read_rows(text: str) -> Rows:
    delimiter, header_line = _find_header(text)
    records = Records(text, delimiter, header_line)
    kept = _complete(records, delimiter) if records.lines.size else np.zeros(0, np.intp)
    if records.fault:  # after the faults of the rows above it
        raise records.fault
    header = records.cells(0)
    columns = _columns(header)
    kept = _without_comments(records, kept, columns)
    if not kept.size:
        raise ValueError("there are no rows below the header.")
    if "terminated" not in columns:
        _refuse_unread_flags(records, kept, header)
    places = [columns.index(name) for name in COLUMNS if name in columns]
    return Rows(delimiter, records.lines[kept], *records.columns(places, kept))


def is_table(text: str) -> bool:
    try:
        _find_header(text)
    except ValueError:
        return False
    return True


def _split(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """The records, each with the line on which it starts."""
    line, reader = 1, reader_of(io.StringIO(text), delimiter)
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise stray_quote(line, str(error)) from None


def _heading(cell: str) -> str:
    return re.sub(r"[\s_.#?:-]+|\(.*\)", "", cell.lower())


def _columns(cells: list[str]) -> list[str | None]:
    return ["terminated" if _TERMINATED.fullmatch(h) else _COLUMN_OF.get(h) for h in map(_heading, cells)]


def _find_header(text: str) -> tuple[str, int]:
    """The separator and line of the first row that names every column."""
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
                return delimiter, line
    raise ValueError(f"no header row names the columns {', '.join(_REQUIRED)}.{nearest}")


def _complete(records: Records, delimiter: str) -> NDArray[np.intp]:
    """The records below the header that have every required cell. Only doubtful ones are read one by one."""
    header, below = records.cells(0), 1 + np.flatnonzero(records.sizes[1:])
    required = list(map(_columns(header).index, _REQUIRED))
    (first,) = records.columns([0], below)
    doubtful = first.map(lambda cell: cell.startswith(_COMMENT_MARKS), bool)
    doubtful |= records.filled_beyond(len(header))[below]
    for i, column in zip(required, records.columns(required, below), strict=True):
        doubtful |= (column.codes == EMPTY) | (column.codes == records.codes[i])
    kept = ~doubtful
    kept[doubtful] = [
        _is_complete(records.lines[r], records.cells(r), header, required, delimiter) for r in below[doubtful]
    ]
    return below[kept]


def _is_complete(line: int, cells: list[str], header: list[str], required: list[int], delimiter: str) -> bool:
    if cells == header or not any(cells) or cells[0].startswith(("# ", "// ")):
        return False
    if any(cells[len(header) :]):
        raise ValueError(
            f"line {line} has {len(cells)} cells, but the header has {len(header)}. "
            f"Put quotes around a cell that contains {delimiter!r}."
        )
    cells = cells[: len(header)] + [""] * (len(header) - len(cells))
    values = [cells[i] for i in required]
    if "" in values and not cells[0].startswith((*_COMMENT_MARKS, "```")):
        raise ValueError(f"line {line}: {_REQUIRED[values.index('')]} is empty in {delimiter.join(cells)!r}.")
    return "" not in values


def _without_comments(
    records: Records, kept: NDArray[np.intp], columns: list[str | None]
) -> NDArray[np.intp]:
    """Tells a row that is commented out, `#a,go,...`, from one whose first cell is a name such as `#1`."""
    firsts, next_states = records.columns([0, columns.index("next_state")], kept)
    known = set(firsts.distinct())
    marked = {first for first in known if first.startswith(_COMMENT_MARKS)}
    if not marked or (marked == known and columns[0] != "state"):
        return kept
    entered = set(next_states.distinct()) if columns[0] == "state" else set()
    names_have_marks = any(name.startswith(_COMMENT_MARKS) for name in entered)

    def is_comment(first: str) -> bool:
        if first not in marked or first in entered:
            return False
        if (bare := first.lstrip("#/")) in known or bare in entered or not bare:
            return True
        if names_have_marks:
            return False
        raise ValueError(
            f"line {records.lines[kept[firsts.index(first)]]} starts with {first!r}. "
            "Start it with '# ' if it is a comment, and drop the mark if it is not."
        )

    return kept[~firsts.map(is_comment, bool)]


def _refuse_unread_flags(records: Records, kept: NDArray[np.intp], header: list[str]) -> None:
    """An ignored column of yes and no may be what ends the episodes, or its opposite."""
    unread = [
        i for i, name in enumerate(_columns(header)) if not (name or _NOTES.fullmatch(_heading(header[i])))
    ]
    for i, column in zip(unread, records.columns(unread, kept), strict=True):
        title, values = header[i], list(column)
        counts_rows = i == 0 and not title and values == ["0", "1"][: len(values)]
        if any(values) and not counts_rows and ("termina" in title.lower() or may_be_flags(values)):
            raise ValueError(
                f"line {records.lines[0]}: column {i + 1}, {title!r}, may say which rows end the episode. Name it "
                "terminated, with true in the rows that do, or name it notes to have it skipped."
            )
