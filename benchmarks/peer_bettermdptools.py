"""Prints bettermdptools' seconds per step of Q-learning on Blackjack. It runs in a virtual environment of its own."""

import time

import gymnasium as gym
from bettermdptools.algorithms.rl import RL
from bettermdptools.envs.blackjack_wrapper import BlackjackWrapper

learner, steps = RL(BlackjackWrapper(gym.make("Blackjack-v1"))), []
learner.callbacks.on_env_step = steps.append
start = time.perf_counter()
learner.q_learning(n_episodes=5000, min_epsilon=1.0, seed=0)
print((time.perf_counter() - start) / len(steps))
