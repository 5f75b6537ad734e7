"""The base of all our agents: an SB3 algorithm whose steps are taken by a compiled loop.

`learn` lets the loop run in stretches. A step that users' code takes part in is a plain one: Python leads it,
in SB3's order, and makes the loop anew if that code has changed anything that the loop was made from.
"""

import functools
import reprlib
import time
import warnings
from abc import abstractmethod
from collections import deque
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.type_aliases import GymEnv, MaybeCallback

from rl_agents.approximators.features import OneHot, TileCoding, default_features
from rl_agents.display import Contents, ShownAsTable
from rl_agents.saving import SafeSaving
from rl_agents.saving.mixin import constructor_defaults, setting_names
from rl_agents.schedules import Curve, RunLength
from rl_agents.stepping.bookmark import Bookmark
from rl_agents.stepping.environments import Environments
from rl_agents.stepping.normalization import statistics_of
from rl_agents.stepping.positions import members_of
from rl_agents.stepping.step_checks import explain_failed_reset
from rl_agents.stepping.steppers import StepResult
from rl_agents.stepping.world import (
    ACT,
    EPISODES,
    NEVER,
    NO_EPISODES,
    STEPS,
    STORE,
    TRAIN,
    WHOLE_STEP,
    Episodes,
    World,
    new_clock,
)
from rl_agents.training.callbacks import Callbacks
from rl_agents.training.curves import Curves
from rl_agents.training.ingredients import Ingredients, overrides
from rl_agents.training.logs import LogInterval, LogTimer, record_progress, silent_logger
from rl_agents.training.predictor import Predictor
from rl_agents.training.stretches import StretchLength
from rl_envs.checks import whole_number

_INNER_METHODS = (
    "collect_rollouts _on_step _sample_action _store_transition _update_current_progress_remaining"
)


