"""REINFORCE with a baseline. After each episode, with G_t the return from step t on:

    θ ← θ + α Σ_t γ^t [G_t − V(s_t)] ∇ log π(a_t | s_t)
    V(s_t) ← V(s_t) + β [G_t − V(s_t)],  from the last step back

π(· | s) is the softmax of θ[s]. So the gradient of log π(a | s) in θ[s] is onehot(a) − π(· | s).
"""

import gymnasium as gym
import numpy as np

rng = np.random.default_rng(0)


def softmax(preferences: np.ndarray) -> np.ndarray:
    weights = np.exp(preferences - preferences.max())  # the shift changes no ratio, and prevents overflow
    return weights / weights.sum()


def reinforce(
    env: gym.Env, episodes: int, alpha: float, beta: float, gamma: float
) -> tuple[np.ndarray, np.ndarray]:
    """The policy's preferences θ, and the baseline V."""
    n_states, n_actions = env.observation_space.n, env.action_space.n
    theta, V = np.zeros((n_states, n_actions)), np.zeros(n_states)
    onehot = np.eye(n_actions)
    for _ in range(episodes):
        episode = []
        s, _ = env.reset()
        terminated = truncated = False
        while not (terminated or truncated):
            a = rng.choice(n_actions, p=softmax(theta[s]))
            s_next, r, terminated, truncated, _ = env.step(a)
            episode.append((s, a, r))
            s = s_next

        # Sum first and move afterwards: the gradient is that of the policy that played the episode.
        theta_step, baseline = np.zeros_like(theta), V.copy()
        G = 0.0 if terminated else V[s]  # V stands in for the rewards that a time limit cut off
        for t, (s, a, r) in reversed(list(enumerate(episode))):
            G = r + gamma * G
            theta_step[s] += gamma**t * (G - baseline[s]) * (onehot[a] - softmax(theta[s]))
            V[s] += beta * (G - V[s])
        theta += alpha * theta_step
    return theta, V


if __name__ == "__main__":
    env = gym.make("rl_envs:RLCourse/Football-v0")
    env.reset(seed=0)
    theta, V = reinforce(env, episodes=5_000, alpha=0.05, beta=0.02, gamma=0.9)
    print(softmax(theta[4]).round(2), V[3].round(2))  # near 1, 0, 0, 0 (go for the touchdown) and 6.3
