"""What a loop was made from, so that we can tell whether users' code has changed any of it since."""

import operator
from collections.abc import Sequence
from itertools import repeat
from typing import Any

from stable_baselines3.common.base_class import BaseAlgorithm

from rl_agents.networks.inspection import Snapshot
from rl_agents.sources import package_of
from rl_agents.training.curves import Curves


def overrides(agent: BaseAlgorithm, name: str) -> bool:
    """Whether a user has defined this method, or one such as "policy._predict", on a class or on the object."""
    method = _method(agent, name)
    return method is not None and package_of(method) not in ("rl_agents", "stable_baselines3")


def _method(agent: BaseAlgorithm, name: str) -> Any:
    owner, _, name = name.rpartition(".")
    return getattr(getattr(agent, owner) if owner else agent, name, None)


class Ingredients:
    """An agent's attributes, its methods, and its policy's modules and optimizer."""

    def __init__(self, agent: BaseAlgorithm, attributes: list[str], methods: Sequence[str]) -> None:
        self.names = {*attributes, *methods}
        self._attributes, self._read = attributes, operator.attrgetter(*attributes)
        self._values = self._read(agent)
        present = [name for name in methods if _method(agent, name) is not None]
        self._absent, self._read_methods = [*{*methods} - {*present}], operator.attrgetter(*present)
        self._methods = self._read_methods(agent)
        self._snapshot = Snapshot(agent.policy, vars(agent.policy).get("optimizer"))

    def change_in_policy(self, agent: BaseAlgorithm, will_train: bool = True) -> str | None:
        if agent.policy is not self._snapshot.root:
            return "the policy was replaced"
        if vars(agent.policy).get("optimizer") is not self._snapshot.optimizer:
            return "the optimizer was replaced"
        return self._snapshot.what_changed(training=will_train)

    def can_train(self) -> bool:
        """The rest of `are_unchanged`, after it was asked without `will_train`."""
        return self._snapshot.what_changed(modules=False) is None

    def are_unchanged(self, agent: BaseAlgorithm, curves: Curves, will_train: bool) -> bool:
        """A constant schedule that has become another is handed to the loop, and counts as no change."""
        if not all(map(operator.is_, values := self._read(agent), self._values)):
            for name, old, new in zip(self._attributes, self._values, values, strict=True):
                # One that is named twice, as when a user's rule asks for ε, is also read in some other way.
                if new is not old and not (
                    self._attributes.count(name) == 1 and curves.overwrite(name, old, new)
                ):
                    return False
            self._values = values
        if self.change_in_policy(agent, will_train) or any(map(hasattr, repeat(agent), self._absent)):
            return False
        return self._read_methods(agent) == self._methods
