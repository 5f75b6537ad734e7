"""Where the loop left the environments, so that their unfinished episodes can go on."""

from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv

from rl_agents.compiling.buffers import require_below
from rl_agents.stepping.environments import Environments
from rl_agents.stepping.monitor import set_running_episode
from rl_agents.stepping.positions import Position, Positions
from rl_agents.stepping.simulation import KnownTables
from rl_agents.stepping.steppers import as_bytes
from rl_agents.stepping.world import STORE, TRAIN, World
from rl_envs import NoTableError

_STEP_FIELDS = "action", "reward", "terminated", "done", "t"


class Bookmark:
    def __init__(self) -> None:
        self.parts_left = 0  # of the last step, while callbacks come between its parts
        self.from_file: dict[str, Any] | None = None
        self._totals: tuple[np.ndarray, np.ndarray] | None = None  # each episode's return and length so far
        self._positions: list[tuple[Any, ...]] | None = None
        self._shown: Any = None

    def open(self, world: World) -> None:
        """Let a new world carry on the episodes' totals."""
        world.episode_return[:], world.episode_length[:] = self._totals or (0.0, 0)
        self._totals = world.episode_return, world.episode_length

    def mark(self, environments: Environments, observations: Any) -> None:
        self._positions, self._shown = environments.positions.read(), as_bytes(observations)

    def is_at(self, environments: Environments, observations: Any) -> bool:
        return self._positions == environments.positions.read() and self._shown == as_bytes(observations)

    def shows(self, observations: Any) -> bool:
        return self._shown is None or self._shown == as_bytes(observations)

    def _moves(self, positions: Positions) -> list[tuple[int, Position, Position]]:
        """Each environment that someone else has moved since the mark, from where and to where."""
        now = positions.read()
        if self._positions is None or now == self._positions:
            return []
        unknown = Position(-1, None, None)
        marked = self._positions if len(self._positions) == len(now) else [unknown] * len(now)
        pairs = enumerate(zip(marked, now, strict=True))
        return [(env, Position(*old), Position(*new)) for env, (old, new) in pairs if old != new]

    def follow(
        self, environments: Environments, observations: Any, between_calls: bool
    ) -> tuple[Any, list[int]]:
        """The observations to go on from, or None if that takes a reset; and whose episodes were cut off."""
        positions, world, cut_off = environments.positions, environments.world, []
        for env, old, new in self._moves(positions) if observations is not None else ():
            if new.total_steps != old.total_steps or (
                new.state != old.state and positions.is_over(env, new.state)
            ):
                return None, []  # someone has played episodes, as evaluating on these environments does
            if between_calls or new.episode_length != old.episode_length:
                cut_off.append(env)
                world.episode_return[env], world.episode_length[env] = 0.0, 0
                for monitor in positions.monitors[env]:
                    set_running_episode(monitor, 0.0, 0)
            observations = positions.observations_after_move(observations, env, old.state, new.state)
        return observations, cut_off

    # In a file

    def saved(self, env: VecEnv | None, environments: Environments | None) -> dict[str, Any]:
        """What a file needs to put new environments in the same place; nothing unless their table is known."""
        if self.from_file is not None:
            return self.from_file
        if env is None or self._totals is None or self._moves(Positions(env)):
            return {}
        try:
            tables = environments.tables if environments else KnownTables(env)
        except NoTableError:
            return {}
        if tables is None:
            return {}
        saved = {"position": tables.snapshot(), "running_episodes": self._totals}
        if environments and self.parts_left:
            world = environments.world
            step = {name: getattr(world, name) for name in _STEP_FIELDS}
            ends = {"before": world.before.number, "after": world.after.number}
            saved["last_step"] = step | ends | {"is_stored": not self.parts_left & STORE}
        return saved

    def load(self, progress: dict[str, Any]) -> None:
        returns, lengths = progress["running_episodes"]
        self._totals = returns.astype(float), lengths.astype(np.int64)
        keys = "position", "running_episodes", "last_step"
        self.from_file = {key: progress[key] for key in keys if key in progress}

    def restore(self, environments: Environments) -> np.ndarray | None:
        """Put the environments where the file says, if they can be, and return their observations."""
        saved, self.from_file = self.from_file, None
        if saved is None or environments.tables is None or self._totals is None:
            return None
        if step := saved.get("last_step"):
            world, stepper = environments.world, environments.stepper
            for name in _STEP_FIELDS:
                getattr(world, name)[:] = step[name]
            for view, numbers in (world.before, step["before"]), (world.after, step["after"]):
                stepper.interface.write_batch(view, numbers)
                for env in range(len(numbers) * stepper.masked):
                    stepper.legal.write_final(view, env, None)
            require_below(world.action, stepper.interface.n_actions)
            self.parts_left = TRAIN if step["is_stored"] else STORE | TRAIN
        return environments.tables.restore(saved["position"], *self._totals)
