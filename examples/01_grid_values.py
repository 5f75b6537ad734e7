"""What a state is worth

A robot walks a 4x3 grid. Each move costs 0.04, and one in five slips to a side. V*(s) is the most that it
can expect to earn from the cell s, and Q*(s, a) is the same after a first move a. From the bottom right,
the best policy takes the long way round, because the short way leads past the exit that pays -1.

The slider makes the moves dearer. The robot first takes the short cut, and in the end prefers any exit to
walking on.
"""

import gymnasium as gym
import matplotlib.pyplot as plt

from rl_agents import plots
from rl_agents.planning import solve

costs = [0.01, 0.04, 0.1, 0.5, 2.0]
worlds = {cost: gym.make("RLCourse/GridWorld-v0", step_reward=-cost) for cost in costs}
solutions = {cost: solve(env, gamma=1) for cost, env in worlds.items()}
print(
    "V* when a move costs 0.04 (the wall and the exits hold 0):",
    solutions[0.04].V.reshape(3, 4).round(3),
    sep="\n",
)

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.2), layout="constrained")


def draw(cost):
    plots.value_map(worlds[cost], solutions[cost], ax=left).set_title("V* and the best moves")
    plots.q_triangles(worlds[cost], solutions[cost], ax=right).set_title("Q*")


slider = plots.Animation(draw, costs, ax=[left, right], label="a move costs {}")
slider.show(costs.index(0.04))
plt.show()
