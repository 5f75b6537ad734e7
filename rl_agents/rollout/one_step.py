"""The update of REINFORCE and the actor-critics: one step up the gradient of a whole batch."""

import math
from typing import Any, NamedTuple

import numpy as np

from rl_agents.acting.distributions import Distribution
from rl_agents.approximators.error import td_error
from rl_agents.compiling import jitable_methods
from rl_agents.compiling.rules import Rule
from rl_agents.rollout.critics import Critic
from rl_agents.rollout.functions import Function, evaluate_batch
from rl_agents.rollout.inputs import WeightInputs
from rl_agents.rollout.steps import Steps, standardize


@jitable_methods
class OneStep(NamedTuple):
    rule: Rule
    distribution: Distribution
    critic: Critic
    has_critic: bool
    averages_steps: bool  # or else it sums them
    normalizes: bool
    is_scale_free: bool  # then the step compares weights with the critic's errors, so they keep their unit
    ent_coef: np.ndarray
    vf_coef: float
    evaluates_once: bool  # whether `train` may go on from the outputs that `evaluate` got
    n_updates: np.ndarray

    def log_prob_on_acting(self, function: Function, outputs: Any, legal: Any, action: Any) -> float:
        return math.nan  # this update has no use for it

    def evaluate(self, function: Function, steps: Steps) -> None:
        """Work out the outputs that the returns need."""
        evaluate_batch(function, steps, self.evaluates_once)

    def train(self, function: Function, steps: Steps, rate: float) -> None:
        """One step up the gradient of  weight log π(a | s) + ent_coef H - vf_coef error²,  over the batch."""
        if not self.evaluates_once:
            evaluate_batch(function, steps, True)
        log_std = function.log_std()
        self.weigh(steps, log_std)
        self.differentiate(steps, log_std)
        function.ascend(steps, rate)
        self.n_updates[0] += 1

    def weigh(self, steps: Steps, log_std: np.ndarray) -> None:
        """Ask the agent's `weight` about each step."""
        start, stop, G0 = steps.batch[0], steps.batch[1], 0.0
        for t in range(start, stop):
            G0 = steps.G[t] if t == start or steps.is_last[t - 1] else G0
            env = t // steps.capacity
            steps.weight[t] = self.rule.apply(
                WeightInputs(G0, env, steps.done[t], steps, t, self.distribution, steps.point(t, log_std))
            )
        if self.normalizes:
            standardize(steps.weight[start:stop], not self.is_scale_free)

    def differentiate(self, steps: Steps, log_std: np.ndarray) -> None:
        share = 1 / (steps.batch[1] - steps.batch[0]) if self.averages_steps else 1.0
        for t in range(steps.batch[0], steps.batch[1]):
            at = steps.point(t, log_std)
            at.gradient.fill(0.0)
            at.log_std_gradient.fill(0.0)
            weight, bonus = td_error(steps.weight[t], 0.0), self.ent_coef[0] * steps.discount[t]
            steps.log_prob[t], steps.entropy[t] = self.distribution.differentiate(
                at, steps.action[t], share * weight, share * bonus
            )
            column = self.critic.column(steps.action[t])
            steps.error[t] = td_error(steps.G[t], at.outputs[column]) * self.has_critic
            at.gradient[column] = share * 2 * self.vf_coef * steps.error[t]
