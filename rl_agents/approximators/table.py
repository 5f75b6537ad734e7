"""One value for each observation and output."""

import math
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from rl_agents.approximators.error import td_error
from rl_agents.approximators.policy import ValuePolicy, new_weights
from rl_agents.approximators.traces import SparseTraces
from rl_agents.compiling import jitable_methods
from rl_agents.networks.sharing import array_of
from rl_agents.schedules import PerVisit
from rl_agents.stepping.spaces import Numbering


@jitable_methods
class Table(NamedTuple):
    weights: np.ndarray
    visits: np.ndarray
    omega: float

    def values(self, s: int) -> np.ndarray:
        return self.weights[s]

    def move_toward(self, s: int, a: int, target: float, rate: float) -> float:
        delta = td_error(target, self.weights[s, a])
        self.weights[s, a] += rate * self.visit(s, a) * delta
        return delta

    def ascend(self, s: int, a: int, step: float) -> None:
        self.weights[s, a] += step

    def active(self, s: int) -> tuple[int]:
        return (s,)

    def visit(self, s: int, a: int) -> float:
        """Count an update of this entry, and return its share of the learning rate."""
        self.visits[s, a] += 1.0
        # 1 / n^omega, in the form that is quickest to compute.
        return math.exp(-self.omega * math.log(self.visits[s, a])) if self.omega else 1.0


def number_observations(space: spaces.Space) -> Numbering:
    try:
        return Numbering(space)
    except ValueError as error:
        raise ValueError(
            f'A table needs finite observations, but {error}: use "LinearPolicy" or "MlpPolicy"'
        ) from None


class TabularPolicy(ValuePolicy):
    default_learning_rate = PerVisit(0.6)
    squared_norm = 1.0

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

    def approximator(self, omega: float = 0.0) -> Any:
        return Table(array_of(self.weights), array_of(self.get_buffer("visits")), omega)

    def values(self, x: Any) -> np.ndarray:
        return self.weights.numpy().take(x, axis=0)

    def table(self, observations: Numbering) -> np.ndarray:
        return array_of(self.weights)

    def new_traces(self, n_envs: int, replacing: bool) -> SparseTraces:
        return SparseTraces.new(n_envs, self.weights.shape, 1, replacing)
