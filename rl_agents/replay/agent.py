"""The base of an agent that learns from replay. It follows SB3's `OffPolicyAlgorithm` step for step."""

import functools
import math
import warnings
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.type_aliases import MaybeCallback, TrainFreq, TrainFrequencyUnit
from stable_baselines3.common.utils import update_learning_rate
from stable_baselines3.dqn.policies import CnnPolicy, DQNPolicy, MultiInputPolicy

from rl_agents.acting.exploration import Exploration
from rl_agents.acting.predicting import action_probabilities, draw_actions, masked
from rl_agents.compiling import Hook, stream_of
from rl_agents.compiling.rules import Rule
from rl_agents.networks import RowEncoder, why_torch
from rl_agents.networks.building import flatten
from rl_agents.networks.evaluator import Evaluator
from rl_agents.replay import files, sb3_files
from rl_agents.replay.buffer import ReplayBuffer, new_batch
from rl_agents.replay.buffer_choice import checked_buffer, make_buffer
from rl_agents.replay.dueling import make_dueling
from rl_agents.replay.loop import (
    N_UPDATES,
    ROLLOUT_EPISODES,
    ROLLOUT_STEPS,
    STORED_STEPS,
    EpsilonGreedy,
    Timing,
    Trainer,
    hooked,
    huber_loss,
    run_replay,
)
from rl_agents.replay.memory import Batch, Returns
from rl_agents.replay.python_memory import PythonMemory, latest_transitions
from rl_agents.replay.q_networks import QNetworks, parts_of, write_q
from rl_agents.replay.targets import ReplayInputs, RuleOnBatch, new_targets
from rl_agents.saving import File, MissingCode
from rl_agents.schedules import Linear, Schedule, check_schedule, constant
from rl_agents.stepping.steppers import StepResult
from rl_agents.stepping.world import NEVER, TRAIN, Episodes, View, World
from rl_agents.training.callbacks import Callbacks
from rl_agents.training.logs import LogInterval
from rl_agents.training.rule_agent import RuleAgent
from rl_envs.checks import flags, number, of_type, one_of, whole_number

MAX_BATCH_SIZE = 2**16

_FLAGS = "double_q dueling prioritized_replay replay target_network optimize_memory_usage"
_SHAPING_SETTINGS = "dueling replay prioritized_replay prioritized_replay_alpha prioritized_replay_eps"
_GREEDY_METHODS = "policy.predict", "policy._predict", "policy.obs_to_tensor", "q_net._predict"
_TRAINING_METHODS = "train", "_update_learning_rate"


