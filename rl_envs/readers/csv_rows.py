"""Finding the table in a CSV file as a spreadsheet saves it."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import compress, islice
from operator import itemgetter
from typing import NamedTuple

from rl_envs.readers.csv_cells import may_be_flags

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
_NUMBER = re.compile(r"[^\w]*\d[\W\deE]*")
_COMMENT_MARKS = ("#", "//")

_Record = tuple[int, list[str]]


class Rows(NamedTuple):
    """The rows of outcomes, column by column, as text."""

    delimiter: str
    lines: Sequence[int]
    state: Sequence[str]
    action: Sequence[str]
    next_state: Sequence[str]
    probability: Sequence[str]
    reward: Sequence[str]
    terminated: Sequence[str] | None = None


def read_rows(text: str) -> Rows:
    delimiter, header_line = _find_header(text)
    records = _split_strictly(text, delimiter, header_line)
    _, header = next(records)
    columns = _columns(header)
    lines, cells = [], []
    # One flat list, since the garbage collector would walk a list for each row again and again.
    for line, row in _complete(records, header, delimiter):
        lines.append(line)
        cells += row
    table = [cells[i :: len(header)] for i in range(len(header))]
    if comments := _commented_out(table, columns, lines):
        kept = [line not in comments for line in lines]
        lines, table = list(compress(lines, kept)), [list(compress(column, kept)) for column in table]
    if not lines:
        raise ValueError("there are no rows below the header.")
    if "terminated" not in columns:
        _refuse_unread_flags(table, header, header_line)
    return Rows(delimiter, lines, *(table[columns.index(name)] for name in COLUMNS if name in columns))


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
    has_quotes = '"' in text
    if has_quotes and delimiter != " ":  # Padding after a closing quote is harmless.
        text = re.sub(rf'" +(?=[{delimiter}\n]|\Z)', '"', text)
    for line, cells in _split(text, delimiter, header_line, strict=True):
        if has_quotes and "\n" in "".join(cells) and any(_holds_a_row(cell, delimiter) for cell in cells):
            raise _stray_quote(line, "a cell runs on into the next row")
        yield line, list(map(str.strip, cells))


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


def _complete(records: Iterator[_Record], header: list[str], delimiter: str) -> Iterator[_Record]:
    """The records that have every required cell, each as long as the header."""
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
            cells = cells[: len(header)] + [""] * (len(header) - len(cells))
        values = required(cells)
        if "" not in values:
            yield line, cells
        elif not cells[0].startswith((*_COMMENT_MARKS, "```")):
            raise ValueError(
                f"line {line}: {_REQUIRED[values.index('')]} is empty in {delimiter.join(cells)!r}."
            )


def _commented_out(table: list[list[str]], columns: list[str | None], lines: list[int]) -> set[int]:
    """Tells a row that is commented out, `#a,go,...`, from one whose first cell is a name such as `#1`."""
    known = set(table[0])
    marked = {first for first in known if first.startswith(_COMMENT_MARKS)}
    if not marked or (marked == known and columns[0] != "state"):
        return set()
    entered = set(table[columns.index("next_state")]) if columns[0] == "state" else set()
    names_have_marks = any(name.startswith(_COMMENT_MARKS) for name in entered)
    comments = set()
    for line, first in zip(lines, table[0], strict=True):
        if first not in marked or first in entered:
            continue
        if (bare := first.lstrip("#/")) in known or bare in entered or not bare:
            comments.add(line)
        elif not names_have_marks:
            raise ValueError(
                f"line {line} starts with {first!r}. Start it with '# ' if it is a comment, "
                "and drop the mark if it is not."
            )
    return comments


def _refuse_unread_flags(table: list[list[str]], header: list[str], header_line: int) -> None:
    """An ignored column of yes and no may be what ends the episodes, or its opposite."""
    for i, (title, column, values) in enumerate(zip(header, _columns(header), table, strict=True)):
        if column or _NOTES.fullmatch(_heading(title)):
            continue
        counts_rows = i == 0 and not title and values == ["0", "1"][: len(values)]
        if any(values) and not counts_rows and ("termina" in title.lower() or may_be_flags(values)):
            raise ValueError(
                f"line {header_line}: column {i + 1}, {title!r}, may say which rows end the episode. Name it "
                "terminated, with true in the rows that do, or name it notes to have it skipped."
            )
