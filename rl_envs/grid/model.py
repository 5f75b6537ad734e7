"""A grid world and its MDP."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rl_envs.checks import number, one_of
from rl_envs.coordinates import Coordinates, lattice
from rl_envs.mdp import MDP, restore_read_only
from rl_envs.names import ComputedNames
from rl_envs.readers.assembly import check_size
from rl_envs.rendering.text import around

ACTION_NAMES = ("up", "right", "down", "left")
MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))
MAX_CELLS = 10_000_000
_SHOWN_CELLS = 32


@dataclass(frozen=True, eq=False)
class Grid:
    """What is where, in `[height, width]` arrays. Cell `(row, column)` is state `row * width + column`."""

    symbols: tuple[str, ...]
    kinds: NDArray[np.int32]  # indexes `symbols`
    walls: NDArray[np.bool_]
    starts: NDArray[np.bool_]
    exits: NDArray[np.bool_]
    cliffs: NDArray[np.bool_]
    rewards: NDArray[np.float64]  # paid on entering, but on leaving a jump; for exits, see `exits_pay`
    jumps: NDArray[np.int32]  # the state to which every action leads, or -1
    wind: NDArray[np.int64]  # [width], cells upward
    slip: float = 0.2
    step_reward: float = -0.04
    bump_reward: float = 0.0
    exits_pay: str = "entering"  # or "leaving": in a step of their own, to one more state, the end

    def __post_init__(self) -> None:
        one_of("exits_pay", self.exits_pay, ("entering", "leaving"))
        rewards = {name: number(name, getattr(self, name)) for name in ("step_reward", "bump_reward")}
        restore_read_only(self, vars(self) | rewards | {"slip": number("slip", self.slip, 0, 1)})

    __setstate__ = restore_read_only

    @property
    def shape(self) -> tuple[int, int]:
        return self.walls.shape[0], self.walls.shape[1]

    def to_mdp(self) -> MDP:
        has_end = self.exits_pay == "leaving"
        n_states = self.walls.size + has_end
        turns = {0: 1 - self.slip, -1: self.slip / 2, 1: self.slip / 2}
        turns = {turn: p for turn, p in turns.items() if p > 0}
        directions = (np.arange(4)[:, None] + np.array(list(turns))) % 4
        shape = (n_states, *directions.shape)

        landing, reward = self._moves()
        cliffs, ends, is_start = (
            self.cliffs.ravel(),
            (self.walls | self.exits | self.cliffs).ravel(),
            self.starts.ravel(),
        )
        if has_end:
            exits, end = self.exits.ravel(), n_states - 1
            landing[exits], reward[exits] = end, self.rewards.reshape(-1, 1)[exits]
            landing, reward = (
                np.vstack([landing, np.full(4, end, np.int32)]),
                np.vstack([reward, np.zeros(4)]),
            )
            cliffs, ends, is_start = (
                np.append(cliffs, False),
                np.append(ends & ~exits, True),
                np.append(is_start, False),
            )
        next_state = landing.take(directions, axis=1).ravel()
        reward = reward.take(directions, axis=1).ravel()
        probability = np.broadcast_to(list(turns.values()), shape).ravel()
        offsets = np.arange(0, next_state.size + 1, len(turns))
        falls = cliffs[next_state] & ~np.repeat(ends, directions.size)

        starts = np.flatnonzero(self.starts)
        if starts.size > 1 and falls.any():
            copies = np.where(falls, starts.size, 1)
            check_size(copies.sum(), "Falls from these cliffs to this many starts")
            offsets = np.concatenate([[0], copies.cumsum()])[offsets]
            columns = (probability / copies, next_state, reward, falls)
            probability, next_state, reward, falls = (np.repeat(column, copies) for column in columns)
        next_state[falls] = np.tile(starts, np.count_nonzero(falls) // starts.size)

        return MDP(
            *(n_states, 4, offsets, probability, next_state, reward, ends[next_state]),
            initial=is_start / starts.size,
            state_names=(CellNamesAndEnd if has_end else CellNames)(*self.shape),
            action_names=ACTION_NAMES,
            copy=False,
        )

    def _moves(self) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
        """Where a move in each direction lands and what it pays, `[S, 4]`, before falls return to a start."""
        height, width = self.shape
        row, column = np.indices(self.shape, dtype=np.int32)
        here = row * width + column
        # A vertical move, wind included, stays between the nearest walls above and below.
        top = np.maximum.accumulate(np.where(self.walls, row + 1, 0), axis=0)
        bottom = np.minimum.accumulate(np.where(self.walls, row - 1, height - 1)[::-1], axis=0)[::-1]
        pays_later = (self.jumps >= 0) | (self.exits & (self.exits_pay == "leaving"))
        on_entry = np.where(self.cliffs, 0, self.step_reward) + np.where(pays_later, 0, self.rewards)
        ends, jumping = self.walls | self.exits | self.cliffs, self.jumps >= 0

        landing = np.empty((height, width, 4), np.int32)
        reward = np.empty((height, width, 4))
        for direction, (down, right) in enumerate(MOVES):
            across = np.clip(column + right, 0, width - 1)
            across = np.where(self.walls[row, across], column, across)
            target = np.clip(row + down - self.wind, top[row, across], bottom[row, across]) * width + across
            target = np.where(ends, here, np.where(jumping, self.jumps, target))
            bumped = (target == here) & ~jumping
            paid = np.where(bumped, self.step_reward + self.bump_reward, on_entry.ravel()[target])
            landing[..., direction] = target
            reward[..., direction] = np.where(ends, 0, paid + jumping * self.rewards)
        return landing.reshape(-1, 4), reward.reshape(-1, 4)


def cells_around(grid: Grid, state: int) -> tuple[range, range]:
    """The rows and columns that a picture shows."""
    height, width = grid.shape
    return around(state // width, _SHOWN_CELLS, height), around(state % width, _SHOWN_CELLS, width)


class CellNames(ComputedNames):
    """`"(row, column)"` for each state."""

    def __init__(self, height: int, width: int) -> None:
        self._height, self._width = height, width

    def __len__(self) -> int:
        return self._height * self._width

    def name(self, state: int) -> str:
        return str(divmod(state, self._width))

    def coordinates(self) -> Coordinates:
        return lattice(row=range(self._height), column=range(self._width))

    def find(self, name: object) -> int | None:
        row, _, column = (part.strip("() ") for part in str(name).partition(","))
        if row.isdecimal() and column.isdecimal() and int(row) < self._height and int(column) < self._width:
            return int(row) * self._width + int(column)
        return None


class CellNamesAndEnd(CellNames):
    def __len__(self) -> int:
        return super().__len__() + 1

    def name(self, state: int) -> str:
        return "end" if state == len(self) - 1 else super().name(state)

    def coordinates(self) -> Coordinates:
        return {axis: np.append(values, np.nan) for axis, values in super().coordinates().items()}

    def find(self, name: object) -> int | None:
        return len(self) - 1 if name == "end" else super().find(name)
