"""SARSA against Q-learning on the cliff

Each move costs 1, and a fall costs 100. Both agents make a random move one time in ten. Q-learning learns
the values of the greedy policy, and so finds the shortest path, along the edge, where its random moves keep
throwing it off.

SARSA learns the values of the policy that it really follows, random moves included. It keeps away from the
edge, and earns more while it learns.
"""

import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np

from rl_agents import SARSA, EpisodeRecorder, QLearning, plots

env = gym.make("RLCourse/Cliff-v0")
settings = {"learning_rate": 0.5, "gamma": 1, "epsilon": 0.1}
rules, marks = {"SARSA": SARSA, "Q-learning": QLearning}, [1, 3, 10, 30, 100, 200, 500]
returns, tables = {name: [] for name in rules}, {name: {} for name in rules}
for name, rule in rules.items():
    for seed in range(200):
        episodes = EpisodeRecorder()
        rule("TabularPolicy", env, seed=seed, **settings).learn(10**6, episodes, max_episodes=500)
        returns[name].append(episodes.returns)
    for mark in marks:
        agent = rule("TabularPolicy", env, seed=0, **settings)
        tables[name][mark] = agent.learn(10**6, max_episodes=mark).q_table
    print(f"{name:<10} earns {np.mean(returns[name], axis=0)[-100:].mean():.1f} in episodes 401 to 500")

figure, ax = plt.subplots(figsize=(9.5, 3.6), layout="constrained")
plots.learning_curves(returns, ax=ax, smooth=5).set(title="What each earns while it learns", ylim=(-100, 0))

figure, axes = plt.subplots(2, figsize=(9.5, 7.2), layout="constrained")


def draw(mark):
    for ax, name in zip(axes, rules, strict=True):
        plots.value_map(env, tables[name][mark], ax=ax, limits=(-25, 0))
        ax.set_title(f"{name}: one run's values and greedy moves")


slider = plots.Animation(draw, marks, ax=axes, label="episodes: {}")
plt.show()
