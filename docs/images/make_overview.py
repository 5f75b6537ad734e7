"""Draws overview.png, the README's picture."""

from pathlib import Path

import gymnasium as gym
from matplotlib.figure import Figure
from PIL import Image

from rl_agents import SARSA, EpisodeRecorder, QLearning, plots
from rl_agents.planning import solve


def overview():
    figure = Figure((11, 2.9), dpi=130, layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=(1, 1.45))
    grid = gym.make("RLCourse/GridWorld-v0")
    plots.value_map(grid, solve(grid, gamma=1), ax=left).set_title("Solve it exactly")

    cliff, runs = gym.make("RLCourse/Cliff-v0"), {}
    for name, rule in ("SARSA", SARSA), ("Q-learning", QLearning):
        runs[name] = [EpisodeRecorder() for _ in range(200)]
        for seed, episodes in enumerate(runs[name]):
            agent = rule("TabularPolicy", cliff, learning_rate=0.5, gamma=1, epsilon=0.1, seed=seed)
            agent.learn(10**6, episodes, max_episodes=500)
    plots.learning_curves(runs, ax=right, smooth=10).set(title="Learn to walk the cliff", ylim=(-100, 0))
    return figure


if __name__ == "__main__":
    path = Path(__file__).with_name("overview.png")
    overview().savefig(path)
    Image.open(path).convert("RGB").quantize().save(path, optimize=True)
