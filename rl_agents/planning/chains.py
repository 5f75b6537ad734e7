"""The values of a chain, with a bound on their error."""

import math
from typing import NamedTuple

import numpy as np

from rl_agents.planning.bellman import advantages, largest
from rl_agents.planning.endless import never_ends, recurrence, stopped
from rl_agents.planning.errors import CANCELS, EARNS, PAYS, EndlessRewardError
from rl_agents.planning.graphs import may_reach, predecessors
from rl_agents.planning.linear import chain_values
from rl_agents.planning.model import EPSILON, Floats, Model
from rl_agents.planning.progress import Progress
from rl_agents.planning.proof import costly_steps, least_cost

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
    endless = None
    if gamma == 1:
        chain, endless = ending_part(chain, progress, allow_infinite)
    aim = 0.0 if chain.n_states <= EXACT_STATES else LARGE_CHAIN_ACCURACY * reward_size * max(1 - gamma, 0.01)
    V = chain_values(chain, gamma, progress, residual=aim)
    # The error is at most the residual times the expected number of (discounted) steps.
    residuals, error = advantages(chain, gamma, V, np.full(chain.n_states, reward_size))
    residual = (largest(residuals) + largest(error)) * (1 + 8 * EPSILON)
    n_steps = 1 / (1 - gamma) if gamma < 1 else math.inf
    if gamma == 1 and (cost := least_cost(chain, reward_size)) > reward_size / 1000:
        n_steps = costly_steps(cost, reward_size, largest(V), residual)
    elif n_steps > 1e6:
        n_steps = min(n_steps, _counted_steps(chain, gamma, progress))
    return Exact(V if endless is None else V + endless, residual * n_steps if residual else 0.0, n_steps)


def ending_part(
    chain: Model, progress: Progress, allow_infinite: bool = False
) -> tuple[Model, Floats | None]:
    """A chain that always ends, and what to add to its undiscounted values: 0, an infinity or NaN."""
    if not never_ends(chain).any():
        return chain, None
    recurrent, *kinds = recurrence(chain, progress)
    graph, endless = predecessors(chain), np.zeros(chain.n_states + 1)
    for states, value, verdict in zip(kinds, (np.inf, -np.inf, np.nan), (EARNS, PAYS, CANCELS), strict=True):
        if states.any():
            if not allow_infinite:
                raise EndlessRewardError(int(states.argmax()), verdict)
            with np.errstate(invalid="ignore"):
                endless[:-1][may_reach(graph, states.nonzero()[0])] += value
    return stopped(chain, recurrent | (endless[:-1] != 0)), endless


def _counted_steps(chain: Model, gamma: float, progress: Progress) -> float:
    """Any positive numbers that fall by at least `fall` a step, on average, bound the number of steps."""
    zeros = np.zeros(chain.n_states)
    steps = chain_values(chain.with_reward(zeros + 1), gamma, progress, residual=0.01)
    rise, error = advantages(chain.with_reward(zeros), gamma, steps, zeros)
    fall = -float((rise + error).max())
    return largest(steps) / fall if fall > 0 else math.inf
