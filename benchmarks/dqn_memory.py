"""The memory that a million transitions of an Atari game take, under random play."""

import argparse

import psutil
from timing import print_table

from rl_agents import DQN
from rl_agents.atari import NativeAtari

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("game", nargs="?", default="Pong")
game = parser.parse_args().game

env = NativeAtari(game, 8, seed=0, num_threads=1)
model = DQN("CnnPolicy", env, buffer_size=1_000_000, learning_starts=2_000_000).learn(8)
before = psutil.Process().memory_info().rss
# Past the point at which the buffer wraps around.
model.learn(1_050_000, reset_num_timesteps=False)
after = psutil.Process().memory_info().rss
row = game, f"{model.replay_buffer.n_transitions:,}", f"{(after - before) / 1e9:.2f}", f"{after / 1e9:.2f}"
print_table(["Game", "Transitions", "Growth, GB", "Whole process, GB"], [row])
