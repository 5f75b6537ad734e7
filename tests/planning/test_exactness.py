"""A value is within its finite bound, or it is an error. The truth is a closed form or rational arithmetic."""

import threading
from fractions import Fraction

import gymnasium as gym
import numpy as np
import pytest
import scipy.sparse.linalg
from numpy.testing import assert_allclose, assert_array_equal

from rl_agents.planning import (
    ConvergenceError,
    UnboundedValueError,
    policy_evaluation,
    policy_iteration,
    reachable_states,
    solve,
    value_iteration,
)
from rl_agents.planning.solvers import linear, search
from rl_envs import MDP
from tests.planning.test_random_mdps import distance, exact_evaluation, exact_optimum, random_mdp

every_planner = pytest.mark.parametrize("planner", [solve, policy_iteration, value_iteration])
LEFT = 3


def leaning_left(size, **options):
    env = gym.make("RLCourse/GridWorld-v0", size=size, slip=0, **options)
    return env, 0.025 + 0.9 * np.eye(4)[[LEFT] * size**2]


def test_a_policy_that_takes_1e157_steps_to_its_only_exit():
    env = gym.make(
        "RLCourse/GridWorld-v0", layout=["S" + "." * 98 + "+", *["." * 100] * 99], slip=0, step_reward=0
    )
    result = policy_evaluation(env, leaning_left(100)[1], 1)
    assert abs(result.start_value - 1) <= result.error_bound < 1e-5


def test_a_value_beyond_floats_is_refused():
    env = gym.make("RLCourse/GridWorld-v0", layout=["S" + "." * 250 + "+"], slip=0)
    policy = 0.025 + 0.9 * np.eye(4)[[LEFT] * 252]
    with pytest.raises(ConvergenceError, match="episodes last too long"):
        policy_evaluation(env, policy, 1)
    with pytest.raises(ConvergenceError, match="episodes last too long"):
        policy_iteration(env, 1, initial=policy)
    assert policy_evaluation(env, policy, 1, horizon=30_000).start_value == pytest.approx(-1200)


def rescaled(mdp, rng, kind):
    """The same links, with rewards or probabilities of wildly different sizes."""
    p, r, n = mdp.probability, mdp.reward, mdp.reward.size
    if kind == "rare":
        p = p * 10.0 ** -rng.choice([0, 0, 5, 12, 30], n)
        p = p / np.add.reduceat(p, mdp.offsets[:-1]).repeat(np.diff(mdp.offsets))
    r = {
        "huge": r * 1e120,
        "tiny": r * 1e-305,
        "penalties": np.where(rng.random(n) < 0.15, -1e12, r),
        "mixed": r * 10.0 ** rng.integers(-12, 12, n),
        "near ties": np.sign(r) + 1e-13 * rng.normal(size=n),
    }.get(kind, r)
    return MDP(
        mdp.n_states, mdp.n_actions, mdp.offsets, p, mdp.next_state, r, mdp.terminated, legal=mdp.legal
    )


