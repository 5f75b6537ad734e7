"""DQN on a GPU: the lockstep check, the speed beside SB3's, and five minutes of Pong."""

import argparse
import subprocess
import sys

import torch

from benchmarks.dqn import playing
from benchmarks.timing import first_calls, steady_calls
from rl_agents.experiments.crosscheck import Setup, lockstep

parser = argparse.ArgumentParser("python -m benchmarks.dqn_gpu", description=__doc__)
parser.add_argument("--device", default="cuda")
parser.add_argument("--turn", type=float, default=5, help="seconds that one side's turn should last")
parser.add_argument("--minutes", default="5", help="of Pong")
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

arguments = ["--device", options.device, "--minutes", options.minutes, "--envs", "16"]
subprocess.run([sys.executable, "-m", "benchmarks.dqn_pong", *arguments], check=True)
