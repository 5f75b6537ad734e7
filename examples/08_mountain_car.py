"""Control with continuous states

A car that is too weak for the hill must swing back and forth to reach the flag, paying 1 for each step. Its
position and velocity are real numbers, so no table can hold them. SARSA(λ) learns on eight overlapping
grids of tiles.

All values start at 0, which is too good to be true, and that alone drives the car to explore. The map shows
how many steps it believes are left; states that it has never reached still hold 0.
"""

import matplotlib.pyplot as plt
import numpy as np

from rl_agents import SARSA, EpisodeRecorder, TileCoding, plots

settings = {"learning_rate": 0.4 / 8, "gamma": 1, "epsilon": 0, "lam": 0.9, "traces": "replacing"}
tiles = {"features": TileCoding(n_tilings=8, n_tiles=8)}
position, velocity = np.meshgrid(np.linspace(-1.2, 0.5, 80), np.linspace(-0.07, 0.07, 80))
states = np.column_stack([position.ravel(), velocity.ravel()])

lengths, steps_left = [], {}
for seed in range(5):
    agent = SARSA("LinearPolicy", "MountainCar-v0", policy_kwargs=tiles, seed=seed, **settings)
    episodes = EpisodeRecorder()
    for mark in 1, 3, 10, 30, 100, 200:
        agent.learn(10**6, episodes, max_episodes=mark - len(episodes.lengths), reset_num_timesteps=False)
        steps_left[seed, mark] = -agent.state_values(states).reshape(position.shape)
    lengths.append(episodes.lengths)
first, last = np.mean(lengths, axis=0)[:10].mean(), np.mean(lengths, axis=0)[-50:].mean()
print(f"Steps per episode (at most 200): {first:.0f} in the first ten, {last:.0f} in the last fifty")

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
plots.learning_curves({"SARSA(λ)": lengths}, ax=left, ylabel="steps", smooth=10).set_title(
    "Steps per episode"
)


def draw(mark):
    mesh = right.pcolormesh(position, velocity, steps_left[0, mark], cmap="viridis_r", vmin=0, vmax=120)
    figure.colorbar(mesh, cax=right.inset_axes((1.03, 0, 0.04, 1)), label="-V: steps left", extend="max")
    right.set(title="What one run has learned", xlabel="position", ylabel="velocity")


slider = plots.Animation(draw, [1, 3, 10, 30, 100, 200], ax=right, label="episodes: {}")
plt.show()
