"""Double Q-learning:  A(s, a) ← A(s, a) + α [r + γ B(s', argmaxₐ' A(s', a')) - A(s, a)],  or with A and B swapped"""

from typing import Any, ClassVar, NamedTuple

import numpy as np
from stable_baselines3.common.policies import BasePolicy

from rl_agents.approximators.table import Table, TabularPolicy
from rl_agents.compiling import jitable_methods, uniform
from rl_agents.networks.sharing import array_of
from rl_agents.online.agent import OnlineAgent
from rl_agents.online.loop import Learner, Step
from rl_agents.stepping.spaces import Numbering


@jitable_methods
class TablePair(NamedTuple):
    """Two tables. The agent acts on their mean."""

    tables: tuple[Table, Table]
    mean: np.ndarray

    def values(self, s: int) -> np.ndarray:
        for a in range(len(self.mean)):
            self.mean[a] = (self.tables[0].weights[s, a] + self.tables[1].weights[s, a]) / 2
        return self.mean


@jitable_methods
class CoinToss(NamedTuple):
    """A one-step backup of one of the two tables."""

    stateless: None = None

    def learn(self, learner: Learner, step: Step) -> float:
        first, second = learner.approximator.tables
        q, other = (first, second) if uniform(learner.stream) < 0.5 else (second, first)
        target = learner.target(q, other, step.r, step.gamma, step.successor)
        return q.move_toward(step.origin.x, step.origin.action, target, learner.rate())


class DoubleTabularPolicy(TabularPolicy):
    def table_shape(self, n_rows: int, n_outputs: int) -> tuple[int, ...]:
        return 2, n_rows, n_outputs

    def approximator(self, omega: float = 0.0) -> TablePair:
        weights, visits, _ = super().approximator()
        tables = Table(weights[0], visits[0], omega), Table(weights[1], visits[1], omega)
        return TablePair(tables, np.zeros(weights.shape[2]))

    def values(self, x: Any) -> np.ndarray:
        return self.weights.numpy()[:, x].mean(axis=0)

    def table(self, observations: Numbering) -> np.ndarray:
        mean = self.values(slice(None))
        mean.flags.writeable = False
        return mean


class DoubleQLearning(OnlineAgent):
    """One table picks the best next action and the other values it, so lucky estimates do not inflate the maximum."""

    policy: DoubleTabularPolicy
    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {"TabularPolicy": DoubleTabularPolicy}

    @staticmethod
    def target(r: float, gamma: float, q_next: np.ndarray, q_other_next: np.ndarray) -> float:
        return r + gamma * q_other_next[np.argmax(q_next)]

    @property
    def q_tables(self) -> np.ndarray:
        """Both tables, [2, observation, action]. `q_table` is their mean."""
        return array_of(self.policy.weights)

    def _check_settings(self) -> None:
        super()._check_settings()
        self._refuse("it is a one-step method; see QLearning", n_steps=1, lam=0)

    def _backup(self) -> CoinToss:
        return CoinToss()
