"""Batch updating, LSTD, TDC and emphatic TD: updates by hand, and the fixed points that theory gives."""

import io

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.env_util import make_vec_env

from rl_agents import (
    LSTD,
    TD,
    TDC,
    BatchMonteCarlo,
    BatchTD,
    DivergenceError,
    EmphaticTD,
    Exponential,
    OneHot,
    Polynomial,
    StepRecorder,
    TileCoding,
)
from rl_agents.planning import policy_evaluation
from rl_envs import MDP, MDPEnv
from tests.agents.support import CHAIN, FOOTBALL, GRID, one_state_env

WALK, CLIFF = "RLCourse/RandomWalk-v0", "RLCourse/Cliff-v0"
ALL = [BatchTD, BatchMonteCarlo, LSTD, TDC, EmphaticTD]


def w_and_2w(cls, gamma, rate=None, **settings):
    """Two states worth w and 2w. Action a leads to state a, leaving 0 pays 1, and ρ is 2 for action 1, else 0."""
    mdp = MDP.from_arrays(np.array([np.eye(2)] * 2), np.array([[1.0, 1], [0, 0]]))
    settings |= {"target_policy": [1, 1], "behaviour_policy": np.full((2, 2), 0.5), "seed": 0}
    features = {"features": lambda s: [s + 1]}
    return cls(
        "LinearPolicy", MDPEnv(mdp, max_episode_steps=-1), rate, gamma, policy_kwargs=features, **settings
    )


def present(agent, states, rewards, terminated=True):
    for t, reward in enumerate(rewards, start=1):
        last = t == len(rewards)
        agent.update(states[t - 1], 0, reward, states[t], last and terminated, last and not terminated)


@pytest.mark.parametrize(("cls", "value_of_a"), [(BatchTD, 0.75), (BatchMonteCarlo, 0)])
def test_you_are_the_predictor(cls, value_of_a):  # Sutton and Barto's Example 6.4
    agent, (A, B, unseen, end) = cls("TabularPolicy", CHAIN, gamma=1, initial_value=9), range(4)
    present(agent, [A, B, end], [0, 0])
    for reward in [1] * 6 + [0]:
        present(agent, [B, end], [reward])
    assert agent.v_table[[A, B, unseen]] == pytest.approx([value_of_a, 0.75, 9])


@pytest.mark.parametrize("gamma", [1, 0.8])
@pytest.mark.parametrize(("cls", "lam"), [(BatchTD, 0), (BatchTD, 0.6), (BatchMonteCarlo, 1)])
def test_a_batch_is_where_presenting_it_again_and_again_leads(cls, lam, gamma):
    episodes = [
        ([3, 2, 3, 3, 4, 6], [1, 0, 2, -1, 5], True),
        ([2, 3, 2], [4, 1], False),
        ([4, 1], [3], False),
    ]
    agent, V = cls("TabularPolicy", WALK, gamma=gamma, lam=lam, initial_value=2), np.full(7, 2.0)
    for episode in episodes:
        present(agent, *episode)
    for _ in range(2000):
        increments = np.zeros(7)
        for states, rewards, terminated in episodes:
            G = 0 if terminated else V[states[-1]]
            for s, r in zip(states[-2::-1], rewards[::-1], strict=True):
                G = r + gamma * G
                increments[s] += G - V[s]
                G = lam * G + (1 - lam) * V[s]
        V += 0.15 * increments
    assert agent.v_table == pytest.approx(V)


@pytest.mark.usefixtures("plain_loops")
def test_a_batch_holds_only_finished_episodes():
    agent = BatchTD("TabularPolicy", make_vec_env(CHAIN, 3), gamma=0.5)
    assert not agent.learn(27).v_table.any()
    agent.learn(30)  # begins new episodes
    assert agent.v_table[:10] == pytest.approx(0.5 ** np.arange(9, -1, -1))
    assert agent.batch.diagonal()[:10].tolist() == [3] * 10


def test_a_batch_without_an_end_is_worth_infinity_unless_nothing_is_paid():
    agent = BatchTD("TabularPolicy", WALK, gamma=1, initial_value=2)
    present(agent, [3, 2, 3], [0, 0], terminated=False)
    assert agent.v_table.tolist() == [2] * 7
    with pytest.raises(DivergenceError, match="never led to the end"):
        present(agent, [3, 2, 3], [-1, -1], terminated=False)
    present(agent, [3, 0], [0])
    assert agent.v_table[2:4] == pytest.approx([-2.5, -2])  # V2 = -1/2 + V3, and 3 V3 = -1 + 2 V2


