"""Comparing a policy's exact value with the optimum."""

import html
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from rl_agents.grading.answers import answers_of
from rl_agents.grading.exam import Exam
from rl_agents.planning import Evaluation, Solution, reachable_states, solve
from rl_agents.planning.arguments import checked_gamma, checked_policy, checked_tol
from rl_agents.planning.evaluation import exact_evaluation, expected_return, reached_states
from rl_agents.planning.model import prepare
from rl_envs import MDP

_SHOWN_STATES = 10
_PLAIN_REWARDS = 100


@dataclass(frozen=True, eq=False, repr=False)
class Grade:
    """How good a policy is, computed from the table. Values are expected returns from the start distribution."""

    value: float
    optimal_value: float
    regret: float
    # The largest error of the model's own state values over the reachable states; None if it has none.
    value_error: float | None
    policy: np.ndarray
    evaluation: Evaluation
    solution: Solution
    time_limit: int | None
    _reachable: np.ndarray

    @property
    def gamma(self) -> float:
        return self.solution.gamma

    @cached_property
    def episode_return(self) -> float:
        """The expected undiscounted return within the time limit, which `evaluate_policy` estimates."""
        return expected_return(self.solution.mdp, self.policy, self.time_limit)

    @cached_property
    def wrong_states(self) -> np.ndarray:
        """The states that this policy reaches and in which it acts wrongly."""
        return (self._wrong & self._reached).nonzero()[0]

    @cached_property
    def wrong_anywhere(self) -> np.ndarray:
        """The same among all the states that any policy reaches."""
        return np.flatnonzero(self._wrong & self._reachable)

    @cached_property
    def _reached(self) -> np.ndarray:
        return reached_states(self.solution.mdp, self.policy) & ~self.solution.mdp.terminal

    @cached_property
    def _wrong(self) -> np.ndarray:
        best = self.solution
        if self.policy.ndim == 1:
            wrong = ~best.optimal_actions[np.arange(best.mdp.n_states), self.policy]
        else:
            wrong = ((self.policy > 0) & ~best.optimal_actions).any(axis=1)
        if self.gamma == 1 and self.regret and not (wrong & self._reached).any():
            # Without discounting, a policy can fail by going round in circles of optimal actions.
            wrong |= ~(best.V - best.error_bound - self.evaluation.error_bound <= self.evaluation.V)
        return wrong

    def _rows(self) -> dict[str, str]:
        names, wrong = self.solution.mdp.state_names, self.wrong_states.tolist()
        shown = [str(state) if names is None else names[state] for state in wrong[:_SHOWN_STATES]]
        more = [f"... ({len(wrong):,} in all)"] * (len(wrong) > _SHOWN_STATES)
        numbers = {"value": self.value, "optimal value": self.optimal_value, "regret": self.regret}
        if self.value_error is not None:
            numbers["value error"] = self.value_error
        return {name: f"{number:.6g}" for name, number in numbers.items()} | {
            "wrong states": ", ".join(shown + more) or "none"
        }

    def __repr__(self) -> str:
        return "\n".join(
            [f"Grade at gamma {self.gamma}", *(f"{name:<14}{text}" for name, text in self._rows().items())]
        )

    def _repr_html_(self) -> str:
        rows = "".join(
            f"<tr><th>{name}</th><td>{html.escape(text)}</td></tr>" for name, text in self._rows().items()
        )
        return f"<table><caption>Grade at gamma {self.gamma}</caption>{rows}</table>"


class Grader:
    """Solves an environment once, to grade many models on it."""

    def __init__(self, env: Any, gamma: float, *, tol: float | None = None) -> None:
        self._exam = Exam(env)
        self.solution, self._reachable = _optimum(self._exam.mdp, checked_gamma(gamma), tol)

    def grade(self, model: Any, *, deterministic: bool = True) -> Grade:
        mdp, best = self._exam.mdp, self.solution
        policy, values, evaluates = answers_of(model, self._exam, deterministic)
        policy = checked_policy(mdp, policy, allow_illegal=True)
        evaluation = exact_evaluation(mdp, policy, best.gamma)
        value, optimal_value, value_error = evaluation.start_value, best.start_value, None
        # A total without a limit (NaN) is no better than paying for ever.
        regret = math.inf if math.isnan(value) else optimal_value - value
        if regret <= best.error_bound + evaluation.error_bound:
            regret = 0.0
        if values is not None:
            truth = evaluation if evaluates else best
            value_error = float(abs(values - truth.V).max(initial=0, where=self._reachable))
        return Grade(
            value,
            optimal_value,
            regret,
            value_error,
            policy,
            evaluation,
            best,
            self._exam.time_limit,
            self._reachable,
        )


_optima: WeakKeyDictionary[MDP, tuple[tuple[float, float], dict[str, Any], np.ndarray]] = WeakKeyDictionary()


def _optimum(mdp: MDP, gamma: float, tol: float | None) -> tuple[Solution, np.ndarray]:
    """The solution and the reachable states. An MDP's latest are kept for as long as it lives."""
    if tol is None:  # floats cannot prove a millionth of a unit on rewards in the millions
        tol = 1e-6 * max(1.0, prepare(mdp).largest_reward / _PLAIN_REWARDS)
    settings, known = (gamma, checked_tol(tol)), _optima.get(mdp)
    if known is None or known[0] != settings:
        fields = {name: value for name, value in vars(solve(mdp, gamma, tol=tol)).items() if name != "mdp"}
        for array in (value for value in fields.values() if isinstance(value, np.ndarray)):
            array.setflags(write=False)  # later grades share them
        known = _optima[mdp] = settings, fields, reachable_states(mdp) & ~mdp.terminal
    return Solution(mdp, **known[1]), known[2]


def grade(
    model: Any, env: Any, gamma: float | None = None, *, deterministic: bool = True, tol: float | None = None
) -> Grade:
    """Grade anything with SB3's `predict`, or an array of actions or probabilities, on `env`, an id or an MDP.

    `gamma` defaults to the model's. With `deterministic=False`, the stochastic policy is graded, not the greedy one.
    """
    return Grader(env, gamma_of(model, gamma), tol=tol).grade(model, deterministic=deterministic)


def gamma_of(model: Any, gamma: float | None) -> float:
    if gamma is None and not hasattr(model, "gamma"):
        raise ValueError("This policy has no discount factor of its own: pass gamma=")
    return model.gamma if gamma is None else gamma
