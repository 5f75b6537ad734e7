"""SARSA against Q-learning on the cliff, as people write it without us: python peer_cliff.py loop|jax SEEDS"""

import sys

import gymnasium as gym
import numpy as np
from experiments import ALPHA, EPISODES, EPSILON
from matplotlib.figure import Figure

START = 36


def one_run(is_sarsa: bool, seed: int) -> np.ndarray:
    env, rng = gym.make("CliffWalking-v1"), np.random.default_rng(seed)
    q, returns = np.zeros((48, 4)), np.zeros(EPISODES)

    def act(s: int) -> int:
        return rng.integers(4) if rng.random() < EPSILON else q[s].argmax()

    for episode in range(EPISODES):
        s, ended = env.reset()[0], False
        a = act(s)
        while not ended:
            s_next, r, ended, _, _ = env.step(a)
            a_next = act(s_next)
            q[s, a] += ALPHA * (
                r + (not ended) * (q[s_next, a_next] if is_sarsa else q[s_next].max()) - q[s, a]
            )
            returns[episode] += r
            s, a = s_next, a_next
    return returns


def with_a_loop(is_sarsa: bool, seeds: int) -> np.ndarray:
    from joblib import Parallel, delayed

    return np.array(Parallel(-1)(delayed(one_run)(is_sarsa, seed) for seed in range(seeds)))


def with_jax(is_sarsa: bool, seeds: int) -> np.ndarray:
    import jax
    import jax.numpy as jnp

    P = gym.make("CliffWalking-v1").unwrapped.P
    table = jnp.array([[P[s][a][0] for a in range(4)] for s in range(48)], float)
    successor, reward, ends = table[..., 1].astype(int), table[..., 2], table[..., 3] > 0
    run = jnp.arange(seeds)

    def step(carry):
        q, s, a, episode, returns, key = carry
        key, draw = jax.random.split(key)
        u = jax.random.uniform(draw, (seeds,))
        r, ended = reward[s, a], ends[s, a]
        s_next = jnp.where(ended, START, successor[s, a])
        q_next = q[run, s_next]
        a_next = jnp.where(u < EPSILON, (u / EPSILON * 4).astype(int), q_next.argmax(1))
        value = q_next[run, a_next] if is_sarsa else q_next.max(1)
        q = q.at[run, s, a].add(ALPHA * (r + ~ended * value - q[run, s, a]))
        return q, s_next, a_next, episode + ended, returns.at[run, episode].add(r, mode="drop"), key

    zeros = jnp.zeros(seeds, int)
    first = (
        jnp.zeros((seeds, 48, 4)),
        zeros + START,
        zeros,
        zeros,
        jnp.zeros((seeds, EPISODES)),
        jax.random.key(0),
    )
    return np.array(jax.lax.while_loop(lambda carry: carry[3].min() < EPISODES, step, first)[4])


if __name__ == "__main__":
    experiment, figure = {"loop": with_a_loop, "jax": with_jax}[sys.argv[1]], Figure()
    ax = figure.subplots()
    for name in "SARSA", "Q-learning":
        returns = experiment(name == "SARSA", int(sys.argv[2]))
        print(name, returns.mean())
        ax.plot(returns.mean(axis=0), label=name)
    figure.savefig("cliff.png")
