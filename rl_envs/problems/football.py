"""A drive down a football field: take the field goal, or go on for the touchdown?"""

from typing import TYPE_CHECKING, Any

from rl_envs.checks import number, whole_number
from rl_envs.env import MDPEnv
from rl_envs.mdp import MDP
from rl_envs.readers.assembly import Outcomes, assemble

if TYPE_CHECKING:
    from PIL.Image import Image

SAFETY, FIELD_GOAL, TOUCHDOWN = 0, 5, 6
POINTS = {SAFETY: -2.0, FIELD_GOAL: 3.0, TOUCHDOWN: 7.0}
STATE_NAMES = ("safety", "1", "2", "3", "4", "field goal", "touchdown")
ACTION_NAMES = ("right", "left", "up", "stay")
# Where right, left, up and stay lead.
MOVES = {1: (2, SAFETY, 1, 1), 2: (3, 1, 2, 2), 3: (4, 2, 3, 3), 4: (TOUCHDOWN, 3, FIELD_GOAL, 4)}
_FIELD = """\
                              | {5} | field goal +3
                              +--+--+
+--------+-----+-----+-----+-----+-----+-----------+
| safety |     |     |     |           | touchdown |
|  {0}   | {1} | {2} | {3} |    {4}    |    {6}    |
|   -2   |     |     |     |           |    +7     |
+--------+-----+-----+-----+-----------+-----------+
"""


class FootballEnv(MDPEnv):
    """States 0-1-2-3-4-6 in a row, and 5 above 4. With chance `slip` a play is thrown back one state."""

    def __init__(self, start: int = 3, slip: float = 0.0, **options: Any) -> None:
        start, slip = whole_number("start", start, 1, 4), number("slip", slip, 0, 1)
        plays = [
            (s, a, p, next_state, POINTS.get(next_state, 0.0))
            for s, targets in MOVES.items()
            for a, target in enumerate(targets)
            for p, next_state in ((1 - slip, target), (slip, s - 1))
            if p > 0
        ]
        arrays = assemble(Outcomes.of(*zip(*plays, strict=True)), (7, 4), list(POINTS))
        mdp = MDP(**arrays, initial=start, state_names=STATE_NAMES, action_names=ACTION_NAMES)
        super().__init__(mdp, **options)

    def draw_text(self, state: int) -> str:
        spots = [f"({s})" if s == state else f" {s} " for s in range(self.mdp.n_states)]
        return f"{_FIELD.format(*spots)}{self._caption(state)}\n"

    def draw_image(self, state: int) -> "Image":
        from rl_envs.problems import football_picture

        return football_picture.image(state, tuple(POINTS.items()), self._caption(state))
