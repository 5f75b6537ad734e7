"""What a policy is compared with. The latest answers for an MDP are kept for as long as it lives."""

import dataclasses
import math
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from rl_agents.grading.look_alike import look_alike_optimum
from rl_agents.planning import ConvergenceError, UnboundedValueError, reachable_states, solve
from rl_agents.planning.arguments import checked_gamma, checked_tol
from rl_agents.planning.evaluation import mean_with_bound
from rl_agents.planning.optimal import closest
from rl_agents.planning.solvers.bellman import first_backup, largest
from rl_agents.planning.solvers.chains import FIVE_DIGITS
from rl_agents.planning.solvers.errors import unproven
from rl_agents.planning.solvers.model import prepare
from rl_envs import MDP

T = TypeVar("T")

CLEAR = 100
"""A difference is clear if it is this many times its error bound."""

_kept: WeakKeyDictionary[MDP, dict[str, tuple[Hashable, Any]]] = WeakKeyDictionary()


def keep(mdp: MDP, name: str, key: Hashable, compute: Callable[[], T]) -> T:
    kept = _kept.setdefault(mdp, {})
    if (latest := kept.get(name)) is None or latest[0] != key:
        latest = kept[name] = key, compute()
    return latest[1]


def acting_states(mdp: MDP) -> np.ndarray:
    """The mask of the states in which an agent can come to act."""
    return keep(mdp, "reachable", None, lambda: reachable_states(mdp) & ~mdp.terminal)


def usual_tol(mdp: MDP, share: float) -> float:
    """1e-6, or that `share` of the states' best rewards if they are tiny. A huge penalty does not loosen it."""
    best_reward = first_backup(prepare(mdp).model).change.largest or 1.0
    return min(max(best_reward * share, 1e-80), 1e-6)


class BestValue(NamedTuple):
    value: float
    bound: float
    states_look_alike: bool = False


class Optimum:
    def __init__(self, mdp: MDP, gamma: float, tol: float | None) -> None:
        self.mdp, self.gamma = mdp, checked_gamma(gamma)
        self._settings = self.gamma, tol if tol is None else checked_tol(tol)
        solution, self.tol = keep(mdp, "solution", self._settings, lambda: _solve(mdp, *self._settings))
        self.solution = dataclasses.replace(solution, mdp=mdp)
        self.reachable = acting_states(mdp)
        starts = mdp.start_states
        self.seeing_states = BestValue(
            *mean_with_bound(mdp.initial[starts], self.solution.V[starts], self.solution.error_bound)
        )

    def seeing_only(self, observations: np.ndarray) -> BestValue:
        """The optimum among the policies that act alike in states with the same number in `observations`."""
        key = self._settings, observations.tobytes()
        return keep(self.mdp, "look-alike", key, lambda: self._look_alike_optimum(observations))

    def cannot_tell_policies_apart(self) -> bool:
        """Whether choices matter somewhere, yet from the start the worst policy is as good as the best."""
        return keep(self.mdp, "apart", self._settings, self._hides_differences)

    def _look_alike_optimum(self, observations: np.ndarray) -> BestValue:
        # A model sees which actions are legal, too.
        states = np.flatnonzero(self.reachable & (self.mdp.legal.sum(axis=1) > 1))
        seen = np.column_stack([observations[states], self.mdp.legal[states]])
        _, look, counts = np.unique(seen, axis=0, return_inverse=True, return_counts=True)
        if not (shared := counts[look.ravel()] > 1).any():
            return self.seeing_states
        looks = np.full(self.mdp.n_states, -1)
        looks[states[shared]] = np.unique(look.ravel()[shared], return_inverse=True)[1]
        low, high = look_alike_optimum(self.solution, looks, self.tol)
        value, bound, _ = self.seeing_states
        if value - low <= self.tol:
            return BestValue(value, max(bound, value - low))
        return BestValue((low + high) / 2, (high - low) / 2, states_look_alike=True)

    def _hides_differences(self) -> bool:
        mdp, best, starts = self.mdp, self.solution, self.mdp.start_states
        value, bound, _ = self.seeing_states
        counted, size = self.reachable if self.gamma else starts, prepare(mdp).reward_size.largest
        if (best.optimal_actions == mdp.legal)[counted].all() and (bound <= size / 1000 or not size):
            return False
        worst_first_step = best.Q[starts].min(axis=1, initial=math.inf, where=mdp.legal[starts])
        if value - (mdp.initial[starts] * worst_first_step).sum() > CLEAR * bound:
            return False
        outcomes = mdp.offsets, mdp.probability, mdp.next_state, -mdp.reward, mdp.terminated
        losing = MDP(mdp.n_states, mdp.n_actions, *outcomes, initial=mdp.initial, legal=mdp.legal)
        try:
            return value + solve(losing, self.gamma, tol=self.tol).start_value <= CLEAR * bound
        except (UnboundedValueError, ConvergenceError):  # The worst policy is very bad indeed.
            return False


def _solve(mdp: MDP, gamma: float, tol: float | None) -> tuple[Any, float]:
    """The solution without its MDP, which could not die if this kept it, and the tolerance."""
    if tol is not None:
        solution = solve(mdp, gamma, tol=tol)
    else:
        tol = usual_tol(mdp, 1e-4)
        solution = closest(lambda tol: solve(mdp, gamma, tol=tol), tol)
        size = largest(solution.V)
        if solution.error_bound > max(tol, FIVE_DIGITS * size):
            raise unproven(solution.error_bound, tol)
        tol = max(tol, solution.error_bound, 1e-12 * size)
    for array in solution.V, solution.Q, solution.policy, solution.optimal_actions:
        array.setflags(write=False)  # later grades share them
    return dataclasses.replace(solution, mdp=None), tol  # type: ignore[arg-type]
