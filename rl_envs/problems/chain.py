"""A chain with one reward at its end, to watch value propagate."""

from typing import Any

import numpy as np

from rl_envs.checks import whole_number
from rl_envs.env import MDPEnv
from rl_envs.mdp import MDP


class ChainEnv(MDPEnv):
    """States 0 to `length - 1` and the absorbing end. The one action moves on; the last move pays 1."""

    def __init__(self, length: int = 10, **options: Any) -> None:
        end = whole_number("length", length, 1, 10_000_000)
        s = np.arange(end + 1)
        outcomes = (np.ones(end + 1), np.minimum(s + 1, end), s == end - 1, s >= end - 1)
        mdp = MDP(end + 1, 1, np.arange(end + 2), *outcomes, initial=0, action_names=["forward"])
        super().__init__(mdp, **options)
