"""Learning from replay: draw a batch, ask the rule for its loss, and descend."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from rl_agents.approximators.error import DivergenceError
from rl_agents.compiling import Hook, jitable_methods, notice_ctrl_c
from rl_agents.replay.memory import Batch, Reading
from rl_agents.replay.q_networks import QFunction
from rl_agents.schedules import Curve

# The entries of `Learner.report`.
N_UPDATES, LOSS = range(2)


@jitable_methods
class Learner(NamedTuple):
    """`rule.loss(learner)` calls `online.forward(s)`, and writes `errors` and `q_gradient`."""

    rule: Any
    online: QFunction
    target: QFunction
    memory: Any
    batch: Batch
    s: np.ndarray  # the batch's observations, as the networks take them
    s_next: np.ndarray
    errors: np.ndarray
    q_gradient: np.ndarray
    reading: Reading
    tau: float
    max_grad_norm: float
    learning_rate: Curve
    beta: Curve
    report: np.ndarray
    clock: np.ndarray
    stream: tuple[int, int]

    def values(self, x: np.ndarray) -> np.ndarray:
        return self.online.evaluate(x)

    def train(self, n_updates: int) -> None:
        total = 0.0
        for _ in range(n_updates):
            notice_ctrl_c()
            self.memory.sample(self.batch, self.reading, self.beta.at(self.clock), self.stream)
            total += self.rule.loss(self)
            if not total < 1e30:
                raise DivergenceError(
                    "DQN's loss has overflowed: the learning rate is too large, or the rewards or observations are"
                )
            self.online.descend(self.q_gradient, self.learning_rate.at(self.clock), self.max_grad_norm)
            self.memory.prioritize(self.batch.slots, self.errors)
            self.report[N_UPDATES] += 1
        self.report[LOSS] = total / n_updates

    def sync_target(self) -> None:
        online = self.online.network
        online.blend(self.target.network.parameters, 1 - self.tau, online.parameters, self.tau)


@jitable_methods
class HookedLearner(NamedTuple):
    """What lets the compiled loop drive a `Learner` whose networks only Python can call."""

    memory: Any
    q: np.ndarray
    n_updates: np.ndarray
    on_values: Hook
    on_train: Hook
    on_sync: Hook

    def values(self, x: np.ndarray) -> np.ndarray:
        self.on_values.call()
        return self.q

    def train(self, n_updates: int) -> None:
        self.n_updates[0] = n_updates
        self.on_train.call()

    def sync_target(self) -> None:
        self.on_sync.call()


def hooked(learner: Learner, x: np.ndarray, sync_statistics: Callable[[], None]) -> HookedLearner:
    """`x` is the array whose `values` the loop will ask for."""
    n_updates = np.zeros(1, np.int64)

    def sync() -> None:
        learner.sync_target()
        sync_statistics()

    return HookedLearner(
        learner.memory,
        learner.online.passing,
        n_updates,
        on_values=Hook(lambda: learner.values(x)),
        on_train=Hook(lambda: learner.train(n_updates.item())),
        on_sync=Hook(sync),
    )
