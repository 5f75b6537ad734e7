"""Features and networks through `agent.learn`, beside their peers. Usage: approximation.py [SECTION ...]"""

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import A2C
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from timing import print_table, rate, run_sections, take_turns

from rl_agents import SARSA, ActorCritic, EpisodeRecorder, shipped_settings


def actor_critic():
    def side(cls, env_id, n_envs, steps, threads, settings):
        def run():
            torch.set_num_threads(threads)
            agent = cls("MlpPolicy", make_vec_env(env_id, n_envs), seed=0, **settings)
            return rate(steps, lambda: agent.learn(steps))

        return run

    def row(label, env_id, n_envs, settings):
        sides = {threads: side(A2C, env_id, n_envs, 1600 * n_envs, threads, settings) for threads in (1, 2)}
        r = take_turns({"ours": side(ActorCritic, env_id, n_envs, 40_000, 1, settings), **sides}, 3)
        peer = max(r[1], r[2])
        return label, f"{r['ours']:,.0f}", f"{peer:,.0f}", f"{r['ours'] / peer:.1f}x"

    cases = [
        ("CartPole", "CartPole-v1", 1, {}),
        ("CartPole, 8 environments", "CartPole-v1", 8, {}),
        ("Pendulum", "Pendulum-v1", 1, {}),
        ("Acrobot, 256x256", "Acrobot-v1", 1, {"policy_kwargs": {"net_arch": [256, 256]}}),
    ]
    print_table(
        ["A2C's defaults, steps/s", "ActorCritic", "SB3's A2C", "ratio"], (row(*case) for case in cases)
    )


def learning_per_step():
    torch.set_num_threads(1)

    def row(cls):
        scores = []
        for seed in range(10):
            recorder = EpisodeRecorder()
            agent = cls("MlpPolicy", make_vec_env("CartPole-v1", 4), seed=seed).learn(60_000, recorder)
            final = evaluate_policy(agent, make_vec_env("CartPole-v1", 10, seed=1000), 10)[0]
            scores.append([np.average(recorder.returns, weights=recorder.lengths), final])
        margins = 2.26 * np.std(scores, axis=0, ddof=1) / 10**0.5
        return cls.__name__, *(
            f"{mean:.0f} ± {m:.0f}" for mean, m in zip(np.mean(scores, axis=0), margins, strict=True)
        )

    header = [
        "CartPole, 60,000 steps, 10 seeds, 95% interval",
        "return while learning",
        "greedy return after",
    ]
    print_table(header, map(row, [ActorCritic, A2C]))


def mushroom_sarsa(steps):
    from mushroom_rl.algorithms.value import SARSALambdaContinuous
    from mushroom_rl.approximators.parametric import LinearApproximator
    from mushroom_rl.core import Core, Environment, MDPInfo
    from mushroom_rl.features import Features
    from mushroom_rl.features.tiles import Tiles
    from mushroom_rl.policy import EpsGreedy
    from mushroom_rl.utils import spaces
    from mushroom_rl.utils.parameters import Parameter

    car = gym.make("MountainCar-v0")
    low, high = car.observation_space.low, car.observation_space.high

    class MountainCar(Environment):
        def reset(self, state=None):
            return car.reset()[0]

        def step(self, action):
            observation, reward, terminated, _, info = car.step(int(action[0]))
            return observation, reward, terminated, info

        def render(self, record=False):
            raise NotImplementedError

    env = MountainCar(MDPInfo(spaces.Box(low, high), spaces.Discrete(3), 1.0, 200))
    features = Features(tilings=Tiles.generate(8, [8, 8], low, high))
    shapes = {"input_shape": (features.size,), "output_shape": (3,), "n_actions": 3}
    agent = SARSALambdaContinuous(
        env.info, EpsGreedy(Parameter(0.0)), LinearApproximator, Parameter(0.1 / 8), 0.9, features, shapes
    )
    return rate(steps, lambda: Core(agent, env).learn(n_steps=steps, n_steps_per_fit=1, quiet=True))


def tile_coding():
    def ours():
        settings = shipped_settings(SARSA, "MountainCar-v0")
        steps = settings.pop("n_timesteps")
        agent = SARSA(env="MountainCar-v0", seed=0, **settings)
        return rate(steps, lambda: agent.learn(steps))

    r = take_turns({"rlcourse": ours, "MushroomRL": lambda: mushroom_sarsa(5000)}, 3)
    rows = [(side, f"{r[side]:,.0f}", f"{r['rlcourse'] / r[side]:.1f}x") for side in r]
    print_table(["SARSA(λ), 8 tilings of 8x8, MountainCar", "steps/s", "rlcourse is"], rows)


if __name__ == "__main__":
    run_sections(actor_critic, tile_coding, learning_per_step)
