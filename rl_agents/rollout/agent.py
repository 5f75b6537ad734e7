"""The base class of the policy-gradient agents."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy

from rl_agents.acting import predicting
from rl_agents.acting.exploration import Exploration
from rl_agents.compiling import bind, stream_of
from rl_agents.compiling.buffers import require_below
from rl_agents.networks.sharing import array_of
from rl_agents.rollout import policies
from rl_agents.rollout.distributions import Gaussian, Softmax
from rl_agents.rollout.loop import ENTROPY, N_UPDATES, VALUE_LOSS, RolloutLearner, Workspace, run_rollouts
from rl_agents.rollout.steps import Rollout
from rl_agents.schedules import Curve, check_schedule, constant
from rl_agents.stepping.encoding import Encoder, action_coder
from rl_agents.stepping.spaces import Numbering
from rl_agents.stepping.world import NEVER, View, World
from rl_agents.training.agent import Agent
from rl_envs.checks import flags, number


class RolloutAgent(Agent):
    """Moves a stochastic policy along  weight · ∇ log π(a | s).  A subclass's rule gives each step its weight."""

    policy: policies.GradientPolicy
    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {
        "TabularPolicy": policies.TabularGradientPolicy,
        "LinearPolicy": policies.LinearGradientPolicy,
        "MlpPolicy": policies.MlpGradientPolicy,
        "CnnPolicy": policies.CnnGradientPolicy,
        "MultiInputPolicy": policies.MlpGradientPolicy,
    }
    default_table_rate: ClassVar[float]
    default_network_rate: ClassVar[float]
    default_max_grad_norm: ClassVar[float]

    gamma: float
    ent_coef: float
    vf_coef: float
    max_grad_norm: float | None
    discount_gradient: bool
    normalize_advantage = False

    @abstractmethod
    def _rule(self) -> Any:
        """An object with `assign_credit(trajectory)` and `averages_steps`."""

    @abstractmethod
    def _rollout_length(self) -> int: ...

    def _critic_sees_actions(self) -> bool:
        return False

    def _default_policy_kwargs(self) -> dict[str, Any]:
        return {}

    def _has_network(self) -> bool:
        return issubclass(self.policy_class, policies.MlpGradientPolicy)

    def _check_settings(self) -> None:
        number("gamma", self.gamma, 0, 1)
        flags(self, "discount_gradient", "normalize_advantage")
        number("ent_coef", self.ent_coef)
        number("vf_coef", self.vf_coef, 0)
        if self.learning_rate is not None:
            check_schedule("learning_rate", self.learning_rate)
        if not self._has_network():
            self._refuse("tables and linear policies take plain gradient steps", max_grad_norm=None)
        elif self.max_grad_norm not in (None, np.inf):
            number("max_grad_norm", self.max_grad_norm, 0)

    def _build_policy(self) -> Encoder:
        self._check_settings()
        coder = action_coder(self.action_space)
        actions = spaces.Discrete(coder.n) if isinstance(coder, Numbering) else self.action_space
        self._n_actor_outputs = spaces.flatdim(actions)
        self._n_values = self._n_actor_outputs if self._critic_sees_actions() else 1
        policy_class: Any = self.policy_class
        kwargs = self._default_policy_kwargs() | self.policy_kwargs
        if self._awaits_weights and self._has_network():
            kwargs["ortho_init"] = False  # its time is cubic in the width
        self.policy = policy_class(self.observation_space, actions, self._n_values, **kwargs)
        self._next_action = np.zeros((self.n_envs, *coder.shape), coder.dtype)
        self._is_decided = np.zeros(self.n_envs, bool)
        return self.policy.encoder

    def _setup_model(self) -> None:
        super()._setup_model()
        self._rollout = Rollout.new(self.n_envs, self._interface, self._rollout_length())

    def _rate_curve(self) -> Curve:
        rate = self._rate_setting()
        if rate is None and isinstance(self.policy, policies.LinearGradientPolicy):
            rate = self.default_table_rate / self.policy.linear.squared_norm
        return self._curve("learning_rate", self.default_network_rate if rate is None else rate)

    def _make_loop(self, world: World) -> Callable[[], Any]:
        self._check_settings()
        if self._rollout.n_steps != self._rollout_length():
            self._rollout = Rollout.new(self.n_envs, self._interface, self._rollout_length())
        self._rollout = rollout = self._rollout.with_room()
        n, rows, continuous = self._n_actor_outputs, rollout.reward.size, not self._interface.n_actions
        outputs, gradient = np.zeros((2, rows, n + self._n_values))
        value, weight, error = np.zeros((3, rows))
        x = rollout.x.reshape(rows, *rollout.x.shape[2:])
        max_grad_norm = (
            self.default_max_grad_norm if self.max_grad_norm is None else float(self.max_grad_norm)
        )
        learner = RolloutLearner(
            rule=self._rule(),
            function=self.policy.function(self.n_envs, max_grad_norm),
            distribution=Gaussian(n, np.zeros(n)) if continuous else Softmax(n, np.zeros((2, n))),
            rollout=rollout,
            work=Workspace(x, outputs, gradient, value, weight, error, np.zeros(n * continuous, np.float64)),
            outputs=np.zeros((self.n_envs, n + self._n_values)),
            next_action=self._next_action,
            is_decided=self._is_decided,
            gamma=float(self.gamma),
            discounts_gradient=bool(self.discount_gradient),
            critic_sees_actions=self._critic_sees_actions(),
            normalizes=bool(self.normalize_advantage),
            ent_coef=float(self.ent_coef),
            vf_coef=float(self.vf_coef),
            learning_rate=self._rate_curve(),
            report=self._report,
            clock=world.clock,
            stream=stream_of(self._generator),
        )
        self._why_uncompiled = self.policy.why_uncompiled()
        return (partial if self._why_uncompiled else bind)(run_rollouts, learner, world)

    def _steps_of_room(self) -> int:
        return self._rollout.room()

    def _forget_episodes(self) -> None:
        self._rollout.length[:], self._is_decided[:] = 0, False

    def _forget_choices(self) -> None:
        self._is_decided[:] = False

    def _rollout_is_over(self) -> bool:
        n_steps = self._rollout.n_steps
        return self._open().world.done.any() if n_steps == NEVER else self._rollout.length[0] == n_steps

    def _train_on_rollout(self, stopping: bool) -> None:
        super()._train_on_rollout(stopping)
        self._record_training()  # callbacks may read the logger, as they can under A2C

    @property
    def _n_updates(self) -> int:
        return int(self._report[N_UPDATES])

    @_n_updates.setter
    def _n_updates(self, count: int) -> None:
        self._report = np.array([count, 0.0, 0.0])

    def _record_training(self) -> None:
        self.logger.record("train/learning_rate", self._rate_curve().at(self._clock))
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        if self._n_updates:
            self.logger.record("train/entropy_loss", -self._report[ENTROPY])
            self.logger.record("train/value_loss", self._report[VALUE_LOSS])
        if not self._interface.n_actions:
            self.logger.record("train/std", self._std().mean())

    # Using what was learned

    @property
    def preferences(self) -> np.ndarray:
        """θ[observation or feature, action] of a tabular or linear actor. It may be written to."""
        return self._weights()[:, : self._n_actor_outputs]

    @property
    def critic_weights(self) -> np.ndarray:
        """Like `preferences`, for the critic or baseline: one column for V, or one for each action."""
        return self._weights()[:, self._n_actor_outputs :]

    def _weights(self) -> np.ndarray:
        if not isinstance(self.policy, policies.LinearGradientPolicy):
            raise AttributeError("A network has no table of weights: see `policy` and `action_probabilities`")
        return array_of(self.policy.linear.weights)

    def _std(self) -> np.ndarray:
        return np.exp(self.policy.get_parameter("log_std").numpy(force=True))

    def _preferences(self, view: View) -> np.ndarray:
        return np.ascontiguousarray(self.policy.values(view.x)[:, : self._n_actor_outputs])

    def _softmax(self) -> Exploration:
        return Exploration(constant(1.0), True, np.zeros((3, self._n_actor_outputs)))

    def _choose(self, view: View, observation: Any, deterministic: bool) -> np.ndarray:
        outputs = self._preferences(view)
        if not self._interface.n_actions:
            return outputs if deterministic else self._predict_generator.normal(outputs, self._std())
        if deterministic:
            return predicting.masked(outputs, view.legal).argmax(axis=1)
        u = self._predict_generator.random(len(outputs))
        return predicting.draw_actions(self._softmax(), outputs, view, self._clock, u)

    def _action_probabilities(self, view: View, observation: Any) -> np.ndarray:
        if not self._interface.n_actions:
            raise ValueError("Continuous actions have a density, not probabilities")
        return predicting.action_probabilities(self._softmax(), self._preferences(view), view, self._clock)

    def _state_values(self, view: View) -> np.ndarray:
        values = self.policy.values(view.x)[:, self._n_actor_outputs :]
        if self._critic_sees_actions():
            return (self._action_probabilities(view, None) * values).sum(axis=1)
        return values[:, 0]

    # Saving

    def _get_progress(self) -> dict[str, Any]:
        decided = {"next_action": self._next_action, "is_decided": self._is_decided}
        return super()._get_progress() | decided | {"rollout": self._rollout.snapshot()}

    def _set_progress(self, progress: dict[str, Any], resume: bool) -> None:
        super()._set_progress(progress, resume)
        if resume:
            self._next_action[:], self._is_decided[:] = progress["next_action"], progress["is_decided"]
            if self._interface.n_actions:
                require_below(self._next_action, self._interface.n_actions)
            self._rollout = self._rollout.restored(progress["rollout"])
