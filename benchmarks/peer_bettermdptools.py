"""Prints bettermdptools' Q-learning steps per second. It runs in a virtual environment of its own."""

import sys

import gymnasium as gym
from bettermdptools.algorithms.rl import RL
from bettermdptools.envs.blackjack_wrapper import BlackjackWrapper
from timing import seconds

env_id, episodes = sys.argv[1], int(sys.argv[2])
env = gym.make(env_id)
learner, steps = RL(BlackjackWrapper(env) if env_id == "Blackjack-v1" else env), []
learner.callbacks.on_env_step = steps.append
elapsed = seconds(lambda: learner.q_learning(n_episodes=episodes, min_epsilon=1.0, seed=0))
print(len(steps) / elapsed)
