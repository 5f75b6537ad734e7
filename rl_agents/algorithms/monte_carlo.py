"""Monte Carlo:  Q(sₜ, aₜ) ← Q(sₜ, aₜ) + α [Gₜ - Q(sₜ, aₜ)],  Gₜ = rₜ₊₁ + γ rₜ₊₂ + … to the episode's end"""

from collections.abc import Callable
from typing import Any

import numpy as np

from rl_agents.online.backups import n_step
from rl_agents.online.evaluating import EvaluatingAgent
from rl_agents.online.importance import EveryReturn, FirstReturn, Ordinary, Weighted, weighted_returns
from rl_agents.online.trajectory import Trajectory
from rl_agents.online.window import EveryVisit, FirstVisit, Window
from rl_agents.schedules import PerVisit
from rl_agents.stepping.world import NEVER
from rl_agents.training.state import State
from rl_envs.checks import flags, one_of


class MonteCarlo(EvaluatingAgent):
    """Learns from whole episodes: the state values of `target_policy` or, without one, how to act.

    :param first_visit: whether only an episode's first visit to a table entry counts
    :param importance_sampling: "ordinary" or "weighted", for learning of a policy other than the one that acts.
        With a `behaviour_policy` the default is "weighted" on a table, and else "ordinary"
    """

    # Of each table entry's returns, under weighted importance sampling.
    mean_weight = State(lambda agent: agent.policy.weights.shape if agent.policy.is_table else ())

    def __init__(
        self,
        policy: Any,
        env: Any,
        *args: Any,
        first_visit: bool = False,
        importance_sampling: str | None = None,
        **kwargs: Any,
    ) -> None:
        self.first_visit, self.importance_sampling = first_visit, importance_sampling
        super().__init__(policy, env, *args, **kwargs)

    @staticmethod
    def target(r: float, gamma: float, expected_next: float) -> float:
        # `r` is the whole return, and `gamma` is 0, unless a time limit cut the episode short.
        return r + gamma * expected_next

    def _default_rule(self) -> Callable[..., float]:
        """`n_step` goes over a window that is longer than any episode."""
        return weighted_returns if self._is_off_policy() else n_step

    @classmethod
    def can_keep_traces(cls) -> bool:
        return False

    @property
    def evaluates_policy(self) -> bool:
        return self.target_policy is not None

    @property
    def learns_greedy_policy(self) -> bool:  # type: ignore[override]
        return self._is_off_policy() and not self.evaluates_policy

    def _is_off_policy(self) -> bool:
        is_asked_for = self.behaviour_policy is not None or self.importance_sampling is not None
        return is_asked_for and not self._own_rule()

    def _weighs_steps(self) -> bool:
        return self._is_off_policy() or super()._weighs_steps()

    def _check_settings(self) -> None:
        super()._check_settings()
        flags(self, "first_visit")
        if self._own_rule():
            self._refuse("its rule makes the whole update", importance_sampling=None)
        if self.evaluates_policy:
            self._refuse("it follows the policy that it evaluates", epsilon=None, beta=None)
        if self.importance_sampling is not None:
            one_of("importance_sampling", self.importance_sampling, ("ordinary", "weighted"))
        if self.evaluates_policy and self.behaviour_policy is None:
            self._refuse("without a behaviour_policy it follows target_policy", importance_sampling=None)

    def _exploration_setting(self) -> tuple[str, Any, float]:
        is_greedy = self.exploring_starts and self.epsilon is None and self.beta is None
        return ("epsilon", 0.0, 1.0) if is_greedy else super()._exploration_setting()

    def _default_learning_rate(self) -> Any:
        if self._is_off_policy() and self.evaluates_policy:
            return self.policy.default_learning_rate or PerVisit(1.0)
        # Whole returns are noisier than one-step targets and depend less on old values, so average more of them.
        return self.policy.default_learning_rate or PerVisit(0.8)

    def _kind_of_memory(self) -> str:
        if self._is_off_policy():
            return "off-policy episodes"
        has_other_visits = (
            isinstance(self.memory, Window) and isinstance(self.memory.visits, FirstVisit) != self.first_visit
        )
        return super()._kind_of_memory() + " of other visits" * has_other_visits

    def new_memory(self) -> Window | Trajectory:
        layout = self.n_envs, self.policy.encoder, self._n_outputs()
        if self._is_off_policy():
            self._inputs_of_default_rule()  # which may refuse
            return Trajectory.new(*layout)
        visits = (
            FirstVisit(self._count_by_entry(), np.zeros(1, np.int64)) if self.first_visit else EveryVisit()
        )
        return Window.new(*layout, NEVER, visits)

    def _inputs_of_default_rule(self) -> dict[str, Any]:
        if not self._is_off_policy():
            return {}
        if self.importance_sampling == "weighted" and not self.policy.is_table:
            raise ValueError('importance_sampling="weighted" adds up weights by entry, so it needs a table')
        is_weighted = self.importance_sampling != "ordinary" and self.policy.is_table
        return {
            "estimator": Weighted(self.mean_weight) if is_weighted else Ordinary(),
            "visits": FirstReturn(self._count_by_entry()) if self.first_visit else EveryReturn(),
        }

    def _count_by_entry(self) -> np.ndarray:
        if self.policy.encoder.shape:
            self._refuse("only a table can tell a first visit from a later one", first_visit=False)
        return np.zeros(self.policy.weights.shape, np.int64)
