"""Agents x settings x seeds, on all cores or on a cluster."""

from rl_agents.experiments.comparison.results import Results
from rl_agents.experiments.comparison.running import FailedRunsWarning, compare

__all__ = ["FailedRunsWarning", "Results", "compare"]
