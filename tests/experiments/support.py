"""Agents that misbehave and an environment, in a module that workers can import."""

import csv
import os

import gymnasium as gym
import numpy as np

from rl_agents import QLearning


def read_csv(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


class Fussy(QLearning):
    """Fails with seed 1, notes each run in the file $RUN_LOG, and presses Ctrl-C at the seed $STOP_AT."""

    def learn(self, *args, **kwargs):
        if os.environ.get("STOP_AT") == str(self.seed):
            raise KeyboardInterrupt
        if log := os.environ.get("RUN_LOG"):
            with open(log, "a") as file:
                file.write(str(self.seed))
        if self.seed == 1:
            raise RuntimeError("seed 1 is unlucky")
        return super().learn(*args, **kwargs)


class Crashing(QLearning):
    """Takes its process down with seed 1."""

    def learn(self, *args, **kwargs):
        if self.seed == 1:
            os._exit(1)
        return super().learn(*args, **kwargs)


class Hidden(gym.Env):
    """Pays a uniform number for its one legal action, which only the mask tells, and fails on the other."""

    observation_space, action_space = gym.spaces.Box(0, 1), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.legal, self.prize = self.np_random.integers(2), self.np_random.random()
        return np.zeros(1, np.float32), {}

    def action_masks(self):
        return np.arange(2) == self.legal

    def step(self, action):
        assert action == self.legal
        return np.zeros(1, np.float32), self.prize, True, False, {}
