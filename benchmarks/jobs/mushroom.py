"""MushroomRL's side of the jobs in `tabular.py`."""

import gymnasium as gym
import numpy as np
from mushroom_rl.algorithms.value import QLearning, RLearning, SARSALambdaContinuous
from mushroom_rl.approximators.parametric import LinearApproximator
from mushroom_rl.core import Core, Environment, MDPInfo
from mushroom_rl.features import Features
from mushroom_rl.features.tiles import Tiles
from mushroom_rl.policy import EpsGreedy
from mushroom_rl.utils import spaces
from mushroom_rl.utils.parameters import Parameter

from benchmarks.jobs.users_code import DAY, shop


class Adapter(Environment):
    """One of Gymnasium's environments, as MushroomRL takes them."""

    def __init__(self, env: gym.Env) -> None:
        self.env, space = env, env.observation_space
        is_finite = isinstance(space, gym.spaces.Discrete)
        observations = spaces.Discrete(int(space.n)) if is_finite else spaces.Box(space.low, space.high)
        limit = (env.spec and env.spec.max_episode_steps) or DAY
        super().__init__(MDPInfo(observations, spaces.Discrete(int(env.action_space.n)), 0.99, limit))

    def reset(self, state=None):
        return np.atleast_1d(self.env.reset()[0])

    def step(self, action):
        observation, reward, terminated, _, info = self.env.step(int(action[0]))
        return np.atleast_1d(observation), reward, terminated, info

    def render(self, record=False):
        raise NotImplementedError


def _learn(steps: int, env: gym.Env, cls, *settings, callback=None) -> None:
    adapter = Adapter(env)
    agent = cls(adapter.info, EpsGreedy(Parameter(0.1)), *settings)
    Core(agent, adapter, callback_step=callback).learn(n_steps=steps, n_steps_per_fit=1, quiet=True)


def q_learning(steps: int, env_id: str) -> None:
    _learn(steps, gym.make(env_id), QLearning, Parameter(0.1))


def blackjack(steps: int) -> None:
    env, hands = gym.make("Blackjack-v1"), gym.spaces.Discrete(32 * 11 * 2)
    numbered = gym.wrappers.TransformObservation(env, lambda s: (s[0] * 11 + s[1]) * 2 + s[2], hands)
    _learn(steps, numbered, QLearning, Parameter(0.1))


def on_own_environment(steps: int) -> None:
    _learn(steps, shop(), QLearning, Parameter(0.1))


def with_callback(steps: int, env_id: str) -> None:
    rewards = []
    _learn(steps, gym.make(env_id), QLearning, Parameter(0.1), callback=lambda new: rewards.append(new[0][2]))


def own_rule(steps: int, env_id: str) -> None:
    class Mellow(QLearning):
        def _update(self, s, a, r, s_next, absorbing):
            value = 0.0 if absorbing else np.log(np.exp(10 * self.Q[s_next, :]).mean()) / 10
            self.Q[s, a] += self._alpha(s, a) * (r + self.mdp_info.gamma * value - self.Q[s, a])

    _learn(steps, gym.make(env_id), Mellow, Parameter(0.1))


def differential(steps: int) -> None:
    """R-learning, which differs from ours only in when it moves the average reward."""
    _learn(steps, gym.make("rl_envs:RLCourse/JumpGrid-v0"), RLearning, Parameter(0.1), Parameter(0.01))


def tiled_sarsa(steps: int) -> None:
    env = gym.make("MountainCar-v0")
    space = env.observation_space
    features = Features(tilings=Tiles.generate(8, [8, 8], space.low, space.high))
    shapes = {"input_shape": (features.size,), "output_shape": (3,), "n_actions": 3}
    _learn(steps, env, SARSALambdaContinuous, LinearApproximator, Parameter(0.1 / 8), 0.9, features, shapes)
