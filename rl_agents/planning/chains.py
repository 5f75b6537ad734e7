"""The values of a chain, with a bound on their error."""

import math
from typing import NamedTuple

import numpy as np

from rl_agents.planning.bellman import advantages, largest
from rl_agents.planning.endless import never_ends, recurrence, stopped
from rl_agents.planning.errors import CANCELS, EARNS, PAYS, EndlessRewardError
from rl_agents.planning.graphs import may_reach, predecessors
from rl_agents.planning.linear import eliminate_if_cheap
from rl_agents.planning.model import EPSILON, Floats, Model
from rl_agents.planning.running import Progress
from rl_agents.planning.search import Search

EXACT_STATES = 10_000
LARGE_CHAIN_ACCURACY = 1e-9
"""Larger chains aim at an error of this share of the largest reward, and not at rounding."""


class Exact(NamedTuple):
    """The finite values are within `bound`, and rewards count for at most `n_steps` steps on average."""

    V: Floats
    bound: float
    n_steps: float


def exact_values(
    chain: Model, gamma: float, reward_size: float, progress: Progress, allow_infinite: bool = False
) -> Exact:
    if gamma < 1 or not never_ends(chain).any():
        return _finite_values(chain, gamma, reward_size, progress)
    recurrent, *kinds = recurrence(chain, progress)
    graph, endless = predecessors(chain), np.zeros(chain.n_states + 1)
    for states, value, verdict in zip(kinds, (np.inf, -np.inf, np.nan), (EARNS, PAYS, CANCELS), strict=True):
        if states.any():
            if not allow_infinite:
                raise EndlessRewardError(int(states.argmax()), verdict)
            with np.errstate(invalid="ignore"):
                endless[:-1][may_reach(graph, np.flatnonzero(states))] += value
    finite = _finite_values(stopped(chain, recurrent | (endless[:-1] != 0)), gamma, reward_size, progress)
    return finite._replace(V=finite.V + endless)


def _finite_values(chain: Model, gamma: float, reward_size: float, progress: Progress) -> Exact:
    """The error is at most the residual times the expected number of (discounted) steps."""
    n, zeros = chain.n_states, np.zeros(chain.n_states)
    aim = 0.0 if n <= EXACT_STATES else LARGE_CHAIN_ACCURACY * reward_size * max(1 - gamma, 0.01)
    V = _values(chain, gamma, aim, progress)
    residual, error = advantages(chain, gamma, V, zeros + reward_size)
    per_step = float((abs(residual) + error).max()) * (1 + 8 * EPSILON)
    n_steps = 1 / (1 - gamma) if gamma < 1 else math.inf
    if n_steps > 1e6:
        # Any positive numbers that fall by at least `fall` a step, on average, bound the number of steps.
        steps = -_values(chain.with_reward(zeros - 1), gamma, 0.01, progress)
        rise, error = advantages(chain.with_reward(zeros), gamma, steps, zeros)
        if (fall := -float((rise + error).max())) > 0:
            n_steps = min(n_steps, largest(steps) / fall)
    return Exact(V, per_step * n_steps if per_step else 0.0, n_steps)


def _values(chain: Model, gamma: float, residual: float, progress: Progress) -> Floats:
    V = eliminate_if_cheap(chain, gamma)
    if V is not None:
        return V
    return Search(chain, gamma, bool(chain.successor.max() == chain.n_states), progress).run(residual)[0]
