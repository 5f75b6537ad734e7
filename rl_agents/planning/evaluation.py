"""The values of a given policy, and where it can go."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rl_agents.planning.arguments import (
    checked_count,
    checked_policy,
    checked_tol,
    checked_values,
    is_in_place,
    taken_actions,
)
from rl_agents.planning.operators import Bellman
from rl_agents.planning.results import Evaluation, History
from rl_agents.planning.solvers.bellman import backup, largest, swept
from rl_agents.planning.solvers.bounds import backup_rounding
from rl_agents.planning.solvers.chains import FIVE_DIGITS, ProvenValues
from rl_agents.planning.solvers.endless import exact_values, values_within
from rl_agents.planning.solvers.errors import ConvergenceError, naming_states, unproven
from rl_agents.planning.solvers.graphs import reachable
from rl_agents.planning.solvers.horizon import limited_values
from rl_agents.planning.solvers.model import (
    EPSILON,
    Floats,
    Indices,
    Mask,
    PreparedMDP,
    RewardSize,
    SparseModel,
    prepare,
    restricted,
    with_end,
)
from rl_agents.planning.solvers.progress import Progress
from rl_agents.planning.stopping import Sweeps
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
    tol: float | None = None,
    sweep: str = "synchronous",
    initial: ArrayLike | None = None,
    max_iterations: int | None = None,
    history: bool = False,
    progress: bool | None = None,
) -> Evaluation:
    """The values of `policy`, which is an action for each state or probabilities `[S, A]`.

    `method="direct"` solves `V = R + gamma P V` as closely as floats allow, and raises `ConvergenceError` if it
    cannot prove five digits, or a `tol` that is given. `"iterative"` repeats that assignment until the error is at
    most `tol`, 1e-6 by default, and takes `sweep`, `initial`, `max_iterations` and `history` as `value_iteration`
    does. With a `horizon`, the values are those with that many steps left.

    At gamma = 1 a policy may earn or pay for ever. That raises `UnboundedValueError`; with
    `unbounded="inf"` such states are worth inf or -inf, or nan if the total has no limit.
    `allow_illegal` gives illegal actions the outcome that the environment gives them.
    """
    bellman, horizon = Bellman(model, gamma), checked_count(horizon, "horizon")
    tol, aim = (math.inf, 1e-6) if tol is None else (checked_tol(tol),) * 2
    mdp, gamma, in_place = bellman.mdp, bellman.gamma, is_in_place(sweep)
    one_of("method", method, ("direct", "iterative"))
    one_of("unbounded", unbounded, ("raise", "inf"))
    if method == "direct" and (history or initial is not None or max_iterations is not None or in_place):
        raise ValueError("sweep, initial, max_iterations and history need method='iterative'.")
    if method == "iterative" and (horizon is not None or unbounded == "inf"):
        raise ValueError("horizon and unbounded='inf' need method='direct'.")
    chain, sizes = bellman.prepared.follow(checked_policy(mdp, policy, allow_illegal))

    def q_values(V: Floats) -> Floats:
        model = bellman.prepared.unmasked if allow_illegal else bellman.prepared.model
        # Beside an infinite value, an illegal action's -inf could become NaN.
        return np.where(mdp.legal | allow_illegal, bellman.prepared.table(backup(model, gamma, V).Q), -np.inf)

    with Progress("policy evaluation", progress) as status, naming_states(mdp):
        if method == "iterative":
            V = checked_values(mdp, 0 if initial is None else initial, "initial")
            run = Sweeps(bellman, V, aim, max_iterations, history, status, policy=(chain, sizes))
            while not run.is_over():
                V, change = swept(chain, gamma, V, in_place)
                run.record(V, change)
            facts = float(run.error_bound), run.iterations, run.converged
            return Evaluation(
                mdp, gamma, V, q_values(with_end(V)), *facts, history=History(run.history) or None
            )
        if horizon == 0:
            nothing = np.where(mdp.legal | allow_illegal, 0.0, -np.inf)
            return Evaluation(mdp, gamma, np.zeros(mdp.n_states), nothing, 0.0, 0, horizon=0)
        if horizon is None:
            later, bounds, _ = values_within(tol, chain, gamma, sizes, status, unbounded == "inf")
            V, bound, sweeps = later[:-1], largest(bounds), 1
        else:
            later, bound, sweeps = limited_values(chain, gamma, horizon - 1, sizes, aim / 2, status)
            V, change = swept(chain, gamma, later[:-1])
            bound += backup_rounding(chain, RewardSize.of(chain, sizes), change.extent)
    if bound > tol:
        raise unproven(bound, tol)
    return Evaluation(mdp, gamma, V, q_values(later), float(bound), sweeps, horizon=horizon)


def reachable_states(model: Model, policy: ArrayLike | None = None) -> Mask:
    """The states in which an agent can come to act from the start, under `policy` or any legal actions.

    A state that is entered only as the episode ends is not one of them.
    """
    mdp = as_mdp(model)
    return reached_states(mdp, None if policy is None else checked_policy(mdp, policy, True))


def reached_states(mdp: MDP, policy: np.ndarray | None) -> Mask:
    """`reachable_states` of a checked policy."""
    allowed = mdp.legal.copy() if policy is None else taken_actions(policy, mdp.n_actions)
    return reachable(prepare(mdp).model, allowed.ravel(), mdp.start_states)


def reached_chain(prepared: PreparedMDP, policy: np.ndarray) -> tuple[SparseModel, Floats, Indices]:
    """A checked policy's chain among the states that it reaches, its rewards' sizes, and those states."""
    (chain, sizes), mdp = prepared.follow(policy), prepared.mdp
    states = reachable(chain, np.ones(mdp.n_states, bool), mdp.start_states).nonzero()[0]
    if states.size < mdp.n_states:
        chain, sizes = restricted(chain, states)[0], sizes[states]
    return chain, sizes, states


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
    chain, sizes, states = reached_chain(prepare(mdp), policy)
    starts, weights = states.searchsorted(mdp.start_states), mdp.initial[mdp.start_states]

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
        V, bound, _ = limited_values(chain, gamma, horizon, sizes, 1e-6, status)
    if bound > FIVE_DIGITS * max(largest(sizes), largest(V)):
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
