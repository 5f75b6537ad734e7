"""First-visit Monte Carlo, which evaluates a given policy: V(s) ← V(s) + α [G − V(s)].

G = r + γ r' + γ² r'' + … is the return that followed the episode's first visit to s.
"""

import gymnasium as gym
import numpy as np

rng = np.random.default_rng(0)


def monte_carlo(env: gym.Env, policy: np.ndarray, episodes: int, alpha: float, gamma: float) -> np.ndarray:
    """V of the policy that takes action a in state s with the chance `policy[s, a]`."""
    V = np.zeros(env.observation_space.n)
    for _ in range(episodes):
        states, rewards = [], []
        s, _ = env.reset()
        terminated = truncated = False
        while not (terminated or truncated):
            a = rng.choice(env.action_space.n, p=policy[s])
            s_next, r, terminated, truncated, _ = env.step(a)
            states.append(s)
            rewards.append(r)
            s = s_next

        for s in dict.fromkeys(states):  # each state once, in the order of the visits
            t = states.index(s)  # the first visit
            G = sum(gamma**k * r for k, r in enumerate(rewards[t:]))
            if not terminated:  # the last state's value stands in for the rewards that a time limit cut off
                G += gamma ** (len(rewards) - t) * V[s_next]
            V[s] += alpha * (G - V[s])
    return V


if __name__ == "__main__":
    env = gym.make("rl_envs:RLCourse/RandomWalk-v0")
    env.reset(seed=0)
    V = monte_carlo(env, policy=np.ones((7, 1)), episodes=5_000, alpha=0.002, gamma=1)
    print(V[1:6].round(2))  # near 1/6, 2/6, 3/6, 4/6 and 5/6
