"""Our side of the jobs with tables and features."""

import numpy as np

import rl_agents
from benchmarks.jobs.users_code import shop

SETTINGS = {"learning_rate": 0.1, "epsilon": 0.1, "seed": 0}


def q_learning(steps: int, env) -> None:
    rl_agents.QLearning("TabularPolicy", env, **SETTINGS).learn(steps)


def on_own_environment(steps: int) -> None:
    q_learning(steps, shop())


def with_callback(steps: int, env_id: str) -> None:
    from stable_baselines3.common.callbacks import BaseCallback

    rewards = []

    class KeepRewards(BaseCallback):
        def _on_step(self) -> bool:
            rewards.append(self.locals["rewards"][0])
            return True

    rl_agents.QLearning("TabularPolicy", env_id, **SETTINGS).learn(steps, KeepRewards())


def own_rule(steps: int, env_id: str) -> None:
    class Mellow(rl_agents.OnlineAgent):
        @staticmethod
        def target(r, gamma, q_next):
            return r + gamma * np.log(np.exp(10 * q_next).mean()) / 10

    Mellow("TabularPolicy", env_id, **SETTINGS).learn(steps)


def differential(steps: int) -> None:
    rl_agents.DifferentialQLearning("TabularPolicy", "RLCourse/JumpGrid-v0", **SETTINGS).learn(steps)


def tiled_sarsa(steps: int) -> None:
    settings = SETTINGS | {"learning_rate": 0.1 / 8, "lam": 0.9}
    rl_agents.SARSA("LinearPolicy", "MountainCar-v0", **settings).learn(steps)


def testbed(runs: int) -> None:
    results = rl_agents.compare(
        "SampleAverage",
        "Bandit",
        1000,
        vary={"epsilon": [0, 0.01, 0.1]},
        env_options={"redraw": True},
        seeds=runs,
        curve=["reward", "optimal_actions"],
        at=range(1, 1001),
        final_score=False,
    )
    results.plot().figure.savefig("testbed.png")
