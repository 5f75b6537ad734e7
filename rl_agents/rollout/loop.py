"""The rollout loop."""

import math
from typing import NamedTuple

import numpy as np

from rl_agents.acting.distributions import Distribution, Point, Stream
from rl_agents.approximators.error import td_error
from rl_agents.compiling import copy_into, jitable, jitable_methods
from rl_agents.compiling.rules import Rule
from rl_agents.rollout.critics import Critic
from rl_agents.rollout.functions import Function
from rl_agents.rollout.inputs import WeightInputs
from rl_agents.rollout.steps import Steps
from rl_agents.schedules import Curve
from rl_agents.stepping.world import ACT, STORE, TRAIN, World


def run_rollouts(learner: "RolloutLearner", world: World) -> None:
    while world.running():
        if world.includes(ACT):
            learner.act(world)
            world.step()
        if world.includes(STORE):
            learner.store(world)
        while world.includes(TRAIN) and learner.steps.take_batch():  # after each episode, or every n steps
            learner.estimate_returns()
            learner.train()


@jitable_methods
class RolloutLearner(NamedTuple):
    rule: Rule
    function: Function
    distribution: Distribution
    critic: Critic
    steps: Steps
    outputs: np.ndarray  # for one observation of each environment
    next_action: np.ndarray
    is_decided: np.ndarray
    acted_value: np.ndarray
    gamma: float
    lam: float
    has_critic: bool
    discounts_gradient: bool
    averages_steps: bool  # or else it sums them
    normalizes: bool
    ent_coef: float
    vf_coef: float
    evaluates_once: bool  # whether `train` may go on from the outputs that `estimate_returns` got
    learning_rate: Curve
    n_updates: np.ndarray
    clock: np.ndarray
    stream: Stream

    def act(self, world: World) -> None:
        self.function.act(world.now.x, self.outputs)
        for env in range(len(self.outputs)):
            if not self.is_decided[env]:
                self.draw(env, world.now.legal[env])
            self.is_decided[env] = False
            copy_into(world.action, env, self.next_action[env])
            self.acted_value[env] = self.function.value_on_acting(self.outputs[env])

    def draw(self, env: int, legal: np.ndarray) -> None:
        td_error(0.0, self.outputs[env, 0])  # an actor that overflowed must not act
        action = self.distribution.draw(self.outputs[env], self.function.log_std(), legal, self.stream)
        copy_into(self.next_action, env, action)

    def store(self, world: World) -> None:
        steps, evaluated = self.steps, False
        for env in range(len(self.outputs)):
            row = steps.add_row(env)
            copy_into(steps.x, row, world.before.x[env])
            copy_into(steps.action, row, world.action[env])
            legal = world.before.legal[env]
            for a in range(steps.legal.shape[1]):
                steps.legal[row, a] = len(legal) == 0 or legal[a]
            steps.reward[row], steps.t[row] = world.reward[env], world.t[env]
            steps.value[row] = self.acted_value[env]
            steps.discount[row] = self.gamma ** float(world.t[env]) if self.discounts_gradient else 1.0
            # Termination ends the return. A time limit only ends the episode, so the return still bootstraps.
            steps.gamma[row] = 0.0 if world.terminated[env] else self.gamma
            steps.done[row] = world.done[env]
            is_full = steps.length[env] == steps.capacity and not steps.by_episode
            steps.is_last[row], steps.last_value[row] = world.done[env] or is_full, 0.0
            if steps.is_last[row] and self.has_critic and not world.terminated[env]:
                if not evaluated:
                    self.function.evaluate(world.after.x, self.next_action, self.outputs, False)
                    evaluated = True
                if self.critic.values_actions:  # SARSA's next action, which is then really taken
                    self.draw(env, world.after.legal[env])
                    self.is_decided[env] = not world.done[env]
                steps.last_value[row] = self.outputs[env, self.critic.column(self.next_action[env])]

    def evaluate_batch(self, will_ascend: bool) -> None:
        steps, start, stop = self.steps, self.steps.batch[0], self.steps.batch[1]
        outputs = steps.outputs[start:stop]
        self.function.evaluate(steps.x[start:stop], steps.action[start:stop], outputs, will_ascend)

    def estimate_returns(self) -> None:
        """The λ-return  Gₜ = rₜ + γ [(1 - λ) valueₜ₊₁ + λ Gₜ₊₁],  backwards from the end of each list."""
        steps, lam = self.steps, self.lam
        self.evaluate_batch(self.evaluates_once)
        for t in range(steps.batch[1] - 1, steps.batch[0] - 1, -1):
            if not self.has_critic:
                steps.value[t] = 0.0
            elif math.isnan(steps.value[t]):
                steps.value[t] = steps.outputs[t, self.critic.column(steps.action[t])]
            r, gamma, value = steps.reward[t], steps.gamma[t], steps.value[t]
            next_value = steps.last_value[t] if steps.is_last[t] else steps.value[t + 1]
            next_G = next_value if steps.is_last[t] else steps.G[t + 1]
            steps.G[t] = r + gamma * ((1 - lam) * next_value + lam * next_G)
            steps.delta[t] = r + gamma * next_value - value
            steps.v[t] = self.critic.state_value(value, steps.outputs[t], steps.legal[t])
            steps.advantage[t] = (value if self.critic.values_actions else steps.G[t]) - steps.v[t]

    def train(self) -> None:
        """One step up the gradient of  weight log π(a | s) + ent_coef H - vf_coef error²,  over the batch."""
        if not self.evaluates_once:
            self.evaluate_batch(True)
        self.weigh()
        self.differentiate()
        self.function.ascend(self.steps, self.learning_rate.at(self.clock))
        self.n_updates[0] += 1

    def point(self, t: int) -> Point:
        steps = self.steps
        outputs, log_std = steps.outputs[t], self.function.log_std()
        return Point(outputs, log_std, steps.legal[t], steps.gradient[t], steps.log_std_gradient[t])

    def weigh(self) -> None:
        """Ask the agent's `weight` about each step."""
        steps, start, stop, G0 = self.steps, self.steps.batch[0], self.steps.batch[1], 0.0
        for t in range(start, stop):
            G0 = steps.G[t] if t == start or steps.is_last[t - 1] else G0
            env = t // steps.capacity
            steps.weight[t] = self.rule.apply(
                WeightInputs(G0, env, steps.done[t], steps, t, self.distribution, self.point(t))
            )
        if self.normalizes:
            standardize(steps.weight[start:stop])

    def differentiate(self) -> None:
        steps, n = self.steps, self.steps.batch[1] - self.steps.batch[0]
        share = 1 / n if self.averages_steps else 1.0
        for t in range(steps.batch[0], steps.batch[1]):
            at = self.point(t)
            at.gradient.fill(0.0)
            at.log_std_gradient.fill(0.0)
            weight, bonus = td_error(steps.weight[t], 0.0), self.ent_coef * steps.discount[t]
            steps.log_prob[t], steps.entropy[t] = self.distribution.differentiate(
                at, steps.action[t], share * weight, share * bonus
            )
            column = self.critic.column(steps.action[t])
            steps.error[t] = td_error(steps.G[t], at.outputs[column]) * self.has_critic
            at.gradient[column] = share * 2 * self.vf_coef * steps.error[t]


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
