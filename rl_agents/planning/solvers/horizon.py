"""Values with a limited number of steps left: the optimal ones by backward induction, and a chain's."""

import math
from collections.abc import Callable
from contextlib import suppress
from itertools import takewhile

import numpy as np

from rl_agents.planning.solvers.bellman import Backup, add_sweeps, backup, first_backup, largest
from rl_agents.planning.solvers.bounds import TrueValues, backup_rounding
from rl_agents.planning.solvers.endless import exact_values
from rl_agents.planning.solvers.errors import ConvergenceError, UnboundedValueError, unproven
from rl_agents.planning.solvers.model import EPSILON, Floats, Indices, PreparedMDP, SparseModel, sparse_matrix
from rl_agents.planning.solvers.progress import Progress

DOUBLING_MAX_STATES = 1000
LONG_HORIZON = 20_000
OUTCOMES_PER_CALL = 30_000_000


class PolicySchedule:
    """The best rows for each number of steps left, stored as their changes."""

    def __init__(self, rows: Indices) -> None:
        self._first, self.latest = rows.copy(), rows.copy()
        self._changes: list[tuple[int, np.ndarray, np.ndarray]] = []

    def add(self, steps_left: int, step: Backup, rounding: float) -> None:
        """A row is kept while it ties, so that the policy does not put off what it could do now."""
        states = (step.rows != self.latest).nonzero()[0]
        kept = step.Q[self.latest[states]]
        states = states[step.V[states] - kept > rounding * abs(kept)]
        if states.size:
            self.latest[states] = step.rows[states]
            self._changes.append((steps_left, states.astype(np.uint32), step.rows[states].astype(np.uint32)))

    def at(self, steps_left: int) -> Indices:
        best = self._first.copy()
        for _, states, rows in takewhile(lambda change: change[0] <= steps_left, self._changes):
            best[states] = rows
        return best


def backward_induction(
    prepared: PreparedMDP,
    gamma: float,
    tol: float,
    horizon: int,
    unlimited: Callable[[], TrueValues],
    progress: Progress,
) -> tuple[Backup, float, int, PolicySchedule | None]:
    """The last backup, its error bound, the steps taken, and the policies. `unlimited` solves without a horizon.

    It stops early once the remaining steps can only add a known constant.
    """
    model = prepared.model
    if horizon == 0:
        return first_backup(model.with_reward(np.where(model.reward > -np.inf, 0, -np.inf))), 0.0, 0, None

    step, spare = first_backup(model), np.zeros(model.n_states + 1)
    aim = _within_six_digits(tol, prepared.reward_size.largest) / 1000
    schedule, steps, error, may_settle = PolicySchedule(step.rows), 1, 0.0, True
    while True:
        rounding = backup_rounding(model, prepared.reward_size, step.change.extent)
        error = gamma * error + rounding
        remaining = _discounted_steps(gamma, horizon - steps)
        centre, spread = step.change.centred(prepared.can_end)
        shift, bound = centre * remaining, error + (spread + 2 * rounding) * remaining
        if bound <= aim or (bound <= tol and (spread <= rounding or steps == horizon)):
            break
        # On a cycle, rounding can keep the values from ever settling.
        tail = gamma**steps * prepared.reward_size.largest / (1 - gamma) if gamma < 1 else math.inf
        if tail <= min(aim, tol - error):
            shift, bound = 0.0, error + tail
            break
        if spread <= rounding and may_settle:
            # Rounding, times all the steps left, can hide that the values have reached their limit.
            may_settle, shift, bound = False, 0.0, error + 2 * _distance_to_limit(unlimited, step.V, error)
            if bound <= tol:
                break
        if error > tol or (spread <= rounding and error + rounding * remaining > tol and gamma == 1):
            raise unproven(error + 3 * rounding * remaining, tol)

        step, spare, steps = backup(model, gamma, step.V, step._replace(V=spare)), step.V, steps + 1
        schedule.add(steps, step, model.rounding)
        progress.show("step {} of {}", steps, horizon)

    step.shift(shift)
    return step._replace(rows=schedule.latest), bound, steps, schedule


def _distance_to_limit(unlimited: Callable[[], TrueValues], V: Floats, error: float) -> float:
    """From the values that `V` is within `error` of, to those without a horizon. No backup can increase it."""
    try:
        return unlimited().distance(V[:-1]) + error
    except (UnboundedValueError, ConvergenceError):
        return math.inf


