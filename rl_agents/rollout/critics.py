"""Which of an approximator's outputs value a step. They follow the actor's."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from rl_agents.acting.distributions import Softmax
from rl_agents.acting.legal import action_at
from rl_agents.compiling import jitable_methods


class Critic(Protocol):
    @property
    def values_actions(self) -> bool: ...

    def column(self, action: Any) -> int:
        """The output that values a step with this action."""

    def state_value(self, value: float, outputs: np.ndarray, legal: np.ndarray) -> float:
        """V(s), given the step's `value` and all outputs."""


@jitable_methods
class StateCritic(NamedTuple):
    first_column: int
    values_actions: bool = False

    def column(self, action: Any) -> int:
        return self.first_column

    def state_value(self, value: float, outputs: np.ndarray, legal: np.ndarray) -> float:
        return value


@jitable_methods
class ActionCritic(NamedTuple):
    actor: Softmax
    values_actions: bool = True

    def column(self, action: int) -> int:
        return self.actor.n_outputs + action

    def state_value(self, value: float, outputs: np.ndarray, legal: np.ndarray) -> float:
        pi, v = self.actor.probabilities(outputs[: self.actor.n_outputs], legal), 0.0
        for k in range(len(pi)):
            v += pi[k] * outputs[self.column(action_at(k, legal))]
        return v
