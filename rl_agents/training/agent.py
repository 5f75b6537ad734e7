"""The base of all our agents: an SB3 algorithm whose steps are taken by a compiled loop.

`learn` lets the loop run in stretches. A step that users' code takes part in is a plain one: Python leads it,
in SB3's order, and makes the loop anew if that code has changed anything that the loop was made from.
"""

import time
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from stable_baselines3.common.type_aliases import GymEnv, MaybeCallback

from rl_agents.compiling.binding import NotYetCompiled
from rl_agents.saving.mixin import setting_names
from rl_agents.schedules import RunLength
from rl_agents.stepping.bookmark import Bookmark
from rl_agents.stepping.environments import Environments
from rl_agents.stepping.positions import members_of
from rl_agents.stepping.step_checks import explain_failed_reset
from rl_agents.stepping.steppers import StepResult
from rl_agents.stepping.world import (
    ACT,
    NEVER,
    NO_EPISODES,
    STORE,
    TRAIN,
    WHOLE_STEP,
    Episodes,
    World,
)
from rl_agents.training.callbacks import Callbacks, Locals, refuse_classes
from rl_agents.training.ingredients import Ingredients
from rl_agents.training.logs import LogInterval, LogTimer
from rl_agents.training.progress import TrackedAgent
from rl_agents.training.stretches import StretchLength
from rl_envs.checks import whole_number

NO_LIMIT = 2**53  # steps, for a run that is given in episodes

_INNER_METHODS = (
    "collect_rollouts _on_step _sample_action _store_transition _update_current_progress_remaining"
)


