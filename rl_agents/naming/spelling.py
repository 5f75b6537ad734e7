"""Finding things by the names that people type."""

import difflib
import re
from collections.abc import Iterable

_MOST_LISTED = 24
# What the textbooks call our settings.
_SYNONYMS = dict.fromkeys(["alpha", "eta", "lr", "stepsize"], "learningrate") | {
    "discount": "gamma",
    "lambda": "lam",
}


def simplified(name: str) -> str:
    """`name` without what people vary freely: letter case, hyphens, underscores and spaces."""
    return re.sub(r"[-_\s]", "", name).casefold()


class UnknownNameError(ValueError):
    """Its message suggests the nearest of `choices`."""

    def __init__(self, kind: str, name: str, choices: Iterable[str]) -> None:
        self.kind, self.name, self.choices = kind, name, list(dict.fromkeys(choices))
        super().__init__(kind, name, self.choices)

    def __str__(self) -> str:
        spellings = {simplified(choice): choice for choice in self.choices}
        typed = _SYNONYMS.get(simplified(self.name), simplified(self.name))
        near = [spellings[match] for match in difflib.get_close_matches(typed, spellings, 2, 0.7)]
        if near:
            advice = f"Did you mean {' or '.join(near)}?"
        elif len(self.choices) <= _MOST_LISTED:
            advice = f"Choose from {', '.join(self.choices)}."
        else:
            advice = "`rlcourse list` shows what there is."
        return f"There is no {self.kind} {self.name!r}. {advice}"


def find_name(kind: str, name: str, choices: Iterable[str]) -> str:
    """The first of `choices` that `name` spells."""
    choices = list(choices)
    for choice in choices:
        if simplified(choice) == simplified(name):
            return choice
    raise UnknownNameError(kind, name, choices)
