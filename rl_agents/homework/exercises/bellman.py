"""The exercises on a known table P: policy evaluation, value iteration and policy iteration."""

import random
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from rl_agents.homework.answers import VALUES_AND_POLICY, Wanted
from rl_agents.homework.calling import Caller
from rl_agents.homework.exercises.dense import best_values, under_policy
from rl_agents.homework.exercises.diagnosis import Case, Mistakes, diagnose, with_mistakes
from rl_agents.homework.report import Report

Table = dict[int, dict[int, list[tuple[float, int, float, bool]]]]
TOLERANCE = 0.01

_MODEL = {
    "bootstraps_at_end": "You add γ V(s') after a terminated outcome, but nothing follows it.",
    "drops_last_reward": "You skip terminated outcomes, but their reward still counts.",
    "no_discount": "You left out γ before V(s').",
    "discounts_reward": "You discount the reward too: it is r + γ V(s'), not γ (r + V(s')).",
    "no_future": "You count only the next reward, and not γ V(s').",
    "current_state": "You add γ V(s) of the state that you are in. It is γ V(s') of the next state.",
    "overwrites_outcomes": "P may list one next state twice, and you keep only its last probability. Add them up.",
    "unweighted_reward": "You do not weight the reward by its probability: it is p (r + γ V(s')).",
    "equal_outcomes": "You average the outcomes, where each should be weighted by its probability.",
    "first_outcome": "You use only the first outcome of P[s][a]. Sum over all of them.",
    "last_outcome": "You use only the last outcome of P[s][a]. Sum over all of them.",
}
_MEAN = {"averages_actions": "You average over the actions as if all were equally likely."}
_EVALUATION = _MODEL | _MEAN | {
    "best_action": "You take the best action, where you should average over the given policy.",
    "likeliest_action": "You follow only the policy's likeliest action. Weight each by policy[s, a].",
}  # fmt: skip
_CONTROL = _MODEL | _MEAN | {
    "max_from_zero": "Your maximum over the actions starts at 0, so V is never negative. Start it at -inf.",
}  # fmt: skip
_STOPPING = {
    "one_sweep": "You stop after one sweep. If you compare V with an old V, that must be a copy.",
    "signed_change": "You stop too early when values fall. Test the absolute change.",
    "stops_early": "You stop before V has converged. Sweep until the largest change over all states is tiny.",
}


def examine_policy_evaluation(call: Caller, rng: random.Random) -> Report:
    def case(P: Table, gamma: float) -> _Planned:
        chances = [0.75, 0.25, 0.0][: len(P[0])]
        policy = np.array([rng.sample(chances, len(chances)) for _ in P])
        return _Planned(call, {"P": P, "policy": policy, "gamma": gamma})

    return _examine(case, rng, _EVALUATION)[0]


def examine_value_iteration(call: Caller, rng: random.Random) -> Report:
    return _examine(lambda P, gamma: _Planned(call, {"P": P, "gamma": gamma}), rng, _CONTROL)[0]


def examine_policy_iteration(call: Caller, rng: random.Random) -> Report:
    def case(P: Table, gamma: float) -> _Improved:
        return _Improved(call, {"P": P, "gamma": gamma})

    report, cases = _examine(case, rng, _CONTROL, untied=_MODEL)
    fault = next(filter(None, (case.policy_fault() for case in cases)), None)
    if report.passed and fault:
        return with_mistakes(
            [f"Your V is right, but your policy is not greedy for it. {fault}"], ["not_greedy"]
        )
    is_explained = report.mistakes and not _STOPPING.keys() & report.mistakes
    shown = fault or next((case.difference() for case in cases if case.can_be_improved()), None)
    if shown and not is_explained and all(case.evaluates_a_policy() for case in cases):
        sentence = (
            "Your V is the value of a policy that can still be improved. Improve it with the same r + γ V(s') that "
            "you evaluate with, and go on until no state changes its action. Compare with a copy of the old policy."
        )
        return with_mistakes([f"{sentence} {shown}"], ["unfinished_improvement"])
    return report


