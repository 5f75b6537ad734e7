"""`MDP.from_csv`."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from functools import cache, partial
from itertools import islice
from operator import itemgetter
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

from rl_envs.mdp import MDP, SUM_TOLERANCE
from rl_envs.readers.named import NamedOutcomes, Numbering, start_chances
from rl_envs.readers.text import parse_number, read_text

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
_FLAGS = dict.fromkeys(("true", "t", "yes", "y", "x", "1", "1.0"), True)
_FLAGS |= dict.fromkeys(("false", "f", "no", "n", "0", "0.0", ""), False)
_HEADER_SEARCH_ROWS, _HEADER_SEARCH_SIZE = 100, 50_000
_WHOLE = re.compile(r"[-+]?\d{1,18}(?:[.,]0*)?")
_DATE = re.compile(r"\d+[-./ ]+[^\W\d]{3,}.*|[^\W\d]{3,}[-./ ]+\d+|\d+[-./]\d+[-./]\d+.*")
_GROUPED = re.compile(r"[-+−]?[1-9]\d{0,2}([.,])\d{3}")


def read_csv(path: str | PathLike[str], initial: Any, encoding: str) -> MDP:
    try:
        return _read(read_text(path, encoding), initial)
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{Path(path).name}: {error}") from None


class _Row(NamedTuple):
    line: int
    state: str
    action: str
    next_state: str
    probability: str
    reward: str
    terminated: str | None


def _read(text: str, initial: Any) -> MDP:
    delimiter, header_line, header = _find_header(text)
    rows = list(_rows(text, delimiter, header_line, header))
    if not rows:
        raise ValueError("there are no rows below the header.")
    table = NamedOutcomes()
    state_of = _index_names(((name, r.line) for r in rows for name in (r.state, r.next_state)), table.states)
    action_of = _index_names(((r.action, r.line) for r in rows), table.actions)
    sources = {state_of[row.state] for row in rows}
    decimal_mark = _decimal_mark({cell for r in rows for cell in (r.probability, r.reward)}, delimiter)
    read_reward, read_probability = cache(partial(_number, decimal_mark=decimal_mark)), cache(_probability)

    for line, state, action, next_state, probability, reward, flag in rows:
        try:
            ends = flag is not None and _flag(flag)
            if flag is not None and not ends and state_of[next_state] not in sources:
                raise ValueError(f"{next_state!r} has no rows of its own. Fix the name, or set terminated.")
            p, r = read_probability(probability), read_reward(reward)
            table.add(state_of[state], action_of[action], p, state_of[next_state], r, ends)
        except ValueError as error:
            raise ValueError(f"line {line}: {error}") from None

    start: dict[int, float] = {}
    for name, p in start_chances(rows[0].state if initial is None else initial):
        index = state_of.get(str(name), table.states.get(str(name)))
        if index is None:
            raise ValueError(f"the start state {name!r} is not in the table.")
        start[index] = p
    return table.to_mdp(start)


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


def _rows(text: str, delimiter: str, header_line: int, header: list[str]) -> Iterator[_Row]:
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
        if cells[0].startswith("#") and ("" in values or cells[0].startswith("# ")):
            continue
        if "" in values:
            raise ValueError(
                f"line {line}: {_REQUIRED[values.index('')]} is empty in {delimiter.join(cells)!r}."
            )
        yield _Row._make((line, *values, None if flag is None else cells[flag]))


def _index_names(mentions: Iterable[tuple[str, int]], numbering: Numbering) -> dict[str, int]:
    """The index for each spelling: whole numbers in numerical order, other names as they first appear."""
    first_line: dict[str, int] = {}
    for spelling, line in mentions:
        first_line.setdefault(spelling, line)
    if all(_WHOLE.fullmatch(spelling) for spelling in first_line):
        values = {spelling: int(re.split("[.,]", spelling)[0]) for spelling in first_line}
        # Names such as 01 and 001 are strings of digits, not two spellings of one number.
        if not any(re.match(r"0\d", spelling) for spelling in values):
            return {s: numbering[str(values[s])] for s in sorted(values, key=values.__getitem__)}
    usual: dict[str, str] = {}
    indices = {}
    for spelling, line in first_line.items():
        name = usual.setdefault(" ".join(normalize("NFC", spelling).casefold().split()), spelling)
        if name != spelling and len(name) == 1:
            raise ValueError(
                f"line {line} has {spelling!r} and line {first_line[name]} has {name!r}. "
                "Spell them alike if they are one, and rename one if they are two."
            )
        indices[spelling] = numbering[name]
    return indices


def _decimal_mark(cells: set[str], delimiter: str) -> str | None:
    """The mark that the file's unambiguous numbers use, if they agree."""
    marks = {
        max(".,", key=cell.rfind)
        for cell in cells
        if re.search("[.,]", cell) and not _GROUPED.fullmatch(cell)
    }
    if not marks and delimiter == ",":
        return "."
    return marks.pop() if len(marks) == 1 else None


def _number(cell: str, decimal_mark: str | None) -> float:
    if _DATE.fullmatch(cell):
        raise ValueError(f"{cell!r} looks like a fraction that a spreadsheet made a date. Type =1/4 or 0.25.")
    if not _GROUPED.fullmatch(cell):
        decimal_mark = max(".,", key=cell.rfind)
    elif decimal_mark is None:
        raise ValueError(f"{cell!r} may have a decimal mark or a thousands separator. Add or drop a decimal.")
    plain = re.sub(r"^\((.*)\)$", r"-\1", re.sub(r"^['=]|[$€£¥]", "", cell).strip())
    whole, mark, fraction = plain.partition(decimal_mark)
    if re.fullmatch(r"[-+−]?\d{1,3}(?:[.,'’\s]\d{3})+", whole):
        whole = re.sub(r"[.,'’\s]", "", whole)
    try:
        return parse_number(whole + "." * bool(mark) + fraction)
    except ValueError:
        return parse_number(cell)


def _probability(cell: str) -> float:
    p = _number(cell, "," if "," in cell else ".")
    if not 0 <= p <= 1 + SUM_TOLERANCE:
        raise ValueError(f"the probability {cell!r} is not between 0 and 1.")
    return p


def _flag(cell: str) -> bool:
    try:
        return _FLAGS[cell.lower()]
    except KeyError:
        raise ValueError(f"terminated must be true or false (or 1, 0, yes, no), not {cell!r}.") from None
