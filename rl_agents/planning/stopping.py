"""When the textbook's loops stop, how far they then are from the truth, and what they passed on the way."""

import math

import numpy as np

from rl_agents.planning.arguments import checked_count, checked_tol
from rl_agents.planning.operators import Bellman
from rl_agents.planning.optimal import closest_optimum
from rl_agents.planning.results import Iteration
from rl_agents.planning.solvers.bellman import Change, largest, row_maxima
from rl_agents.planning.solvers.bounds import TrueValues, backup_rounding, contraction_bound
from rl_agents.planning.solvers.endless import values_within
from rl_agents.planning.solvers.errors import (
    ConvergenceError,
    EndlessRewardError,
    UnboundedValueError,
    unproven,
)
from rl_agents.planning.solvers.model import Floats, RewardSize, SparseModel
from rl_agents.planning.solvers.progress import Progress
from rl_agents.planning.ties import rounding_of


class Run:
    def __init__(
        self, bellman: Bellman, max_iterations: int | None, history: bool, progress: Progress
    ) -> None:
        self._bellman, self._gamma = bellman, bellman.gamma
        self._max_iterations, self._keeps_history, self._progress = max_iterations, history, progress
        self.iterations, self.error_bound, self.converged = 0, math.inf, False
        self.history: list[Iteration] = []

    def _note(self, V: Floats, policy: np.ndarray | None, change: float) -> None:
        if self._keeps_history:
            self.history.append(
                Iteration(V, policy, change, self.error_bound, self._bellman.mdp, self._gamma)
            )
        self._progress.show("iteration {}, error at most {:.1e}", self.iterations, self.error_bound)

    def is_over(self) -> bool:
        return self.converged or self.iterations == self._max_iterations


class Sweeps(Run):
    """Stops sweeps once their error is proven to be within `tol`.

    They approach the optimum or, given a policy's chain and reward sizes, its values. At gamma = 1, and where
    rounding would hide the error, that is measured against values found in another way.
    """

    def __init__(
        self,
        bellman: Bellman,
        start: Floats,
        tol: float,
        max_iterations: int | None,
        history: bool,
        progress: Progress,
        policy: tuple[SparseModel, Floats] | None = None,
    ) -> None:
        super().__init__(bellman, checked_count(max_iterations, "max_iterations"), history, progress)
        self._tol, self._policy, gamma = checked_tol(tol), policy, self._gamma
        self._model = model = bellman.prepared.model if policy is None else policy[0]
        self._reward_size = bellman.prepared.reward_size if policy is None else RewardSize.of(*policy)
        self._truth = self._find_truth() if gamma == 1 else None
        self._small_change = self._tol * ((1 - gamma) / gamma or 1) if gamma else math.inf
        # The error may stand still while values cross the states, but no longer.
        self._patience = 100 + (model.n_states if gamma == 1 else 2 / (1 - gamma))
        self._least_bound, self._least_at = math.inf, 0
        self._note(start, None, math.inf)

    def record(self, V: Floats, change: Change) -> None:
        self.iterations += 1
        self._judge(V, change.largest, backup_rounding(self._model, self._reward_size, change.extent))
        self._note(V, None, change.largest)

    def _find_truth(self) -> TrueValues:
        try:
            return self._solve()
        except (ConvergenceError, EndlessRewardError, UnboundedValueError):
            if self._max_iterations is None:
                raise
            # A few sweeps can be asked of any model, with or without a limit that they approach.
            return TrueValues(np.zeros(self._model.n_states), math.inf)

    def _solve(self) -> TrueValues:
        tol = self._tol / 2
        if self._policy is None:
            return closest_optimum(self._bellman.prepared, self._gamma, self._progress, tol)
        chain, sizes = self._policy
        V, bounds, _ = values_within(tol, chain, self._gamma, sizes, self._progress)
        return TrueValues(V[:-1], bounds.max())

    def _judge(self, V: Floats, change: float, rounding: float) -> None:
        tol, must_converge = self._tol, self._max_iterations is None
        is_settled = change <= max(self._small_change, rounding)
        if self._truth is None and rounding > tol * (1 - self._gamma) / 2 and (is_settled or must_converge):
            self._truth = self._find_truth()
        bound = contraction_bound(self._gamma, change, rounding)
        if self._truth is not None:
            bound = min(bound, self._truth.distance(V))
            if self._truth.bound > tol and must_converge:
                raise unproven(self._truth.bound, tol)
        self.error_bound, self.converged = bound, bool(bound <= tol and is_settled)
        if bound < self._least_bound:
            self._least_bound, self._least_at = bound, self.iterations
        if (
            bound > tol
            and must_converge
            and (change == 0 or self.iterations > self._least_at + self._patience)
        ):
            raise self._stalled(V, rounding)

    def _stalled(self, V: Floats, rounding: float) -> ConvergenceError:
        if self._truth is None or self._gamma < 1 or self._least_bound < 1e6 * rounding:
            return unproven(self._least_bound, self._tol)
        state = int(np.argmax(abs(self._truth.V - V)))
        return ConvergenceError(
            f"At gamma = 1 these sweeps do not converge: state {state} stands at {V[state]:.6g} but is worth "
            f"{self._truth.V[state]:.6g}, as a cycle that adds up to nothing keeps any value that it is given. "
            "Use solve, policy_iteration or method='direct', or a gamma below 1."
        )


class Improvements(Run):
    """Stops policy iteration once a policy comes again."""

    def __init__(
        self, bellman: Bellman, max_iterations: int | None, history: bool, progress: Progress
    ) -> None:
        super().__init__(bellman, checked_count(max_iterations, "max_iterations", least=1), history, progress)
        self._truth = closest_optimum(bellman.prepared, 1.0, progress, 1e-7) if self._gamma == 1 else None
        self._seen, self._last = set[int](), np.zeros(bellman.mdp.n_states)

    def is_over_with(self, policy: np.ndarray) -> bool:
        # In exact arithmetic only the last policy comes twice; rounding could make ties take turns.
        self.converged = (key := hash(policy.tobytes())) in self._seen
        self._seen.add(key)
        return self.is_over()

    def record(self, policy: np.ndarray, V: Floats, Q: Floats) -> None:
        if self._truth is None:
            best = row_maxima(Q)
            gain, rounding = largest(best - V), rounding_of(self._bellman, V, best)
            self.error_bound = gain + contraction_bound(self._gamma, gain, rounding)
        else:
            self.error_bound = self._truth.distance(V)
        self.iterations += 1
        self._note(V, policy if policy.ndim == 1 else None, largest(V - self._last))
        self._last = V