def _examine(
    case: Any, rng: random.Random, known: dict[str, str], untied: Mistakes = ()
) -> tuple[Report, list[Any]]:
    cases = [case(P, gamma) for P, gamma in _problems_that_end(rng, untied)]
    # Some mistakes would never converge on these, and could then not be named.
    if all(each.fits() for each in cases):
        cases += [case(_drawn(rng, 2, 2, 2, rewards, 0.9, ends=False), 0.9) for rewards in (_GAINS, _COSTS)]
    return diagnose(cases, known, _STOPPING), cases


class _Planned(Case):
    name = "V"

    def __init__(self, call: Caller, arguments: dict[str, Any]) -> None:
        self.arguments, self.P = arguments, arguments["P"]
        self.answer = self._ask(call)

    def _ask(self, call: Caller) -> np.ndarray:
        return call(self.arguments, Wanted("V", (len(self.P),)))

    def tolerance(self, expected: np.ndarray) -> float:
        return TOLERANCE

    def expected(self, mistakes: Mistakes) -> list[np.ndarray]:
        T, R = _choices(*tables_of(self.P, self.gamma, mistakes), self.arguments.get("policy"), mistakes)
        only_gains, only_costs = R.min() >= 0, R.max() < 0
        if "one_sweep" in mistakes or ("signed_change" in mistakes and only_costs):
            return _sweeps(T, R, 1)
        if "stops_early" in mistakes or ("signed_change" in mistakes and not only_gains):
            return [*_sweeps(T, R, 60), best_values(T, R)]
        return [best_values(T, R)]


class _Improved(_Planned):
    def _ask(self, call: Caller) -> np.ndarray:
        both = call(self.arguments, Wanted(VALUES_AND_POLICY, (len(self.P), 1 + len(self.P[0]))))
        self.policy = both[:, 1:]
        return both[:, 0]

    def expected(self, mistakes: Mistakes) -> list[np.ndarray]:
        found = super().expected(mistakes)
        if "stops_early" in mistakes:  # in the evaluation of the last policy
            found += _sweeps(*under_policy(*tables_of(self.P, self.gamma, mistakes), self.policy), 60)
        return found

    def policy_fault(self) -> str | None:
        Q = _action_values(self.P, self.gamma)
        for s, (row, chances) in enumerate(zip(Q, self.policy, strict=True)):
            if not (chances.min() >= 0 and abs(chances[row >= row.max() - TOLERANCE].sum() - 1) < 1e-4):
                taken = chances.argmax() if chances.max() == chances.sum() == 1 else chances.round(3).tolist()
                return (
                    f"In state {s} the actions are worth {row.round(3).tolist()}, and your policy takes {taken}."
                    f"\nThe case: {self.describe()}"
                )
        return None

    def evaluates_a_policy(self) -> bool:
        """The one that was returned, or any that takes one action in each state, such as the one before it."""
        gains = self._advantages()
        of_its_own = (self.policy * gains).sum(axis=1)
        return bool(min(abs(of_its_own).max(), abs(gains).min(axis=1).max()) <= TOLERANCE)

    def can_be_improved(self) -> bool:
        return bool(self._advantages().max() > 10 * TOLERANCE) and not self.fits()

    def _advantages(self) -> np.ndarray:
        T, R = tables_of(self.P, self.gamma)
        return R + T @ self.answer - self.answer[:, None]


def tables_of(P: Table, gamma: float, mistakes: Mistakes = ()) -> tuple[np.ndarray, np.ndarray]:
    """T and R such that Q = R + T V. So T includes γ."""
    T, R = np.zeros((len(P), len(P[0]), len(P))), np.zeros((len(P), len(P[0])))
    discount = 1 if "no_discount" in mistakes else 0 if "no_future" in mistakes else gamma
    for s, actions in P.items():
        for a, outcomes in actions.items():
            outcomes = outcomes[:1] if "first_outcome" in mistakes else outcomes
            for p, s_next, r, terminated in outcomes[-1:] if "last_outcome" in mistakes else outcomes:
                s_next = s if "current_state" in mistakes else s_next
                p = 1 / len(outcomes) if "equal_outcomes" in mistakes else p
                if not (terminated and "drops_last_reward" in mistakes):
                    R[s, a] += r if "unweighted_reward" in mistakes else p * r
                if not terminated or "bootstraps_at_end" in mistakes:
                    earlier = 0 if "overwrites_outcomes" in mistakes else T[s, a, s_next]
                    T[s, a, s_next] = earlier + p * discount
    return T, R * (gamma if "discounts_reward" in mistakes else 1)


