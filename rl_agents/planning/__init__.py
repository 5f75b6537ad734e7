"""Exact planning on a known MDP: the textbook algorithms, and `solve`, which is fast and proves its bound."""

from rl_agents.planning.errors import ConvergenceError, UnboundedValueError
from rl_agents.planning.evaluation import policy_evaluation, reachable_states
from rl_agents.planning.results import Evaluation, Solution, Step
from rl_agents.planning.solver import solve
from rl_agents.planning.textbook import policy_iteration, value_iteration

__all__ = [
    "ConvergenceError",
    "Evaluation",
    "Solution",
    "Step",
    "UnboundedValueError",
    "policy_evaluation",
    "policy_iteration",
    "reachable_states",
    "solve",
    "value_iteration",
]
