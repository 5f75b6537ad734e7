from rl_envs.checks import reals

__all__ = ["reals"]
