"""DQN's rule: regress Q(s, a) on r + γ max Q_target(s', ·), over batches drawn from replay."""

from typing import Any, NamedTuple

import numpy as np

from rl_agents.approximators.error import DivergenceError
from rl_agents.compiling import Hook, jitable_methods, uniform
from rl_agents.online.behaviour import epsilon_greedy
from rl_agents.replay.dueling import join_streams, split_gradient
from rl_agents.replay.memory import Batch, Reading
from rl_agents.training.legal import action_at, legal_values
from rl_agents.training.schedules import Curve
from rl_agents.training.world import View

# The entries of `DeepQ.report`.
N_UPDATES, LOSS = range(2)


@jitable_methods
class DeepQ(NamedTuple):
    online: Any
    target: Any
    memory: Any
    batch: Batch
    s: np.ndarray  # the batch's observations, as the networks take them
    s_next: np.ndarray
    errors: np.ndarray
    reading: Reading
    double: bool
    dueling: bool
    tau: float
    max_grad_norm: float
    learning_rate: Curve
    epsilon: Curve
    beta: Curve
    has_statistics: bool
    sync_statistics: Hook
    output_gradient: np.ndarray
    scratch: np.ndarray  # [2, n_actions]
    draws: np.ndarray
    report: np.ndarray
    clock: np.ndarray
    stream: tuple[int, int]

    def update(self) -> float:
        """One step down the mean Huber loss of δ = r + γ Q_target(s', a*) - Q(s, a). Returns that loss.

        a* is the best action by the target network or, in Double DQN, by the online one.
        """
        batch, n = self.batch, len(self.errors)
        self.memory.sample(batch, self.reading, self.beta.at(self.clock), self.stream)
        q_next = self.q(self.target.evaluate(self.s_next))
        q_choice = self.q(self.online.evaluate(self.s_next)) if self.double else q_next
        q = self.q(self.online.forward(self.s))
        self.output_gradient.fill(0)
        loss = 0.0
        for i in range(n):
            a, best = batch.action[i], self.best_action(q_choice[i], batch.legal_after[i])
            self.errors[i] = delta = batch.reward[i] + batch.discount[i] * q_next[i, best] - q[i, a]
            slope = min(max(delta, -1.0), 1.0)
            loss += batch.weight[i] * slope * (delta - slope / 2) / n
            self.output_gradient[i, a] = -batch.weight[i] * slope / n
            if self.dueling:
                split_gradient(self.output_gradient[i])
        if not loss < 1e30:
            raise DivergenceError(
                "DQN's loss is not finite: an observation holds NaN or infinity, or the learning rate is too large"
            )
        self.online.zero_grad()
        self.online.backward(self.output_gradient)
        self.online.step(self.learning_rate.at(self.clock), self.max_grad_norm)
        self.memory.prioritize(batch.slots, self.errors)
        return loss

    def train(self, n_updates: int) -> None:
        total = 0.0
        for _ in range(n_updates):
            total += self.update()
            self.report[N_UPDATES] += 1
        self.report[LOSS] = total / n_updates

    def sync_target(self) -> None:
        self.online.blend(self.target.parameters, 1 - self.tau, self.online.parameters, self.tau)
        if self.has_statistics:
            self.sync_statistics.call()

    def act(self, view: View, actions: np.ndarray, warming_up: bool) -> None:
        epsilon, exploits = 1.0 if warming_up else self.epsilon.at(self.clock), False
        for env in range(len(actions)):
            self.draws[env] = uniform(self.stream)
            exploits |= self.draws[env] >= epsilon
        q = self.q(self.online.evaluate(view.x)) if exploits else self.scratch
        for env in range(len(actions)):
            options = legal_values(q[env if exploits else 0], view.legal[env], self.scratch[1])
            actions[env] = action_at(epsilon_greedy(options, epsilon, self.draws[env]), view.legal[env])

    def q(self, outputs: np.ndarray) -> np.ndarray:
        if self.dueling:
            join_streams(outputs)
        return outputs[:, : self.scratch.shape[1]]

    def best_action(self, q: np.ndarray, legal: np.ndarray) -> int:
        return action_at(int(legal_values(q, legal, self.scratch[1]).argmax()), legal)
