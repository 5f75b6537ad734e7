"""How long a loop may run before Python gets a turn: to log, and to notice Ctrl-C."""

from typing import Literal

from rl_agents.checks import whole_number
from rl_agents.stepping.world import NEVER

LogInterval = int | Literal["auto"] | None

_SECONDS_PER_STRETCH, _LONGEST_STRETCH = 0.05, 0.4
_LOGS_PER_RUN = 100


class Stride:
    """The number of vector steps that take about a twentieth of a second, or more if stretches are dear to start."""

    def __init__(self, steps: int) -> None:
        self.steps = steps

    def adapt(self, steps_taken: int, seconds: float, seconds_around: float) -> None:
        wanted = min(max(_SECONDS_PER_STRETCH, 4 * seconds_around), _LONGEST_STRETCH)
        if seconds > 2 * wanted or steps_taken == self.steps:
            # Slowly once it matters, since steps may get dearer, as when a warm-up ends.
            growth = min(wanted / (seconds + 1e-9), 8 if seconds < wanted / 16 else 2)
            self.steps = max(1, int(steps_taken * growth))


class LogTimer:
    """Due every `interval` episodes as in SB3 or, on "auto", about 100 times in a run."""

    def __init__(self, interval: LogInterval, vector_steps: int, episodes: int) -> None:
        self._step_period = self._episode_period = NEVER
        if interval == "auto":
            self._step_period = max(1, -(-vector_steps // _LOGS_PER_RUN))
            self._episode_period = max(1, -(-episodes // _LOGS_PER_RUN))
        elif interval is not None:
            self._episode_period = whole_number("log_interval", interval)
        self.logs_at_end = interval == "auto"
        self.steps_left, self.episodes_left = self._step_period, self._episode_period
        self.has_news = False

    def advance(self, vector_steps: int, episodes: int) -> bool:
        self.steps_left -= vector_steps
        self.episodes_left -= episodes
        due = self.steps_left <= 0 or self.episodes_left <= 0
        if due:
            self.steps_left = self._step_period
            # Several episodes can end in one vector step; the surplus counts towards the next log.
            surplus = max(0, -self.episodes_left) % self._episode_period
            self.episodes_left = self._episode_period - surplus
        self.has_news = not due
        return due
