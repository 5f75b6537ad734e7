"""The base class of PPO: it makes the rollout loop with `Epochs`, and gives SB3's logs and lengths of runs."""

import math
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
import stable_baselines3
from stable_baselines3.common.buffers import DictRolloutBuffer, RolloutBuffer
from stable_baselines3.common.policies import BasePolicy

from rl_agents.acting.distributions import Distribution
from rl_agents.compiling import stream_of
from rl_agents.compiling.rules import Rule, rule_function
from rl_agents.rollout import epochs, sb3_files
from rl_agents.rollout.agent import explained_variance
from rl_agents.rollout.critics import Critic
from rl_agents.rollout.epochs import CompiledMinibatch, Epochs, Minibatch
from rl_agents.rollout.functions import Function
from rl_agents.rollout.inputs import RatioInputs
from rl_agents.rollout.loop import RolloutLearner
from rl_agents.rollout.on_policy import MAX_ROLLOUT_STEPS, OnPolicyAgent
from rl_agents.rollout.steps import Rollout, Steps
from rl_agents.schedules import check_schedule, constant
from rl_envs.checks import number, whole_number


class _Constant(float):
    """A number that is a schedule too, since code for SB3's PPO calls its clip ranges."""

    def __call__(self, progress_remaining: float) -> float:
        return float(self)


