"""The base of agents that learn from replay. It follows SB3's `OffPolicyAlgorithm` step for step."""

import functools
from abc import abstractmethod
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common import buffers as sb3_buffers
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.type_aliases import TrainFreq, TrainFrequencyUnit
from stable_baselines3.common.vec_env import VecEnv, VecFrameStack, unwrap_vec_wrapper
from stable_baselines3.her import HerReplayBuffer

from rl_agents.compiling import bind
from rl_agents.networks import Rows
from rl_agents.replay import files
from rl_agents.replay.bridge import Bridge
from rl_agents.replay.buffer import ReplayBuffer, new_batch
from rl_agents.replay.loop import (
    HELD,
    ROLLOUT_EPISODES,
    ROLLOUT_STEPS,
    STORED_STEPS,
    Rhythm,
    run_replay,
)
from rl_agents.replay.memory import Batch, Step
from rl_agents.training.agent import Agent
from rl_agents.training.cadence import NEVER, Cadence
from rl_agents.training.checks import number, one_of, whole_number
from rl_agents.training.masks import has_masks
from rl_agents.training.saving import File
from rl_agents.training.saving.settings import MissingCode, require_code, storable_class
from rl_agents.training.world import World

MAX_BATCH_SIZE = 2**16

# Ours gives the same samples as these, in less time and memory.
_REPLACED_BUFFERS = sb3_buffers.ReplayBuffer, sb3_buffers.DictReplayBuffer, sb3_buffers.NStepReplayBuffer
_INNER_METHODS = ("collect_rollouts", "_on_step", "_sample_action", "_store_transition")

for _buffer_class in (*_REPLACED_BUFFERS, HerReplayBuffer):
    storable_class(_buffer_class)


