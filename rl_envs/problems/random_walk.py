"""Sutton and Barto's random walk, for comparing ways to predict."""

from typing import Any

import numpy as np

from rl_envs.checks import number, whole_number
from rl_envs.env import MDPEnv
from rl_envs.mdp import MDP
from rl_envs.readers.assembly import Outcomes, assemble


class RandomWalkEnv(MDPEnv):
    """States 1 to `n_states` between two ends. The one action steps left or right; the right end pays 1."""

    def __init__(self, n_states: int = 5, left_reward: float = 0.0, **options: Any) -> None:
        end = whole_number("n_states", n_states, 1, 10_000_000) + 1
        s = np.arange(1, end).repeat(2)
        next_state = s + np.tile([-1, 1], end - 1)
        reward = (next_state == end) + number("left_reward", left_reward) * (next_state == 0)
        steps = Outcomes.of(s, 0, 0.5, next_state, reward)
        mdp = MDP(**assemble(steps, (end + 1, 1), [0, end]), initial=end // 2, action_names=["walk"])
        super().__init__(mdp, **options)

    def default_time_limit(self) -> int:
        # A walk takes about a quarter of the squared length.
        return 10 * self.mdp.n_states**2
