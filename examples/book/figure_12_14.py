"""Figure 12.14: The effect of λ

Each point is the best of several step sizes, and lower is better. On both problems λ = 1, which is Monte Carlo, is
the worst choice, and replacing traces with a λ between 0.7 and 0.95 are the best. The car's episodes are cut off after
1,000 steps.

The book collects this figure from older studies and does not give their settings. These are ours, and its puddle world
and pole are left out.
"""

import matplotlib.pyplot as plt
import numpy as np

from rl_agents import TileCoding, compare, plots

WALKS = 50
DRIVES = 10
LAMBDAS = (0, 0.4, 0.7, 0.8, 0.9, 0.95, 1)


def at_best(agent, env, alphas, **settings):
    """Each run's mean over its episodes, with the step size that does best."""
    common = {"gamma": 1, "shipped": False, "final_score": False, "progress": False}
    return min(
        compare(agent, env, vary={"learning_rate": alphas}, **common, **settings).means().values(),
        key=np.mean,
    )


def walk(lam, traces):
    alphas = np.geomspace(0.02, 1, 8) * (min(1, 3 * (1 - lam) + 0.05) if traces == "accumulating" else 1)
    settings = {"episodes": 10, "seeds": WALKS, "env_options": {"n_states": 19, "left_reward": -1}}
    return at_best("TD", "RandomWalk", alphas.tolist(), curve="rms_error", lam=lam, traces=traces, **settings)


def drive(lam, traces):
    largest = min(1.4, 3 * (1 - lam) + 0.01) if traces == "accumulating" else 1.4
    settings = {"episodes": 20, "seeds": DRIVES, "env_options": {"max_episode_steps": 1000}, "epsilon": 0}
    settings |= {"policy": "LinearPolicy", "policy_kwargs": {"features": TileCoding(8, 8)}}
    alphas = [largest / 8, largest / 16]
    return at_best("SARSA", "MountainCar-v0", alphas, curve="length", lam=lam, traces=traces, **settings)


scores = {}
for title, score, ylabel in ("Random walk", walk, "RMS error"), ("Mountain car", drive, "steps an episode"):
    scores[title] = {
        kind: {lam: score(lam, kind) for lam in LAMBDAS} for kind in ("accumulating", "replacing")
    }
    _, ax = plt.subplots(figsize=(5.3, 4), layout="constrained")
    plots.parameter_study(scores[title], xlabel="λ", ylabel=ylabel, ax=ax).set_title(title)
plt.show()
