"""Our agents on compiled equations, beside the same agents behind a wrapper that makes them step the real environment.
Settings are the defaults, with λ = 0.9 for SARSA and ε = 0.01 for DQN. The `FunctionEnv` is MountainCar as a user
would write it, with `np.clip` and a new array on each step.
"""

import functools

import gymnasium as gym
import numpy as np

from benchmarks.sweep.dqn import going_on
from benchmarks.sweep.timing import Race, Row

STEP, ONE_SIZE = "a step of `learn`", (None, "usual", None)


def start(rng):
    return np.array([rng.uniform(-0.6, -0.4), 0.0])


def drive(state, action):
    x, v = state
    v = np.clip(v + 0.001 * (action - 1) - 0.0025 * np.cos(3 * x), -0.07, 0.07)
    x = np.clip(x + v, -1.2, 0.6)
    return np.array([x, 0.0 if x == -1.2 else v]), -1.0, x >= 0.5


def users_car():
    from rl_envs import FunctionEnv

    built_in = gym.make("MountainCar-v0")
    return FunctionEnv(start, drive, built_in.observation_space, built_in.action_space, max_episode_steps=200)


def learning(agent: str, env):
    import torch

    import rl_agents

    torch.set_num_threads(1)
    if agent == "DQN":
        return going_on(rl_agents.DQN, "MlpPolicy", env)
    if agent == "SARSA(λ)":
        model = rl_agents.SARSA("LinearPolicy", env, lam=0.9, seed=0)
    else:
        model = rl_agents.ActorCritic("MlpPolicy", env, seed=0)
    return lambda steps: model.learn(steps, reset_num_timesteps=False)


def beside_real(agent: str, env_id: str, normalized: bool, _size) -> Race:
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    envs = make_vec_env(env_id), make_vec_env(env_id, wrapper_class=gym.Wrapper)
    return Race(*(learning(agent, VecNormalize(env) if normalized else env) for env in envs), 1000)


def built_in():
    for agent, env_id, normalized in (
        ("SARSA(λ)", "MountainCar-v0", False),
        ("DQN", "CartPole-v1", False),
        ("ActorCritic", "CartPole-v1", False),
        ("DQN", "Acrobot-v1", False),
        ("DQN", "CartPole-v1", True),
        ("ActorCritic", "Pendulum-v1", True),
    ):
        race = functools.partial(beside_real, agent, env_id, normalized)
        work = f"{agent}, {env_id}" + ", `VecNormalize`" * normalized
        yield Row(work, STEP, "the real environment", race, ONE_SIZE, floor=True)


def users():
    def race(agent: str, _size) -> Race:
        return Race(learning(agent, users_car()), learning(agent, "MountainCar-v0"), 1000)

    for agent in "SARSA(λ)", "ActorCritic":
        work = f"{agent}, a `FunctionEnv`"
        yield Row(
            work, STEP, "the built-in MountainCar", functools.partial(race, agent), ONE_SIZE, floor=True
        )


GROUPS = {group.__name__: group for group in (built_in, users)}
