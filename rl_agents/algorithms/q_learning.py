"""Q-learning:  Q(s, a) ← Q(s, a) + α [r + γ maxₐ' Q(s', a') - Q(s, a)]"""

import numpy as np

from rl_agents.online.agent import OnlineAgent


class QLearning(OnlineAgent):
    """Learns the optimal action values, however it explores. With `lam`, this is Watkins's Q(λ)."""

    learns_greedy_policy = True

    @staticmethod
    def target(r: float, gamma: float, q_next: np.ndarray) -> float:
        return r + gamma * max(q_next)
