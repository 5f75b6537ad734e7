"""RL Baselines3 Zoo's own `train` and `enjoy`, with our agents, environments, settings and search spaces."""

try:
    from rl_agents.experiments.zoo import time_limit  # noqa: F401  (before anything else imports the Zoo)
    from rl_agents.experiments.zoo.launcher import enjoy, train
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(f'{error}. The Zoo needs the zoo extra: pip install ".[zoo]"') from error

__all__ = ["enjoy", "train"]
