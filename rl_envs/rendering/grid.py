"""Grid worlds. A large grid shows the cells around the agent."""

from PIL.Image import Image

from rl_envs.grid.model import Grid
from rl_envs.mdp import MDP
from rl_envs.rendering.canvas import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    PURPLE,
    RED,
    SKY,
    WHITE,
    YELLOW,
    Canvas,
    caption,
    window_around,
)

_SHOWN = 32
_WIND_HEIGHT = 32


def text(grid: Grid, mdp: MDP, state: int, action: int | None) -> str:
    rows, columns = _view(grid, state)
    table = [
        ["@" if (r, c) == divmod(state, grid.shape[1]) else grid.symbols[grid.kinds[r, c]] for c in columns]
        for r in rows
    ]
    if grid.wind.any():
        table.append([*(str(grid.wind[c]) for c in columns), "wind"])
    width = max(len(symbol) for row in table for symbol in row[: len(columns)])
    lines = [" ".join(symbol.rjust(width) for symbol in row) for row in table]
    return "\n".join([*lines, caption(mdp, state, action), ""])


def image(grid: Grid, mdp: MDP, state: int, action: int | None) -> Image:
    rows, columns = _view(grid, state)
    # Video encoders want sides that 16 divides.
    side = min(96, max(32, 768 // max(len(rows), len(columns)) // 16 * 16))
    canvas = Canvas(max(320, side * len(columns)), side * len(rows) + _WIND_HEIGHT * bool(grid.wind.any()))
    margin = (canvas.width - side * len(columns)) / 2
    for c in columns:
        x = margin + side * (c - columns.start + 0.5)
        for r in rows:
            y = side * (r - rows.start + 0.5)
            fill, ink, label = _appearance(grid, r, c)
            canvas.rectangle((x - side / 2, y - side / 2), (x + side / 2, y + side / 2), fill, GREY)
            if (r, c) == divmod(state, grid.shape[1]):
                canvas.ellipse((x, y), (0.36 * side, 0.36 * side), ORANGE, INK)
                ink = INK
            if label:
                canvas.text((x, y), label, side // 3, ink, 0.8 * side)
        if wind := int(grid.wind[c]):
            y, reach = canvas.height - _WIND_HEIGHT / 2, 11 if wind > 0 else -11
            canvas.arrow((x - 7, y + reach), (x - 7, y - reach), BLUE)
            canvas.text((x + 7, y), str(abs(wind)), 16, BLUE)
    return canvas.finish(caption(mdp, state, action))


def _view(grid: Grid, state: int) -> tuple[range, range]:
    height, width = grid.shape
    return window_around(state // width, _SHOWN, height), window_around(state % width, _SHOWN, width)


def _appearance(grid: Grid, r: int, c: int) -> tuple[str, str, str]:
    """A cell's fill, the colour of its label, and the label."""
    symbol, reward = grid.symbols[grid.kinds[r, c]], grid.rewards[r, c]
    amount = f"{reward:+g}" if reward else ""
    if grid.walls[r, c]:
        return "#52606D", WHITE, ""
    if grid.cliffs[r, c]:
        return INK, WHITE, amount
    if grid.exits[r, c]:
        return (RED if reward < 0 else BLUE if reward > 0 else SKY), WHITE, amount or "exit"
    if grid.jumps[r, c] >= 0:
        return PURPLE, INK, f"{symbol} {amount}".strip()
    if reward:
        return YELLOW, INK, amount
    return WHITE, INK, "" if symbol in (".", "F", "f") else symbol
