"""Least-squares TD:  w = A⁻¹ b,  A = ε I + Σ z (x - γ x')ᵀ,  b = ε w₀ + Σ z r,  z ← ρ (γλ z + x)"""

from typing import Any

import numpy as np

from rl_agents.algorithms.linear_td import SolvingTD
from rl_agents.approximators.approximator import StateValues
from rl_agents.approximators.error import DivergenceError, td_error
from rl_agents.compiling import cached_njit, notice_ctrl_c
from rl_agents.online.loop import OnlineLearner
from rl_agents.stepping.encoding import Encoder
from rl_agents.training.state import State
from rl_envs.checks import number


class LSTD(SolvingTD):
    """After each step, has the weights at which linear TD(λ) would come to rest on all the steps so far.

    :param regularization: ε, which holds the weights near their first values until the steps outweigh it
    """

    A_inverse = State(lambda agent: (len(agent.weights), len(agent.weights)))
    z = State("weights", per_episode=True)
    _first_regularization = State()
    _scratch = State(lambda agent: (3, len(agent.weights)))

    def __init__(
        self, policy: Any, env: Any, *args: Any, regularization: float = 0.01, **kwargs: Any
    ) -> None:
        self.regularization = regularization
        super().__init__(policy, env, *args, **kwargs)

    @staticmethod
    def rule(
        V: StateValues,
        s: Any,
        s_next: Any,
        v: float,
        target: float,
        gamma: float,
        lam: float,
        pi: float,
        b: float,
        A_inverse: np.ndarray,
        z: np.ndarray,
        _scratch: np.ndarray,
    ) -> float:
        notice_ctrl_c()
        delta, rho = td_error(target, v), pi / b
        gain, difference = _scratch[0], _scratch[1]  # A⁻¹ z, and ρ (x - γ x')
        V.add_features(s, z, 1.0)
        difference.fill(0.0)
        V.add_features(s, difference, rho)
        V.add_features(s_next, difference, -rho * gamma)
        add_to_inverse(A_inverse, z, difference, gain, _scratch[2])
        for i in range(len(z)):
            V.function.weights[i, 0] += rho * delta * gain[i]  # which keeps w at A⁻¹ b
            z[i] *= rho * gamma * lam
        V.function.visit(s, 0)
        return delta

    def _check_settings(self) -> None:
        super()._check_settings()
        number("regularization", self.regularization, 1e-10, 1e100)

    def _build_policy(self) -> Encoder:
        encoder = super()._build_policy()
        np.fill_diagonal(self.A_inverse, 1 / self.regularization)
        self._first_regularization = self.regularization
        return encoder

    def _learner(self) -> OnlineLearner:
        learner = super()._learner()
        if self.regularization != self._first_regularization:
            raise ValueError(
                f"This LSTD's sums began with regularization={self._first_regularization}, "
                "which cannot be changed: make a new agent"
            )
        return learner


@cached_njit
def add_to_inverse(
    inverse: np.ndarray, z: np.ndarray, u: np.ndarray, gain: np.ndarray, row: np.ndarray
) -> None:
    """Turn A⁻¹ into (A + z uᵀ)⁻¹ by Sherman and Morrison's formula, and write the new A⁻¹ z to `gain`."""
    n, divisor = len(z), 1.0
    gain.fill(0.0)
    row.fill(0.0)
    first = 0
    while first < n:
        is_dense = z[first] != 0 and first + 8 <= n and z[first : first + 8].all()
        if is_dense:  # eight columns lie together in the processor's cache
            for j in range(n):
                for i in range(first, first + 8):
                    gain[j] += inverse[j, i] * z[i]
        elif z[first]:  # with tables and tiles, most entries are 0
            for j in range(n):
                gain[j] += inverse[j, first] * z[first]
        first += 8 if is_dense else 1
    for i in range(n):
        if u[i]:
            for j in range(n):
                row[j] += u[i] * inverse[i, j]
    for i in range(n):
        divisor += row[i] * z[i]
    if not abs(divisor) > 1e-12:
        raise DivergenceError("LSTD's matrix has no inverse after this step: give another regularization")
    for i in range(n):
        gain[i] /= divisor
        factor = gain[i]
        if factor:
            for j in range(n):
                inverse[i, j] -= factor * row[j]
