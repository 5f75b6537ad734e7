"""Emphatic TD:  w ← w + α M ρ δ x,  where the emphasis is  Mₜ = γ ρₜ₋₁ Mₜ₋₁ + I(sₜ)"""

import math
from typing import Any

import numpy as np

from rl_agents.algorithms.linear_td import LinearTD
from rl_agents.approximators.approximator import StateValues
from rl_agents.compiling.rules import Rule
from rl_agents.training.state import State

_MOST_INTERESTS = 2**20


def _n_interests(agent: Any) -> int:
    observations = agent._interface.observations
    return observations.n if observations and observations.n <= _MOST_INTERESTS else 1


class EmphaticTD(LinearTD):
    """Weighs each update by how much the states of interest rely on it, which makes it stable off-policy.

    `interest` may be written to. It has an entry for each observation where they can be listed, and else one for all.
    """

    _moves_toward_targets = False  # the interest scales its steps

    interest = State(_n_interests, initial=1.0)
    inherited = State(per_episode=True)  # γ ρ M of the step before

    @staticmethod
    def rule(
        V: StateValues,
        s: Any,
        observation: int,
        target: float,
        gamma: float,
        alpha: float,
        pi: float,
        b: float,
        interest: np.ndarray,
        inherited: Any,
        largest_step: float,
    ) -> float:
        own_interest = interest[observation if len(interest) > 1 else 0]
        if own_interest < 0:
            raise ValueError("EmphaticTD's interest must not be negative")
        emphasis, rho = inherited + own_interest, pi / b
        inherited[...] = gamma * rho * emphasis
        return V.move_toward(s, target, min(alpha * emphasis, largest_step) * rho)

    def _default_learning_rate(self) -> float:
        # The emphasis averages up to 1 / (1 - γ).
        return 0.1 * max(1 - self.gamma, 0.01) * self._full_step()

    def _rule_from(self, *args: Any, **given: Any) -> Rule:
        # Off-policy the emphasis has no limit, and a default step must not overshoot.
        largest_step = self._full_step() if self._rate_setting() is None else math.inf
        return super()._rule_from(*args, largest_step=largest_step, **given)
