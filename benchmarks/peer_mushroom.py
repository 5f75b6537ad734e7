"""MushroomRL's SARSA(λ) with tile coding, on one of Gymnasium's environments."""

import gymnasium as gym
from mushroom_rl.algorithms.value import SARSALambdaContinuous
from mushroom_rl.approximators.parametric import LinearApproximator
from mushroom_rl.core import Core, Environment, MDPInfo
from mushroom_rl.features import Features
from mushroom_rl.features.tiles import Tiles
from mushroom_rl.policy import EpsGreedy
from mushroom_rl.utils import spaces
from mushroom_rl.utils.parameters import Parameter


class Adapter(Environment):
    def __init__(self, env: gym.Env) -> None:
        self.env, box = env, spaces.Box(env.observation_space.low, env.observation_space.high)
        super().__init__(
            MDPInfo(box, spaces.Discrete(int(env.action_space.n)), 0.99, env.spec.max_episode_steps)
        )

    def reset(self, state=None):
        return self.env.reset()[0]

    def step(self, action):
        observation, reward, terminated, _, info = self.env.step(int(action[0]))
        return observation, reward, terminated, info

    def render(self, record=False):
        raise NotImplementedError


def tiled_sarsa(env: gym.Env, n_tilings: int, lam: float):
    """A function that trains for a given number of steps."""
    space, adapter, n_actions = env.observation_space, Adapter(env), int(env.action_space.n)
    features = Features(tilings=Tiles.generate(n_tilings, [8] * len(space.low), space.low, space.high))
    shapes = {"input_shape": (features.size,), "output_shape": (n_actions,), "n_actions": n_actions}
    rate, exploration = Parameter(0.1 / n_tilings), EpsGreedy(Parameter(0.1))
    agent = SARSALambdaContinuous(adapter.info, exploration, LinearApproximator, rate, lam, features, shapes)
    return lambda steps: Core(agent, adapter).learn(n_steps=steps, n_steps_per_fit=1, quiet=True)
