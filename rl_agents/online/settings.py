"""Which settings an agent of the TD family takes, and which of them go together."""

import inspect
from typing import Any, ClassVar

import numpy as np

from rl_agents.compiling.rules import as_function, parameters
from rl_agents.online.values import ValueAgent
from rl_agents.saving import MissingCode
from rl_agents.saving.mixin import setting_names
from rl_agents.schedules import PerStateVisit, PerVisit, check_schedule
from rl_agents.sources import is_ours
from rl_agents.stepping.spaces import Numbering
from rl_envs.checks import flags, number, one_of, whole_number

Fixed = dict[str, tuple[Any, str]]


def fixed(reason: str, **values: Any) -> Fixed:
    return {name: (value, reason) for name, value in values.items()}


class CheckingAgent(ValueAgent):
    # Whether the target is the greedy policy's. n-step returns and traces then end where the agent explores.
    learns_greedy_policy: ClassVar[bool] = False
    # Whether its own rule is right whichever policy acts, with no weights. So is one that learns the greedy policy.
    learns_off_policy: ClassVar[bool] = False
    target: ClassVar[Any] = None
    rule: ClassVar[Any] = None
    memory_outlives_episodes: ClassVar[bool] = False
    # Settings that it inherits but has no use for: the one value that each may have, and why.
    _fixed_settings: ClassVar[Fixed] = {}

    gamma: float
    initial_value: float
    n_steps: int
    lam: float
    traces: str
    behaviour_policy: Any
    exploring_starts: bool

    @classmethod
    def can_keep_traces(cls) -> bool:
        """Whether `lam` gives it eligibility traces. A rule of its own keeps none."""
        return cls.rule is None

    @classmethod
    def refused_settings(cls) -> list[str]:
        """The constructor's keywords that it only inherits."""
        return [*_all_fixed(cls, cls.rule and as_function("rule", cls.rule))]

    def __setattr__(self, name: str, value: Any) -> None:
        if "_generator" not in vars(self):  # the constructors are at work
            self._refuse_to_overwrite(name, value)
        elif name == "initial_value" and "_interface" in vars(self) and value != self.initial_value:
            raise ValueError("initial_value is read as the agent is made: now write to q_table or v_table")
        super().__setattr__(name, value)

    def _refuse_to_overwrite(self, name: str, value: Any) -> None:
        ours = next(cls for cls in type(self).__mro__ if is_ours(cls))
        if name not in setting_names(ours):
            return
        old = inspect.getattr_static(self, name, value)
        if not (old is None or old is value or hasattr(old, "__get__") or np.array_equal(old, value)):
            raise TypeError(
                f"{type(self).__name__} sets {name}, which {ours.__name__} takes too, and would overwrite: "
                f"pass it on as super().__init__({name}=...), or rename yours"
            )

    def _check_settings(self) -> None:
        if self.target is None and self.rule is None:
            raise TypeError(f"{type(self).__name__} needs a static method `target` or `rule`")
        number("gamma", self.gamma, 0, 1)
        number("initial_value", self.initial_value)
        one_of("traces", self.traces, ("accumulating", "replacing", "clearing", "dutch"))
        flags(self, "exploring_starts")
        whole_number("n_steps", self.n_steps)
        number("lam", self.lam, 0, 1)
        for name, (value, reason) in _all_fixed(self, self._own_rule()).items():
            if value is None and getattr(self, name) is not None:
                raise ValueError(f"{type(self).__name__} takes no {name}: {reason}")
            # At λ = 0 all kinds of traces are alike. A file opens with any, and `learn` checks again.
            if name != "traces" or (self.lam and not self._awaits_weights):
                self._refuse(reason, **{name: value})
        if self.n_steps > 1 and self.lam:
            raise ValueError("n_steps and lam are two ways to look further ahead: give one of them, not both")
        if self.epsilon is not None and self.beta is not None:
            raise ValueError(
                "epsilon (ε-greedy) and beta (softmax) are two ways to explore: give one, not both"
            )
        check_schedule(*self._exploration_setting())
        if isinstance(self.epsilon, PerStateVisit) and self.memory_outlives_episodes:
            self._refuse("its planned updates would count as visits", epsilon=None)
        if not isinstance(self.learning_rate, PerVisit | None):
            check_schedule("learning_rate", self.learning_rate)
        self._check_spaces()

    def _check_spaces(self) -> None:
        name = type(self).__name__
        if Numbering.if_finite(self.action_space) is None:
            raise ValueError(
                f"{name} needs finitely many actions, not {self.action_space}: use ActorCritic or REINFORCE"
            )
        needs_table = [*self.policy_aliases] == ["TabularPolicy"]
        if needs_table and Numbering.if_finite(self.observation_space) is None:
            others = "TD or LSTD" if self.evaluates_policy else "SARSA or QLearning"
            raise ValueError(
                f"{name} keeps a table, which needs finite observations, not {self.observation_space}: "
                f'use {others} with "LinearPolicy"'
            )

    def _own_rule(self) -> Any:
        """The class's `rule`, if it has one and its code is here."""
        return None if isinstance(self.rule, MissingCode | None) else as_function("rule", self.rule)


def _all_fixed(agent: Any, rule: Any) -> Fixed:
    """The `_fixed_settings` of an agent or its class, and those that its own `rule`, if any, does not ask for."""
    names, unused = parameters(rule) if rule else (), Fixed()
    if rule or not agent.can_keep_traces():
        lookahead = {name: value for name, value in (("n_steps", 1), ("lam", 0)) if name not in names}
        unused |= fixed("its update makes no use of that; see SARSA, QLearning and TD", **lookahead)
        unused |= fixed("it keeps no traces", traces="accumulating")
    if rule and not (agent.learns_greedy_policy or agent.learns_off_policy or {"pi", "b"} <= {*names}):
        reason = "it learns only from its own actions; see QLearning and TD"
        advice = "its rule would have to ask for both pi and b, and weigh its steps by π / b"
        unused |= fixed(reason if is_ours(rule) else advice, behaviour_policy=None)
    return unused | agent._fixed_settings
