"""Train the `quick-atari` preset on Pong, and print the learning curve and a final evaluation."""

import argparse
import time

import numpy as np
import torch
from stable_baselines3.common.callbacks import ConvertCallback, EveryNTimesteps
from stable_baselines3.common.evaluation import evaluate_policy

from rl_agents import DQN
from rl_agents.atari import NativeAtari
from rl_agents.replay import preset

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=1_000_000)
parser.add_argument("--minutes", type=float, default=60, help="stop at the first report after this time")
parser.add_argument("--report-every", type=int, default=25_000)
parser.add_argument("--envs", type=int, default=4, help="the batch grows with them: 8 samples per step")
parser.add_argument("--device", default="auto")
parser.add_argument("--save", help="where to write the model")
options = parser.parse_args()

n_threads = min(options.envs, torch.get_num_threads())
settings = preset("quick-atari", train_freq=1, batch_size=8 * options.envs, stats_window_size=10)
env = NativeAtari("Pong", options.envs, num_threads=n_threads)
model = DQN("CnnPolicy", env, seed=0, device=options.device, **settings)
started = time.perf_counter()


def report(*_):
    score = np.mean([game["r"] for game in model.ep_info_buffer])
    minutes = f"{(time.perf_counter() - started) / 60:.1f}"
    print(f"| {model.num_timesteps:,} | {minutes} | {score:.1f} |", flush=True)
    if options.save:
        model.save(options.save)
    return time.perf_counter() - started < 60 * options.minutes


print("| Steps | Minutes | Mean of the last 10 games |\n|---|---|---|")
model.learn(options.steps, EveryNTimesteps(options.report_every, ConvertCallback(report)))
new_games = NativeAtari("Pong", 4, seed=1000, num_threads=n_threads)
mean, deviation = evaluate_policy(model, new_games, 20, deterministic=False)
print(f"\n20 new games at ε = {model.exploration_rate}: {mean:.1f} ± {deviation:.1f} on {model.device}")
