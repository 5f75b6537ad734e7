"""DQN's loop: act, step and store; then, after each rollout, sample, work out the targets and optimise."""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from rl_agents.acting.exploration import epsilon_greedy
from rl_agents.acting.legal import action_at, legal_values
from rl_agents.approximators.error import DivergenceError
from rl_agents.compiling import Hook, Kernel, jitable_methods, notice_ctrl_c, uniform
from rl_agents.replay.memory import AnyMemory, Batch, Returns, Transitions
from rl_agents.replay.q_networks import QFunction
from rl_agents.replay.targets import Targets
from rl_agents.schedules import Curve
from rl_agents.stepping.world import ACT, STEPS, STORE, TRAIN, World

# The entries of `Timing.counts`, and of `Trainer.report`.
STORED_STEPS, ROLLOUT_STEPS, ROLLOUT_EPISODES = range(3)
N_UPDATES, LOSS, LEARNING_RATE = range(3)


def run_replay(
    world: World,
    behaviour: "EpsilonGreedy",
    latest: Transitions,
    memory: AnyMemory,
    timing: "Timing",
    trainer: "Trainer | HookedTrainer",
) -> None:
    while world.running():
        if world.includes(ACT):
            behaviour.act(trainer, world, world.clock[STEPS] < timing.learning_starts)
            world.step()
        if world.includes(STORE):
            memory.add(latest)
            behaviour.assigned[0] = np.nan
            timing.count_step(world.done)
            if timing.sync_is_due():
                trainer.sync_target()
        if world.includes(TRAIN) and timing.rollout_is_over():
            n_updates = timing.end_rollout(world.clock[STEPS], len(world.done))
            if n_updates:
                trainer.train(n_updates)


class ActionValues(Protocol):
    def values_now(self, world: World) -> np.ndarray:
        """Q(s, ·) where each environment now stands."""


@jitable_methods
class Trainer(NamedTuple):
    online: QFunction
    target: QFunction
    memory: AnyMemory
    returns: Returns
    batch: Batch
    targets: Targets
    q: np.ndarray
    errors: np.ndarray
    q_gradient: np.ndarray
    q_now: np.ndarray
    tau: float
    max_grad_norm: float
    learning_rate: Curve
    beta: Curve
    report: np.ndarray
    clock: np.ndarray
    stream: tuple[int, int]

    def train(self, n_updates: int) -> None:
        total, rate = 0.0, self.learning_rate.at(self.clock)
        for _ in range(n_updates):
            notice_ctrl_c()
            self.memory.sample(self.batch, self.returns, self.beta.at(self.clock), self.stream)
            y = self.targets.work_out(self.online, self.target)
            self.online.forward(self.targets.s, self.q)
            total += huber_loss(self.batch, self.q, y, self.errors, self.q_gradient)
            if not total < 1e30:
                raise DivergenceError(
                    "DQN's loss has overflowed or is NaN: the learning rate is too large, "
                    "or the rewards, observations or targets are"
                )
            self.online.descend(self.q_gradient, rate, self.max_grad_norm)
            self.memory.prioritize(self.batch.slots, self.errors)
            self.report[N_UPDATES] += 1
        self.report[LOSS], self.report[LEARNING_RATE] = total / n_updates, rate

    def sync_target(self) -> None:
        online = self.online.network
        online.blend(self.target.network.parameters, 1 - self.tau, online.parameters, self.tau)

    def values_now(self, world: World) -> np.ndarray:
        self.online.evaluate(world.now.x, self.q_now)
        return self.q_now


@Kernel
def huber_loss(
    batch: Batch, q: np.ndarray, y: np.ndarray, errors: np.ndarray, q_gradient: np.ndarray
) -> float:
    """The batch's weighted mean loss. Each δ goes to `errors`, and the loss's gradient to `q_gradient`."""
    q_gradient[:] = 0
    loss, n = 0.0, len(errors)
    for i in range(n):
        a = batch.action[i]
        errors[i] = delta = y[i] - q[i, a]
        slope = min(max(delta, -1.0), 1.0)
        loss += batch.weight[i] * slope * (delta - slope / 2) / n
        q_gradient[i, a] = -batch.weight[i] * slope / n
    return loss


