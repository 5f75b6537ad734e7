"""How far an agent has come: its counters, the schedules that follow them, its logs, and all that in a file."""

import functools
import reprlib
import warnings
from collections import deque
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback

from rl_agents.approximators.features import OneHot, TileCoding, default_features
from rl_agents.display import Contents, ShownAsTable
from rl_agents.saving import SafeSaving
from rl_agents.saving.mixin import constructor_defaults, setting_names
from rl_agents.schedules import Curve, Linear, RunLength, is_function
from rl_agents.stepping.normalization import statistics_of
from rl_agents.stepping.world import EPISODES, STEPS, new_clock
from rl_agents.training.curves import Curves
from rl_agents.training.ingredients import overrides
from rl_agents.training.logs import LogInterval, LogTimer, record_progress, silent_logger
from rl_agents.training.predictor import Predictor
from rl_envs.checks import whole_number

# At 0 these let an agent learn nothing.
_STEP_SIZES = "learning_rate", "critic_learning_rate", "clip_range", "clip_range_vf"


class TrackedAgent(SafeSaving, Predictor, ShownAsTable):
    _longer_run: RunLength | None = None  # to the end of the latest call, if that lies past the run's

    @functools.cached_property
    def _clock(self) -> np.ndarray:
        return new_clock()

    def _setup_model(self) -> None:
        self._run_length = RunLength()
        self._curves = Curves(self._clock, self.n_envs)
        if self._awaits_weights and self._has_tiles_by_axes():  # files name those, so this one is from 0.2.0
            self.policy_kwargs = self.policy_kwargs | {"features": TileCoding()}
        super()._setup_model()

    def _overrides(self, name: str) -> bool:
        return overrides(self, name)

    # Counters and schedules. Loops keep the clock, so that users' code always finds these up to date.

    @property
    def num_timesteps(self) -> int:
        return self._clock.item(STEPS)

    @num_timesteps.setter
    def num_timesteps(self, count: int) -> None:
        self._clock[STEPS] = whole_number("num_timesteps", count, low=0)

    @property
    def _episode_num(self) -> int:
        return self._clock.item(EPISODES)

    @_episode_num.setter
    def _episode_num(self, count: int) -> None:
        self._clock[EPISODES] = whole_number("episodes", count, low=0)

    @property
    def _current_progress_remaining(self) -> float:
        return max(0.0, 1 - self.num_timesteps / (self._longer_run or self._run_length).steps)

    @_current_progress_remaining.setter
    def _current_progress_remaining(self, _: float) -> None:
        """SB3 keeps this up to date. Ours follows from the steps taken."""

    def _curve(self, name: str, schedule: Any, high: float = np.inf) -> Curve:
        stretches = name in _STEP_SIZES and (
            is_function(schedule) or (isinstance(schedule, Linear) and schedule.end == 0)
        )
        run = self._longer_run if stretches and self._longer_run else self._run_length
        return self._curves.of(name, schedule, run, high)

    def _plan_run(self, end: RunLength, is_new: bool) -> None:
        """Hear where a call of `learn` is to end."""
        if is_new or self._run_length == RunLength():
            self._run_length = end
        is_past = end.steps > self._run_length.steps or end.episodes > self._run_length.episodes
        self._longer_run = end if is_past else None

    def _rate_setting(self) -> Any:
        """SB3's programs assign `learning_rate` or `lr_schedule`."""
        return (
            self.lr_schedule
            if self._overrides("lr_schedule") or "lr_schedule" in vars(self)
            else self.learning_rate
        )

    def _rate_curve(self) -> Curve:
        return self._curve("learning_rate", self._rate_setting())

    def lr_schedule(self, progress_remaining: float) -> float:
        """For code that trains with torch. Our own schedules go by the steps taken."""
        if callable(self.learning_rate):
            return float(self.learning_rate(progress_remaining))
        return float(self._rate_curve().at(self._clock))

    def _setup_lr_schedule(self) -> None:
        vars(self).pop("lr_schedule", None)

    def _warn_if_rate_has_run_out(self) -> None:
        if self.num_timesteps and self._curves.has_run_out("learning_rate"):
            warnings.warn(
                "The learning rate's schedule has reached 0, so going on learns nothing. "
                "Set agent.learning_rate, or restart the schedule with reset_num_timesteps=True.",
                stacklevel=4,
            )

    # Logging and display

    def _contents(self) -> Contents:
        """The settings that differ from the defaults, and how far it has come."""
        defaults, policy = constructor_defaults(type(self)), self.policy_class.__name__
        given = {name: getattr(self, name) for name in setting_names(type(self)) if hasattr(self, name)}
        rows = [
            (name, reprlib.repr(value))
            for name, value in given.items()
            if repr(value) not in (repr(defaults[name]), "{}")
        ]
        spaces = [("observations", self.observation_space), ("actions", self.action_space)]
        progress = f"{self.num_timesteps:,} steps and {self._episode_num:,} episodes"
        caption = f"{type(self).__name__} with {policy}, after {progress}"
        return Contents(caption, [*spaces, *rows])

    def _log_timer(self, interval: LogInterval, vector_steps: int, episodes: int) -> LogTimer:
        return LogTimer.of(interval, vector_steps, episodes)

    def _setup_learn(self, *args: Any, **kwargs: Any) -> tuple[int, BaseCallback]:
        if self._custom_logger or self.verbose or self.tensorboard_log:
            return super()._setup_learn(*args, **kwargs)
        self.set_logger(silent_logger())
        try:
            return super()._setup_learn(*args, **kwargs)
        finally:
            self._custom_logger = False

    def _record_training(self) -> None:
        """Record the algorithm's own figures in the logger."""

    def dump_logs(self) -> None:
        record_progress(self, self._episode_num, self._num_timesteps_at_start)
        self._record_training()
        self.logger.dump(step=self.num_timesteps)

    # What a file holds besides settings and parameters

    def _has_tiles_by_axes(self) -> bool:
        """Whether its features are the default, and there are too many axes for eight tiles along each."""
        is_linear = self.policy_class is self.policy_aliases.get("LinearPolicy")
        if not is_linear or self.policy_kwargs.get("features") is not None:
            return False
        return default_features(self.observation_space) not in (TileCoding(), OneHot(), np.ravel)

    def _saved_setting(self, name: str) -> Any:
        if name == "policy_kwargs" and self._has_tiles_by_axes():
            return self.policy_kwargs | {"features": default_features(self.observation_space)}
        return super()._saved_setting(name)

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        return ["policy", "policy.optimizer"] if hasattr(self.policy, "optimizer") else ["policy"], []

    def _get_progress(self) -> dict[str, Any]:
        """Numbers, strings and arrays, in lists and dictionaries. Subclasses add theirs."""
        normalizer = self.get_vec_normalize_env()
        return {
            "num_timesteps": self.num_timesteps,
            "episodes": self._episode_num,
            "n_updates": self._n_updates,
            "run_length": list(self._run_length),
            "generators": [generator.bit_generator.state for generator in self._generators()],
            "recent_episodes": [[float(info["r"]), int(info["l"])] for info in self.ep_info_buffer or ()],
            **self._legal.saved(),
            "normalization": statistics_of(normalizer) if normalizer else self._normalization,
        }

    def _set_progress(self, progress: dict[str, Any], resume: bool) -> None:
        """With `resume`, the unfinished episodes in `progress` go on. Its arrays are not to be trusted."""
        self.num_timesteps, self._episode_num = progress["num_timesteps"], progress["episodes"]
        self._n_updates = whole_number("n_updates", progress["n_updates"], low=0)
        self._run_length = RunLength(*(max(1.0, float(count)) for count in progress["run_length"]))
        for generator, state in zip(self._generators(), progress["generators"], strict=True):
            generator.bit_generator.state = state
        recent = [{"r": float(total), "l": int(length)} for total, length in progress["recent_episodes"]]
        self.ep_info_buffer = deque(recent, self.stats_window_size)
        self.ep_success_buffer = deque(maxlen=self.stats_window_size)
        self._normalization = progress["normalization"]
        self._legal.restore(progress)
