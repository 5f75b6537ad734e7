"""Finding the table in a CSV file as a spreadsheet saves it."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import chain, count, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rl_envs.readers.csv_cells import may_be_flags

# What each column may be called, without case, spaces and punctuation. All but the last are required.
_HEADINGS = {
    "state": "state|s|from|fromstate|currentstate|(id)?statefrom",
    "action": "(id)?action|a",
    "next_state": "nextstate|s['’]|next|to|tostate|(id)?stateto",
    "probability": "probability|prob|p",
    "reward": "reward|r",
    "terminated": "(is)?done|ends?|(is|episode)?termina(l|te[ds]?|tion)(state|flag|episode)?",
}
_REQUIRED = list(_HEADINGS)[:-1]
_NOTES = re.compile(r"(note|comment|remark|description)s?\d*")
_HEADER_SEARCH_ROWS, _HEADER_SEARCH_SIZE = 100, 50_000
_COMMENT_MARKS, _REMARKS, _RULES = ("#", "//", "```"), ("# ", "// "), ("---", ":--")


class Sheet:
    """The rows of outcomes. Cells are held as codes, so that each distinct one is read once."""

    def __init__(self, text: str) -> None:
        self.delimiter, header_line, self._header = _find_header(text)
        self.columns = [_column_name(cell) or place for place, cell in enumerate(self._header)]
        self._split_rows(text, header_line)
        self._drop_rows_without_outcomes()
        if not self.lines.size:
            raise ValueError("there are no rows below the header.")
        for place, column in enumerate(self.columns):
            if column == place:
                self._check_unread_column(place)

    def distinct(self, *columns: Any) -> list[str]:
        """The cells of some columns, in order of first appearance."""
        return self._texts[self._distinct_codes(*columns)].tolist()

    def read(self, column: Any, read_cell: Callable[[str], Any], dtype: type = bool) -> NDArray[Any]:
        """`read_cell` of each cell of a column. Its `ValueError` is given the line."""
        codes, used = self._codes[:, self.columns.index(column)], self._distinct_codes(column)
        values: list[Any] = []
        try:
            values.extend(map(read_cell, self._texts[used].tolist()))
        except ValueError as error:
            raise self.error(codes == used[len(values)], str(error)) from None
        value_of: NDArray[Any] = np.zeros(self._texts.size, dtype)
        value_of[used] = values
        return value_of[codes]

    def error(self, rows: NDArray[np.bool_], message: str) -> ValueError:
        """An error about the first of `rows`."""
        return ValueError(f"line {self.lines[rows.argmax()]}: {message}")

    def _distinct_codes(self, *columns: Any) -> NDArray[np.int32]:
        codes = self._codes[:, [self.columns.index(column) for column in columns]].ravel()
        first = np.full(self._texts.size, codes.size)
        np.minimum.at(first, codes, np.arange(codes.size))
        return codes[np.sort(first[first < codes.size])]

    def _split_rows(self, text: str, header_line: int) -> None:
        delimiter, width = self.delimiter, len(self.columns)
        if '"' in text and delimiter != " ":  # Padding after a closing quote is harmless.
            text = re.sub(rf'" +(?=[{delimiter}\n]|\Z)', '"', text)
        code_of: dict[str, int] = defaultdict(count().__next__)
        lines: list[int] = []
        cells = chain.from_iterable(_records(text, delimiter, lines, header_line, width))
        self._codes = np.fromiter(map(code_of.__getitem__, cells), np.int32).reshape(-1, width)
        self._texts, self.lines = np.array([cell.strip() for cell in code_of], object), np.array(lines)
        # Two stray quotes make one cell of the rows between them.
        holds_a_row = re.compile(rf"[{delimiter}] *[\d./%]+ *[{delimiter}] *-?\d").search
        runs_on = [code for cell, code in code_of.items() if "\n" in cell and holds_a_row(cell)]
        if runs_on:
            rows = np.isin(self._codes, runs_on).any(axis=1)
            raise _stray_quote(self.lines[rows.argmax()], "a cell runs on into the next row")

    def _drop_rows_without_outcomes(self) -> None:
        """The header and its repeats, empty rows, Markdown's rules and comments."""
        codes, texts = self._codes, self._texts.tolist()
        filled = np.array([cell != "" and not cell.startswith(_RULES) for cell in texts])[codes.T]
        marked = np.array([cell.startswith(_COMMENT_MARKS) for cell in texts])[codes[:, 0]]
        required = filled[[self.columns.index(column) for column in _REQUIRED]]
        complete = required.all(axis=0)
        kept = filled.any(axis=0) & (complete | ~marked) & (codes != codes[0]).any(axis=1)
        kept[marked] &= ~np.array([cell.startswith(_REMARKS) for cell in self._texts[codes[marked, 0]]], bool)
        if (gaps := kept & ~complete).any():
            raise self.error(gaps, f"{_REQUIRED[required[:, gaps.argmax()].argmin()]} is empty.")
        self._codes, self.lines, marked = codes[kept], self.lines[kept], marked[kept]
        if marked.any() and not marked.all():
            self._drop_rows_commented_out(marked)

    def _drop_rows_commented_out(self, marked: NDArray[np.bool_]) -> None:
        """`#high,go,...` is one. `#2,go,...` is not, if states are named so, and a spreadsheet's `#REF!` is a fault."""
        if any(name.startswith("#") for name in self.distinct("next_state")):
            return
        known = {"", *self.distinct(self.columns[0], "next_state")}
        unclear = self.read(self.columns[0], lambda cell: cell.lstrip("#/") not in known) & marked
        if unclear.any():
            raise self.error(
                unclear, "start it with '# ' if it is a comment, and drop the mark if it is not."
            )
        self._codes, self.lines = self._codes[~marked], self.lines[~marked]

    def _check_unread_column(self, place: int) -> None:
        """Skipping a column must not lose the ends of episodes, or the digits of a number."""
        title, cells = self._header[place], self.distinct(place)
        holds_notes = _NOTES.fullmatch(_plain(title))
        counts_rows = place == 0 and not title
        may_end = "terminated" not in self.columns and not holds_notes and not counts_rows and any(cells)
        if may_end and ("termina" in title.lower() or may_be_flags(cells)):
            raise ValueError(
                f"column {place + 1}, {title!r}, may say which rows end the episode. Name it terminated, "
                "with true in the rows that do, or name it notes to have it skipped."
            )
        before = self.columns[max(place - 1, 0)]
        holds_numbers = title and not holds_notes and all(re.match(r"(?!0\d)[-.\d]", cell) for cell in cells)
        if self.delimiter == "," and before in ("probability", "reward") and not holds_numbers:
            split = self.read(before, lambda cell: cell[-1].isdigit() and "." not in cell)
            split &= self.read(place, lambda cell: cell.replace(".", "").isdigit())
            if split.any():
                advice = "Write 1000 for 1,000 and 1.5 for 1,5; or, if it is whole, end it with .0."
                raise self.error(split, f"a comma may have split the {before} in two. {advice}")


