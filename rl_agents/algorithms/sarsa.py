"""SARSA:  Q(s, a) ← Q(s, a) + α [r + γ Q(s', a') - Q(s, a)]

The target is here. The loop is `run_online` in `online/loop.py`, and the step towards the target is `one_step` in
`online/backups.py`.
"""

import numpy as np

from rl_agents.online.agent import OnlineAgent


class SARSA(OnlineAgent):
    """Learns the action values of the policy that it follows, exploration included."""

    @staticmethod
    def target(r: float, gamma: float, q_next: np.ndarray, a_next: int) -> float:
        return r + gamma * q_next[a_next]
