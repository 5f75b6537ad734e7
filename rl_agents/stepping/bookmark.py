"""Where `learn` left the environments, so that their unfinished episodes can go on."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from stable_baselines3.common.vec_env import VecEnv

from rl_agents.stepping.environments import Environments
from rl_agents.stepping.simulation import KnownTables
from rl_envs import NoTableError


class Bookmark:
    def __init__(self) -> None:
        self._totals: tuple[np.ndarray, np.ndarray] | None = None  # each episode's return and length so far
        self.whereabouts: Any = None
        self.from_file: dict[str, Any] | None = None

    def open(self, runner: Environments) -> None:
        """Let the runner's world carry on the episodes' totals."""
        world = runner.world
        world.episode_return[:], world.episode_length[:] = self._totals or (0.0, 0)
        self._totals = world.episode_return, world.episode_length
        self.whereabouts = runner.whereabouts()

    def is_lost(self, runner: Environments) -> bool:
        """Whether someone else has stepped the environments, as evaluating on them does."""
        return not self._is_at(runner.whereabouts)

    def _is_at(self, whereabouts: Callable[[], Any]) -> bool:
        try:
            return whereabouts() == self.whereabouts
        except ResetNeeded:
            return False

    def saved(self, env: VecEnv | None, runner: Environments | None) -> dict[str, Any]:
        """What a file needs to put new environments in the same place; nothing unless their table is known."""
        position = self.from_file
        if position is None and env is not None and self._totals is not None:
            try:
                tables = runner.tables if runner else KnownTables(env)
            except NoTableError:
                return {}
            position = tables.snapshot() if tables and self._is_at(tables.whereabouts) else None
        return {"position": position, "running_episodes": self._totals} if position else {}

    def load(self, progress: dict[str, Any]) -> None:
        returns, lengths = progress["running_episodes"]
        self.from_file, self._totals = progress["position"], (returns.astype(float), lengths.astype(np.int64))

    def restore(self, runner: Environments) -> np.ndarray | None:
        """Put the environments where the file says, if they can be, and return their observations."""
        position, self.from_file = self.from_file, None
        if position is None or runner.tables is None or self._totals is None:
            return None
        observations = runner.tables.restore(position, *self._totals)
        self.whereabouts = runner.whereabouts()
        return observations
