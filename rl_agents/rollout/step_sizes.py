"""How far a table or a linear approximator moves along its gradient."""

import math
from typing import Any, NamedTuple

import numpy as np

from rl_agents.approximators.linear import Dense, Tiles
from rl_agents.approximators.table import Table
from rl_agents.compiling import exp, jitable_methods, square
from rl_agents.rollout.steps import Steps

LinearApproximator = Table | Tiles | Dense

DEFAULT_RATE = 0.2
_CRITIC_RATE = 0.1
_SPREAD_SHARE = 0.03  # of the rate, since all states move a Gaussian's one spread
_UPDATES_AVERAGED = 100
_UPDATES_BEFORE_SLOWING = 25

# The columns of `ScaleFreeStep.statistics`.
MEAN_SQUARE, N_UPDATES, PENDING = range(3)
# An advantage below this share of the numbers that it is summed from may be rounding alone.
_ROUNDING = 1e-6


@jitable_methods
class PlainStep(NamedTuple):
    """θ ← θ + α ∇"""

    n_outputs: int  # of the actor

    def move_actor(
        self, approximator: LinearApproximator, log_std: np.ndarray, steps: Steps, rate: float
    ) -> None:
        for t in range(steps.batch[0], steps.batch[1]):
            for k in range(self.n_outputs):
                approximator.ascend(steps.x[t], k, rate * steps.gradient[t, k])
            for k in range(len(log_std)):
                log_std[k] += rate * steps.log_std_gradient[t, k]

    def critic_rate(self, rate: float, factor: float) -> float:
        return factor * rate


@jitable_methods
class Everywhere(NamedTuple):
    """Dense features overlap so much that all observations count as one region."""

    stateless: None = None

    def active(self, x: np.ndarray) -> tuple[int]:
        return (0,)


@jitable_methods
class ScaleFreeStep(NamedTuple):
    """The default: the gradient in units of its own usual size in that state, or in those tiles.

    So the step depends neither on the size of the rewards nor on how many steps an update sums. Like the
    step of a stochastic approximation, it shrinks with the square root of the state's updates.
    """

    regions: Table | Tiles | Everywhere
    statistics: np.ndarray  # a row for each region
    n_outputs: int  # of the actor
    squared_norm: float
    ent_coef: np.ndarray

    def move_actor(
        self, approximator: LinearApproximator, log_std: np.ndarray, steps: Steps, rate: float
    ) -> None:
        first, last = steps.batch[0], steps.batch[1]
        self.measure(steps, first, last)
        for t in range(first, last):
            x, size = steps.x[t], self.usual_size(steps.x[t])
            step = rate / size if size else 0.0
            for k in range(self.n_outputs):
                # A Gaussian's mean moves in units of its spread, however small that becomes.
                variance = exp(2 * log_std[k]) if len(log_std) else 1.0
                approximator.ascend(x, k, step * variance * steps.gradient[t, k] / self.squared_norm)
            for k in range(len(log_std)):
                log_std[k] += _SPREAD_SHARE * step * steps.log_std_gradient[t, k]

    def critic_rate(self, rate: float, factor: float) -> float:
        return min(1.0, factor * _CRITIC_RATE) / self.squared_norm

    def measure(self, steps: Steps, first: int, last: int) -> None:
        largest = 0.0
        for t in range(first, last):
            largest = max(largest, abs(steps.reward[t]), abs(steps.G[t]))
        for t in range(first, last):
            # While the critic errs by more than the actions differ, the actor waits for it.
            doubts = square(steps.error[t]) + square(_ROUNDING * largest) + square(self.ent_coef[0])
            for region in self.regions.active(steps.x[t]):
                self.statistics[region, PENDING] += (
                    square(steps.weight[t]) + square(steps.discount[t]) * doubts
                )

    def usual_size(self, x: Any) -> float:
        total, regions = 0.0, self.regions.active(x)
        for region in regions:
            row = self.statistics[region]
            if row[PENDING]:
                row[N_UPDATES] += 1
                row[MEAN_SQUARE] += (row[PENDING] - row[MEAN_SQUARE]) / min(row[N_UPDATES], _UPDATES_AVERAGED)
                row[PENDING] = 0.0
            total += row[MEAN_SQUARE] * (1 + row[N_UPDATES] / _UPDATES_BEFORE_SLOWING)
        return math.sqrt(total / len(regions))
