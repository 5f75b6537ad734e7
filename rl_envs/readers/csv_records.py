"""Splitting CSV text into cells, held as codes so that each distinct cell is looked at once."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, count, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

EMPTY = 0  # the code of an empty cell
_NUMBER = re.compile(r"[^\w]*\d[\W\deE]*")
_SEPARATORS_IN_A_ROW = 4


class Column:
    """The cells `texts[codes]`."""

    def __init__(self, texts: NDArray[np.object_], codes: NDArray[np.int32]) -> None:
        self.texts, self.codes = texts, codes

    def __getitem__(self, row: int | np.integer) -> str:
        return self.texts[self.codes[row]]

    def __iter__(self) -> Iterator[str]:
        return iter(self.texts[self.codes].tolist())

    def index(self, cell: str) -> int:
        return list(self).index(cell)

    def distinct(self) -> list[str]:
        return self.texts[self._distinct_codes()].tolist()

    def map(self, function: Callable[[str], Any], dtype: Any) -> NDArray[Any]:
        """`function` of each cell, called once for each distinct one, from the top."""
        used, values = self._distinct_codes(), np.zeros(self.texts.size, dtype)
        values[used] = list(map(function, self.texts[used].tolist()))
        return values.take(self.codes)

    def _distinct_codes(self) -> NDArray[np.int32]:
        first = np.full(self.texts.size, self.codes.size)
        np.minimum.at(first, self.codes, np.arange(self.codes.size))
        return self.codes[np.sort(first[first < self.codes.size])]


class Records:
    """The records from line `first_line` on, with stripped cells, up to any stray quote, which is kept as `fault`."""

    def __init__(self, text: str, delimiter: str, first_line: int) -> None:
        has_quotes = '"' in text
        if has_quotes and delimiter != " ":  # Padding after a closing quote is harmless.
            text = re.sub(rf'" +(?=[{delimiter}\n]|\Z)', '"', text)
        self._cause = ""
        sizes: list[int] = []
        reader = reader_of(islice(io.StringIO(text), first_line - 1, None), delimiter, strict=True)
        raw, self.codes = _encode(chain.from_iterable(self._counted(reader, sizes)))
        self.sizes = np.fromiter(sizes, np.intp, len(sizes))
        starts = np.concatenate([[0], self.sizes.cumsum()])
        lines, end = first_line + np.arange(starts.size), len(sizes)
        if has_quotes and "\n" in "".join(raw):
            breaks = np.array([cell.count("\n") for cell in raw])
            lines += np.concatenate([[0], breaks[self.codes].cumsum()])[starts]
            if (runs_on := np.array([_holds_a_row(cell, delimiter) for cell in raw])).any():
                end = int(starts.searchsorted(runs_on[self.codes].argmax(), "right")) - 1
                self._cause = "a cell runs on into the next row"
        self.fault = stray_quote(lines[end], self._cause) if self._cause else None
        self.starts, self.sizes, self.lines = starts[:end], self.sizes[:end], lines[:end]
        if (texts := list(map(str.strip, raw))) != raw:
            texts, merged = _encode(texts)
            self.codes = merged[self.codes]
        self.texts = np.array(texts, object)

    def cells(self, record: int) -> list[str]:
        return self.texts[self.codes[self.starts[record] :][: self.sizes[record]]].tolist()

    def columns(self, places: Iterable[int], records: NDArray[np.intp]) -> Iterator[Column]:
        """Of some records. One that is too short has an empty cell there."""
        starts, sizes = self.starts[records], self.sizes[records]
        for i in places:
            yield Column(self.texts, np.where(i < sizes, self.codes.take(starts + i, mode="clip"), EMPTY))

    def filled_beyond(self, width: int) -> NDArray[np.bool_]:
        """For each record, whether it has text after its first `width` cells."""
        if (longer := self.sizes > width).any():
            filled, starts = (self.codes != EMPTY).cumsum(), self.starts[longer]
            longer[longer] = filled[starts + self.sizes[longer] - 1] > filled[starts + width - 1]
        return longer

    def _counted(self, reader: Iterator[list[str]], sizes: list[int]) -> Iterator[list[str]]:
        try:
            for cells in reader:
                sizes.append(len(cells))
                yield cells
        except csv.Error as error:
            self._cause = str(error)


def reader_of(lines: Iterable[str], delimiter: str, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def stray_quote(line: int, cause: str) -> ValueError:
    return ValueError(
        f'line {line} seems to have a stray " ({cause}). Remove it, or close it where its cell ends.'
    )


def _encode(cells: Iterable[str]) -> tuple[list[str], NDArray[np.int32]]:
    code_of = defaultdict(count(EMPTY + 1).__next__, {"": EMPTY})
    codes = np.fromiter(map(code_of.__getitem__, cells), np.int32)
    return list(code_of), codes


def _holds_a_row(cell: str, delimiter: str) -> bool:
    """Two stray quotes enclose a row's worth of separators, a probability and a reward."""
    if "\n" not in cell or cell.count(delimiter) < _SEPARATORS_IN_A_ROW:
        return False
    return sum(bool(_NUMBER.fullmatch(part)) for part in re.split(f"[{delimiter}\n]", cell)) >= 2
