"""Generated arguments get the answer of a brute-force oracle, or an error that names the argument."""

import itertools
from decimal import Decimal
from fractions import Fraction

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rl_agents import grade
from rl_agents.planning import policy_evaluation, policy_iteration, reachable_states, solve, value_iteration
from rl_envs import MDP

S, A = 3, 2
# Every step may end the episode, so that all policies have finite values.
T = np.array([[[0.5, 0.4, 0.1], [0, 0.7, 0.3]], [[0.8, 0, 0.2], [0.1, 0.3, 0.6]], [[0, 0, 1], [0, 0, 1]]])
R = np.array([[1.0, -0.5], [0.25, 2.0], [0, 0]])
MODEL = MDP.from_arrays(T, R, initial=0, terminal=[2], action_names=["wait", "go"])

NONSENSE = [
    *("", "0.5", b"1", 1j, np.nan, np.inf, -np.inf, -1, -(10**400), 10**400, Decimal("NaN"), object(), print),
    *(
        [],
        [[]],
        [0.5],
        [1, 2],
        [None] * 3,
        ["a"] * 3,
        [[1], [1, 0], [1]],
        [1j] * 3,
        [np.nan] * 3,
        [1e300] * 3,
    ),
    *({}, {0, 1, 2}, np.zeros((3, 2, 1)), np.zeros((2, 3)), np.full((3, 2), np.nan), np.full((3, 2), np.inf)),
    np.array([2**63, 0, 0], np.uint64),
]
POLICIES = [
    *([0, 1, 0], (1, 1, 0), ["go", "wait", "go"], [True, False, True], np.ones(6, np.uint8)[::2]),
    *(np.full((3, 2), 0.5, np.float16), np.eye(2, dtype=int)[[0, 1, 1]], np.asfortranarray([[0.3, 0.7]] * 3)),
]
COUNTS = [None, 1, 3, 7.0, np.int8(100), np.array(2)]
SENSIBLE = {
    "model": [MODEL],
    "gamma": [0.9, 0, 1, 5e-324, np.float32(0.5), Fraction(1, 3), np.array(0.5), 0.9999],
    "tol": [1e-3, 1e-9, 5, 1e300, np.float32(1e-4)],
    "horizon": [0, *COUNTS],
    "max_iterations": COUNTS,
    "sweep": ["synchronous", "asynchronous"],
    "policy": POLICIES,
    "values": [None, 0, -7.5, [3, 2, 1], np.ones(3, np.float32)],
}


def as_probabilities(policy):
    policy = np.asarray([MODEL.action_index(a) if isinstance(a, str) else a for a in policy], float)
    return policy if policy.ndim == 2 else np.eye(A)[policy.astype(int)]


def true_values(gamma, policy=None, horizon=None):
    moves = float(gamma) * T * [1, 1, 0]
    if horizon is not None:
        V = np.zeros(S)
        for _ in range(int(horizon)):
            Q = R + moves @ V
            V = Q.max(axis=1) if policy is None else (Q * as_probabilities(policy)).sum(axis=1)
        return V
    if policy is None:
        return np.max([true_values(gamma, each) for each in itertools.product(range(A), repeat=S)], axis=0)
    pi = as_probabilities(policy)
    return np.linalg.solve(np.eye(S) - np.einsum("sa,sat->st", pi, moves), (pi * R).sum(axis=1))


def check_planner(planner, **fixed):
    def check(arguments):
        result = planner(**arguments, **fixed)
        expected = true_values(arguments["gamma"], arguments.get("policy"), arguments.get("horizon"))
        assert abs(result.V - expected).max() <= result.error_bound + 1e-13
        assert not result.converged or result.error_bound <= arguments.get("tol", 1e-9)

    return check


def check_grade(arguments):
    gamma, policy = arguments["gamma"], arguments["model"]
    result = grade(**arguments)
    assert result.regret == pytest.approx(true_values(gamma)[0] - true_values(gamma, policy)[0], abs=1e-9)
    assert result.episode_return == pytest.approx(true_values(1, policy)[0])
    assert (result.regret > 0) == (result.wrong_states.size > 0) or float(gamma) < 1e-9


def check_reachable(arguments):
    assert reachable_states(**arguments).tolist() == [True, True, False]


SWEEPING = "model gamma tol sweep max_iterations initial=values"
CALLS = {
    "solve": (check_planner(solve), "model gamma tol horizon"),
    "value_iteration": (check_planner(value_iteration), SWEEPING),
    "policy_iteration": (check_planner(policy_iteration), "model gamma max_iterations initial=policy"),
    "direct": (check_planner(policy_evaluation), "model policy gamma horizon"),
    "iterative": (check_planner(policy_evaluation, method="iterative"), f"{SWEEPING} policy"),
    "grade": (check_grade, "model=policy env=model gamma tol"),
    "reachable_states": (check_reachable, "model policy"),
}


def kinds_of(call):
    return {word.split("=")[0]: word.split("=")[-1] for word in CALLS[call][1].split()}


@pytest.mark.parametrize("call", CALLS)
@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(data=st.data())
def test_sensible_arguments_get_the_right_answer(call, data):
    CALLS[call][0](
        {name: data.draw(st.sampled_from(SENSIBLE[kind])) for name, kind in kinds_of(call).items()}
    )


@pytest.mark.parametrize(("call", "name"), [(call, name) for call in CALLS for name in kinds_of(call)])
def test_nonsense_is_named_unless_it_has_an_answer(call, name):
    kinds = kinds_of(call)
    usual = {each: SENSIBLE[kind][0] for each, kind in kinds.items()}
    cause = {"policy": "policy|action", "model": r"(?i)environment|MDP|\bP\b|n_actions"}.get(
        kinds[name], name
    )
    for value in NONSENSE:
        try:
            CALLS[call][0](usual | {name: value})
        except (TypeError, ValueError, gym.error.Error) as error:
            with pytest.raises(type(error), match=cause):
                raise
