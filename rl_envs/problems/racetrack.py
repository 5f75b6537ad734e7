"""Sutton and Barto's racetrack: take a right turn as fast as can be, without leaving the track."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import numpy as np

from rl_envs.checks import number, whole_number
from rl_envs.coordinates import labelled
from rl_envs.env import MDPEnv
from rl_envs.grid.env import text_picture
from rl_envs.grid.layout import Layout, read_grid
from rl_envs.grid.legend import BUILT_IN, Cell, Legend
from rl_envs.grid.model import Grid
from rl_envs.mdp import MDP
from rl_envs.readers.assembly import Outcomes, assemble, check_size

if TYPE_CHECKING:
    from PIL.Image import Image

# From the top: the first and last column of the track, and for how many rows they hold.
TRACKS = {
    "narrow": [(3, 16, 1), (2, 16, 2), (1, 16, 1), (0, 16, 2), (0, 9, 1), (0, 8, 7), (1, 8, 8), (2, 8, 7), (3, 8, 3)],
    "wide": [
        *[(16, 31, 1), (13, 31, 1), (12, 31, 1), (11, 31, 4), (12, 31, 1), (13, 31, 1)],
        *[(14, 29, 1), (14, 26, 1), (14, 25, 1), (14, 23, 1)],
        *[(left, 22, 1) for left in range(14, 0, -1)],
        (0, 22, 3),
    ],
}  # fmt: skip
ACCELERATIONS = np.array([(up, right) for up in (-1, 0, 1) for right in (-1, 0, 1)])
_CRASH, _FINISH = -1, -2
_MOST_STATES = 500_000


class RacetrackEnv(MDPEnv):
    """The state is the car's row, column and speeds up and to the right. An action changes each by -1, 0 or +1.

    With chance `slip` it changes neither. Every move costs 1, and a crash returns to the start line, at rest.
    """

    def __init__(
        self, layout: Layout = "narrow", slip: float = 0.1, max_speed: int = 4, **options: Any
    ) -> None:
        slip, n_speeds = number("slip", slip, 0, 1), whole_number("max_speed", max_speed, 1, 20) + 1
        is_ours = isinstance(layout, str) and layout in TRACKS
        self.track = read_grid(_drawn(TRACKS[str(layout)]) if is_ours else layout, _TrackLegend())
        if not self.track.exits.any():
            raise ValueError("The track has no finish: mark its cells F.")
        super().__init__(_race(self.track, slip, n_speeds), **options)
        _check_finish_is_ahead(self.track)

    def draw_text(self, state: int) -> str:
        return text_picture(self.track, self._cell(state), self._caption(state))

    def draw_image(self, state: int) -> "Image":
        from rl_envs.grid import picture

        return picture.image(self.track, self._cell(state), self._caption(state))

    def _cell(self, state: int) -> int:
        if self.mdp.terminal[state]:
            return int(self.track.exits.argmax())
        row, column = (self.mdp.coordinates[axis][state] for axis in ("row", "column"))
        return int(row * self.track.shape[1] + column)


class _TrackLegend(Legend):
    def define(self, name: str, text: str) -> None:
        raise ValueError(
            f"a track has no settings or symbols of its own, such as {name!r}. Comments start with //."
        )

    def look_up(self, symbol: str, on_map: Collection[str]) -> Cell:
        if symbol.upper() not in (".", "#", "S", "F", "G"):
            raise ValueError(
                f"unknown symbol {symbol!r}. Use . (track), # (off it), S (start) or F (finish), "
                f"or name one of the tracks {', '.join(TRACKS)}."
            )
        return Cell("exit") if symbol in "FfGg" else BUILT_IN[symbol.upper()]


def _drawn(stretches: list[tuple[int, int, int]]) -> list[str]:
    width = stretches[0][1] + 1
    rows = [
        ("#" * left + "." * (right - left + 1)).ljust(width, "#")
        for left, right, n in stretches
        for _ in range(n)
    ]
    rows = [row[:-1] + row[-1].replace(".", "F") for row in rows]
    return [*rows[:-1], rows[-1].replace(".", "S")]


def _check_finish_is_ahead(track: Grid) -> None:
    """Tracks from elsewhere may turn left or go down."""
    ahead = {*map(tuple, np.argwhere(track.exits).tolist())}
    for row, flipped in np.argwhere(~track.walls[:, ::-1]).tolist():  # from the top right
        column = track.shape[1] - 1 - flipped
        if ahead & {(row - 1, column), (row - 1, column + 1), (row, column + 1)}:
            ahead.add((row, column))
    if ahead.isdisjoint(map(tuple, np.argwhere(track.starts).tolist())):
        raise ValueError("The car drives only up and to the right, and so cannot reach this track's finish.")


def _race(track: Grid, slip: float, n_speeds: int) -> MDP:
    """State `(up * n_speeds + right) * n_cells + cell`, so that a cell's number is also the state at rest there."""
    rows, columns = np.nonzero(~track.walls & ~track.exits)
    shape = n_speeds, n_speeds, rows.size
    end = whole_number("The track's cells times its speeds", n_speeds**2 * rows.size, 1, _MOST_STATES)
    up, right, cell = np.unravel_index(np.arange(end), shape)
    is_start = track.starts[rows, columns]
    starts = np.flatnonzero(is_start)

    wanted = np.stack([up, right], axis=1)[:, None] + ACCELERATIONS
    legal = ((wanted >= 0) & (wanted < n_speeds)).all(axis=2) & (wanted.any(axis=2) | is_start[cell, None])
    s, a = legal.nonzero()
    accelerated = np.ravel_multi_index((*wanted[legal].T, cell[s]), shape)
    landing = _landing(track, rows, columns, n_speeds)[np.column_stack([accelerated, s])]
    s, a, p, landing = (
        part.ravel() for part in np.broadcast_arrays(s[:, None], a[:, None], [1 - slip, slip], landing)
    )

    copies = np.where(landing == _CRASH, starts.size, 1) * (p > 0)
    check_size(copies.sum(), "Crashes on this track, with so many starts,")
    s, a, p, landing = (part.repeat(copies) for part in (s, a, p, landing))
    crashes = landing == _CRASH
    p[crashes] /= starts.size
    landing[crashes] = np.resize(starts, crashes.sum())
    moves = Outcomes.of(s, a, p, np.where(landing == _FINISH, end, landing), -1)
    return MDP(
        **assemble(moves, (end + 1, len(ACCELERATIONS)), [end], np.vstack([legal, legal[-1]])),
        **labelled({"row": rows[cell], "column": columns[cell], "up": up, "right": right}, "finish"),
        initial=np.bincount(starts, minlength=end + 1) / starts.size,
        action_names=[f"up {up:+} right {right:+}" for up, right in ACCELERATIONS.tolist()],
    )


def _landing(track: Grid, rows: np.ndarray, columns: np.ndarray, n_speeds: int) -> np.ndarray:
    """The state to which each state's speeds carry the car, unless it first meets the finish or leaves the track."""
    cells = np.where(track.exits, _FINISH, _CRASH)
    cells[rows, columns] = np.arange(rows.size)
    cells = np.pad(cells, n_speeds, constant_values=_CRASH)
    landings = []
    for speeds, (up, right) in enumerate(np.ndindex(n_speeds, n_speeds)):
        reached, length = np.arange(rows.size), max(up, right)
        for k in range(1, length + 1):  # the cells nearest to a straight line
            rise, run = (int(speed * k / length + 0.5) for speed in (up, right))
            reached = np.where(reached < 0, reached, cells[rows + n_speeds - rise, columns + n_speeds + run])
        landings.append(np.where(reached < 0, reached, speeds * rows.size + reached))
    return np.concatenate(landings)
