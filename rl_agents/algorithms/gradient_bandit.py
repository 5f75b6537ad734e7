"""The gradient bandit:  H(a) ← H(a) + α (r - r̄) [1(a = A) - π(a)],  π = softmax(H)"""

from typing import Any

import numpy as np

from rl_agents.acting.guides import total
from rl_agents.acting.softmax import softmax
from rl_agents.algorithms.sample_average import SampleAverage
from rl_agents.approximators.error import td_error
from rl_agents.approximators.table import Table
from rl_agents.online.settings import fixed
from rl_agents.stepping.world import View
from rl_agents.training.state import State
from rl_envs.checks import flags


class GradientBandit(SampleAverage):
    """Learns preferences for the arms, not their values: `q_table` holds H.

    :param baseline: whether a reward is compared with r̄, the average of all so far, or else with 0
    """

    _fixed_settings = SampleAverage._fixed_settings | fixed(
        "it acts by the softmax of its preferences", epsilon=None, beta=None, initial_value=0
    )
    _moves_toward_targets = False

    average_reward = State(lambda agent: len(agent.weights))

    def __init__(self, policy: Any, env: Any, *args: Any, baseline: bool = True, **kwargs: Any) -> None:
        self.baseline = baseline
        super().__init__(policy, env, *args, **kwargs)

    @staticmethod
    def rule(  # type: ignore[override]
        Q: Table, s: int, a: int, r: float, q: np.ndarray, alpha: float, baseline: bool, average_reward: Any
    ) -> float:
        Q.visit(s, a)
        average_reward[s] += (r - average_reward[s]) / total(Q.visits[s])
        advantage, pi = td_error(r, average_reward[s] if baseline else 0.0), softmax(q, 1.0, q)
        for arm in range(len(pi)):
            Q.ascend(s, arm, alpha * advantage * ((1.0 if arm == a else 0.0) - pi[arm]))
        return advantage

    @property  # type: ignore[misc]
    def v_table(self) -> np.ndarray:
        """The average reward so far in each observation."""
        return self.average_reward

    @property
    def action_values(self) -> Any:
        raise AttributeError("GradientBandit learns no action values: its preferences are in q_table")

    def _state_values(self, view: View) -> np.ndarray:
        return self.average_reward[view.x]

    def _note_on_update(self) -> str:
        return f"δ is {'r − r̄' if self.baseline else 'r'}, and the preference moves by α δ (1 − π)"

    def _check_settings(self) -> None:
        super()._check_settings()
        flags(self, "baseline")

    def _exploration_setting(self) -> tuple[str, Any, float]:
        return "beta", 1.0, np.inf

    def _default_learning_rate(self) -> float:
        return 0.1
