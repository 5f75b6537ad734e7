"""The base of all our agents: an SB3 algorithm whose work is done by a loop that runs in stretches."""

import time
import warnings
from abc import abstractmethod
from collections import deque
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.type_aliases import GymEnv, MaybeCallback

from rl_agents.checks import whole_number
from rl_agents.saving import SafeSaving
from rl_agents.schedules import Curve, Curves, RunLength
from rl_agents.stepping.bookmark import Bookmark
from rl_agents.stepping.environments import Environments
from rl_agents.stepping.normalization import statistics_of
from rl_agents.stepping.world import (
    EPISODES,
    NEVER,
    STEPS,
    World,
    new_clock,
)
from rl_agents.training.callbacks import Callbacks
from rl_agents.training.driver import Driver
from rl_agents.training.pacing import LogInterval, LogTimer
from rl_agents.training.predictor import Predictor


class Agent(SafeSaving, Predictor):
    """A subclass builds its policy and supplies a loop over a `World`. The rest is here.

    Each constructor argument is kept in an attribute of the same name: that is what `save` stores.
    """

    _runner: Environments | None = None  # during `learn`
    _why_uncompiled: str | None = None

    def _setup_model(self) -> None:
        self._run_length, self._bookmark = RunLength(), Bookmark()
        self._curves = Curves()
        super()._setup_model()

    def set_env(self, env: GymEnv | str, force_reset: bool = True) -> None:
        super().set_env(env, force_reset)
        if force_reset:
            self._abandon_episodes()

    def __getstate__(self) -> dict[str, Any]:
        """A copy that a callback takes is not itself learning."""
        return vars(self) | {"_runner": None}

    # What a subclass supplies

    @abstractmethod
    def _make_loop(self, world: World) -> Callable[[], Any]:
        """A function that acts, calls `world.step()` and learns while `world.running()`."""

    def _forget_episodes(self) -> None:
        """Drop all that belongs to unfinished episodes: the environments start afresh."""

    def _steps_of_room(self) -> int:
        """How many vector steps fit the loop's buffers. At 0 the loop is made anew, and must then have room."""
        return NEVER

    def _steps_left(self) -> int:
        """How many vector steps the loop may take before we ask again. At 0, `learn` ends."""
        return -(-(self._total_timesteps - self.num_timesteps) // self.n_envs)

    def _note_stop(self) -> None:
        """A callback has ended training on this step, which `_finish_step` has yet to finish."""

    def _finish_step(self, listener: Callbacks | None) -> None:
        """Do the work that comes after `on_step`. A `listener` wants to hear if a rollout ends here."""
        if listener is not None:
            listener.end_rollout()

    def _record_training(self) -> None:
        """Record the algorithm's own figures in the logger."""

    def _live_setting_names(self) -> list[str]:
        """Settings that a callback may assign. The loop is then made anew, unless it reads them as a curve."""
        return ["learning_rate", "gamma"]

    # Schedules

    def _clock(self) -> np.ndarray:
        return new_clock(self.num_timesteps, self._episode_num)

    def _curve(self, name: str, schedule: Any, high: float = np.inf) -> Curve:
        return self._curves.of(name, schedule, self._run_length, high)

    # Learning

    def learn(
        self,
        total_timesteps: int,
        callback: MaybeCallback = None,
        log_interval: LogInterval = "auto",
        tb_log_name: str | None = None,
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
        max_episodes: int | None = None,
    ) -> Self:
        """Train for `total_timesteps` more steps or `max_episodes` more episodes, whichever ends first."""
        if self.env is None:
            raise ValueError("Learning needs an environment: pass `env=` to `load`, or call `set_env`")
        if self._takes_raw_observations:
            raise ValueError(
                "This model was trained under VecNormalize: to go on learning, load it with that wrapper"
            )
        steps = whole_number("total_timesteps", total_timesteps, low=0)
        episodes = NEVER if max_episodes is None else whole_number("max_episodes", max_episodes)
        log_timer = LogTimer(log_interval, -(-steps // self.n_envs), episodes)
        tb_log_name = tb_log_name or type(self).__name__
        runner = self._new_runner()
        try:
            self._resume_or_restart(runner, reset_num_timesteps)
            total_timesteps, callback = self._setup_learn(
                steps, callback, reset_num_timesteps, tb_log_name, progress_bar
            )
            if steps and (reset_num_timesteps or self._run_length == RunLength()):
                last_episode = self._episode_num + episodes if max_episodes else np.inf
                self._run_length = RunLength(total_timesteps, last_episode)
            if not self.logger.output_formats and log_interval == "auto":
                log_timer = LogTimer(None, steps, episodes)
            self._start_world(runner)
            callback.on_training_start({**locals(), "env": self.env}, globals())
            self._run(runner, Callbacks(callback), log_timer, self._episode_num + episodes)
        finally:
            self._close_runner()
        callback.on_training_end()
        return self

    def _new_runner(self) -> Environments:
        assert self.env is not None
        self._close_runner()
        self._runner = Environments(self.env, self._interface, self._legal, self._clock())
        return self._runner

    def _close_runner(self) -> None:
        if self._runner is not None:
            self._runner.close()
            self._runner = None

    def _setup_learn(self, *args: Any, **kwargs: Any) -> tuple[int, BaseCallback]:
        if self._custom_logger or self.verbose or self.tensorboard_log:
            return super()._setup_learn(*args, **kwargs)
        # SB3 would leave an empty folder behind for each silent run.
        self.set_logger(Logger(None, []))
        try:
            return super()._setup_learn(*args, **kwargs)
        finally:
            self._custom_logger = False

    def _resume_or_restart(self, runner: Environments, reset: bool) -> None:
        """Leave `_last_obs` at None, which makes SB3 reset, unless the episodes can truly go on."""
        if self._bookmark.from_file and not reset:
            self._last_obs = self._bookmark.restore(runner)
        if reset or self._last_obs is None or self._bookmark.is_lost(runner):
            self._abandon_episodes()

    def _abandon_episodes(self) -> None:
        self._last_obs, self._bookmark = None, Bookmark()
        self._forget_episodes()

    def _start_world(self, runner: Environments) -> None:
        if self._last_obs is None:
            self._last_obs = runner.env.reset()  # type: ignore[assignment]
        runner.world.clock[:] = self._clock()
        runner.stepper.start_at(self._last_obs)
        self._bookmark.open(runner)

    def _restart_runner(self) -> Environments:
        runner = self._new_runner()
        self._resume_or_restart(runner, reset=False)
        self._start_world(runner)
        return runner

    def _run(self, runner: Environments, cadence: Callbacks, log_timer: LogTimer, last_episode: int) -> None:
        try:
            driver = Driver(self, runner, cadence)
            self._report_path(runner, cadence)
            self._warn_if_rate_has_run_out()
            driver.run(log_timer, last_episode)
        except BaseException as error:
            # Ctrl-C or an error may have come in the middle of a step. What was learned stays.
            clock = (self._runner or runner).clock
            self.num_timesteps, self._episode_num = clock[STEPS], clock[EPISODES]
            self._abandon_episodes()
            cadence.close_progress_bars()
            if type(error) is RuntimeError and isinstance(error.__cause__, StopIteration):
                raise error.__cause__ from None  # environments and callbacks are called from generators
            raise

    def _warn_if_rate_has_run_out(self) -> None:
        curve = self._curves.latest("learning_rate")
        if self.num_timesteps and curve and curve.start > 0 and curve.at(self._clock()) == 0:
            warnings.warn(
                "The learning rate's schedule has reached 0, so going on learns nothing. "
                "Set agent.learning_rate, or restart the schedule with reset_num_timesteps=True.",
                stacklevel=4,
            )

    @property
    def _current_progress_remaining(self) -> float:
        return max(0.0, 1 - self.num_timesteps / self._run_length.steps)

    @_current_progress_remaining.setter
    def _current_progress_remaining(self, _: float) -> None:
        """SB3 keeps this up to date. Ours follows from the steps taken."""

    def _report_path(self, runner: Environments, cadence: Callbacks) -> None:
        why_real = runner.why_real
        if cadence.every_step and not why_real:
            why_real = (
                f"The callback {cadence.every_step[0]} has no steps_until_due(), so it sees every step."
            )
        if not self.verbose:
            return
        if self._why_uncompiled:
            print(f"Running the loop as plain Python. {self._why_uncompiled}")
        if why_real:
            print(f"Stepping the real environment. {why_real}")
        else:
            loop = "loop" if self._why_uncompiled else "compiled loop"
            print(f"Running the {loop} on the environment's table, since nothing can change its behaviour.")

    def dump_logs(self) -> None:
        record = self.logger.record
        seconds = max(time.time_ns() - self.start_time, 1) / 1e9
        if self.ep_info_buffer:
            for key, name in ("r", "ep_rew_mean"), ("l", "ep_len_mean"):
                record(
                    f"rollout/{name}",
                    sum(info[key] for info in self.ep_info_buffer) / len(self.ep_info_buffer),
                )
        if self.ep_success_buffer:
            record("rollout/success_rate", np.mean(self.ep_success_buffer))
        record("time/episodes", self._episode_num, exclude="tensorboard")
        record("time/fps", int((self.num_timesteps - self._num_timesteps_at_start) / seconds))
        record("time/time_elapsed", int(seconds), exclude="tensorboard")
        record("time/total_timesteps", self.num_timesteps, exclude="tensorboard")
        self._record_training()
        self.logger.dump(step=self.num_timesteps)

    # What a file holds besides settings and parameters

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
            "legal": self._legal.table,
            "normalization": statistics_of(normalizer) if normalizer else self._normalization,
        } | self._bookmark.saved(self.env, self._runner)

    def _set_progress(self, progress: dict[str, Any], resume: bool) -> None:
        """With `resume`, the unfinished episodes in `progress` go on. Its arrays are not to be trusted."""
        self.num_timesteps = whole_number("num_timesteps", progress["num_timesteps"], low=0)
        self._episode_num = whole_number("episodes", progress["episodes"], low=0)
        self._n_updates = whole_number("n_updates", progress["n_updates"], low=0)
        self._run_length = RunLength(*(max(1.0, float(count)) for count in progress["run_length"]))
        for generator, state in zip(self._generators(), progress["generators"], strict=True):
            generator.bit_generator.state = state
        recent = [{"r": float(total), "l": int(length)} for total, length in progress["recent_episodes"]]
        self.ep_info_buffer = deque(recent, self.stats_window_size)
        self.ep_success_buffer = deque(maxlen=self.stats_window_size)
        self._normalization = progress["normalization"]
        if progress["legal"] is not None and self._legal.table is None:
            self._legal.restore(progress["legal"])
        if resume:
            self._bookmark.load(progress)
