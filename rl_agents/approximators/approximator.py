"""What a rule updates, as a loop sees it: `Table`, `Tiles`, `Dense` or `NetworkValues`."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from rl_agents.compiling import jitable, jitable_methods


class Approximator(Protocol):
    """A function from an encoded observation `x` to one value for each output `a`. Both are checked."""

    def values(self, x: Any, /) -> np.ndarray:
        """Valid until the next call."""

    def value(self, x: Any, a: int, /) -> float: ...

    def move_toward(self, x: Any, a: int, target: float, alpha: float, /) -> float:
        """w ← w + α [target - Q(x, a)] ∇Q(x, a). It returns δ, the term in brackets."""

    def n_updates(self, x: Any, a: int, /) -> float:
        """Of this value so far, where a table counts them; else 0."""

    def visit(self, x: Any, a: int, /) -> float:
        """Count one more, if it is a table."""


@jitable_methods
class StateValues(NamedTuple):
    """An approximator whose one output is V."""

    function: Any  # an Approximator, which the last three methods need to be linear

    def __getitem__(self, index: Any) -> Any:
        raise TypeError("V is a function, not an array: use V.move_toward, V.value(s) or V.ascend")

    def value(self, x: Any) -> float:
        return self.function.value(x, 0)

    def move_toward(self, x: Any, target: float, alpha: float) -> float:
        return self.function.move_toward(x, 0, target, alpha)

    def ascend(self, x: Any, step: float) -> None:
        self.function.ascend(x, 0, step)

    def dot(self, x: Any, u: np.ndarray) -> float:
        """x · u, for a vector with an entry for each feature."""
        check_length(u, len(self.function.weights))
        return self.function.dot(x, u)

    def add_features(self, x: Any, u: np.ndarray, step: float) -> None:
        """u ← u + step x"""
        check_length(u, len(self.function.weights))
        self.function.add_features(x, u, step)


@jitable
def check_index(index: int, stop: int) -> None:
    """Compiled code checks no bounds, and users' rules call an approximator's methods."""
    if not 0 <= index < stop:
        raise IndexError("A rule has asked for the value of a state, a tile or an action that does not exist")


@jitable
def check_length(x: np.ndarray, length: int) -> None:
    if len(x) != length:
        raise IndexError("A rule has asked for the value of a vector of the wrong length")
