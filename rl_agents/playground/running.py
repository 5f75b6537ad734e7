"""Letting agents learn in slices so short that the controls stay live."""

import math
import time
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from rl_agents.approximators.error import DivergenceError
from rl_agents.compiling.binding import instead_of_compiling
from rl_agents.playground import script
from rl_agents.playground.learner import Learner
from rl_agents.playground.warming import compiler


class Speed(NamedTuple):
    steps: float  # in a slice, at most
    milliseconds: int  # from one slice to the next, at least


SPEEDS = {
    "2 steps a second": Speed(1, 500),
    "10 steps a second": Speed(1, 100),
    "100 steps a second": Speed(10, 100),
    "1,000 steps a second": Speed(100, 100),
    "10,000 steps a second": Speed(1000, 100),
    "full speed": Speed(math.inf, 50),
}
_SECONDS_PER_SLICE, _FEWEST_STEPS, _FASTEST_GROWTH = 0.02, 10, 4


class Runner:
    """Finds how many steps fit a slice. Other agents or settings need a new one: their loop may be uncompiled."""

    def __init__(self) -> None:
        self._steps_that_fit, self._least_seconds = _FEWEST_STEPS, math.inf
        self.awaits_compiler = False

    def advance(self, learners: Sequence[Learner], most_steps: float) -> None:
        """All take the same number of steps."""
        steps, started = int(min(most_steps, self._steps_that_fit)), time.thread_time()
        self.awaits_compiler = False
        for learner in learners:
            token = instead_of_compiling.set(partial(self._do_without, learner, math.isinf(most_steps)))
            try:
                learner.learn(steps)
            except DivergenceError:
                raise ValueError(
                    f"{learner.name}'s values have grown without bound. Lower α or λ, and press Forget."
                ) from None
            finally:
                instead_of_compiling.reset(token)
        seconds = time.thread_time() - started + 1e-9
        self._least_seconds = min(self._least_seconds, seconds)
        # On a slow machine, starting to learn may alone fill a slice, which would then never grow.
        growth = max(_SECONDS_PER_SLICE, 2 * self._least_seconds) / seconds
        if steps == self._steps_that_fit or growth < 1:
            self._steps_that_fit = max(_FEWEST_STEPS, int(steps * min(growth, _FASTEST_GROWTH)))

    def _do_without(self, learner: Learner, is_in_a_hurry: bool) -> None:
        if is_in_a_hurry:
            if compiler.would_take(kind := learner.kind_of_loop()):
                compiler.start(kind, script.sample(learner))
            self.awaits_compiler = compiler.is_busy
