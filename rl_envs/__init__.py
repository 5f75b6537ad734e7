"""Finite MDPs as Gymnasium environments. Importing this package registers `RLCourse/*`."""

from rl_envs.env import MDPEnv
from rl_envs.grid.env import GridWorldEnv
from rl_envs.grid.model import Grid
from rl_envs.mdp import MDP, NoTableError
from rl_envs.registration import register_all

__all__ = ["MDP", "Grid", "GridWorldEnv", "MDPEnv", "NoTableError"]

register_all()
