"""Comparing a policy's exact value with the optimum."""

import html
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rl_agents.grading.answers import answers_of
from rl_agents.grading.exam import Exam
from rl_agents.planning import Evaluation, Solution, policy_evaluation, reachable_states, solve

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
    # The states that this policy reaches and in which it acts wrongly.
    wrong_states: np.ndarray
    # The same among all the states that any policy reaches.
    wrong_anywhere: np.ndarray
    policy: np.ndarray
    evaluation: Evaluation
    solution: Solution
    time_limit: int | None

    @property
    def gamma(self) -> float:
        return self.solution.gamma

    @cached_property
    def episode_return(self) -> float:
        """The expected undiscounted return within the time limit, which `evaluate_policy` estimates."""
        return _evaluate(self.solution.mdp, self.policy, 1.0, horizon=self.time_limit).start_value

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
        if tol is None:  # floats cannot prove a millionth of a unit on rewards in the millions
            tol = 1e-6 * max(1.0, float(abs(self._exam.mdp.R).max()) / _PLAIN_REWARDS)
        self.solution = solve(self._exam.mdp, gamma, tol=tol)
        self._reachable = reachable_states(self._exam.mdp) & ~self._exam.mdp.terminal

    def grade(self, model: Any, *, deterministic: bool = True) -> Grade:
        mdp, best = self._exam.mdp, self.solution
        policy, values, evaluates = answers_of(model, self._exam, deterministic)
        evaluation = _evaluate(mdp, policy, best.gamma)
        slack = best.error_bound + evaluation.error_bound
        # A total without a limit (NaN) is no better than paying for ever.
        regret = float(np.nan_to_num(best.start_value - evaluation.start_value, nan=np.inf, posinf=np.inf))

        if policy.ndim == 1:
            wrong = ~best.optimal_actions[np.arange(mdp.n_states), policy.astype(int)]
        else:
            wrong = ((policy > 0) & ~best.optimal_actions).any(axis=1)
        reached = reachable_states(mdp, policy) & ~mdp.terminal
        if best.gamma == 1 and regret > slack and not (wrong & reached).any():
            # Without discounting, a policy can fail by going round in circles of optimal actions.
            wrong |= ~(best.V - slack <= evaluation.V)

        truth = (evaluation if evaluates else best).V[self._reachable]
        return Grade(
            value=evaluation.start_value,
            optimal_value=best.start_value,
            regret=regret if regret > slack else 0.0,
            value_error=None
            if values is None
            else float(abs(values[self._reachable] - truth).max(initial=0)),
            wrong_states=np.flatnonzero(wrong & reached),
            wrong_anywhere=np.flatnonzero(wrong & self._reachable),
            policy=policy,
            evaluation=evaluation,
            solution=best,
            time_limit=self._exam.time_limit,
        )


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


def _evaluate(mdp: Any, policy: np.ndarray, gamma: float, horizon: int | None = None) -> Evaluation:
    return policy_evaluation(mdp, policy, gamma, horizon=horizon, unbounded="inf", allow_illegal=True)
