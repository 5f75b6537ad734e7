"""The step size α of the TD family."""

import math
from typing import NamedTuple

import numpy as np

from rl_agents.compiling import jitable_methods
from rl_agents.schedules import Curve

# The entries of `StepSize.horizon`, whose ratio is H: the steps taken, and the sum of their 1 - γ.
TAKEN, FORGOTTEN = range(2)


def new_horizon() -> np.ndarray:
    return np.ones(2)


@jitable_methods
class StepSize(NamedTuple):
    """A schedule, times a share that may fall with the number n of a table entry's update.

    The share is 1 / n^omega, or (H + 1) / (H + n) `by_horizon`, or with both the larger. A backup carries news one
    step, so it takes H of them to cross the horizon H: the share stays near 1 for that long, and then averages.
    """

    schedule: Curve
    omega: float
    by_horizon: float  # the fraction of the horizon that counts, or 0
    horizon: np.ndarray
    largest_share: float = 1.0

    def share(self, n: float) -> float:
        by_visits = math.exp(-self.omega * math.log(n)) if self.omega else 1.0  # quicker than `**`
        if not self.by_horizon:
            return by_visits
        steps, forgotten = self.by_horizon * self.horizon[TAKEN], self.horizon[FORGOTTEN]
        share = max((steps + forgotten) / (steps + n * forgotten), by_visits if self.omega else 0.0)
        return min(share, self.largest_share)

    def note_discount(self, gamma: float) -> None:
        """H is 1 / (1 - the mean discount), and termination is a discount of 0, so short episodes shorten it."""
        self.horizon[TAKEN] += 1.0
        self.horizon[FORGOTTEN] += 1.0 - gamma
