"""Three ways to explore

An exit worth 1 lies near the start, and one worth 5 lies far away. An agent that is always greedy settles
for the first that it finds. One that is always random learns the best route, but never takes it.

Three methods lie in between. ε-greedy makes a random move with chance ε, and softmax picks moves in
proportion to exp(βQ); both start out random and turn greedy, and are stuck if they do so too soon. The
optimist is always greedy, but starts with values so high that every move disappoints until all have been
tried. Regret is how much less than the optimum the agent would earn if it stopped exploring now. It is
computed exactly, not sampled.
"""

import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np

from rl_agents import EpisodeRecorder, Exponential, GradeCallback, Linear, QLearning, plots

ROOM = """
    1 . S . . . .
    . . . . . . .
    . . . . . . .
    . . . . . . 5
"""
env = gym.make("RLCourse/GridWorld-v0", layout=ROOM, slip=0, step_reward=0)
methods = {
    "ε-greedy": {"epsilon": Linear(1, 0.02, episodes=150)},
    "softmax": {"beta": Exponential(0.3, 30, episodes=150)},
    "optimistic": {"epsilon": 0, "initial_value": 5},
    "always greedy": {"epsilon": 0},
    "always random": {"epsilon": 1},
}
returns, grades = {name: [] for name in methods}, {name: [] for name in methods}
for name, exploration in methods.items():
    for seed in range(30):
        agent = QLearning("TabularPolicy", env, learning_rate=0.5, gamma=0.9, seed=seed, **exploration)
        episodes, exams = EpisodeRecorder(), GradeCallback(eval_freq=100, episode_return=False)
        agent.learn(2000, [episodes, exams])
        agent.learn(10**6, episodes, max_episodes=200, reset_num_timesteps=False)
        returns[name].append(episodes.returns[:200])
        grades[name].append(exams)

late_return = {name: np.mean([run[150:] for run in runs]) for name, runs in returns.items()}
last_regret = {name: np.mean([run.regrets[-1] for run in runs]) for name, runs in grades.items()}
for name in methods:
    print(
        f"{name:<14} earns {late_return[name]:.2f} after 150 episodes; regret at step 2,000: {last_regret[name]:.2f}"
    )

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
plots.learning_curves(returns, ax=left, smooth=10, legend=False).set(
    title="What it earns while it learns", ylim=(0, 5.3)
)
plots.regret_curves(grades, ax=right).set_title("How far its greedy policy is from the best")
plots.value_map(env, agent).set_title("The room, as the random agent has learned it")
plt.show()
