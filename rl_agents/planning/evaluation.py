"""The values of a given policy, and where it can go."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rl_agents.planning import arguments, bellman
from rl_agents.planning.bounds import backup_rounding
from rl_agents.planning.chains import FIVE_DIGITS, ProvenValues
from rl_agents.planning.endless import exact_values
from rl_agents.planning.errors import ConvergenceError, naming_states
from rl_agents.planning.graphs import reachable
from rl_agents.planning.horizon import limited_values
from rl_agents.planning.model import (
    EPSILON,
    NO_MATRIX,
    Floats,
    Mask,
    Problem,
    RewardSize,
    prepare,
    restricted,
)
from rl_agents.planning.progress import Progress
from rl_agents.planning.results import Evaluation, Step
from rl_agents.planning.sweeping import Limit, sweep_until_converged
from rl_envs import MDP, Model, as_mdp
from rl_envs.checks import one_of


def policy_evaluation(
    model: Model,
    policy: ArrayLike,
    gamma: float,
    *,
    method: str = "direct",
    horizon: int | None = None,
    unbounded: str = "raise",
    allow_illegal: bool = False,
    tol: float = 1e-6,
    sweep: str = "synchronous",
    initial: ArrayLike | None = None,
    max_iterations: int | None = None,
    history: bool = False,
    progress: bool | None = None,
) -> Evaluation:
    """The values of `policy`, which is an action for each state or probabilities `[S, A]`.

    `method="direct"` solves `V = R + gamma P V` as closely as floats allow, and raises `ConvergenceError`
    if it cannot prove five digits. `"iterative"` repeats that
    assignment until the error is at most `tol`, and takes `sweep`, `initial`, `max_iterations` and
    `history` as `value_iteration` does. With a `horizon`, the values are those with that many steps left.

    At gamma = 1 a policy may earn or pay for ever. That raises `UnboundedValueError`; with
    `unbounded="inf"` such states are worth inf or -inf, or nan if the total has no limit.
    `allow_illegal` gives illegal actions the outcome that the environment gives them.
    """
    mdp = as_mdp(model)
    gamma, tol = arguments.checked_gamma(gamma), arguments.checked_tol(tol)
    horizon = arguments.checked_count(horizon, "horizon")
    max_iterations = arguments.checked_count(max_iterations, "max_iterations")
    one_of("method", method, ("direct", "iterative"))
    one_of("unbounded", unbounded, ("raise", "inf"))
    in_place = arguments.is_in_place(sweep)
    if method == "direct" and (history or initial is not None or max_iterations is not None or in_place):
        raise ValueError("sweep, initial, max_iterations and history need method='iterative'.")
    if method == "iterative" and (horizon is not None or unbounded == "inf"):
        raise ValueError("horizon and unbounded='inf' need method='direct'.")
    problem, start = prepare(mdp), arguments.checked_values(mdp, initial) if method == "iterative" else None
    chain, sizes = problem.follow(arguments.checked_policy(mdp, policy, allow_illegal))
    steps: list[Step] = []

    def record(V: Floats, change: float, bound: float) -> None:
        steps.append(Step(V[:-1], None, change, bound))

    def find_limit() -> Limit:
        V, bounds, _ = exact_values(
            chain, gamma, sizes, status, is_enough=lambda found: found.bounds.max() <= tol / 2
        )
        return Limit(V[:-1], bounds.max())

    iterations, converged = 1, True
    with Progress("policy evaluation", progress) as status, naming_states(mdp):
        if horizon is not None:
            before, bound, iterations = limited_values(chain, gamma, max(horizon - 1, 0), sizes, tol, status)
            V, _, change, _ = bellman.sweep(chain, gamma, before, before.copy())
            V, bound = (
                V if horizon else before,
                bound + backup_rounding(chain, RewardSize.of(chain, sizes), change),
            )
        elif start is None:
            V, bounds, _ = exact_values(chain, gamma, sizes, status, allow_infinite=unbounded == "inf")
            bound = bellman.largest(bounds)
        else:
            V, bound, iterations, converged = sweep_until_converged(
                chain,
                gamma,
                start,
                in_place=in_place,
                tol=tol,
                max_iterations=max_iterations,
                reward_size=RewardSize.of(chain, sizes),
                find_limit=find_limit,
                record=record if history else None,
                progress=status,
            )
    Q = _action_values(problem, gamma, V if horizon is None else before, horizon == 0, allow_illegal)
    return Evaluation(mdp, gamma, V[:-1], Q, float(bound), iterations, converged, horizon, steps or None)


def reachable_states(model: Model, policy: ArrayLike | None = None) -> Mask:
    """The states in which an agent can come to act from the start, under `policy` or any legal actions.

    A state that is entered only as the episode ends is not one of them.
    """
    mdp = as_mdp(model)
    return reached_states(mdp, None if policy is None else arguments.checked_policy(mdp, policy, True))


def reached_states(mdp: MDP, policy: np.ndarray | None) -> Mask:
    """`reachable_states` of a checked policy."""
    allowed = mdp.legal.copy() if policy is None else arguments.taken_actions(policy, mdp.n_actions)
    return reachable(prepare(mdp).model, allowed.ravel(), mdp.start_states)


def start_value(
    mdp: MDP,
    policy: np.ndarray,
    gamma: float,
    horizon: int | None = None,
    wanted_bound: Callable[[float], float] = lambda value: math.inf,
) -> tuple[float, float]:
    """The value of a checked policy from the start, and its error bound. Only states that it reaches count.

    The value may be infinite, and illegal actions are allowed.
    """
    chain, sizes = prepare(mdp).follow(policy)
    states = reachable(chain, np.ones(mdp.n_states, bool), mdp.start_states).nonzero()[0]
    starts, weights = states.searchsorted(mdp.start_states), mdp.initial[mdp.start_states]
    if states.size < mdp.n_states:
        chain, sizes = restricted(chain, states)[0], sizes[states]

    def at_start(found: ProvenValues) -> tuple[float, float]:
        return mean_with_bound(weights, found.V[starts], found.bounds[starts])

    def is_enough(found: ProvenValues) -> bool:
        value, bound = at_start(found)
        return bound <= wanted_bound(value)

    with Progress("policy evaluation", None) as status:
        if horizon is None:
            return at_start(
                exact_values(chain, gamma, sizes, status, True, states=starts, is_enough=is_enough)
            )
        size = bellman.largest(sizes)
        V, bound, _ = limited_values(chain, gamma, horizon, sizes, 1e-6 * min(size, 1), status)
    if bound > FIVE_DIGITS * max(size, bellman.largest(V)):
        raise ConvergenceError(f"The return over {horizon:,} steps cannot be proven to five digits.")
    return mean_with_bound(weights, V[starts], bound)


def mean_with_bound(weights: Floats, values: Floats, bounds: Any) -> tuple[float, float]:
    """The weighted mean of values that are within `bounds`, and its own bound. An infinite mean is exact."""
    with np.errstate(invalid="ignore"):
        mean = float((weights * values).sum() / weights.sum())
    if not math.isfinite(mean):
        return mean, 0.0
    rounding = 2 * EPSILON * (weights.size - 1).bit_length()
    return mean, float((weights * (bounds + rounding * abs(values))).sum())


def _action_values(problem: Problem, gamma: float, V: Floats, no_steps: bool, allow_illegal: bool) -> Floats:
    # In a matrix, an infinite value would meet the probability 0.
    model = problem.unmasked._replace(matrix=NO_MATRIX) if gamma == 1 else problem.unmasked
    Q = problem.table(bellman.backup(model, gamma, V).Q)
    if no_steps:
        Q[:] = 0
    if problem.mdp.has_illegal_actions and not allow_illegal:
        Q[~problem.mdp.legal] = -np.inf
    return Q
