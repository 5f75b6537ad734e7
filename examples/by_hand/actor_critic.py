"""One-step actor-critic. After step t of an episode, with the TD error δ = r + γ V(s') − V(s):

    θ ← θ + α γ^t δ ∇ log π(a | s)
    V(s) ← V(s) + β δ

π(· | s) is the softmax of θ[s]. So the gradient of log π(a | s) in θ[s] is onehot(a) − π(· | s).
"""

import gymnasium as gym
import numpy as np

rng = np.random.default_rng(0)


def softmax(preferences: np.ndarray) -> np.ndarray:
    weights = np.exp(preferences - preferences.max())  # the shift changes no ratio, and prevents overflow
    return weights / weights.sum()


def actor_critic(
    env: gym.Env, episodes: int, alpha: float, beta: float, gamma: float
) -> tuple[np.ndarray, np.ndarray]:
    """The actor's preferences θ, and the critic V."""
    n_states, n_actions = env.observation_space.n, env.action_space.n
    theta, V = np.zeros((n_states, n_actions)), np.zeros(n_states)
    onehot = np.eye(n_actions)
    for _ in range(episodes):
        s, _ = env.reset()
        t = 0
        terminated = truncated = False
        while not (terminated or truncated):
            pi = softmax(theta[s])
            a = rng.choice(n_actions, p=pi)
            s_next, r, terminated, truncated, _ = env.step(a)
            # A time limit (truncated) stops the episode, but s' is still worth V(s').
            target = r if terminated else r + gamma * V[s_next]
            delta = target - V[s]
            theta[s] += alpha * gamma**t * delta * (onehot[a] - pi)
            V[s] += beta * delta
            s, t = s_next, t + 1
    return theta, V


if __name__ == "__main__":
    env = gym.make("rl_envs:RLCourse/Football-v0")
    env.reset(seed=0)
    theta, V = actor_critic(env, episodes=5_000, alpha=0.05, beta=0.05, gamma=0.9)
    print(softmax(theta[4]).round(2), V[3].round(2))  # near 1, 0, 0, 0 (go for the touchdown) and 6.3
