"""Scripts written for one job each, where no library is as fast. They neither grade their runs nor write tables.

Each imports only what it needs, since that is part of its time.
"""

import os

EPISODES, ALPHA, EPSILON = 500, 0.5, 0.1


def use_one_core() -> None:
    """Handing such small steps between cores makes JAX's loops up to three times slower."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])


def train_table(steps: int, env_id: str, alpha: float) -> None:
    use_one_core()
    import gymnasium as gym
    import numpy as np

    from benchmarks.sweep.peer_jax import q_learning

    env = gym.make(env_id)
    np.save("q.npy", q_learning(env, env.spec.max_episode_steps, steps, alpha, EPSILON, 0.99)())


def _cliff_learner(is_sarsa: bool, seeds: int):
    """A function that gives each episode's return in each run, with all runs in one vectorized loop."""
    use_one_core()
    import gymnasium as gym
    import jax
    import jax.numpy as jnp

    P, start = gym.make("CliffWalking-v1").unwrapped.P, 36
    table = jnp.array([[P[s][a][0] for a in range(4)] for s in range(48)], float)
    successor, reward, ends = table[..., 1].astype(int), table[..., 2], table[..., 3] > 0
    run = jnp.arange(seeds)

    def step(carry):
        q, s, a, episode, returns, key = carry
        key, draw = jax.random.split(key)
        u = jax.random.uniform(draw, (seeds,))
        r, ended = reward[s, a], ends[s, a]
        s_next = jnp.where(ended, start, successor[s, a])
        q_next = q[run, s_next]
        a_next = jnp.where(u < EPSILON, (u / EPSILON * 4).astype(int), q_next.argmax(1))
        value = q_next[run, a_next] if is_sarsa else q_next.max(1)
        q = q.at[run, s, a].add(ALPHA * (r + ~ended * value - q[run, s, a]))
        return q, s_next, a_next, episode + ended, returns.at[run, episode].add(r, mode="drop"), key

    @jax.jit
    def learn():
        zeros, q, returns = jnp.zeros(seeds, int), jnp.zeros((seeds, 48, 4)), jnp.zeros((seeds, EPISODES))
        first = q, zeros + start, zeros, zeros, returns, jax.random.key(0)
        return jax.lax.while_loop(lambda carry: carry[3].min() < EPISODES, step, first)[4]

    return learn


def cliff(seeds: int) -> None:
    import numpy as np
    from matplotlib.figure import Figure

    ax = Figure().subplots()
    for name in "SARSA", "Q-learning":
        returns = np.array(_cliff_learner(name == "SARSA", seeds)())
        print(name, returns.mean())
        ax.plot(returns.mean(axis=0), label=name)
    ax.figure.savefig("cliff.png")


def testbed(runs: int) -> None:
    """ε-greedy sample averages on ten arms, with all runs in one array."""
    import numpy as np
    from matplotlib.figure import Figure

    rng, run, ax = np.random.default_rng(0), np.arange(runs), Figure().subplots()
    means = rng.normal(size=(runs, 10))
    best = means.argmax(axis=1)
    for epsilon in 0, 0.01, 0.1:
        Q, N, curves = np.zeros((runs, 10)), np.zeros((runs, 10)), []
        for _ in range(1000):
            a = np.where(rng.random(runs) < epsilon, rng.integers(10, size=runs), Q.argmax(axis=1))
            r = rng.normal(means[run, a])
            N[run, a] += 1
            Q[run, a] += (r - Q[run, a]) / N[run, a]
            curves.append((r.mean(), (a == best).mean()))
        ax.plot(np.array(curves)[:, 0], label=epsilon)
    ax.figure.savefig("testbed.png")
