"""Comparing a policy's exact value with the optimum."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

from rl_agents.display import Contents, ShownAsTable
from rl_agents.grading.answers import Answers, answers_of, learns_a_distribution, sees_states
from rl_agents.grading.best_gain import AVERAGE, BestGain
from rl_agents.grading.observed import ObservedMDP
from rl_agents.grading.optimum import CLEAR, BestValue, Optimum
from rl_agents.planning import Evaluation, Gain, Solution, policy_evaluation, policy_gain
from rl_agents.planning.arguments import checked_policy, taken_actions
from rl_agents.planning.evaluation import reached_states, start_value
from rl_agents.planning.results import label_of
from rl_envs import MDP, as_env
from rl_envs.checks import flag

_SHOWN_STATES = 10
_UNPROVEN = "Floats cannot prove this policy's value to within tol: raise tol"


@dataclass(frozen=True, eq=False, repr=False)
class Grade(ShownAsTable):
    """How good a policy is, computed from the table. Values are expected returns from the start distribution."""

    value: float
    optimal_value: float
    regret: float
    # Covers the three above.
    error_bound: float
    # Why `regret` is only an upper bound, if it is.
    doubt: str | None
    # Whether the optimum is that of policies that cannot tell some states apart, and so is not `solution`'s.
    states_look_alike: bool
    # The largest error of the model's own state values over the reachable states; None if it has none.
    value_error: float | None
    policy: np.ndarray
    solution: Solution
    time_limit: int | None
    _reachable: np.ndarray

    @property
    def gamma(self) -> float:
        return self.solution.gamma

    @cached_property
    def evaluation(self) -> Evaluation:
        """The policy's values in all states, also those that it never reaches."""
        return _evaluation(self.solution, self.policy)

    @cached_property
    def episode_return(self) -> float:
        """The expected undiscounted return within the time limit, which `evaluate_policy` estimates."""
        return start_value(self.solution.mdp, self.policy, 1.0, self.time_limit)[0]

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

    def _contents(self) -> Contents:
        rows = {
            "value": f"{self.value:.6g}",
            "optimal value": f"{self.optimal_value:.6g}"
            + " (seeing only observations)" * self.states_look_alike,
            "regret": f"at most {self.regret:.6g}. {self.doubt}" if self.doubt else f"{self.regret:.6g}",
            "error bound": f"{self.error_bound:.2g}",
        }
        if self.value_error is not None:
            rows["value error"] = f"{self.value_error:.6g}"
        if not self.states_look_alike:
            names, wrong = self.solution.mdp.state_names, self.wrong_states.tolist()
            shown = [label_of(names, state) for state in wrong[:_SHOWN_STATES]]
            listed = ", ".join(shown + ["..."] * (len(wrong) > _SHOWN_STATES))
            counted = f"{len(wrong):,} state{'s' * (len(wrong) > 1)}: {listed}"
            rows["wrong states"] = counted if wrong else "none proven" if self.doubt else "none"
        how = "by the reward per step" if self.gamma == AVERAGE else f"at gamma {self.gamma}"
        return Contents(f"Grade {how}", list(rows.items()))


@dataclass(frozen=True, eq=False, repr=False)
class GainGrade(Grade):
    """Its values are rewards per step. `solution` is an `AverageSolution`, and `evaluation` a `Gain`."""

    solution: Any
    _gain: Gain

    @property
    def gamma(self) -> Any:
        return AVERAGE

    @cached_property
    def evaluation(self) -> Any:
        return self._gain

    @cached_property
    def _reached(self) -> np.ndarray:
        """What is done in a state that is left for good costs nothing per step."""
        return self._gain.recurrent & ~self.solution.mdp.terminal

    @cached_property
    def _wrong(self) -> np.ndarray:
        """The regret is the mean of the actions' losses, by how often each is taken."""
        Q = self.solution.Q
        slack = CLEAR * (self.error_bound + math.ulp(abs(self.solution.bias).max()))
        loses = Q.max(axis=1, keepdims=True) - slack > Q
        return (taken_actions(self.policy, Q.shape[1]) & loses).any(axis=1)


class Grader:
    """Reads and solves an environment once, to grade many models on it, and again only if it has changed."""

    def __init__(self, env: Any, gamma: float | str, *, tol: float | None = None) -> None:
        self._env, self._gamma, self._tol = as_env(env) if isinstance(env, str) else env, gamma, tol
        self._read()

    def _read(self) -> None:
        observed = ObservedMDP(self._env)
        self._observed, self._optimum = observed, _optimum_of(observed.mdp, self._gamma, self._tol)

    @property
    def solution(self) -> Solution:
        if not self._observed.is_current():
            self._read()
        return self._optimum.solution

    def grade(self, model: Any, *, deterministic: bool | None = None) -> Grade:
        if not self._observed.is_current():
            self._read()
        return _grade(model, self._observed, self._optimum, deterministic)


def grade(
    model: Any,
    env: Any,
    gamma: float | str | None = None,
    *,
    deterministic: bool | None = None,
    tol: float | None = None,
) -> Grade:
    """Grade a model, an array of actions, probabilities or Q, a dict or a function, on an environment or its table.

    `gamma` defaults to the model's; "average" grades by the reward per step.
    With `deterministic=False`, the stochastic policy is graded, not the greedy one;
    by default that is done only for a learned distribution, where states look alike.
    Raises `ConvergenceError` if the policy's value cannot be proven.
    """
    if isinstance(model, gym.Env | MDP | str):
        raise ValueError("The policy comes first, and then the environment: grade(model, env).")
    gamma, observed = gamma_of(model, gamma), ObservedMDP(env)
    return _grade(model, observed, _optimum_of(observed.mdp, gamma, tol), deterministic)


