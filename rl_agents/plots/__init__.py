"""Pictures of values, policies and learning. Each function draws on `ax`, or on a new figure."""

from rl_agents.plots.animation import Animation
from rl_agents.plots.curves import learning_curves, regret_curves
from rl_agents.plots.football import football_field
from rl_agents.plots.graph import state_graph
from rl_agents.plots.grids import q_triangles, value_map
from rl_agents.plots.progress import animate_learning, animate_sweeps, picture
from rl_agents.plots.states import state_values, value_propagation
from rl_agents.plots.style import COLOURS

__all__ = [
    "COLOURS",
    "Animation",
    "animate_learning",
    "animate_sweeps",
    "football_field",
    "learning_curves",
    "picture",
    "q_triangles",
    "regret_curves",
    "state_graph",
    "state_values",
    "value_map",
    "value_propagation",
]
