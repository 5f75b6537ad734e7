"""Pictures of values, policies and learning. Each function draws on `ax`, or on a new figure, and returns it."""

from rl_agents.plots.curves import learning_curves

__all__ = ["learning_curves"]
