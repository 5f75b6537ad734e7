"""Settings that change during a run. They are plain data, so they compile and can be saved."""

import math
import sys
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np

from rl_agents.checks import number
from rl_agents.compiling import jitable_methods
from rl_agents.compiling.dependencies import UNSEEN, dependencies
from rl_agents.stepping.world import EPISODES, NEVER, STEPS

# An SB3 callable is read at the start of each of this many equal parts of the run, and at its end.
CALLABLE_GRID = 1000
# A ramp's speed is 1 over its length, which must not overflow.
_SHORTEST = 1e-100


@dataclass(frozen=True)
class _Ramp:
    start: float
    end: float
    _: KW_ONLY
    steps: float | None = None
    episodes: float | None = None
    fraction: float | None = None

    def __post_init__(self) -> None:
        number("start", self.start)
        number("end", self.end)
        spans = {"steps": self.steps, "episodes": self.episodes, "fraction": self.fraction}
        given = {name: span for name, span in spans.items() if span is not None}
        if len(given) > 1:
            raise ValueError(f"A schedule has one length, but got {' and '.join(given)}")
        for name, span in given.items():
            if number(name, span) < _SHORTEST:
                raise ValueError(f"A schedule's {name} must be positive, not {span!r}")


class Linear(_Ramp):
    """From `start` to `end` in a straight line, then constant.

    It takes `steps` steps, `episodes` episodes or a `fraction` of the run; by default, the whole run.
    """


class Exponential(_Ramp):
    """Like `Linear`, but by a constant factor per step or episode."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if min(self.start, self.end) <= 0:
            raise ValueError(f"Exponential needs a positive start and end, not {self.start} and {self.end}")
        number("The ratio of end to start", float(self.end) / float(self.start), sys.float_info.min)


@dataclass(frozen=True)
class PerVisit:
    """The learning rate 1 / n^omega for a table entry's n-th update. `omega=1` is the sample mean."""

    omega: float = 0.6

    def __post_init__(self) -> None:
        number("omega", self.omega, 0, 1)


Schedule = float | Linear | Exponential | Callable[[float], float]


class RunLength(NamedTuple):
    """The run that fractions refer to. It is over when either count is reached."""

    steps: float = math.inf
    episodes: float = math.inf


@jitable_methods
class Curve(NamedTuple):
    """Any schedule, in the form that loops read."""

    start: float
    end: float
    progress_per_step: float = 0.0
    progress_per_episode: float = 0.0
    log_ratio: float = 0.0
    samples: np.ndarray = np.empty(0)  # of a callable, or a constant's one value, which may be overwritten

    def at(self, clock: np.ndarray) -> float:
        if len(self.samples) == 1:
            return self.samples[0]
        progress = self.progress(clock[STEPS], clock[EPISODES])
        if len(self.samples):
            return self.samples[int(min(progress, 1.0) * CALLABLE_GRID)]
        if progress >= 1.0:
            return self.end
        if self.log_ratio:
            return self.start * math.exp(progress * self.log_ratio)
        return self.start + progress * (self.end - self.start)

    def progress(self, steps: int, episodes: int) -> float:
        return max(steps * self.progress_per_step, episodes * self.progress_per_episode)


def check_schedule(name: str, schedule: Any, high: float = math.inf) -> None:
    """Refuse a bad schedule, as far as that shows without calling the user's code."""
    if not _is_function(schedule):
        _make_curve(name, schedule, RunLength(), high)


def _make_curve(name: str, schedule: Any, run: RunLength, high: float = math.inf) -> Curve:
    """The curve of the setting `name`, whose values must lie between 0 and `high`."""
    if isinstance(schedule, PerVisit):
        raise ValueError(f"{name} cannot be {schedule} here: only a table's learning rate counts visits")
    if isinstance(schedule, _Ramp):
        start, end = (number(name, value, 0, high) for value in (schedule.start, schedule.end))
        if schedule.steps or schedule.episodes:
            run = RunLength(float(schedule.steps or math.inf), float(schedule.episodes or math.inf))
        fraction = float(schedule.fraction or 1)
        log_ratio = math.log(end / start) if isinstance(schedule, Exponential) else 0.0
        return Curve(start, end, 1 / (run.steps * fraction), 1 / (run.episodes * fraction), log_ratio)
    return constant(number(name, schedule, 0, high))


