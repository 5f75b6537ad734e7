"""Stepping and building environments, beside Gymnasium's.

Usage: python benchmarks/environments.py [step] [vector] [build]
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
from timing import print_table, seconds, take_turns

import rl_envs

LAKE = ["SFFF", "FHFH", "FFFH", "HFFG"]
PROBLEMS = {
    "Football": ("RLCourse/Football-v0", {}),
    "GridWorld": ("RLCourse/GridWorld-v0", {}),
    "GridWorld, `max_episode_steps=100`": ("RLCourse/GridWorld-v0", {"max_episode_steps": 100}),
    "GridWorld, FrozenLake's map": ("RLCourse/GridWorld-v0", {"layout": LAKE, "slip": 2 / 3}),
    "Gambler (masks)": ("RLCourse/Gambler-v0", {}),
}


def single_rate(env, steps=20_000):
    actions = list(np.random.default_rng(0).integers(env.action_space.n, size=steps))
    env.reset(seed=0)

    def play():
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()

    return steps / seconds(play)


def vector_rate(envs, steps):
    actions = np.random.default_rng(0).integers(envs.single_action_space.n, size=(steps, envs.num_envs))
    envs.reset(seed=0)
    return actions.size / seconds(lambda: [envs.step(batch)[0].size for batch in actions])


def step_rows():
    for name, (env_id, options) in (
        PROBLEMS | {"GridWorld, 1000x1000": (rl_envs.ENV_IDS[2], {"size": 1000})}
    ).items():
        envs = {"ours": gym.make(env_id, **options), "lake": gym.make("FrozenLake-v1")}
        ours, lake = take_turns({side: partial(single_rate, env) for side, env in envs.items()}, 7).values()
        yield name, f"{ours:,.0f}", f"{lake:,.0f}", f"{ours / lake:.1f}x"


def vector_rows():
    cases = [(name, 1024) for name in PROBLEMS if "max_episode" not in name] + [
        ("GridWorld", 8),
        ("GridWorld", 64),
    ]
    for name, n in cases:
        env_id, options = PROBLEMS[name]
        sides = {
            "native": partial(vector_rate, gym.make_vec(env_id, n, **options), 500),
            "sync": partial(vector_rate, gym.make_vec(env_id, n, "sync", **options), 20_000 // n),
            "lake": partial(vector_rate, gym.make_vec("FrozenLake-v1", n, "sync"), 20_000 // n),
        }
        native, sync, lake = take_turns(sides).values()
        yield name, n, f"{native:,.0f}", f"{sync:,.0f}", f"{native / sync:.1f}x", f"{native / lake:.1f}x"


def in_fresh_process(setup, work):
    program = f"""
import re, time
{setup}
start = time.perf_counter()
{work}
elapsed = time.perf_counter() - start
print(elapsed, int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024)
"""
    runs = [subprocess.check_output([sys.executable, "-c", program]).split() for _ in range(3)]
    elapsed, megabytes = np.median(np.array(runs, dtype=float), axis=0)
    return f"{elapsed:.2f}", f"{megabytes:.0f}"


def build_rows():
    imports = "import gymnasium as gym, numpy as np, rl_envs; from rl_envs import MDP"
    maze = "rows = ['S' + '.' * 998 + '+'] + ['.' * 1000, '.#..' * 250, '..C.' * 250] * 333"
    matrix = "from scipy import sparse; T = sparse.eye_array(10**6, format='csr')"
    walk = "lambda s, a: [(0.5, max(s - 1, 0), 0), (0.5, min(s + a, 99_999), 1)]"
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "walk.csv")
        rows = (
            f"s{s},a{a},s{(s + a + k) % 50_000},1/2,{k}\n"
            for s in range(50_000)
            for a in (1, 2)
            for k in (0, 1)
        )
        table.write_text("state,action,next_state,probability,reward\n" + "".join(rows))
        jobs = {
            "`import gymnasium`": ("", "import gymnasium"),
            "`import rl_envs`, Gymnasium included": ("", "import rl_envs"),
            "Open 1000x1000 grid": (imports, "gym.make('RLCourse/GridWorld-v0', size=1000)"),
            "The same, with `reset` and a first `step`": (
                imports,
                "env = gym.make('RLCourse/GridWorld-v0', size=1000); env.reset(); env.step(0)",
            ),
            "1000x1000 map with walls and cliffs": (
                f"{imports}; {maze}",
                "gym.make('RLCourse/GridWorld-v0', layout=rows)",
            ),
            "300x300 grid": (imports, "gym.make('RLCourse/GridWorld-v0', size=300)"),
            "Gymnasium's 300x300 FrozenLake": (
                imports,
                "gym.make('FrozenLake-v1', desc=['S' + 'F' * 299] * 300)",
            ),
            "`from_arrays`, sparse, a million states": (
                f"{imports}; {matrix}",
                "MDP.from_arrays(T, np.ones((10**6, 1)))",
            ),
            "`from_function`, 400,000 outcomes": (imports, f"MDP.from_function({walk}, 0, [1, 2])"),
            "`from_csv`, 200,000 rows": (imports, f"MDP.from_csv({str(table)!r})"),
        }
        for name, job in jobs.items():
            yield name, *in_fresh_process(*job)


TABLES = {
    "step": (["Environment", "steps/s", "FrozenLake-v1", "ratio"], step_rows),
    "vector": (
        ["Environment", "copies", "native steps/s", "SyncVectorEnv", "ratio", "to Sync FrozenLake"],
        vector_rows,
    ),
    "build": (["Job", "seconds", "peak MB of the process"], build_rows),
}

if __name__ == "__main__":
    for name in sys.argv[1:] or TABLES:
        header, rows = TABLES[name]
        print_table(header, rows())
