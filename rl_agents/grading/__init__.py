"""Exact grades for any agent on any environment with a table."""

from rl_agents.grading.grader import Grade, Grader, grade

__all__ = ["Grade", "Grader", "grade"]
