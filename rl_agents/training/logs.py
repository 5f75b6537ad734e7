"""What every agent logs, and when."""

import os
import time
from typing import Literal

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.logger import Logger

from rl_agents.stepping.world import NEVER
from rl_envs.checks import whole_number

LogInterval = int | Literal["auto"] | None

_LOGS_PER_RUN = 100


def silent_logger() -> Logger:
    """Like SB3's, which would leave an empty temporary folder behind for each run."""
    if folder := os.getenv("SB3_LOGDIR"):
        os.makedirs(folder, exist_ok=True)
    return Logger(folder, [])


def record_progress(agent: BaseAlgorithm, episodes: int, steps_at_start: int) -> None:
    record, seconds = agent.logger.record, max(time.time_ns() - agent.start_time, 1) / 1e9
    if recent := agent.ep_info_buffer:
        for key, name in ("r", "ep_rew_mean"), ("l", "ep_len_mean"):
            record(f"rollout/{name}", sum(info[key] for info in recent) / len(recent))
    if agent.ep_success_buffer:
        record("rollout/success_rate", np.mean(agent.ep_success_buffer))
    record("time/episodes", episodes, exclude="tensorboard")
    record("time/fps", int((agent.num_timesteps - steps_at_start) / seconds))
    record("time/time_elapsed", int(seconds), exclude="tensorboard")
    record("time/total_timesteps", agent.num_timesteps, exclude="tensorboard")


class LogTimer:
    """Due every so many vector steps or episodes."""

    def __init__(self, steps: int = NEVER, episodes: int = NEVER, logs_at_end: bool = False) -> None:
        self._step_period, self._episode_period = self.steps_left, self.episodes_left = steps, episodes
        self._logs_at_end, self.is_due_at_end = logs_at_end, False

    @classmethod
    def of(cls, interval: LogInterval, vector_steps: int, episodes: int) -> "LogTimer":
        """Every `interval` episodes as in SB3 or, on "auto", about 100 times in a run."""
        if interval == "auto":
            steps, episodes = (max(1, -(-count // _LOGS_PER_RUN)) for count in (vector_steps, episodes))
            return cls(steps, episodes, logs_at_end=True)
        return cls() if interval is None else cls(episodes=whole_number("log_interval", interval))

    def advance(self, vector_steps: int, episodes: int) -> bool:
        self.steps_left -= vector_steps
        self.episodes_left -= episodes
        due = self.steps_left <= 0 or self.episodes_left <= 0
        if due:
            self.steps_left = self._step_period
            # Several episodes can end in one vector step; the surplus counts towards the next log.
            surplus = max(0, -self.episodes_left) % self._episode_period
            self.episodes_left = self._episode_period - surplus
        self.is_due_at_end = self._logs_at_end and not due
        return due
