"""`MDP.from_csv`."""

import csv
import re
from collections.abc import Iterable, Iterator
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Any
from unicodedata import combining, normalize

from rl_envs.mdp import MDP
from rl_envs.readers.csv_cells import find_decimal_mark, read_flag, read_number, read_probability
from rl_envs.readers.csv_rows import Row, read_rows
from rl_envs.readers.named import NamedOutcomes, Numbering, start_chances
from rl_envs.readers.text import read_text

_WHOLE = re.compile(r"[-+]?\d{1,18}(?:[.,]0*)?")


def read_csv(path: str | PathLike[str], initial: Any, encoding: str) -> MDP:
    try:
        return _read(read_text(path, encoding), initial)
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{Path(path).name}: {error}") from None


def _read(text: str, initial: Any) -> MDP:
    rows, delimiter = read_rows(text)
    if not rows:
        raise ValueError("there are no rows below the header.")
    table = NamedOutcomes()
    state_of = _index_names(((name, r.line) for r in rows for name in (r.state, r.next_state)), table.states)
    action_of = _index_names(((r.action, r.line) for r in rows), table.actions)
    sources = {state_of[row.state] for row in rows}
    if rows[0].terminated is None:
        _refuse_typos({name for name, s in state_of.items() if s not in sources}, rows)
    decimal_mark = find_decimal_mark({cell for r in rows for cell in (r.probability, r.reward)}, delimiter)
    reward_of, probability_of = (
        cache(partial(read_number, decimal_mark=decimal_mark)),
        cache(read_probability),
    )

    for line, state, action, next_state, probability, reward, flag in rows:
        try:
            ends = flag is not None and read_flag(flag)
            if flag is not None and not ends and state_of[next_state] not in sources:
                raise ValueError(f"{next_state!r} has no rows of its own. Fix the name, or set terminated.")
            p, r = probability_of(probability), reward_of(reward)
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


def _refuse_typos(ends: set[str], rows: list[Row]) -> None:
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


def _skeleton(name: str) -> str:
    """A word-like name without accents, punctuation and invisible characters, which stray in."""
    parts = re.findall(r"-?\d+|[^\W\d_]+", "".join(c for c in normalize("NFKD", name) if not combining(c)))
    return " ".join(parts) if any(len(part) > 2 and part.isalpha() for part in parts) else name


def _slips(name: str) -> Iterator[str]:
    """`name` with a lower-case letter, other than its first, left out or swapped with the next."""
    for i in range(1, len(name) if 4 <= len(name) <= 40 else 0):
        if name[i].islower():
            yield name[:i] + name[i + 1 :]
            if name[i + 1 : i + 2].islower():
                yield name[:i] + name[i + 1] + name[i] + name[i + 2 :]
