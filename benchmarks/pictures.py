"""How long pictures and the demo take."""

import io
import os
import resource
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
from matplotlib.figure import Figure
from timing import print_table, run_sections, seconds, take_turns

from rl_agents import plots


def render(draw):
    figure = Figure(layout="constrained")
    draw(ax=figure.subplots())
    figure.savefig(io.BytesIO(), format="png")


def pictures():
    rng, cases = np.random.default_rng(0), {"empty axes": lambda ax: None}
    for draw, sizes in (plots.value_map, (4, 30, 1000)), (plots.q_triangles, (4, 15, 300)):
        for size in sizes:
            env = gym.make("RLCourse/GridWorld-v0", size=size)
            cases[f"`{draw.__name__}`, {size}x{size}"] = partial(draw, env, rng.random((size**2, 4)))
    cases["`state_graph`, the 4x3 world"] = partial(plots.state_graph, gym.make("RLCourse/GridWorld-v0"))
    for shape in (10, 500), (1000, 500), (10, 100_000):
        runs = {label: rng.random(shape) for label in "ab"}
        name = f"`learning_curves`, 2 x {shape[0]:,} runs x {shape[1]:,} points"
        cases[name] = partial(plots.learning_curves, runs, smooth=10)
    times = take_turns({name: partial(seconds, partial(render, draw)) for name, draw in cases.items()}, 3)
    print_table(["Picture", "seconds"], ([name, f"{time:.2f}"] for name, time in times.items()))


def demo():
    with tempfile.TemporaryDirectory() as folder:
        command = [Path(sys.executable).with_name("rlcourse"), "demo"]
        environment = os.environ | {"NUMBA_CACHE_DIR": folder}
        run = partial(subprocess.run, command, cwd=folder, env=environment, check=True, capture_output=True)

        def row(name):
            before, wall = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime, seconds(run)
            return (
                name,
                f"{wall:.0f}",
                f"{resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before:.0f}",
            )

        print_table(["`rlcourse demo`", "seconds", "CPU seconds"], map(row, ["nothing compiled", "compiled"]))


if __name__ == "__main__":
    run_sections(pictures, demo)