class Agent(SafeSaving, Predictor, ShownAsTable):
    """A subclass builds its policy and supplies a loop over a `World`. The rest is here.

    Each constructor argument is kept in an attribute of the same name: that is what `save` stores.
    """

    # Whether the loop does a step at once, so that `on_step` follows the update. Else it has SB3's three parts.
    _learns_before_callbacks: ClassVar[bool] = False
    # Methods that plain steps call, and so honour a user's version of.
    _honoured_methods: ClassVar[tuple[str, ...]] = ("_update_info_buffer",)
    # Methods that `learn` would never call, with what to do instead of overriding them.
    _refused_methods: ClassVar[dict[str, str]] = dict.fromkeys(_INNER_METHODS.split(), "use a callback")

    # Whether it tells callbacks of each update, through their `on_update`.
    reports_updates: ClassVar[bool] = False

    # During `learn`
    _environments: Environments | None = None
    _callbacks: Callbacks | None = None
    _loop: Callable[[], Any] | None = None
    _ingredients: Ingredients | None = None
    _needs_plain_steps = False
    _why_uncompiled: str | None = None

    @functools.cached_property
    def _clock(self) -> np.ndarray:
        return new_clock()

    def _setup_model(self) -> None:
        self._run_length, self._bookmark = RunLength(), Bookmark()
        self._curves = Curves(self._clock, self.n_envs)
        if self._awaits_weights and self._has_tiles_by_axes():  # files name those, so this one is from 0.2.0
            self.policy_kwargs = self.policy_kwargs | {"features": TileCoding()}
        super()._setup_model()

    def set_env(self, env: GymEnv | str, force_reset: bool = True) -> None:
        super().set_env(env, force_reset)
        if force_reset and self._environments is None:
            self._abandon_episodes()

    def __getstate__(self) -> dict[str, Any]:
        """A copy that a callback takes is not itself learning, and will start new episodes."""
        learning = dict.fromkeys(["_environments", "_callbacks", "_loop", "_ingredients", "_last_obs"])
        return vars(self) | (learning if self._environments else {})

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if self._ingredients and self._environments and name in self._ingredients.names:
            self._environments.interrupt()  # in case an environment's own code has done this

    # What a subclass supplies

    @abstractmethod
    def _make_loop(self, world: World) -> Callable[[], Any]:
        """A function that acts, calls `world.step()` and learns while `world.running()`."""

    def _loop_attributes(self) -> list[str]:
        """The attributes that the loop is made from. When one is assigned, the loop is made anew."""
        return [name for name in setting_names(type(self)) if hasattr(self, name)]

    def _loop_is_outdated(self) -> bool:
        """Whether it depends on anything else that has changed, besides the policy's modules and optimizer."""
        return False

    def _steps_of_room(self) -> int:
        """How many vector steps fit the loop's buffers. At 0 the loop is made anew, and must then have room."""
        return NEVER

    def _steps_left(self) -> int:
        """How many vector steps the loop may take before we ask again. At 0, `learn` ends."""
        return -(-(self._total_timesteps - self.num_timesteps) // self.n_envs)

    def _rollout_is_over(self) -> bool:
        """Whether the step that was just stored calls for training."""
        return True

    def _train_on_rollout(self, stopping: bool) -> None:
        """The last part of a plain step. `stopping` says that a callback has ended training on this step."""
        self._go_on_with_step(TRAIN)

    def _read_loop(self, plain: bool) -> None:
        """Bring attributes up to date after the loop has taken a plain step or a stretch."""

    def _check_what_was_learned(self) -> None:
        """Raise if it has gone wrong in a way that the loop does not notice."""

    def _forget_episodes(self) -> None:
        """Drop all that belongs to unfinished episodes: the environments start afresh."""

    def _forget_choices(self) -> None:
        """Drop actions that were chosen ahead: the environments are no longer where they were chosen."""

    def _record_training(self) -> None:
        """Record the algorithm's own figures in the logger."""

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
        if self._environments is not None:
            raise ValueError("learn was called from inside learn, by a callback or an environment")
        steps = whole_number("total_timesteps", total_timesteps, low=0)
        episodes = NEVER if max_episodes is None else whole_number("max_episodes", max_episodes)
        log_timer = self._log_timer(log_interval, -(-steps // self.n_envs), episodes)
        tb_log_name = tb_log_name or type(self).__name__
        try:
            environments = self._open_environments()
            if self._bookmark.from_file and not reset_num_timesteps:
                self._last_obs = self._bookmark.restore(environments)
            if reset_num_timesteps or self._last_obs is None:
                self._abandon_episodes()  # which makes SB3 reset
            total_timesteps, callback = self._setup_learn(
                steps, callback, reset_num_timesteps, tb_log_name, progress_bar
            )
            if steps and (reset_num_timesteps or self._run_length == RunLength()):
                last_episode = self._episode_num + episodes if max_episodes else np.inf
                self._run_length = RunLength(total_timesteps, last_episode)
            if log_interval == "auto" and not (self.logger.output_formats or self._overrides("dump_logs")):
                log_timer = LogTimer()
            self._follow_environments(between_calls=True)
            callback.on_training_start({**locals(), "env": self.env}, globals())
            self._callbacks = Callbacks(callback)
            self._take_steps(self._callbacks, log_timer, self._episode_num + episodes)
        except BaseException as error:
            if self._last_obs is None and self._callbacks is None and isinstance(error, Exception):
                explain_failed_reset(members_of(self.env))
            if self._callbacks is not None:
                # Ctrl-C or an error may have come in the middle of a step. What was learned stays.
                self._abandon_episodes()
                self._callbacks.close_progress_bars()
                if self._loop is not None:
                    self._read_loop(plain=True)
            if type(error) is RuntimeError and isinstance(error.__cause__, StopIteration):
                raise error.__cause__ from None  # environments are called from a generator
            raise
        finally:
            self._close_environments()
            self._callbacks = None
        callback.on_training_end()
        return self

    def _take_steps(self, callbacks: Callbacks, log_timer: LogTimer, last_episode: int) -> None:
        self._current_loop()
        self._report_path(callbacks)
        self._warn_if_rate_has_run_out()
        stretch = StretchLength(self.n_envs, is_table=self._interface.encoder.shape == ())
        if self._bookmark.parts_left:  # the file was saved in the middle of a step
            self._finish_step(callbacks, stopping=False)
        go_on = may_have_moved = may_have_changed = True
        while go_on and (steps_left := self._steps_left()) > 0 and self._episode_num < last_episode:
            was_heard, until_due = callbacks.begin_rollout(), callbacks.steps_until_due()
            if was_heard or may_have_moved:
                self._follow_environments(will_simulate=until_due > 1)
            if not self._steps_of_room():
                self._loop = None
            if was_heard or may_have_changed or self._loop is None:
                self._current_loop()
            first_step, first_episode = self.num_timesteps, self._episode_num
            steps, episodes = self._curves.read_functions(again=False)
            if until_due > 1 and not self._needs_plain_steps:
                steps = min(steps, steps_left, until_due - 1, log_timer.steps_left, self._steps_of_room())
                episodes = min(episodes, last_episode - first_episode, log_timer.episodes_left)
                self._run_stretch(callbacks, stretch, steps, min(episodes, callbacks.episodes_until_due()))
                may_have_moved = may_have_changed = self._open().simulation is None
            else:
                go_on, may_have_moved = self._take_plain_step(callbacks), True
                may_have_changed = (
                    self._learns_before_callbacks or self._needs_plain_steps
                )  # else it has looked
            if log_timer.advance(
                (self.num_timesteps - first_step) // self.n_envs, self._episode_num - first_episode
            ):
                self.dump_logs()
                if self._overrides("dump_logs"):
                    may_have_moved = may_have_changed = True
        if go_on:
            callbacks.end_rollout()
        if log_timer.is_due_at_end:
            self.dump_logs()
        self._read_loop(plain=True)
        self._check_what_was_learned()

    def _run_stretch(self, callbacks: Callbacks, stretch: StretchLength, steps: int, episodes: int) -> None:
        """Let the loop take up to so many vector steps or episodes by itself."""
        environments, first_step, started = self._open(), self.num_timesteps, time.perf_counter()
        assert self._loop is not None
        assert self._ingredients is not None
        finished = environments.run(self._loop, min(steps, stretch.steps), episodes)
        steps = (self.num_timesteps - first_step) // self.n_envs
        self._last_obs = environments.observations()
        self._bookmark.mark(environments, self._last_obs)
        if environments.was_interrupted():
            if not self._learns_before_callbacks:
                self._bookmark.parts_left = STORE | TRAIN
                self._finish_step(None, stopping=False)
        elif environments.simulation is None and (change := self._ingredients.change_in_policy(self)):
            raise RuntimeError(
                f"While the environment took a step, {change}, which training notices too late. "
                "Do that from a callback, or give the environment a copy of the policy."
            )
        self._count_episodes(finished)
        self._read_loop(plain=False)
        self._check_what_was_learned()
        callbacks.skip(steps, finished)
        stretch.adapt(steps, environments.loop_seconds, time.perf_counter() - started)

    def _take_plain_step(self, callbacks: Callbacks) -> bool:
        """One step on the real environments, in SB3's order. Say whether training goes on."""
        environments, before = self._open(), self._last_obs
        finished = self._begin_plain_step(callbacks)
        result = environments.stepper.result()
        self._bookmark.mark(environments, result.new_obs)
        contents = result.contents()
        go_on = callbacks.on_step(self._step_locals(result), finished)
        if edited := result.edited_since(contents):
            self._take_edits(result, edited)
        if self._last_obs is before:
            self._last_obs = result.new_obs
        self._count_episodes(finished, result)
        if self._bookmark.parts_left:
            self._finish_step(callbacks, stopping=not go_on)
        elif go_on:
            callbacks.end_rollout()
        self._read_loop(plain=True)
        return go_on

    def _begin_plain_step(self, callbacks: Callbacks) -> Episodes:
        """All that comes before `on_step`."""
        assert self._loop is not None
        finished = self._open().step(self._loop, WHOLE_STEP if self._learns_before_callbacks else ACT)
        self._bookmark.parts_left = 0 if self._learns_before_callbacks else STORE | TRAIN
        return finished

    def _step_locals(self, result: StepResult) -> dict[str, Any]:
        return result._asdict()

    def _take_edits(self, result: StepResult, names: list[str]) -> None:
        if not self._learns_before_callbacks:
            self._open().stepper.take_edits(result, "actions" in names)
        elif names != ["new_obs"]:  # which is where the next step starts
            raise ValueError(
                f"A callback has edited locals[{next(name for name in names if name != 'new_obs')!r}], but "
                f"{type(self).__name__} learns from a step before it calls `on_step`: use a wrapper instead"
            )

    def _finish_step(self, listener: Callbacks | None, stopping: bool) -> None:
        """All that comes after `on_step`. A `listener` hears if a rollout ends here."""
        self._current_loop()
        if self._bookmark.parts_left & STORE:
            self._go_on_with_step(STORE)
        if self._rollout_is_over():
            if listener is not None and listener.has_rollout_hooks and not stopping:
                self._bookmark.parts_left = TRAIN
                listener.end_rollout()
                self._current_loop()
            self._bookmark.parts_left = 0
            self._train_on_rollout(stopping)
        self._bookmark.parts_left = 0

    def _go_on_with_step(self, parts: int) -> None:
        self._open().go_on_with_step(self._loop or self._current_loop(), parts)

    def _count_episodes(self, finished: Episodes, step: StepResult | None = None) -> None:
        infos = [] if finished is NO_EPISODES else self._open().final_infos(finished, self.stats_window_size)
        if step and self._needs_plain_steps and self._overrides("_update_info_buffer"):
            self._update_info_buffer(step.infos, step.dones)
        elif infos:
            self._update_info_buffer(infos, np.ones(len(infos), bool))

    # Following what users' code has changed

    def _current_loop(self) -> Callable[[], Any]:
        made_from = self._ingredients
        if (
            self._loop
            and made_from
            and made_from.are_unchanged(self, self._curves)
            and not self._loop_is_outdated()
        ):
            self._curves.read_functions(again=True)
            return self._loop
        for name, advice in self._refused_methods.items():
            if self._overrides(name):
                raise TypeError(
                    f"{type(self).__name__} defines {name}, which `learn` would never call: {advice}"
                )
        self._loop = self._ingredients = None
        self._loop = self._make_loop(self._open().world)
        self._curves.note_new_loop()
        self._needs_plain_steps = any(map(self._overrides, self._honoured_methods))
        methods = "lr_schedule", *self._honoured_methods, *self._refused_methods
        self._ingredients = Ingredients(self, self._loop_attributes(), methods)
        return self._loop

    def _overrides(self, name: str) -> bool:
        return overrides(self, name)

    def _follow_environments(self, will_simulate: bool = False, between_calls: bool = False) -> None:
        """Go on from wherever the environments now stand."""
        environments = self._open()
        if not environments.serve(self.env, will_simulate):
            environments = self._open_environments()
        observations, were_reset = self._bookmark.follow(environments, self._last_obs, between_calls)
        if observations is None:
            self._abandon_episodes()
            observations = environments.env.reset()
        elif were_reset:
            self._forget_episodes()
        if environments.stepper.go_to(observations, are_new=not self._bookmark.shows(observations)):
            self._forget_choices()
        self._last_obs = observations
        self._bookmark.mark(environments, observations)

    def _abandon_episodes(self) -> None:
        self._last_obs, self._bookmark = None, Bookmark()
        if self._environments:
            self._bookmark.open(self._environments.world)
        self._forget_episodes()

    def _open_environments(self) -> Environments:
        assert self.env is not None
        self._close_environments()
        self._environments = Environments(self.env, self._interface, self._legal, self._clock)
        self._bookmark.open(self._environments.world)
        return self._environments

    def _open(self) -> Environments:
        assert self._environments is not None
        return self._environments

    def _close_environments(self) -> None:
        if self._environments is not None:
            self._environments.close()
        self._environments = self._loop = self._ingredients = None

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
        return max(0.0, 1 - self.num_timesteps / self._run_length.steps)

    @_current_progress_remaining.setter
    def _current_progress_remaining(self, _: float) -> None:
        """SB3 keeps this up to date. Ours follows from the steps taken."""

    def _curve(self, name: str, schedule: Any, high: float = np.inf) -> Curve:
        return self._curves.of(name, schedule, self._run_length, high)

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

    def _report_path(self, callbacks: Callbacks) -> None:
        if not self.verbose:
            return
        why_real = self._open().why_real
        if callbacks.every_step and not why_real:
            why_real = (
                f"The callback {callbacks.every_step[0]} has no steps_until_due(), so it sees every step."
            )
        if overridden := [*filter(self._overrides, self._honoured_methods)]:
            why_real = why_real or f"Python leads each step, since {overridden[0]} is overridden."
        if self._why_uncompiled:
            print(f"Running the loop as plain Python. {self._why_uncompiled}")
        if why_real:
            print(f"Stepping the real environment. {why_real}")
        else:
            loop = "loop" if self._why_uncompiled else "compiled loop"
            print(f"Running the {loop} on the environment's table, since nothing can change its behaviour.")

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
            "legal": self._legal.table,
            "normalization": statistics_of(normalizer) if normalizer else self._normalization,
        } | self._bookmark.saved(self.env, self._environments)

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
        if progress["legal"] is not None and self._legal.table is None:
            self._legal.restore(progress["legal"])
        if resume:
            self._bookmark.load(progress)
