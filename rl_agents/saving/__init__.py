"""Model files that are safe to open: loading never runs code from them."""

from rl_agents.saving.mixin import SafeSaving
from rl_agents.saving.settings import MissingCode, MissingCodeError
from rl_agents.saving.zipped import File, ModelFileError

__all__ = ["File", "MissingCode", "MissingCodeError", "ModelFileError", "SafeSaving"]
