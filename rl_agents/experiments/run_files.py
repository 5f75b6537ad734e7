"""Where `train` keeps a run."""

import glob
import os
import secrets
import shutil
from pathlib import Path
from typing import Any

from rl_agents.files import replacing
from rl_agents.trained.loading import ORIGIN
from rl_agents.writing import refuse_to_replace


class RunFiles:
    """A model's file, and beside it the replay buffer and the folder of checkpoints.

    Two files cannot be replaced at once. So a new buffer waits under a name that the new model's file
    gives, and wherever the process is killed, the model that is there has its own buffer.
    """

    def __init__(self, out: str | os.PathLike[str]) -> None:
        path = Path(out)
        self.model = path if path.suffix.lower() == ".zip" or path.is_dir() else Path(f"{path}.zip")
        self.buffer = self.model.parent / f"{self.model.stem}-replay.npz"
        self.checkpoints = self.model.parent / f"{self.model.stem}-checkpoints"
        self._leftovers: set[Path] = set()

    def claim(self, overwrite: bool) -> None:
        """Make sure that a new run may write here. An older run's files stay until it does."""
        self._leftovers = {self.buffer, *self.checkpoints.glob("step-*.zip")}
        for path in self.model, *self._leftovers:
            refuse_to_replace(path, overwrite, ", resume the run")

    def save(self, model: Any) -> None:
        if hasattr(model, "save_replay_buffer"):
            getattr(model, ORIGIN)["buffer"] = token = secrets.token_hex(4)
            model.save_replay_buffer(self._waiting_buffer(token))
            self._leftovers.discard(self.buffer)
        model.save(self.model, include=[ORIGIN])
        self.settle_buffer(model)
        while self._leftovers:
            self._leftovers.pop().unlink(missing_ok=True)

    def settle_buffer(self, saved_model: Any) -> None:
        """Put its buffer in place, and remove those whose model was never saved."""
        own = self._waiting_buffer(getattr(saved_model, ORIGIN).get("buffer"))
        for path in list(self.model.parent.glob(f".{glob.escape(self.buffer.stem)}.{'?' * 8}.npz")):
            if path == own:
                path.replace(self.buffer)
            else:
                path.unlink()

    def _waiting_buffer(self, token: object) -> Path:
        return self.model.parent / f".{self.buffer.stem}.{token}.npz"

    def checkpoint(self, steps: int) -> Path:
        return self.checkpoints / f"step-{steps}.zip"

    def keep_checkpoint(self, steps: int) -> None:
        """A copy of the model's file as it is now."""
        with self.model.open("rb") as saved, replacing(self.checkpoint(steps)) as copy:
            shutil.copyfileobj(saved, copy)
