"""`MDP.from_csv`: what the rows of a sheet say."""

import re
from difflib import get_close_matches
from functools import partial
from typing import Any, NoReturn
from unicodedata import normalize

import numpy as np

from rl_envs.readers.assembly import Arrays, Outcomes, assemble_named, start_chances
from rl_envs.readers.csv_cells import find_decimal_mark, read_flag, read_number, read_probability
from rl_envs.readers.csv_sheet import Sheet

_WHOLE = re.compile(r"([-+]?(?:0|[1-9]\d{0,17}))(?:\.0*|,0{0,2})?")  # but "1,000" is not 1
# Other spaces may carry meaning: "1 11" is not "11 1", nor "A BC" "AB C".
_IDLE_SPACE = re.compile(r" (?=[,;()\[\]])|(?<=[,;()\[\]]) |(?<=[^\W\d]) (?=\d)|(?<=\d) (?=[^\W\d])")
_SAYS_END = re.compile(
    r"(end|done|goal|exit|win|won|lose|lost|game[ _-]?over|termina(l|ted)|absorbing|finish(ed)?)([ _-]?state)?"
)
_SAYS_EVERY = ("any", "all", "every", "other", "others", "else")
# Each is compared with every name, and more than a few are no accident.
_MOST_TYPOS = 3


def read_csv(text: str, initial: Any, terminal: Any) -> Arrays:
    sheet = Sheet(text)
    states, actions = _Names(sheet, "state", "next_state"), _Names(sheet, "action")
    states.refuse_unclear_twins()
    decimal_mark = find_decimal_mark(sheet.distinct("probability", "reward"), sheet.delimiter)
    outcomes = Outcomes.of(
        sheet.read("state", states.index, np.int32),
        sheet.read("action", actions.index, np.int32),
        sheet.read("probability", read_probability, float),
        sheet.read("next_state", states.index, np.int32),
        sheet.read("reward", partial(read_number, decimal_mark=decimal_mark), float),
        "terminated" in sheet.columns and sheet.read("terminated", read_flag),
    )
    ends = _ends(sheet, outcomes, states, terminal)
    chances = start_chances(states.names[_first_live_state(outcomes, ends)] if initial is None else initial)
    starts = [states.find(name, "start") for name, _ in chances]
    start = np.bincount(starts, [p for _, p in chances], len(states.names))
    _refuse_misplaced_rows(sheet, outcomes, states.names, ends if initial is None else ends + starts)
    return assemble_named(outcomes, states.names, actions.names, start, ends)


class _Names:
    """Numbers the names in some columns: whole numbers in numerical order, others as they first appear."""

    def __init__(self, sheet: Sheet, *columns: str) -> None:
        self._key_of = {spelling: _key(spelling) for spelling in sheet.distinct(*columns)}
        self._name_of: dict[str, str] = {}
        for spelling, key in self._key_of.items():
            self._name_of.setdefault(key, spelling)
        if all(map(_WHOLE.fullmatch, self._key_of)):
            self._name_of = {key: key for key in sorted(self._name_of, key=int)}
        self.names = list(self._name_of.values())
        self._index_of = {key: index for index, key in enumerate(self._name_of)}

    def index(self, spelling: str) -> int:
        if spelling == "*":
            raise ValueError("'*' is not read as every state or action. Write a row for each.")
        return self._index_of[self._key_of[spelling]]

    def __contains__(self, name: Any) -> bool:
        return _key(str(name)) in self._index_of

    def find(self, name: Any, role: str) -> int:
        if name not in self:
            raise ValueError(f"the {role} state {name!r} is not in the table.")
        return self._index_of[_key(str(name))]

    def refuse_unclear_twins(self) -> None:
        """high, High and HIGH are one word, but A and a, Aa and AA, Ab and aB, or 1 and 1.000 may be two states."""
        for spelling, key in self._key_of.items():
            if spelling == f"{key}.000" != "0.000" and key in self._key_of:
                raise ValueError(f"is {spelling!r} the state {key} or {key}000? Write it without the dot.")
            if spelling != (name := self._name_of[key]):
                usual = key, key.upper(), key.title(), key.capitalize()
                one, other = _tidy(name), _tidy(spelling)
                if one != other and (one not in usual or other not in usual or len(set(key)) == 1):
                    raise ValueError(
                        f"are {name!r} and {spelling!r} one state or two? Spell them alike, or make them "
                        "differ in more than letter case."
                    )


