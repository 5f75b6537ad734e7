"""Observations as points of the unit cube, which is what tiles and bases cover."""

from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from rl_agents.compiling import cached_njit
from rl_agents.training.checks import whole_number
from rl_agents.training.spaces import Numbering

# Some environments say "unbounded" with the largest float32.
_UNBOUNDED = 1e30


class Coordinates:
    def __init__(self, space: spaces.Space, low: ArrayLike | None, high: ArrayLike | None, user: str) -> None:
        self._numbering = None if isinstance(space, spaces.Box) else Numbering.if_finite(space)
        if self._numbering is not None:
            # Each whole number stands in the middle of its own unit, so equal groups hold equally many.
            own_low = np.array(self._numbering.lows) - 0.5
            own_high = own_low + self._numbering.sizes
        elif isinstance(space, spaces.Box):
            own_low, own_high = space.low.ravel(), space.high.ravel()
        else:
            raise ValueError(f"{user} needs a Box or a finite space, not {space}: give a feature function")
        self.n = len(own_low)
        self._low = self._bound("low", own_low if low is None else low)
        top = self._bound("high", own_high if high is None else high)
        if len(axes := np.flatnonzero(~((abs(self._low) < _UNBOUNDED) & (abs(top) < _UNBOUNDED)))):
            raise ValueError(
                f"{user} needs bounds, and the observation's components {axes.tolist()} have none. Give explicit "
                f"bounds for all {self.n}: policy_kwargs=dict(features={user}(low=[...], high=[...]))"
            )
        if (top < self._low).any() or (high is not None and (top == self._low).any()):
            raise ValueError(f"{user} needs low < high, but got {self._low.tolist()} and {top.tolist()}")
        self._span = np.where(top > self._low, top - self._low, 1.0)

    def _bound(self, name: str, bound: Any) -> np.ndarray:
        return np.array(self._spread(name, np.asarray(bound, float)))

    def _spread(self, name: str, values: np.ndarray) -> np.ndarray:
        if values.size not in (1, self.n):
            raise ValueError(
                f"{name} needs one number, or one for each of the {self.n} components, not {values.size}"
            )
        return np.broadcast_to(values.ravel(), self.n)

    def per_axis(self, name: str, counts: Any, low: int = 1) -> np.ndarray:
        return np.array(
            [whole_number(name, count, low) for count in self._spread(name, np.asarray(counts)).tolist()]
        )

    def of(self, observation: Any) -> np.ndarray:
        """A batch of one point."""
        if self._numbering is not None:
            return self._of_numbers(np.array([self._numbering.encode(observation)]))
        return _scale(np.asarray(observation, float).reshape(1, self.n), self._low, self._span)

    def of_batch(self, observations: Any) -> np.ndarray:
        if self._numbering is not None:
            return self._of_numbers(self._numbering.encode_batch(observations))
        return _scale(np.ascontiguousarray(observations, float).reshape(-1, self.n), self._low, self._span)

    def _of_numbers(self, numbers: np.ndarray) -> np.ndarray:
        assert self._numbering is not None
        return _scale(self._numbering.components(numbers).astype(float), self._low, self._span)


@cached_njit
def _scale(values: np.ndarray, low: np.ndarray, span: np.ndarray) -> np.ndarray:
    points = np.empty(values.shape)
    for row in range(len(values)):
        for axis in range(len(low)):
            if not np.isfinite(values[row, axis]):
                raise ValueError("An observation holds NaN or infinity")
            points[row, axis] = min(max((values[row, axis] - low[axis]) / span[axis], 0.0), 1.0)
    return points
