"""Error bounds that follow from one backup, and that hold in spite of rounding."""

import math
from typing import NamedTuple

import numpy as np

from rl_agents.planning.solvers.bellman import backup, largest
from rl_agents.planning.solvers.model import EPSILON, Floats, RewardSize, SparseModel

END_CHARGE = 4
"""In largest rewards. Any number is valid; this one outweighs the usual prize for ending."""


class TrueValues(NamedTuple):
    """Values without END's, within `bound` of the truth. Against them any others can be measured."""

    V: Floats
    bound: float

    def distance(self, V: Floats) -> float:
        return largest(self.V - V) + self.bound


def backup_rounding(model: SparseModel, reward_size: RewardSize, values: float) -> float:
    """The most by which rounding can have moved a backup that read and wrote values up to that size.

    A row can be the best only if its losses are within its gains and the values, so a huge penalty does not count.
    """
    return model.rounding * (min(reward_size.largest, reward_size.gains + 2 * values) + values)


def contraction_bound(gamma: float, change: float, rounding: float) -> float:
    """The distance to the fixed point after a backup that changed no value by more than `change`."""
    return (gamma * change + rounding) / (1 - gamma) * (1 + 4 * EPSILON) if gamma < 1 else math.inf


def least_cost(model: SparseModel, reward_size: float) -> float:
    """The least that a step costs, if ending is charged as well. If that is positive, lingering never pays."""
    charges = np.zeros(model.n_states + 1)
    charges[-1] = -END_CHARGE * reward_size
    dearest = backup(model, 1.0, charges).change.high
    return -dearest - model.rounding * (1 + END_CHARGE) * reward_size


def costly_steps(cost: float, reward_size: float, size: float, residual: float) -> float:
    """At gamma = 1, how many times a `residual` can add up, given `least_cost` and the `size` of the values.

    With `W = charge - V` and `e = residual / (cost - residual)`, a backup lowers `V + e W` and raises `V - e W`.
    """
    return (
        (END_CHARGE * reward_size + size) / (cost - residual) * (1 + 8 * EPSILON)
        if cost > 2 * residual
        else math.inf
    )
