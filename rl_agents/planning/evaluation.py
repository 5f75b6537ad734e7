"""The values of a given policy, and where it can go."""

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from rl_agents.planning import arguments, bellman
from rl_agents.planning.chains import exact_values
from rl_agents.planning.errors import naming_states
from rl_agents.planning.graphs import reachable
from rl_agents.planning.horizon import limited_values
from rl_agents.planning.model import NO_MATRIX, Floats, Mask, Problem, prepare, restricted
from rl_agents.planning.progress import Progress
from rl_agents.planning.proof import backup_rounding
from rl_agents.planning.results import Evaluation, Step
from rl_agents.planning.sweeping import Limit, sweep_until_converged
from rl_envs import MDP


def policy_evaluation(
    model: MDP | gym.Env,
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

    `method="direct"` solves `V = R + gamma P V` as closely as floats allow. `"iterative"` repeats that
    assignment until the error is at most `tol`, and takes `sweep`, `initial`, `max_iterations` and
    `history` as `value_iteration` does. With a `horizon`, the values are those with that many steps left.

    At gamma = 1 a policy may earn or pay for ever. That raises `UnboundedValueError`; with
    `unbounded="inf"` such states are worth inf or -inf, or nan if the total has no limit.
    `allow_illegal` gives illegal actions the outcome that the environment gives them.
    """
    mdp = arguments.checked_mdp(model)
    gamma, tol = arguments.checked_gamma(gamma), arguments.checked_tol(tol)
    horizon = arguments.checked_count(horizon, "horizon")
    max_iterations = arguments.checked_count(max_iterations, "max_iterations")
    arguments.check_choice(method, "method", "direct", "iterative")
    arguments.check_choice(unbounded, "unbounded", "raise", "inf")
    in_place = arguments.is_in_place(sweep)
    if method == "direct" and (history or initial is not None or max_iterations is not None or in_place):
        raise ValueError("sweep, initial, max_iterations and history need method='iterative'.")
    if method == "iterative" and (horizon is not None or unbounded == "inf"):
        raise ValueError("horizon and unbounded='inf' need method='direct'.")
    problem, start = prepare(mdp), arguments.checked_values(mdp, initial) if method == "iterative" else None
    chain, size = problem.follow(arguments.checked_policy(mdp, policy, allow_illegal)), problem.largest_reward
    steps: list[Step] = []

    def record(V: Floats, change: float, bound: float) -> None:
        steps.append(Step(V[:-1], None, change, bound))

    iterations, converged = 1, True
    with Progress("policy evaluation", progress) as status, naming_states(mdp):
        if horizon is not None:
            before, bound, iterations = limited_values(chain, gamma, max(horizon - 1, 0), size, tol, status)
            V, _, change, _ = bellman.sweep(chain, gamma, before, before.copy())
            V, bound = V if horizon else before, bound + backup_rounding(chain, size, change)
        elif start is None:
            V, bound, _ = exact_values(chain, gamma, size, status, allow_infinite=unbounded == "inf")
        else:
            exact = exact_values(chain, gamma, size, status) if gamma == 1 else None
            V, bound, iterations, converged = sweep_until_converged(
                chain,
                gamma,
                start,
                in_place=in_place,
                tol=tol,
                max_iterations=max_iterations,
                reward_size=size,
                limit=exact and Limit(exact.V[:-1], exact.bound),
                record=record if history else None,
                progress=status,
            )
    Q = _action_values(problem, gamma, V if horizon is None else before, horizon == 0, allow_illegal)
    return Evaluation(mdp, gamma, V[:-1], Q, float(bound), iterations, converged, horizon, steps or None)


def exact_evaluation(mdp: MDP, policy: np.ndarray, gamma: float) -> Evaluation:
    """`policy_evaluation` of checked arguments, with illegal actions and infinite values allowed."""
    problem = prepare(mdp)
    with Progress("policy evaluation", None) as status:
        V, bound, _ = exact_values(problem.follow(policy), gamma, problem.largest_reward, status, True)
    return Evaluation(mdp, gamma, V[:-1], _action_values(problem, gamma, V, False, True), float(bound), 1)


def reachable_states(model: MDP | gym.Env, policy: ArrayLike | None = None) -> Mask:
    """The states in which an agent can come to act from the start, under `policy` or any legal actions.

    A state that is entered only as the episode ends is not one of them.
    """
    mdp = arguments.checked_mdp(model)
    return reached_states(mdp, None if policy is None else arguments.checked_policy(mdp, policy, True))


def reached_states(mdp: MDP, policy: np.ndarray | None) -> Mask:
    """`reachable_states` of a checked policy."""
    allowed = mdp.legal.copy() if policy is None else arguments.taken_actions(policy, mdp.n_actions)
    return reachable(prepare(mdp).model, allowed.ravel(), mdp.start_states)


def expected_return(mdp: MDP, policy: np.ndarray, horizon: int | None) -> float:
    """The undiscounted value of a checked policy from the start. Only the states that it reaches cost time."""
    problem = prepare(mdp)
    chain, starts = problem.follow(policy), mdp.start_states
    states = reachable(chain, np.ones(mdp.n_states, bool), starts).nonzero()[0]
    chain, position = restricted(chain, states)
    with Progress("expected return", None) as status, np.errstate(invalid="ignore"):
        if horizon is None:
            V = exact_values(chain, 1.0, problem.largest_reward, status, allow_infinite=True).V
        else:
            V = limited_values(chain, 1.0, horizon, problem.largest_reward, 1e-6, status)[0]
        return float((mdp.initial[starts] * V[position[starts]]).sum())


def _action_values(problem: Problem, gamma: float, V: Floats, no_steps: bool, allow_illegal: bool) -> Floats:
    # In a matrix, an infinite value would meet the probability 0.
    model = problem.unmasked._replace(matrix=NO_MATRIX) if gamma == 1 else problem.unmasked
    Q = problem.table(bellman.backup(model, gamma, V).Q)
    if no_steps:
        Q[:] = 0
    if problem.mdp.has_illegal_actions and not allow_illegal:
        Q[~problem.mdp.legal] = -np.inf
    return Q
