"""The base class of agents that learn the state values of a policy that they are given."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rl_agents.acting import predicting
from rl_agents.compiling import Hook
from rl_agents.compiling.rules import parameters
from rl_agents.online import backups, given_policy
from rl_agents.online.agent import OnlineAgent
from rl_agents.online.given_policy import GivenPolicy
from rl_agents.online.loop import OnlineLearner
from rl_agents.saving.settings import MissingCode, require_code
from rl_agents.stepping.spaces import as_batch
from rl_agents.stepping.world import View


class EvaluatingAgent(OnlineAgent):
    """While it `evaluates_policy`, it follows `target_policy` and learns V. Otherwise it is a plain `OnlineAgent`.

    :param target_policy: an action or a row of probabilities for each observation, or a model, whose greedy
        policy is then meant
    :param behaviour_policy: one to follow in its place, in the same forms; steps are then weighted by π / b
    """

    def __init__(
        self,
        policy: Any,
        env: Any,
        *args: Any,
        target_policy: Any = None,
        behaviour_policy: Any = None,
        **kwargs: Any,
    ) -> None:
        self.target_policy, self.behaviour_policy = target_policy, behaviour_policy
        self._tables: dict[str, tuple[Any, Any, np.ndarray]] = {}
        super().__init__(policy, env, *args, **kwargs)

    @property
    def evaluates_policy(self) -> bool:
        return True

    def _check_settings(self) -> None:
        super()._check_settings()
        if self.evaluates_policy:
            self._refuse("it follows the policy that it evaluates", epsilon=None, beta=None)
        is_one_step = self.rule is None and self.n_steps == 1 and not self.lam
        if self.behaviour_policy is not None and not (
            self.evaluates_policy and (is_one_step or self._weighs_steps())
        ):
            raise ValueError(
                f"{type(self).__name__} takes no behaviour_policy here: only one-step TD weighs its steps by π / b, "
                "or a rule that asks for both pi and b"
            )

    def _weighs_steps(self) -> bool:
        rule = self._own_rule()
        return {"pi", "b"} <= {*parameters(rule)} if rule else self.rule is not None

    def _largest_ratio(self) -> float:
        if self.behaviour_policy is None:
            return 1.0
        b, pi = self._policy_table("behaviour_policy"), self._policy_table()
        return float(
            np.divide(
                pi if len(pi) else 1 / (b > 0).sum(axis=1, keepdims=True), b, np.ones(b.shape), where=b > 0
            ).max()
        )

    def _setup_model(self) -> None:
        super()._setup_model()
        if not callable(self.target_policy) or hasattr(self.target_policy, "predict"):
            self._policy_table()
        if not isinstance(self.behaviour_policy, MissingCode):
            self._policy_table("behaviour_policy")

    def _n_outputs(self) -> int:
        return 1 if self.evaluates_policy else super()._n_outputs()

    def _is_asking(self) -> bool:
        require_code(self.target_policy)
        return given_policy.is_asked_each_step(self.target_policy, self._interface)

    def _policy_table(self, name: str = "target_policy") -> np.ndarray:
        """No rows for the uniform policy, or for a model that is asked on each step."""
        given = getattr(self, name)
        if given is None or (name == "target_policy" and self._is_asking()):
            return np.zeros((0, self._interface.n_actions))
        if not self._is_tabulated(name):
            table = given_policy.policy_table(name, given, self._interface)
            self._tables[name] = (
                given,
                None if hasattr(given, "predict") else np.array(_entries(given)),
                table,
            )
        return self._tables[name][2]

    def _is_tabulated(self, name: str) -> bool:
        """An array may have been edited since. A model is asked again by each call of `learn`."""
        given, entries, _ = self._tables.get(name, (None, None, None))
        return given is getattr(self, name) and (entries is None or np.array_equal(entries, _entries(given)))

    def _setup_learn(self, *args: Any, **kwargs: Any) -> Any:
        self._tables = {name: known for name, known in self._tables.items() if known[1] is not None}
        return super()._setup_learn(*args, **kwargs)

    def _loop_is_outdated(self) -> bool:
        if not self.evaluates_policy:
            return super()._loop_is_outdated()
        behaviour: Any = self._learner_in_loop.behaviour
        tables = (
            (self._policy_table(), behaviour.target_table),
            (self._policy_table("behaviour_policy"), behaviour.table),
        )
        return super()._loop_is_outdated() or any(len(table) and table is not used for table, used in tables)

    def _saved_setting(self, name: str) -> Any:
        if name in self._tables and getattr(self, name) is not None:
            return self._policy_table(name)
        return super()._saved_setting(name)

    def _default_rule(self) -> Callable[..., float]:
        if (rule := super()._default_rule()) is not backups.one_step or not self.evaluates_policy:
            return rule
        return backups.one_step_of_states if self.behaviour_policy is None else backups.one_step_off_policy

    def _refused_inputs(self) -> dict[str, str]:
        refused = super()._refused_inputs()
        if not self.evaluates_policy:
            return refused
        names = [
            "Q",
            "q",
            "a_next",
            "pi_next",
            *["q_next"] * bool(self._users_hooks()),
        ]  # MonteCarlo's target serves both
        return dict.fromkeys(names, "this agent learns state values: see V, v and v_next") | {
            "q_other_next": refused["q_other_next"]
        }

    def _behaviour(self, training: bool) -> Any:
        if not self.evaluates_policy:
            return super()._behaviour(training)
        table = target_table = self._policy_table()
        if training and self.behaviour_policy is not None:
            table = self._policy_table("behaviour_policy")
        if training and len(table):
            self._check_tables(table, target_table)
        asked, environments = (
            np.zeros(self.n_envs * (training and self._is_asking()), np.int64),
            self._environments,
        )

        def ask() -> None:
            assert environments is not None
            asked[:] = given_policy.ask(self.target_policy, environments.observations(), self._interface)

        return GivenPolicy(table, target_table, asked, Hook(ask), self._interface.n_actions)

    def _check_tables(self, followed: np.ndarray, evaluated: np.ndarray) -> None:
        legal = np.ones(followed.shape, bool) if self._legal.table is None else self._legal.table
        wanted = evaluated > 0 if len(evaluated) else legal
        for wrong, complaint in (
            (wanted & ~legal, "target_policy takes the illegal action {1} at observation {0}"),
            ((followed > 0) & ~legal, "behaviour_policy takes the illegal action {1} at observation {0}"),
            (
                wanted & (followed == 0),
                "behaviour_policy never takes action {1} at observation {0}, but target_policy does",
            ),
        ):
            if wrong.any():
                raise ValueError(complaint.format(*np.argwhere(wrong)[0]))

    def _chance_of(self, learner: OnlineLearner, view: View, observation: Any, a: int) -> float:
        b = super()._chance_of(learner, view, observation, a)
        if self.evaluates_policy and self._is_asking():
            b = self._action_probabilities(view, observation)[0, a]
        if self.evaluates_policy and not b:
            raise ValueError(
                f"The policy that this {type(self).__name__} follows never takes action {a} there, so the step says "
                "nothing of its values. To learn from other actions, give the behaviour_policy that takes them"
            )
        return b

    def _like_values(self, array: np.ndarray) -> np.ndarray:
        return array[:, 0] if self.evaluates_policy else array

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
            return given_policy.ask(
                self.target_policy, as_batch(self.observation_space, observation)[0], self._interface
            )
        if deterministic:
            return self._action_probabilities(view, observation).argmax(axis=1)
        u = self._predict_generator.random(len(view.x))
        return predicting.draw_actions(self._behaviour(training=False), u[:, None], view, self._clock, u)


def _entries(policy: Any) -> Any:
    return getattr(policy, "policy", policy)  # a planner's result is welcome too
