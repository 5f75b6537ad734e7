"""bettermdptools' side of the jobs. It runs in a virtual environment of its own."""

import contextlib
import itertools

import gymnasium as gym


class EnoughError(Exception):
    """It counts episodes, and the jobs count steps."""


def solve(_size: int, env_id: str) -> None:
    import numpy as np
    from bettermdptools.algorithms.planner import Planner

    planner = Planner(gym.make(env_id).unwrapped.P)
    print(planner.value_iteration_vectorized(0.99, 2000, theta=1e-8, dtype=np.float64)[0][0])


def q_learning(steps: int, env_id: str) -> None:
    from bettermdptools.algorithms.rl import RL
    from bettermdptools.envs.blackjack_wrapper import BlackjackWrapper

    def count(_learner) -> None:
        if next(taken) == steps:
            raise EnoughError

    env, taken = gym.make(env_id), itertools.count(1)
    is_blackjack = env_id.startswith("Blackjack")
    learner = RL(BlackjackWrapper(env) if is_blackjack else env)
    learner.callbacks.on_env_step = count
    with contextlib.suppress(EnoughError):
        # It allocates a table for each episode that it may play.
        episodes = steps if is_blackjack else steps // 10
        constant = dict.fromkeys(["init_alpha", "min_alpha", "init_epsilon", "min_epsilon"], 0.1)
        learner.q_learning(**constant, n_episodes=episodes, seed=0)
        raise AssertionError("It ran out of episodes.")