def _choices(T: np.ndarray, R: np.ndarray, policy: Any, mistakes: Mistakes) -> tuple[np.ndarray, np.ndarray]:
    """The tables of what V is the maximum over. A policy leaves one choice in each state."""
    if "max_from_zero" in mistakes:
        return np.concatenate([T, 0 * T], axis=1), np.concatenate([R, 0 * R], axis=1)
    if "averages_actions" in mistakes:
        policy = np.full(R.shape, 1 / R.shape[1])
    if policy is None or "best_action" in mistakes:
        return T, R
    if "likeliest_action" in mistakes:
        policy = np.eye(R.shape[1])[policy.argmax(axis=1)]
    return under_policy(T, R, policy)


def _sweeps(T: np.ndarray, R: np.ndarray, count: int) -> list[np.ndarray]:
    """V after each sweep from 0, with two arrays and in place, until it is as good as converged."""
    found, V, in_place = [], np.zeros(len(R)), np.zeros(len(R))
    for _ in range(count):
        before, V = V, (R + T @ V).max(axis=1)
        for s in range(len(R)):
            in_place[s] = (R[s] + T[s] @ in_place).max()
        found += [V, in_place.copy()]
        if abs(V - before).max() < TOLERANCE / 10:
            break
    return found


_GAINS, _COSTS, _MIXED = range(1, 6), range(-5, 0), range(-5, 6)
_CHANCES = {1: [1.0], 2: [0.75, 0.25], 3: [0.5, 0.375, 0.125]}


def _problems_that_end(rng: random.Random, untied: Mistakes) -> Iterator[tuple[Table, float]]:
    """From small to large. Every policy ends the episode, though no state is absorbing.

    None has a tie under the mistakes `untied`: policy iteration might then never stop, and its mistake go unnamed.
    """
    sizes = [(1, 2, 1), (1, 2, 2), (1, 2, 3), (2, 2, 3), (4, 3, 3)]
    for size, gamma in zip(sizes, [0.9, 0.8, 0.9, 0.6, 0.7], strict=True):
        for rewards in (_GAINS, _COSTS if size[0] < 4 else _MIXED):
            P = _drawn(rng, *size, rewards, gamma)
            while size[2] > 1 and any(_least_lead(_action_values(P, gamma, [m])) < 1e-3 for m in untied):
                P = _drawn(rng, *size, rewards, gamma)
            if size[1] > 2:  # a true tie, which gives any solution the same number twice
                q = _action_values(P, gamma)[0]
                P[0][int(q.argmin())] = list(P[0][int(q.argmax())])
            yield P, gamma
    # Leave with 3, or walk on towards 10.5. That takes several improvements, and is worth it only near the end.
    # Both directions are tried, since the order of the states hides some mistakes.
    for path in ([0, 1, 2, 3, 4, 5], [5, 4, 3, 2, 1, 0]):
        P = {s: {0: [(1.0, s, 3.0, True)], 1: [(1.0, s, 10.5, True)]} for s in range(6)}
        for s, s_next in pairwise(path):
            P[s][1] = [(1.0, s_next, 0.0, False)]
        yield P, 0.7


def _drawn(
    rng: random.Random,
    n_states: int,
    n_actions: int,
    n_outcomes: int,
    rewards: range,
    gamma: float,
    ends: bool = True,
) -> Table:
    def outcomes() -> list[tuple[float, int, float, bool]]:
        listed = [
            (p, rng.randrange(n_states), float(rng.choice(rewards)), ends and i == n_outcomes - 1)
            for i, p in enumerate(_CHANCES[n_outcomes])
        ]
        return rng.sample(listed, n_outcomes)

    while True:
        P = {s: {a: outcomes() for a in range(n_actions)} for s in range(n_states)}
        # Between nearly equal actions, a right solution's rounding could decide whether it stops.
        if _least_lead(_action_values(P, gamma)) > 10 * TOLERANCE:
            return P


def _action_values(P: Table, gamma: float, mistakes: Mistakes = ()) -> np.ndarray:
    T, R = tables_of(P, gamma, mistakes)
    return R + T @ best_values(T, R)


def _least_lead(Q: np.ndarray) -> float:
    """By how much a state's best action beats its second best, at least."""
    return np.diff(np.sort(Q))[:, -1].min()
