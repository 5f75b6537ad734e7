"""Why DQN needs replay and a target network

A neural network learns Q for CartPole, where each step that the pole stays up pays 1. At γ = 0.98 no state
can be worth more than 50. Without a target network, each update also raises its own target, and at this
learning rate the values run away to about a million.

Without replay, the network sees only its four latest steps, once, and they are much alike. With replay it
draws 32 from all that it has seen. The agent that has both learns much the soonest, though even its
progress is not steady.
"""

import matplotlib.pyplot as plt
import numpy as np

from rl_agents import DQN, EpisodeRecorder, Linear, plots

settings = {
    "learning_rate": 1e-3,
    "gamma": 0.98,
    "buffer_size": 30_000,
    "learning_starts": 500,
    "target_update_interval": 1000,
    "exploration_schedule": Linear(1, 0.05, steps=8000),
}
variants = {
    "DQN": {},
    "no replay": {"replay": False},
    "no target network": {"target_network": False},
    "neither": {"replay": False, "target_network": False},
}
steps, upright, seeds = np.arange(2000, 30_001, 2000), np.zeros(4, np.float32), 5
returns = {name: np.zeros((seeds, len(steps))) for name in variants}
values = {name: np.zeros((seeds, len(steps))) for name in variants}
for name, switches in variants.items():
    for seed in range(seeds):
        agent = DQN("MlpPolicy", "CartPole-v1", seed=seed, device="cpu", **settings, **switches)
        for k in range(len(steps)):
            episodes = EpisodeRecorder()
            agent.learn(2000, episodes, reset_num_timesteps=False)
            returns[name][seed, k], values[name][seed, k] = (
                episodes.returns.mean(),
                agent.state_values(upright),
            )
    earned, believed = returns[name].mean(), values[name][:, -1].mean()
    print(f"{name:<18} earns {earned:3.0f} on average, and ends up valuing the start at {believed:,.0f}")

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.2), layout="constrained")
plots.learning_curves(returns, steps, ax=left, xlabel="steps", smooth=2, legend=False).set_title(
    "What it earns"
)
plots.learning_curves(values, steps, ax=right, xlabel="steps", ylabel="max Q of an upright pole")
right.axhline(50, color="black", linewidth=1)
right.annotate("the most that is possible", (steps[-1], 80), ha="right")
right.set(title="What it believes", yscale="log", ylim=(1, None))
plt.show()
