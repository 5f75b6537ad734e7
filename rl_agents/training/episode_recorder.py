"""A callback that keeps each episode's return and length."""

from array import array

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback

from rl_agents.stepping.world import NEVER, Episodes
from rl_agents.training.agent import Agent


class EpisodeRecorder(BaseCallback):
    """Records every finished episode, of our agents (whose loop stays compiled) and of SB3's."""

    def __init__(self) -> None:
        super().__init__()
        self._returns, self._lengths, self._timesteps = array("d"), array("q"), array("q")
        self._running = np.zeros((2, 0))

    @property
    def returns(self) -> np.ndarray:
        """Each episode's undiscounted sum of rewards."""
        return np.array(self._returns)

    @property
    def lengths(self) -> np.ndarray:
        return np.array(self._lengths)

    @property
    def timesteps(self) -> np.ndarray:
        """The agent's `num_timesteps` at each episode's end."""
        return np.array(self._timesteps)

    def steps_until_due(self) -> int:
        return NEVER

    def on_episodes(self, episodes: Episodes) -> None:
        self._returns.frombytes(episodes.returns.tobytes())
        self._lengths.frombytes(episodes.lengths.tobytes())
        self._timesteps.frombytes(episodes.timesteps.tobytes())

    def _on_training_start(self) -> None:
        if self.model.num_timesteps == 0 or self._running.shape[1] != self.model.n_envs:
            self._running = np.zeros((2, self.model.n_envs))

    def _on_step(self) -> bool:
        if isinstance(self.model, Agent):  # it reports through `on_episodes`
            return True
        normalizer = self.model.get_vec_normalize_env()
        returns, lengths = self._running
        returns += normalizer.get_original_reward() if normalizer else self.locals["rewards"]
        lengths += 1
        envs = np.flatnonzero(self.locals["dones"])
        timesteps = np.full(len(envs), self.num_timesteps)
        self.on_episodes(Episodes(returns[envs], lengths[envs].astype(np.int64), timesteps, envs))
        self._running[:, envs] = 0
        return True
