"""Planners, and agents that are true Stable-Baselines3 algorithms.

The names in `__init__.pyi` load on first use, so that `rl_agents.planning` needs no torch.
"""

import lazy_loader

import rl_envs  # noqa: F401  (registers the environments)
from rl_agents import sources  # noqa: F401  (notes how the files stand before any other is imported)

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
