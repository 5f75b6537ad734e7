"""Value iteration: V(s) ← max_a Σ p(s', r | s, a) [r + γ V(s')], until nothing changes."""

import gymnasium as gym
import numpy as np


def value_iteration(P: dict, gamma: float, tolerance: float = 1e-10, max_sweeps: int = 100_000) -> np.ndarray:
    """V*. `P[s][a]` lists the outcomes (probability, next state, reward, terminated)."""
    V = np.zeros(len(P))

    def action_value(s: int, a: int) -> float:
        # Nothing follows a terminated step, even if P lists moves out of s', as Taxi's does.
        return sum(p * (r if terminated else r + gamma * V[s_next]) for p, s_next, r, terminated in P[s][a])

    for _ in range(max_sweeps):
        V_new = np.array([max(action_value(s, a) for a in P[s]) for s in range(len(P))])
        if np.abs(V_new - V).max() < tolerance:
            return V_new
        V = V_new
    raise RuntimeError(f"The values still change after {max_sweeps} sweeps. At γ = 1 they may be infinite.")


if __name__ == "__main__":
    env = gym.make("rl_envs:RLCourse/GridWorld-v0")
    V = value_iteration(env.unwrapped.P, gamma=1)
    print(V.reshape(3, 4).round(3))  # the top row is 0.812, 0.868, 0.918 and the exit
