"""Times `compare` and the commands as users run them: python benchmarks/experiments.py [TABLE ...]"""

import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from timing import print_table, seconds, take_turns

SEEDS, EPISODES, ALPHA, EPSILON = 1000, 500, 0.5, 0.1
CLIFF = f"compare SARSA QLearning Cliff --episodes {EPISODES} --learning-rate {ALPHA} --epsilon {EPSILON} --gamma 1"
CLIFF += f" --seeds {SEEDS} --out cliff"


def python(*arguments: str, **variables: str) -> float:
    command, env = [sys.executable, *arguments], os.environ | variables
    return seconds(partial(subprocess.run, command, env=env, check=True, capture_output=True))


def rlcourse(line: str, **variables: str) -> float:
    return python("-c", "from rl_agents.cli import app; app()", *shlex.split(line), **variables)


def report(sides: dict, rounds: int) -> None:
    print_table(["", "seconds"], [(name, f"{time:.2f}") for name, time in take_turns(sides, rounds).items()])


def cliff() -> None:
    sides = {"`rlcourse compare`": partial(rlcourse, f"{CLIFF} --overwrite")}
    sides["the same again, with every run in the folder"] = partial(rlcourse, CLIFF)
    report(sides, rounds=3)


def one_process() -> None:
    report({"`--jobs 1`": partial(rlcourse, f"{CLIFF} --overwrite --jobs 1")}, rounds=3)


def cold() -> None:
    print_table(["", "seconds"], [("nothing compiled", f"{rlcourse(CLIFF, NUMBA_CACHE_DIR='cache'):.2f}")])


def notebook() -> None:
    from rl_agents import compare

    settings = {"episodes": EPISODES, "learning_rate": ALPHA, "epsilon": EPSILON, "gamma": 1, "seeds": SEEDS}

    def run() -> None:
        compare(["SARSA", "QLearning"], "Cliff", **settings).plot().figure.savefig("cliff.png")

    report({"`compare(...).plot()`, with the workers already started": partial(seconds, run)}, rounds=3)


def cluster() -> None:
    from distributed import LocalCluster

    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as local:
        line = f"{CLIFF} --overwrite --cluster {local.scheduler_address}"
        report({"`--cluster`, two local workers": partial(rlcourse, line)}, rounds=2)


def peers() -> None:
    script = str(Path(__file__).with_name("peer_cliff.py"))
    sides = {"Gymnasium loop under joblib, 50 seeds": partial(python, script, "loop", "50")}
    if importlib.util.find_spec("jax"):
        sides["JAX, vectorized over the seeds"] = partial(python, script, "jax", str(SEEDS))
    report(sides, rounds=2)


def commands() -> None:
    rlcourse("train QLearning GridWorld --out model")
    os.mkdir("class")
    for student in range(200):
        shutil.copy("model.zip", f"class/{student}.zip")
    lines = [
        "--help",
        "train --help",
        "list environments",
        "solve GridWorld",
        "train QLearning GridWorld --steps 2M --overwrite",
        "evaluate model.zip",
        "evaluate class --env GridWorld",
        "watch model.zip --gif play.gif --overwrite",
    ]
    sides = {f"`rlcourse {line}`": partial(rlcourse, line) for line in lines}
    for module in "gymnasium", "stable_baselines3":
        sides[f"`import {module}`"] = partial(python, "-c", f"import {module}")
    report(sides, rounds=2)


if __name__ == "__main__":
    tables = {
        table.__name__: table for table in (cliff, one_process, cold, notebook, cluster, peers, commands)
    }
    for name in sys.argv[1:] or tables:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            tables[name]()
