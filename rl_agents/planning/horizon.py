"""A chain's values with a limited number of steps left."""

import math

import numpy as np

from rl_agents.planning.bellman import backup_chain, largest
from rl_agents.planning.chains import exact_values
from rl_agents.planning.model import EPSILON, Floats, Model
from rl_agents.planning.running import Progress

DOUBLING_MAX_STATES = 1000
LONG_HORIZON = 20_000


def discounted_steps(gamma: float, steps: int) -> float:
    """`gamma + gamma**2 + ... + gamma**steps`."""
    if gamma in (0, 1):
        return gamma * steps
    return -gamma * math.expm1(steps * math.log(gamma)) / (1 - gamma)


def limited_values(
    chain: Model, gamma: float, horizon: int, reward_size: float, tol: float, progress: Progress
) -> tuple[Floats, float, int]:
    """A chain's values with `horizon` steps left, a bound on their error, and the sweeps taken.

    They are the sum of the expected rewards of steps 1 to `horizon`. The sum is finished in closed form
    once those have died away or become constant.
    """
    n, rounding = chain.n_states, chain.rounding
    if horizon >= LONG_HORIZON:
        V, bound, n_steps = exact_values(chain, gamma, reward_size, progress, allow_infinite=True)
        if np.isfinite(V).all() and n_steps < horizon:
            # By Markov's inequality, at most a third of the episodes outlast each 3 * n_steps steps.
            bound += (largest(V) + bound) * 3.0 ** -(horizon // math.ceil(3 * n_steps))
            if bound <= tol:
                return V, bound, 1
    unpaid = chain.with_reward(np.zeros(n))
    V, expected, following = np.zeros(n + 1), np.append(chain.reward, 0.0), np.zeros(n + 1)
    # `blur` bounds the error of `expected`.
    weight, bound, total_size, blur = 1.0, 0.0, 0.0, rounding * reward_size
    doubling_pays_after = n**3 * horizon.bit_length() / (100 * chain.successor.size + 2e6)
    for step in range(1, horizon + 1):
        V += weight * expected
        size = largest(expected)
        total_size += weight * size
        bound += weight * (blur + step * EPSILON * size * (gamma < 1)) + min(
            weight * size, EPSILON * total_size
        )
        low, high = backup_chain(unpaid, 1.0, expected, following)
        left, remaining = horizon - step, weight * discounted_steps(gamma, horizon - step)
        blur += rounding * size
        # Later expected rewards are no larger than this one, and they change no faster.
        drift = min(max(high, -low) * left, 2 * size)
        if remaining * drift <= tol / 1000:
            blur += min(2 * rounding * left, 2) * size
            return V + remaining * expected, bound + remaining * (drift + blur), step
        if n <= DOUBLING_MAX_STATES and doubling_pays_after < step < horizon / 2:
            return (*_doubled(chain, gamma, horizon, reward_size), step)
        expected, following, weight = following, expected, weight * gamma
        progress.show("step {} of {}", step, horizon)
    return V, bound, horizon


def _doubled(chain: Model, gamma: float, horizon: int, reward_size: float) -> tuple[Floats, float]:
    """The same by repeated squaring of the dense transition matrix."""
    n = chain.n_states
    power = np.zeros((n, n + 1))
    np.add.at(
        power, (np.arange(n).repeat(np.diff(chain.offsets)), chain.successor), gamma * chain.probability
    )
    power = power[:, :n]
    # The second column counts the steps, with which the rounding grows.
    block, total = np.column_stack([chain.reward, np.ones(n)]), np.zeros((n, 2))
    for bit in range(horizon.bit_length()):
        if horizon >> bit & 1:
            total = block + power @ total
        block, power = block + power @ block, power @ power
        power[power < 1e-100] = 0  # Denormals are slow.
        power /= np.maximum(power.sum(axis=1, keepdims=True), 1)
    steps = total[:, 1].max()
    relative = (chain.rounding + 2 * n * EPSILON) * 4 * (steps + horizon.bit_length())
    return np.append(total[:, 0], 0.0), min(relative, 2) * steps * reward_size