class Agent(TrackedAgent):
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
    _job = 0, 1, 0, 1  # the counts of steps at its start and end, then those of episodes

    def _setup_model(self) -> None:
        self._bookmark = Bookmark()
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
        if name == "policy" and "_interface" in vars(self):
            self._check_policy(value)
        elif name == "learning_rate":
            vars(self).pop("lr_schedule", None)  # the later assignment counts
        if self._ingredients and name in self._ingredients.names and (environments := self._environments):
            # An environment's own code may be doing this. Then the loop must stop, and earlier changes not hide in it.
            if environments.is_in_stretch and not environments.was_interrupted():
                _refuse_late(self._change_noticed_late(self._ingredients))
            environments.interrupt()
        object.__setattr__(self, name, value)

    # What a subclass supplies

    @abstractmethod
    def _make_loop(self, world: World) -> Callable[[], Any]:
        """A function that acts, calls `world.step()` and learns while `world.running()`.

        It is `run_online`, `run_rollouts` or `run_replay`, each at the top of its folder's `loop.py`.
        """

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

    def _forget_episode(self, env: int) -> None:
        """The same for one environment, where its episodes are kept apart from the others'."""
        self._forget_episodes()

    def _forget_choices(self) -> None:
        """Drop actions that were chosen ahead: the environments are no longer where they were chosen."""

    # Learning

    def learn(
        self,
        total_timesteps: int | None = None,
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
        if total_timesteps is None and max_episodes is None:
            raise TypeError("learn needs total_timesteps, max_episodes or both")
        refuse_classes(callback)
        if total_timesteps is None:
            total_timesteps = NO_LIMIT - (0 if reset_num_timesteps else self.num_timesteps)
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
            if steps:
                last_episode = self._episode_num + episodes if max_episodes else np.inf
                self._plan_run(RunLength(total_timesteps, last_episode), is_new=reset_num_timesteps)
            if log_interval == "auto" and not (self.logger.output_formats or self._overrides("dump_logs")):
                log_timer = LogTimer()
            self._follow_environments(between_calls=True)
            callback.on_training_start(Locals(locals(), env=self.env), globals())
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
        self._job = self.num_timesteps, self._total_timesteps, self._episode_num, last_episode
        self._current_loop()
        if not (callbacks.every_step or self._needs_plain_steps):
            self._announce_steps()
        self._report_path(callbacks)
        self._warn_if_rate_has_run_out()
        stretch = StretchLength(self.n_envs, is_table=self._interface.encoder.shape == ())
        if self._bookmark.parts_left:  # the file was saved in the middle of a step
            self._finish_step(callbacks, stopping=False)
        go_on, users_code_ran, is_checked, was_waiting = True, True, False, self._waits_to_compile()
        while go_on and (steps_left := self._steps_left()) > 0 and self._episode_num < last_episode:
            if callbacks.begin_rollout():
                users_code_ran, is_checked = True, False
            until_due = callbacks.steps_until_due()
            if users_code_ran:
                self._follow_environments(will_simulate=until_due > 1)
            if not self._steps_of_room():
                self._loop = None
            if self._loop is None or (users_code_ran and not (is_checked and until_due == 1)):
                self._current_loop()
            first_step, first_episode = self.num_timesteps, self._episode_num
            self._active_environments().logs_steps = bool(callbacks.step_listeners)
            steps, episodes = self._curves.read_functions(again=False)
            if until_due > 1 and not self._needs_plain_steps:
                if was_waiting and not (was_waiting := self._waits_to_compile()):
                    self._announce_steps()
                steps = min(steps, steps_left, until_due - 1, log_timer.steps_left, self._steps_of_room())
                episodes = min(episodes, last_episode - first_episode, log_timer.episodes_left)
                self._run_stretch(callbacks, stretch, steps, min(episodes, callbacks.episodes_until_due()))
                users_code_ran, is_checked = not self._active_environments().has_simulated, False
            else:
                go_on, users_code_ran = self._take_plain_step(callbacks), True
                # In SB3's order, it has checked the loop after the callbacks, as far as another plain step needs.
                is_checked = not (self._learns_before_callbacks or self._needs_plain_steps)
            for callback in callbacks.due_by_episodes():
                go_on, users_code_ran, is_checked = callback.after_episodes() and go_on, True, False
            steps, episodes = (
                (self.num_timesteps - first_step) // self.n_envs,
                self._episode_num - first_episode,
            )
            if log_timer.advance(steps, episodes):
                self.dump_logs()
                if self._overrides("dump_logs"):
                    users_code_ran, is_checked = True, False
        if go_on:
            callbacks.end_rollout()
        if log_timer.is_due_at_end:
            self.dump_logs()
        self._read_loop(plain=True)
        self._check_what_was_learned()

    def _share_done(self) -> float:
        first_step, last_step, first_episode, last_episode = self._job
        of_steps = (self.num_timesteps - first_step) / max(last_step - first_step, 1)
        return max(of_steps, (self._episode_num - first_episode) / max(last_episode - first_episode, 1))

    def _waits_to_compile(self) -> bool:
        return isinstance(self._loop, NotYetCompiled) and not self._loop.compiled

    def _announce_steps(self) -> None:
        """An environment's equations are worth compiling only for a loop that is."""
        steps = self._total_timesteps - self.num_timesteps
        self._active_environments().expect(0 if self._waits_to_compile() else steps)

    def _run_stretch(self, callbacks: Callbacks, stretch: StretchLength, steps: int, episodes: int) -> None:
        """Let the loop take up to so many vector steps or episodes by itself."""
        environments = self._active_environments()
        first_step, started = self.num_timesteps, time.perf_counter()
        assert self._loop is not None
        assert self._ingredients is not None
        stretch.follow(is_compiled=not self._waits_to_compile())
        finished = environments.run(self._loop, min(steps, stretch.steps), episodes)
        steps = (self.num_timesteps - first_step) // self.n_envs
        self._last_obs = environments.observations()
        self._bookmark.mark(environments, self._last_obs)
        if environments.was_interrupted():
            _refuse_late(self._ingredients.change_in_policy(self))
            self._bookmark.parts_left = 0 if self._learns_before_callbacks else environments.parts_left()
            if self._bookmark.parts_left:
                self._finish_step(None, stopping=False)
        elif not environments.has_simulated:
            _refuse_late(self._change_noticed_late(self._ingredients))
        self._count_episodes(finished)
        self._read_loop(plain=False)
        self._check_what_was_learned()
        if environments.logs_steps:
            callbacks.tell_of_steps(environments.logged_steps())
        callbacks.skip(steps, finished)
        stretch.adapt(steps, environments.loop_seconds, time.perf_counter() - started)

    def _change_noticed_late(self, made_from: Ingredients) -> str | None:
        outdated = self._loop_is_outdated() and "a global or a policy that the loop reads was changed"
        return made_from.change_in_policy(self) or outdated or None

    def _take_plain_step(self, callbacks: Callbacks) -> bool:
        """One step on the real environments, in SB3's order. Say whether training goes on."""
        environments, before = self._active_environments(), self._last_obs
        finished = self._begin_plain_step(callbacks)
        result = environments.stepper.result()
        self._bookmark.mark(environments, result.new_obs)
        contents = result.contents()
        if environments.logs_steps:
            callbacks.tell_of_steps(environments.logged_steps())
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
        finished = self._active_environments().step(
            self._loop, WHOLE_STEP if self._learns_before_callbacks else ACT
        )
        self._bookmark.parts_left = 0 if self._learns_before_callbacks else STORE | TRAIN
        return finished

    def _step_locals(self, result: StepResult) -> dict[str, Any]:
        return result._asdict()

    def _take_edits(self, result: StepResult, names: list[str]) -> None:
        if not self._learns_before_callbacks:
            self._active_environments().stepper.take_edits(result, "actions" in names)
        elif names != ["new_obs"]:  # which is where the next step starts
            raise ValueError(
                f"A callback has edited locals[{next(name for name in names if name != 'new_obs')!r}], but "
                f"{type(self).__name__} learns from a step before it calls `on_step`: use a wrapper instead"
            )

    def _finish_step(self, listener: Callbacks | None, stopping: bool) -> None:
        """All that comes after `on_step`. A `listener` hears if a rollout ends here."""
        self._current_loop(will_train=False)
        if self._bookmark.parts_left & STORE:
            self._go_on_with_step(STORE)
        if self._rollout_is_over():
            if listener is not None and listener.has_rollout_hooks and not stopping:
                self._bookmark.parts_left = TRAIN
                listener.end_rollout()
                self._current_loop()
            elif self._ingredients and not self._ingredients.can_train():
                self._current_loop()
            self._bookmark.parts_left = 0
            self._train_on_rollout(stopping)
        self._bookmark.parts_left = 0

    def _go_on_with_step(self, parts: int) -> None:
        self._active_environments().go_on_with_step(self._loop or self._current_loop(), parts)

    def _count_episodes(self, finished: Episodes, step: StepResult | None = None) -> None:
        infos = []
        if finished is not NO_EPISODES:
            infos = self._active_environments().final_infos(finished, self.stats_window_size)
        if step and self._needs_plain_steps and self._overrides("_update_info_buffer"):
            self._update_info_buffer(step.infos, step.dones)
        elif infos:
            self._update_info_buffer(infos, np.ones(len(infos), bool))

    # Following what users' code has changed

    def _current_loop(self, will_train: bool = True) -> Callable[[], Any]:
        made_from = self._ingredients
        if (
            self._loop
            and made_from
            and made_from.are_unchanged(self, self._curves, will_train)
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
        self._check_policy(self.policy)
        self._loop = self._make_loop(self._active_environments().world)
        self._curves.note_new_loop(self._active_environments().simulation is None)
        self._needs_plain_steps = any(map(self._overrides, self._honoured_methods))
        methods = "lr_schedule", *self._honoured_methods, *self._refused_methods
        self._ingredients = Ingredients(self, self._loop_attributes(), methods)
        return self._loop

    def _follow_environments(self, will_simulate: bool = False, between_calls: bool = False) -> None:
        """Go on from wherever the environments now stand."""
        environments = self._active_environments()
        if not environments.serve(self.env, will_simulate):
            environments = self._open_environments()
        elif not (between_calls or environments.stepper.masked) and self._bookmark.is_at(
            environments, self._last_obs
        ):
            return
        observations, cut_off = self._bookmark.follow(environments, self._last_obs, between_calls)
        if observations is None:
            self._abandon_episodes()
            observations = environments.env.reset()
        for env in cut_off:
            self._forget_episode(env)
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

    def _active_environments(self) -> Environments:
        assert self._environments is not None
        return self._environments

    def _close_environments(self) -> None:
        if self._environments is not None:
            self._environments.close()
        self._environments = self._loop = self._ingredients = None

    def _report_path(self, callbacks: Callbacks) -> None:
        if not self.verbose:
            return
        why_real = self._active_environments().why_real
        if callbacks.every_step and not why_real:
            why_real = (
                f"The callback {callbacks.every_step[0]} has no steps_until_due(), so it sees every step."
            )
        if overridden := [*filter(self._overrides, self._honoured_methods)]:
            why_real = why_real or f"Python leads each step, since {overridden[0]} is overridden."
        if self._why_uncompiled:
            print(f"Running the loop as plain Python. {self._why_uncompiled}")
        elif self._waits_to_compile():
            print("Starting the loop as plain Python. It will be compiled as soon as that saves time.")
        if why_real:
            print(f"Stepping the real environment. {why_real}")
        else:
            loop = "loop" if self._why_uncompiled or self._waits_to_compile() else "compiled loop"
            model = "table" if self._active_environments().tables else "equations"
            print(f"Running the {loop} on the environment's {model}, since nothing can change its behaviour.")

    # Unfinished episodes in a file

    def _get_progress(self) -> dict[str, Any]:
        return super()._get_progress() | self._bookmark.saved(self.env, self._environments)

    def _set_progress(self, progress: dict[str, Any], resume: bool) -> None:
        super()._set_progress(progress, resume)
        if resume:
            self._bookmark.load(progress)


def _refuse_late(change: str | None) -> None:
    if change:
        raise RuntimeError(
            f"While the environment took a step, {change}, which training notices too late. "
            "Do that from a callback, or give the environment a copy."
        )
