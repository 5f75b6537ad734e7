"""Policy iteration: solve V = R_π + γ T_π V, make π greedy for V, and repeat until π stays as it is."""

import gymnasium as gym
import numpy as np


def policy_iteration(P: dict, gamma: float) -> tuple[np.ndarray, np.ndarray]:
    """V* and a best action for each state. `P[s][a]` lists (probability, next state, reward, terminated)."""
    if gamma >= 1:
        raise ValueError("gamma must be below 1, or a policy that never ends the episode has no value.")
    n_states, n_actions = len(P), len(P[0])
    T = np.zeros((n_states, n_actions, n_states))
    R = np.zeros((n_states, n_actions))
    for s, a in np.ndindex(n_states, n_actions):
        for p, s_next, r, terminated in P[s][a]:
            R[s, a] += p * r
            if not terminated:  # else nothing follows, even if P lists moves out of s'
                T[s, a, s_next] += p  # one s' may be listed twice

    states = np.arange(n_states)
    policy = np.zeros(n_states, int)
    while True:
        V = np.linalg.solve(np.eye(n_states) - gamma * T[states, policy], R[states, policy])
        Q = R + gamma * T @ V
        # Change only for a real gain, or rounding can swap two equally good actions for ever.
        improves = Q.max(axis=1) > Q[states, policy] + 1e-12 * np.abs(Q).max()
        if not improves.any():
            return V, policy
        policy = np.where(improves, Q.argmax(axis=1), policy)


if __name__ == "__main__":
    env = gym.make("FrozenLake-v1")
    V, policy = policy_iteration(env.unwrapped.P, gamma=0.99)
    print(V[0].round(6))  # 0.542026
