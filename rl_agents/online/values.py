"""What an agent of the TD family does without learning: it shows its values, and picks actions by them."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from stable_baselines3.common.policies import BasePolicy

from rl_agents.acting import predicting
from rl_agents.acting.exploration import Exploration
from rl_agents.acting.guides import FallingEpsilon, Guide, PlainValues
from rl_agents.approximators.linear import LinearPolicy
from rl_agents.approximators.network import MlpPolicy
from rl_agents.approximators.policy import ValuePolicy
from rl_agents.approximators.table import TabularPolicy
from rl_agents.approximators.traces import DutchTraces, Traces
from rl_agents.networks.sharing import array_of
from rl_agents.saving import MissingCode
from rl_agents.schedules import Linear, PerStateVisit, Schedule
from rl_agents.stepping.world import View
from rl_agents.training.rule_agent import RuleAgent
from rl_envs.checks import reals

DEFAULT_EPSILON = Linear(1.0, 0.1, fraction=0.5)


class ValueAgent(RuleAgent):
    policy: ValuePolicy
    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {
        "TabularPolicy": TabularPolicy,
        "LinearPolicy": LinearPolicy,
        "MlpPolicy": MlpPolicy,
        "MultiInputPolicy": MlpPolicy,
    }
    epsilon: Schedule | PerStateVisit | None
    beta: Schedule | None
    memory: Any = None
    _saved_level = 0.0  # ε or β as its file had it, for a schedule that was the user's own code

    def _exploration_setting(self) -> tuple[str, Any, float]:
        if self.beta is not None:
            return "beta", self.beta, np.inf
        return "epsilon", DEFAULT_EPSILON if self.epsilon is None else self.epsilon, 1.0

    def _behaviour(self, training: bool) -> Any:
        name, schedule, high = self._exploration_setting()
        if isinstance(schedule, MissingCode) and not training:
            schedule = self._saved_level
        scratch = np.zeros((3, self._interface.n_actions))
        return Exploration(self._curve(name, schedule, high), name == "beta", scratch, self._guide(training))

    def _guide(self, training: bool) -> Guide:
        if not isinstance(self.epsilon, PerStateVisit):
            return PlainValues()
        if not self.policy.is_table:
            raise ValueError("epsilon=PerStateVisit counts visits to a table's rows, so it needs a table")
        return FallingEpsilon(float(self.epsilon.scale), self.visits.reshape(-1, *self.visits.shape[-2:]))

    @property
    def evaluates_policy(self) -> bool:
        """Whether it learns the state values of a policy that it is given."""
        return False

    @property
    def exploration_rate(self) -> float | None:
        """ε, or β, at this point of its schedule. None where each state has its own, or a given policy acts."""
        if self.evaluates_policy or isinstance(self.epsilon, PerStateVisit):
            return None
        return float(self._behaviour(training=False).level.at(self._clock))

    @property
    def q_table(self) -> np.ndarray:
        """Q[observation, action]. With "TabularPolicy" this is the table itself, which may be written to."""
        self._require_action_values()
        return self._table()

    @q_table.setter
    def q_table(self, values: ArrayLike) -> None:
        self.q_table[...] = reals("q_table", values)

    def _require_action_values(self) -> None:
        if self.evaluates_policy:
            raise AttributeError(
                f"This {type(self).__name__} learns state values: use v_table or state_values"
            )

    def _table(self) -> np.ndarray:
        if self._interface.observations is None:
            raise AttributeError(f"{self.observation_space} has no table: use action_values or state_values")
        return self.policy.table(self._interface.observations)

    @property
    def v_table(self) -> np.ndarray:
        """The state values that it learns, or else the value of each observation's best legal action."""
        if self.evaluates_policy:
            return self._like_values(self._table())
        legal = self._legal.table
        values = (self.q_table if legal is None else predicting.masked(self.q_table, legal)).max(axis=1)
        values.flags.writeable = False  # a write would be lost
        return values

    @v_table.setter
    def v_table(self, values: ArrayLike) -> None:
        self.v_table[...] = reals("v_table", values)

    @property
    def weights(self) -> np.ndarray:
        """The table, or w[feature, action] of a linear function. It may be written to."""
        if isinstance(self.policy, MlpPolicy):
            raise AttributeError("A network has no one array of weights: see agent.policy.parameters()")
        return self._like_values(array_of(self.policy.weights))

    @property
    def visits(self) -> np.ndarray:
        """How often each entry of a table has been updated."""
        if not self.policy.is_table:
            raise AttributeError("Only a table counts its visits")
        return self._like_values(array_of(self.policy.get_buffer("visits")))

    @property
    def eligibility(self) -> np.ndarray:
        """A copy of the traces, shaped like `weights`; with several environments, one such array for each."""
        if not isinstance(self.memory, Traces | DutchTraces):
            raise AttributeError(f"This {type(self).__name__} keeps no traces: they come with lam > 0")
        rows = self.memory.as_rows()
        rows = rows if isinstance(self.policy, MlpPolicy) else rows.reshape(-1, *self.weights.shape)
        rows.flags.writeable = False
        return rows[0] if self.n_envs == 1 else rows

    def _like_values(self, array: np.ndarray) -> np.ndarray:
        return array[:, 0] if self.evaluates_policy else array

    def action_values(self, observation: Any) -> np.ndarray:
        """Q for one observation or a batch."""
        self._require_action_values()
        view, batched = self._view_of(observation)
        return self.policy.values(view.x)[slice(None) if batched else 0]

    def _state_values(self, view: View) -> np.ndarray:
        values = self.policy.values(view.x)
        return values[:, 0] if self.evaluates_policy else predicting.masked(values, view.legal).max(axis=1)

    def _action_probabilities(self, view: View, observation: Any) -> np.ndarray:
        behaviour = self._behaviour(training=False)
        return predicting.action_probabilities(behaviour, self.policy.values(view.x), view, self._clock)

    def _choose(self, view: View, observation: Any, deterministic: bool) -> np.ndarray:
        values = self.policy.values(view.x)
        if deterministic:
            return predicting.masked(values, view.legal).argmax(axis=1)
        u = self._predict_generator.random(len(values))
        return predicting.draw_actions(self._behaviour(training=False), values, view, self._clock, u)
