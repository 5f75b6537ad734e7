"""SARSA: Q(s, a) ← Q(s, a) + α [r + γ Q(s', a') − Q(s, a)], where a' is the action that is taken next."""

import gymnasium as gym
import numpy as np

rng = np.random.default_rng(0)


def epsilon_greedy(q: np.ndarray, epsilon: float) -> int:
    if rng.random() < epsilon:
        return rng.integers(len(q))
    return rng.choice(np.flatnonzero(q == q.max()))  # argmax would break every tie the same way


def sarsa(env: gym.Env, episodes: int, alpha: float, gamma: float, epsilon: float) -> np.ndarray:
    """Q of the ε-greedy policy that it follows, exploration included."""
    Q = np.zeros((env.observation_space.n, env.action_space.n))
    for _ in range(episodes):
        s, _ = env.reset()
        a = epsilon_greedy(Q[s], epsilon)
        terminated = truncated = False
        while not (terminated or truncated):
            s_next, r, terminated, truncated, _ = env.step(a)
            a_next = epsilon_greedy(Q[s_next], epsilon)
            # A time limit (truncated) stops the episode, but s' and a' are still worth Q(s', a').
            target = r if terminated else r + gamma * Q[s_next, a_next]
            Q[s, a] += alpha * (target - Q[s, a])
            s, a = s_next, a_next
    return Q


if __name__ == "__main__":
    env = gym.make("rl_envs:RLCourse/Football-v0")
    env.reset(seed=0)
    Q = sarsa(env, episodes=20_000, alpha=0.01, gamma=0.9, epsilon=0.2)
    print(Q[4].round(2))  # near 7, 5.27, 3 and 6: below Q*, since it counts on exploring later
