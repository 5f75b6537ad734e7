"""The values of a chain that ends or is discounted, with a proven bound on their error."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from rl_agents.planning.solvers.bellman import advantages, largest
from rl_agents.planning.solvers.bounds import costly_steps, least_cost
from rl_agents.planning.solvers.elimination import eliminate_with_bounds
from rl_agents.planning.solvers.errors import ConvergenceError
from rl_agents.planning.solvers.graphs import banded_order, strong_components
from rl_agents.planning.solvers.linear import chain_values
from rl_agents.planning.solvers.model import EPSILON, Floats, SparseModel, restricted
from rl_agents.planning.solvers.progress import Progress

EXACT_STATES = 10_000
LARGE_CHAIN_ACCURACY = 1e-9
"""Larger chains aim at an error of this share of the largest reward, and not at rounding."""
FIVE_DIGITS = 1e-5


class ProvenValues(NamedTuple):
    """Each finite value is within its bound, and rewards count for at most `n_steps` steps on average."""

    V: Floats
    bounds: Floats
    n_steps: float


def proven_values(
    chain: SparseModel,
    gamma: float,
    sizes: Floats,
    progress: Progress,
    states: Any = slice(None),
    is_enough: Callable[[ProvenValues], Any] = bool,
    guess: Floats | None = None,
) -> ProvenValues:
    """Values that in `states` are right to five digits of the largest value or reward, or `ConvergenceError`.

    `sizes` are the expected absolute rewards. Dearer proofs are tried until one `is_enough`.
    """
    best, least = None, math.inf
    with np.errstate(all="ignore"):
        for proven in _proofs(chain, gamma, sizes, progress, guess):
            bound, size = proven.bounds[states].max(), max(largest(proven.V[states]), largest(sizes))
            if bound < least and bound <= FIVE_DIGITS * size < math.inf:
                best, least = proven, bound
                if is_enough(best):
                    break
    if best is None:
        raise ConvergenceError(
            f"At gamma = {gamma} this policy's values cannot be proven to five digits with 64-bit floats: "
            "its episodes last too long. Use a lower gamma, or a horizon."
        )
    return best


def _proofs(
    chain: SparseModel, gamma: float, sizes: Floats, progress: Progress, guess: Floats | None
) -> Iterator[ProvenValues]:
    """The cheapest first."""
    n, reward_size = chain.n_states, largest(sizes)
    if not reward_size:
        yield ProvenValues(np.zeros(n + 1), np.zeros(n + 1), math.inf)
        return
    is_rough = n > EXACT_STATES and guess is None
    aim = LARGE_CHAIN_ACCURACY * reward_size * max(1 - gamma, 0.01) if is_rough else 0.0
    V = chain_values(chain, gamma, progress, guess, aim)

    # The error is at most the residual times the expected number of (discounted) steps.
    residuals, rounding = advantages(chain, gamma, V, sizes)
    residual = _largest_sum(residuals, rounding)
    n_steps = _most_steps(chain, gamma, reward_size, largest(V), residual, progress)
    if math.isfinite(residual * n_steps):
        yield ProvenValues(V, np.full(n + 1, residual * n_steps), n_steps)

        # The values of the residuals are the error itself. They are small, and so is their own residual.
        unexplained = chain.with_reward(residuals)
        correction = chain_values(unexplained, gamma, progress)
        left, more_rounding = advantages(unexplained, gamma, correction, abs(residuals))
        V = V + correction
        yield ProvenValues(
            V, _largest_sum(left, rounding + more_rounding) * n_steps + EPSILON * abs(V), n_steps
        )

    # Beyond about 1e10 steps no residual is small enough, but elimination needs none.
    order = banded_order(chain, strong_components(chain))
    banded, position = restricted(chain, order)
    if (found := eliminate_with_bounds(banded, gamma, sizes[order])) is not None:
        V, bounds, n_steps = found
        yield ProvenValues(V[position], bounds[position], n_steps)


def _largest_sum(residuals: Floats, rounding: Floats) -> float:
    return (largest(residuals) + largest(rounding)) * (1 + 8 * EPSILON)


def _most_steps(
    chain: SparseModel,
    gamma: float,
    reward_size: float,
    value_size: float,
    residual: float,
    progress: Progress,
) -> float:
    if gamma == 1 and (cost := least_cost(chain, reward_size)) > reward_size / 1000:
        return costly_steps(cost, reward_size, value_size, residual)
    n_steps = 1 / (1 - gamma) if gamma < 1 else math.inf
    return n_steps if n_steps <= 1e6 else min(n_steps, _counted_steps(chain, gamma, progress))


def _counted_steps(chain: SparseModel, gamma: float, progress: Progress) -> float:
    """Any positive numbers that fall by at least `fall` a step, on average, bound the number of steps."""
    zeros = np.zeros(chain.n_states)
    steps = chain_values(chain.with_reward(zeros + 1), gamma, progress, residual=0.01)
    rise, error = advantages(chain.with_reward(zeros), gamma, steps, zeros)
    fall = -float((rise + error).max())
    return largest(steps) / fall if fall > 0 else math.inf
