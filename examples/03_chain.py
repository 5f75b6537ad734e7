"""How value travels down a chain

Ten states lie in a row, and leaving the last one pays 1. Without a model, TD learning moves V(s) by a share
η of the error δ = r + γ V(s') - V(s). The reward then travels back one state per episode, and more slowly
still if η is below 1.

Eligibility traces hand each δ to the earlier states too, fading by γλ per step. With λ = 1, a single
episode is enough. A chain counts as done when every state is within 10% of its true value.
"""

import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np

from rl_agents import TD, plots
from rl_agents.planning import solve

env = gym.make("RLCourse/Chain-v0")
settings = [(0.9, 1, 0), (0.9, 0.5, 0), (1, 1, 0), (1, 1, 0.5), (1, 1, 0.9), (1, 1, 1)]
exact = {gamma: solve(env, gamma).V for gamma in (0.9, 1)}
histories, episodes_needed = {}, {}
for gamma, eta, lam in settings:
    agent = TD("TabularPolicy", env, learning_rate=eta, gamma=gamma, lam=lam)
    history = histories[gamma, eta, lam] = [agent.v_table.copy()]
    while not np.allclose(history[-1], exact[gamma], rtol=0.1, atol=0):
        history.append(agent.learn(100, max_episodes=1).v_table.copy())
    episodes_needed[gamma, eta, lam] = len(history) - 1
    print(f"γ = {gamma:<3}  η = {eta:<3}  λ = {lam:<3}  episodes needed: {len(history) - 1}")

figure, axes = plt.subplots(2, 3, figsize=(11, 5.2), layout="constrained")


def draw(episodes):
    for ax, ((gamma, eta, lam), history) in zip(axes.flat, histories.items(), strict=True):
        V = history[: episodes + 1][-1]
        plots.state_values(env, V, exact[gamma], ax=ax, limits=(0, 1), legend=ax is axes[0, 2])
        done = f"done in {len(history) - 1}" if episodes >= len(history) - 1 else "learning"
        ax.set_title(f"γ = {gamma}, η = {eta}, λ = {lam}: {done}", size="medium")


slider = plots.Animation(draw, [*range(11), 15, 20, 26], ax=axes, label="episodes: {}")
slider.show(3)

figure, maps = plt.subplots(1, 2, figsize=(11, 3.4), layout="constrained")
for ax, eta in zip(maps, (1, 0.5), strict=True):
    plots.value_propagation(env, histories[0.9, eta, 0], ax=ax, limits=(0, 1))
    ax.set_title(f"All episodes at γ = 0.9, η = {eta}, λ = 0")
plt.show()
