"""Finding the table in a CSV file as a spreadsheet saves it."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from operator import itemgetter
from typing import NamedTuple

from rl_envs.readers.csv_cells import is_flag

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
_NOTES = ("note", "notes", "comment", "comments")
_HEADER_SEARCH_ROWS, _HEADER_SEARCH_SIZE = 100, 50_000
_NUMBER = re.compile(r"[^\w]*\d[\W\deE]*")
_COMMENT_MARKS = ("#", "//")

_Record = tuple[int, list[str]]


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
    delimiter, header_line = _find_header(text)
    (_, header), *records = _split_strictly(text, delimiter, header_line)
    columns = _columns(header)
    records = _without_comments(list(_complete(records, header, delimiter)), columns)
    required = itemgetter(*map(columns.index, _REQUIRED))
    flag = columns.index("terminated") if "terminated" in columns else None
    if flag is None:
        _refuse_unread_flags(records, header, header_line)
    return [
        Row._make((n, *required(cells), None if flag is None else cells[flag])) for n, cells in records
    ], delimiter


def is_table(text: str) -> bool:
    try:
        _find_header(text)
    except ValueError:
        return False
    return True


def _split(text: str, delimiter: str, line: int = 1, strict: bool = False) -> Iterator[_Record]:
    """The records from `line` on, each with the line on which it starts."""
    skipped = line - 1
    lines = islice(io.StringIO(text), skipped, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    try:
        for cells in reader:
            yield line, cells
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise _stray_quote(line, str(error)) from None


def _split_strictly(text: str, delimiter: str, header_line: int) -> Iterator[_Record]:
    if delimiter != " ":  # Padding after a closing quote is harmless.
        text = re.sub(rf'" +(?=[{delimiter}\n]|\Z)', '"', text)
    for line, cells in _split(text, delimiter, header_line, strict=True):
        if "\n" in "".join(cells) and any(_holds_a_row(cell, delimiter) for cell in cells):
            raise _stray_quote(line, "a cell runs on into the next row")
        yield line, [cell.strip() for cell in cells]


def _holds_a_row(cell: str, delimiter: str) -> bool:
    """Two stray quotes enclose a row's worth of separators, a probability and a reward."""
    if "\n" not in cell or cell.count(delimiter) < len(_REQUIRED) - 1:
        return False
    return sum(bool(_NUMBER.fullmatch(part)) for part in re.split(f"[{delimiter}\n]", cell)) >= 2


def _stray_quote(line: int, cause: str) -> ValueError:
    return ValueError(
        f'line {line} seems to have a stray " ({cause}). Remove it, or close it where its cell ends.'
    )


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


def _complete(records: list[_Record], header: list[str], delimiter: str) -> Iterator[_Record]:
    """The records that have every required cell, each at least as long as the header."""
    required = itemgetter(*map(_columns(header).index, _REQUIRED))
    for line, cells in records:
        if cells == header or not any(cells) or cells[0].startswith(("# ", "// ")):
            continue
        if len(cells) != len(header):
            if any(cells[len(header) :]):
                raise ValueError(
                    f"line {line} has {len(cells)} cells, but the header has {len(header)}. "
                    f"Put quotes around a cell that contains {delimiter!r}."
                )
            cells += [""] * (len(header) - len(cells))
        values = required(cells)
        if "" not in values:
            yield line, cells
        elif not cells[0].startswith((*_COMMENT_MARKS, "```")):
            raise ValueError(
                f"line {line}: {_REQUIRED[values.index('')]} is empty in {delimiter.join(cells)!r}."
            )


def _without_comments(records: list[_Record], columns: list[str | None]) -> list[_Record]:
    """Tells a row that is commented out, `#a,go,...`, from one whose first cell is a name such as `#1`."""
    marked = [(line, cells[0]) for line, cells in records if cells[0].startswith(_COMMENT_MARKS)]
    if not marked or (len(marked) == len(records) and columns[0] != "state"):
        return records
    known = {cells[0] for _, cells in records}
    entered = {cells[columns.index("next_state")] for _, cells in records} if columns[0] == "state" else set()
    names_have_marks = any(name.startswith(_COMMENT_MARKS) for name in entered)
    comments = set()
    for line, first in marked:
        if first in entered:
            continue
        if (bare := first.lstrip("#/")) in known or bare in entered or not bare:
            comments.add(line)
        elif not names_have_marks:
            raise ValueError(
                f"line {line} starts with {first!r}. Start it with '# ' if it is a comment, "
                "and drop the mark if it is not."
            )
    return [record for record in records if record[0] not in comments]


def _refuse_unread_flags(records: list[_Record], header: list[str], header_line: int) -> None:
    """An ignored column of yes and no may be what ends the episodes, or its opposite."""
    for i, (title, column) in enumerate(zip(header, _columns(header), strict=True)):
        if column or _heading(title) in _NOTES:
            continue
        values = [cells[i] for _, cells in records]
        counts_rows = i == 0 and not title and values == ["0", "1"][: len(values)]
        if any(values) and not counts_rows and ("termina" in title.lower() or all(map(is_flag, values))):
            raise ValueError(
                f"line {header_line}: column {i + 1}, {title!r}, may say which rows end the episode. Name it "
                "terminated, with true in the rows that do, or name it notes to have it skipped."
            )
