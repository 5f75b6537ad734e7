"""How a target reaches earlier values. A backup learns from one transition and returns δ."""

from typing import Any, NamedTuple

from rl_agents.compiling import jitable_methods
from rl_agents.online.loop import Learner, Step


@jitable_methods
class OneStep(NamedTuple):
    """Q(s, a) ← Q(s, a) + α [target - Q(s, a)]"""

    stateless: None = None

    def learn(self, learner: Learner, step: Step) -> float:
        q = learner.approximator
        target = learner.target(q, q, step.r, step.gamma, step.successor)
        return q.move_toward(step.origin.x, step.origin.action, target, learner.rate())


@jitable_methods
class Traced(NamedTuple):
    """The same δ moves every recently visited value, in proportion to its eligibility trace."""

    traces: Any
    lam: float

    def learn(self, learner: Learner, step: Step) -> float:
        env, origin, r, gamma, successor, done = step
        if learner.leaves_target_policy(origin):  # Watkins's cut
            self.traces.clear(env)
        q = learner.approximator
        target = learner.target(q, q, r, gamma, successor)
        delta = self.traces.learn(
            q, env, origin.x, origin.action, target, learner.rate(), learner.gamma * self.lam
        )
        if done:
            self.traces.clear(env)
        return delta
