"""DQN on a GPU: the lockstep check, the speed beside SB3's, and a run of Pong."""

import argparse
import sys
import time

import torch

from benchmarks.sweep.dqn import playing
from benchmarks.sweep.timing import first_calls, steady_calls
from rl_agents import train
from rl_agents.experiments.crosscheck import Setup, lockstep

parser = argparse.ArgumentParser("python -m benchmarks.dqn_gpu", description=__doc__)
parser.add_argument("--device", default="cuda")
parser.add_argument("--turn", type=float, default=5, help="seconds that one side's turn should last")
options = parser.parse_args()
if options.device.startswith("cuda") and not torch.cuda.is_available():
    sys.exit("Torch finds no CUDA device.")

for name in ("CartPole-v1", "Pong"):
    if mismatches := lockstep(Setup(name, {"device": options.device})).mismatches:
        sys.exit(f"Mismatch on {name} in: {', '.join(mismatches)}")
    print(f"Lockstep on {name}: no mismatch.")

race = playing("Pong", 1, 32, options.device)
first_calls(race)
cell = steady_calls(race, 3, options.turn)
print(f"Pong on {options.device}: {1 / cell.ours:,.0f} steps a second, against SB3's {1 / cell.peer:,.0f}.")

started = time.perf_counter()
model = train("DQN", "Pong", device=options.device)
score = sum(game["r"] for game in model.ep_info_buffer) / len(model.ep_info_buffer)
print(f"After {(time.perf_counter() - started) / 60:.1f} minutes, the last ten games average {score:.1f}.")
