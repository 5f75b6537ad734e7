"""Three ways to plan

Value iteration applies V(s) ← max over a of Q(s, a) to every state, sweep after sweep. A synchronous sweep
reads only the last sweep's values, so news of the exit travels one cell per sweep. An asynchronous sweep
reads the newest values, and here carries the news much further. Policy iteration solves for a policy's
values and then makes it greedy: its iterations are the fewest, and each costs the most.

Nobody needs V* to know when to stop. If a sweep moves no value by more than Δ, then none is further than Δγ
/ (1 - γ) from the truth.
"""

import gymnasium as gym
import matplotlib.pyplot as plt

from rl_agents import plots
from rl_agents.planning import policy_iteration, solve, value_iteration

MAZE = """
    + . . . .
    # # . # .
    . . . - .
    . # # . .
    . . S . .
"""
env, gamma = gym.make("RLCourse/GridWorld-v0", layout=MAZE, step_reward=0), 0.9
exact = solve(env, gamma, tol=1e-12)
results = {
    "synchronous": value_iteration(env, gamma, tol=1e-4, sweep="synchronous", history=True),
    "asynchronous": value_iteration(env, gamma, tol=1e-4, sweep="asynchronous", history=True),
    "policy iteration": policy_iteration(env, gamma, history=True),
}
# Iteration 1 is the first sweep, or the first policy. Value iteration's history also holds the start.
histories = {name: result.history[-result.iterations :] for name, result in results.items()}
errors = {name: [abs(step.V - exact.V).max() for step in steps] for name, steps in histories.items()}
for name, result in results.items():
    print(
        f"{name:<17}{result.iterations:>3} iterations, error {errors[name][-1]:.1e} ≤ {result.error_bound:.1e}"
    )

figure, axes = plt.subplots(1, 3, figsize=(11, 4.1), layout="constrained")


def draw(k):
    for ax, (name, steps) in zip(axes, histories.items(), strict=True):
        plots.value_map(env, steps[:k][-1], ax=ax, limits=(0, 1), colour_bar=ax is axes[-1])
        ax.set_title(name if k < len(steps) else f"{name}: done after {len(steps)}")


last = results["synchronous"].iterations
slider = plots.Animation(draw, [*range(1, 11), 15, 20, last], ax=axes, label="iteration {}")
slider.show(2)

figure, ax = plt.subplots(figsize=(8, 3.8), layout="constrained")
for (name, steps), colour, marker in zip(histories.items(), plots.COLOURS, "os^", strict=False):
    k, style = range(1, len(steps) + 1), {"color": colour, "marker": marker, "markersize": 4}
    ax.semilogy(k, errors[name], label=f"{name}: error", **style)
    ax.semilogy(k, [step.error_bound for step in steps], ":", label=f"{name}: bound", mfc="white", **style)
ax.set(
    title="The error stays under its bound", xlabel="iteration", ylabel="largest error in V", ylim=(1e-6, 20)
)
figure.legend(loc="outside right center")
plt.show()
