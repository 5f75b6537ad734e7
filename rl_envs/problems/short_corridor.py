"""Sutton and Barto's short corridor, where the best policy that an agent can follow is random."""

from typing import Any

from rl_envs.env import MDPEnv
from rl_envs.mdp import MDP
from rl_envs.readers.assembly import Outcomes, assemble

# Where right and left lead: the second cell swaps them.
MOVES = [[1, 0], [0, 2], [3, 1]]


class ShortCorridorEnv(MDPEnv):
    """Three cells that look the same, then the goal. Every move costs 1."""

    def __init__(self, **options: Any) -> None:
        mdp = MDP(
            **assemble(Outcomes.of([[0], [1], [2]], [0, 1], 1.0, MOVES, -1.0), (4, 2), [3]),
            initial=0,
            observation=[0, 0, 0, 0],
            state_names=["start", "swapped", "last", "goal"],
            action_names=["right", "left"],
        )
        super().__init__(mdp, **options)

    def default_time_limit(self) -> int:
        # Nearly deterministic policies take about 80 steps, and cutting those short would flatter them.
        return 1000
