"""Batch updating: the values at which an update comes to rest, if all episodes so far are presented again and again.

There its increments cancel:  Σ z [r + γ V(s') - V(s)] = 0,  z ← γλ z + x(s).  That is A V = b, solved at once.
"""

from typing import Any, ClassVar

import numpy as np
from stable_baselines3.common.policies import BasePolicy

from rl_agents.algorithms.linear_td import SolvingTD
from rl_agents.approximators.approximator import StateValues
from rl_agents.approximators.error import DivergenceError, td_error
from rl_agents.approximators.table import TabularPolicy
from rl_agents.compiling import cached_njit, notice_ctrl_c
from rl_agents.online.settings import fixed
from rl_agents.training.state import State

# Beside the numbers that were added up, anything smaller is their rounding.
_ROUNDING = 1e-11


def _a_beside_b(agent: Any) -> tuple[int, int]:
    return len(agent.weights), len(agent.weights) + 1


class BatchTD(SolvingTD):
    """After each episode, has the values that are exact for the frequencies of all the steps seen so far."""

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {"TabularPolicy": TabularPolicy}

    batch = State(_a_beside_b)
    episode = State(_a_beside_b, per_episode=True)
    z = State("weights", per_episode=True)
    _is_endless = State(dtype=bool)

    @staticmethod
    def rule(
        V: StateValues,
        s: int,
        r: float,
        s_next: int,
        v: float,
        target: float,
        gamma: float,
        lam: float,
        done: bool,
        batch: np.ndarray,
        episode: np.ndarray,
        z: np.ndarray,
        _is_endless: np.ndarray,
    ) -> float:
        V.function.visit(s, 0)
        z[s] += 1.0
        for i in range(len(z)):
            if z[i]:
                episode[i, s] += z[i]
                episode[i, s_next] -= z[i] * gamma
                episode[i, -1] += z[i] * r
                z[i] *= 0.0 if done else gamma * lam
        if done:
            notice_ctrl_c()
            _is_endless[...] = not add_and_solve(batch, episode, V.function.weights, V.function.visits)
        return td_error(target, v)

    def _check_what_was_learned(self) -> None:
        super()._check_what_was_learned()
        # Until `learn` is over, a later episode may yet find the way out.
        if self._is_endless and (self._environments is None or self._share_done() >= 1):
            raise DivergenceError(
                "The batch has no finite values: some states have earned rewards, but have never led to "
                "the end of an episode. Use gamma < 1, a longer time limit or more steps"
            )


class BatchMonteCarlo(BatchTD):
    """After each episode, has for each state the mean of all the returns that have followed it.

    Over whole episodes, TD(1)'s increments sum to those of every-visit Monte Carlo.
    """

    _fixed_settings = BatchTD._fixed_settings | fixed("it learns from whole returns; see BatchTD", lam=1)

    def __init__(self, policy: Any, env: Any, *args: Any, lam: float = 1.0, **kwargs: Any) -> None:
        super().__init__(policy, env, *args, lam=lam, **kwargs)


@cached_njit
def add_and_solve(batch: np.ndarray, rows: np.ndarray, V: np.ndarray, visits: np.ndarray) -> bool:
    """Add `rows` to the batch's [A | b], and solve it in their place. Say whether it has a finite solution.

    A value that it leaves open, or would make infinite, is kept.
    A's diagonal outweighs the rest of each row, so Gauss's elimination needs no exchanges.
    """
    n, largest_b, is_finite = len(batch), 0.0, True
    for i in range(n):
        for j in range(n + 1):
            batch[i, j] = rows[i, j] = batch[i, j] + rows[i, j]
        largest_b = max(largest_b, abs(rows[i, n]))
    for i in range(n):
        row = rows[i]
        if row[i] <= _ROUNDING * (1 + visits[i, 0]):  # never seen, or never seen to lead to an end
            is_finite &= abs(row[n]) <= _ROUNDING * n * largest_b
            row.fill(0.0)
            row[i], row[n] = 1.0, V[i, 0]
        for below in rows[i + 1 :]:
            if below[i]:
                factor = below[i] / row[i]
                for j in range(i, n + 1):
                    below[j] -= factor * row[j]
    for i in range(n - 1, -1, -1):
        total = rows[i, n]
        for j in range(i + 1, n):
            total -= rows[i, j] * V[j, 0]
        V[i, 0] = total / rows[i, i]
    return is_finite
