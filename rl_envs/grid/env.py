"""Any grid map as an environment."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any

from rl_envs.env import MDPEnv
from rl_envs.grid.layout import Layout, open_grid, read_grid

if TYPE_CHECKING:
    from PIL.Image import Image

FOUR_BY_THREE = """
    . . . +
    . # . -
    S . . .
"""


class GridWorldEnv(MDPEnv):
    """A map (`layout`), an open grid (`size`), or by default Russell and Norvig's 4x3 world.

    `slip` and `step_reward` override the map's own; where neither sets them they are 0.2 and -0.04.
    `grid` holds the shape, walls, exits and the rest.
    """

    def __init__(
        self,
        layout: Layout | None = None,
        slip: float | None = None,
        step_reward: float | None = None,
        size: int | Sequence[int] | None = None,
        **options: Any,
    ) -> None:
        if layout is not None and size is not None:
            raise ValueError("Give a layout or a size, not both.")
        grid = read_grid(FOUR_BY_THREE if layout is None else layout) if size is None else open_grid(size)
        self.grid = replace(
            grid,
            slip=grid.slip if slip is None else slip,
            step_reward=grid.step_reward if step_reward is None else step_reward,
        )
        super().__init__(self.grid.to_mdp(), **options)

    def draw_text(self, state: int) -> str:
        grid, (row, column) = self.grid, divmod(state, self.grid.shape[1])
        rows, columns = grid.cells_around(state)
        table = grid.symbol_array[grid.kinds[rows.start : rows.stop, columns.start : columns.stop]].tolist()
        table[row - rows.start][column - columns.start] = "@"
        if grid.is_windy:
            table.append([str(strength) for strength in grid.wind[columns].tolist()])
        lines = list(map(" ".join, table))
        if max(map(len, lines)) >= 2 * len(columns):
            width = max(map(len, chain.from_iterable(table)))
            lines = [" ".join(symbol.rjust(width) for symbol in symbols) for symbols in table]
        return "\n".join(lines) + " wind" * grid.is_windy + f"\n{self._caption(state)}\n"

    def draw_image(self, state: int) -> "Image":
        from rl_envs.grid import picture

        return picture.image(self.grid, state, self._caption(state))