def limited_values(
    chain: SparseModel, gamma: float, horizon: int, sizes: Floats, tol: float, progress: Progress
) -> tuple[Floats, float, int]:
    """A chain's values with `horizon` steps left, a bound on their error, and the sweeps taken.

    They are the sum of the expected discounted rewards of steps 1 to `horizon`. The sum is finished in closed
    form once the expected rewards have died away or become constant.
    """
    n, rounding, reward_size = chain.n_states, chain.rounding, largest(sizes)
    tol = _within_six_digits(tol, reward_size)
    if horizon == 0:
        return np.zeros(n + 1), 0.0, 0
    if horizon >= LONG_HORIZON:
        V, bound = _nearly_unlimited(chain, gamma, horizon, sizes, progress)
        if bound <= tol:
            return V, bound, 1
    unpaid, V = chain.with_reward(np.zeros(n)), np.append(chain.reward, 0.0)
    expected, before, size = V.copy(), np.zeros(n + 1), largest(V)
    # `blur` bounds the error of `expected`, and `bound` that of `V`.
    blur = bound = rounding * reward_size
    steps, total_size = 1, size
    doubling_pays_after = (n**3 / 15 + 50_000) * horizon.bit_length() / (chain.successor.size + 3 * n)
    while steps < horizon:
        count = min(horizon - steps, 15 + steps // 4, 1 + OUTCOMES_PER_CALL // chain.successor.size)
        add_sweeps(unpaid, gamma, expected, before, V, count)
        expected, before = (before, expected) if count % 2 else (expected, before)
        progress.show("step {} of {}", steps + count, horizon)
        # No expected reward is larger than an earlier one, or changes faster.
        steps, total_size = steps + count, total_size + count * size
        bound += count * (blur + count * rounding * size + min(size, EPSILON * total_size))
        blur, size = gamma**count * (blur + count * rounding * size), largest(expected)
        left, remaining = horizon - steps, _discounted_steps(gamma, horizon - steps)
        drift = min(largest(expected - gamma * before) * left, 2 * size)
        if remaining * drift <= tol / 1000:
            blur += min(3 * rounding * left, 2) * size
            return V + remaining * expected, bound + remaining * (drift + blur), steps
        if n <= DOUBLING_MAX_STATES and doubling_pays_after < steps < horizon / 2:
            return (*_doubled(chain, gamma, horizon, reward_size), steps)
    return V, bound, steps


def _nearly_unlimited(
    chain: SparseModel, gamma: float, horizon: int, sizes: Floats, progress: Progress
) -> tuple[Floats, float]:
    """The values without a horizon, and how far they can be from those with it."""
    with suppress(ConvergenceError):
        V, bounds, n_steps = exact_values(chain, gamma, sizes, progress, allow_infinite=True)
        if np.isfinite(V).all() and n_steps < horizon:
            # By Markov's inequality, at most a third of the episodes outlast each 3 * n_steps steps.
            bound = largest(bounds)
            return V, bound + (largest(V) + bound) * 3.0 ** -(horizon // math.ceil(3 * n_steps))
    return np.zeros(chain.n_states + 1), math.inf


def _doubled(chain: SparseModel, gamma: float, horizon: int, reward_size: float) -> tuple[Floats, float]:
    """The same by repeated squaring of the dense transition matrix."""
    n = chain.n_states
    power = gamma * sparse_matrix(chain).toarray()[:, :n]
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
    if relative > 0.1:  # Then the count of steps is not to be trusted either.
        raise ConvergenceError(f"64-bit floats cannot prove this policy's values over {horizon:,} steps.")
    return np.append(total[:, 0], 0.0), relative * steps * reward_size


def _within_six_digits(tol: float, reward_size: float) -> float:
    """Or tiny rewards would seem to have settled after one step."""
    return min(tol, 1e-6 * reward_size)


def _discounted_steps(gamma: float, steps: int) -> float:
    """`gamma + gamma**2 + ... + gamma**steps`."""
    if gamma in (0, 1):
        return gamma * steps
    return -gamma * math.expm1(steps * math.log(gamma)) / (1 - gamma)
