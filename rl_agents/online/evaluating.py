"""The base class of agents that learn the state values of a policy that they are given."""

from typing import Any

import numpy as np

from rl_agents.acting import predicting
from rl_agents.acting.exploration import GivenPolicy
from rl_agents.compiling import Hook
from rl_agents.online import target_policy
from rl_agents.online.agent import OnlineAgent
from rl_agents.saving.settings import require_code
from rl_agents.stepping.spaces import as_batch
from rl_agents.stepping.world import View


class EvaluatingAgent(OnlineAgent):
    """While it `evaluates_policy`, it follows `target_policy` and learns V. Otherwise it is a plain `OnlineAgent`.

    :param target_policy: an action or a row of probabilities for each observation, or a model, whose greedy
        policy is then meant
    """

    def __init__(self, policy: Any, env: Any, *args: Any, target_policy: Any = None, **kwargs: Any) -> None:
        self.target_policy = target_policy
        self._tabulated: tuple[Any, np.ndarray] | None = None
        super().__init__(policy, env, *args, **kwargs)

    @property
    def evaluates_policy(self) -> bool:
        return True

    def _check_settings(self) -> None:
        super()._check_settings()
        if self.evaluates_policy:
            self._refuse("it follows the policy that it evaluates", epsilon=None, beta=None)

    def _setup_model(self) -> None:
        super()._setup_model()
        if not callable(self.target_policy) or hasattr(self.target_policy, "predict"):
            self._policy_table()

    def _n_outputs(self) -> int:
        return 1 if self.evaluates_policy else super()._n_outputs()

    def _is_asking(self) -> bool:
        require_code(self.target_policy)
        return target_policy.is_asked_each_step(self.target_policy, self._interface)

    def _policy_table(self) -> np.ndarray:
        """The policy as it stood when it was given. No rows for the uniform policy, or a model that is asked."""
        if self.target_policy is None or self._is_asking():
            return np.zeros((0, self._interface.n_actions))
        if self._tabulated is None or self._tabulated[0] is not self.target_policy:
            self._tabulated = (
                self.target_policy,
                target_policy.policy_table(self.target_policy, self._interface),
            )
        return self._tabulated[1]

    def _saved_setting(self, name: str) -> Any:
        if name == "target_policy" and self._tabulated and self.target_policy is not None:
            return self._policy_table()
        return super()._saved_setting(name)

    def _behaviour(self, training: bool) -> Any:
        if not self.evaluates_policy:
            return super()._behaviour(training)
        table, runner = self._policy_table(), self._environments
        if len(table) and self._legal.table is not None and training:
            self._check_legal(table, self._legal.table)
        asked = np.zeros(self.n_envs if training and self._is_asking() else 0, np.int64)

        def ask() -> None:
            assert runner is not None
            asked[:] = target_policy.ask(self.target_policy, runner.stepper.observations(), self._interface)

        return GivenPolicy(table, asked, Hook(ask), self._interface.n_actions)

    def _check_legal(self, table: np.ndarray, legal: np.ndarray) -> None:
        if (illegal := (table > 0) & ~legal).any():
            observation, action = np.argwhere(illegal)[0]
            raise ValueError(f"target_policy takes the illegal action {action} at observation {observation}")

    @property
    def exploration_rate(self) -> float | None:
        return None if self.evaluates_policy else super().exploration_rate

    @property
    def q_table(self) -> np.ndarray:
        self._require_action_values()
        return super().q_table

    def action_values(self, observation: Any) -> np.ndarray:
        self._require_action_values()
        return super().action_values(observation)

    def _require_action_values(self) -> None:
        if self.evaluates_policy:
            raise AttributeError(
                f"This {type(self).__name__} learns state values: use v_table or state_values"
            )

    @property
    def v_table(self) -> np.ndarray:
        return self._table()[:, 0] if self.evaluates_policy else super().v_table

    def _state_values(self, view: View) -> np.ndarray:
        return self.policy.values(view.x)[:, 0] if self.evaluates_policy else super()._state_values(view)

    def _action_probabilities(self, view: View, observation: Any) -> np.ndarray:
        if not self.evaluates_policy:
            return super()._action_probabilities(view, observation)
        if self._is_asking():
            return np.eye(self._interface.n_actions)[self._choose(view, observation, deterministic=True)]
        if len(table := self._policy_table()):
            return table[view.number]
        legal = view.legal if view.legal.size else np.ones((len(view.x), self._interface.n_actions))
        return legal / legal.sum(axis=1, keepdims=True)

    def _choose(self, view: View, observation: Any, deterministic: bool) -> np.ndarray:
        if not self.evaluates_policy:
            return super()._choose(view, observation, deterministic)
        if self._is_asking():
            return target_policy.ask(
                self.target_policy, as_batch(self.observation_space, observation)[0], self._interface
            )
        if deterministic:
            return self._action_probabilities(view, observation).argmax(axis=1)
        u = self._predict_generator.random(len(view.x))
        return predicting.draw_actions(self._behaviour(training=False), u[:, None], view, self._clock, u)
