"""Saving a run as it goes, and going on from there. Nothing is unpickled, also for SB3's agents."""

import json
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.callbacks import BaseCallback

from rl_agents.files import replacing
from rl_agents.saving.zipped import blaming
from rl_agents.stepping.world import NEVER
from rl_agents.training.agent import Agent
from rl_agents.writing import naming

_SECONDS_BETWEEN_LOOKS = 0.1
# Saving a large replay buffer should take no more than a twentieth of the run.
_WORK_PER_SAVE = 20
_SB3_COUNTERS = {"num_timesteps", "_episode_num", "_n_updates", "_n_calls", "exploration_rate"}


class PeriodicSaving(BaseCallback):
    """Calls `look` about ten times a second, and `save` after each `seconds`.

    It also saves after each `period` steps, and tells `save` whether that is the reason.
    """

    def __init__(
        self,
        save: Callable[[bool], object],
        seconds: float,
        period: int = NEVER,
        look: Callable[[], object] = lambda: None,
    ) -> None:
        super().__init__()
        self.save, self.seconds, self.period, self.look = save, seconds, period, look
        self._calls_between_looks, self._calls_at_last_look = 1, 0

    def _on_training_start(self) -> None:
        self._last_look = time.monotonic()
        self._next_save = self._last_look + self.seconds
        self._periods = self.model.num_timesteps // self.period

    def steps_until_due(self) -> int:
        until_period = self.period - self.model.num_timesteps % self.period
        until_look = self._calls_at_last_look + self._calls_between_looks - self.n_calls
        return min(until_look, -(-until_period // self.model.n_envs))

    def _on_step(self) -> bool:
        now, periods = time.monotonic(), self.num_timesteps // self.period
        rate = (self.n_calls - self._calls_at_last_look) / max(now - self._last_look, 1e-6)
        self._calls_between_looks = max(
            1, int(min(4 * self._calls_between_looks, rate * _SECONDS_BETWEEN_LOOKS))
        )
        self.look()
        if periods > self._periods or now >= self._next_save:
            self.save(periods > self._periods)
            self._next_save = now + max(self.seconds, _WORK_PER_SAVE * (time.monotonic() - now))
        self._periods, self._last_look, self._calls_at_last_look = periods, time.monotonic(), self.n_calls
        return True


def can_be_saved(model: Any) -> bool:
    """Other algorithms may have state that we know nothing of."""
    return isinstance(model, Agent) or type(model) in (A2C, DQN, PPO)


class RunFolder:
    """`run.json` holds a run's progress, and names the one checkpoint that counts by its "steps_taken"."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def progress(self) -> dict[str, Any]:
        if not (path := self.path / "run.json").exists():
            return {}
        with blaming(f"{path} is damaged", OSError):
            return dict(json.loads(path.read_text()))

    def write(self, progress: dict[str, Any]) -> None:
        with replacing(self.path / "run.json") as file:
            file.write(json.dumps(progress).encode())

    def save(self, model: Any, progress: dict[str, Any]) -> None:
        checkpoint = self.path / f"checkpoint-{model.num_timesteps}"
        try:
            with naming(checkpoint):
                _save(model, checkpoint)
            self.write(progress | {"steps_taken": model.num_timesteps})
        finally:
            self.remove_checkpoints(but_for=self.progress().get("steps_taken"))

    def restore(self, new_model: Any, settings: dict[str, Any]) -> Any:
        """The saved model, on the environment of a new one with these settings; or the new one, if none is saved."""
        if not (steps := self.progress().get("steps_taken")):
            return new_model
        checkpoint = self.path / f"checkpoint-{steps}"
        with blaming(f"{checkpoint} is damaged", MemoryError):
            return _restore(new_model, settings, checkpoint)

    def remove_checkpoints(self, but_for: int | None = None) -> None:
        for checkpoint in set(self.path.glob("checkpoint-*")) - {self.path / f"checkpoint-{but_for}"}:
            shutil.rmtree(checkpoint)


def _save(model: Any, checkpoint: Path) -> None:
    checkpoint.mkdir(parents=True, exist_ok=True)
    model.save(checkpoint / "model.zip")
    buffer = getattr(model, "replay_buffer", None)
    if not isinstance(model, Agent):
        for name, array in _arrays_of(buffer).items():
            np.save(checkpoint / name, array[: model.replay_buffer.size() + 1])
        counters = {name: getattr(model, name) for name in _SB3_COUNTERS & vars(model).keys()}
        position = [] if buffer is None else [buffer.pos, buffer.full]
        (checkpoint / "counters.json").write_text(json.dumps([counters, *position]))
    elif hasattr(model, "save_replay_buffer"):
        model.save_replay_buffer(checkpoint / "buffer.npz")


def _restore(model: Any, settings: dict[str, Any], checkpoint: Path) -> Any:
    if isinstance(model, Agent):
        code = settings | {"policy_class": model.policy_class}
        saved: Any = model.load(checkpoint / "model.zip", model.env, model.device, code, force_reset=False)
        if hasattr(saved, "load_replay_buffer"):
            saved.load_replay_buffer(checkpoint / "buffer.npz")
        return saved
    model.set_parameters(str(checkpoint / "model.zip"))
    counters, *position = json.loads((checkpoint / "counters.json").read_text())
    vars(model).update({name: counters[name] for name in _SB3_COUNTERS & vars(model).keys()})
    if (buffer := getattr(model, "replay_buffer", None)) is not None:
        buffer.pos, buffer.full = position
    for name, array in _arrays_of(buffer).items():
        stored = np.load(checkpoint / name, mmap_mode="r")
        array[: len(stored)] = stored
    model.set_random_seed(model.seed + model.num_timesteps)  # or it would draw its first numbers again
    return model


def _arrays_of(buffer: Any) -> dict[str, np.ndarray]:
    """The arrays of one of SB3's buffers, which it would pickle."""
    values = getattr(buffer, "__dict__", {}).values()
    parts = (part for value in values for part in (value.values() if isinstance(value, dict) else [value]))
    arrays = (part for part in parts if isinstance(part, np.ndarray))
    return {f"array-{number}.npy": array for number, array in enumerate(arrays)}
