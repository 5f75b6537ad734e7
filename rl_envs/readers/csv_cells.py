"""Numbers and flags as spreadsheets write them."""

import re
from collections.abc import Iterable

from rl_envs.checks import SUM_TOLERANCE
from rl_envs.readers.text import parse_number

_FLAGS = dict.fromkeys(("true", "t", "yes", "y", "x", "1", "1.0"), True)
_FLAGS |= dict.fromkeys(("false", "f", "no", "n", "0", "0.0", ""), False)
_WORD = re.compile(r"[^\s\d]{1,10}|-1|[01](?:[.,]0+)?")
_DATE = re.compile(r"\d+[-./ ]+[^\W\d]{3,}.*|[^\W\d]{3,}[-./ ]+\d+|\d+[-./]\d+[-./]\d+.*")
_GROUPED = re.compile(r"[-+−]?[1-9]\d{0,2}([.,])\d{3}")
_PLAIN = re.compile(r"-?\d{1,18}(?:\.\d*)?")


def find_decimal_mark(cells: Iterable[str], delimiter: str) -> str | None:
    """The mark that the file's unambiguous numbers use, if they agree."""
    marks = {
        _last_mark(cell) for cell in cells if ("." in cell or "," in cell) and not _GROUPED.fullmatch(cell)
    }
    if not marks and delimiter == ",":
        return "."
    return marks.pop() if len(marks) == 1 else None


def read_number(cell: str, decimal_mark: str | None) -> float:
    grouped = _GROUPED.fullmatch(cell)
    if not grouped and _PLAIN.fullmatch(cell):
        return float(cell)
    if _DATE.fullmatch(cell):
        raise ValueError(f"{cell!r} looks like a fraction that a spreadsheet made a date. Type =1/4 or 0.25.")
    if not grouped:
        decimal_mark = _last_mark(cell)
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


def _last_mark(cell: str) -> str:
    return "," if cell.rfind(",") > cell.rfind(".") else "."


def read_probability(cell: str) -> float:
    p = read_number(cell, "," if "," in cell else ".")
    if not 0 <= p <= 1 + SUM_TOLERANCE:
        raise ValueError(f"the probability {cell!r} is not between 0 and 1.")
    return p


def may_be_flags(column: Iterable[str]) -> bool:
    """Whether the cells are yes and no: in words that we know, or in any one or two words without digits."""
    values = {cell.lower() for cell in column}
    words = values - {""}
    if values <= _FLAGS.keys():
        return bool(words)
    return len(values) > 1 and len(words) <= 2 and all(map(_WORD.fullmatch, words))


def read_flag(cell: str) -> bool:
    try:
        return _FLAGS[cell.lower()]
    except KeyError:
        raise ValueError(f"terminated must be true or false (or 1, 0, yes, no), not {cell!r}.") from None
