"""The measures by name, and what it takes to record those that were asked for."""

import contextlib
import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from rl_agents.grading import Grade
from rl_agents.measuring.choices import GAP, OPTIMAL, Choices
from rl_agents.measuring.reference import Reference
from rl_agents.measuring.value_error import ErrorMeter, RMSError
from rl_agents.planning import ConvergenceError
from rl_envs.checks import WrongTypeError, one_of, whole_number

Measure = str | RMSError | Callable[[Any], Any]

# What is summed over the steps between two points. The rest is summed over the episodes that end there.
OF_STEPS = "steps", "reward", "truncated", OPTIMAL, GAP
# A sum since the point before, and the count that it is divided by.
MEANS = {
    "return": ("return", "episodes"),
    "length": ("length", "episodes"),
    "reward": ("reward", "steps"),
    "optimal_actions": (OPTIMAL, "steps"),
}
# A sum since the start.
TOTALS = {
    "cumulative_reward": "reward",
    "cumulative_regret": GAP,
    "episodes": "episodes",
    "steps": "steps",
    "truncations": "truncated",
}
# These are read off the model, at each point.
_GRADES = "regret", "value"
_ERRORS = {"rms_error": RMSError(), "on_policy_error": RMSError(weights="on_policy")}

_MOST_POINTS = 10**7
_NEED_A_TABLE = "optimal_actions", "cumulative_regret", *_GRADES, *_ERRORS
_COSTS = "regret", "cumulative_regret", "truncations", *_ERRORS


def read_measures(curve: Any) -> dict[str, Measure]:
    """By name, from one measure, a list of them, or a mapping from the user's own names."""
    if isinstance(curve, Mapping):
        named = [(str(name), measure) for name, measure in curve.items()]
    else:
        named = [(_name_of(each), each) for each in (curve if isinstance(curve, list | tuple) else [curve])]
    for _, measure in named:
        if isinstance(measure, str):
            one_of("curve", measure, [*MEANS, *TOTALS, *_GRADES, *_ERRORS])
        elif isinstance(measure, type) or not (isinstance(measure, RMSError) or callable(measure)):
            raise WrongTypeError(
                f"A curve is a name, an RMSError() or a function of the agent, not {measure!r}."
            )
    if not named or len(dict(named)) < len(named):
        raise ValueError("curve must list one measure or more, with different names: a dict gives them yours")
    return dict(named)


def _name_of(measure: Any) -> str:
    if isinstance(measure, str | RMSError):
        return measure if isinstance(measure, str) else "rms_error"
    return name if (name := getattr(measure, "__name__", "")).isidentifier() else "measure"


def read_points(at: Any, last: int = 2**62) -> np.ndarray:
    if isinstance(at, str) or not hasattr(at, "__len__") or not 0 < len(at) <= _MOST_POINTS:
        raise ValueError(f"at must be a list of 1 to {_MOST_POINTS:,} counts, not {at!r}")
    points = np.array([whole_number("Each count in at", count, 0, last) for count in at])
    if (np.diff(points) <= 0).any():
        raise ValueError("The counts in at must rise")
    return points


def needs_a_table(measure: Measure) -> bool:
    return isinstance(measure, RMSError) or measure in _NEED_A_TABLE


def is_a_cost(measure: Measure) -> bool:
    return isinstance(measure, RMSError) or measure in _COSTS


class Measures:
    """`sums` names what is to be added up, and `meters` has the functions of the model, by their measures' names.

    `is_fixed` promises one model, whose settings and kind of environment do not change.
    """

    def __init__(
        self,
        chosen: dict[str, Measure],
        reference: Reference,
        grade: Callable[[Any], Grade],
        is_fixed: bool = False,
    ) -> None:
        self.chosen, self.sums = chosen, {"episodes", "return"}
        self.meters: dict[str, Callable[[Any], Any]] = {}
        self.runs_users_code = any(map(callable, chosen.values()))
        for name, measure in chosen.items():
            if callable(measure):
                self.meters[name] = functools.partial(_numbers_from, name, measure)
            elif isinstance(measure, RMSError) or measure in _ERRORS:
                error = measure if isinstance(measure, RMSError) else _ERRORS[measure]
                self.meters[name] = ErrorMeter(error, reference, is_fixed and reference.env is not None)
            elif measure in _GRADES:
                self.meters[name] = functools.partial(_proven, measure, grade)
            else:
                self.sums |= {*MEANS[measure]} if measure in MEANS else {TOTALS[measure]}
        judged = self.sums & {OPTIMAL, GAP}
        self.choices = Choices(judged, reference, is_fixed) if judged else None
        self.wants_steps = not self.sums.isdisjoint(OF_STEPS)

    def check(self, model: Any) -> None:
        """Raise now what the first point would."""
        for meter in self.meters.values():
            if isinstance(meter, ErrorMeter):
                meter.follow(model)
        if self.choices:
            self.choices.begin(model)


def _proven(figure: str, grade: Callable[[Any], Grade], model: Any) -> float:
    with contextlib.suppress(ConvergenceError):
        found = grade(model)
        if figure == "value" or not found.doubt:
            return getattr(found, figure)
    return math.nan


def _numbers_from(name: str, function: Callable[[Any], Any], model: Any) -> np.ndarray:
    numbers = np.array(given := function(model))  # a copy, since `weights` are the agent's own array
    if numbers.dtype.kind not in "biuf":
        raise TypeError(
            f"The function for the curve {name!r} must return a number or an array, not {given!r}"
        )
    return numbers.astype(float, copy=False)
