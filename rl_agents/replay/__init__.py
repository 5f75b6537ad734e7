"""Experience replay: the buffer, and the loop and base classes of the agent that learns from it."""

from rl_agents.replay.buffer import ReplayBuffer
from rl_agents.replay.presets import PRESETS, preset

__all__ = ["PRESETS", "ReplayBuffer", "preset"]
