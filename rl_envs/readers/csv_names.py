"""Which spellings in a CSV file stand for one state or action."""

import re
from collections.abc import Iterable, Iterator
from unicodedata import combining, normalize

from rl_envs.readers.csv_rows import Row
from rl_envs.readers.named import Numbering

_WHOLE = re.compile(r"[-+]?\d{1,18}(?:[.,]0*)?")
# Other spaces may carry meaning: "1 11" is not "11 1", nor "A BC" "AB C".
_IDLE_SPACE = re.compile(r" (?=[,;()\[\]])|(?<=[,;()\[\]]) |(?<=[^\W\d]) (?=\d)|(?<=\d) (?=[^\W\d])")
_IDLE_ZEROS = re.compile(r"(?<=\d)\.0+(?![\d.])|(?<=\d)\.$")
_LETTER_OR_GENOTYPE = re.compile(r".|(?:([^\W\d])\1)+")


def name_key(spelling: str) -> str:
    """What all spellings of one name share."""
    return _tidy(spelling).casefold()


def index_names(mentions: Iterable[tuple[str, int]], numbering: Numbering) -> dict[str, int]:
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
        name = usual.setdefault(name_key(spelling), spelling)
        if name != spelling and _case_may_matter(_tidy(name), _tidy(spelling)):
            raise _one_or_two(spelling, line, name, first_line[name])
        indices[spelling] = numbering[name]
    return indices


def refuse_twins(rows: list[Row], state_of: dict[str, int], action_of: dict[str, int]) -> None:
    """Two spellings among the outcomes of one action are likely meant as two states."""
    first: dict[tuple[int, int, int], Row] = {}
    for row in rows:
        twin = first.setdefault((state_of[row.state], action_of[row.action], state_of[row.next_state]), row)
        if twin.next_state != row.next_state and not _WHOLE.fullmatch(row.next_state):
            raise _one_or_two(row.next_state, row.line, twin.next_state, twin.line)


def refuse_typos(ends: set[str], rows: list[Row]) -> None:
    """A misspelt next state has no rows, so it would end episodes unnoticed."""
    sources = {_skeleton(name): name for name in {row.state for row in rows}} if ends else {}
    near = {slip: name for skeleton, name in sources.items() for slip in _slips(skeleton)} | sources
    for end in sorted(ends):
        skeleton = _skeleton(end)
        meant = near.get(skeleton) or next((sources[s] for s in _slips(skeleton) if s in sources), None)
        if meant:
            line = next(row.line for row in rows if row.next_state == end)
            raise ValueError(
                f"line {line}: {end!r} has no rows of its own. "
                f"Is it a typo for {meant!r}? If it ends the episode, say so in a column named terminated."
            )


def _tidy(spelling: str) -> str:
    name = _IDLE_SPACE.sub("", " ".join(normalize("NFC", spelling).split()))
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


def _skeleton(name: str) -> str:
    """A name without accents, punctuation, word gaps and invisible characters, which stray in."""
    parts = re.findall(r"-?\d+|[^\W\d_]+", "".join(c for c in normalize("NFKD", name) if not combining(c)))
    if any(len(part) > 2 and part.isalpha() for part in parts):
        return re.sub(r"(?<=[a-z]) (?=[a-z])", "", " ".join(parts))
    # In a short code such as A+ punctuation counts, but s_2 is near s2, (0,1) near 0,1 and 0.50 near 0.5.
    visible = "".join(filter(str.isprintable, name_key(name))).strip("()[]'\"")
    return re.sub(r"(?<=[^\W\d_])_(?=\d)|(\.\d*[1-9])0+$", r"\1", visible)


def _slips(name: str) -> Iterator[str]:
    """`name` with a lower-case letter, other than its first, left out or swapped with the next."""
    for i in range(1, len(name) if 4 <= len(name) <= 40 else 0):
        if name[i].islower():
            yield name[:i] + name[i + 1 :]
            if name[i + 1 : i + 2].islower():
                yield name[:i] + name[i + 1] + name[i] + name[i + 2 :]