@jitable_methods
class EpsilonGreedy(NamedTuple):
    """The network is asked only if one of the environments exploits."""

    epsilon: Curve
    assigned: np.ndarray  # an ε for the next step alone, or NaN
    draws: np.ndarray
    scratch: np.ndarray  # [2, n_actions]
    stream: tuple[int, int]
    only_warms_up: bool  # since a user's `predict` has written the later actions

    def act(self, network: ActionValues, world: World, warming_up: bool) -> None:
        if self.only_warms_up and not warming_up:
            return
        epsilon = self.epsilon.at(world.clock) if math.isnan(self.assigned[0]) else self.assigned[0]
        epsilon, exploits = 1.0 if warming_up else epsilon, False
        for env in range(len(self.draws)):
            self.draws[env] = uniform(self.stream)
            exploits |= self.draws[env] >= epsilon
        q = network.values_now(world) if exploits else self.scratch
        for env in range(len(self.draws)):
            legal = world.now.legal[env]
            options = legal_values(q[env if exploits else 0], legal, self.scratch[1])
            world.action[env] = action_at(epsilon_greedy(options, epsilon, self.draws[env]), legal)


@jitable_methods
class Timing(NamedTuple):
    """When to train. A rollout ends after so many vector steps or episodes, whichever come first."""

    rollout_steps: int
    rollout_episodes: int
    gradient_steps: int
    learning_starts: float
    steps_between_syncs: int
    counts: np.ndarray

    def count_step(self, done: np.ndarray) -> None:
        self.counts[STORED_STEPS] += 1
        self.counts[ROLLOUT_STEPS] += 1
        for env in range(len(done)):
            self.counts[ROLLOUT_EPISODES] += done[env]

    def sync_is_due(self) -> bool:
        return self.counts[STORED_STEPS] % self.steps_between_syncs == 0

    def rollout_is_over(self) -> bool:
        steps, episodes = self.counts[ROLLOUT_STEPS], self.counts[ROLLOUT_EPISODES]
        return steps >= self.rollout_steps or episodes >= self.rollout_episodes

    def end_rollout(self, timesteps: int, n_envs: int) -> int:
        """Begin the next rollout, and return the number of updates that the last one earned."""
        n_updates = self.gradient_steps if self.gradient_steps >= 0 else self.counts[ROLLOUT_STEPS] * n_envs
        self.counts[ROLLOUT_STEPS] = self.counts[ROLLOUT_EPISODES] = 0
        return n_updates if timesteps > self.learning_starts else 0


@jitable_methods
class HookedTrainer(NamedTuple):
    """Lets the compiled loop drive a `Trainer` whose networks only Python can call."""

    q_now: np.ndarray
    n_updates: np.ndarray
    on_train: Hook
    on_sync: Hook
    on_values: Hook

    def train(self, n_updates: int) -> None:
        self.n_updates[0] = n_updates
        self.on_train.call()

    def sync_target(self) -> None:
        self.on_sync.call()

    def values_now(self, world: World) -> np.ndarray:
        self.on_values.call()
        return self.q_now


def hooked(trainer: Trainer, world: World, sync_statistics: Callable[[], None]) -> HookedTrainer:
    n_updates = np.zeros(1, np.int64)
    return HookedTrainer(
        trainer.q_now,
        n_updates,
        on_train=Hook(lambda: trainer.train(n_updates.item())),
        on_sync=Hook(lambda: (trainer.sync_target(), sync_statistics())),  # type: ignore[func-returns-value]
        on_values=Hook(lambda: trainer.values_now(world)),
    )
