"""Tabular agents through `agent.learn`, beside their peers. Usage: tabular.py [SECTION ...]"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import gymnasium as gym
import numpy as np
from timing import print_table, rate, run_sections, take_turns

import rl_agents
from rl_agents import QLearning

ALPHA, EPSILON, GAMMA = 0.1, 0.1, 0.99
HERE = Path(__file__).parent


def ours(env, steps, cls=QLearning, **settings):
    agent = cls("TabularPolicy", env, seed=0, **settings)
    return rate(steps, lambda: agent.learn(steps))


def by_hand(env_id, steps):
    env, rng = gym.make(env_id), np.random.default_rng(0)
    q = np.zeros((env.observation_space.n, env.action_space.n))

    def train():
        s, _ = env.reset(seed=0)
        for _ in range(steps):
            a = rng.integers(q.shape[1]) if rng.random() < EPSILON else q[s].argmax()
            s_next, r, terminated, truncated, _ = env.step(int(a))
            q[s, a] += ALPHA * (r + GAMMA * q[s_next].max() * (not terminated) - q[s, a])
            s = env.reset()[0] if terminated or truncated else s_next

    return rate(steps, train)


def bettermdptools(env_id, episodes):
    python = HERE.parent / ".venv-bettermdptools/bin/python"
    command = [python, HERE / "peer_bettermdptools.py", env_id, str(episodes)]
    return float(subprocess.run(command, capture_output=True, check=True).stdout)


def known_tables():
    import peer_jax

    def row(env_id):
        jax_loop = peer_jax.q_learning(env_id, 4_000_000, ALPHA, EPSILON, GAMMA)
        r = take_turns(
            {
                "ours": lambda: ours(env_id, 4_000_000, learning_rate=ALPHA, epsilon=EPSILON),
                "jax": lambda: rate(4_000_000, jax_loop),
                "hand": lambda: by_hand(env_id, 30_000),
            }
        )
        return (
            env_id,
            *(f"{r[side]:,.0f}" for side in r),
            f"{r['ours'] / r['jax']:.1f}x",
            f"{r['ours'] / r['hand']:.0f}x",
        )

    header = ["Q-learning, steps/s", "rlcourse", "JAX scan", "by hand", "vs JAX", "vs by hand"]
    print_table(header, map(row, ["FrozenLake8x8-v1", "Taxi-v4", "CliffWalking-v1", "RLCourse/Football-v0"]))


def blackjack():
    def alone(steps=20_000):
        env, actions = gym.make("Blackjack-v1"), np.random.default_rng(0).integers(2, size=steps).tolist()
        env.reset(seed=0)
        return rate(steps, lambda: [env.reset() for a in actions if env.step(a)[2]] and None)

    r = take_turns(
        {
            "rlcourse": lambda: ours("Blackjack-v1", 20_000, epsilon=1),
            "bettermdptools": lambda: bettermdptools("Blackjack-v1", 10_000),
            "the environment alone": alone,
        }
    )
    rows = [(side, f"{r[side]:,.0f}", f"{r['rlcourse'] / r[side]:.2f}x") for side in r]
    print_table(["Blackjack, random play", "steps/s", "rlcourse is"], rows)


def rules():
    variants = [
        ("QLearning", {}),
        ("QLearning", {"lam": 0.9}),
        ("SARSA", {}),
        ("SARSA", {"n_steps": 4}),
        ("SARSA", {"lam": 0.9}),
        ("SARSA", {"beta": 5}),
        ("ExpectedSARSA", {}),
        ("DoubleQLearning", {}),
        ("DynaQ", {}),
        ("TD", {}),
        ("MonteCarlo", {}),
        ("REINFORCE", {}),
        ("ActorCritic", {}),
    ]
    envs = {
        "4x3 grid": gym.make("RLCourse/GridWorld-v0"),
        "300x300 grid": gym.make("RLCourse/GridWorld-v0", size=300),
    }

    def row(name, settings):
        cls = getattr(rl_agents, name)
        r = take_turns({n: lambda e=env: ours(e, 1_000_000, cls, **settings) for n, env in envs.items()}, 3)
        label = " ".join([name, *(f"{key}={value}" for key, value in settings.items())])
        return label, *(f"{r[n] / 1e6:.1f}" for n in envs)

    print_table(["Default settings, million steps/s", *envs], (row(*variant) for variant in variants))


def interfaces():
    from stable_baselines3.common import callbacks
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.monitor import Monitor

    grid, folder = "RLCourse/GridWorld-v0", tempfile.TemporaryDirectory()

    def learn(env, steps, callback=lambda: None, settings=None, **kwargs):
        def side():
            agent = QLearning("TabularPolicy", env(), seed=0, **settings or {})
            return rate(steps, lambda: agent.learn(steps, callback(), **kwargs))

        return side

    def plain():
        return gym.make(grid)

    def stock():
        evaluation = callbacks.EvalCallback(Monitor(plain()), eval_freq=500_000, verbose=0)
        return [evaluation, callbacks.CheckpointCallback(500_000, folder.name)]

    many = 4_000_000
    r = take_turns(
        {
            "plain": learn(plain, many),
            "a run of 10,000 steps": learn(plain, 10_000),
            "Eval and Checkpoint callbacks every 500,000": learn(plain, many, stock),
            "GradeCallback every 100,000": learn(
                plain, many, lambda: rl_agents.GradeCallback(eval_freq=100_000)
            ),
            "EpisodeRecorder": learn(plain, many, rl_agents.EpisodeRecorder),
            "TensorBoard": learn(plain, many, settings={"tensorboard_log": folder.name}),
            "a Monitor file": learn(lambda: Monitor(plain(), folder.name), many),
            "8 environments": learn(lambda: make_vec_env(grid, 8), many),
            "64 environments": learn(lambda: make_vec_env(grid, 64), many),
            "an unknown wrapper": learn(lambda: gym.Wrapper(plain()), 100_000),
            "a user's callback on each step": learn(plain, 20_000, lambda: lambda *_: True),
            "for comparison, the loop by hand": lambda: by_hand(grid, 30_000),
        },
        3,
    )
    print_table(["Default Q-learning on the 4x3 grid", "steps/s"], ((side, f"{r[side]:,.0f}") for side in r))


def in_new_process(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, check=True
    ).stdout


def start_up():
    code = """
import time
from rl_agents import QLearning
start = time.perf_counter()
QLearning("TabularPolicy", "RLCourse/Football-v0").learn(1000)
print(f"{time.perf_counter() - start:.2f}")
"""
    with tempfile.TemporaryDirectory() as cache:
        rows = [
            (name, in_new_process(code, NUMBA_CACHE_DIR=cache).strip())
            for name in ("first", "second", "third")
        ]
    print_table(["Process", "seconds from its imports to 1,000 steps learned"], rows)


def memory():
    code = """
import resource
from rl_agents import QLearning
agent = QLearning("TabularPolicy", "RLCourse/Football-v0")
for steps in 10**6, 99 * 10**6, 900 * 10**6:
    agent.learn(steps, reset_num_timesteps=False)
    print(f"{agent.num_timesteps:,} {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f}")
"""
    print_table(["Steps on Football", "peak MiB"], map(str.split, in_new_process(code).splitlines()))


if __name__ == "__main__":
    run_sections(known_tables, blackjack, rules, interfaces, start_up, memory)
