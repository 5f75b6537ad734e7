"""What a user brings. None of it was used in tuning."""

import math

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete

POOL, HEATER = Box(np.float32([0, -1]), np.float32([40, 1])), Discrete(3)
DAY = 200


class Shop(gym.Env):
    """Order up to four crates a day, for a shelf of twenty and a Poisson demand."""

    observation_space, action_space = Discrete(21), Discrete(5)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.stock = 0
        return self.stock, {}

    def step(self, action):
        offered = min(self.stock + int(action), 20)
        sold = min(offered, self.np_random.poisson(2))
        self.stock = offered - sold
        return self.stock, 3.0 * sold - int(action) - 0.1 * self.stock, False, False, {}


class MaskedShop(Shop):
    def action_masks(self):
        return self.stock + np.arange(5) <= 20


def shop(cls=Shop) -> gym.Env:
    return gym.wrappers.TimeLimit(cls(), DAY)


def fill(rng):
    return np.array([rng.uniform(10, 30), 0.0])


def heat(state, action, rng):
    """Keep a pool at 26 degrees, in weather that wanders."""
    temperature, weather = state
    weather = math.tanh(0.95 * weather + rng.normal(0, 0.1))
    temperature += 0.05 * (15 + 10 * weather - temperature) + 0.5 * action
    return np.array([min(temperature, 40.0), weather]), -0.1 * abs(temperature - 26) - 0.05 * action, False


class Pool(gym.Env):
    observation_space, action_space = POOL, HEATER

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = fill(self.np_random)
        return self.state.astype(np.float32), {}

    def step(self, action):
        self.state, reward, terminated = heat(self.state, action, self.np_random)
        return self.state.astype(np.float32), reward, terminated, False, {}
