"""Temporal-difference prediction:  V(s) ← V(s) + α [r + γ V(s') - V(s)]"""

import numpy as np
from numpy.typing import ArrayLike

from rl_agents.online.evaluating import EvaluatingAgent
from rl_agents.online.settings import fixed
from rl_envs.checks import number


class TD(EvaluatingAgent):
    """Learns the state values of `target_policy`, or of the uniform policy: TD(0), n-step TD or TD(λ)."""

    _fixed_settings = fixed("it follows the policy that it evaluates", epsilon=None, beta=None)

    @staticmethod
    def target(r: float, gamma: float, v_next: float) -> float:
        return r + gamma * v_next


def lambda_return(
    rewards: ArrayLike, next_values: ArrayLike, gamma: float, lam: float, terminated: bool = True
) -> np.ndarray:
    """The forward view of TD(λ) for each step t of one episode:  Gₜ = (1 - λ) Σₙ λⁿ⁻¹ Gₜ⁽ⁿ⁾.

    Step t earns `rewards[t]` and leads to a state worth `next_values[t]`. The last of those values counts
    only if the episode was cut short, not `terminated`.
    """
    gamma, lam = number("gamma", gamma, 0, 1), number("lam", lam, 0, 1)
    r, v_next = np.asarray(rewards, float), np.asarray(next_values, float)
    if r.ndim != 1 or r.shape != v_next.shape:
        raise ValueError(
            f"Each step needs one reward and one next value, but the shapes are {r.shape} and {v_next.shape}"
        )
    returns = np.zeros(len(r))
    for t in reversed(range(len(r))):
        if t == len(r) - 1:
            returns[t] = TD.target(r[t], 0.0 if terminated else gamma, v_next[t])
        else:
            returns[t] = TD.target(r[t], gamma, (1 - lam) * v_next[t] + lam * returns[t + 1])
    return returns
