"""The commands' jobs as people script them without us: python peer_commands.py JOB ARGUMENTS

Each job imports only what it needs, since that is part of its time.
"""

import os
import sys
import time
from pathlib import Path

EPISODES, ALPHA, EPSILON = 500, 0.5, 0.1


def solve(table: str, gamma: str) -> None:
    import numpy as np
    import pandas as pd
    from quantecon.markov import DiscreteDP
    from scipy.sparse import csr_matrix

    rows = pd.read_csv(table)
    S, A = rows.state.max() + 1, rows.action.max() + 1
    pair = rows.state * A + rows.action
    T = csr_matrix((rows.probability, (pair, rows.next_state)), (S * A, S))
    R = np.bincount(pair, rows.probability * rows.reward)
    problem = DiscreteDP(R, T, float(gamma), *np.divmod(np.arange(S * A), A))
    best = problem.solve("modified_policy_iteration", epsilon=1e-6)
    Q = (R + float(gamma) * T @ best.v).reshape(S, A)
    pd.DataFrame(Q).assign(value=best.v, action=best.sigma).to_csv("peer.csv")


def _use_one_core() -> None:
    """Handing such small steps between cores makes JAX's loops up to three times slower."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])


def train_table(env_id: str, steps: str) -> None:
    """Q-learning on a deterministic table with a random start, in one `lax.scan`."""
    _use_one_core()
    import gymnasium as gym
    import jax
    import jax.numpy as jnp
    import numpy as np

    env = gym.make(env_id).unwrapped
    table = np.array([[outcomes[0] for outcomes in actions.values()] for actions in env.P.values()], float)
    successor, reward = jnp.array(table[..., 1], int), jnp.array(table[..., 2])
    ends, starts = jnp.array(table[..., 3] > 0), jnp.array(np.flatnonzero(env.initial_state_distrib))

    def step(carry, u):
        q, s = carry
        a = jnp.where(u[0] < EPSILON, (u[0] / EPSILON * q.shape[1]).astype(int), q[s].argmax())
        s_next, ended = successor[s, a], ends[s, a]
        q = q.at[s, a].add(ALPHA * (reward[s, a] + 0.99 * ~ended * q[s_next].max() - q[s, a]))
        return (q, jnp.where(ended, starts[(u[1] * len(starts)).astype(int)], s_next)), None

    draws = np.random.default_rng(0).random((int(steps), 2), np.float32)
    np.save("q.npy", jax.lax.scan(step, (jnp.zeros(reward.shape), starts[0]), draws)[0][0])


def train_dqn(env_id: str, steps: str, episodes: str) -> None:
    from stable_baselines3 import DQN
    from stable_baselines3.common.evaluation import evaluate_policy

    model = DQN("MlpPolicy", env_id, seed=0).learn(int(steps))
    model.save("peer")
    model.save_replay_buffer("peer")
    print(evaluate_policy(model, model.env, int(episodes)))


def update_dqn(env_id: str, updates: str) -> None:
    from stable_baselines3 import DQN

    model = DQN("MlpPolicy", env_id, seed=0).learn(100)
    model.train(int(updates), model.batch_size)


def evaluate(folder: str, env_id: str) -> None:
    from stable_baselines3 import DQN
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.evaluation import evaluate_policy

    for file in Path(folder).glob("*.zip"):
        print(evaluate_policy(DQN.load(file), make_vec_env(env_id, seed=0), 20))


def watch(file: str, env_id: str, steps: str) -> None:
    from PIL import Image
    from stable_baselines3 import DQN
    from stable_baselines3.common.env_util import make_vec_env

    model, env = DQN.load(file), make_vec_env(env_id, seed=0)
    observation, frames = env.reset(), []
    for _ in range(int(steps)):
        frames.append(Image.fromarray(env.render()))
        observation = env.step(model.predict(observation, deterministic=True)[0])[0]
    frames[0].save("peer.gif", save_all=True, append_images=frames[1:], duration=20, loop=0)


def _cliff_learner(is_sarsa: bool, seeds: int):
    """A function that gives each episode's return in each run, with all runs in one vectorized loop."""
    _use_one_core()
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


def cliff(seeds: str) -> None:
    import numpy as np
    from matplotlib.figure import Figure

    ax = Figure().subplots()
    for name in "SARSA", "Q-learning":
        returns = np.array(_cliff_learner(name == "SARSA", int(seeds))())
        print(name, returns.mean())
        ax.plot(returns.mean(axis=0), label=name)
    ax.figure.savefig("cliff.png")


def cliff_again(seeds: str) -> None:
    """Print the seconds that learning takes once it is compiled."""
    learners = [_cliff_learner(is_sarsa, int(seeds)).lower().compile() for is_sarsa in (True, False)]
    start = time.perf_counter()
    for learn in learners:
        learn().block_until_ready()
    print(time.perf_counter() - start)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
