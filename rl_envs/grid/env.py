"""Any grid map as an environment."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any

from rl_envs.env import MDPEnv
from rl_envs.grid.layout import Layout, open_grid, read_grid
from rl_envs.grid.model import Grid, cells_around

if TYPE_CHECKING:
    from PIL.Image import Image

FOUR_BY_THREE = """
    . . . +
    . # . -
    S . . .
"""


class GridWorldEnv(MDPEnv):
    """A map (`layout`), an open grid (`size`), or by default Russell and Norvig's 4x3 world.

    `slip`, `step_reward` and `exits_pay` override the map's own. Where neither sets them they are 0.2, -0.04
    and "entering".
    `grid` holds the shape, walls, exits and the rest.
    """

    def __init__(
        self,
        layout: Layout | None = None,
        slip: float | None = None,
        step_reward: float | None = None,
        size: int | Sequence[int] | None = None,
        exits_pay: str | None = None,
        **options: Any,
    ) -> None:
        if layout is not None and size is not None:
            raise ValueError("Give a layout or a size, not both.")
        grid = read_grid(FOUR_BY_THREE if layout is None else layout) if size is None else open_grid(size)
        given: dict[str, Any] = {"slip": slip, "step_reward": step_reward, "exits_pay": exits_pay}
        self.grid = replace(grid, **{name: value for name, value in given.items() if value is not None})
        super().__init__(self.grid.to_mdp(), **options)

    def draw_text(self, state: int) -> str:
        return text_picture(self.grid, state, self._caption(state))

    def draw_image(self, state: int) -> "Image":
        from rl_envs.grid import picture

        return picture.image(self.grid, state, self._caption(state))


def text_picture(grid: Grid, state: int, caption: str) -> str:
    row, column = divmod(state, grid.shape[1])
    rows, columns = cells_around(grid, state)
    kinds = grid.kinds[rows.start : rows.stop, columns.start : columns.stop].tolist()
    table = [[grid.symbols[kind] for kind in line] for line in kinds]
    if row in rows:  # the end is no cell
        table[row - rows.start][column - columns.start] = "@"
    if is_windy := bool(grid.wind.any()):
        table.append([str(strength) for strength in grid.wind[columns].tolist()])
    lines = list(map(" ".join, table))
    if max(map(len, lines)) >= 2 * len(columns):
        width = max(map(len, chain.from_iterable(table)))
        lines = [" ".join(symbol.rjust(width) for symbol in symbols) for symbols in table]
    return "\n".join(lines) + " wind" * is_windy + f"\n{caption}\n"
