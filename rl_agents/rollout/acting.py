"""What a policy-gradient agent does without learning: it builds its policy, and shows its actor and its critic."""

import math
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from stable_baselines3.common.policies import ActorCriticPolicy, BasePolicy
from stable_baselines3.common.utils import ConstantSchedule

from rl_agents.approximators.policy import MAX_WEIGHTS
from rl_agents.networks.sharing import array_of
from rl_agents.rollout import custom, policies, step_sizes
from rl_agents.saving import MissingCode
from rl_agents.schedules import Curve
from rl_agents.stepping.encoding import Encoder
from rl_agents.stepping.spaces import Axes
from rl_agents.stepping.world import View
from rl_agents.training.rule_agent import RuleAgent

_SHAPING_SETTINGS = "critic", "joint_actions", "use_sde"


class GradientAgent(RuleAgent):
    policy: Any
    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {
        "TabularPolicy": policies.TabularGradientPolicy,
        "LinearPolicy": policies.LinearGradientPolicy,
        "MlpPolicy": policies.MlpGradientPolicy,
        "CnnPolicy": policies.CnnGradientPolicy,
        "MultiInputPolicy": policies.MlpGradientPolicy,
    }
    default_network_rate: ClassVar[float]
    joint_actions: bool

    _settings_of_older_files: ClassVar[dict[str, Any]] = {"joint_actions": True}
    _beside: policies.UsersPolicy | None = None

    def _has_critic(self) -> bool:
        return True

    def _critic_values_actions(self) -> bool:
        return False

    def _has_network(self) -> bool:
        return issubclass(self.policy_class, ActorCriticPolicy)

    @property
    def _acts_by_axis(self) -> bool:  # type: ignore[override]
        return not (self.joint_actions or self._critic_values_actions())

    def _rate_curve(self) -> Curve:
        rate = self._rate_setting()
        default = self.default_network_rate if self._has_network() else step_sizes.DEFAULT_RATE
        return self._curve("learning_rate", default if rate is None else rate)

    # The policy

    def _all_policy_kwargs(self) -> dict[str, Any]:
        return dict(self.policy_kwargs)

    def _build_policy(self) -> Encoder:
        policy_class: Any = self.policy_class
        self._built_with = {name: getattr(self, name) for name in _SHAPING_SETTINGS if hasattr(self, name)}
        arguments: list[Any] = [self.observation_space, self.action_space]
        kwargs = self._all_policy_kwargs()
        if issubclass(policy_class, policies.GradientPolicy):
            kwargs |= self._own_policy_kwargs()
        elif self._critic_values_actions():
            raise ValueError(
                f'critic="q" needs a policy of ours, since {policy_class.__name__} values states'
            )
        else:
            arguments, kwargs["use_sde"] = [*self._stand_beside().torch_spaces], self.use_sde
        if not self._has_network():
            self.policy = policy_class(*arguments, **kwargs)
            return self.policy.encoder
        rate = 0.0 if isinstance(self.learning_rate, MissingCode) else self._rate_curve().at(self._clock)
        self.policy = policy_class(*arguments, ConstantSchedule(float(rate)), **kwargs)
        custom.refuse_unusable(self.policy)
        self._choose_device(self.policy, self._actor.why_uncompiled)
        self._actor.place_on(self.device)
        return self._actor.encoder

    def _own_policy_kwargs(self) -> dict[str, bool]:
        """Only those that matter, so that SB3's classes can open the policy's own file."""
        switches = {
            "joint_actions": not self._acts_by_axis and Axes.if_any(self.action_space),
            "values_actions": self._critic_values_actions(),
            "use_sde": self.use_sde,
        }
        # Its time is cubic in the width.
        no_init = {"ortho_init": False} if self._awaits_weights and self._has_network() else {}
        return {name: True for name, is_on in switches.items() if is_on} | no_init

    def _stand_beside(self) -> policies.UsersPolicy:
        return policies.UsersPolicy(self.observation_space, self.action_space, not self._acts_by_axis)

    @property
    def _actor(self) -> policies.GradientPolicy:
        """`policy`, or what stands beside it if it is of the user's own class."""
        if isinstance(self.policy, policies.GradientPolicy):
            return self.policy
        if self._beside is None or self._beside.policy is not self.policy:
            self._beside = self._stand_beside()
            self._beside.adopt(self.policy)
        return self._beside

    # Using what was learned

    @property
    def weights(self) -> np.ndarray:
        """A table's or a linear policy's `preferences` and `critic_weights`, side by side. It may be written to."""
        if self._has_network():
            raise AttributeError("A network has no table of weights: see `policy` and `action_probabilities`")
        return array_of(self.policy.linear.weights)

    @property
    def preferences(self) -> np.ndarray:
        """θ[observation or feature, action] of a tabular or linear actor. It may be written to."""
        return self.weights[:, : self._actor.n_actor_outputs]

    @property
    def critic_weights(self) -> np.ndarray:
        """Like `preferences`, for the critic or baseline: one column for V, or one for each action."""
        return self.weights[:, self._actor.n_actor_outputs :]

    @property
    def q_table(self) -> np.ndarray:
        """Q[observation, action] with `critic="q"`. A table's may be written to."""
        if not self._critic_values_actions():
            raise AttributeError('Only critic="q" values actions: see v_table')
        return self.critic_weights if self._is_table() else self._for_all_observations(self.action_values)

    @property
    def v_table(self) -> np.ndarray:
        """The critic's value of each observation, under the policy. A table's critic of states may be written to."""
        if not self._has_critic():
            raise AttributeError("Without a baseline there are no values")
        is_held = self._is_table() and not self._critic_values_actions()
        return self.critic_weights[:, 0] if is_held else self._for_all_observations(self.state_values)

    def _is_table(self) -> bool:
        return self._interface.encoder is self._interface.observations

    def _for_all_observations(self, values: Callable[[Any], np.ndarray]) -> np.ndarray:
        if (observations := self._interface.observations) is None:
            raise AttributeError(f"{self.observation_space} has no table: use action_values or state_values")
        return observations.table_of(values)

    @property
    def action_values(self) -> Callable[[Any], np.ndarray]:
        """With `critic="q"`, the function that gives Q for one observation or a batch."""
        if not self._critic_values_actions():
            raise AttributeError('Only critic="q" values actions: see state_values')
        return self._action_values

    def _action_values(self, observation: Any) -> np.ndarray:
        view, batched = self._view_of(observation)
        return self._actor.critic_outputs(view.x)[slice(None) if batched else 0]

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = False,
        action_masks: Any = None,
    ) -> tuple[Any, Any]:
        if self._has_network() and custom.has_own_predict(self.policy):
            masks = {} if action_masks is None else {"action_masks": action_masks}
            return self.policy.predict(observation, state, episode_start, deterministic, **masks)
        return super().predict(observation, state, episode_start, deterministic, action_masks)

    def axis_probabilities(self, observation: Any, action_masks: Any = None) -> np.ndarray:
        """The chance of each value of each axis of the action, side by side as in a mask."""
        view, batched = self._view_of(observation, action_masks)
        return np.hstack(self._actor.probabilities_by_axis(view))[slice(None) if batched else 0]

    def _action_probabilities(self, view: View, observation: Any) -> np.ndarray:
        pi, actions = np.hstack(self._actor.probabilities_by_axis(view)), self._interface.actions
        if not isinstance(actions, Axes):
            return pi
        if len(pi) * math.prod(actions.sizes) > MAX_WEIGHTS:
            raise ValueError(f"{self.action_space} has too many actions to list: use axis_probabilities")
        return actions.combined(pi)

    def _choose(self, view: View, observation: Any, deterministic: bool) -> np.ndarray:
        return self._actor.choose(view, deterministic, self._predict_generator)

    def _state_values(self, view: View) -> np.ndarray:
        values = self._actor.critic_outputs(view.x)
        if self._critic_values_actions():
            return (self._action_probabilities(view, None) * values).sum(axis=1)
        return values[:, 0]
