"""The base of all our agents: an SB3 algorithm whose work is done by a loop that runs in stretches."""

import operator
import time
from abc import abstractmethod
from collections import deque
from collections.abc import Callable
from typing import Any, Self

import gymnasium as gym
import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm, maybe_make_env
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import is_wrapped
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.type_aliases import GymEnv, MaybeCallback
from stable_baselines3.common.vec_env import VecEnv

from rl_agents.training.cadence import NEVER, Cadence
from rl_agents.training.checks import whole_number
from rl_agents.training.encoding import Encoder, Interface
from rl_agents.training.masks import LegalActions, has_masks
from rl_agents.training.monitor import RecentMonitor
from rl_agents.training.pacing import LogInterval, LogTimer, Stride
from rl_agents.training.policy import AgentPolicy
from rl_agents.training.runner import Runner
from rl_agents.training.saving import SafeSaving
from rl_agents.training.schedules import Curve, RunLength, make_curve
from rl_agents.training.simulation import KnownTables
from rl_agents.training.spaces import as_batch
from rl_agents.training.world import EPISODES, STEPS, Episodes, View, World, new_clock
from rl_envs import NoTableError


class Agent(SafeSaving, BaseAlgorithm):
    """A subclass builds its policy and supplies a loop over a `World`. The rest is here.

    Each constructor argument is kept in an attribute of the same name: that is what `save` stores.
    """

    def __init__(
        self,
        policy: Any,
        env: GymEnv | str | None,
        learning_rate: Any,
        *,
        policy_kwargs: dict[str, Any] | None = None,
        stats_window_size: int = 100,
        tensorboard_log: str | None = None,
        verbose: int = 0,
        seed: int | None = None,
        device: Any = "auto",
        _init_setup_model: bool = True,
    ) -> None:
        if isinstance(policy, gym.Env | VecEnv) or (env is None and _init_setup_model):
            example = f'{type(self).__name__}("{next(iter(self.policy_aliases))}", env)'
            raise TypeError(f"An agent needs a policy and then an environment, as in {example}")
        self.stats_window_size = whole_number("stats_window_size", stats_window_size)
        super().__init__(
            policy,
            env,
            learning_rate,
            policy_kwargs=policy_kwargs,
            stats_window_size=self.stats_window_size,
            tensorboard_log=tensorboard_log,
            verbose=verbose,
            device=device,
            support_multi_env=True,
            seed=None if seed is None else whole_number("seed", seed, 0, 2**32 - 1),
        )
        self._run_length = RunLength()
        self._running_episodes: tuple[np.ndarray, np.ndarray] | None = None
        self._saved_position: dict[str, Any] | None = None
        self._left_at: list[tuple[int, int]] | None = None
        self._runner: Runner | None = None
        self._why_uncompiled: str | None = None
        self._curves: dict[str, tuple[Any, RunLength, Curve]] = {}
        self._generator, self._predict_generator = np.random.default_rng(), np.random.default_rng()
        if _init_setup_model:
            self._setup_model()

    # What a subclass supplies

    @abstractmethod
    def _build_policy(self) -> Encoder:
        """Check the settings, create `self.policy`, and return the encoder of its inputs."""

    @abstractmethod
    def _make_loop(self, world: World) -> Callable[[], Any]:
        """A function that acts, calls `world.step()` and learns while `world.running()`."""

    @abstractmethod
    def _choose(self, view: View, observation: Any, deterministic: bool) -> np.ndarray:
        """An action for each row, numbered as in a `World`. Random draws come from `_predict_generator`."""

    @abstractmethod
    def _action_probabilities(self, view: View, observation: Any) -> np.ndarray: ...

    @abstractmethod
    def _state_values(self, view: View) -> np.ndarray: ...

    @property
    def has_values(self) -> bool:
        return True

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

    def _finish_step(self, listener: Cadence | None) -> None:
        """Do the work that comes after `on_step`. A `listener` wants to hear if a rollout ends here."""
        if listener is not None:
            listener.end_rollout()

    def _record_training(self) -> None:
        """Record the algorithm's own figures in the logger."""

    def _live_setting_names(self) -> list[str]:
        """Settings that a callback may assign. The loop is then made anew."""
        return ["learning_rate", "gamma"]

    # Setting up

    def _setup_model(self) -> None:
        self.set_random_seed(self.seed)
        self._interface = Interface(self._build_policy(), self.observation_space, self.action_space)
        self._legal = LegalActions(self._interface)
        if isinstance(self.policy, AgentPolicy):
            self.device, self.policy.act = self.policy.place_on(self.device), self.predict
        self._read_legal_actions()

    def _refuse(self, reason: str, **neutral_values: Any) -> None:
        """Refuse settings that make no sense for this agent, unless they are at their neutral values."""
        for name, neutral in neutral_values.items():
            if getattr(self, name) != neutral:
                raise ValueError(f"{type(self).__name__} takes no {name}={getattr(self, name)!r}: {reason}")

    def _read_legal_actions(self) -> None:
        if self.env is not None and has_masks(self.env):
            try:
                self._legal.read_mdp(KnownTables(self.env).mdp)
            except NoTableError:
                return  # then they are learned as they are seen

    def set_random_seed(self, seed: int | None = None) -> None:
        if seed is not None:
            super().set_random_seed(seed)
            # Children, because the first environment draws from `default_rng(seed)` itself.
            for generator, child in zip(
                self._generators(), np.random.SeedSequence(seed).spawn(2), strict=True
            ):
                generator.bit_generator.state = np.random.PCG64(child).state

    def _generators(self) -> tuple[np.random.Generator, np.random.Generator]:
        return self._generator, self._predict_generator

    def _get_policy_from_name(self, policy_name: str) -> Any:
        if policy_name not in self.policy_aliases:
            known = " or ".join(map(repr, self.policy_aliases))
            raise ValueError(f"{type(self).__name__} takes {known} as its policy, not {policy_name!r}")
        return self.policy_aliases[policy_name]

    @staticmethod
    def _wrap_env(env: Any, verbose: int = 0, monitor_wrapper: bool = True) -> VecEnv:
        if isinstance(env, gym.vector.VectorEnv):
            raise TypeError("Agents take SB3's VecEnvs, not Gymnasium's: use `make_vec_env(id, n_envs=...)`")
        env = maybe_make_env(env, verbose)
        if monitor_wrapper and isinstance(env, gym.Env) and not is_wrapped(env, Monitor):
            env = RecentMonitor(env)
        return BaseAlgorithm._wrap_env(env, verbose, monitor_wrapper)

    def set_env(self, env: GymEnv | str, force_reset: bool = True) -> None:
        super().set_env(env, force_reset)  # type: ignore[arg-type]
        self._read_legal_actions()
        if force_reset:
            self._saved_position = None

    # Acting

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = False,
        action_masks: Any = None,
    ) -> tuple[Any, Any]:
        """The action for one observation or a batch: the best one if `deterministic`, else as in training.

        Without `action_masks`, the legal actions are those that the environment last gave for that observation.
        """
        view, batched = self._view_of(observation, action_masks)
        actions = self._interface.actions.decode_batch(self._choose(view, observation, deterministic))
        if batched:
            return actions, state
        return actions[0, ...] if isinstance(actions, np.ndarray) else actions[0], state

    def action_probabilities(self, observation: Any, action_masks: Any = None) -> np.ndarray:
        """The chance of each action under `predict(deterministic=False)`, for one observation or a batch."""
        view, batched = self._view_of(observation, action_masks)
        return self._action_probabilities(view, observation)[slice(None) if batched else 0]

    def state_values(self, observation: Any, action_masks: Any = None) -> np.ndarray:
        """V for one observation or a batch."""
        if not self.has_values:
            raise ValueError(f"This {type(self).__name__} learns no values")
        view, batched = self._view_of(observation, action_masks)
        return self._state_values(view)[slice(None) if batched else 0]

    def _view_of(self, observation: Any, action_masks: Any = None) -> tuple[View, bool]:
        """The encoded observations and their legal actions, and whether they came as a batch."""
        batch, batched = as_batch(self.observation_space, observation)
        x = self._interface.encoder.encode_batch(batch)
        numbering = self._interface.observations
        if numbering is None:
            numbers = np.zeros(len(x), np.int64)
        else:
            numbers = x if numbering is self._interface.encoder else numbering.encode_batch(batch)
        if action_masks is not None:
            legal = self._legal.checked(action_masks, len(x))
        else:
            legal = np.ones((len(x), 0), bool) if self._legal.table is None else self._legal.table[numbers]
        return View(x, numbers, legal), batched

    def _clock(self) -> np.ndarray:
        return new_clock(self.num_timesteps, self._episode_num)

    def _curve(self, name: str, schedule: Any, high: float = np.inf) -> Curve:
        """`make_curve` for this run, remembered because sampling a callable takes a while."""
        known = self._curves.get(name)
        if known is None or known[0] is not schedule or known[1] != self._run_length:
            known = self._curves[name] = (
                schedule,
                self._run_length,
                make_curve(name, schedule, self._run_length, high),
            )
        return known[2]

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
        steps = whole_number("total_timesteps", total_timesteps, low=0)
        episodes = NEVER if max_episodes is None else whole_number("max_episodes", max_episodes)
        log_timer = LogTimer(log_interval, -(-steps // self.n_envs), episodes)
        tb_log_name = tb_log_name or type(self).__name__
        runner = self._runner = Runner(self.env, self._interface, self._legal, self._clock())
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
            runner.world.clock[:] = self._clock()
            self._start_world(runner)
            callback.on_training_start({**locals(), "env": self.env}, globals())
            self._run(runner, callback, log_timer, self._episode_num + episodes)
        finally:
            self._runner = None
            runner.close()
        callback.on_training_end()
        return self

    def _setup_learn(self, *args: Any, **kwargs: Any) -> tuple[int, BaseCallback]:
        if self._custom_logger or self.verbose or self.tensorboard_log:
            return super()._setup_learn(*args, **kwargs)
        # SB3 would leave an empty folder behind for each silent run.
        self.set_logger(Logger(None, []))
        try:
            return super()._setup_learn(*args, **kwargs)
        finally:
            self._custom_logger = False

    def _resume_or_restart(self, runner: Runner, reset: bool) -> None:
        """Leave `_last_obs` at None, which makes SB3 reset, unless the episodes can truly go on."""
        saved, self._saved_position = self._saved_position, None
        if saved and runner.tables and self._running_episodes and not reset:
            self._last_obs = runner.tables.restore(saved, *self._running_episodes)
        elif reset or self._last_obs is None or self._was_moved(runner):
            self._abandon_episodes()

    def _was_moved(self, runner: Runner) -> bool:
        """Whether someone else stepped the environments, as evaluating on them does."""
        try:
            return runner.tables is not None and runner.tables.positions() != self._left_at
        except gym.error.ResetNeeded:
            return True

    def _abandon_episodes(self) -> None:
        self._last_obs = self._running_episodes = self._saved_position = None
        self._forget_episodes()

    def _start_world(self, runner: Runner) -> None:
        world = runner.world
        runner.stepper.start_at(self._last_obs)
        world.episode_return[:], world.episode_length[:] = self._running_episodes or (0.0, 0)
        self._running_episodes = world.episode_return, world.episode_length
        self._left_at = runner.tables.positions() if runner.tables else None

    def _run(self, runner: Runner, callback: BaseCallback, log_timer: LogTimer, last_episode: int) -> None:
        cadence, stride = Cadence(callback), Stride()
        live_settings = operator.attrgetter(*self._live_setting_names())
        try:
            loop, settings = self._make_loop(runner.world), live_settings(self)
            self._report_path(runner, cadence)
            go_on = True
            while go_on and (steps_left := self._steps_left()) > 0 and self._episode_num < last_episode:
                cadence.begin_rollout()
                if not self._steps_of_room() or settings != live_settings(self):
                    loop, settings = self._make_loop(runner.world), live_settings(self)
                until_due = cadence.steps_until_due()
                # The step on which a callback is due is a real one, so that it finds true `infos`.
                due = until_due == 1
                steps = min(steps_left, until_due - 1 or 1, stride.steps, log_timer.steps_left)
                episodes = min(last_episode - self._episode_num, cadence.episodes_until_due())
                episodes = min(episodes, log_timer.episodes_left)
                stride.start()
                finished = runner.run(loop, min(steps, self._steps_of_room()), episodes, real=due)
                steps = self._account_for(runner, finished)
                stride.adapt(steps)
                go_on = cadence.advance(steps, finished, runner.step_locals() if due else {})
                if not go_on:
                    self._note_stop()
                self._finish_step(cadence if due else None)
                if log_timer.advance(steps, len(finished.returns)):
                    self.dump_logs()
                if due and self._was_moved(runner):
                    self._abandon_episodes()
                    self._last_obs = runner.env.reset()  # type: ignore[assignment]
                    self._start_world(runner)
            cadence.end_rollout()
            if log_timer.logs_at_end and log_timer.has_news:
                self.dump_logs()
        except BaseException:
            # Ctrl-C or an error may have come in the middle of a step. What was learned stays.
            self._read_clock(runner)
            self._abandon_episodes()
            cadence.close_progress_bars()
            raise

    def _read_clock(self, runner: Runner) -> None:
        self.num_timesteps, self._episode_num = (
            runner.world.clock.item(STEPS),
            runner.world.clock.item(EPISODES),
        )
        self._current_progress_remaining = max(0.0, 1 - self.num_timesteps / self._run_length.steps)

    def _account_for(self, runner: Runner, finished: Episodes) -> int:
        """Bring SB3's attributes up to date after a stretch, and return its number of vector steps."""
        before = self.num_timesteps
        self._read_clock(runner)
        self._last_obs = runner.observations
        self._left_at = runner.tables.positions() if runner.tables else None
        if len(finished.returns):
            infos = runner.final_infos(finished, self.stats_window_size)
            self._update_info_buffer(infos, np.ones(len(infos), bool))
        return (self.num_timesteps - before) // self.n_envs

    def _report_path(self, runner: Runner, cadence: Cadence) -> None:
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
        progress = {
            "num_timesteps": self.num_timesteps,
            "episodes": self._episode_num,
            "n_updates": self._n_updates,
            "run_length": list(self._run_length),
            "generators": [generator.bit_generator.state for generator in self._generators()],
            "recent_episodes": [[float(info["r"]), int(info["l"])] for info in self.ep_info_buffer or ()],
            "legal": self._legal.table,
        }
        if position := self._saved_position or self._position():
            progress |= {"position": position, "running_episodes": self._running_episodes}
        return progress

    def _position(self) -> dict[str, Any] | None:
        if self.env is None or self._last_obs is None:
            return None
        try:
            tables = self._runner.tables if self._runner else KnownTables(self.env)
            return tables.snapshot() if tables and tables.positions() == self._left_at else None
        except (NoTableError, gym.error.ResetNeeded):
            return None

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
        if progress["legal"] is not None and self._legal.table is None:
            self._legal.restore(progress["legal"])
        if resume:
            self._saved_position = progress["position"]
            returns, lengths = progress["running_episodes"]
            self._running_episodes = returns.astype(float), lengths.astype(np.int64)