class ProximalAgent(OnPolicyAgent):
    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {
        name: OnPolicyAgent.policy_aliases[name] for name in ("MlpPolicy", "CnnPolicy", "MultiInputPolicy")
    }
    n_steps: int
    batch_size: int
    n_epochs: int
    clip_range: Any
    clip_range_vf: Any
    target_kl: float | None
    rollout_buffer_class: Any
    rollout_buffer_kwargs: Any
    discount_gradient = False

    _logged_objective: ClassVar[Callable[..., float]]
    _hooks: ClassVar[dict[str, type]] = OnPolicyAgent._hooks | {"weight": RatioInputs}
    _settings_of_older_files: ClassVar[dict[str, Any]] = {}
    _rollouts_between_logs = 1
    _values_on_acting = True  # as log π is, so that both are those of the weights that acted
    _epochs: Epochs | None = None  # of the latest loop

    # Setting up

    def _unknown_policy(self, policy: Any) -> ValueError:
        hint = 'For a table or a linear policy, give "MlpPolicy" and policy_kwargs={"net_arch": []}'
        return ValueError(f"{super()._unknown_policy(policy)}. {hint}")

    def _check_settings(self) -> None:
        if not self._has_network():
            raise self._unknown_policy(self.policy_class)
        super()._check_settings()
        whole_number("n_epochs", self.n_epochs)
        if whole_number("batch_size", self.batch_size) < 2 and self.normalize_advantage:
            raise ValueError("normalize_advantage needs more than one step in a minibatch: raise batch_size")
        check_schedule("clip_range", self.clip_range)
        if self.clip_range_vf is not None:
            check_schedule("clip_range_vf", self.clip_range_vf)
        if self.clip_range_vf == 0:
            raise ValueError("clip_range_vf must be positive, or None for no clipping")
        if self.target_kl not in (None, math.inf):
            number("target_kl", self.target_kl, 0)
        if (
            self.rollout_buffer_class not in (None, RolloutBuffer, DictRolloutBuffer)
            or self.rollout_buffer_kwargs
        ):
            raise ValueError(
                f"{type(self).__name__} takes no rollout_buffer_class or rollout_buffer_kwargs of your own: "
                "edit its rollout_buffer in on_rollout_end, or override train"
            )

    def _setup_model(self) -> None:
        super()._setup_model()
        for name in "clip_range", "clip_range_vf":
            if isinstance(value := getattr(self, name), int | float):
                setattr(self, name, _Constant(value))

    def _rollout_length(self) -> int:
        return whole_number("n_steps", self.n_steps, high=MAX_ROLLOUT_STEPS)

    def _rows_per_piece(self) -> int:
        return min(int(self.batch_size), self._rollout.reward.size)

    # Making the loop

    def _update(self, function: Function, distribution: Distribution, critic: Critic, steps: Steps) -> Epochs:
        rows = Rollout.new(1, self._interface, self._rows_per_piece())
        n_log_stds, vf = steps.log_std_gradient.shape[1], self.clip_range_vf
        minibatch = Minibatch(
            rule=self._rule_from("weight"),
            objective=Rule(rule_function(self._logged_objective, RatioInputs), ()),
            distribution=distribution,
            rollout=steps,
            steps=Steps.of(rows, steps.outputs.shape[1], n_log_stds),
            order=np.zeros(len(steps.reward), np.int64),
            log_std=np.zeros((1, n_log_stds)),
            normalizes=bool(self.normalize_advantage),
            ent_coef=self._entropy_weight(),
            vf_coef=float(self.vf_coef),
            clip_ranges=np.zeros(2),
            figures=np.zeros((3, epochs.MINIBATCHES + 1)),
            stream=stream_of(self._generator),
        )
        self._epochs = Epochs(
            minibatch=self._for_python(minibatch) if self._actor.why_uncompiled() else minibatch,
            n_epochs=int(self.n_epochs),
            clip_range=self._curve("clip_range", self.clip_range),
            clip_range_vf=constant(math.inf) if vf is None else self._curve("clip_range_vf", vf),
            most_kl=math.inf if self.target_kl is None else 1.5 * float(self.target_kl),
            n_updates=self._update_count,
            epochs_begun=np.zeros(1, np.int64),
            clock=self._clock,
        )
        return self._epochs

    def _for_python(self, minibatch: Minibatch | CompiledMinibatch) -> Minibatch | CompiledMinibatch:
        can_compile = isinstance(minibatch, Minibatch) and self.compiled and not self._users_hooks()
        return CompiledMinibatch(minibatch) if can_compile else minibatch  # type: ignore[arg-type]

    def _current_learner(self) -> RolloutLearner:
        learner = super()._current_learner()
        update: Any = learner.update
        return learner._replace(update=update._replace(minibatch=self._for_python(update.minibatch)))

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_epochs": None}

    # Between the loop's steps

    def _steps_left(self) -> int:
        """As in SB3, a rollout that has begun is finished."""
        left, taken = super()._steps_left(), self._rollout.length.item(0)
        if left <= 0 and taken and self.num_timesteps > self._num_timesteps_at_start:
            return self._rollout.reward.shape[1] - taken
        return left

    # Logging

    def _read_loop(self, plain: bool) -> None:
        super()._read_loop(plain)
        if self._epochs is not None and self._epochs.epochs_begun[0]:
            self._record_training()

    def _note_figures(self) -> None:
        """Of an update that has not been noted yet, under the names that SB3's PPO gives them."""
        if (update := self._epochs) is None or self._steps is None or not update.epochs_begun[0]:
            return
        sums, steps = update.minibatch.figures, self._steps
        last, last_epoch, mean = sums / np.maximum(sums[:, [epochs.MINIBATCHES]], 1)
        bonus, penalty = self.ent_coef * last[epochs.ENTROPY], self.vf_coef * last[epochs.SQUARED_ERROR]
        self._figures = {
            "entropy_loss": -mean[epochs.ENTROPY],
            "policy_gradient_loss": -mean[epochs.OBJECTIVE],
            "value_loss": mean[epochs.SQUARED_ERROR],
            "approx_kl": last_epoch[epochs.KL],
            "clip_fraction": mean[epochs.CLIPPED],
            "loss": penalty - last[epochs.OBJECTIVE] - bonus,
            "explained_variance": explained_variance(steps.G, steps.G - steps.v),
        }
        for name, clip_range in zip(
            ("clip_range", "clip_range_vf"), update.minibatch.clip_ranges, strict=True
        ):
            if clip_range < math.inf:
                self._figures[name] = clip_range
        if self.verbose and last[epochs.KL] > update.most_kl:
            epoch = update.epochs_begun[0] - 1
            print(f"Early stopping at step {epoch} due to reaching max kl: {last[epochs.KL]:.2f}")
        update.epochs_begun[0] = 0

    @classmethod
    def _load_foreign(cls, *arguments: Any) -> Self:
        return sb3_files.load(cls, stable_baselines3.PPO, *arguments)
