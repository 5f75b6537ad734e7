"""The rollout loop."""

import math
from typing import Any, NamedTuple

import numpy as np

from rl_agents.approximators.error import td_error
from rl_agents.compiling import copy_into, jitable, jitable_methods
from rl_agents.rollout.steps import Rollout
from rl_agents.schedules import Curve
from rl_agents.stepping.world import ACT, NEVER, STORE, TRAIN, World

# The entries of `RolloutLearner.report`.
N_UPDATES, ENTROPY, VALUE_LOSS = range(3)


class Workspace(NamedTuple):
    """One row for each place in the rollout, environment after environment."""

    x: np.ndarray  # the rollout's own
    outputs: np.ndarray  # the actor's, then the critic's
    gradient: np.ndarray  # of the objective, by those outputs
    value: np.ndarray
    weight: np.ndarray
    error: np.ndarray
    log_std_gradient: np.ndarray


@jitable_methods
class RolloutLearner(NamedTuple):
    rule: Any
    function: Any
    distribution: Any
    rollout: Rollout
    work: Workspace
    outputs: np.ndarray  # for one observation of each environment
    next_action: np.ndarray
    is_decided: np.ndarray
    gamma: float
    discounts_gradient: bool
    critic_sees_actions: bool
    normalizes: bool
    ent_coef: float
    vf_coef: float
    learning_rate: Curve
    report: np.ndarray
    clock: np.ndarray
    stream: tuple[int, int]

    def act(self, world: World) -> None:
        self.function.actor_outputs(world.now.x, self.outputs)
        for env in range(len(self.outputs)):
            if not self.is_decided[env]:
                self.draw(env, world.now.legal[env])
            self.is_decided[env] = False
            copy_into(world.action, env, self.next_action[env])

    def draw(self, env: int, legal: np.ndarray) -> None:
        td_error(0.0, self.outputs[env, 0])  # an actor that overflowed must not act
        action = self.distribution.draw(self.outputs[env], self.function.log_std(), legal, self.stream)
        copy_into(self.next_action, env, action)

    def critic_output(self, action: Any) -> int:
        return self.distribution.n_outputs + (
            self.distribution.number(action) if self.critic_sees_actions else 0
        )

    def record(self, world: World) -> None:
        rollout, evaluated = self.rollout, False
        for env in range(len(self.outputs)):
            t = rollout.length[env]
            rollout.length[env] += 1
            copy_into(rollout.x[env], t, world.before.x[env])
            copy_into(rollout.action[env], t, world.action[env])
            legal = world.before.legal[env]
            for a in range(rollout.legal.shape[2]):
                rollout.legal[env, t, a] = len(legal) == 0 or legal[a]
            rollout.reward[env, t] = world.reward[env]
            rollout.discount[env, t] = self.gamma ** float(world.t[env]) if self.discounts_gradient else 1.0
            # Termination ends the return. A time limit only ends the episode, so the return still bootstraps.
            rollout.gamma[env, t] = 0.0 if world.terminated[env] else self.gamma
            rollout.is_last[env, t] = world.done[env] or t + 1 == rollout.n_steps
            rollout.last_value[env, t] = 0.0
            if rollout.is_last[env, t] and not world.terminated[env]:
                if not evaluated:
                    self.function.all_outputs(world.after.x, self.outputs, False)
                    evaluated = True
                if self.critic_sees_actions:  # SARSA's next action, which is then really taken
                    self.draw(env, world.after.legal[env])
                    self.is_decided[env] = not world.done[env]
                rollout.last_value[env, t] = self.outputs[env, self.critic_output(self.next_action[env])]

    def update(self, first_env: int, stop_env: int) -> None:
        """One step up the gradient, from the lists of these environments: full ones, or a single one."""
        rollout, work, size = self.rollout, self.work, self.rollout.reward.shape[1]
        length = rollout.length[first_env]
        start, stop = first_env * size, (stop_env - 1) * size + length
        self.function.all_outputs(work.x[start:stop], work.outputs[start:stop], True)
        for env in range(first_env, stop_env):
            row = env * size
            for t in range(length):
                work.value[row + t] = work.outputs[row + t, self.critic_output(rollout.action[env, t])]
            self.rule.assign_credit(
                rollout.trajectory(env, work.value[row:], work.weight[row:], work.error[row:])
            )
            rollout.length[env] = 0
        if self.normalizes:
            standardize(work.weight[start:stop])
        self.differentiate(start, stop)
        rate = self.learning_rate.at(self.clock)
        self.function.ascend(work.x[start:stop], work.gradient[start:stop], work.log_std_gradient, rate)
        self.report[N_UPDATES] += 1

    def differentiate(self, start: int, stop: int) -> None:
        """The gradient of  Σ (weight log π + ent_coef H) - vf_coef mean(error²),  by the outputs."""
        rollout, work, n = self.rollout, self.work, stop - start
        scale = 1 / n if self.rule.averages_steps else 1.0
        log_std, entropy, value_loss = self.function.log_std(), 0.0, 0.0
        work.log_std_gradient.fill(0.0)
        for row in range(start, stop):
            env, t = divmod(row, rollout.reward.shape[1])
            action, gradient = rollout.action[env, t], work.gradient[row]
            gradient.fill(0.0)
            entropy += self.distribution.differentiate(
                work.outputs[row],
                log_std,
                rollout.legal[env, t],
                action,
                scale * work.weight[row],
                scale * self.ent_coef * rollout.discount[env, t],
                gradient,
                work.log_std_gradient,
            )
            error = td_error(work.error[row], 0.0)
            gradient[self.critic_output(action)] = 2 * self.vf_coef * error / n
            value_loss += error * error
        self.report[ENTROPY], self.report[VALUE_LOSS] = entropy / n, value_loss / n


@jitable
def standardize(numbers: np.ndarray) -> None:
    n, mean, squares = len(numbers), 0.0, 0.0
    if n < 2:
        return
    for number in numbers:
        mean += number / n
    for number in numbers:
        squares += (number - mean) ** 2
    for index in range(n):
        numbers[index] = (numbers[index] - mean) / (math.sqrt(squares / (n - 1)) + 1e-8)


def run_rollouts(learner: RolloutLearner, world: World) -> None:
    rollout, n_envs = learner.rollout, len(world.reward)
    by_episode = rollout.n_steps == NEVER
    while world.running():
        if world.includes(ACT):
            learner.act(world)
            world.step()
        if world.includes(STORE):
            learner.record(world)
        for env in range((n_envs if by_episode else 1) * world.includes(TRAIN)):
            if world.done[env] if by_episode else rollout.length[0] == rollout.n_steps:
                learner.update(env, env + 1 if by_episode else n_envs)
