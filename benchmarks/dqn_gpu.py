"""DQN on a GPU: the lockstep check, the speed beside SB3's, and five minutes of Pong."""

import argparse
import subprocess
import sys
from pathlib import Path

import stable_baselines3 as sb3
import torch
from dqn import HEADER, THREADS, compare, playing_pong
from timing import print_table

from rl_agents import DQN
from rl_agents.atari import wrapped_atari
from rl_agents.experiments.crosscheck import Problem, lockstep

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--device", default="cuda")
parser.add_argument("--steps", type=int, default=2000, help="of each timing")
parser.add_argument("--minutes", default="5")
options = parser.parse_args()
if options.device.startswith("cuda") and not torch.cuda.is_available():
    sys.exit("Torch finds no CUDA device.")

for name in ("CartPole-v1", "Pong"):
    if mismatches := lockstep(Problem(name, {"device": options.device})).mismatches:
        sys.exit(f"Mismatch on {name} in: {', '.join(mismatches)}")
    print(f"Lockstep on {name}: no mismatch.")

ours, theirs = (
    playing_pong(each, wrapped_atari("Pong"), options.steps, options.device) for each in (DQN, sb3.DQN)
)
print_table(HEADER, compare(f"Pong on {options.device}", ours, {"SB3": theirs}, our_threads=THREADS))

arguments = ["--device", options.device, "--minutes", options.minutes, "--envs", "16"]
subprocess.run([sys.executable, Path(__file__).with_name("dqn_pong.py"), *arguments], check=True)
