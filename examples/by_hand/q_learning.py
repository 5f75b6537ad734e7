"""Q-learning: Q(s, a) ← Q(s, a) + α [r + γ max Q(s', ·) − Q(s, a)]."""

import gymnasium as gym
import numpy as np

rng = np.random.default_rng(0)


def epsilon_greedy(q: np.ndarray, epsilon: float) -> int:
    if rng.random() < epsilon:
        return rng.integers(len(q))
    return rng.choice(np.flatnonzero(q == q.max()))  # argmax would break every tie the same way


def q_learning(env: gym.Env, episodes: int, alpha: float, gamma: float, epsilon: float) -> np.ndarray:
    """Q of the best policy, although it follows an ε-greedy one."""
    Q = np.zeros((env.observation_space.n, env.action_space.n))
    for _ in range(episodes):
        s, _ = env.reset()
        terminated = truncated = False
        while not (terminated or truncated):
            a = epsilon_greedy(Q[s], epsilon)
            s_next, r, terminated, truncated, _ = env.step(a)
            # A time limit (truncated) stops the episode, but s' is still worth max Q(s', ·).
            target = r if terminated else r + gamma * Q[s_next].max()
            Q[s, a] += alpha * (target - Q[s, a])
            s = s_next
    return Q


if __name__ == "__main__":
    env = gym.make("rl_envs:RLCourse/Football-v0")
    env.reset(seed=0)
    Q = q_learning(env, episodes=2_000, alpha=0.5, gamma=0.9, epsilon=0.2)
    print(Q[4].round(2))  # 7, 5.67, 3 and 6.3
