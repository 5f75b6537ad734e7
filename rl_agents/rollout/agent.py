"""The base class of the policy-gradient agents: it makes the rollout loop from their settings."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.utils import update_learning_rate

from rl_agents.acting.distributions import Distribution, Gaussian, distribution_over
from rl_agents.approximators.linear import Dense
from rl_agents.compiling import stream_of
from rl_agents.networks import TorchNetwork
from rl_agents.networks.inspection import needs_whole_batches
from rl_agents.networks.sharing import array_of
from rl_agents.rollout import custom, policies
from rl_agents.rollout.acting import GradientAgent
from rl_agents.rollout.critics import ActionCritic, Critic, StateCritic
from rl_agents.rollout.epochs import Epochs
from rl_agents.rollout.functions import Function, LinearFunction, NetworkFunction
from rl_agents.rollout.inputs import RewardInputs, WeightInputs
from rl_agents.rollout.loop import RolloutLearner, run_rollouts
from rl_agents.rollout.one_step import OneStep
from rl_agents.rollout.recording import Recording, updates
from rl_agents.rollout.state_noise import StateNoise
from rl_agents.rollout.step_sizes import Everywhere, PlainStep, ScaleFreeStep
from rl_agents.rollout.steps import Rollout, Steps, require_legal
from rl_agents.schedules import Schedule, check_schedule, constant
from rl_agents.stepping.encoding import Encoder
from rl_agents.stepping.steppers import StepResult
from rl_agents.stepping.world import NEVER, TRAIN, World
from rl_envs.checks import flags, number

_NETWORKS_METHODS = "_update_learning_rate", "policy._predict"


def plain_reward(r: float) -> float:
    return r


class RolloutAgent(GradientAgent):
    """Moves a stochastic policy along  weight · ∇ log π(a | s).  A subclass supplies that `weight`.

    It may also supply `reward_signal`, what returns sum in place of r, from what `RewardInputs` lists.
    `learn` runs `loop.run_rollouts`, whose `train` ends in the `ascend` of one of `functions.py`.
    """

    default_max_grad_norm: ClassVar[float]
    gamma: float
    ent_coef: float
    vf_coef: float
    max_grad_norm: float | None
    discount_gradient: bool
    gae_lambda = 1.0
    normalize_advantage = False
    critic_learning_rate: Schedule | None = None
    reward_signal: ClassVar[Any] = None

    reports_updates = True
    _hooks: ClassVar[dict[str, type]] = {"weight": WeightInputs, "reward_signal": RewardInputs}
    _honoured_methods = (*GradientAgent._honoured_methods, "train", "_update_learning_rate")
    _values_on_acting = False  # or else a network values a whole batch at its end, which is quicker
    _steps: Steps | None = None  # of the latest loop
    _loop_learner: RolloutLearner | None = None
    _step_statistics: np.ndarray | None = None
    _update_count: np.ndarray
    _behaviour: Any = None  # of the policy's methods, if the latest loop bypasses them

    @staticmethod
    @abstractmethod
    def weight(*args: Any, **kwargs: Any) -> float:
        """Of ∇ log π(a | s) for one step. Its parameters name `WeightInputs`, attributes or a `State`."""

    def _weight_settings(self) -> dict[str, Any]:
        """What `weight` may ask for besides."""
        return {}

    @abstractmethod
    def _rollout_length(self) -> int | None:
        """The steps of each environment between updates, or None to update after each episode."""

    # Setting up

    def _is_scale_free(self) -> bool:
        return self._rate_setting() is None and not self._has_network()

    def _averages_steps(self) -> bool:
        return self._rollout.n_steps is not None and not self._is_scale_free()

    def _check_settings(self) -> None:
        number("gamma", self.gamma, 0, 1)
        flags(self, "discount_gradient", "normalize_advantage", "joint_actions", "use_sde")
        number("ent_coef", self.ent_coef)
        number("vf_coef", self.vf_coef, 0)
        if self.learning_rate is not None:
            check_schedule("learning_rate", self.learning_rate)
        if not self._has_network():
            self._refuse("it is a setting of networks", max_grad_norm=None, use_sde=False)
        elif self.max_grad_norm not in (None, np.inf):
            number("max_grad_norm", self.max_grad_norm, 0)
        if self.critic_learning_rate is not None:
            self._check_critic_rate()

    def _check_critic_rate(self) -> None:
        check_schedule("critic_learning_rate", self.critic_learning_rate)
        if self._has_network():
            self._refuse("a network's parts share one optimizer, so use vf_coef", critic_learning_rate=None)
        if not self._has_critic():
            self._refuse("without a baseline it has no critic", critic_learning_rate=None)
        self._refuse("that and critic_learning_rate are two ways to set one rate", vf_coef=0.5)

    def _build_policy(self) -> Encoder:
        if not issubclass(self.policy_class, policies.GradientPolicy | ActorCriticPolicy):
            raise self._unknown_policy(self.policy_class)
        self._check_settings()
        return super()._build_policy()

    def _setup_model(self) -> None:
        super()._setup_model()
        actions = self._interface.actions
        self._next_action = np.zeros((self.n_envs, *actions.shape), actions.dtype)
        self._is_decided = np.zeros(self.n_envs, bool)
        self._on_acting = np.full((2, self.n_envs), np.nan)  # the value and log π of the step under way
        self._rollout = Rollout.new(self.n_envs, self._interface, self._rollout_length())
        self._optimizer_rate, self._recording = constant(0.0), Recording()
        self._figures: dict[str, float] = {}

    # Making the loop

    def _make_loop(self, world: World) -> Callable[[], Any]:
        if self._rollout.n_steps != self._rollout_length() and not self._rollout.length.any():
            self._rollout = Rollout.new(self.n_envs, self._interface, self._rollout_length())
        self._rollout, actor = self._rollout.with_room(), self._actor
        actor.refuse_if_custom("The environment's action_masks", world.now.legal.shape[1] > 0)
        self._loop_learner = learner = self._learner()
        self._behaviour = self._has_network() and not actor.why_custom() and custom.behaviour_of(self.policy)
        return self._bind(run_rollouts, learner, world, why_uncompiled=actor.why_uncompiled())

    def _current_learner(self) -> RolloutLearner:
        """For Python to call."""
        if self._environments is None:
            return self._learner()
        self._current_loop()
        assert self._loop_learner is not None
        return self._loop_learner

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_loop_learner": None, "_behaviour": None}

    def _loop_is_outdated(self) -> bool:
        has_new_methods = self._behaviour and self._behaviour != custom.behaviour_of(self.policy)
        return has_new_methods or super()._loop_is_outdated()

    def _learner(self) -> RolloutLearner:
        self._check_settings()
        self._refuse("its policy was built for another, so make a new agent", **self._built_with)
        actor, values_actions = self._actor, self._critic_values_actions()
        actor.refuse_if_custom('critic="q"', values_actions)
        distribution: Any = self._distribution()
        critic: Critic = ActionCritic(distribution) if values_actions else StateCritic(distribution.n_outputs)
        function = self._function(critic)
        n_outputs = distribution.n_outputs + (distribution.n_outputs if values_actions else 1)
        normal = distribution.of_theta if isinstance(distribution, StateNoise) else distribution
        n_log_stds = normal.n_outputs if isinstance(normal, Gaussian) else 0
        if len(function.log_std()) != n_log_stds:
            raise ValueError(f"The policy's log_std must have {n_log_stds} entries")
        self._note_figures()
        self._steps = Steps.of(self._rollout, n_outputs, n_log_stds)
        rate = self._rate_curve()
        return RolloutLearner(
            update=self._update(function, distribution, critic, self._steps),
            reward_signal=self._rule_from("reward_signal", plain_reward),
            function=function,
            distribution=distribution,
            critic=critic,
            steps=self._steps,
            outputs=np.zeros((self.n_envs, n_outputs)),
            next_action=self._next_action,
            is_decided=self._is_decided,
            acted_value=self._on_acting[0],
            acted_log_prob=self._on_acting[1],
            gamma=float(self.gamma),
            lam=float(self.gae_lambda),
            has_critic=self._has_critic(),
            discounts_gradient=bool(self.discount_gradient),
            learning_rate=self._optimizer_rate if self._overrides("_update_learning_rate") else rate,
            clock=self._clock,
            stream=stream_of(self._generator),
        )

    def _update(
        self, function: Function, distribution: Distribution, critic: Critic, steps: Steps
    ) -> OneStep | Epochs:
        # A module of the user's, such as dropout, may give other values while it trains.
        has_modes = self._actor.why_custom() or isinstance(getattr(function, "network", None), TorchNetwork)
        return OneStep(
            rule=self._rule_from("weight", **self._weight_settings()),
            distribution=distribution,
            critic=critic,
            has_critic=self._has_critic(),
            averages_steps=self._averages_steps(),
            normalizes=bool(self.normalize_advantage),
            is_scale_free=self._is_scale_free(),
            ent_coef=self._entropy_weight(),
            vf_coef=float(self.vf_coef),
            evaluates_once=not has_modes,
            n_updates=self._update_count,
        )

    def _entropy_weight(self) -> np.ndarray:
        """Callbacks often anneal it step by step, and a constant's curve follows that without a new loop."""
        weight = self.ent_coef
        return (self._curve("ent_coef", weight) if weight >= 0 else constant(float(weight))).samples

    def _distribution(self) -> Distribution:
        actions = self._interface.actions
        if self._actor.why_custom():
            return custom.PolicyDistribution.over(actions)
        if self._has_network() and custom.has_state_noise(self.policy):
            return StateNoise.over(
                self.policy.action_dist, actions.shape[0], self._rollout.length, self._noise_period()
            )
        return distribution_over(actions)

    def _noise_period(self) -> int:
        return int(self.sde_sample_freq) if self.sde_sample_freq > 0 else NEVER

    def _function(self, critic: Critic) -> Function:
        actor = self._actor
        if not isinstance(actor, policies.NetworkGradientPolicy):
            return self._linear_function(critic)
        most = self.default_max_grad_norm if self.max_grad_norm is None else float(self.max_grad_norm)
        if actor.why_custom():
            return custom.PolicyFunction(actor.module, most, self._rollout.length, self._noise_period())
        capacity = max(self.n_envs, self._rows_per_piece())
        network = actor.network(capacity)
        # Torch gets a rollout whole, as in A2C. An episode may not fit, so it goes in pieces if that is the same.
        if isinstance(network, TorchNetwork) and (self._rollout.n_steps or needs_whole_batches(actor.module)):
            capacity = max(capacity, self._rollout.reward.size)
        runs_whole = self._values_on_acting or custom.has_state_noise(actor.module)
        return NetworkFunction(network, actor.n_actor_outputs, capacity, most, runs_whole)

    def _rows_per_piece(self) -> int:
        """How many rows of a batch go through a network at once."""
        return 256

    def _linear_function(self, critic: Critic) -> LinearFunction:
        if name := next(filter(self._overrides, _NETWORKS_METHODS), None):
            raise TypeError(f"{name} is overridden, but a table or a linear policy learns without it")
        policy, approximator = self.policy, self.policy.linear.approximator()
        step: PlainStep | ScaleFreeStep = PlainStep(policy.n_actor_outputs)
        if self._is_scale_free():
            step = ScaleFreeStep(
                regions=Everywhere() if isinstance(approximator, Dense) else approximator,
                statistics=self._statistics(),
                n_outputs=policy.n_actor_outputs,
                squared_norm=float(policy.linear.squared_norm),
                ent_coef=self._entropy_weight(),
            )
        vf_coef = float(self.vf_coef) * self._has_critic()
        rate = self.critic_learning_rate
        critic_rate = constant(math.nan) if rate is None else self._curve("critic_learning_rate", rate)
        return LinearFunction(
            approximator,
            array_of(policy.log_std),
            step,
            critic,
            vf_coef,
            self._averages_steps(),
            critic_rate,
            self._clock,
        )

    def _statistics(self) -> np.ndarray:
        if self._step_statistics is None:
            self._step_statistics = np.zeros((getattr(self._interface.encoder, "n", 1), 3))
        return self._step_statistics

    # Between the loop's steps

    def _steps_of_room(self) -> int:
        """A new length of rollouts begins with the next one."""
        rollout = self._rollout
        if rollout.n_steps and rollout.n_steps != self._rollout_length():
            return max(1, rollout.n_steps - rollout.length.item(0)) if rollout.length[0] else 0
        return rollout.room()

    def _forget_episodes(self) -> None:
        super()._forget_episodes()
        self._rollout.length[:], self._recording = 0, Recording()
        self._forget_choices()

    def _forget_choices(self) -> None:
        self._is_decided[:] = False

    def _rollout_is_over(self) -> bool:
        return bool(self._rollout.finished().any())

    def _train_on_rollout(self, stopping: bool) -> None:
        finished, n_updates = self._rollout.finished(), self._n_updates
        if not (stopping and self._rollout.n_steps):  # SB3 drops the rollout that it is stopped in
            self.train()
        self._rollout.length[finished] = 0
        if (seen := self._recording.take(finished)) and self._n_updates > n_updates:
            self._tell_listeners(seen)

    def train(self) -> None:
        """Learn from the rollout or the episodes that have just ended. A subclass may replace this, as in SB3."""
        if self._environments is None or not self._rollout_is_over():
            raise ValueError("train learns once from a rollout that has just ended, and there is none")
        self._read_optimizer_rate()
        if self._overrides("train") or self._overrides("_update_learning_rate"):
            self._current_loop()
        self._go_on_with_step(TRAIN)
        self._record_training()  # callbacks may read the logger, as they can under SB3

    def _read_optimizer_rate(self) -> None:
        if self._overrides("_update_learning_rate"):
            self._update_learning_rate(self.policy.optimizer)
            rates = {float(group["lr"]) for group in self.policy.optimizer.param_groups}
            self._optimizer_rate.samples[0] = rates.pop() if len(rates) == 1 else math.nan  # each its own

    def _read_loop(self, plain: bool) -> None:
        if not plain:
            self._recording.seen.clear()
            self._show_rate()

    def _show_rate(self) -> float:
        rate = float(self._rate_curve().at(self._clock))
        if self._has_network() and not self._overrides("_update_learning_rate"):
            update_learning_rate(self.policy.optimizer, rate)
        return rate

    # Recording and logging

    def _step_locals(self, result: StepResult) -> dict[str, Any]:
        if self._callbacks and self._callbacks.update_listeners():
            world, explored = self._active_environments().world, np.zeros(self.n_envs, bool)
            if self._interface.n_actions:
                greedy = self._actor.choose(world.before, True, self._predict_generator)
                explored = (greedy != world.action).reshape(self.n_envs, -1).any(axis=1)
            space, places = self.observation_space, self._rollout.length
            self._recording.add(space, self._last_obs, result, places, explored, self.num_timesteps)
        return super()._step_locals(result)

    def _tell_listeners(self, seen: dict[tuple[int, int], Any]) -> None:
        assert self._callbacks is not None
        assert self._steps is not None
        name = "Q" if self._critic_values_actions() else "V"
        for update in updates(
            seen, self._steps, self._actor, name, self.gae_lambda, bool(self.reward_signal)
        ):
            for listener in self._callbacks.update_listeners():
                listener.on_update(update)

    @property
    def _n_updates(self) -> int:
        return int(self._update_count[0])

    @_n_updates.setter
    def _n_updates(self, count: int) -> None:
        vars(self).setdefault("_update_count", np.zeros(1, np.int64))[0] = count  # the loop holds this array

    def _note_figures(self) -> None:
        """Of the latest update, under A2C's names."""
        if (steps := self._steps) is None or not steps.batch[1]:
            return
        rows = slice(*steps.batch[:2].tolist())
        error, n = steps.error[rows], rows.stop - rows.start
        self._figures = {
            "policy_loss": -(steps.weight[rows] @ steps.log_prob[rows]) / n,
            "entropy_loss": -steps.entropy[rows].sum() / n,
            "value_loss": error @ error / n,
        }
        if self._has_critic():
            self._figures["explained_variance"] = explained_variance(steps.G[rows], error)

    def _record_training(self) -> None:
        self._note_figures()
        if not self._overrides("_update_learning_rate"):
            self.logger.record("train/learning_rate", self._show_rate())
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        for name, figure in self._figures.items():
            self.logger.record(f"train/{name}", float(figure))
        if not self._interface.n_actions and hasattr(self.policy, "log_std"):
            self.logger.record("train/std", float(self._actor.std().mean()))

    # Saving

    def _get_progress(self) -> dict[str, Any]:
        return super()._get_progress() | {
            "next_action": self._next_action,
            "is_decided": self._is_decided,
            "on_acting": self._on_acting,
            "rollout": self._rollout.snapshot(),
            "step_statistics": self._step_statistics,
        }

    def _set_progress(self, progress: dict[str, Any], resume: bool) -> None:
        super()._set_progress(progress, resume)
        if (statistics := progress.get("step_statistics")) is not None:
            self._statistics()[:] = statistics
        if resume:
            self._next_action[:], self._is_decided[:] = progress["next_action"], progress["is_decided"]
            self._on_acting[:] = progress.get("on_acting", np.nan)
            anything = np.ones((self.n_envs, self._interface.n_actions), bool)
            require_legal(self._next_action, anything, self._interface)
            self._rollout = self._rollout.restored(progress["rollout"], self._interface)


def explained_variance(returns: np.ndarray, errors: np.ndarray) -> float:
    return 1 - _spread(errors) / spread if (spread := _spread(returns)) else math.nan


def _spread(numbers: np.ndarray) -> float:
    """n times their variance. `np.var` would take as long as the update that it describes."""
    deviations = numbers - numbers.sum() / len(numbers)
    return deviations @ deviations