def gamma_of(model: Any, gamma: float | str | None = None) -> Any:
    """What it is graded at: a γ, or "average"."""
    if gamma is None and getattr(model, "maximizes_gain", False):
        return AVERAGE
    if gamma is None and not hasattr(model, "gamma"):
        raise ValueError("This policy has no discount factor of its own: pass gamma=")
    return model.gamma if gamma is None else gamma


def _optimum_of(mdp: MDP, gamma: Any, tol: float | None) -> Optimum | BestGain:
    return BestGain(mdp, tol) if isinstance(gamma, str) and gamma == AVERAGE else Optimum(mdp, gamma, tol)


def _grade(
    model: Any, observed: ObservedMDP, optimum: Optimum | BestGain, deterministic: bool | None
) -> Grade:
    if isinstance(optimum, BestGain):
        return _grade_by_gain(model, observed, optimum, deterministic)
    mdp, solution = observed.mdp, optimum.solution
    looks = None if sees_states(model, mdp) else observed.looks()
    best = optimum.seeing_states if looks is None else optimum.seeing_only(looks)
    policy, values, evaluates = _checked_answers(model, observed, deterministic, best.states_look_alike)

    def wanted_bound(value: float) -> float:
        return max(optimum.tol / 2, abs(best.value - value) / 1e5)

    value, bound = start_value(mdp, policy, optimum.gamma, wanted_bound=wanted_bound)
    value_error = None
    if values is not None and (evaluates or not best.states_look_alike):
        truth = _evaluation(solution, policy) if evaluates else solution
        value_error = float(abs(values - truth.V).max(initial=0, where=optimum.reachable))
    return Grade(
        value,
        best.value,
        *_regret(value, bound, best, optimum),
        best.states_look_alike,
        value_error,
        policy,
        solution,
        observed.time_limit,
        optimum.reachable,
    )


def _checked_answers(
    model: Any, observed: ObservedMDP, deterministic: bool | None, look_alike: bool
) -> Answers:
    mdp, usual = observed.mdp, not (look_alike and learns_a_distribution(model))
    answers = answers_of(
        model, observed, usual if deterministic is None else flag("deterministic", deterministic)
    )
    policy = checked_policy(mdp, answers.policy, allow_illegal=True)
    if deterministic and policy.ndim == 2 and not answers.evaluates:
        policy = policy.argmax(axis=1)
    is_unclear = mdp.n_observations == mdp.n_states and not mdp.shows_states and not hasattr(model, "policy")
    if is_unclear and sees_states(model, mdp) and (policy != policy[mdp.observation])[~mdp.terminal].any():
        raise ValueError(
            f"This table could have a row for each of the {mdp.n_states} states, or for each observation. "
            "Pass a function of the observation, such as lambda o: table[o]; or, by state, use policy_evaluation."
        )
    return answers._replace(policy=policy)


def _regret(value: float, bound: float, best: BestValue, optimum: Optimum) -> tuple[float, float, str | None]:
    """The regret, its error bound, and the reason if it is only an upper bound."""
    if not math.isfinite(value):
        # A total without a limit (NaN) is no better than paying for ever.
        return math.inf if math.isnan(value) else -value, best.bound, None
    gap = best.value - value
    bound += best.bound + math.ulp(gap)
    if abs(gap) > CLEAR * bound:
        return gap, bound, None
    if best.bound > optimum.tol and best.states_look_alike:
        doubt = "So many states look alike that their optimum is not proven to within tol."
    elif bound > 2 * optimum.tol:
        doubt = f"{_UNPROVEN}, or lower gamma."
    elif optimum.cannot_tell_policies_apart():
        doubt = f"At tol={optimum.tol:g} the grade cannot tell policies apart: lower tol, or raise gamma."
    else:
        doubt = None
    return _small_regret(gap, bound, doubt)


def _small_regret(gap: float, bound: float, doubt: str | None) -> tuple[float, float, str | None]:
    if doubt:
        return abs(gap) + bound, 2 * bound + 2 * max(-gap, 0), doubt
    return (gap, bound, None) if abs(gap) > bound else (0.0, bound + abs(gap), None)


def _grade_by_gain(
    model: Any, observed: ObservedMDP, optimum: BestGain, deterministic: bool | None
) -> GainGrade:
    mdp, best = observed.mdp, optimum.solution
    looks = None if sees_states(model, mdp) else observed.looks()
    look_alike = looks is not None and np.unique(looks[optimum.reachable]).size < optimum.reachable.sum()
    policy, values, evaluates = _checked_answers(model, observed, deterministic, bool(look_alike))
    found = policy_gain(mdp, policy, restart=True, allow_illegal=True)
    gap, doubt = best.gain - found.gain, None
    bound = best.error_bound + found.error_bound + math.ulp(gap)
    if look_alike and gap > bound:
        doubt = "Some states look alike, and the best gain is that of an agent that can tell them apart."
    elif bound > 2 * optimum.tol and abs(gap) <= CLEAR * bound:
        doubt = f"{_UNPROVEN}."
    value_error = None
    if values is not None and not evaluates and optimum.reachable.any():
        # Differential values are right whatever constant is added to them all.
        value_error = float(np.ptp((values - best.bias)[optimum.reachable])) / 2
    regret = _small_regret(gap, bound, doubt)
    return GainGrade(
        found.gain,
        best.gain,
        *regret,
        False,
        value_error,
        policy,
        best,
        observed.time_limit,
        optimum.reachable,
        found,
    )


def _evaluation(solution: Solution, policy: np.ndarray) -> Evaluation:
    return policy_evaluation(solution.mdp, policy, solution.gamma, unbounded="inf", allow_illegal=True)