class ReplayAgent(Agent):
    """A subclass keeps SB3's off-policy settings in attributes, and supplies the learner of `run_replay`."""

    buffer_size: int
    learning_starts: int
    batch_size: int
    gamma: float
    train_freq: Any
    gradient_steps: int
    replay_buffer_class: Any
    replay_buffer_kwargs: dict[str, Any]
    optimize_memory_usage: bool
    n_steps: int
    replay: bool
    action_space: spaces.Discrete

    replay_buffer: Any = None
    # What the loop last learned from.
    last_batch: Batch | None = None
    _rows: Rows
    _running: tuple[Callable[[], Any], Rhythm] | None = None
    _stopping = False

    @abstractmethod
    def _make_learner(self, memory: Any, batch: Batch, errors: np.ndarray, clock: np.ndarray) -> Any:
        """An object with `memory`, `act`, `train` and `sync_target`, whose `online` is a network."""

    @abstractmethod
    def _steps_between_syncs(self) -> int: ...

    @abstractmethod
    def _priority_settings(self) -> dict[str, Any]:
        """Keywords for `ReplayBuffer`; none for uniform replay."""

    def _read_learner(self, record: bool) -> None:
        """Bring attributes up to date after the learner has worked."""

    # Setting up

    def _setup_model(self) -> None:
        if overridden := [name for name in _INNER_METHODS if hasattr(self, name)]:
            raise TypeError(
                f"{type(self).__name__} defines {overridden[0]}, which the compiled loop would never call: "
                "override `train`, or use a callback"
            )
        self._counts = np.zeros(HELD + 1, np.int64)
        self._make_rhythm()
        super()._setup_model()
        self.replay_buffer = self._make_buffer()

    def _train_freq(self) -> TrainFreq:
        given = self.train_freq if isinstance(self.train_freq, tuple | list) else (self.train_freq, "step")
        if len(given) != 2:
            raise ValueError(f"train_freq must be a number or a pair such as (1, 'episode'), not {given!r}")
        unit = one_of("The unit of train_freq", getattr(given[1], "value", given[1]), ("step", "episode"))
        return TrainFreq(whole_number("train_freq", given[0]), TrainFrequencyUnit(unit))

    def _make_rhythm(self) -> Rhythm:
        self.train_freq = frequency, unit = self._train_freq()
        by_steps = unit is TrainFrequencyUnit.STEP
        if not (by_steps or self.replay):
            raise ValueError(
                "With replay=False, a batch is the last train_freq steps: it cannot count episodes"
            )
        whole_number("batch_size", self.batch_size, high=MAX_BATCH_SIZE)
        return Rhythm(
            rollout_steps=frequency if by_steps else NEVER,
            rollout_episodes=NEVER if by_steps else frequency,
            gradient_steps=whole_number("gradient_steps", self.gradient_steps, low=-1),
            learning_starts=number("learning_starts", self.learning_starts, 0),
            steps_between_syncs=self._steps_between_syncs(),
            counts=self._counts,
        )

    def _make_buffer(self) -> Any:
        size = self.buffer_size if self.replay else self.train_freq.frequency * self.n_envs
        arguments = size, self.observation_space, self.action_space
        options: dict[str, Any] = {"device": self.device, "n_envs": self.n_envs}
        priorities, given = self._priority_settings(), self.replay_buffer_kwargs
        if priorities and not self.replay:
            raise ValueError("prioritized_replay needs replay, but replay=False")
        if self.replay_buffer_class in (None, ReplayBuffer, *_REPLACED_BUFFERS):
            options |= {"n_steps": self.n_steps, "gamma": self.gamma, "in_order": not self.replay}
            options |= {"generator": self._generator, "masked": self.env is not None and has_masks(self.env)}
            options["n_stack"] = _frames_per_observation(self.env, self.observation_space)
            return ReplayBuffer(*arguments, **options | priorities | given)
        if priorities or self.n_steps > 1 or not self.replay:
            raise ValueError(
                "prioritized_replay, n_steps and replay=False need the default replay_buffer_class"
            )
        if self.env is None or isinstance(self.replay_buffer_class, MissingCode):
            return None  # predicting needs no buffer
        require_code(given)
        if issubclass(self.replay_buffer_class, HerReplayBuffer):
            options["env"] = self.env
        options["optimize_memory_usage"] = self.optimize_memory_usage
        return self.replay_buffer_class(*arguments, **options | given)

    def set_env(self, env: Any, force_reset: bool = True) -> None:
        had_env = self.env is not None
        super().set_env(env, force_reset)
        # Only the environment tells whether frames are stacked and actions masked.
        if not had_env and not (self.replay_buffer and self.replay_buffer.size()):
            self.replay_buffer = self._make_buffer()

    # Learning

    def _setup_learn(self, total_timesteps: int, *args: Any, **kwargs: Any) -> tuple[int, BaseCallback]:
        if isinstance(self.replay_buffer, ReplayBuffer):
            self.replay_buffer.require_room(total_timesteps)
        return super()._setup_learn(total_timesteps, *args, **kwargs)

    def _new_learner(self, batch_size: int, clock: np.ndarray) -> Any:
        buffer = self.replay_buffer
        if buffer is None:
            require_code(self.replay_buffer_class)
            raise ValueError("This replay_buffer_class needs an environment: pass `env=` to `load`")
        if buffer.n_envs != self.n_envs or buffer.action_space != self.action_space:
            raise ValueError("The replay buffer was made for other environments")
        ours = isinstance(buffer, ReplayBuffer)
        if ours and buffer.rows.space != self.observation_space:
            raise ValueError(f"The replay buffer holds observations from {buffer.rows.space}")
        if ours and "gamma" not in self.replay_buffer_kwargs:
            buffer.gamma = self.gamma
        n_rows = whole_number(
            "batch_size", batch_size if self.replay else buffer.capacity, high=MAX_BATCH_SIZE
        )
        self.last_batch = batch = buffer.new_batch(n_rows) if ours else new_batch(n_rows, self._rows, 0)
        errors = np.zeros(n_rows)
        if ours and self._vec_normalize_env is None:
            return self._make_learner(buffer.memory, batch, errors, clock)
        bridge = Bridge(buffer, self._rows, self._vec_normalize_env, self._runner)
        return self._make_learner(bridge.memory(batch, errors, self.gamma), batch, errors, clock)

    def _make_loop(self, world: World) -> Callable[[], Any]:
        rhythm, learner = self._make_rhythm(), self._new_learner(self.batch_size, world.clock)
        if learner.batch.legal_after.shape[1] not in (0, world.after.legal.shape[1]):
            raise ValueError("The replay buffer was made for an environment with action masks")
        before, after = world.before.x.view(np.uint8), world.after.x.view(np.uint8)
        step = Step(
            before, world.action, world.reward, after, world.terminated, world.done, world.after.legal
        )
        state = learner, rhythm, step, world
        compiles = learner.online.compiled and learner.target.compiled
        loop = bind(run_replay, *state) if compiles else functools.partial(run_replay, *state)
        self._counts[HELD] = self._overrides_train()
        self._running = loop, rhythm
        return loop

    def _run(self, *args: Any) -> None:
        self._stopping = False
        try:
            super()._run(*args)
            self._read_learner(record=True)
        finally:
            self._running = None

    def _forget_episodes(self) -> None:
        self._counts[ROLLOUT_STEPS:HELD] = 0

    def _steps_left(self) -> int:
        """As in SB3, a rollout that has begun is finished."""
        assert self._running is not None
        left, rhythm, taken = super()._steps_left(), self._running[1], self._counts.item(ROLLOUT_STEPS)
        rest_of_rollout = 1 if rhythm.rollout_steps == NEVER else max(1, rhythm.rollout_steps - taken)
        if left <= 0:
            return rest_of_rollout if taken and self.num_timesteps > self._num_timesteps_at_start else 0
        return min(left, rest_of_rollout) if self._counts[HELD] else left

    def _note_stop(self) -> None:
        self._stopping = True

    def _finish_step(self, listener: Cadence | None) -> None:
        assert self._running is not None
        (loop, rhythm), counts = self._running, self._counts
        overridden = self._overrides_train()
        counts[HELD] = listener is not None or overridden or self._stopping
        loop()
        counts[HELD] = overridden
        rollout_ends = rhythm.rollout_is_over() and not self._stopping
        if rollout_ends and listener is not None:
            listener.end_rollout()
        if rollout_ends and not overridden:
            loop()
        elif rollout_ends or self._stopping:
            n_updates = rhythm.end_rollout(self.num_timesteps, self.n_envs)
            if n_updates and rollout_ends:
                self.train(gradient_steps=int(n_updates), batch_size=self.batch_size)
        self._read_learner(record=listener is not None)

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        """Learn from `gradient_steps` batches. A subclass may replace this, as in SB3."""
        learner = self._new_learner(batch_size, self._clock())
        learner.train(whole_number("gradient_steps", gradient_steps))
        self._read_learner(record=hasattr(self, "_logger"))

    def _overrides_train(self) -> bool:
        return getattr(self.train, "__func__", None) is not ReplayAgent.train

    # Saving

    def save(
        self, path: File, exclude: Iterable[str] | None = None, include: Iterable[str] | None = None
    ) -> None:
        included = list(include or ())
        if "replay_buffer" in included:
            raise ValueError("A model's file cannot hold the replay buffer: use save_replay_buffer")
        super().save(path, exclude, included)

    def save_replay_buffer(self, path: File) -> None:
        """Write the buffer as plain arrays. A failure leaves an older file whole."""
        files.save(self._own_buffer(), path)

    def load_replay_buffer(self, path: File, truncate_last_traj: bool = True) -> None:
        """Read what `save_replay_buffer` wrote. A smaller buffer keeps the newest transitions.

        `truncate_last_traj` has no effect: returns never run on past a gap between transitions.
        """
        if self._running:
            raise ValueError("The replay buffer cannot be replaced during `learn`")
        files.load(self._own_buffer(), path)

    def _own_buffer(self) -> ReplayBuffer:
        if not isinstance(self.replay_buffer, ReplayBuffer):
            raise TypeError("Only the default replay_buffer_class can be stored without pickle")
        return self.replay_buffer

    def _get_progress(self) -> dict[str, Any]:
        return super()._get_progress() | {
            "replay": self._counts[STORED_STEPS : ROLLOUT_EPISODES + 1].tolist()
        }

    def _set_progress(self, progress: dict[str, Any], resume: bool) -> None:
        super()._set_progress(progress, resume)
        counts = [whole_number("A count of steps", count, low=0) for count in progress["replay"]]
        self._counts[STORED_STEPS : ROLLOUT_EPISODES + 1] = counts


def _frames_per_observation(env: VecEnv | None, space: spaces.Space) -> int:
    """How many frames an image seems to stack. A wrong guess costs memory, never correctness."""
    if env is None or not is_image_space(space):
        return 1
    if stacker := unwrap_vec_wrapper(env, VecFrameStack):
        count = stacker.stacked_obs.n_stack
    else:
        # The names in `NativeAtari` and in Gymnasium's `FrameStackObservation`.
        count = next(
            (env.get_attr(name, [0])[0] for name in ("n_stack", "stack_size") if env.has_attr(name)), 1
        )
    return count if isinstance(count, int) and count > 0 and (space.shape or (1,))[0] % count == 0 else 1
