"""The base of an agent that learns from replay. It follows SB3's `OffPolicyAlgorithm` step for step."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from stable_baselines3.common.type_aliases import MaybeCallback, TrainFreq, TrainFrequencyUnit

from rl_agents.compiling import bind, stream_of
from rl_agents.replay import sb3_files
from rl_agents.replay.acting import QAgent
from rl_agents.replay.bridge import Bridge, step_of
from rl_agents.replay.buffer import ReplayBuffer, new_batch
from rl_agents.replay.learner import LOSS, N_UPDATES, Learner, hooked
from rl_agents.replay.loop import ROLLOUT_STEPS, Explorer, Rhythm, run_replay
from rl_agents.replay.memory import Batch, Reading
from rl_agents.replay.storing import StoringAgent
from rl_agents.schedules import Schedule, check_schedule
from rl_agents.stepping.world import NEVER, TRAIN, World
from rl_agents.training.logs import LogInterval
from rl_envs.checks import flags, number, one_of, whole_number

MAX_BATCH_SIZE = 2**16

_FLAGS = "double_q dueling prioritized_replay replay target_network optimize_memory_usage"


class ReplayAgent(StoringAgent, QAgent):
    """A subclass keeps the settings in attributes, and supplies the rule."""

    learning_starts: int
    batch_size: int
    gradient_steps: int
    max_grad_norm: float
    tau: float
    target_update_interval: int
    target_network: bool
    prioritized_replay_beta: Schedule

    # What the loop last learned from.
    last_batch: Batch | None = None
    _honoured_methods = (*QAgent._honoured_methods, "train")

    @abstractmethod
    def _rule(self, batch: Batch) -> Any:
        """The `rule` of a `Learner` that draws such batches."""

    # Setting up

    def _setup_model(self) -> None:
        self._counts, self._report = np.zeros(3, np.int64), np.array([0.0, math.nan])
        self._check_settings()
        self._make_rhythm()
        super()._setup_model()

    def _check_settings(self) -> None:
        number("gamma", self.gamma, 0, 1)
        number("tau", self.tau, 0, 1)
        flags(self, *_FLAGS.split())
        if self.max_grad_norm != math.inf:
            number("max_grad_norm", self.max_grad_norm, 0)
        check_schedule("learning_rate", self.learning_rate)
        check_schedule("exploration_schedule", self._epsilon(), 1)
        check_schedule("prioritized_replay_beta", self.prioritized_replay_beta, 1)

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

    def _steps_between_syncs(self) -> int:
        interval = min(number("target_update_interval", self.target_update_interval, 0), NEVER)
        return max(int(interval // self.n_envs), 1) if self.target_network else NEVER

    def _make_learner(self, batch_size: int, clock: np.ndarray) -> Learner:
        self._check_settings()
        buffer = self._checked_buffer()
        n_rows = whole_number(
            "batch_size", batch_size if self.replay else buffer.capacity, high=MAX_BATCH_SIZE
        )
        ours, errors = isinstance(buffer, ReplayBuffer), np.zeros(n_rows)
        self.last_batch = batch = buffer.new_batch(n_rows) if ours else new_batch(n_rows, self._rows, 0)
        if ours and self._vec_normalize_env is None:
            memory = buffer.memory
        else:
            bridge = Bridge(buffer, self._rows, self._vec_normalize_env, self._environments)
            memory = bridge.memory(batch, errors, self.gamma)
        if self._loop is None:
            self._networks = None  # the user may have changed the modules or the optimizer's settings
        networks = self._current_networks(n_rows)
        self._epsilon_curve = self._curve("exploration_schedule", self._epsilon(), 1)
        return Learner(
            rule=self._rule(batch),
            online=networks.online,
            target=networks.target if self.target_network else networks.online,
            memory=memory,
            batch=batch,
            s=batch.before.view(self._rows.dtype),
            s_next=batch.after.view(self._rows.dtype),
            errors=errors,
            q_gradient=np.zeros((n_rows, self.action_space.n), np.float32),
            reading=Reading(float(getattr(buffer, "gamma", self.gamma)), getattr(buffer, "n_steps", 1)),
            tau=float(self.tau),
            max_grad_norm=float(self.max_grad_norm),
            learning_rate=self._rate_curve(),
            beta=self._curve("prioritized_replay_beta", self.prioritized_replay_beta, 1),
            report=self._report,
            clock=clock,
            stream=stream_of(self._generator),
        )

    def _make_loop(self, world: World) -> Callable[[], Any]:
        self._rhythm = rhythm = self._make_rhythm()
        learner: Any = self._make_learner(self.batch_size, world.clock)
        if learner.batch.legal_after.shape[1] not in (0, world.after.legal.shape[1]):
            raise ValueError("The replay buffer was made for an environment with action masks")
        if not (learner.online.network.compiled and learner.target.network.compiled):
            learner = hooked(learner, world.now.x, self._current_networks().sync_statistics)
        if self._bookmark.parts_left == TRAIN and not self.replay_buffer.size():
            rhythm.end_rollout(0, 0)  # a checkpoint owes updates, but came without its buffer
        scratch = np.zeros((2, self.action_space.n), np.float32)
        explorer = Explorer(self._epsilon_curve, np.zeros(self.n_envs), scratch, stream_of(self._generator))
        return bind(run_replay, learner, explorer, rhythm, step_of(world), world)

    def _report_path(self, *arguments: Any) -> None:
        if self.verbose and (reason := self._current_networks().why_torch()):
            print(f"Python calls the network, since {reason}.")
        super()._report_path(*arguments)

    def _loop_attributes(self) -> list[str]:
        return [*super()._loop_attributes(), "replay_buffer"]

    # Learning

    def learn(
        self,
        total_timesteps: int,
        callback: MaybeCallback = None,
        log_interval: LogInterval = 4,
        tb_log_name: str | None = "DQN",
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
        max_episodes: int | None = None,
    ) -> Self:
        is_read = callback or self.verbose or self.tensorboard_log or self._custom_logger
        if log_interval == 4 and not is_read:
            log_interval = None
        options = log_interval, tb_log_name, reset_num_timesteps, progress_bar, max_episodes
        return super().learn(total_timesteps, callback, *options)

    def _forget_episodes(self) -> None:
        self._counts[ROLLOUT_STEPS:] = 0

    def _steps_left(self) -> int:
        """As in SB3, a rollout that has begun is finished."""
        left, rhythm, taken = super()._steps_left(), self._rhythm, self._counts.item(ROLLOUT_STEPS)
        rest_of_rollout = 1 if rhythm.rollout_steps == NEVER else max(1, rhythm.rollout_steps - taken)
        if left <= 0:
            return rest_of_rollout if taken and self.num_timesteps > self._num_timesteps_at_start else 0
        return left

    def _rollout_is_over(self) -> bool:
        return self._rhythm.rollout_is_over()

    def _train_on_rollout(self, stopping: bool) -> None:
        if not (stopping or self._overrides("train")):
            self._go_on_with_step(TRAIN)
        elif (n_updates := self._rhythm.end_rollout(self.num_timesteps, self.n_envs)) and not stopping:
            self.train(gradient_steps=int(n_updates), batch_size=self.batch_size)

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        """Learn from `gradient_steps` batches. A subclass may replace this, as in SB3."""
        learner = self._make_learner(batch_size, self._clock)
        learner.train(whole_number("gradient_steps", gradient_steps))
        self._read_loop(plain=hasattr(self, "_logger"))

    def _read_loop(self, plain: bool) -> None:
        self._n_updates += int(self._report[N_UPDATES])
        self._report[N_UPDATES] = 0
        self.exploration_rate = float(self._epsilon_curve.at(self._clock))
        if plain:
            self._record_training()

    def _record_training(self) -> None:
        self.logger.record("rollout/exploration_rate", self.exploration_rate)
        if not math.isnan(self._report[LOSS]):
            self._update_learning_rate(self.policy.optimizer)
            self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
            self.logger.record("train/loss", self._report.item(LOSS))

    # Saving

    def _get_progress(self) -> dict[str, Any]:
        return super()._get_progress() | {"replay": self._counts.tolist()}

    def _set_progress(self, progress: dict[str, Any], resume: bool) -> None:
        super()._set_progress(progress, resume)
        counts = [whole_number("A count of steps", count, low=0) for count in progress["replay"]]
        self._counts[:] = counts

    @classmethod
    def _load_foreign(cls, *arguments: Any) -> Self:
        return sb3_files.load(cls, *arguments)
