"""The target of each transition in a batch."""

from typing import NamedTuple

import numpy as np

from rl_agents.acting.legal import legal_values
from rl_agents.compiling import jitable_methods
from rl_agents.replay.memory import Batch
from rl_agents.replay.q_networks import QFunction


@jitable_methods
class Targets(NamedTuple):
    double: bool
    online: QFunction
    target: QFunction
    batch: Batch
    s: np.ndarray
    s_next: np.ndarray
    values: np.ndarray
    scratch: np.ndarray
    y: np.ndarray

    def call(self) -> None:
        self.target.evaluate(self.s_next, self.values[0])
        if self.double:
            self.online.evaluate(self.s_next, self.values[1])
        for i in range(len(self.y)):
            q_next = legal_values(self.values[0, i], self.batch.legal_after[i], self.scratch[0])
            choice = legal_values(
                self.values[int(self.double), i], self.batch.legal_after[i], self.scratch[1]
            )
            best = 0
            for a in range(len(choice)):
                best = a if choice[a] > choice[best] else best
            self.y[i] = self.batch.reward[i] + self.batch.discount[i] * q_next[best]
