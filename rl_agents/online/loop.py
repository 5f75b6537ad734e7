"""The online loop: act, step, and learn from that one transition.

`OnlineLearner.learn` hands the transition to the agent's rule. Unless a class has its own, that is one of
`backups.py`, which moves a value with an approximator's `move_toward`, such as `Table.move_toward`.
"""

from typing import Any, NamedTuple

import numpy as np

from rl_agents.acting.legal import position_of
from rl_agents.approximators.approximator import Approximator
from rl_agents.compiling import jitable, jitable_methods, uniform
from rl_agents.compiling.rules import Rule
from rl_agents.online.exploring_starts import ExploringStarts, OwnStarts
from rl_agents.online.inputs import (
    UNDECIDED,
    Behaviour,
    Choice,
    TargetInputs,
    Transition,
    copied,
    greedy_chance,
)
from rl_agents.online.step_sizes import StepSize
from rl_agents.stepping.world import View, World


@jitable
def run_online(learner: "OnlineLearner", world: World) -> None:
    n_envs = len(world.reward)
    while world.running():
        for env in range(n_envs):
            world.action[env] = learner.act(world.now, env)
        world.step()
        for env in range(n_envs):
            learner.learn(learner.observe(world, env))
        learner.starts.begin(learner, world, world.done)


def run_online_alone(learner: "OnlineLearner", world: World) -> None:
    """Told that there is one environment, the compiler drops the loops over them: a fifth of a table's step."""
    assert len(world.reward) == 1
    run_online(learner, world)


@jitable_methods
class OnlineLearner(NamedTuple):
    """A rule, what it updates, and how it acts."""

    rule: Rule
    target_rule: Rule
    function: Approximator
    behaviour: Behaviour
    starts: OwnStarts | ExploringStarts
    alpha: StepSize
    gamma: float
    learns_greedy_policy: bool
    learns_state_values: bool
    follows_another: bool  # whether it learns action values while a `behaviour_policy` acts
    next_action: np.ndarray  # of each environment, if chosen ahead: for a rule, or as an exploring start
    chance: np.ndarray  # with which each environment's latest action was chosen, where a rule asks
    scratch: np.ndarray  # [4, n_outputs]
    clock: np.ndarray
    stream: tuple[int, int]

    def act(self, view: View, env: int) -> int:
        decided = self.next_action[env] if self.needs_next_action() or self.starts.explore() else UNDECIDED
        return self.choose(view, env) if decided == UNDECIDED else decided

    def choose(self, view: View, env: int) -> int:
        a = self.behaviour.act(self.function, view, env, self.clock, self.random())
        if self.rule.function.asks_for("b") or self.rule.function.asks_for("pi"):
            self.chance[env] = self.behaviour.chance(self.function, view, env, a, self.clock)
        return a

    def needs_next_action(self) -> bool:
        return self.target_rule.function.asks_for("a_next") or self.rule.function.asks_for("a_next")

    def observe(self, world: World, env: int) -> Transition:
        a_next, b, done = UNDECIDED, self.chance[env], world.done[env]
        if self.starts.explore():
            self.next_action[env] = UNDECIDED
        if self.needs_next_action():
            a_next = self.choose(world.after, env)
            self.next_action[env] = UNDECIDED if done else a_next
        a, r, terminated = world.action[env], world.reward[env], world.terminated[env]
        return self.transition(env, world.before, a, b, r, world.after, terminated, done, a_next)

    def transition(
        self,
        env: int,
        before: View,
        a: int,
        b: float,
        r: float,
        after: View,
        terminated: bool,
        done: bool,
        a_next: int,
    ) -> Transition:
        # Termination ends the return. A time limit only ends the episode, so the return still bootstraps.
        gamma = 0.0 if terminated else self.gamma
        successor = Choice(after.x[env], after.legal[env], a_next)
        s, observation, legal = before.x[env], before.number[env], before.legal[env]
        return Transition(self, env, s, observation, legal, a, b, r, gamma, successor, terminated, done)

    def learn(self, step: Transition) -> Any:
        self.alpha.note_discount(step.gamma)
        # By default this calls `backups.one_step(step.Q(), step.s, step.a, step.target(), step.alpha())`.
        if not (self.rule.function.is_users and self.rule.function.asks_for("alpha")):
            return self.rule.apply(step)
        # α falls with an entry's updates, so this one must count even if the rule writes to the weights itself.
        s, _, a = step.origin()
        before = self.function.n_updates(s, a)
        delta = self.rule.apply(step)
        if self.function.n_updates(s, a) == before:
            self.function.visit(s, a)
        return delta

    def leaves_target_policy(self, choice: Choice) -> bool:
        """Whether this action says nothing about the greedy policy, so that earlier steps must not hear of it."""
        return self.learns_greedy_policy and greedy_chance(self.options(choice), choice) == 0

    def own_chance(self, choice: Choice) -> float:
        q = self.options(choice)
        if self.learns_greedy_policy:
            return greedy_chance(q, choice)
        return self.behaviour.probabilities(q, self.clock)[position_of(choice.action, choice.legal)]

    def next_ratio(self, env: int, gamma: float, successor: Choice) -> float:
        """π / b of the next action, if the target rests on it. For rules that ask for `b`."""
        return self.own_chance(successor) / self.chance[env] if self.needs_next_action() and gamma else 1.0

    def options(self, choice: Choice) -> np.ndarray:
        return self.behaviour.options(self.function, choice.x, choice.legal, 0)

    def target_from(
        self, function: Approximator, other: Approximator, r: float, gamma: float, successor: Choice
    ) -> float:
        q_next = self.behaviour.options(function, successor.x, successor.legal, 0)
        if self.target_rule.function.is_users:  # which might write to it
            q_next = copied(q_next, self.scratch[3])
        is_greedy = self.learns_greedy_policy
        inputs = TargetInputs(r, gamma, q_next, self.behaviour, is_greedy, other, successor, self.clock)
        return float(self.target_rule.apply(inputs))

    def target(self, r: float, gamma: float, successor: Choice) -> float:
        return self.target_from(self.function, self.function, r, gamma, successor)

    def step_size(self, function: Approximator, s: Any, a: int) -> float:
        return self.alpha.schedule.at(self.clock) * self.alpha.share(function.n_updates(s, a) + 1.0)

    def random(self) -> float:
        return uniform(self.stream)
