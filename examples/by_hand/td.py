"""TD(0), which evaluates a given policy: V(s) ← V(s) + α [r + γ V(s') − V(s)]."""

import gymnasium as gym
import numpy as np

rng = np.random.default_rng(0)


def td(env: gym.Env, policy: np.ndarray, episodes: int, alpha: float, gamma: float) -> np.ndarray:
    """V of the policy that takes action a in state s with the chance `policy[s, a]`."""
    V = np.zeros(env.observation_space.n)
    for _ in range(episodes):
        s, _ = env.reset()
        terminated = truncated = False
        while not (terminated or truncated):
            a = rng.choice(env.action_space.n, p=policy[s])
            s_next, r, terminated, truncated, _ = env.step(a)
            # A time limit (truncated) stops the episode, but s' is still worth V(s').
            target = r if terminated else r + gamma * V[s_next]
            V[s] += alpha * (target - V[s])
            s = s_next
    return V


if __name__ == "__main__":
    env = gym.make("rl_envs:RLCourse/RandomWalk-v0")
    env.reset(seed=0)
    V = td(env, policy=np.ones((7, 1)), episodes=5_000, alpha=0.005, gamma=1)
    print(V[1:6].round(2))  # near 1/6, 2/6, 3/6, 4/6 and 5/6
