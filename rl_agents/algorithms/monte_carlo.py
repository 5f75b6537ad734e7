"""Monte Carlo:  Q(sₜ, aₜ) ← Q(sₜ, aₜ) + α [Gₜ - Q(sₜ, aₜ)],  Gₜ = rₜ₊₁ + γ rₜ₊₂ + … to the episode's end"""

from typing import Any

import numpy as np

from rl_agents.online.backups import n_step
from rl_agents.online.evaluating import EvaluatingAgent
from rl_agents.online.window import EveryVisit, FirstVisit, Window
from rl_agents.schedules import PerVisit
from rl_agents.stepping.world import NEVER
from rl_envs.checks import flags


class MonteCarlo(EvaluatingAgent):
    """Learns from whole episodes: the state values of `target_policy` or, without one, how to act.

    :param first_visit: whether only an episode's first visit to a table entry counts
    """

    def __init__(self, policy: Any, env: Any, *args: Any, first_visit: bool = False, **kwargs: Any) -> None:
        self.first_visit = first_visit
        super().__init__(policy, env, *args, **kwargs)

    rule = staticmethod(n_step)  # over a window that is longer than any episode

    @staticmethod
    def target(r: float, gamma: float, q_next: np.ndarray) -> float:
        # `r` is the whole return, and `gamma` is 0, unless a time limit cut the episode short.
        return r + gamma * max(q_next)

    @property
    def evaluates_policy(self) -> bool:
        return self.target_policy is not None

    def _check_settings(self) -> None:
        super()._check_settings()
        flags(self, "first_visit")

    def _default_learning_rate(self) -> Any:
        # Whole returns are noisier than one-step targets and depend less on old values, so average more of them.
        return self.policy.default_learning_rate or PerVisit(0.8)

    def _kind_of_memory(self) -> str:
        has_other_visits = (
            self.memory is not None and isinstance(self.memory.visits, FirstVisit) != self.first_visit
        )
        return super()._kind_of_memory() + " of other visits" * has_other_visits

    def new_memory(self) -> Window:
        visits: EveryVisit | FirstVisit = EveryVisit()
        if self.policy.encoder.shape:
            self._refuse("only a table can tell a first visit from a later one", first_visit=False)
        elif self.first_visit:
            visits = FirstVisit(np.zeros(self.policy.weights.shape, np.int64), np.zeros(1, np.int64))
        return Window.new(self.n_envs, self.policy.encoder, self._n_outputs(), NEVER, visits)
