"""Naming a mistake: the fewest known ones that reproduce every answer that a function gave."""

import copy
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain, combinations, product
from typing import Any, Self

import numpy as np

from rl_agents.homework.calling import as_text
from rl_agents.homework.report import Report

Mistakes = Collection[str]
Entry = tuple[int, ...]
ONE_MISTAKE_SCORE = 0.5
_SYMBOLS = {"gamma": "γ", "alpha": "α", "lam": "λ", "epsilon": "ε"}
_USUAL_SETTINGS = [k / 100 for k in range(1, 100)] + [0.001, 0.005, 0.995, 0.999]


class Case:
    """One call of a student's function, and its answer."""

    name: str
    arguments: dict[str, Any]
    answer: np.ndarray

    @property
    def gamma(self) -> float:
        return self.arguments["gamma"]

    def expected(self, mistakes: Mistakes) -> Sequence[Any] | None:
        """Each answer that a function with just these mistakes might give; None if there are too many to list."""
        raise NotImplementedError

    def tolerance(self, expected: np.ndarray) -> float:
        """Wide enough for float32."""
        return 1e-4 * max(1, abs(expected).max())

    def describe(self) -> str:
        return as_text(self.arguments)

    def first_of(self, entries: list[Entry]) -> Entry:
        return entries[0]

    def working(self, entry: Entry) -> str:
        """How the right value of `entry` comes about."""
        return ""

    def given(self, name: str, value: float) -> Self:
        """The same call and answer, as if this had been the argument."""
        other = copy.copy(self)
        other.arguments = self.arguments | {name: value}
        return other

    def fits(self, mistakes: Mistakes = ()) -> bool:
        if (expected := self.expected(mistakes)) is None:
            return True
        return any(abs(each - self.answer).max() <= self.tolerance(each) for each in np.array(expected))

    def difference(self) -> str:
        expected = np.array(self.expected(()))
        nearest = min(expected, key=lambda each: abs(each - self.answer).sum())
        wrong = ~(abs(nearest - self.answer) <= self.tolerance(nearest))
        entry = self.first_of([tuple(index) for index in np.argwhere(wrong).tolist()])
        right = " or ".join(dict.fromkeys(f"{each[entry] + 0:.5g}" for each in expected))
        return (
            f"{self.name}{list(entry)} should be {right}, and yours is {self.answer[entry] + 0:.5g}."
            f"{self.working(entry)}\nThe case: {self.describe()}"
        )


def diagnose(
    cases: Sequence[Case], known: Mapping[str, str], vague: Mapping[str, str] | None = None
) -> Report:
    """`cases` go from small to large. A `vague` mistake allows many answers, so it is the last to be tried."""
    failed = [case for case in cases if not case.fits()]
    if not failed:
        return Report("", 1.0, [])
    if not any(case.answer.any() for case in cases):
        return Report("", 0.0, [f"You return nothing but zeros. {failed[0].difference()}"])
    in_order, vague = [*failed, *(case for case in cases if case not in failed)], vague or {}

    def explained_by(suspects: Iterable[Mistakes]) -> Report | None:
        for mistakes in suspects:
            if all(case.fits(mistakes) for case in in_order):
                shown = {mistake: _smallest_showing(mistake, mistakes, failed) for mistake in mistakes}
                if all(shown.values()):
                    sentences = {**known, **vague}
                    return with_mistakes([f"{sentences[m]} {text}" for m, text in shown.items()], mistakes)
        return None

    for attempt in (
        lambda: explained_by(chain(combinations(known, 1), combinations(known, 2))),
        lambda: _fixed_argument(in_order),
        lambda: explained_by(chain(combinations(vague, 1), product(vague, known))),
    ):
        if (report := attempt()) is not None:
            return report
    problem = f"This is none of the usual mistakes. The first difference: {failed[0].difference()}"
    if all((case.answer == case.answer.round()).all() for case in cases):
        problem = (
            "You return only whole numbers. An array of integers cuts off what is stored in it, "
            f"and argmax gives a position, not a value. {failed[0].difference()}"
        )
    return Report("", 0.0, [problem])


def with_mistakes(problems: list[str], mistakes: Mistakes) -> Report:
    is_one = len(problems) == len(mistakes) == 1
    return Report("", ONE_MISTAKE_SCORE * is_one, problems, mistakes=list(mistakes))


def _fixed_argument(cases: Sequence[Case]) -> Report | None:
    """A number that stands in the code in place of an argument. The first of the cases must be one that fails."""
    for name, value in product((name for name in _SYMBOLS if name in cases[0].arguments), _USUAL_SETTINGS):
        if all(case.given(name, value).fits() for case in cases):
            problem = f"You use {_SYMBOLS[name]} = {value:g}, whatever `{name}` is. {cases[0].difference()}"
            for case in cases:  # so that the acting is held to the table that the function really had
                case.arguments = case.arguments | {name: value}
            return with_mistakes([problem], [f"fixed_{name}"])
    return None


def _smallest_showing(mistake: str, mistakes: Mistakes, failed: list[Case]) -> str | None:
    others = set(mistakes) - {mistake}
    showing = (case for case in failed if case.expected(mistakes) is not None and not case.fits(others))
    return next((case.difference() for case in showing), None)