KINDS = ["huge", "tiny", "penalties", "mixed", "near ties", "rare"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("gamma", [0.9, 1 - 1e-7, 1 - 1e-9, 1])
def test_any_policy_s_bound_holds(kind, gamma):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        mdp = rescaled(random_mdp(seed), rng, kind)
        policy = (rng.random(mdp.legal.shape) * mdp.legal).argmax(axis=1)
        try:
            result = policy_evaluation(mdp, policy, gamma)
        except UnboundedValueError:
            assert gamma == 1
            continue
        assert distance(result.V, exact_evaluation(mdp, gamma, policy)) <= result.error_bound < np.inf


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("gamma", [0.9, 1 - 1e-7])
def test_the_optimum_s_bound_holds(kind, gamma):
    for seed in range(15):
        mdp = rescaled(random_mdp(seed), np.random.default_rng(seed), kind)
        iterated = policy_iteration(mdp, gamma)
        V, _ = exact_optimum(mdp, gamma, iterated.policy)
        tol = 1e-4 * float(max(map(abs, V))) + 1e-3
        for result in iterated, solve(mdp, gamma, tol=tol), value_iteration(mdp, gamma, max_iterations=300):
            assert distance(result.V, V) <= result.error_bound < np.inf


def test_policy_iteration_has_a_finite_bound_on_huge_undiscounted_values(build):
    result = policy_iteration(build([[[(0.9, 0, -1e12), (0.1, None, -1e12)]]]), 1)
    assert abs(Fraction(result.V[0]) + 10**12 * (Fraction(0.9) / Fraction(0.1) + 1)) <= result.error_bound < 1


@every_planner
@pytest.mark.parametrize("penalty", [1e9, 1e18])
@pytest.mark.parametrize("gamma", [0.9, 1])
def test_a_penalty_in_place_of_an_illegal_action(planner, penalty, gamma, build):
    mdp = build([[[(1, None, 1)], [(1, 1, 0)]], [[(1, None, 2)], [(1, 1, -penalty)]]])
    result = planner(mdp, gamma)
    assert_allclose(result.V, [2 * gamma, 2], atol=1e-6)
    assert result.error_bound <= 1e-6
    assert_array_equal(result.optimal_actions, [[False, True], [True, False]])
    assert solve(mdp, gamma, horizon=5).V[1] == 2
    assert policy_evaluation(mdp, [1, 0], gamma).error_bound < 1e-12


def test_sweeps_cope_with_a_state_in_which_every_action_has_the_penalty(build):
    mdp = build([[[(1, 0, 1)], [(1, 1, 0)]], [[(1, None, -1e8)]] * 2])
    assert_allclose(value_iteration(mdp, 0.9).V, [10, -1e8], atol=1e-6, rtol=0)


def test_sweeps_refuse_at_once_what_they_could_never_prove(build):
    with pytest.raises(ConvergenceError, match="Raise tol"):
        value_iteration(build([[[(1, 0, 1e6 / 3)]]]), 1 - 1e-9)


def test_value_iteration_s_policy_is_greedy_for_its_own_values(build):
    # The second action is better by 0.01, which sweeps this rough do not find out.
    mdp = build([[[(1, None, 1)], [(1, 1, 0)]], [[(0.5, 1, 0), (0.5, None, 1.01)]] * 2])
    result = value_iteration(mdp, 1, tol=0.2)
    assert result.Q[0, 0] > result.Q[0, 1]
    assert (result.policy[0], solve(mdp, 1).policy[0]) == (0, 1)


def test_value_iteration_collects_before_it_rests(build):
    result = value_iteration(build([[[(1, 0, 0)], [(1, 1, 1)]], [[(1, 1, 0)]] * 2]), 1)
    assert result.policy[0] == 1


def test_a_cycle_s_sign_is_right_when_tours_are_very_long(build):
    # The walk leans towards state 0, which pays. The far end's prize comes once in 1e19 steps.
    rows = [
        [(0.9, max(s - 1, 0), r), (0.1, min(s + 1, 20), r)] for s, r in enumerate([-1] + [0] * 19 + [1e18])
    ]
    mirrored = [[(p, 20 - t, r) for p, t, r in row] for row in rows[::-1]]
    for table in rows, mirrored:
        assert (
            policy_evaluation(build([[row] for row in table]), [0] * 21, 1, unbounded="inf").V[0] == -np.inf
        )


def test_solve_gives_up_when_values_only_creep(monkeypatch):
    row, column, action, slip = np.ix_(range(50), range(100), range(4), [0, 1, 3])
    down, right = np.moveaxis(np.array([(-1, 0), (0, 1), (1, 0), (0, -1)])[(action + slip) % 4], -1, 0)
    torus = ((row + down) % 50 * 100 + (column + right) % 100).ravel()
    reward = 1e6 * np.random.default_rng(0).normal(size=20_000).repeat(3)
    mdp = MDP(5000, 4, np.arange(20_001) * 3, np.tile([0.8, 0.1, 0.1], 20_000), torus, reward, torus < 0)
    allowance = iter(range(300))

    def counted(*arguments):
        assert next(allowance, None) is not None
        return linear.chain_values(*arguments)

    monkeypatch.setattr(search, "chain_values", counted)
    with pytest.raises(ConvergenceError, match="Raise tol"):
        solve(mdp, 1 - 1e-9)


def test_lu_factors_die_on_the_thread_that_made_them(monkeypatch):
    # SciPy keeps its allocations by thread, and leaks those that another thread frees.
    threads, splu = [], scipy.sparse.linalg.splu

    class Factors:
        def __init__(self, *arguments, **options):
            self.solve = splu(*arguments, **options).solve
            threads.append(threading.get_ident())

        def __del__(self):
            threads.append(threading.get_ident())

    monkeypatch.setattr(scipy.sparse.linalg, "splu", Factors)
    monkeypatch.setattr(linear, "_eliminate", lambda *_: None)
    monkeypatch.setattr(linear, "bicgstab", lambda *arguments: (0 * arguments[-2], False))
    policy_evaluation(gym.make("RLCourse/GridWorld-v0", size=20), np.full((400, 4), 0.25), 0.99)
    made, freed = threads
    assert made == freed


@pytest.mark.parametrize("form", [lambda env: env.spec.id, lambda env: env.unwrapped.P, MDP.from_env])
def test_every_planner_takes_every_form(form):
    model = form(gym.make("FrozenLake-v1"))
    for planner in solve, value_iteration, policy_iteration:
        best = planner(model, 0.99)
        assert best.V[0] == pytest.approx(0.542026, abs=2e-6)
    assert policy_evaluation(model, best.policy, 0.99).V[0] == pytest.approx(0.542026, abs=1e-6)
    assert reachable_states(model).sum() == 11
