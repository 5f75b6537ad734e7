"""The base class of agents that learn the state values of a policy that they are given."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rl_agents.acting import predicting
from rl_agents.compiling import Hook
from rl_agents.online import backups, given_policy, off_policy
from rl_agents.online.agent import OnlineAgent
from rl_agents.online.given_policy import GivenPolicy
from rl_agents.online.loop import OnlineLearner
from rl_agents.saving.settings import MissingCode, require_code
from rl_agents.stepping.spaces import as_batch
from rl_agents.stepping.world import View


class EvaluatingAgent(OnlineAgent):
    """While it `evaluates_policy`, it learns the V of `target_policy`. Otherwise it is a plain `OnlineAgent`.

    :param target_policy: an action or a row of probabilities for each observation, a function that gives
        those, or a model, whose greedy policy is then meant
    """

    def __init__(self, policy: Any, env: Any, *args: Any, target_policy: Any = None, **kwargs: Any) -> None:
        self.target_policy = target_policy
        super().__init__(policy, env, *args, **kwargs)

    @property
    def evaluates_policy(self) -> bool:
        return True

    def _check_policies(self) -> None:
        if self.evaluates_policy:
            self._refuse_illegal_actions("target_policy", self._target_table())
        super()._check_policies()

    def _largest_chances(self, b: np.ndarray) -> np.ndarray | float:
        if not self.evaluates_policy:
            return super()._largest_chances(b)
        pi = self._target_table()
        return pi if len(pi) else 1 / (b > 0).sum(axis=1, keepdims=True)

    def _setup_model(self) -> None:
        super()._setup_model()
        if not isinstance(self.target_policy, MissingCode):
            self._target_table()

    def _n_outputs(self) -> int:
        return 1 if self.evaluates_policy else super()._n_outputs()

    def _is_asking(self) -> bool:
        require_code(self.target_policy)
        return given_policy.is_asked_each_step(self.target_policy, self._interface)

    def _target_table(self) -> np.ndarray:
        """No rows for the uniform policy, or for a model that is asked on each step."""
        return (
            np.zeros((0, self._interface.n_actions))
            if self._is_asking()
            else self._policy_table("target_policy")
        )

    def _loop_is_outdated(self) -> bool:
        if not self.evaluates_policy:
            return super()._loop_is_outdated()
        behaviour: Any = self._learner_in_loop.behaviour
        table = self._target_table()
        return super()._loop_is_outdated() or (len(table) > 0 and table is not behaviour.target_table)

    def _default_rule(self) -> Callable[..., float]:
        rule = super()._default_rule()
        if not self.evaluates_policy or self.lam or self.n_steps > 1:
            return rule
        return backups.one_step_of_states if self.behaviour_policy is None else off_policy.one_step

    def _refused_inputs(self) -> dict[str, str]:
        refused = super()._refused_inputs()
        if not self.evaluates_policy:
            return refused
        names = "Q", "q", "q_next", "a_next", "pi_next"
        return dict.fromkeys(names, "this agent learns state values: see V, v and v_next") | {
            "q_other_next": refused["q_other_next"]
        }

    def _behaviour(self, training: bool) -> Any:
        if not self.evaluates_policy:
            return super()._behaviour(training)
        table = target_table = self._target_table()
        if training and self.behaviour_policy is not None:
            table = self._table_to_follow()
        asked, environments = (
            np.zeros(self.n_envs * (training and self._is_asking()), np.int64),
            self._environments,
        )

        def ask() -> None:
            assert environments is not None
            asked[:] = given_policy.ask(self.target_policy, environments.observations(), self._interface)

        return GivenPolicy(table, target_table, asked, Hook(ask), self._interface.n_actions)

    def _chance_of(self, learner: OnlineLearner, view: View, observation: Any, a: int) -> float:
        if self.evaluates_policy and self._is_asking():
            return self._action_probabilities(view, observation)[0, a]
        return super()._chance_of(learner, view, observation, a)

    def _action_probabilities(self, view: View, observation: Any) -> np.ndarray:
        if not self.evaluates_policy:
            return super()._action_probabilities(view, observation)
        if self._is_asking():
            return np.eye(self._interface.n_actions)[self._choose(view, observation, deterministic=True)]
        if len(table := self._target_table()):
            return table[view.number]
        legal = view.legal if view.legal.size else np.ones((len(view.x), self._interface.n_actions))
        return legal / legal.sum(axis=1, keepdims=True)

    def _choose(self, view: View, observation: Any, deterministic: bool) -> np.ndarray:
        if not self.evaluates_policy:
            return super()._choose(view, observation, deterministic)
        if self._is_asking():
            batch, _ = as_batch(self.observation_space, observation)
            actions = given_policy.ask(self.target_policy, batch, self._interface)
        elif deterministic:
            actions = self._action_probabilities(view, observation).argmax(axis=1)
        else:
            u, behaviour = self._predict_generator.random(len(view.x)), self._behaviour(training=False)
            actions = predicting.draw_actions(behaviour, u[:, None], view, self._clock, u)
        if view.legal.size and not view.legal[range(len(actions)), actions].all():
            raise ValueError("target_policy takes an action that the mask forbids")
        return actions
