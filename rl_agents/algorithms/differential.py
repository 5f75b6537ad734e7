"""Differential SARSA and Q-learning, which seek the most reward per step and learn that average, R̄, as they go:

δ = r - R̄ + Q(s', a') - Q(s, a),   Q(s, a) ← Q(s, a) + α δ,   R̄ ← R̄ + η α δ
"""

import math
from typing import Any

from rl_agents.algorithms.q_learning import QLearning
from rl_agents.algorithms.sarsa import SARSA
from rl_agents.approximators.approximator import Approximator
from rl_agents.compiling import jitable
from rl_agents.online.agent import OnlineAgent
from rl_agents.online.inputs import Choice
from rl_agents.online.loop import OnlineLearner
from rl_agents.online.settings import fixed
from rl_agents.training.state import State
from rl_envs.checks import number


@jitable
def note_start(start_value: Any, n_starts: Any, value: float) -> None:
    """An episode's end is followed by the next one's start, so it is worth the mean value of the starts."""
    n_starts += 1
    start_value += (value - start_value) / math.pow(n_starts[()], 0.6)  # as by PerVisit(0.6)


class DifferentialAgent(OnlineAgent):
    """A subclass supplies the undiscounted `target`.

    :param eta: η, the step size of R̄ over that of the values
    """

    maximizes_gain = True
    _fixed_settings = fixed("it seeks the most reward per step, without discounting", gamma=1)
    _fixed_settings |= fixed("where episodes start is part of the reward per step", exploring_starts=False)
    _steps_by_horizon = False  # there is none

    average_reward = State()
    start_value, n_starts = State(), State()
    is_first_step = State(initial=True, dtype=bool, per_episode=True)

    def __init__(
        self,
        policy: Any,
        env: Any,
        learning_rate: Any = None,
        gamma: float = 1.0,
        *,
        eta: float = 0.1,
        **kwargs: Any,
    ) -> None:
        self.eta = eta
        super().__init__(policy, env, learning_rate, gamma, **kwargs)

    @staticmethod
    def rule(
        Q: Approximator,
        s: Any,
        a: int,
        target: float,
        alpha: float,
        eta: float,
        average_reward: Any,
        terminated: bool,
        start_value: Any,
        n_starts: Any,
        is_first_step: Any,
        learner: OnlineLearner,
        origin: Choice,
    ) -> float:
        delta = Q.move_toward(s, a, target - average_reward + terminated * start_value, alpha)
        average_reward += eta * alpha * delta
        if is_first_step[()]:
            note_start(start_value, n_starts, learner.target(0.0, 1.0, origin))  # the value of s
            is_first_step[...] = False
        return delta

    def _note_on_update(self) -> str:
        return f"R̄ = {self.average_reward:.4g} is taken off the target"

    def _check_settings(self) -> None:
        super()._check_settings()
        number("eta", self.eta, 0)


class DifferentialSARSA(DifferentialAgent):
    """Learns the reward per step, and the differential values, of the policy that it follows."""

    target = staticmethod(SARSA.target)


class DifferentialQLearning(DifferentialAgent):
    """Learns the best reward per step, and the optimal differential values, however it explores."""

    learns_greedy_policy = True
    target = staticmethod(QLearning.target)
