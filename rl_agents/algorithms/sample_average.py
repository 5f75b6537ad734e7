"""Sample averages:  Q(a) ← Q(a) + [r - Q(a)] / N(a)"""

from typing import Any, ClassVar

from stable_baselines3.common.policies import BasePolicy

from rl_agents.approximators.table import Table, TabularPolicy
from rl_agents.online.agent import OnlineAgent
from rl_agents.online.settings import fixed
from rl_agents.schedules import PerVisit


class SampleAverage(OnlineAgent):
    """Averages each arm's rewards, and explores by ε or β. A constant `learning_rate` follows arms that drift.

    Like all bandit agents, it sees a separate bandit in each observation, and cares only for the next reward.
    """

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {"TabularPolicy": TabularPolicy}
    _fixed_settings = fixed("a bandit agent does not look beyond the next reward; see QLearning", gamma=0)
    _fixed_settings |= fixed("each pull is an episode, so all would be random", exploring_starts=False)

    def __init__(
        self, policy: Any, env: Any, learning_rate: Any = None, gamma: float = 0.0, **kwargs: Any
    ) -> None:
        super().__init__(policy, env, learning_rate, gamma, **kwargs)

    @staticmethod
    def rule(Q: Table, s: int, a: int, r: float, alpha: float) -> float:
        return Q.move_toward(s, a, r, alpha)

    def _default_learning_rate(self) -> float | PerVisit:
        return PerVisit(1)
