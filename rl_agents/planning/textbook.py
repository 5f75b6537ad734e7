"""Value iteration and policy iteration as they are taught, sweep for sweep."""

import numpy as np
from numpy.typing import ArrayLike

from rl_agents.planning import arguments
from rl_agents.planning.bellman import Backup, backup, largest
from rl_agents.planning.bounds import backup_rounding, contraction_bound
from rl_agents.planning.endless import exact_values
from rl_agents.planning.errors import naming_states
from rl_agents.planning.linear import chain_values
from rl_agents.planning.model import Floats, Indices, Problem, prepare
from rl_agents.planning.progress import Progress
from rl_agents.planning.results import Solution, Step, near_best
from rl_agents.planning.solver import closest_solution
from rl_agents.planning.sweeping import Limit, sweep_until_converged
from rl_agents.planning.undiscounted import finite_rows, prefer_ending, resting_rows, without_idling
from rl_envs import Model, as_mdp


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
    With `history`, `result.history[k]` holds the values after `k` sweeps and their greedy policy.
    """
    gamma, tol = arguments.checked_gamma(gamma), arguments.checked_tol(tol)
    max_iterations = arguments.checked_count(max_iterations, "max_iterations")
    in_place, problem = arguments.is_in_place(sweep), prepare(as_mdp(model))
    start = arguments.checked_values(problem.mdp, initial)
    steps: list[Step] = []

    def record(V: Floats, change: float, bound: float) -> None:
        steps.append(Step(V[:-1], problem.actions(backup(problem.model, gamma, V).rows), change, bound))

    with Progress("value iteration", progress) as status:
        V, bound, iterations, converged = sweep_until_converged(
            problem.model,
            gamma,
            start,
            in_place=in_place,
            tol=tol,
            max_iterations=max_iterations,
            reward_size=problem.reward_size,
            find_limit=lambda: _optimum(problem, gamma, tol / 2, status),
            record=record if history else None,
            progress=status,
        )
    greedy = backup(problem.model, gamma, V)
    rows = greedy.rows
    if gamma == 1 and converged:
        # A greedy action may only stand still. Exact ties get the first chance to prevent that.
        rounding = backup_rounding(problem.model, problem.reward_size, greedy.change)
        for slack in 2 * rounding, 2 * (bound + rounding):
            rows = without_idling(
                problem.model, rows, near_best(problem, greedy, slack).ravel(), V[:-1] <= bound
            )
    return _solution(problem, gamma, V, greedy, rows, bound, iterations, converged, steps)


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
    gamma = arguments.checked_gamma(gamma)
    max_iterations = arguments.checked_count(max_iterations, "max_iterations", least=1)
    problem = prepare(mdp := as_mdp(model))
    given = None if initial is None else arguments.checked_policy(mdp, initial)
    V, steps, seen = np.zeros(mdp.n_states + 1), list[Step](), set[int]()

    with Progress("policy iteration", progress) as status, naming_states(mdp):
        operators = (_Discounted if gamma < 1 else _Undiscounted)(problem, gamma, status)
        policy, iterations, stable = operators.first_policy() if given is None else given, 0, False
        while not stable and iterations != max_iterations:
            previous, V = V, operators.evaluate(policy, V)  # V = R + gamma P V
            greedy = backup(problem.model, gamma, V)  # Q = R + gamma P V, for every action
            improved = operators.improve(policy, greedy)  # policy(s) = argmax over a of Q(s, a)

            iterations, bound = iterations + 1, operators.error_bound(V, greedy)
            if history:
                steps.append(Step(V[:-1], policy if policy.ndim == 1 else None, largest(V - previous), bound))
            status.show("policy {}, error at most {:.1e}", iterations, bound)
            # In exact arithmetic only the last policy comes twice; rounding could make ties take turns.
            seen.add(hash(policy.tobytes()))
            policy, stable = improved, hash(improved.tobytes()) in seen

    rows = operators.ending(problem.rows(policy), greedy) if stable else problem.rows(policy)
    return _solution(problem, gamma, V, greedy, rows, bound, iterations, stable, steps)


class _Discounted:
    """The steps of policy iteration."""

    def __init__(self, problem: Problem, gamma: float, progress: Progress) -> None:
        self.problem, self.gamma, self.progress = problem, gamma, progress

    def first_policy(self) -> Indices:
        return self.problem.mdp.legal.argmax(axis=1)

    def evaluate(self, policy: np.ndarray, guess: Floats) -> Floats:
        return chain_values(self.problem.follow(policy)[0], self.gamma, self.progress, guess)

    def improve(self, policy: np.ndarray, greedy: Backup) -> Indices:
        if policy.ndim == 2:
            return self.problem.actions(self.ending(greedy.rows, greedy))
        return self.problem.actions(greedy.improve(self.problem.rows(policy), tie=4 * self.rounding(greedy)))

    def ending(self, rows: Indices, greedy: Backup) -> Indices:
        return rows

    def error_bound(self, V: Floats, greedy: Backup) -> float:
        change = greedy.change.largest
        return change + contraction_bound(self.gamma, change, self.rounding(greedy))

    def rounding(self, greedy: Backup) -> float:
        return backup_rounding(self.problem.model, self.problem.reward_size, greedy.change)


class _Undiscounted(_Discounted):
    """What changes at gamma = 1, where a policy may go on for ever."""

    def __init__(self, problem: Problem, gamma: float, progress: Progress) -> None:
        super().__init__(problem, gamma, progress)
        self.rests, self.limit = resting_rows(problem.model), _optimum(problem, gamma, 1e-7, progress)

    def first_policy(self) -> Indices:
        return self.problem.actions(finite_rows(self.problem.model, self.rests))

    def evaluate(self, policy: np.ndarray, guess: Floats) -> Floats:
        chain, sizes = self.problem.follow(policy)
        return exact_values(chain, 1.0, sizes, self.progress, guess=guess).V

    def improve(self, policy: np.ndarray, greedy: Backup) -> Indices:
        # Resting for ever beats ending at a loss, though one step of it only ties.
        losing = (self.rests >= 0) & (greedy.V[:-1] < -4 * self.rounding(greedy))
        return np.where(losing, self.problem.actions(self.rests), super().improve(policy, greedy))

    def ending(self, rows: Indices, greedy: Backup) -> Indices:
        ties = near_best(self.problem, greedy, 4 * self.rounding(greedy))
        return prefer_ending(self.problem.model, rows, ties.ravel())

    def error_bound(self, V: Floats, greedy: Backup) -> float:
        return self.limit.distance(V)


def _optimum(problem: Problem, gamma: float, tol: float, progress: Progress) -> Limit:
    best = closest_solution(problem, gamma, tol, progress)
    return Limit(best.V, best.error_bound)


def _solution(
    problem: Problem,
    gamma: float,
    V: Floats,
    greedy: Backup,
    rows: Indices,
    bound: float,
    iterations: int,
    converged: bool,
    history: list[Step],
) -> Solution:
    """`V` as it stands, with the action values that it implies."""
    slack = bound + backup_rounding(problem.model, problem.reward_size, greedy.change)
    return Solution(
        problem.mdp,
        gamma,
        V[:-1],
        problem.table(greedy.Q),
        float(bound),
        iterations,
        converged,
        history=history or None,
        policy=problem.actions(rows),
        optimal_actions=near_best(problem, greedy, 2 * slack),
    )
