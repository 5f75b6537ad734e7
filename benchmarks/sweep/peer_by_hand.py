"""Each rule as a careful user would write it around `env.step`: NumPy for tables and tiles, torch for networks.

Only as much of SB3's interface is here as its callbacks and `evaluate_policy` need. Nothing is checked.
"""

import random

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import DummyVecEnv

EPSILON, GAMMA = 0.1, 0.99


class Table:
    def __init__(self, space, n_outputs):
        self.weights = np.zeros((space.n, n_outputs))
        self.values = self.weights.__getitem__

    def encode(self, observation):
        return observation

    def move(self, s, a, target):
        self.weights[s, a] += 0.1 * (target - self.weights[s, a])

    def ascend(self, s, gradient):
        self.weights[s] += 0.01 * gradient

    def save(self, path):
        np.savez(path, self.weights)


class Tiles(Table):
    def __init__(self, space, n_outputs, n_tilings):
        (n_axes,), self.rate = space.shape, 0.1 / n_tilings
        self.shifts = np.outer(np.arange(n_tilings), np.arange(1, 2 * n_axes, 2)) % n_tilings / n_tilings
        self.strides, self.firsts = 9 ** np.arange(n_axes), np.arange(n_tilings) * 9**n_axes
        self.weights = np.zeros((n_tilings * 9**n_axes, n_outputs))

    def encode(self, observation):
        return (observation[..., None, :] * 8 + self.shifts).astype(int) @ self.strides + self.firsts

    def values(self, x):
        return self.weights[x].sum(axis=-2)

    def move(self, x, a, target):
        column = self.weights[:, a]
        column[x] += self.rate * (target - column[x].sum())

    def ascend(self, x, gradient):
        self.weights[x] += 0.1 * self.rate * gradient


class Features(Table):
    def __init__(self, space, n_outputs, function):
        self.encode, n_features = function, len(function(space.sample()))
        self.weights, self.rate = np.zeros((n_outputs, n_features)), 0.1 / n_features
        self.values = self.weights.dot

    def move(self, x, a, target):
        row = self.weights[a]
        row += self.rate * (target - row.dot(x)) * x


class Network:
    def __init__(self, space, n_outputs, width):
        linear, tanh, self.space = torch.nn.Linear, torch.nn.Tanh(), space
        layers = (
            linear(spaces.flatdim(space), width),
            tanh,
            linear(width, width),
            tanh,
            linear(width, n_outputs),
        )
        self.net = torch.nn.Sequential(*layers)
        self.optimizer = torch.optim.SGD(self.net.parameters(), 1e-3)

    def encode(self, observation):
        if isinstance(self.space, spaces.Dict):
            rooms = np.eye(self.space["room"].n, dtype=np.float32)[observation["room"]]
            observation = np.concatenate([observation["place"], rooms], axis=-1)
        elif isinstance(self.space, spaces.Discrete):
            return torch.nn.functional.one_hot(torch.as_tensor(observation), self.space.n).float()
        return torch.from_numpy(observation)

    def values(self, x):
        with torch.no_grad():
            return self.net(x).numpy()

    def move(self, x, a, target):
        self.optimizer.zero_grad()
        (0.5 * (self.net(x)[a] - target) ** 2).backward()
        self.optimizer.step()

    def save(self, path):
        torch.save(self.net.state_dict(), path)


class ByHand:
    """The loop. A subclass gives `update`, which returns the next action if it has already drawn one."""

    def __init__(self, new_function, envs):
        self.envs, self.n_envs, self.n_actions = envs, len(envs), int(envs[0].action_space.n)
        self.new_function = lambda n_outputs=self.n_actions: new_function(
            envs[0].observation_space, n_outputs
        )
        self.q = self.new_function()
        self.places = [(self.q.encode(env.reset(seed=0)[0]), None, []) for env in envs]
        self.num_timesteps, self.logger = 0, Logger(None, [])
        self.prepare()

    def prepare(self):
        """Create what the rule needs besides `q`."""

    def act(self, x):
        return (
            random.randrange(self.n_actions) if random.random() < EPSILON else int(self.q.values(x).argmax())
        )

    def learn(self, steps, callback=None, reset_num_timesteps=False):
        if callback:
            callback.init_callback(self)
            callback.on_training_start({}, {})
        for _ in range(steps // self.n_envs):
            for index, env in enumerate(self.envs):
                x, a, episode = self.places[index]
                a = self.act(x) if a is None else a
                observation, r, terminated, truncated, info = env.step(a)
                x_next, done = self.q.encode(observation), terminated or truncated
                a_next = self.update(x, a, r, 0.0 if terminated else GAMMA, x_next, done, episode)
                if done:
                    observation = env.reset()[0]
                self.places[index] = (
                    (self.q.encode(observation), None, []) if done else (x_next, a_next, episode)
                )
            self.num_timesteps += self.n_envs
            if callback:
                if getattr(callback, "reads_locals", False):
                    step = {"new_obs": observation, "actions": a, "rewards": r, "dones": done}
                    callback.update_locals(
                        {key: np.array([v]) for key, v in step.items()} | {"infos": [info]}
                    )
                callback.on_step()

    def predict(self, observation, deterministic=True, **_):
        return self.q.values(self.q.encode(observation)).argmax(axis=-1), None

    def save(self, path):
        self.q.save(path)

    def get_env(self):
        return DummyVecEnv([lambda: self.envs[0]])

    def get_vec_normalize_env(self):
        return None


class QLearning(ByHand):
    def update(self, x, a, r, gamma, x_next, done, episode):
        self.q.move(x, a, r + gamma * float(self.q.values(x_next).max()))


class SARSA(ByHand):
    def update(self, x, a, r, gamma, x_next, done, episode):
        a_next = self.act(x_next)
        self.q.move(x, a, r + gamma * float(self.q.values(x_next)[a_next]))
        return a_next


class MonteCarlo(ByHand):
    def update(self, x, a, r, gamma, x_next, done, episode):
        episode.append((x, a, r))
        if done:
            G = gamma * float(self.q.values(x_next).max()) / GAMMA
            for x, a, r in reversed(episode):
                G = r + GAMMA * G
                self.q.move(x, a, G)


class DynaQ(QLearning):
    def prepare(self):
        self.seen = []

    def update(self, s, a, r, gamma, s_next, done, episode):
        self.seen.append((s, a, r, gamma, s_next))
        for step in [self.seen[-1], *random.choices(self.seen, k=10)]:
            super().update(*step, done, episode)


class REINFORCE(ByHand):
    """With a baseline. `q` holds the preferences."""

    def prepare(self):
        self.v = self.new_function(1)

    def probabilities(self, x):
        preferences = self.q.values(x)
        weights = np.exp(preferences - preferences.max())
        return weights / weights.sum()

    def act(self, x):
        return random.choices(range(self.n_actions), self.probabilities(x).tolist())[0]

    def update(self, x, a, r, gamma, x_next, done, episode):
        episode.append((x, a, r))
        if done:
            G = gamma * self.v.values(x_next)[0] / GAMMA
            while episode:
                x, a, r = episode.pop()
                G = r + GAMMA * G
                score = -self.probabilities(x)
                score[a] += 1
                self.q.ascend(x, (G - self.v.values(x)[0]) * score)
                self.v.move(x, 0, G)
