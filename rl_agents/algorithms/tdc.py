"""TD with gradient correction:  w ← w + α ρ [δ x - γ x' (x · u)],  u ← u + β ρ [δ - x · u] x"""

from typing import Any

import numpy as np

from rl_agents.algorithms.linear_td import LinearTD
from rl_agents.approximators.approximator import StateValues
from rl_agents.approximators.error import td_error
from rl_agents.compiling.rules import Rule
from rl_agents.training.state import State
from rl_envs.checks import number


class TDC(LinearTD):
    """Descends the projected Bellman error, and so is stable off-policy, where TD with features may diverge.

    :param secondary_learning_rate: β, with which the second weights `u` learn to predict δ
    """

    u = State("weights")

    def __init__(
        self, policy: Any, env: Any, *args: Any, secondary_learning_rate: float | None = None, **kwargs: Any
    ) -> None:
        self.secondary_learning_rate = secondary_learning_rate
        super().__init__(policy, env, *args, **kwargs)

    @staticmethod
    def rule(
        V: StateValues,
        s: Any,
        s_next: Any,
        v: float,
        target: float,
        gamma: float,
        alpha: float,
        pi: float,
        b: float,
        u: np.ndarray,
        secondary_learning_rate: float,
    ) -> float:
        delta, expected_delta, rho = td_error(target, v), V.dot(s, u), pi / b
        V.ascend(s, alpha * rho * delta)
        V.ascend(s_next, -alpha * rho * gamma * expected_delta)
        V.add_features(s, u, secondary_learning_rate * rho * (delta - expected_delta))
        V.function.visit(s, 0)
        return delta

    def _check_settings(self) -> None:
        super()._check_settings()
        if self.secondary_learning_rate is not None:
            number("secondary_learning_rate", self.secondary_learning_rate, 0)

    def _needs_correction(self) -> bool:
        """Whether TD could diverge. It cannot on-policy, or on a table."""
        return self._weighs_steps() and not self.policy.is_table

    def _default_learning_rate(self) -> Any:
        return 0.05 * self._full_step() if self._needs_correction() else super()._default_learning_rate()

    def _rule_from(self, *args: Any, **given: Any) -> Rule:
        if self.secondary_learning_rate is None:
            # To correct the weights, `u` must keep up with them. Otherwise a large β only slows them.
            given["secondary_learning_rate"] = (0.1 if self._needs_correction() else 1e-5) * self._full_step()
        return super()._rule_from(*args, **given)
