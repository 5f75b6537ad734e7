"""Expected SARSA:  Q(s, a) ← Q(s, a) + α [r + γ Σₐ' π(a' | s') Q(s', a') - Q(s, a)]"""

import numpy as np

from rl_agents.online.agent import OnlineAgent
from rl_agents.online.inputs import mean_under


class ExpectedSARSA(OnlineAgent):
    """SARSA without the noise of sampling the next action."""

    @staticmethod
    def target(r: float, gamma: float, q_next: np.ndarray, pi_next: np.ndarray) -> float:
        return r + gamma * mean_under(pi_next, q_next)
