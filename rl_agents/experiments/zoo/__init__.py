"""RL Baselines3 Zoo's own `train` and `enjoy`, with our agents, environments, settings and search spaces."""

try:
    from rl_agents.experiments.zoo.launcher import enjoy, train
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(f'{error}. The Zoo needs the zoo extra: pip install ".[zoo]"') from error

__all__ = ["enjoy", "train"]
