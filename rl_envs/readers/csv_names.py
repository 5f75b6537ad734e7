"""Which spellings in a CSV file stand for one state or action."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from rl_envs.readers.assembly import Outcomes
from rl_envs.readers.csv_records import Column
from rl_envs.readers.csv_rows import Rows

_WHOLE = re.compile(r"[-+]?\d{1,18}(?:[.,]0*)?")
_PADDED = re.compile(r"0\d")
# Other spaces may carry meaning: "1 11" is not "11 1", nor "A BC" "AB C".
_IDLE_SPACE = re.compile(r" (?=[,;()\[\]])|(?<=[,;()\[\]]) |(?<=[^\W\d]) (?=\d)|(?<=\d) (?=[^\W\d])")
_IDLE_ZEROS = re.compile(r"(?<=\d)\.0+(?![\d.])|(?<=\d)\.$")
_LETTER_OR_GENOTYPE = re.compile(r".|(?:([^\W\d])\1)+")


def name_key(spelling: str) -> str:
    """What all spellings of one name share."""
    return _tidy(spelling).casefold()


class Names:
    """Indexes the names in some columns: whole numbers in numerical order, others as they first appear."""

    def __init__(self, lines: NDArray[np.intp], *columns: Column) -> None:
        self._lines, self._columns = lines, columns
        spellings = Column(columns[0].texts, np.column_stack([c.codes for c in columns]).ravel()).distinct()
        # Names such as 01 and 001 are strings of digits, not two spellings of one number.
        if all(map(_WHOLE.fullmatch, spellings)) and not any(map(_PADDED.match, spellings)):
            numbers = [int(spelling.replace(",", ".").partition(".")[0]) for spelling in spellings]
            names = list(map(str, numbers))
            self.in_order = list(map(str, sorted(set(numbers))))
        else:
            names = list(self._first_spellings(spellings))
            self.in_order = list(dict.fromkeys(names))
        self._index_of = {name: index for index, name in enumerate(self.in_order)}
        self._variants = {one: name for one, name in zip(spellings, names, strict=True) if one != name}
        self._index_of |= {spelling: self._index_of[name] for spelling, name in self._variants.items()}
        self.has_variants = len(spellings) > len(self.in_order)

    def indices(self, column: Column) -> NDArray[np.int32]:
        return column.map(self._index_of.__getitem__, np.int32)

    def find(self, name: Any, role: str) -> int:
        index = self._index_of.get(str(name))
        if index is None and (index := self._index_of_key.get(name_key(str(name)))) is None:
            raise ValueError(f"the {role} state {name!r} is not in the table.")
        return index

    def explain_merges(self, message: str) -> Iterator[str]:
        """Which other spellings went into the names that `message` mentions."""
        return (
            f"{one!r} is read as {name!r}." for one, name in self._variants.items() if repr(name) in message
        )

    @cached_property
    def _index_of_key(self) -> dict[str, int]:
        return {name_key(spelling): index for spelling, index in self._index_of.items()}

    def _first_spellings(self, spellings: list[str]) -> Iterator[str]:
        first: dict[str, str] = {}
        for spelling in spellings:
            name = first.setdefault(name_key(spelling), spelling)
            if name != spelling and _case_may_matter(_tidy(name), _tidy(spelling)):
                raise _one_or_two(spelling, self._first_line(spelling), name, self._first_line(name))
            yield name

    def _first_line(self, spelling: str) -> int:
        return self._lines[min(column.index(spelling) for column in self._columns if spelling in column)]


def refuse_twins(rows: Rows, outcomes: Outcomes) -> None:
    """Two spellings among the outcomes of one action are likely meant as two states."""
    first: dict[tuple[int, int, int], tuple[str, int]] = {}
    moves = zip(outcomes.state.tolist(), outcomes.action.tolist(), outcomes.next_state.tolist(), strict=True)
    for move, spelling, line in zip(moves, rows.next_state, rows.lines, strict=True):
        twin, twin_line = first.setdefault(move, (spelling, line))
        if twin != spelling and not _WHOLE.fullmatch(spelling):
            raise _one_or_two(spelling, line, twin, twin_line)


def _tidy(spelling: str) -> str:
    name = " ".join(normalize("NFC", spelling).split())
    name = _IDLE_SPACE.sub("", name) if " " in name else name
    return _IDLE_ZEROS.sub("", name) if "." in name else name


def _case_may_matter(one: str, other: str) -> bool:
    """True of A and a, Aa and AA, or Ab and aB, but not of high, High and HIGH."""
    usual = (one.lower(), one.upper(), one.title(), one.capitalize())
    return one != other and bool(
        one not in usual or other not in usual or _LETTER_OR_GENOTYPE.fullmatch(one.lower())
    )


def _one_or_two(name: str, line: int, other: str, other_line: int) -> ValueError:
    return ValueError(
        f"line {line} has {name!r} and line {other_line} has {other!r}. Spell them alike if they are one; "
        "if they are two, make them differ in more than case and spacing."
    )
