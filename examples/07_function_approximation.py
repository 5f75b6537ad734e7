"""Features in place of a table

A walk over 1,000 states jumps up to 100 states either way, until it leaves on the left (-1) or the right
(+1). A table must visit each state many times. With V(s) = w · x(s), every step also teaches the states
whose features x are alike, so a few dozen weights or fewer learn sooner than a thousand entries.

The rule is the same TD(λ) in all four panels. The features decide which shapes it can learn.
"""

import matplotlib.pyplot as plt
import numpy as np

from rl_agents import TD, Fourier, OneHot, StateAggregation, TileCoding, plots
from rl_agents.planning import solve
from rl_envs import MDP, MDPEnv

T, R = np.zeros((2, 1002, 1, 1002))
for jump in [*range(-100, 0), *range(1, 101)]:
    T[range(1002), 0, np.clip(np.arange(1002) + jump, 0, 1001)] += 1 / 200
R[..., 0], R[..., 1001] = -1, 1
env = MDPEnv(MDP.from_arrays(T, R, initial=500, terminal=[0, 1001]))
exact = solve(env, gamma=1).V

features_and_rates = {
    "a table": (OneHot(), 0.7),
    "10 groups": (StateAggregation(10), 0.008),
    "8 tilings of 5 tiles": (TileCoding(8, 5), 0.002),
    "6 cosines": (Fourier(5), 0.002),
}
marks, values, errors = [1, 3, 10, 30, 100, 200], {}, {}
for name, (features, rate) in features_and_rates.items():
    for mark in marks:
        agent = TD("LinearPolicy", env, rate, gamma=1, lam=0.8, policy_kwargs={"features": features}, seed=0)
        values[name, mark] = agent.learn(10**6, max_episodes=mark).v_table
        errors[name, mark] = np.sqrt(np.mean((values[name, mark] - exact)[1:-1] ** 2))
    print(f"{name:<21} root mean squared error {errors[name, marks[-1]]:.3f} after {marks[-1]} episodes")

figure, axes = plt.subplots(2, 2, figsize=(10, 6), layout="constrained")


def draw(mark):
    for ax, name in zip(axes.flat, features_and_rates, strict=True):
        plots.state_values(env, values[name, mark], exact, ax=ax, limits=(-1, 1), legend=ax is axes[0, 1])
        ax.set_title(f"{name}: error {errors[name, mark]:.2f}")


slider = plots.Animation(draw, marks, ax=axes, label="episodes: {}")
plt.show()