class ReplayAgent(RuleAgent):
    """A subclass keeps DQN's settings in attributes, and supplies the target."""

    policy_aliases: ClassVar[dict[str, Any]] = {
        "MlpPolicy": DQNPolicy,
        "CnnPolicy": CnnPolicy,
        "MultiInputPolicy": MultiInputPolicy,
    }
    _hooks: ClassVar[dict[str, type]] = {"target": ReplayInputs}
    _honoured_methods = (
        *RuleAgent._honoured_methods,
        *("predict", *_GREEDY_METHODS, *_TRAINING_METHODS, "replay_buffer.add", "replay_buffer.sample"),
    )

    policy: DQNPolicy
    action_space: spaces.Discrete
    batch_size: int
    double_q: bool
    dueling: bool
    exploration_final_eps: float
    exploration_fraction: float
    exploration_initial_eps: float
    exploration_schedule: Schedule | None
    gamma: float
    gradient_steps: int
    learning_starts: int
    max_grad_norm: float
    prioritized_replay_beta: Schedule
    replay: bool
    target_network: bool
    target_update_interval: int
    tau: float
    train_freq: Any

    _scheduled_epsilon = 0.0
    replay_buffer: Any = None
    _buffer_made_for: dict[str, Any]  # the settings that `make_buffer` last saw
    last_batch: Batch | None = None  # what the loop last learned from
    _networks: QNetworks | None = None
    _evaluator: Evaluator | None = None

    @abstractmethod
    def _target_rule(self, refused: dict[str, str]) -> Rule: ...

    def learn(
        self,
        total_timesteps: int | None = None,
        callback: MaybeCallback = None,
        log_interval: LogInterval = 4,
        tb_log_name: str | None = "DQN",
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
        max_episodes: int | None = None,
    ) -> Self:
        """Runs `run_replay`, as `_make_loop` binds it."""
        is_read = callback or self.verbose or self.tensorboard_log or self._custom_logger
        if log_interval == 4 and not (is_read or self._overrides("dump_logs")):
            log_interval = None
        options = log_interval, tb_log_name, reset_num_timesteps, progress_bar, max_episodes
        return super().learn(total_timesteps, callback, *options)

    def _make_loop(self, world: World) -> Callable[[], Any]:
        self._timing = timing = self._make_timing()
        trainer = self._make_trainer(self.batch_size, for_python=False)
        if self._bookmark.parts_left == TRAIN and not self.replay_buffer.size():
            timing.end_rollout(0, 0)  # a checkpoint owes updates, but came without its buffer
        self._acts_by_predict = any(map(self._overrides, ("predict", *_GREEDY_METHODS)))
        self._epsilon_curve = self._curve("exploration_schedule", self._epsilon(), 1)
        scratch = np.zeros(self.n_envs), np.zeros((2, self.action_space.n))
        epsilons = self._epsilon_curve, self._assigned_epsilon
        behaviour = EpsilonGreedy(*epsilons, *scratch, trainer.stream, self._acts_by_predict)
        networks = self._current_networks(0)
        driven = trainer if networks.are_compiled else hooked(trainer, world, networks.sync_statistics)
        return self._bind(
            run_replay, world, behaviour, latest_transitions(world), trainer.memory, timing, driven
        )

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        """Learn from `gradient_steps` batches. A subclass may replace this, as in SB3."""
        if sets_own_rate := self._overrides("_update_learning_rate"):
            self._update_learning_rate(self.policy.optimizer)
        trainer = self._make_trainer(batch_size, for_python=True)
        if sets_own_rate:
            first, *others = (float(group["lr"]) for group in self.policy.optimizer.param_groups)
            trainer = trainer._replace(learning_rate=constant(math.nan if others else first))
        trainer.train(whole_number("gradient_steps", gradient_steps))
        self._read_report()

    def _make_trainer(self, batch_size: int, for_python: bool) -> Trainer:
        self._check_settings()
        self._refuse("it was built for another, so make a new agent", **self._built_with)
        is_masked = self._environments.stepper.masked if self._environments else None
        buffer, encoder = checked_buffer(self, is_masked), self._encoder
        size = whole_number("batch_size", batch_size if self.replay else buffer.capacity, high=MAX_BATCH_SIZE)
        self.last_batch = batch = (
            buffer.new_batch(size) if isinstance(buffer, ReplayBuffer) else new_batch(size, encoder, 0)
        )
        networks = self._current_networks(max(size, self.n_envs))
        refused = dict.fromkeys(["q", "q_target"], "only the next state's action mask is stored")
        rule = self._target_rule(refused if batch.legal_after.shape[1] else {})
        targets = new_targets(rule, batch, encoder.dtype, int(self.action_space.n))
        if for_python or rule.function.is_users or not networks.are_compiled:
            targets = targets._replace(rule=Hook(self._bind(RuleOnBatch.call, targets.rule)))
        errors, q = np.zeros(size), np.zeros((size, self.action_space.n))
        memory = PythonMemory(buffer, encoder, self._vec_normalize_env, self._raw_now, self.gamma)
        huber_loss.prepare(batch, q, targets.y, errors, q_gradient := q.astype(np.float32))
        return Trainer(
            online=networks.online,
            target=networks.target if self.target_network else networks.online,
            memory=memory.for_loops(self._environments, batch, errors),
            returns=Returns(float(getattr(buffer, "gamma", self.gamma)), getattr(buffer, "n_steps", 1)),
            batch=batch,
            targets=targets,
            q=q,
            errors=errors,
            q_gradient=q_gradient,
            q_now=np.zeros((self.n_envs, self.action_space.n)),
            tau=float(self.tau),
            max_grad_norm=float(self.max_grad_norm),
            learning_rate=self._rate_curve(),
            beta=self._curve("prioritized_replay_beta", self.prioritized_replay_beta, 1),
            report=self._report,
            clock=self._clock,
            stream=stream_of(self._generator),
        )

    def _current_networks(self, capacity: int) -> QNetworks:
        if self._networks is None or not self._networks.serve(self.policy, capacity):
            self._networks = QNetworks(self.policy, capacity)
        return self._networks

    def _loop_attributes(self) -> list[str]:
        return [*super()._loop_attributes(), "replay_buffer"]

    # Around the loop

    def _setup_learn(self, total_timesteps: int, *args: Any, **kwargs: Any) -> tuple[int, BaseCallback]:
        if isinstance(self.replay_buffer, ReplayBuffer):
            self.replay_buffer.require_room(total_timesteps)
        return super()._setup_learn(total_timesteps, *args, **kwargs)

    def _follow_environments(self, *args: Any, **kwargs: Any) -> None:
        """A rollout outlasts episodes that are cut off, or evaluating often would keep it from ever training."""
        steps, episodes = self._counts[ROLLOUT_STEPS:].tolist()
        lengths = self._active_environments().world.episode_length.copy()
        super()._follow_environments(*args, **kwargs)
        if steps and not self._counts[ROLLOUT_STEPS]:
            cut = lengths > self._active_environments().world.episode_length
            self._counts[ROLLOUT_STEPS:] = steps, episodes + cut.sum()
        if (normalizer := self._vec_normalize_env) and normalizer.observation_space == self.observation_space:
            self._raw_now[:] = self._encoder.encode_batch(normalizer.get_original_obs())

    def _forget_episodes(self) -> None:
        super()._forget_episodes()
        self._counts[ROLLOUT_STEPS:] = 0

    def _steps_left(self) -> int:
        """As in SB3, a rollout that has begun is finished."""
        left, length = super()._steps_left(), self._timing.rollout_steps
        taken = self._counts.item(ROLLOUT_STEPS)
        if left <= 0 and taken and self.num_timesteps > self._num_timesteps_at_start:
            return 1 if length == NEVER else max(1, length - taken)
        return left

    def _begin_plain_step(self, callbacks: Callbacks) -> Episodes:
        if self._acts_by_predict and self.num_timesteps >= self.learning_starts:
            world, predict = self._active_environments().world, self.predict
            masks = {"action_masks": world.now.legal} if world.now.legal.shape[1] else {}
            actions, _ = predict(self._last_obs, deterministic=False, **masks)
            world.action[:] = self._interface.actions.encode_batch(np.ravel(actions))
            if masks and not world.now.legal[np.arange(self.n_envs), world.action].all():
                raise ValueError(f"predict chose {actions}, against the environment's action masks")
        return super()._begin_plain_step(callbacks)

    def _step_locals(self, result: StepResult) -> dict[str, Any]:
        return super()._step_locals(result) | {
            "buffer_actions": result.actions,
            "replay_buffer": self.replay_buffer,
            "num_collected_steps": self._counts.item(ROLLOUT_STEPS) + 1,
            "num_collected_episodes": self._counts.item(ROLLOUT_EPISODES),
        }

    def _rollout_is_over(self) -> bool:
        return self._timing.rollout_is_over()

    def _train_on_rollout(self, stopping: bool) -> None:
        if not (stopping or (self._needs_plain_steps and any(map(self._overrides, _TRAINING_METHODS)))):
            self._go_on_with_step(TRAIN)
        elif (n_updates := self._timing.end_rollout(self.num_timesteps, self.n_envs)) and not stopping:
            self.train(gradient_steps=int(n_updates), batch_size=self.batch_size)

    def _read_loop(self, plain: bool) -> None:
        self._scheduled_epsilon = float(self._epsilon_curve.at(self._clock.data))  # type: ignore[arg-type]
        self.logger.record("rollout/exploration_rate", self.exploration_rate)
        self._read_report()

    def _read_report(self) -> None:
        n_updates, loss, rate = self._report.tolist()
        if not (n_updates and self._networks):
            return
        self._networks.show_gradients()
        self._n_updates, self._report[N_UPDATES] = self._n_updates + int(n_updates), 0
        record = self.logger.record if hasattr(self, "_logger") else lambda *_, **__: None
        if not self._overrides("_update_learning_rate"):
            update_learning_rate(self.policy.optimizer, rate)
            record("train/learning_rate", rate)
        record("train/n_updates", self._n_updates, exclude="tensorboard")
        record("train/loss", loss)

    def _report_path(self, callbacks: Callbacks) -> None:
        if self.verbose and (reason := self._why_torch()):
            print(f"Python calls the network, since {reason}.")
        super()._report_path(callbacks)

    def _why_torch(self) -> str | None:
        branches, encoder, trunk = parts_of(self.q_net, self.policy)
        return why_torch(branches, encoder, self.policy.optimizer, trunk)

    # Settings

    def _setup_model(self) -> None:
        self._counts, self._report = np.zeros(3, np.int64), np.zeros(3)
        self._built_with = {name: getattr(self, name) for name in _SHAPING_SETTINGS.split()}
        self._check_settings()
        self._make_timing()
        super()._setup_model()
        self.replay_buffer = make_buffer(self, self._generator)
        self._raw_now = np.zeros((self.n_envs, self._encoder.size), self._encoder.dtype)
        if self.target_network and self.n_envs > max(self.target_update_interval, 1):
            warnings.warn(
                f"The number of environments is greater than the target network's update interval ({self.n_envs} > "
                f"{self.target_update_interval}), so the target network is updated every {self.n_envs} steps.",
                stacklevel=4,
            )

    def _build_policy(self) -> RowEncoder:
        if not isinstance(self.action_space, spaces.Discrete):
            raise ValueError(f"DQN needs a Discrete action space, not {self.action_space}")
        of_type("policy", self.policy_class, type, "a name such as 'MlpPolicy', or a class")
        self._encoder = RowEncoder(self.observation_space)
        first_rate = 0.0 if isinstance(self.learning_rate, MissingCode) else self.lr_schedule(1.0)
        self.policy = self.policy_class(  # type: ignore[assignment]
            self.observation_space, self.action_space, lambda _: first_rate, **self.policy_kwargs
        )
        if self.dueling:
            make_dueling(self.policy)
        self._choose_device(self.q_net, self._why_torch)
        self.policy.to(self.device)
        for module in self.q_net, self.q_net_target:
            branches, _, trunk = parts_of(module, self.policy)
            flatten(branches, trunk)
        return self._encoder

    def set_env(self, env: Any, force_reset: bool = True) -> None:
        had_env = self.env is not None
        super().set_env(env, force_reset)
        # Only the environment tells whether frames are stacked.
        if not had_env and not (self.replay_buffer and self.replay_buffer.size()):
            self.replay_buffer = make_buffer(self, self._generator)

    def _check_settings(self) -> None:
        number("gamma", self.gamma, 0, 1)
        number("tau", self.tau, 0, 1)
        flags(self, *_FLAGS.split())
        if self.max_grad_norm != math.inf:
            number("max_grad_norm", self.max_grad_norm, 0)
        check_schedule("learning_rate", self.learning_rate)
        check_schedule("exploration_schedule", self._epsilon(), 1)
        check_schedule("prioritized_replay_beta", self.prioritized_replay_beta, 1)

    def _epsilon(self) -> Schedule:
        if self.exploration_schedule is not None:
            return self.exploration_schedule
        start = number("exploration_initial_eps", self.exploration_initial_eps, 0, 1)
        end = number("exploration_final_eps", self.exploration_final_eps, 0, 1)
        fraction = number("exploration_fraction", self.exploration_fraction, 0)
        return Linear(start, end, fraction=fraction) if fraction else end

    @property
    def exploration_rate(self) -> float:
        """ε. As in SB3, a value that is assigned holds for `predict`, and until the next step is stored."""
        assigned = self._assigned_epsilon.item()
        return self._scheduled_epsilon if math.isnan(assigned) else assigned

    @exploration_rate.setter
    def exploration_rate(self, epsilon: float) -> None:
        self._assigned_epsilon[0] = number("exploration_rate", epsilon, 0, 1)

    @functools.cached_property
    def _assigned_epsilon(self) -> np.ndarray:
        return np.full(1, np.nan)

    def _make_timing(self) -> Timing:
        given = self.train_freq if isinstance(self.train_freq, tuple | list) else (self.train_freq, "step")
        if len(given) != 2:
            raise ValueError(f"train_freq must be a number or a pair such as (1, 'episode'), not {given!r}")
        frequency = whole_number("train_freq", given[0])
        unit = one_of("The unit of train_freq", getattr(given[1], "value", given[1]), ("step", "episode"))
        if unit == "episode" and not self.replay:
            raise ValueError(
                "With replay=False, a batch is the last train_freq steps: it cannot count episodes"
            )
        self.train_freq = TrainFreq(frequency, TrainFrequencyUnit(unit))
        whole_number("batch_size", self.batch_size, high=MAX_BATCH_SIZE)
        interval = min(number("target_update_interval", self.target_update_interval, 0), NEVER)
        return Timing(
            rollout_steps=frequency if unit == "step" else NEVER,
            rollout_episodes=frequency if unit == "episode" else NEVER,
            gradient_steps=whole_number("gradient_steps", self.gradient_steps, low=-1),
            learning_starts=number("learning_starts", self.learning_starts, 0),
            steps_between_syncs=max(int(interval // self.n_envs), 1) if self.target_network else NEVER,
            counts=self._counts,
        )

    q_net = property(lambda self: self.policy.q_net, lambda self, net: _refuse_other(self, "q_net", net))
    q_net_target = property(
        lambda self: self.policy.q_net_target, lambda self, net: _refuse_other(self, "q_net_target", net)
    )

    _n_calls = property(lambda self: self._counts.item(STORED_STEPS))

    # Predicting

    def action_values(self, observation: Any) -> np.ndarray:
        """Q for one observation or a batch."""
        view, batched = self._view_of(observation)
        return self._q_values(view).astype(np.float32)[slice(None) if batched else 0]

    def _q_values(self, view: View) -> np.ndarray:
        if (
            self._evaluator is None
            or self._evaluator.root is not self.q_net
            or not self._evaluator.is_current()
        ):
            self._evaluator = Evaluator(self.q_net, *parts_of(self.q_net, self.policy))
        q = np.empty((len(view.x), self.action_space.n))
        write_q(self._evaluator(view.x, np.float32), self._evaluator.n_branches == 2, q)
        return q

    def _state_values(self, view: View) -> np.ndarray:
        return masked(self._q_values(view), view.legal).max(axis=1)

    def _preferences(self, view: View, observation: Any, deterministic: bool) -> np.ndarray:
        """Q, unless a user's policy has a way of its own to choose: then 1 for its choice."""
        if not any(map(self._overrides, _GREEDY_METHODS)):
            return self._q_values(view)
        actions, _ = self.policy.predict(observation, deterministic=deterministic)
        return (np.reshape(actions, (-1, 1)) == np.arange(self.action_space.n)).astype(float)

    def _exploration(self) -> Exploration:
        return Exploration(constant(float(self.exploration_rate)), False, np.zeros((3, self.action_space.n)))

    def _choose(self, view: View, observation: Any, deterministic: bool) -> np.ndarray:
        q = self._preferences(view, observation, deterministic)
        if deterministic or not self.exploration_rate:
            return masked(q, view.legal).argmax(axis=1)
        return draw_actions(self._exploration(), q, view, self._clock, self._predict_generator.random(len(q)))

    def _action_probabilities(self, view: View, observation: Any) -> np.ndarray:
        return action_probabilities(
            self._exploration(), self._preferences(view, observation, False), view, self._clock
        )

    # Saving

    def save_replay_buffer(self, path: File) -> None:
        """Write the buffer as plain arrays. A failure leaves an older file whole."""
        files.save(self.replay_buffer, path)

    def load_replay_buffer(self, path: File, truncate_last_traj: bool = True) -> None:
        """Read what `save_replay_buffer` wrote. A smaller buffer keeps the newest transitions.

        `truncate_last_traj` has no effect: returns never run on past a gap between transitions.
        """
        if self._environments:
            raise ValueError("A replay buffer cannot be loaded during `learn`")
        if self.replay_buffer is None:
            self.replay_buffer = make_buffer(self, self._generator)
        files.load(self.replay_buffer, path, may_need_masks=self.env is None)

    def _get_progress(self) -> dict[str, Any]:
        return super()._get_progress() | {
            "exploration_rate": self.exploration_rate,
            "replay": self._counts.tolist(),
        }

    def _set_progress(self, progress: dict[str, Any], resume: bool) -> None:
        super()._set_progress(progress, resume)
        self._scheduled_epsilon = number("exploration_rate", progress["exploration_rate"], 0, 1)
        self._counts[:] = [whole_number("A count of steps", count, low=0) for count in progress["replay"]]

    @classmethod
    def _load_foreign(cls, *arguments: Any) -> Self:
        return sb3_files.load(cls, *arguments)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_networks": None, "_evaluator": None}


def _refuse_other(agent: ReplayAgent, name: str, network: Any) -> None:
    if network is not getattr(agent.policy, name):
        raise ValueError(f"The agent's {name} is its policy's: assign policy.{name}")
