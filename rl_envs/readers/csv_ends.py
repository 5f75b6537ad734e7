"""Telling the ends of a CSV table from misspelt names, which also have no rows."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice

from rl_envs.readers.csv_names import name_key
from rl_envs.readers.csv_rows import Rows

_SAYS_END = re.compile(
    r"(?:end(?:ed)?|termina(?:l|ted?)|absorbing|final|done|finish(?:ed)?|stop(?:ped)?|exit|goal|(?:game)?over"
    r"|win|won|lose|loss|lost|draw|tie|success|fail(?:ed|ure)?|dead|death)(?:state)?\d*"
)
_NUMBER = re.compile(r"(-?\d{1,18})")
_COMPARED_LENGTH = 60
# Each is compared with every name. More than a few are no accident.
_MOST_STRAYS = 3


def refuse_doubtful_ends(ends: list[str], sources: list[str], rows: Rows) -> None:
    """An undeclared end must say that it is one, continue a series, or be the only end and like no other name."""
    doubtful = _outside_series([end for end in ends if not _says_end(end)], sources)
    if not doubtful:
        return
    if len(ends) == 1 and not _lookalike(ends[0], sources):
        return
    lookalikes = ((end, meant) for end in doubtful[:_MOST_STRAYS] if (meant := _lookalike(end, sources)))
    end, meant = next(lookalikes, (doubtful[0], None))
    listed = ", ".join(map(repr, ends[:8])) + ", ..." * (len(ends) > 8)
    raise ValueError(
        f"line {rows.lines[rows.next_state.index(end)]}: {end!r} has no rows of its own. "
        f"Is it a typo{f' for {meant!r}' if meant else ''}? If not, say what ends the episode: "
        f"add a column named terminated, or pass terminal=[{listed}]."
    )


def refuse_strayed_rows(unreached: list[str], reached: list[str], rows: Rows) -> None:
    """Rows under a misspelt state would take their action away from the state that was meant."""
    for stray in islice(_outside_series(unreached, reached), _MOST_STRAYS):
        if (meant := _lookalike(stray, reached)) and not _actions(stray, rows) & _actions(meant, rows):
            raise ValueError(
                f"line {rows.lines[rows.state.index(stray)]}: no row leads to {stray!r}. Is it a typo for "
                f"{meant!r}? If episodes may start there, list it in initial."
            )


def _says_end(name: str) -> bool:
    return bool(_SAYS_END.fullmatch(re.sub(r"[\W_]+", "", name.casefold())))


def _outside_series(names: list[str], known: list[str]) -> list[str]:
    """Those whose numbers go more than 1 beyond the known names of their form: after s1 to s5, s7 but not s6."""
    # What lies within a sample of the series lies within the series, and that settles most names.
    return _outside_ranges(_outside_ranges(names, known[::100] + known[-1:]), known)


def _outside_ranges(names: list[str], known: list[str]) -> list[str]:
    if not any(map(_NUMBER.search, names)):
        return names
    series: dict[tuple[str, ...], list[tuple[int, ...]]] = {}
    for form, numbers in map(_form_and_numbers, known):
        series.setdefault(form, []).append(numbers)
    ranges = {
        form: [range(min(place) - 1, max(place) + 2) for place in zip(*members, strict=True)]
        for form, members in series.items()
    }
    return [
        name
        for name, (form, numbers) in zip(names, map(_form_and_numbers, names), strict=True)
        if form not in ranges or not all(map(range.__contains__, ranges[form], numbers))
    ]


def _form_and_numbers(name: str) -> tuple[tuple[str, ...], tuple[int, ...]]:
    parts = _NUMBER.split(name)
    return tuple(parts[::2]), tuple(map(int, parts[1::2]))


def _lookalike(name: str, others: Iterable[str]) -> str | None:
    by_key = {name_key(other[:_COMPARED_LENGTH]): other for other in others}
    return next(map(by_key.get, get_close_matches(name_key(name[:_COMPARED_LENGTH]), by_key, 1)), None)


def _actions(state: str, rows: Rows) -> set[str]:
    return {name_key(a) for s, a in zip(rows.state, rows.action, strict=True) if s == state}
