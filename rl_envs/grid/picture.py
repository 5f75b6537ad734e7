"""Grid worlds, put together from tiles that are each drawn once."""

from functools import lru_cache
from weakref import WeakKeyDictionary

from PIL import Image

from rl_envs.grid.model import Grid, cells_around
from rl_envs.rendering.canvas import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    PAPER,
    PURPLE,
    RED,
    SKY,
    WHITE,
    YELLOW,
    Canvas,
    captioned,
)

_WIND_HEIGHT = 32
# For each grid, the cells that were last in view and their picture.
_last_board: WeakKeyDictionary[Grid, tuple[tuple[range, range], Image.Image]] = WeakKeyDictionary()


def image(grid: Grid, state: int, caption: str) -> Image.Image:
    view = rows, columns = cells_around(grid, state)
    # Video encoders want sides that 16 divides.
    side = min(96, max(32, 768 // max(len(rows), len(columns)) // 16 * 16))
    margin = max(0, 320 - side * len(columns)) // 2
    shown, board = _last_board.get(grid, (None, None))
    if shown != view or board is None:
        board = _board(grid, rows, columns, side, margin)
        _last_board[grid] = view, board
    picture = captioned(board, caption)
    r, c = divmod(state, grid.shape[1])
    if r in rows:  # the end is no cell
        agent = _tile(side, *_appearance(grid, r, c), has_agent=True)
        picture.paste(agent, (margin + side * (c - columns.start), side * (r - rows.start)))
    return picture


def _board(grid: Grid, rows: range, columns: range, side: int, margin: int) -> Image.Image:
    size = 2 * margin + side * len(columns), side * len(rows) + _WIND_HEIGHT * bool(grid.wind.any())
    board, tiles = Image.new("RGB", size, PAPER), {}
    for c in columns:
        x = margin + side * (c - columns.start)
        for r, kind in zip(rows, grid.kinds[rows.start : rows.stop, c].tolist(), strict=True):
            if kind not in tiles:
                tiles[kind] = _tile(side, *_appearance(grid, r, c))
            board.paste(tiles[kind], (x, side * (r - rows.start)))
        if wind := int(grid.wind[c]):
            board.paste(_wind_sign(side, wind), (x, side * len(rows)))
    return board


@lru_cache(maxsize=2048)
def _tile(side: int, fill: str, ink: str, label: str, has_agent: bool = False) -> Image.Image:
    canvas, centre = Canvas(side, side), (side / 2, side / 2)
    canvas.rectangle((0, 0), (side - 0.5, side - 0.5), fill, GREY)
    if has_agent:
        canvas.ellipse(centre, (0.36 * side, 0.36 * side), ORANGE, INK)
    canvas.text(centre, label, side // 3, INK if has_agent else ink, 0.8 * side)
    return canvas.finish()


@lru_cache(maxsize=64)
def _wind_sign(side: int, wind: int) -> Image.Image:
    canvas, x, y, reach = Canvas(side, _WIND_HEIGHT), side / 2, _WIND_HEIGHT / 2, 11 if wind > 0 else -11
    canvas.arrow((x - 7, y + reach), (x - 7, y - reach), BLUE)
    canvas.text((x + 7, y), str(abs(wind)), 16, BLUE)
    return canvas.finish()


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
