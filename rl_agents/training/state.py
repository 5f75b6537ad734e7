"""What a rule remembers from one update to the next."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from rl_envs.checks import flag, whole_number

Shape = int | tuple[int, ...] | str | Callable[[Any], int | tuple[int, ...]]

MAX_ENTRIES = 2**28


class State:
    """Declare it in an agent's class, and a rule gets it by that name, as an array to change in place.

    It is made, saved, loaded and checked for NaN with the agent, and is also the agent's attribute.

    :param shape: by default one number; "weights" for the shape of `agent.weights`; or a function of the agent
    :param per_episode: whether each environment has its own, which starts anew with each episode
    """

    def __init__(
        self, shape: Shape = (), initial: float = 0.0, *, dtype: type = float, per_episode: bool = False
    ) -> None:
        if isinstance(shape, str) and shape != "weights":
            raise ValueError(
                f'A State\'s shape is a tuple, "weights" or a function of the agent, not {shape!r}'
            )
        if np.dtype(dtype).kind not in "biuf" or np.ndim(initial) or np.isnan(initial):
            raise ValueError(f"A State holds numbers and starts at one number, not {initial!r} as {dtype}")
        self.shape, self.dtype, self.per_episode = shape, dtype, flag("per_episode", per_episode)
        self.initial: float = np.array(initial, dtype).item()

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def array_of(self, agent: Any) -> np.ndarray:
        arrays = vars(agent).setdefault("_states", {})
        if self.name not in arrays:
            shape: Any = self.shape(agent) if callable(self.shape) else self.shape
            shape = agent.weights.shape if shape == "weights" else np.ravel(shape).tolist()
            shape = [
                whole_number(f"The shape of {self.name}", n)
                for n in [agent.n_envs] * self.per_episode + [*shape]
            ]
            if np.prod(shape, dtype=float) > MAX_ENTRIES:
                raise ValueError(f"{self.name} would have more than {MAX_ENTRIES:,} entries")
            arrays[self.name] = np.full(shape, self.initial, self.dtype)
        return arrays[self.name]

    def __get__(self, agent: Any, owner: type | None = None) -> Any:
        if agent is None:
            return self
        array = self.array_of(agent)
        return array if array.ndim else array.item()

    def __set__(self, agent: Any, value: Any) -> None:
        self.array_of(agent)[...] = value  # in place, so that a running loop follows


@functools.lru_cache
def states_of(cls: type) -> dict[str, State]:
    members = {name: member for owner in reversed(cls.__mro__) for name, member in vars(owner).items()}
    return {name: member for name, member in members.items() if isinstance(member, State)}
