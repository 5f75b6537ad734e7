"""Dyna-Q: Q-learning's update on each real transition, then on `planning_steps` from a learned model."""

from typing import Any, ClassVar, NamedTuple

from stable_baselines3.common.policies import BasePolicy

from rl_agents.algorithms.q_learning import QLearning
from rl_agents.approximators.table import TabularPolicy
from rl_agents.compiling import jitable_methods, notice_ctrl_c, uniform
from rl_agents.online.backups import OneStep
from rl_agents.online.learned_model import LearnedModel
from rl_agents.online.loop import UNDECIDED, Choice, Learner, Step
from rl_envs.checks import whole_number

MAX_PLANNING_STEPS = 1_000_000


@jitable_methods
class Planning(NamedTuple):
    model: LearnedModel
    planning_steps: int
    one_step: OneStep

    def learn(self, learner: Learner, step: Step) -> float:
        delta = self.one_step.learn(learner, step)
        env, origin, r, gamma, successor, _ = step
        self.model.record(origin.x, origin.action, r, successor.x, successor.legal, gamma == 0)
        notice_ctrl_c()
        for _ in range(self.planning_steps):
            s, a, r, s_next, legal, ends = self.model.sample(uniform(learner.stream), len(origin.legal))
            imagined, then = Choice(s, origin.legal, a), Choice(s_next, legal, UNDECIDED)
            self.one_step.learn(learner, Step(env, imagined, r, 0.0 if ends else learner.gamma, then, False))
        return delta


class DynaQ(QLearning):
    """Its model counts the outcomes of each pair that it tried, so it is right for random moves too."""

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {"TabularPolicy": TabularPolicy}
    _memory_outlives_episodes = True

    def __init__(self, policy: Any, env: Any, *args: Any, planning_steps: int = 10, **kwargs: Any) -> None:
        self.planning_steps = planning_steps
        super().__init__(policy, env, *args, **kwargs)

    def _check_settings(self) -> None:
        super()._check_settings()
        whole_number("planning_steps", self.planning_steps, 0, MAX_PLANNING_STEPS)
        self._refuse("it plans with one-step updates; see QLearning", n_steps=1, lam=0)

    def _new_memory(self) -> LearnedModel:
        return LearnedModel.new(self.n_envs, *self.policy.weights.shape)

    def _backup(self) -> Planning:
        return Planning(self._memory, int(self.planning_steps), OneStep())
