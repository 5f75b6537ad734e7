"""The noise in a policy gradient

Policy-gradient agents follow Σ weight · ∇ log π(a | s), and differ in the weight. REINFORCE uses the
sampled return, or that less a baseline V(s). An actor-critic uses its critic's Q(s, a), or the TD error,
which on average is Q(s, a) - V(s).

Here each estimates the gradient of the random policy on the football field, from one episode at a time. The
critics are given the true values. All four are right on average. The baseline and the critic each remove
noise, and together they remove most of it. A critic that is still learning pays for this with a bias.
"""

import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np

from rl_agents import REINFORCE, ActorCritic, plots
from rl_agents.planning import policy_evaluation

env, gamma, rate = gym.make("RLCourse/Football-v0"), 0.9, 1e-8  # so small that the policy stays as it is
uniform = np.full((7, 4), 1 / 4)
truth = policy_evaluation(env, uniform, gamma)
# The policy gradient theorem, for a softmax: discounted visits · π(a | s) · advantage.
visits = np.linalg.solve(np.eye(7) - gamma * env.unwrapped.T.mean(axis=1).T, env.unwrapped.mdp.initial)
exact = visits[:, None] * uniform * (truth.Q - truth.V[:, None])

methods = {
    "REINFORCE": (REINFORCE, {"baseline": False}),
    "REINFORCE with a baseline": (REINFORCE, {"baseline": True}),
    "actor-critic with Q": (ActorCritic, {"critic": "q"}),
    "actor-critic with the TD error": (ActorCritic, {"critic": "v", "n_steps": 1}),
}
estimates = {}
for name, (rule, settings) in methods.items():
    agent = rule("TabularPolicy", env, rate, gamma=gamma, discount_gradient=True, seed=0, **settings)
    agent.critic_weights[:] = truth.Q if settings.get("critic") == "q" else truth.V[:, None]
    path = [agent.preferences.copy()]
    for _ in range(1500):
        agent.learn(1000, max_episodes=1)
        path.append(agent.preferences.copy())
    estimates[name] = np.diff(path, axis=0) / rate

variance = {name: samples.var(axis=0).sum() for name, samples in estimates.items()}
print(f"{'exact':<31} ∂J/∂θ(3, right) = {exact[3, 0]:.2f}")
for name, samples in estimates.items():
    print(f"{name:<31} mean estimate   = {samples[:, 3, 0].mean():.2f}, total variance {variance[name]:.2f}")

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 3.6), sharey=True, layout="constrained")
rows = range(len(methods))
low, high = np.percentile([samples[:, 3, 0] for samples in estimates.values()], [5, 95], axis=1)
left.hlines(rows, low, high, plots.COLOURS[5], linewidth=9, label="90% of episodes")
left.plot([samples[:, 3, 0].mean() for samples in estimates.values()], rows, "ko", label="mean")
left.axvline(exact[3, 0], color=plots.COLOURS[1], linestyle="--", label="exact")
left.set(title="One episode's estimate", xlabel="∂J/∂θ(3, right)", yticks=rows, yticklabels=list(methods))
right.bar_label(right.barh(rows, list(variance.values()), color=plots.COLOURS[0]), fmt=" %.2f")
right.set(
    title="The variance of the whole gradient", xlabel="summed over all θ", xmargin=0.15, ylim=(3.6, -0.6)
)
figure.legend(loc="outside lower center", ncols=3, frameon=False)
plt.show()
