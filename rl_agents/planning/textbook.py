"""Value iteration and policy iteration as they are taught, sweep for sweep."""

import numpy as np
from numpy.typing import ArrayLike

from rl_agents.planning.arguments import checked_policy, checked_values, is_in_place
from rl_agents.planning.operators import Bellman
from rl_agents.planning.results import History, Iteration, Solution
from rl_agents.planning.solvers.errors import naming_states
from rl_agents.planning.solvers.model import Floats, Indices
from rl_agents.planning.solvers.progress import Progress
from rl_agents.planning.stopping import Improvements, Run, Sweeps
from rl_agents.planning.ties import first_policy, improved_policy, possibly_optimal, without_idling
from rl_envs import Model


def value_iteration(
    model: Model,
    gamma: float,
    *,
    tol: float = 1e-6,
    sweep: str = "synchronous",
    initial: ArrayLike | None = None,
    max_iterations: int | None = None,
    history: bool = False,
    progress: bool | None = None,
) -> Solution:
    """Repeat `V(s) <- max over a of Q(s, a)` from the `initial` values, 0 by default.

    A "synchronous" sweep reads only the previous sweep's values; an "asynchronous" one goes through the
    states in order and reads the newest. Sweeps stop when `change * gamma / (1 - gamma) <= tol`, or after
    `max_iterations`. At gamma = 1 no such rule exists, and the error is measured against `solve`.
    With `history`, `result.history[k]` holds the values after `k` sweeps, their `Q` and its greedy policy.
    """
    bellman, in_place = Bellman(model, gamma), is_in_place(sweep)
    V = checked_values(bellman.mdp, 0 if initial is None else initial, "initial")
    with Progress("value iteration", progress) as status:
        run = Sweeps(bellman, V, tol, max_iterations, history, status)

        while not run.is_over():
            V, change = bellman.best_values(V, in_place)
            run.record(V, change)

    Q = bellman.q_values(V)
    steps = [step._replace(policy=step.Q.argmax(axis=1)) for step in run.history]
    return _solution(bellman, V, Q, Q.argmax(axis=1), run, steps)


def policy_iteration(
    model: Model,
    gamma: float,
    *,
    initial: ArrayLike | None = None,
    max_iterations: int | None = None,
    history: bool = False,
    progress: bool | None = None,
) -> Solution:
    """Evaluate the policy exactly, make it greedy, and repeat until it no longer changes.

    `initial` is actions `[S]` or probabilities `[S, A]`. By default it is each state's first legal action
    or, at gamma = 1, a policy that ends the episode. An action is kept when another is merely as good.
    With `history`, `result.history[k]` holds policy `k` (None if stochastic) and its values.
    """
    bellman = Bellman(model, gamma)
    policy = None if initial is None else checked_policy(bellman.mdp, initial)
    with Progress("policy iteration", progress) as status, naming_states(bellman.mdp):
        run = Improvements(bellman, max_iterations, history, status)
        policy, V = first_policy(bellman) if policy is None else policy, np.zeros(bellman.mdp.n_states)

        while not run.is_over_with(policy):
            V = bellman.policy_values(policy, V, status)
            Q = bellman.q_values(V)
            run.record(policy, V, Q)
            policy = improved_policy(bellman, policy, V, Q)

    return _solution(bellman, V, Q, policy, run, run.history)


def _solution(
    bellman: Bellman, V: Floats, Q: Floats, policy: Indices, run: Run, steps: list[Iteration]
) -> Solution:
    if bellman.gamma == 1 and run.converged:
        policy = without_idling(bellman, policy, V, Q, run.error_bound)
    return Solution(
        bellman.mdp,
        bellman.gamma,
        V,
        Q,
        float(run.error_bound),
        run.iterations,
        run.converged,
        history=History(steps) or None,
        policy=policy,
        optimal_actions=possibly_optimal(bellman, V, Q, run.error_bound),
    )