def test_a_batch_may_wait_for_a_later_episode_to_find_the_end():
    def new():
        agent = BatchTD("TabularPolicy", gym.make(CLIFF, max_episode_steps=4), gamma=1, target_policy=policy)
        agent.compiled = False
        return agent

    def go_round(locals_, _):
        if locals_["self"].num_timesteps == 8:
            policy[[36, *range(24, 36)]] = [0] + [1] * 11 + [2]  # up, along the edge and down
            locals_["self"].set_env(gym.make(CLIFF))
        return True

    policy = np.full(48, 3)  # into the wall
    with pytest.raises(DivergenceError, match="more steps"):
        new().learn(8)
    assert new().learn(8 + 13, go_round).v_table[[36, 24]] == pytest.approx([-8 - 13, -12])


def test_an_agent_that_needs_a_table_names_those_that_do_not():
    with pytest.raises(ValueError, match=r"BatchTD keeps a table.*use TD or LSTD"):
        BatchTD("TabularPolicy", "CartPole-v1")


def test_lstd_by_hand():
    agent = w_and_2w(LSTD, 0.25, regularization=1)
    assert agent.update(0, 1, 3, 1, False) == 3
    assert agent.weights == pytest.approx([2 * 3 / (1 + 2 * (1 - 0.25 * 2))])


@pytest.mark.parametrize("features", [OneHot(), TileCoding(3, 2), Polynomial(2)], ids=repr)
def test_lstd_solves_its_equations_after_each_step(features):
    pi, b = np.tile([0.4, 0.3, 0.2, 0.1], (7, 1)), np.full((7, 4), 0.25)
    settings = {"target_policy": pi, "behaviour_policy": b, "policy_kwargs": {"features": features}}
    agent, rng = LSTD("LinearPolicy", FOOTBALL, gamma=0.9, lam=0.7, **settings), np.random.default_rng(0)
    X = []
    for unit in np.eye(len(agent.weights)):
        agent.weights[:] = unit
        X.append(agent.v_table.copy())
    X, w = np.transpose(X), agent.weights
    A, total, z, s = 0.01 * np.eye(len(w)), 0.01 * w, 0, 3
    for t in range(30):
        a, r, s_next, ends, is_cut = rng.integers(4), rng.normal(), rng.integers(7), t == 10, t == 20
        agent.update(s, a, r, s_next, ends, is_cut)
        z = pi[s, a] / b[s, a] * (0.9 * 0.7 * z + X[s])
        A, total = A + np.outer(z, X[s] - 0.9 * (not ends) * X[s_next]), total + z * r
        assert agent.weights == pytest.approx(np.linalg.solve(A, total), abs=1e-8)
        z, s = z * (not (ends or is_cut)), s_next


def test_lstd_says_when_its_matrix_is_singular():
    with pytest.raises(DivergenceError, match="no inverse"):
        w_and_2w(LSTD, 1, regularization=2).update(0, 1, 1, 1, False)


def test_lstd_keeps_the_regularization_that_it_began_with():
    LSTD("TabularPolicy", WALK, regularization=2).save(file := io.BytesIO())
    with pytest.raises(ValueError, match=r"began with regularization=2\.0"):
        LSTD.load(file, WALK, regularization=3).learn(1)


def test_tdc_by_hand():
    agent = w_and_2w(TDC, 0.5, 0.1, secondary_learning_rate=0.25)
    assert agent.update(0, 1, 3, 1, False) == 3
    assert (agent.weights[0], agent.u[0]) == pytest.approx((0.6, 1.5))
    assert agent.update(1, 1, 0, 1, False) == pytest.approx(-0.6)
    w, u = 0.6 + 0.2 * (-0.6 * 2 - 0.5 * 2 * 3), 1.5 + 0.5 * (-0.6 - 3) * 2
    assert (agent.weights[0], agent.u[0]) == pytest.approx((w, u))
    agent.update(1, 0, 5, 0, False)  # ρ = 0
    assert (agent.weights[0], agent.u[0]) == pytest.approx((w, u))


def test_emphatic_td_by_hand():
    agent = w_and_2w(EmphaticTD, 0.25, 0.1)
    agent.interest[1] = 3
    agent.update(0, 1, 1, 1, False)
    assert agent.weights == pytest.approx([0.2])
    delta = agent.update(1, 1, 0, 1, False, truncated=True)
    assert delta == pytest.approx(-0.3)
    assert agent.weights == pytest.approx([w := 0.2 + 0.1 * (0.25 * 2 * 1 + 3) * 2 * delta * 2])
    delta = agent.update(0, 1, 1, 1, False)  # a new episode inherits no emphasis
    assert agent.weights == pytest.approx([w + 0.1 * 2 * delta])
    agent.interest[0] = -1
    with pytest.raises(ValueError, match="interest must not be negative"):
        agent.update(0, 1, 1, 1, False)


