"""The online loop."""

from typing import Any, NamedTuple

import numpy as np

from rl_agents.acting.legal import position_of
from rl_agents.acting.softmax import largest
from rl_agents.compiling import jitable_methods, uniform
from rl_agents.online.rule import Rule
from rl_agents.schedules import Curve
from rl_agents.stepping.world import View, World

UNDECIDED = -1


class Choice(NamedTuple):
    """An encoded observation, its legal actions, and the one taken."""

    x: Any
    legal: np.ndarray
    action: int


class Step(NamedTuple):
    """One transition of one environment. `gamma` is 0 if it terminated the episode."""

    env: int
    origin: Choice
    r: float
    gamma: float
    successor: Choice
    done: bool


@jitable_methods
class Learner(NamedTuple):
    """A rule, what it updates, how it acts, and how it passes credit back."""

    rule: Rule
    settings: tuple[float, ...]
    approximator: Any
    behaviour: Any
    backup: Any
    gamma: float
    learning_rate: Curve
    learns_greedy_policy: bool
    next_action: np.ndarray
    clock: np.ndarray
    stream: tuple[int, int]

    def act(self, view: View, env: int) -> int:
        return self.behaviour.act(self.approximator, view, env, self.clock, uniform(self.stream))

    def target(self, function: Any, other: Any, r: float, gamma: float, successor: Choice) -> float:
        """The rule's target for the rewards `r` and what remains of the discount, `gamma`."""
        q = self.behaviour.options(function, successor.x, successor.legal, 0)
        pi = self.behaviour.probabilities(q, self.clock) if self.rule.needs_policy else q
        q_other = (
            self.behaviour.options(other, successor.x, successor.legal, 1) if self.rule.needs_other else q
        )
        a = position_of(successor.action, successor.legal) if self.rule.needs_action else 0
        v = q[0]  # of an agent that learns one value for each state
        # In the order of `rule.INPUTS`. The rule takes those that it names.
        return self.rule.target((r, gamma, q, v, a, pi, q_other) + self.settings)  # noqa: RUF005

    def learn(
        self,
        env: int,
        before: View,
        action: int,
        r: float,
        after: View,
        terminated: bool,
        done: bool,
        a_next: int,
    ) -> float:
        origin = Choice(before.x[env], before.legal[env], self.behaviour.output(action))
        successor = Choice(after.x[env], after.legal[env], a_next)
        # Termination ends the return. A time limit only ends the episode, so the return still bootstraps.
        return self.backup.learn(
            self, Step(env, origin, r, 0.0 if terminated else self.gamma, successor, done)
        )

    def leaves_target_policy(self, choice: Choice) -> bool:
        """Whether this action says nothing about the greedy policy, so that earlier steps must not hear of it."""
        if not self.learns_greedy_policy:
            return False
        q = self.behaviour.options(self.approximator, choice.x, choice.legal, 0)
        return q[position_of(choice.action, choice.legal)] < largest(q)

    def rate(self) -> float:
        return self.learning_rate.at(self.clock)


def run_online(learner: Learner, world: World) -> None:
    n_envs = len(world.reward)
    while world.running():
        for env in range(n_envs):
            chosen = learner.next_action[env] if learner.rule.needs_action else UNDECIDED
            world.action[env] = learner.act(world.now, env) if chosen == UNDECIDED else chosen
        world.step()
        for env in range(n_envs):
            a_next, done = UNDECIDED, world.done[env]
            if learner.rule.needs_action:
                a_next = learner.act(world.after, env)
                learner.next_action[env] = UNDECIDED if done else a_next
            action, r, terminated = world.action[env], world.reward[env], world.terminated[env]
            learner.learn(env, world.before, action, r, world.after, terminated, done, a_next)
