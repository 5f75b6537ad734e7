"""A bound on the distance to the optimal values, where one backup proves too little."""

import math
from typing import NamedTuple

import numpy as np

from rl_agents.planning.solvers.bellman import advantages, largest
from rl_agents.planning.solvers.errors import unproven
from rl_agents.planning.solvers.model import EPSILON, Floats, Indices, SparseModel
from rl_agents.planning.solvers.search import Search

ATTEMPTS = 8


class ProvenOptimum(NamedTuple):
    """Values within `bound` of the optimum, and the rows of a policy that loses at most twice that."""

    V: Floats
    rows: Indices
    bound: float


def enclose(
    search: Search, V: Floats, reward_sizes: Floats, tol: float, ceiling: Floats | None = None
) -> ProvenOptimum:
    """Prove a bound without dividing by `1 - gamma`, improving `V` if need be.

    Replacing rewards by advantages over `V` leaves a problem whose optimal values are `V* - V`: small
    numbers, with small rounding errors. It is solved with every reward a margin too high, and again too
    low. If a backup lowers the first solution everywhere, it lies above `V* - V`; if a backup raises the
    second, it lies below, and below the value of that backup's policy. A known `ceiling` replaces the first.
    """
    model, margin, best = search.model, math.inf, math.inf
    for _ in range(ATTEMPTS):
        advantage, error = advantages(model, search.gamma, V, reward_sizes)
        if margin == math.inf:
            residual = max(largest(_best_of_rows(model, advantage + side * error)) for side in (1, -1))
            margin = max(4 * residual, 1e-100)
        advantage += error
        above = _one_side(search, advantage, margin)[0] if ceiling is None else ceiling - V
        advantage -= 2 * error
        del error
        below, rows = _one_side(search, advantage, -margin)
        del advantage
        if above is None or below is None:
            margin *= 30
            continue
        # Values that are inside the enclosure and close enough are kept: they are often exact.
        for shift in (np.zeros_like(V), (above + below) / 2):
            bound = largest(np.maximum(above - shift, shift - below)) + EPSILON * largest(V + shift)
            if bound <= tol:
                return ProvenOptimum(V + shift, rows, bound)
        if bound > best / 2:
            break
        # The upper side is the one that a policy can inflate by lingering.
        V, best = V + below, bound
        margin *= min(max(tol / bound / 8, 1e-6), 0.1)
    raise unproven(best, tol)


def _one_side(search: Search, reward: Floats, margin: float) -> tuple[Floats | None, Indices]:
    """Values above the optimum for `reward` if `margin` is positive, else below; None if that fails."""
    values = search.run(abs(margin) / 2, reward + margin)[0]
    model = search.model.with_reward(reward)
    excess, error = advantages(model, search.gamma, values, abs(reward))
    # Any row that raises the lower values will do. Taking the first keeps rounding from breaking ties.
    rows = model.first_allowed(excess - error > 0)
    holds = (excess + error < 0).all() if margin > 0 else rows.min() >= 0
    return values if holds else None, rows


def _best_of_rows(model: SparseModel, per_row: Floats) -> Floats:
    return np.maximum.reduceat(per_row, model.first_row[:-1])
