"""What DQN's `target` may ask for, and calling it on each transition of a batch."""

from typing import NamedTuple

import numpy as np

from rl_agents.acting.legal import legal_values
from rl_agents.compiling import Hook, jitable_methods
from rl_agents.compiling.rules import Rule
from rl_agents.replay.memory import Batch
from rl_agents.replay.q_networks import QFunction

VALUES = "q_next", "q_online_next", "q", "q_target"


class ReplayInputs(NamedTuple):
    r: float  # the reward, or the discounted sum of n rewards
    gamma: float  # the discount of all that follows: γ, γⁿ, or 0 after termination
    q_next: np.ndarray  # the target network's values of the legal actions in the next state
    q_online_next: np.ndarray  # the online network's
    a: int  # the action taken, as an index in the next two
    q: np.ndarray  # the online network's values in the state where it was taken
    q_target: np.ndarray  # the target network's


@jitable_methods
class RuleOnBatch(NamedTuple):
    rule: Rule
    batch: Batch
    values: np.ndarray  # [one of `VALUES`, transition, action]
    scratch: np.ndarray  # [2, action]
    y: np.ndarray

    def call(self) -> None:
        batch, values = self.batch, self.values
        for i in range(len(self.y)):
            q_next = legal_values(values[0, i], batch.legal_after[i], self.scratch[0])
            q_online_next = legal_values(values[1, i], batch.legal_after[i], self.scratch[1])
            r, gamma, a = batch.reward[i], batch.discount[i], batch.action[i]
            inputs = ReplayInputs(r, gamma, q_next, q_online_next, a, values[2, i], values[3, i])
            self.y[i] = self.rule.apply(inputs)


@jitable_methods
class Targets(NamedTuple):
    """A user's rule is compiled apart and reached through a hook, so that the loop need not be compiled anew."""

    rule: RuleOnBatch | Hook
    is_needed: np.ndarray  # for each of `VALUES`
    s: np.ndarray  # the batch's observations, as the networks take them
    s_next: np.ndarray
    values: np.ndarray
    y: np.ndarray

    def work_out(self, online: QFunction, target: QFunction) -> np.ndarray:
        if self.is_needed[0]:
            target.evaluate(self.s_next, self.values[0])
        if self.is_needed[1]:
            online.evaluate(self.s_next, self.values[1])
        if self.is_needed[2]:
            online.evaluate(self.s, self.values[2])
        if self.is_needed[3]:
            target.evaluate(self.s, self.values[3])
        self.rule.call()
        return self.y


def new_targets(rule: Rule, batch: Batch, dtype: np.dtype, n_actions: int) -> Targets:
    y = np.zeros(len(batch.action))
    values, scratch = np.zeros((len(VALUES), len(y), n_actions)), np.zeros((2, n_actions))
    is_needed = np.array([rule.function.asks_for(name) for name in VALUES])
    s, s_next = batch.before.view(dtype), batch.after.view(dtype)
    return Targets(RuleOnBatch(rule, batch, values, scratch, y), is_needed, s, s_next, values, y)
