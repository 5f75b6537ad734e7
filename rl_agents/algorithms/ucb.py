"""Upper confidence bounds:  A = argmaxₐ [Q(a) + c √(ln t / N(a))]"""

import math
from typing import Any, NamedTuple

import numpy as np

from rl_agents.acting.guides import Guide, total
from rl_agents.algorithms.sample_average import SampleAverage
from rl_agents.compiling import jitable_methods
from rl_agents.online.settings import fixed
from rl_agents.schedules import Curve
from rl_envs.checks import number


@jitable_methods
class UpperBounds(NamedTuple):
    c: float
    visits: np.ndarray
    bounds: np.ndarray

    def scores(self, approximator: Any, x: Any, level: Curve) -> np.ndarray:
        Q, N = approximator.values(x), self.visits[x]
        log_t = math.log(total(N) + 1)
        for a in range(len(Q)):
            self.bounds[a] = Q[a] + self.c * math.sqrt(log_t / N[a]) if N[a] else np.inf
        return self.bounds

    def for_rows(self, x: np.ndarray) -> "UpperBounds":
        return self._replace(visits=self.visits[x])


class UCB(SampleAverage):
    """Tries each arm once, and then the one whose mean could plausibly be highest.

    :param c: the weight of an arm's uncertainty, in the units of the rewards
    """

    _fixed_settings = SampleAverage._fixed_settings | fixed(
        "it explores by its bounds, which c widens", epsilon=None, beta=None
    )

    def __init__(self, policy: Any, env: Any, *args: Any, c: float = 1.0, **kwargs: Any) -> None:
        self.c = c
        super().__init__(policy, env, *args, **kwargs)

    def _check_settings(self) -> None:
        super()._check_settings()
        number("c", self.c, 0)

    def _exploration_setting(self) -> tuple[str, Any, float]:
        return "epsilon", 0.0, 1.0

    def _guide(self, training: bool) -> Guide:
        return UpperBounds(float(self.c), self.visits, np.zeros(self._n_outputs()))
