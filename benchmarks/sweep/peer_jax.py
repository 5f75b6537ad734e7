"""Tabular Q-learning as one jitted `jax.lax.scan`, with the random numbers drawn in bulk beforehand."""

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np

from rl_envs import MDP


def q_learning(env: gym.Env, limit: int, steps: int, alpha: float, epsilon: float, gamma: float):
    """A function that trains for `steps` steps, in episodes of at most `limit`, and returns the table."""
    table = env.unwrapped.P
    n_states, n_actions = env.observation_space.n, env.action_space.n
    width = max(len(outcomes) for row in table.values() for outcomes in row.values())
    padded = np.zeros((n_states, n_actions, width, 4))
    for s, a in np.ndindex(n_states, n_actions):
        padded[s, a, : len(table[s][a])] = table[s][a]
    cumulative = jnp.array(padded[..., 0].cumsum(-1)[..., :-1])
    successor = jnp.array(padded[..., 1], int)
    reward, terminated = jnp.array(padded[..., 2]), jnp.array(padded[..., 3])
    initial = MDP.from_env(env).initial
    start_states = jnp.array(initial.nonzero()[0])
    start_cumulative = jnp.array(initial[initial > 0].cumsum()[:-1])

    def step(carry, inputs):
        (q, s, elapsed), (u, start) = carry, inputs
        best = q[s] == q[s].max()
        greedy = jnp.argmax(jnp.cumsum(best) > u[1] * best.sum())
        a = jnp.where(u[0] < epsilon, (u[1] * n_actions).astype(int), greedy)
        k = (cumulative[s, a] <= u[2]).sum()
        s_next, ended = successor[s, a, k], terminated[s, a, k]
        delta = reward[s, a, k] + gamma * (1 - ended) * q[s_next].max() - q[s, a]
        done = (ended > 0) | (elapsed + 1 >= limit)
        return (q.at[s, a].add(alpha * delta), jnp.where(done, start, s_next), ~done * (elapsed + 1)), None

    @jax.jit
    def train(key):
        u = jax.random.uniform(key, (steps, 4))
        starts = start_states[jnp.searchsorted(start_cumulative, u[:, 3], side="right")]
        return jax.lax.scan(step, (jnp.zeros((n_states, n_actions)), starts[-1], 0), (u, starts))[0][0]

    return lambda: train(jax.random.key(0)).block_until_ready()
