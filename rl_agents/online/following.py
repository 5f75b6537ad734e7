"""Agents that are given policies as settings: reading them, noticing edits, and following `behaviour_policy`."""

from typing import Any

import numpy as np

from rl_agents.compiling.rules import as_function, parameters
from rl_agents.online import given_policy
from rl_agents.online.settings import CheckingAgent
from rl_agents.saving.settings import MissingCode


class FollowingAgent(CheckingAgent):
    _followed: np.ndarray | None = None  # the table of `behaviour_policy`, as the loop has it

    def _setup_model(self) -> None:
        self._tables: dict[str, tuple[Any, Any, np.ndarray]] = {}
        super()._setup_model()
        if not isinstance(self.behaviour_policy, MissingCode):
            self._policy_table("behaviour_policy")

    def _check_settings(self) -> None:
        super()._check_settings()
        if self.behaviour_policy is not None and self.learns_greedy_policy:
            self._refuse("it follows behaviour_policy, and learns the greedy policy", epsilon=None, beta=None)
        if self.lam and self.traces == "dutch" and self._weighs_steps():
            raise ValueError(
                'traces="dutch" are not weighted by π / b, so they take no behaviour_policy here'
            )

    def _exploration_setting(self) -> tuple[str, Any, float]:
        is_greedy = self.behaviour_policy is not None and self.learns_greedy_policy
        return ("epsilon", 0.0, 1.0) if is_greedy else super()._exploration_setting()

    # Reading policies

    def _policy_table(self, name: str) -> np.ndarray:
        """The probabilities of the policy in that attribute, or no rows if there is none."""
        given = getattr(self, name)
        if given is None:
            return np.zeros((0, self._interface.n_actions))
        if not self._is_tabulated(name):
            table = given_policy.policy_table(name, given, self._interface)
            entries = None if given_policy.is_asked(given) else np.array(given_policy.entries_of(given))
            self._tables[name] = given, entries, table
        return self._tables[name][2]

    def _is_tabulated(self, name: str) -> bool:
        """An array may have been edited since. A model or a function is asked again by each call of `learn`."""
        given, entries, _ = self._tables.get(name, (None, None, None))
        is_same = given is getattr(self, name)
        return is_same and (entries is None or np.array_equal(entries, given_policy.entries_of(given)))

    def _setup_learn(self, *args: Any, **kwargs: Any) -> Any:
        self._tables = {name: known for name, known in self._tables.items() if known[1] is not None}
        return super()._setup_learn(*args, **kwargs)

    def _loop_is_outdated(self) -> bool:
        return super()._loop_is_outdated() or (
            self.behaviour_policy is not None and self._policy_table("behaviour_policy") is not self._followed
        )

    def _saved_setting(self, name: str) -> Any:
        if name in self._tables and getattr(self, name) is not None:
            return self._policy_table(name)
        return super()._saved_setting(name)

    # Following `behaviour_policy`

    def _table_to_follow(self) -> np.ndarray:
        self._followed = self._policy_table("behaviour_policy")
        return self._followed

    def _check_policies(self) -> None:
        """`behaviour_policy` must take no illegal action, and where steps are weighted, each one that π may."""
        if self.behaviour_policy is None:
            return
        b = self._policy_table("behaviour_policy")
        self._refuse_illegal_actions("behaviour_policy", b)
        if self._weighs_steps():
            given_policy.refuse_any(
                (b == 0) & (self._largest_chances(b) > 0) & self._legal.known_legal(),
                "behaviour_policy never takes {}, but the policy whose values are learned may",
            )

    def _refuse_illegal_actions(self, name: str, table: np.ndarray) -> None:
        if len(table) and self._legal.table is not None:
            given_policy.refuse_any((table > 0) & ~self._legal.table, f"{name} takes the illegal {{}}")

    def _check_what_was_learned(self) -> None:
        super()._check_what_was_learned()
        if self._legal.may_forbid and self._environments and not self._environments.tables:
            self._check_policies()  # against the masks that have come since

    # Weighting steps by π / b

    def _weighs_steps(self) -> bool:
        """Whether an update rests on actions that `behaviour_policy` took in place of π."""
        if self.behaviour_policy is None or self.learns_greedy_policy or self.learns_off_policy:
            return False
        return self._n_ratios() > 0

    def _n_ratios(self) -> float:
        """About how many of them."""
        if self._own_rule():
            return 1
        has_target = not isinstance(self.target, MissingCode | None)
        samples_next = has_target and "a_next" in parameters(as_function("target", self.target))
        # Long runs of large ratios are rare.
        steps = 1 / max(1 - self.lam, 1 / 3) if self.lam else self.n_steps
        return steps if self.evaluates_policy or samples_next else steps - 1

    def _largest_ratio(self) -> float:
        """Of π to b. A default step must not overshoot, whatever its weight."""
        if not self._weighs_steps():
            return 1.0
        b = self._policy_table("behaviour_policy")
        return float(np.divide(self._largest_chances(b), b, np.ones(b.shape), where=b > 0).max())

    def _largest_chances(self, b: np.ndarray) -> np.ndarray | float:
        """That π may give each action."""
        return 1.0
