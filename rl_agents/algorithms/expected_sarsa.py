"""Expected SARSA:  Q(s, a) ← Q(s, a) + α [r + γ Σₐ' π(a' | s') Q(s', a') - Q(s, a)]"""

import numpy as np

from rl_agents.online.agent import OnlineAgent


class ExpectedSARSA(OnlineAgent):
    """SARSA without the noise of sampling the next action."""

    @staticmethod
    def target(r: float, gamma: float, q_next: np.ndarray, pi_next: np.ndarray) -> float:
        expected = 0.0
        for a in range(len(q_next)):
            expected += pi_next[a] * q_next[a]
        return r + gamma * expected
