"""Comparing our DQN with SB3's: update by update, and over whole runs."""

from rl_agents.experiments.crosscheck.comparison import Comparison, head_to_head
from rl_agents.experiments.crosscheck.problem import Problem
from rl_agents.experiments.crosscheck.updates import Difference, Lockstep, lockstep

__all__ = ["Comparison", "Difference", "Lockstep", "Problem", "head_to_head", "lockstep"]
