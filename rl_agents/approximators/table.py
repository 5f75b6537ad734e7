"""One value for each observation and output."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from rl_agents.approximators.approximator import check_index
from rl_agents.approximators.error import td_error
from rl_agents.approximators.policy import ValuePolicy, new_weights
from rl_agents.approximators.traces import SparseTraces
from rl_agents.compiling import jitable_methods
from rl_agents.networks.sharing import array_of
from rl_agents.stepping.spaces import Numbering


@jitable_methods
class Table(NamedTuple):
    weights: np.ndarray
    visits: np.ndarray

    def __getitem__(self, index: Any) -> Any:
        raise TypeError("Q is a function, not an array: use Q.move_toward, Q.values(s) or Q.weights[s, a]")

    def values(self, s: int) -> np.ndarray:
        check_index(s, len(self.weights))
        return self.weights[s]

    def value(self, s: int, a: int) -> float:
        check_index(a, self.weights.shape[1])
        return self.values(s)[a]

    def move_toward(self, s: int, a: int, target: float, alpha: float) -> float:
        delta = td_error(target, self.value(s, a))
        self.weights[s, a] += alpha * delta
        self.visit(s, a)
        return delta

    def ascend(self, s: int, a: int, step: float) -> None:
        self.weights[s, a] = self.value(s, a) + step

    def dot(self, s: int, u: np.ndarray) -> float:
        check_index(s, len(u))
        return u[s]

    def add_features(self, s: int, u: np.ndarray, step: float) -> None:
        u[s] = self.dot(s, u) + step

    def n_updates(self, s: int, a: int) -> float:
        self.value(s, a)  # checks both
        return self.visits[s, a]

    def active(self, s: int) -> tuple[int]:
        return (s,)

    def visit(self, s: int, a: int) -> float:
        """Count an update of this entry, and return its number."""
        self.visits[s, a] += 1.0
        return self.visits[s, a]


def number_observations(space: spaces.Space) -> Numbering:
    try:
        return Numbering(space)
    except ValueError as error:
        raise ValueError(
            f'A table needs finite observations, but {error}: use "LinearPolicy" or "MlpPolicy"'
        ) from None


class TabularPolicy(ValuePolicy):
    is_table, squared_norm = True, 1.0

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        n_outputs: int,
        initial_value: float,
    ) -> None:
        super().__init__(observation_space, action_space)
        self.encoder = numbering = number_observations(observation_space)
        self.weights = new_weights(self.table_shape(numbering.n, n_outputs), initial_value)
        self.register_buffer("visits", new_weights(self.weights.shape, 0.0).data)

    def table_shape(self, n_rows: int, n_outputs: int) -> tuple[int, ...]:
        return n_rows, n_outputs

    def approximator(self) -> Any:
        return Table(array_of(self.weights), array_of(self.get_buffer("visits")))

    def values(self, x: Any) -> np.ndarray:
        return self.weights.numpy().take(x, axis=0)

    def table(self, observations: Numbering) -> np.ndarray:
        return array_of(self.weights)

    def new_traces(self, n_envs: int, replacing: bool) -> SparseTraces:
        return SparseTraces.new(n_envs, self.weights.shape, 1, replacing)
