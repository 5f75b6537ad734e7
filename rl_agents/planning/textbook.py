"""Value iteration and policy iteration as they are taught, sweep for sweep."""

import dataclasses
from contextlib import suppress

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from rl_agents.planning import arguments
from rl_agents.planning.bellman import backup, largest
from rl_agents.planning.chains import exact_values
from rl_agents.planning.errors import ConvergenceError, naming_states
from rl_agents.planning.graphs import head_for
from rl_agents.planning.model import Floats, Indices, Problem, follow, prepare
from rl_agents.planning.proof import backup_rounding, contraction_bound
from rl_agents.planning.results import Solution, Step, greedy_solution
from rl_agents.planning.running import Progress
from rl_agents.planning.solver import solve_problem
from rl_agents.planning.sweeping import SWEEPS, Limit, sweep_until_converged
from rl_agents.planning.undiscounted import first_allowed, free_cycles, prefer_ending
from rl_envs import MDP


def value_iteration(
    model: MDP | gym.Env,
    gamma: float,
    *,
    tol: float = 1e-6,
    sweep: str = "synchronous",
    initial: ArrayLike | None = None,
    max_iterations: int | None = None,
    history: bool = False,
    progress: bool = True,
) -> Solution:
    """Repeat `V(s) <- max over a of Q(s, a)` from the `initial` values, 0 by default.

    A "synchronous" sweep reads only the previous sweep's values; an "asynchronous" one goes through the
    states in order and reads the newest. Sweeps stop when `change * gamma / (1 - gamma) <= tol`, or after
    `max_iterations`. At gamma = 1 no such rule exists, and the error is measured against `solve`.
    With `history`, `result.history[k]` holds the values after `k` sweeps and their greedy policy.
    """
    gamma, tol = arguments.checked_gamma(gamma), arguments.checked_tol(tol)
    max_iterations = arguments.checked_count(max_iterations, "max_iterations")
    arguments.check_choice(sweep, "sweep", *SWEEPS)
    problem = prepare(arguments.checked_mdp(model))
    start = arguments.checked_values(problem.mdp, initial)
    steps: list[Step] = []

    def record(V: Floats, change: float, bound: float) -> None:
        if history:
            steps.append(Step(V[:-1], problem.actions(backup(problem.model, gamma, V).rows), change, bound))

    with Progress("value iteration", progress) as status:
        best = solve_problem(problem, gamma, tol / 4, status) if gamma == 1 else None
        V, bound, iterations, converged = sweep_until_converged(
            problem.model,
            gamma,
            start,
            sweep=sweep,
            tol=tol,
            max_iterations=max_iterations,
            reward_size=problem.largest_reward,
            limit=None if best is None else Limit(best.V, best.error_bound),
            record=record,
            progress=status,
        )
    result = _solution(problem, gamma, V, bound, iterations, converged, steps if history else None)
    # At gamma = 1 a greedy action may only stand still, so ties are broken as `solve` breaks them.
    return dataclasses.replace(result, policy=best.policy) if best is not None and converged else result


def policy_iteration(
    model: MDP | gym.Env,
    gamma: float,
    *,
    initial: ArrayLike | None = None,
    max_iterations: int | None = None,
    history: bool = False,
    progress: bool = True,
) -> Solution:
    """Evaluate the policy exactly, make it greedy, and repeat until it no longer changes.

    `initial` is actions `[S]` or probabilities `[S, A]`. By default it is each state's first legal action
    or, at gamma = 1, a policy that ends the episode. An action is kept when another is merely as good.
    With `history`, `result.history[k]` holds policy `k` (None if stochastic) and its values.
    """
    gamma = arguments.checked_gamma(gamma)
    max_iterations = arguments.checked_count(max_iterations, "max_iterations", least=1)
    mdp = arguments.checked_mdp(model)
    problem, states = prepare(mdp), np.arange(mdp.n_states)
    unmasked = prepare(mdp, allow_illegal=True).model if mdp.has_illegal_actions else problem.model
    steps: list[Step] = []

    with Progress("policy iteration", progress) as status, naming_states(mdp):
        best = None
        if gamma == 1:
            with suppress(ConvergenceError):
                best = solve_problem(problem, gamma, 1e-7, status)
        rests = _resting_actions(problem) if gamma == 1 else np.full(mdp.n_states, -1)
        policy = (
            _first_policy(problem, gamma, rests)
            if initial is None
            else arguments.checked_policy(mdp, initial)
        )
        V, iterations, stable, seen = np.zeros(mdp.n_states + 1), 0, False, set()
        while not stable and iterations != max_iterations:
            previous, iterations = V, iterations + 1
            V = exact_values(follow(unmasked, policy), gamma, problem.largest_reward, status).V
            step, rounding = backup(problem.model, gamma, V), backup_rounding(problem, V)

            ties = problem.table(step.Q) >= step.V[:-1, None] - 4 * rounding
            improved = problem.actions(step.rows)
            if policy.ndim == 1:
                improved = np.where(ties[states, policy], policy, improved)
                seen.add(hash(policy.tobytes()))
            elif gamma == 1:
                improved = problem.actions(prefer_ending(problem.model, step.rows, ties.ravel()))
            # At gamma = 1, resting for ever beats ending at a loss, though one step of it only ties.
            improved = np.where((rests >= 0) & (step.V[:-1] < -4 * rounding), rests, improved)
            # In exact arithmetic only the last policy comes twice; rounding could make ties take turns.
            stable = hash(improved.tobytes()) in seen

            if best is None:
                bound = step.change + contraction_bound(gamma, step.change, rounding)
            else:
                bound = Limit(best.V, best.error_bound).distance(V)
            if history:
                steps.append(Step(V[:-1], policy if policy.ndim == 1 else None, largest(V - previous), bound))
            status.show("policy {}, error at most {:.1e}", iterations, bound)
            policy = improved

    result = _solution(problem, gamma, V, bound, iterations, stable, steps if history else None)
    if gamma == 1 and stable:
        rows = prefer_ending(problem.model, states * mdp.n_actions + policy, ties.ravel())
        policy = problem.actions(rows)
    return dataclasses.replace(result, policy=policy)


def _resting_actions(problem: Problem) -> Indices:
    """An action with which each state can go on for ever for nothing, or -1."""
    rows = first_allowed(problem.model, free_cycles(problem.model)[1])
    return np.where(rows < 0, -1, problem.actions(rows))


def _first_policy(problem: Problem, gamma: float, rests: Indices) -> Indices:
    mdp = problem.mdp
    if gamma < 1:
        return mdp.legal.argmax(axis=1)
    rows = head_for(problem.model, mdp.legal.ravel(), np.append(np.flatnonzero(rests >= 0), mdp.n_states))
    return np.where(rests >= 0, rests, problem.actions(rows))


def _solution(
    problem: Problem,
    gamma: float,
    V: Floats,
    bound: float,
    iterations: int,
    converged: bool,
    history: list[Step] | None,
) -> Solution:
    """`V` as it stands, with the action values and policy that it implies."""
    step, slack = backup(problem.model, gamma, V), bound + backup_rounding(problem, V)
    result = greedy_solution(problem, gamma, step, slack, iterations, converged=converged, history=history)
    return dataclasses.replace(result, V=V[:-1], error_bound=bound)
