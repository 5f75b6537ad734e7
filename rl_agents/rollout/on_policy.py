"""What code that was written for SB3's A2C or PPO expects of an agent whose rollouts have a fixed length."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
import torch
from gymnasium.spaces import Box
from stable_baselines3.common.buffers import RolloutBuffer

from rl_agents.rollout import custom
from rl_agents.rollout.agent import RolloutAgent
from rl_agents.rollout.buffer import BufferOnDemand, ShownRollout
from rl_agents.rollout.steps import require_legal
from rl_agents.stepping.spaces import Clipping
from rl_agents.stepping.steppers import StepResult
from rl_agents.stepping.world import TRAIN, View
from rl_agents.training.callbacks import Callbacks, OnDemand
from rl_agents.training.logs import LogInterval, LogTimer
from rl_envs.checks import number, whole_number

MAX_ROLLOUT_STEPS = 1_000_000


class OnPolicyAgent(RolloutAgent):
    _rollouts_between_logs: ClassVar[int] = 100
    _shown: ShownRollout | None = None
    _unclipped: np.ndarray | None = None  # a Box's actions as drawn, while callbacks may edit them
    _has_overrides = _is_training = False

    @abstractmethod
    def _rollout_length(self) -> int: ...

    def _check_settings(self) -> None:
        super()._check_settings()
        whole_number("sde_sample_freq", self.sde_sample_freq, low=-1)
        number("gae_lambda", self.gae_lambda, 0, 1)
        if not isinstance(self.action_space, Box):
            self._refuse("its noise needs continuous actions", use_sde=False)
        if self.normalize_advantage and self._rollout_length() * self.n_envs < 2:
            raise ValueError("normalize_advantage needs more than one step in a rollout: raise n_steps")

    # The rollout buffer

    @property
    def rollout_buffer(self) -> Any:
        """SB3's `RolloutBuffer` of the current rollout. `train` learns from what it then holds."""
        return BufferOnDemand(self._filled_buffer, self.__setattr__)

    @rollout_buffer.setter
    def rollout_buffer(self, _: Any) -> None:
        raise TypeError("rollout_buffer cannot be replaced: edit its arrays, or assign n_steps")

    def _is_like_a2c(self) -> bool:
        differs = self._critic_values_actions() or self._legal.may_forbid or self.reward_signal
        return self._has_network() and not differs

    def _filled_buffer(self) -> RolloutBuffer:
        if not self._is_like_a2c():
            raise ValueError(
                'rollout_buffer needs what A2C has: a network, critic="v" and no action masks or reward_signal'
            )
        rollout, steps, length = self._rollout, self._steps, self._rollout.length.item(0)
        if self._shown is None or self._shown.rollout is not rollout:
            self._shown = ShownRollout(self.policy, rollout, self.gamma, self.gae_lambda)
        if length:
            self._shown.fill(length)
        elif steps is not None and steps.batch[1] and (self._is_training or not self._environments):
            self._shown.fill(steps.capacity, steps.log_prob.reshape(rollout.reward.shape))
        return self._shown.buffer

    @property
    def _needs_plain_steps(self) -> bool:
        return self._has_overrides or self._shown is not None

    @_needs_plain_steps.setter
    def _needs_plain_steps(self, has_overrides: bool) -> None:
        self._has_overrides = has_overrides

    def _setup_learn(self, *args: Any, **kwargs: Any) -> Any:
        if not self._rollout.length.any():
            self._shown = None
        return super()._setup_learn(*args, **kwargs)

    def _forget_episodes(self) -> None:
        super()._forget_episodes()
        self._shown = self._unclipped = None

    def _follow_environments(self, will_simulate: bool = False, between_calls: bool = False) -> None:
        """A rollout outlasts episodes that are cut off, or evaluating often would leave none to learn from."""
        rollout, taken, last_obs = self._rollout, self._rollout.length.item(0), self._last_obs
        if not taken or (between_calls and not self._bookmark.shows(last_obs)):
            return super()._follow_environments(will_simulate, between_calls)
        now, kept = self._active_environments().world.now, (self._shown, self._recording)
        ends = View(now.x.copy(), now.number, now.legal.copy())
        super()._follow_environments(will_simulate, between_calls)
        if not rollout.length[0]:
            ends = self._view_of(last_obs)[0] if between_calls else ends  # a new world has not seen them
            last, starts_anew = taken - 1, self._active_environments().world.episode_length == 0
            cut = starts_anew & ~rollout.is_last[:, last]  # they end as at a time limit
            rollout.last_value[cut, last] = self._state_values(ends)[cut]
            rollout.is_last[cut, last] = rollout.done[cut, last] = True
            rollout.length[:], (self._shown, self._recording) = taken, kept

    def _train_on_rollout(self, stopping: bool) -> None:
        self._is_training = True
        try:
            super()._train_on_rollout(stopping)
        finally:
            self._is_training, self._shown = False, None

    def train(self) -> None:
        """Learn from the rollout that has just ended."""
        is_pending = self._environments is not None and self._rollout_is_over()
        if is_pending and self._shown is None:
            return super().train()
        self._filled_buffer()
        assert self._shown is not None
        if is_pending and not self._shown.was_edited():
            return super().train()
        x, actions, *numbers = self._shown.columns()
        self._read_optimizer_rate()
        learner = self._current_learner()
        steps = learner.steps
        require_legal(actions, steps.legal, self._interface)
        steps.x[:], steps.action[:] = x, actions.reshape(steps.action.shape)
        steps.batch[:2], steps.length[:] = (0, len(x)), 0
        learner.estimate_returns()
        steps.advantage[:], steps.G[:], steps.v[:], steps.acted_log_prob[:] = (
            each.ravel() for each in numbers
        )
        learner.train()
        self._record_training()

    # Callbacks

    def _step_locals(self, result: StepResult) -> dict[str, Any]:
        names = super()._step_locals(result) | {
            "clipped_actions": result.actions,
            "n_steps": self._rollout.length.item(0),
            "n_rollout_steps": self._rollout.n_steps,
        }
        if isinstance(self._interface.actions, Clipping):
            self._unclipped = self._drawn_actions()
            names |= {"actions": self._unclipped, "clipped_actions": result.actions.copy()}
        if self._is_like_a2c():
            names |= {name: OnDemand(self._local, name) for name in ("obs_tensor", "values", "log_probs")}
            names["rollout_buffer"] = self.rollout_buffer
        return names

    def _drawn_actions(self) -> np.ndarray:
        space: Any = self.action_space
        return self._active_environments().world.action.reshape(-1, *space.shape).astype(space.dtype)

    def _finish_step(self, listener: Callbacks | None, stopping: bool) -> None:
        shown, self._unclipped = self._unclipped, None
        if shown is not None and not np.array_equal(shown, self._drawn_actions()):
            self._active_environments().world.action[:] = shown.reshape(self.n_envs, -1)
        super()._finish_step(listener, stopping)

    @torch.inference_mode()  # whose tensors refuse the edits that we would not see
    def _local(self, name: str) -> Any:
        world = self._active_environments().world
        self.policy.set_training_mode(False)
        if name == "obs_tensor":
            return custom.tensors_of(self.policy, world.before.x)
        if name == "values" and self._bookmark.parts_left == TRAIN:  # in `on_rollout_end`
            return self.policy.predict_values(custom.tensors_of(self.policy, world.now.x))
        return custom.evaluate_actions(self.policy, world.before.x, world.action)[name == "log_probs"]

    def _read_loop(self, plain: bool) -> None:
        super()._read_loop(plain)
        if self.num_timesteps > self._num_timesteps_at_start:
            self._last_episode_starts = self._active_environments().world.done.copy()

    # Logging

    def _log_timer(self, interval: LogInterval, vector_steps: int, episodes: int) -> LogTimer:
        """As in SB3, the interval counts rollouts. A table's are so quick that it keeps our usual pace."""
        if interval is None or (interval == "auto" and not self._has_network()):
            return super()._log_timer(interval, vector_steps, episodes)
        rollouts = whole_number(
            "log_interval", self._rollouts_between_logs if interval == "auto" else interval
        )
        return LogTimer(steps=rollouts * self._rollout_length())

    def dump_logs(self, iteration: int = 0) -> None:
        steps = (self.num_timesteps - self._num_timesteps_at_start) // self.n_envs
        self.logger.record(
            "time/iterations", iteration or steps // self._rollout_length(), exclude="tensorboard"
        )
        super().dump_logs()
