"""Model files that are safe to open: loading never runs code from them."""

from rl_agents.training.saving.archive import ModelFileError
from rl_agents.training.saving.mixin import SafeSaving
from rl_agents.training.saving.settings import MissingCode, MissingCodeError

__all__ = ["MissingCode", "MissingCodeError", "ModelFileError", "SafeSaving"]
