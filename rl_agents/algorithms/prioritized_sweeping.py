"""Prioritized sweeping: update the pair whose value is most wrong by the model, then look at those that lead to it.

Updates are expected ones:  Q(s, a) ← Q(s, a) + α [Σ p(s', r | s, a) (r + γ maxₐ' Q(s', a')) - Q(s, a)]
"""

from typing import Any

import numpy as np

from rl_agents.algorithms.dyna_q import MAX_PLANNING_STEPS, DynaQ
from rl_agents.approximators.table import Table
from rl_agents.compiling import jitable, notice_ctrl_c
from rl_agents.online.inputs import Choice
from rl_agents.online.learned_model import LearnedModel
from rl_agents.online.loop import OnlineLearner
from rl_agents.online.priority_queue import is_empty, pop, push
from rl_agents.training.state import State
from rl_envs.checks import number, whole_number


@jitable
def enqueue_if_wrong(
    learner: OnlineLearner, memory: LearnedModel, queue: np.ndarray, theta: float, s: int, a: int
) -> float:
    delta = memory.expected_target(learner, s, a) - learner.function.value(s, a)
    if abs(delta) > theta:
        push(queue, memory.pair_of(s, a), abs(delta))
    return delta


class PrioritizedSweeping(DynaQ):
    """Plans backwards from the values that have changed. A real step only teaches the model.

    :param theta: θ; a pair whose value is wrong by no more than this is left alone
    """

    queue = State(lambda agent: 2 * agent.weights.size)
    _steps_by_horizon = False

    def __init__(self, policy: Any, env: Any, *args: Any, theta: float = 1e-9, **kwargs: Any) -> None:
        self.theta = theta
        super().__init__(policy, env, *args, **kwargs)

    @staticmethod
    def rule(  # type: ignore[override]
        Q: Table,
        s: int,
        a: int,
        r: float,
        successor: Choice,
        terminated: bool,
        learner: OnlineLearner,
        memory: LearnedModel,
        planning_steps: int,
        deterministic_model: bool,
        theta: float,
        queue: np.ndarray,
    ) -> float:
        if deterministic_model:
            memory.forget(s, a)
        memory.record(s, a, r, successor, terminated)
        delta = enqueue_if_wrong(learner, memory, queue, theta, s, a)
        for _ in range(int(planning_steps)):
            if is_empty(queue):
                break
            notice_ctrl_c()
            s, a = divmod(pop(queue), memory.n_actions)
            alpha, v = learner.step_size(Q, s, a), memory.value_of_reaching(learner, s)
            Q.move_toward(s, a, memory.expected_target(learner, s, a), alpha)
            if alpha == 1 and memory.value_of_reaching(learner, s) == v:
                continue  # no target has changed, and each pair that is wrong is waiting already
            k = memory.newest_into[s] - 1
            while k >= 0:
                s_before, a_before = divmod(memory.pair[0, k], memory.n_actions)
                enqueue_if_wrong(learner, memory, queue, theta, s_before, a_before)
                k = memory.older_into[0, k] - 1
        return delta

    def _default_learning_rate(self) -> float:
        return 1.0  # the model does the averaging

    def _check_settings(self) -> None:
        super()._check_settings()
        number("theta", self.theta, 0)
        whole_number("planning_steps", self.planning_steps, 1, MAX_PLANNING_STEPS)