@pytest.mark.parametrize(("rate", "step"), [(None, 1), (0.05, 2 * 0.05 * 1000)])
def test_only_a_default_step_is_kept_from_overshooting(rate, step):
    policies = {"target_policy": [0] * 7, "behaviour_policy": np.tile([0.5, 0.5, 0, 0], (7, 1))}
    agent = EmphaticTD("TabularPolicy", FOOTBALL, rate, **policies)
    agent.interest[4] = 1000
    agent.update(4, 0, 7, 6, True)
    assert agent.v_table[4] == pytest.approx(7 * step)


@pytest.mark.slow
def test_off_policy_fixed_points():
    # Each state has half the steps. So b = 1/2, and A = [(1 - 2γ) + 2 (2 - 2γ)] / 2, which is -0.2 at γ = 0.9.
    with pytest.raises(DivergenceError):
        w_and_2w(TD, 0.9, 0.01).learn(10**6)
    assert w_and_2w(LSTD, 0.9).learn(10**6).weights == pytest.approx([-2.5], abs=0.05)
    tdc = w_and_2w(TDC, 0.9, Exponential(1e-3, 1e-5), secondary_learning_rate=0.001)
    assert tdc.learn(10**7).weights == pytest.approx([-2.5], abs=0.05)
    # At γ = 1/2, TD's is 1/2. Emphasis weighs the states by 1/2 and 3/2, which makes A three times as large.
    emphatic = w_and_2w(EmphaticTD, 0.5, Exponential(1e-3, 1e-5))
    assert emphatic.learn(10**6).weights == pytest.approx([1 / 6], abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("cls", ALL)
def test_the_defaults_learn_a_policy_with_illegal_actions(cls):
    env = gym.make("RLCourse/Gambler-v0", goal=6)
    legal = env.unwrapped.mdp.legal
    exact = policy_evaluation(env, legal / legal.sum(axis=1, keepdims=True), 0.9).V
    agent = cls("TabularPolicy", env, gamma=0.9, seed=0).learn(50_000)
    assert agent.v_table == pytest.approx(exact, abs=0.15 if cls is EmphaticTD else 0.02)


@pytest.mark.parametrize("behaviour", [None, np.tile([0.35, 0.15, 0.25, 0.25], (12, 1))])
def test_on_a_table_tdc_keeps_up_with_td(behaviour):
    exact = policy_evaluation(GRID, np.full((12, 4), 0.25), 0.99).V
    agent = TDC("TabularPolicy", GRID, behaviour_policy=behaviour, seed=0)
    assert agent.learn(300_000).v_table == pytest.approx(exact, abs=0.1)


@pytest.mark.parametrize("cls", ALL)
def test_a_time_limit_bootstraps(cls):
    rates = {"learning_rate": 0.1, "secondary_learning_rate": 0.1} if cls is TDC else {}
    agent = cls("TabularPolicy", one_state_env(), gamma=0.9, **rates).learn(100_000)
    assert agent.v_table[0] == pytest.approx(10, abs=1e-3)


@pytest.mark.parametrize("cls", ALL)
@pytest.mark.usefixtures("plain_loops")
def test_a_recorder_sees_each_step_and_changes_nothing(cls):
    plain, recorder = cls("TabularPolicy", WALK, seed=0), StepRecorder(limit=None)
    recorded = cls("TabularPolicy", WALK, seed=0).learn(60, recorder)
    assert np.array_equal(recorded.weights, plain.learn(60).weights)
    assert len(recorder.steps) == recorded.visits.sum() == 60


@pytest.mark.parametrize(
    ("cls", "settings", "message"),
    [
        (LSTD, {"learning_rate": 0.1}, "takes no learning_rate"),
        (LSTD, {"regularization": 0}, "regularization"),
        (LSTD, {"lam": 0.5, "traces": "replacing"}, "traces"),
        (LSTD, {"policy_kwargs": {"features": TileCoding(1, 3000)}}, "at most 2,048"),
        (BatchTD, {"n_steps": 2}, "takes no n_steps"),
        (BatchTD, {"behaviour_policy": [0] * 7}, "takes no behaviour_policy: it learns only from its own"),
        (BatchMonteCarlo, {"lam": 0.5}, "takes no lam"),
        (TDC, {"lam": 0.5}, "takes no lam"),
        (TDC, {"secondary_learning_rate": -1}, "secondary_learning_rate"),
        (EmphaticTD, {"lam": 0.5}, "takes no lam"),
    ],
)
def test_refusals(cls, settings, message):
    with pytest.raises(ValueError, match=message):
        cls([*cls.policy_aliases][-1], WALK, **settings)
