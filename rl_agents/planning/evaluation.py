"""The values of a given policy, and where it can go."""

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from rl_agents.planning import arguments
from rl_agents.planning.bellman import backup, largest
from rl_agents.planning.chains import exact_values
from rl_agents.planning.errors import naming_states
from rl_agents.planning.graphs import adjacency
from rl_agents.planning.horizon import limited_values
from rl_agents.planning.model import Floats, Mask, Problem, follow, prepare
from rl_agents.planning.results import Evaluation, Step
from rl_agents.planning.running import Progress
from rl_agents.planning.sweeping import SWEEPS, Limit, sweep_until_converged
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
    progress: bool = True,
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
    arguments.check_choice(sweep, "sweep", *SWEEPS)
    if method == "direct" and (
        history or initial is not None or max_iterations is not None or sweep[0] == "a"
    ):
        raise ValueError("sweep, initial, max_iterations and history need method='iterative'.")
    if method == "iterative" and (horizon is not None or unbounded == "inf"):
        raise ValueError("horizon and unbounded='inf' need method='direct'.")
    policy = arguments.checked_policy(mdp, policy, allow_illegal)
    problem = prepare(mdp, allow_illegal=True)
    chain, size = follow(problem.model, policy), problem.largest_reward
    steps: list[Step] = []

    def record(V: Floats, change: float, bound: float) -> None:
        if history:
            steps.append(Step(V[:-1], None, change, bound))

    iterations, converged = 1, True
    with Progress("policy evaluation", progress) as status, naming_states(mdp):
        if horizon is not None:
            before, bound, iterations = limited_values(chain, gamma, max(horizon - 1, 0), size, tol, status)
            V = backup(chain, gamma, before).V if horizon else before
            bound += chain.rounding * (size + largest(before))
        elif method == "direct":
            V, bound, _ = exact_values(chain, gamma, size, status, allow_infinite=unbounded == "inf")
        else:
            limit = None
            if gamma == 1:
                exact, error, _ = exact_values(chain, gamma, size, status)
                limit = Limit(exact[:-1], error)
            V, bound, iterations, converged = sweep_until_converged(
                chain,
                gamma,
                arguments.checked_values(mdp, initial),
                sweep=sweep,
                tol=tol,
                max_iterations=max_iterations,
                reward_size=size,
                limit=limit,
                record=record,
                progress=status,
            )
    Q = _action_values(problem, gamma, V if horizon is None else before, horizon == 0, allow_illegal)
    return Evaluation(
        mdp, gamma, V[:-1], Q, bound, iterations, converged, horizon, steps if history else None
    )


def reachable_states(model: MDP | gym.Env, policy: ArrayLike | None = None) -> Mask:
    """The states in which an agent can come to act from the start, under `policy` or any legal actions.

    A state that is entered only as the episode ends is not one of them.
    """
    from scipy.sparse.csgraph import dijkstra

    mdp = arguments.checked_mdp(model)
    allowed = mdp.legal
    if policy is not None:
        checked = arguments.checked_policy(mdp, policy, allow_illegal=True)
        allowed = arguments.taken_actions(checked, mdp.n_actions)
    graph = adjacency(prepare(mdp).model, allowed.ravel())
    return np.isfinite(dijkstra(graph, indices=mdp.start_states, min_only=True)[:-1])


def _action_values(problem: Problem, gamma: float, V: Floats, no_steps: bool, allow_illegal: bool) -> Floats:
    Q = problem.table(backup(problem.model, gamma, V).Q)
    if no_steps:
        Q[:] = 0
    if problem.mdp.has_illegal_actions and not allow_illegal:
        Q[~problem.mdp.legal] = -np.inf
    return Q