def _find_header(text: str) -> tuple[str, int, list[str]]:
    """The separator, line and cells of the first row that names every column."""
    missing, nearest = _REQUIRED, ""
    for delimiter in ",;\t| ":
        lines: list[int] = []
        for cells in islice(_records(text[:_HEADER_SEARCH_SIZE], delimiter, lines), _HEADER_SEARCH_ROWS):
            line, columns = lines[-1], list(map(_column_name, cells))
            absent = [column for column in _REQUIRED if column not in columns]
            if len(absent) < len(missing):
                missing, nearest = absent, f" Line {line} lacks {', '.join(absent)}."
            if not absent:
                if repeated := [column for column in _HEADINGS if columns.count(column) > 1]:
                    raise ValueError(f"line {line}: two columns stand for {repeated[0]}.")
                return delimiter, line, [cell.strip() for cell in cells]
    raise ValueError(f"no header row names the columns {', '.join(_REQUIRED)}.{nearest}")


def _records(
    text: str, delimiter: str, lines: list[int], first: int = 1, width: int = 0
) -> Iterator[list[str]]:
    """The records from line `first` on, noting in `lines` where each starts. A table's are given its `width`."""
    line, rest = first, islice(io.StringIO(text), first - 1, None)
    reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=bool(width))
    try:
        for cells in reader:
            if len(cells) != width and width:
                if "".join(cells[width:]).strip() and not cells[0].startswith(_REMARKS):
                    raise ValueError(
                        f"line {line} has {len(cells)} cells, but the header has {width}. "
                        f"Put quotes around a cell that contains {delimiter!r}."
                    )
                cells = (cells + [""] * width)[:width]
            lines.append(line)
            yield cells
            line = first + reader.line_num
    except csv.Error as error:
        raise _stray_quote(line, str(error)) from None


def _stray_quote(line: int, cause: str) -> ValueError:
    return ValueError(f'line {line} seems to have a stray " ({cause}). Remove it, or close it in its cell.')


def _plain(heading: str) -> str:
    return re.sub(r"[\s_.#?:-]+|\(.*\)", "", heading.lower())


def _column_name(heading: str) -> str | None:
    plain = _plain(heading)
    return next((column for column, pattern in _HEADINGS.items() if re.fullmatch(pattern, plain)), None)
