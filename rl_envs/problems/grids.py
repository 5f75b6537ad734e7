"""The grid worlds of Sutton and Barto's Reinforcement Learning: An Introduction."""

from typing import Any

from rl_envs.grid.env import GridWorldEnv

JUMP_GRID = """
    . A . B .
    . . . . .
    . . S b .
    . . . . .
    . a . . .
    A: jump to a, reward 10
    B: jump to b, reward 5
    step_reward: 0
    bump_reward: -1
"""

CORNER_GRID = """
    0 . . .
    . . . .
    . . . .
    . . . 0
    .: start
    step_reward: -1
"""

WINDY_GRID = """
          . . . . . . . . . .
          . . . . . . . . . .
          . . . . . . . . . .
          S . . . . . . 0 . .
          . . . . . . . . . .
          . . . . . . . . . .
          . . . . . . . . . .
    wind: 0 0 0 1 1 1 2 2 1 0
    step_reward: -1
"""

CLIFF = """
    . . . . . . . . . . . .
    . . . . . . . . . . . .
    . . . . . . . . . . . .
    S C C C C C C C C C C 0
    step_reward: -1
"""


class _TextbookGridEnv(GridWorldEnv):
    layout: str

    def __init__(
        self,
        slip: float = 0.0,
        step_reward: float | None = None,
        exits_pay: str | None = None,
        **options: Any,
    ) -> None:
        super().__init__(self.layout, slip, step_reward, exits_pay=exits_pay, **options)


class JumpGridEnv(_TextbookGridEnv):
    """A 5x5 world without end: A and B pay 10 and 5 and jump away, and bumping the edge costs 1."""

    layout = JUMP_GRID


class CornerGridEnv(_TextbookGridEnv):
    """A 4x4 world with exits in two corners. Every move costs 1."""

    layout = CORNER_GRID


class WindyGridEnv(_TextbookGridEnv):
    """Reach the goal while the wind of the column being left pushes upward. Every move costs 1."""

    layout = WINDY_GRID


class CliffEnv(_TextbookGridEnv):
    """Walk along a cliff. A move costs 1; a fall costs 100 and returns to the start."""

    layout = CLIFF