def _tidy(spelling: str) -> str:
    if spelling.isalnum() and spelling.isascii():
        return spelling
    if whole := _WHOLE.fullmatch(spelling):
        return str(int(whole[1]))
    name = " ".join(normalize("NFC", spelling).split())
    return _IDLE_SPACE.sub("", name) if " " in name else name


def _key(spelling: str) -> str:
    """What all spellings of one name share."""
    return _tidy(spelling).lower()


def _ends(sheet: Sheet, outcomes: Outcomes, states: _Names, terminal: Any) -> list[int]:
    """The states that end an episode. Any other state in which one goes on must have rows."""
    names, has_flags = states.names, "terminated" in sheet.columns
    without_rows = np.flatnonzero(np.bincount(outcomes.state, minlength=len(names)) == 0).tolist()
    if terminal is not None:
        several = np.iterable(terminal) and not isinstance(terminal, str) and terminal not in states
        ends = [states.find(name, "terminal") for name in (terminal if several else [terminal])]
    else:
        ends = [] if has_flags else [s for s in without_rows if _SAYS_END.fullmatch(names[s].lower())]
    stuck = np.isin(outcomes.next_state, np.setdiff1d(without_rows, ends)) & ~outcomes.terminated
    if stuck.any():
        listed = ", ".join(repr(names[s]) for s in without_rows[:8]) + ", ..." * (len(without_rows) > 8)
        advice = (
            "set terminated" if has_flags else f"add a column named terminated, or pass terminal=[{listed}]"
        )
        raise sheet.error(
            stuck,
            f"{names[outcomes.next_state[stuck.argmax()]]!r} has no rows of its own. Fix the name or add its "
            f"rows. If it ends the episode, {advice}.",
        )
    return ends


def _first_live_state(outcomes: Outcomes, ends: list[int]) -> int:
    """A table that is sorted by state may begin with the rows of an end, where no episode can start."""
    is_idle = outcomes.terminated & (outcomes.next_state == outcomes.state) & (outcomes.reward == 0)
    is_live = np.isin(outcomes.state, np.setdiff1d(outcomes.state[~is_idle], ends))
    return outcomes.state[is_live.argmax()]


def _refuse_misplaced_rows(sheet: Sheet, outcomes: Outcomes, names: list[str], declared: list[int]) -> None:
    """Rows under "all", "1-5" or a misspelt state would be missing from the states that were meant."""

    def refuse(s: int, doubt: str) -> NoReturn:
        advice = "If episodes may start there, list it in initial."
        raise sheet.error(outcomes.state == s, f"no row leads to {names[s]!r}. {doubt} {advice}")

    reached, known = np.zeros(len(names), bool), set(names)
    reached[outcomes.next_state] = reached[declared] = True
    for s in np.flatnonzero(~reached).tolist():
        parts = re.split(r" *(?:[-,;/]|\.\.+| or ) *", names[s])
        if names[s].lower() in _SAYS_EVERY or (len(parts) > 1 and known.issuperset(parts)):
            refuse(s, "Write a row for each state that it stands for.")
    reached[outcomes.state[0]] = True
    for s in np.flatnonzero(~reached)[:_MOST_TYPOS].tolist():
        lack_its_actions = reached.copy()
        lack_its_actions[outcomes.state[np.isin(outcomes.action, outcomes.action[outcomes.state == s])]] = (
            False
        )
        if meant := get_close_matches(
            names[s][:60], [names[t][:60] for t in np.flatnonzero(lack_its_actions)]
        ):
            refuse(s, f"Is it a typo for {meant[0]!r}?")