def constant(value: float) -> Curve:
    return Curve(0.0, 0.0, samples=np.array([value]))


def _is_function(schedule: Any) -> bool:
    return callable(schedule) and not isinstance(schedule, type)


class _Reader:
    """Fills in the curve of a user's function: at once if nothing else decides its values, or as the run goes."""

    def __init__(self, name: str, function: Callable[[float], Any], run: RunLength, high: float) -> None:
        self._name, self._function, self._high = name, function, high
        self._dependencies, self._last_read = dependencies(function), -1
        samples = np.zeros(CALLABLE_GRID + 1)
        self.curve = Curve(0.0, 0.0, 1 / run.steps, 1 / run.episodes, 0.0, samples)
        if UNSEEN not in self._dependencies:
            self._fill(0, CALLABLE_GRID)
            self.curve, self._last_read = self.curve._replace(start=float(samples[0])), NEVER

    def read(self, clock: np.ndarray, n_envs: int, again: bool) -> None:
        """Cover the next vector step. `again` says that what was read before may have changed."""
        if again and self._last_read == NEVER and dependencies(self._function) != self._dependencies:
            self._last_read = -1
        if self._last_read != NEVER:
            steps, episodes = clock.item(STEPS), clock.item(EPISODES)
            first, last = (
                int(self.curve.progress(steps + n, episodes + n) * CALLABLE_GRID) for n in (0, n_envs)
            )
            if again or last > self._last_read:
                self._fill(first if again else max(first, self._last_read + 1), last)
                self._last_read = last

    def covered(self, clock: np.ndarray, n_envs: int) -> tuple[int, int]:
        """So many more vector steps and episodes need no new reading."""
        progress, curve = (self._last_read + 1) / CALLABLE_GRID, self.curve
        steps, episodes = (
            int(min(progress / speed, NEVER)) if speed else NEVER
            for speed in (curve.progress_per_step, curve.progress_per_episode)
        )
        steps_left, episodes_left = steps - clock.item(STEPS) - 1, episodes - clock.item(EPISODES) - n_envs
        return max(1, steps_left // n_envs), max(1, episodes_left)

    def _fill(self, first: int, last: int) -> None:
        parts = range(min(first, CALLABLE_GRID), min(last, CALLABLE_GRID) + 1)
        values = [self._function(1 - part / CALLABLE_GRID) for part in parts]
        try:
            samples = np.array(values, float).reshape(len(values))
        except (TypeError, ValueError, OverflowError):
            raise TypeError(f"Each value of {self._name} must be one number, not {values[0]!r}") from None
        for extreme in samples.min(), samples.max():
            number(f"Each value of {self._name}", float(extreme), 0, self._high)
        self.curve.samples[parts.start : parts.stop] = samples


class Setting(NamedTuple):
    """A schedule as the user gave it, and as loops read it."""

    schedule: Any
    run: RunLength
    high: float
    curve: Curve
    reader: _Reader | None

    @classmethod
    def new(cls, name: str, schedule: Any, run: RunLength, high: float) -> "Setting":
        reader = _Reader(name, schedule, run, high) if _is_function(schedule) else None
        return cls(
            schedule, run, high, reader.curve if reader else _make_curve(name, schedule, run, high), reader
        )

    def can_become(self, value: Any) -> bool:
        """Whether overwriting the curve's one value is all that it takes."""
        return (
            len(self.curve.samples) == 1
            and isinstance(value, float)
            and 0 <= value <= self.high
            and value < math.inf
        )
