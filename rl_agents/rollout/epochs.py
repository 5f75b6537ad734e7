"""PPO's update: several passes over a rollout, with a step up the gradient of each minibatch."""

from typing import Any, NamedTuple

import numpy as np

from rl_agents.acting.distributions import Distribution, Point, Stream
from rl_agents.approximators.error import td_error
from rl_agents.compiling import bind, copy_into, exp, jitable, jitable_methods, uniform
from rl_agents.compiling.rules import Rule
from rl_agents.rollout.functions import Function, evaluate_batch
from rl_agents.rollout.inputs import RatioInputs
from rl_agents.rollout.steps import Steps, standardize
from rl_agents.schedules import Curve

# `figures` sums each of these columns over the minibatches of each of these rows.
OBJECTIVE, SQUARED_ERROR, ENTROPY, KL, CLIPPED, MINIBATCHES = range(6)
LAST_MINIBATCH, LAST_EPOCH, ALL_EPOCHS = range(3)


@jitable_methods
class Epochs(NamedTuple):
    minibatch: "Minibatch | CompiledMinibatch"
    n_epochs: int
    clip_range: Curve
    clip_range_vf: Curve
    most_kl: float
    n_updates: np.ndarray  # as in SB3, it counts epochs
    epochs_begun: np.ndarray  # by the latest update
    clock: np.ndarray

    def log_prob_on_acting(self, function: Function, outputs: Any, legal: Any, action: Any) -> float:
        steps = self.minibatch.steps
        at = Point(outputs, function.log_std(), legal, steps.gradient[0], steps.log_std_gradient[0])
        return self.minibatch.distribution.differentiate(at, action, 0.0, 0.0)[0]

    def evaluate(self, function: Function, steps: Steps) -> None:
        """The returns need nothing more: each step was valued when it was taken."""

    def train(self, function: Function, steps: Steps, rate: float) -> None:
        minibatch = self.minibatch
        minibatch.clip_ranges[0] = self.clip_range.at(self.clock)
        minibatch.clip_ranges[1] = self.clip_range_vf.at(self.clock)
        minibatch.figures.fill(0.0)
        steps.weight.fill(0.0)
        for epoch in range(self.n_epochs):
            self.n_updates[0] += 1
            self.epochs_begun[0] = epoch + 1
            minibatch.begin_epoch()
            while minibatch.take_next():
                evaluate_batch(function, minibatch.steps, True)
                copy_into(minibatch.log_std, 0, function.log_std())
                minibatch.differentiate()
                if minibatch.figures[LAST_MINIBATCH, KL] > self.most_kl:
                    return
                function.ascend(minibatch.steps, rate)


@jitable_methods
class Minibatch(NamedTuple):
    """Some rows of `rollout`, copied into `steps`."""

    rule: Rule
    objective: Rule  # for the logs
    distribution: Distribution
    rollout: Steps
    steps: Steps  # `batch[2]` counts the rows that this epoch has taken
    order: np.ndarray  # of the rollout's rows in this epoch
    log_std: np.ndarray  # one row
    normalizes: bool
    ent_coef: np.ndarray
    vf_coef: float
    clip_ranges: np.ndarray  # of the ratio and of the value, in this update
    figures: np.ndarray
    stream: Stream

    def begin_epoch(self) -> None:
        shuffle(self.order, self.stream)
        self.steps.batch[2] = 0
        self.figures[LAST_EPOCH].fill(0.0)

    def take_next(self) -> bool:
        """Say whether any rows were left."""
        rollout, steps, taken = self.rollout, self.steps, self.steps.batch[2]
        rows = self.order[taken : taken + steps.capacity]
        for t, row in enumerate(rows):
            copy_into(steps.x, t, rollout.x[row])
            copy_into(steps.action, t, rollout.action[row])
            copy_into(steps.legal, t, rollout.legal[row])
            steps.acted_log_prob[t], steps.advantage[t] = rollout.acted_log_prob[row], rollout.advantage[row]
            steps.G[t], steps.v[t] = rollout.G[row], rollout.v[row]
        if self.normalizes:
            standardize(steps.advantage[: len(rows)], True)
        steps.batch[1], steps.batch[2] = len(rows), taken + len(rows)
        return len(rows) > 0

    def differentiate(self) -> None:
        """The gradient, by the outputs, of the mean of  weight log π(a | s) + ent_coef H - vf_coef error²."""
        steps, n, sums = self.steps, self.steps.batch[1], self.figures[LAST_MINIBATCH]
        rows, share = self.order[steps.batch[2] - n :], 1 / n
        clip_range, clip_range_vf = self.clip_ranges[0], self.clip_ranges[1]
        sums.fill(0.0)
        steps.gradient.fill(0.0)
        steps.log_std_gradient.fill(0.0)
        for t in range(n):
            at = steps.point(t, self.log_std[0])
            log_pi, entropy = self.distribution.differentiate(at, steps.action[t], share, 0.0)
            log_ratio, G, v = log_pi - steps.acted_log_prob[t], steps.G[t], steps.v[t]
            inputs = RatioInputs(exp(log_ratio), steps.advantage[t], clip_range, log_pi, G, v, steps, t)
            self.rollout.weight[rows[t]] = weight = td_error(self.rule.apply(inputs), 0.0)
            _scale(at.gradient, weight)  # which needed log π first
            _scale(at.log_std_gradient, weight)
            if self.ent_coef[0]:
                self.distribution.differentiate(at, steps.action[t], 0.0, share * self.ent_coef[0])

            change = at.outputs[-1] - v
            error = td_error(G, v + clip(change, -clip_range_vf, clip_range_vf))
            at.gradient[-1] = 0.0 if abs(change) > clip_range_vf else share * 2 * self.vf_coef * error

            sums[OBJECTIVE] += share * self.objective.apply(inputs)
            sums[SQUARED_ERROR] += share * error * error
            sums[ENTROPY] += share * entropy
            sums[KL] += share * (inputs.ratio - 1 - log_ratio)
            sums[CLIPPED] += share * (abs(inputs.ratio - 1) > clip_range)
        sums[MINIBATCHES] = 1
        for column in range(len(sums)):
            self.figures[LAST_EPOCH, column] += sums[column]
            self.figures[ALL_EPOCHS, column] += sums[column]


class CompiledMinibatch:
    """For a loop that Python must lead, where row after row would take longer than the network does."""

    def __init__(self, minibatch: Minibatch) -> None:
        self.distribution, self.steps = minibatch.distribution, minibatch.steps
        self.log_std, self.clip_ranges, self.figures = (
            minibatch.log_std,
            minibatch.clip_ranges,
            minibatch.figures,
        )
        self.begin_epoch = bind(Minibatch.begin_epoch, minibatch)
        self.take_next = bind(Minibatch.take_next, minibatch)
        self.differentiate = bind(Minibatch.differentiate, minibatch)


@jitable
def clip(x: float, low: float, high: float) -> float:
    return low if x < low else high if x > high else x


@jitable
def shuffle(order: np.ndarray, stream: Stream) -> None:
    """Fill it with 0, 1, 2, … in a random order, by Fisher and Yates's method."""
    for number in range(len(order)):
        place = int(uniform(stream) * (number + 1))
        order[number] = order[place]
        order[place] = number


@jitable
def _scale(numbers: np.ndarray, factor: float) -> None:
    for k in range(len(numbers)):
        numbers[k] *= factor
