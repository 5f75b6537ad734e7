"""The actor's distribution over actions, given the first outputs of its approximator."""

import math
from typing import Any, NamedTuple

import numpy as np

from rl_agents.acting.legal import action_at, legal_values, position_of
from rl_agents.acting.softmax import sample, softmax
from rl_agents.compiling import jitable_methods, uniform


@jitable_methods
class Softmax(NamedTuple):
    """π(a) ∝ exp(outputs[a]) over the legal actions."""

    n_outputs: int
    scratch: np.ndarray  # [2, n_outputs]

    def probabilities(self, outputs: np.ndarray, legal: np.ndarray) -> np.ndarray:
        return softmax(legal_values(outputs[: self.n_outputs], legal, self.scratch[0]), 1.0, self.scratch[1])

    def draw(self, outputs: np.ndarray, log_std: Any, legal: np.ndarray, stream: Any) -> int:
        return action_at(sample(self.probabilities(outputs, legal), uniform(stream)), legal)

    def differentiate(
        self,
        outputs: np.ndarray,
        log_std: Any,
        legal: np.ndarray,
        action: int,
        weight: float,
        entropy_weight: float,
        gradient: np.ndarray,
        log_std_gradient: np.ndarray,
    ) -> float:
        """Add ∇[weight log π(action) + entropy_weight H] to the gradients, and return the entropy H."""
        pi, taken = self.probabilities(outputs, legal), position_of(action, legal)
        log_pi, entropy = self.scratch[0], 0.0
        for k in range(len(pi)):
            log_pi[k] = math.log(pi[k]) if pi[k] > 0 else 0.0
            entropy -= pi[k] * log_pi[k]
        for k in range(len(pi)):
            score = (1.0 if k == taken else 0.0) - pi[k]
            gradient[action_at(k, legal)] += weight * score - entropy_weight * pi[k] * (log_pi[k] + entropy)
        return entropy

    def number(self, action: int) -> int:
        return action


@jitable_methods
class Gaussian(NamedTuple):
    """Independent normal components around the outputs, whose spread does not depend on the state."""

    n_outputs: int
    action: np.ndarray  # scratch

    def draw(self, outputs: np.ndarray, log_std: Any, legal: np.ndarray, stream: Any) -> np.ndarray:
        for k in range(self.n_outputs):
            # Box and Muller's transform of two uniform numbers.
            z = math.sqrt(-2 * math.log(1 - uniform(stream))) * math.cos(2 * math.pi * uniform(stream))
            self.action[k] = outputs[k] + math.exp(log_std[k]) * z
        return self.action

    def differentiate(
        self,
        outputs: np.ndarray,
        log_std: Any,
        legal: np.ndarray,
        action: np.ndarray,
        weight: float,
        entropy_weight: float,
        gradient: np.ndarray,
        log_std_gradient: np.ndarray,
    ) -> float:
        entropy = 0.0
        for k in range(self.n_outputs):
            sigma = math.exp(log_std[k])
            z = (action[k] - outputs[k]) / sigma
            gradient[k] += weight * z / sigma
            log_std_gradient[k] += weight * (z * z - 1) + entropy_weight
            entropy += log_std[k] + 0.5 * math.log(2 * math.pi * math.e)
        return entropy

    def number(self, action: np.ndarray) -> int:
        return 0  # only a critic of states serves continuous actions
