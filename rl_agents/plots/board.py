"""Where a grid's cells lie, and what stands on them."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.ticker import MaxNLocator

from rl_agents.plots.labels import add_labels
from rl_agents.plots.style import axes, inks, signed
from rl_envs import GridWorldEnv, as_env
from rl_envs.grid.layout import read_grid
from rl_envs.grid.model import MOVES, Grid
from rl_envs.problems.grids import CLIFF

MAX_LABELLED_CELLS = 900
_FILLS = {"wall": "#9A9A9A", "cliff": "#1A1A1A", "exit": "#F0F0F0"}


def base_of(env: Any) -> Any:
    """The innermost environment, also of an id or a `DummyVecEnv`. A table is returned as it is."""
    base = getattr(as_env(env) if isinstance(env, str) else env, "unwrapped", env)
    return base.envs[0].unwrapped if hasattr(base, "envs") else base


def is_grid(env: Any) -> bool:
    return isinstance(base_of(env), GridWorldEnv | FrozenLakeEnv | CliffWalkingEnv)


class Board(NamedTuple):
    grid: Grid
    directions: np.ndarray  # each action's (x, y); y grows downward

    @classmethod
    def of(cls, env: Any) -> "Board":
        base, directions = base_of(env), np.array(MOVES)[:, ::-1]
        if isinstance(base, GridWorldEnv):
            return cls(base.grid, directions)
        if isinstance(base, CliffWalkingEnv):
            return cls(read_grid(CLIFF), directions)
        if isinstance(base, FrozenLakeEnv):
            goal, hole, _ = getattr(base, "reward_schedule", (1, 0, 0))
            rows = ["".join(row) for row in np.asarray(base.desc).astype(str)]
            return cls(
                read_grid([*rows, f"G: exit, reward {goal}", f"H: exit, reward {hole}"]), directions[::-1]
            )
        raise ValueError(
            f"{type(base).__name__} is not a grid whose layout is known: pass a grid world, FrozenLake or "
            "CliffWalking, or its id. Any other model can be drawn with picture, state_values or state_graph."
        )

    @property
    def is_open(self) -> np.ndarray:
        """For each state, whether an agent can stand there."""
        return ~(self.grid.walls | self.grid.cliffs | self.grid.exits).ravel()

    @property
    def is_labelled(self) -> bool:
        return self.grid.walls.size <= MAX_LABELLED_CELLS

    def centres(self, states: np.ndarray) -> np.ndarray:
        return np.column_stack(np.divmod(states, self.grid.shape[1])[::-1])

    def by_state(self, values: Any, n_states: int) -> Any:
        """`values`, unless they are V in the shape of the grid. An end may follow the cells."""
        if not (isinstance(values, np.ndarray | list) and np.shape(values) == self.grid.shape):
            return values
        return np.append(np.ravel(values), np.zeros(n_states - self.grid.walls.size))

    @property
    def bar_length(self) -> float:
        """Of a colour bar, in heights of the grid. Beside a long corridor, its numbers would overlap."""
        return max(1, self.grid.shape[1] / self.grid.shape[0] / 10)

    def figure_size(self, cell_inches: float) -> tuple[float, float]:
        height, width = self.grid.shape
        side = min(cell_inches, 10 / width, 7 / height)
        return max(side * width, 1.5) + 1.6, max(side * height, 1.0) + 0.9

    def draw(self, ax: Axes | None, fills: np.ndarray, cell_inches: float) -> Axes:
        """Open cells in their RGBA `fills`, and the walls, cliffs, exits and wind."""
        ax, grid = axes(ax, self.figure_size(cell_inches)), self.grid
        height, width = grid.shape
        image = fills.reshape(height, width, 4).astype(np.float32)
        for kind, cells in ("wall", grid.walls), ("cliff", grid.cliffs), ("exit", grid.exits):
            image[cells] = to_rgba(_FILLS[kind])
        ax.imshow(image, interpolation="nearest")
        ax.set(xlabel="column", ylabel="row")
        for axis in ax.xaxis, ax.yaxis:
            axis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
        if not self.is_labelled:
            return ax
        ax.hlines(np.arange(1, height) - 0.5, -0.5, width - 0.5, "white", linewidth=0.8, zorder=2)
        ax.vlines(np.arange(1, width) - 0.5, -0.5, height - 0.5, "white", linewidth=0.8, zorder=2)
        ends = np.flatnonzero(grid.exits | grid.cliffs)
        ink = inks(image.reshape(-1, 4)[ends])
        add_labels(ax, self.centres(ends), [self._end(state) for state in ends.tolist()], (0.85, 0.7), ink)
        if grid.wind.any():
            wind = [f"{c}\n{'↑' if w > 0 else '↓'}{abs(w)}" if w else str(c) for c, w in enumerate(grid.wind)]
            ax.set(xticks=range(width), xticklabels=wind, xlabel="column, and its wind")
        return ax

    def notes(self) -> dict[int, str]:
        """What is special about open cells: S for a start, the letters of a jump, a reward."""
        grid, notes = self.grid, {}
        starts = grid.starts.ravel() & (grid.starts.ravel() != self.is_open).any()
        lettered = (grid.jumps >= 0).ravel()
        lettered[grid.jumps[grid.jumps >= 0]] = True
        for s in np.flatnonzero(self.is_open & (starts | lettered | (grid.rewards.ravel() != 0))):
            letter = grid.symbols[grid.kinds.flat[s]] if lettered[s] else "S" * bool(starts[s])
            notes[int(s)] = letter + (signed(reward) if (reward := grid.rewards.flat[s]) else "")
        return notes

    def _end(self, state: int) -> str:
        kind, reward = "cliff" if self.grid.cliffs.flat[state] else "exit", self.grid.rewards.flat[state]
        if self.grid.symbols[self.grid.kinds.flat[state]] == "H":
            kind = "hole"
        return f"{kind}\n{signed(reward)}" if reward else kind
