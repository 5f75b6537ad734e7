"""What the two hooks of an online agent may ask for, by the names of their parameters."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from rl_agents.acting.exploration import count_best
from rl_agents.acting.legal import position_of
from rl_agents.acting.softmax import largest
from rl_agents.approximators.approximator import Approximator, StateValues
from rl_agents.compiling import jitable, jitable_methods
from rl_agents.stepping.world import STEPS, View

UNDECIDED = -1


class Choice(NamedTuple):
    """An encoded observation, its legal actions, and the one taken."""

    x: Any
    legal: np.ndarray
    action: int


class Behaviour(Protocol):
    """How actions are picked: by `Exploration` of the values, or as in `given_policy.py`."""

    def act(self, function: Approximator, view: View, row: int, clock: np.ndarray, u: float) -> int: ...

    def options(self, function: Approximator, x: Any, legal: np.ndarray, slot: int) -> np.ndarray: ...

    def probabilities(self, q: np.ndarray, clock: np.ndarray) -> np.ndarray: ...

    def chance(self, function: Approximator, view: View, row: int, a: int, clock: np.ndarray) -> float: ...

    def target_chance(self, observation: int, legal: np.ndarray, a: int, b: float) -> float: ...

    def output(self, action: int) -> int: ...


class Learner(Protocol):
    """What a rule gets as `learner`: the loop's `OnlineLearner`."""

    @property
    def function(self) -> Approximator: ...
    @property
    def behaviour(self) -> Behaviour: ...
    @property
    def learns_greedy_policy(self) -> bool: ...
    @property
    def follows_another(self) -> bool: ...
    @property
    def scratch(self) -> np.ndarray: ...
    @property
    def clock(self) -> np.ndarray: ...

    def options(self, choice: Choice) -> np.ndarray:
        """The values of the legal actions there, valid until the next call."""

    def own_chance(self, choice: Choice) -> float:
        """Of that action, under the policy whose action values are learned, as those values now stand."""

    def target(self, r: float, gamma: float, successor: Choice) -> float:
        """The agent's target for the rewards `r`, and the discount `gamma` of what follows from `successor`."""

    def step_size(self, function: Approximator, s: Any, a: int) -> float:
        """α for the next update of this value."""

    def random(self) -> float:
        """A uniform number from the agent's own generator, which its seed decides and its file keeps."""


@jitable_methods
class TargetInputs(NamedTuple):
    """For `target`."""

    r: float  # the reward, or the discounted sum of n rewards
    gamma: float  # the discount of all that follows: γ, γⁿ, or 0 after termination
    q_next: np.ndarray  # the values of the legal actions in the next state
    behaviour_: Behaviour
    is_greedy_: bool  # the policy whose values are learned
    other_: Approximator
    successor_: Choice
    clock_: np.ndarray

    def v_next(self) -> float:
        return self.q_next[0]

    def expected_next(self) -> float:
        """V(s'), or the mean of `q_next` under the policy that is learned."""
        q = self.q_next
        if len(q) == 1 or not self.gamma:
            return q[0]
        return largest(q) if self.is_greedy_ else mean_under(self.pi_next(), q)

    def a_next(self) -> int:
        """The index in `q_next` of the action that the agent takes next."""
        return next_position(self.successor_)

    def pi_next(self) -> np.ndarray:
        """The agent's probabilities of the actions in `q_next`."""
        return self.behaviour_.probabilities(self.q_next, self.clock_)

    def num_timesteps(self) -> int:
        return self.clock_[STEPS]

    def q_other_next(self) -> np.ndarray:
        """Like `q_next`, from Double Q-learning's other table."""
        return self.behaviour_.options(self.other_, self.successor_.x, self.successor_.legal, 1)


@jitable_methods
class Transition(NamedTuple):
    """For `rule`. Arrays of values are copies, from before the update."""

    learner: Learner
    env: int
    s: Any  # the encoded observation: a table's row, the active tiles, or a vector
    observation: int  # its number, where the space is finite
    legal: np.ndarray  # empty if every action is
    a: int
    b: float  # the chance with which the behaviour chose `a`
    r: float
    gamma: float  # 0 after termination
    successor: Choice
    terminated: bool
    done: bool

    def Q(self) -> Approximator:
        return self.learner.function

    def V(self) -> StateValues:
        return StateValues(self.learner.function)

    def origin(self) -> Choice:
        """Like `successor`, for `s`. Its action is the function's output, which for state values is always 0."""
        return Choice(self.s, self.legal, self.learner.behaviour.output(self.a))

    def num_timesteps(self) -> int:
        return self.learner.clock[STEPS]

    def alpha(self) -> float:
        return self.learner.step_size(self.learner.function, self.s, self.learner.behaviour.output(self.a))

    def target(self) -> float:
        """The agent's one-step target."""
        return self.learner.target(self.r, self.gamma, self.successor)

    def pi(self) -> float:
        """The chance of `a` under the policy whose values are learned."""
        if self.learner.learns_greedy_policy or self.learner.follows_another:
            return self.learner.own_chance(self.origin())
        return self.learner.behaviour.target_chance(self.observation, self.legal, self.a, self.b)

    def q(self) -> np.ndarray:
        """Q(s, ·), with -inf for illegal actions."""
        q = copied(self.learner.function.values(self.s), self.learner.scratch[0])
        for a in range(len(self.legal)):
            q[a] = q[a] if self.legal[a] else -np.inf
        return q

    def v(self) -> float:
        return self.learner.function.value(self.s, 0)

    def s_next(self) -> Any:
        return self.successor.x

    def v_next(self) -> float:
        return self.learner.function.value(self.successor.x, 0)

    def q_next(self) -> np.ndarray:
        return copied(self.learner.options(self.successor), self.learner.scratch[1])

    def a_next(self) -> int:
        return next_position(self.successor)

    def pi_next(self) -> np.ndarray:
        pi = self.learner.behaviour.probabilities(self.learner.options(self.successor), self.learner.clock)
        return copied(pi, self.learner.scratch[2])


@jitable
def next_position(successor: Choice) -> int:
    if successor.action == UNDECIDED:
        raise ValueError("The target asks for a_next, but a planned step has no next action")
    return position_of(successor.action, successor.legal)


@jitable
def greedy_chance(q: np.ndarray, choice: Choice) -> float:
    best, ties = count_best(q)
    return 0.0 if q[position_of(choice.action, choice.legal)] < best else 1 / ties


@jitable
def mean_under(pi: np.ndarray, q: np.ndarray) -> float:
    """Σₐ π(a) q(a)"""
    mean = 0.0
    for a in range(len(q)):
        mean += pi[a] * q[a]
    return mean


@jitable
def copied(values: np.ndarray, scratch: np.ndarray) -> np.ndarray:
    for index in range(len(values)):
        scratch[index] = values[index]
    return scratch[: len(values)]
