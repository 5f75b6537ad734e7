"""Figure 12.6: TD(λ) beside the offline λ-return

On the 19-state random walk the two agree up to the best step size. Beyond it, accumulating traces make TD(λ) far worse,
and soon unstable, so the largest steps are not run.
"""

import matplotlib.pyplot as plt

from rl_agents import compare, plots

RUNS = 100
EPISODES = 10
ALPHAS = (0, 0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1)
LAMBDAS = (0, 0.4, 0.8, 0.9, 0.95, 0.975, 0.99, 1)


def errors_of(agent, alphas, **settings):
    """For each step size, each run's RMS error, averaged over its episodes."""
    results = compare(
        agent,
        "RandomWalk",
        episodes=EPISODES,
        seeds=RUNS,
        env_options={"n_states": 19, "left_reward": -1},
        vary={"learning_rate": alphas},
        gamma=1,
        curve="rms_error",
        shipped=False,
        final_score=False,
        progress=False,
        **settings,
    )
    return dict(zip(alphas, results.means().values(), strict=True))


stable = {lam: [alpha for alpha in ALPHAS if alpha <= 4.5 * (1 - lam) + 0.11] for lam in LAMBDAS}
panels = {
    "TD(λ)": {f"λ = {lam}": errors_of("TD", stable[lam], lam=lam) for lam in LAMBDAS},
    "Offline λ-return": {f"λ = {lam}": errors_of("OfflineLambdaReturn", ALPHAS, lam=lam) for lam in LAMBDAS},
}

for title, errors in panels.items():
    _, ax = plt.subplots(figsize=(5.3, 4.2), layout="constrained")
    # Where a few runs blow up, an interval would fill the picture.
    means = {label: {alpha: runs.mean() for alpha, runs in line.items()} for label, line in errors.items()}
    plots.parameter_study(means, xlabel="α", ylabel=f"RMS error over the first {EPISODES} episodes", ax=ax)
    ax.set(title=f"{title}, mean of {RUNS} runs", ylim=(0.25, 0.55))
plt.show()
