"""Collecting outcomes whose states and actions have names."""

from array import array
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from rl_envs.mdp import MDP
from rl_envs.readers.assembly import Outcomes, assemble, check_size


class Numbering(dict[Any, int]):
    """Gives each new key the next index."""

    def __init__(self) -> None:
        self.in_order: list[Any] = []

    def __missing__(self, key: Hashable) -> int:
        self[key] = index = len(self)
        self.in_order.append(key)
        return index

    def names(self) -> list[str]:
        names = [str(key) for key in self]
        if len(set(names)) == len(names):
            return names
        return [f"{key!r} #{index}" for key, index in self.items()]


class NamedOutcomes:
    """A state and action without outcomes is illegal, and a state without any is terminal."""

    def __init__(self) -> None:
        self.states, self.actions = Numbering(), Numbering()
        self._values = array("d")

    def add(self, s: int, a: int, probability: float, next_state: int, reward: float, ends: bool) -> None:
        self._values.extend((s, a, probability, next_state, reward, ends))

    def __len__(self) -> int:
        return len(self._values) // 6

    def to_mdp(self, start: Mapping[int, float]) -> MDP:
        shape = (len(self.states), len(self.actions))
        check_size(shape[0] * shape[1], f"{shape[0]:,} states with {shape[1]:,} actions")
        outcomes = Outcomes.of(*np.frombuffer(self._values).reshape(-1, 6).T)
        legal = np.zeros(shape, bool)
        legal[outcomes.state, outcomes.action] = True
        initial = np.zeros(shape[0])
        initial[list(start)] = list(start.values())
        names = {"state_names": self.states.names(), "action_names": self.actions.names()}
        return assemble(outcomes, shape, ~legal.any(axis=1), legal, initial=initial, **names)


def in_fixed_order(items: Any) -> Any:
    """A set of strings changes its order from one process to the next, and saved agents rely on the order."""
    return sorted(items, key=repr) if isinstance(items, set | frozenset) else items


def start_chances(start: Any) -> Iterable[tuple[Any, float]]:
    """`(state, probability)` from one state, a list of equally likely ones, or a dict."""
    start = in_fixed_order(start) if isinstance(start, set) else start
    if isinstance(start, list | range | np.ndarray):
        start = dict.fromkeys(start)
        start = {state: 1 / len(start) for state in start}
    if isinstance(start, Mapping) and not start:
        raise ValueError("Give at least one start state.")
    return start.items() if isinstance(start, Mapping) else [(start, 1.0)]
