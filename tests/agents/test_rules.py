"""Each update against numbers worked out by hand."""

from contextlib import nullcontext

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.env_util import make_vec_env

from rl_agents import (
    SARSA,
    TD,
    DivergenceError,
    DoubleQLearning,
    DynaQ,
    ExpectedSARSA,
    Linear,
    MonteCarlo,
    OnlineAgent,
    PerVisit,
    QLearning,
    lambda_return,
)
from rl_agents.naming.agents import our_agents
from tests.agents.support import CHAIN, FOOTBALL, LEFT, RIGHT, STAY, UP, one_state_env


def on_football(cls, learning_rate=1.0, gamma=0.9, **settings):
    return cls("TabularPolicy", FOOTBALL, learning_rate, gamma, seed=0, **settings)


def test_the_football_trace_writes_0_then_3_then_2_point_7():
    agent = on_football(QLearning)
    deltas = [
        agent.update(3, RIGHT, 0, 4, False),
        agent.update(4, UP, 3, 5, True),
        agent.update(3, RIGHT, 0, 4, False),
    ]
    assert deltas == pytest.approx([0, 3, 2.7])
    expected = np.zeros((7, 4))
    expected[3, RIGHT], expected[4, UP] = 2.7, 3
    np.testing.assert_allclose(agent.q_table, expected)


@pytest.mark.parametrize(
    ("cls", "settings", "bootstrap"),
    [
        (QLearning, {}, 8),
        (SARSA, {}, 2),
        (ExpectedSARSA, {"epsilon": 0.2}, 0.8 * 8 + 0.2 * (8 + 2 + 8 - 2) / 4),
        (ExpectedSARSA, {"beta": np.log(2) / 2}, (2 * 16 * 8 + 2 * 2 - 0.5 * 2) / (2 * 16 + 2 + 0.5)),
    ],
)
@pytest.mark.parametrize(
    ("terminated", "truncated"), [(False, False), (False, True), (True, False), (True, True)]
)
def test_one_step_targets(cls, settings, bootstrap, terminated, truncated):
    agent = on_football(cls, 0.5, **settings)
    agent.q_table[4], agent.q_table[3, RIGHT] = [8, 2, 8, -2], 3
    delta = 1 + (0 if terminated else 0.9 * bootstrap) - 3
    assert agent.update(3, RIGHT, 1, 4, terminated, truncated, next_action=LEFT) == pytest.approx(delta)
    assert agent.q_table[3, RIGHT] == pytest.approx(3 + 0.5 * delta)


def test_double_q_lets_one_table_choose_and_the_other_judge():
    outcomes = set()
    agent = on_football(DoubleQLearning)
    for _ in range(30):
        agent.q_tables[:] = 0
        agent.q_tables[:, 4] = [[5, 1, 0, 0], [2, 9, 0, 0]]
        agent.update(3, RIGHT, 0, 4, False)
        outcomes.add(tuple(agent.q_tables[:, 3, RIGHT].round(9)))
    assert outcomes == {(0.9 * 2, 0), (0, 0.9 * 1)}
    assert agent.q_table[4].tolist() == [3.5, 5, 0, 0]


@pytest.mark.parametrize(
    ("omega", "expected"), [(1, (4 + 8 + 3) / 3), (0.5, 4 + 4 / 2**0.5 - (1 + 4 / 2**0.5) / 3**0.5)]
)
def test_per_visit_rates_count_each_pair_on_its_own(omega, expected):
    agent = on_football(QLearning, PerVisit(omega), initial_value=50)
    for reward in 4, 8, 3:
        agent.update(4, RIGHT, reward, 6, True)
        agent.update(4, UP, 3, 5, True)
    assert agent.q_table[4].tolist() == pytest.approx([expected, 50, 3, 50])


def rounds_to_propagate(gamma, eta, lam):
    agent, truth = TD("TabularPolicy", CHAIN, eta, gamma, lam=lam), gamma ** np.arange(9.0, -1, -1)
    for rounds in range(1, 100):
        agent.learn(1000, max_episodes=1)
        if (abs(agent.v_table[:10] - truth) <= 0.1 * truth).all():
            return rounds


@pytest.mark.parametrize(
    ("gamma", "eta", "lam", "rounds"),
    [(0.9, 1, 0, 10), (0.9, 0.5, 0, 26), (1, 1, 1, 1), (1, 1, 0.9, 3), (1, 1, 0.5, 7), (1, 1, 0, 10)],
)
def test_rounds_until_the_chain_is_within_ten_percent(gamma, eta, lam, rounds):
    assert rounds_to_propagate(gamma, eta, lam) == rounds


def test_n_step_td_adds_the_bootstrap_once():
    agent = TD("TabularPolicy", CHAIN, 1.0, 0.5, n_steps=3, initial_value=16)
    deltas = [agent.update(s, 0, r, s + 1, False) for s, r in enumerate([1, 2, 4])]
    assert deltas == [0, 0, (1 + 0.5 * 2 + 0.25 * 4 + 0.125 * 16) - 16]
    agent.update(3, 0, 8, 4, False, truncated=True)
    assert agent.v_table[:5].tolist() == [5, 2 + 2 + 2 + 2, 4 + 4 + 4, 8 + 8, 16]


def test_lambda_return_weighs_n_step_returns():
    one, two, three = 1 + 0.5 * 10, 1 + 0.5 * 2 + 0.25 * 20, 1 + 0.5 * 2 + 0.25 * 4
    assert lambda_return([1, 2, 4], [10, 20, 99], 0.5, 0.2)[0] == pytest.approx(
        0.8 * one + 0.16 * two + 0.04 * three
    )
    assert lambda_return([1, 2, 4], [10, 20, 30], 0.5, 0, terminated=False).tolist() == [6, 12, 19]
    with pytest.raises(ValueError, match="one reward and one next value"):
        lambda_return([1, 2], [0, 0, 0], 1, 1)


@pytest.mark.parametrize("lam", [0.3, 0.9, 1.0])
@pytest.mark.parametrize("terminated", [True, False])
def test_offline_traces_equal_the_forward_view(lam, terminated):
    rng = np.random.default_rng(0)
    states, rewards, values = rng.integers(5, size=21), rng.normal(size=20), rng.normal(size=11)
    agent, backward = TD("TabularPolicy", CHAIN, 0.1, 0.9, lam=lam), np.zeros(11)
    for t, reward in enumerate(rewards):
        agent.v_table[:] = values  # offline: each step sees the old values
        agent.update(states[t], 0, reward, states[t + 1], terminated and t == 19, truncated=t == 19)
        backward += agent.v_table - values
    errors = lambda_return(rewards, values[states[1:]], 0.9, lam, terminated) - values[states[:-1]]
    np.testing.assert_allclose(backward, 0.1 * np.bincount(states[:-1], errors, 11), atol=1e-9)


@pytest.mark.parametrize(("traces", "trace"), [("accumulating", 0.45**2 + 0.45), ("replacing", 0.45)])
def test_a_second_visit_adds_to_a_trace_or_replaces_it(traces, trace):
    agent = on_football(SARSA, lam=0.5, traces=traces)
    agent.update(4, STAY, 0, 4, False, next_action=STAY)
    agent.update(4, STAY, 0, 4, False, next_action=RIGHT)
    agent.update(4, RIGHT, 7, 6, True)
    assert agent.q_table[4].tolist() == pytest.approx([7, 0, 0, 7 * trace])
    agent.update(1, LEFT, -2, 0, True)
    assert agent.q_table[4, RIGHT] == 7, "traces end with their episode"


@pytest.mark.parametrize("lookahead", [{"lam": 1.0}, {"n_steps": 3}])
@pytest.mark.parametrize(("last_action", "credit"), [(RIGHT, 7), (UP, 1)])
def test_q_learning_passes_credit_back_through_greedy_actions_only(lookahead, last_action, credit):
    agent = on_football(QLearning, gamma=1, **lookahead)
    agent.q_table[4, RIGHT] = agent.q_table[3, LEFT] = (
        1  # so the first action explores, and that cuts nothing
    )
    agent.update(3, RIGHT, 0, 4, False, next_action=last_action)
    agent.update(4, last_action, 7, 6, True)
    assert agent.q_table[3, RIGHT] == credit
    assert agent.q_table[4, last_action] == 7


def test_faded_traces_are_dropped():
    agent = TD("TabularPolicy", gym.make(CHAIN, length=100_000), gamma=1, lam=0.5).learn(50_000)
    assert np.count_nonzero(agent.eligibility) == 34  # 0.5³³ > 1e-10 > 0.5³⁴


def test_long_traces_and_episodes_outgrow_their_buffers():
    env = gym.make(CHAIN, length=70_000)
    returns = MonteCarlo("TabularPolicy", env, gamma=0.9999).learn(70_000).v_table
    np.testing.assert_allclose(returns[:-1], 0.9999 ** np.arange(69_999, -1, -1))
    envs = make_vec_env(CHAIN, 64, env_kwargs={"length": 1000})
    np.testing.assert_allclose(TD("TabularPolicy", envs, 1.0, 1, lam=1).learn(64_000).v_table[:-1], 1)


@pytest.mark.parametrize(("first_visit", "value"), [(True, (3 + 5) / 2), (False, (3 + 2 + 5) / 3)])
def test_monte_carlo_averages_first_or_all_visits(first_visit, value):
    agent = on_football(MonteCarlo, PerVisit(1), gamma=1, first_visit=first_visit, target_policy=[STAY] * 7)
    agent.update(3, STAY, 1, 3, False)
    agent.update(3, STAY, 2, 6, True)
    agent.update(3, STAY, 5, 6, True)
    assert agent.v_table[3] == pytest.approx(value)


@pytest.mark.parametrize(
    ("settings", "bootstrap"), [({}, 0.8 * 8 + 0.2 * 2), ({"importance_sampling": "weighted"}, 8)]
)
def test_monte_carlo_values_what_a_time_limit_cut_off_by_the_policy_that_it_learns(settings, bootstrap):
    agent = on_football(MonteCarlo, epsilon=0.2, **settings)
    agent.q_table[4] = 8, 2, 0, -2
    agent.update(3, RIGHT, 1, 4, False, truncated=True)
    assert agent.q_table[3, RIGHT] == pytest.approx(1 + 0.9 * bootstrap)


def test_dyna_replays_what_it_has_seen():
    agent = on_football(DynaQ, planning_steps=100)
    for state in 1, 2, 3:
        agent.update(state, RIGHT, 0, state + 1, False)
    agent.update(4, RIGHT, 7, 6, True)
    assert agent.q_table[1:5, RIGHT].tolist() == pytest.approx([5.103, 5.67, 6.3, 7])


def test_dyna_s_model_remembers_how_often_each_outcome_came():
    agent = on_football(DynaQ, PerVisit(1), planning_steps=0)
    for reward, state in (8, 6), (8, 6), (8, 6), (0, 5):
        agent.update(4, RIGHT, reward, state, True)
    agent.planning_steps = 4000
    agent.update(4, RIGHT, 8, 6, True)
    assert agent.q_table[4, RIGHT] == pytest.approx(6.4, abs=4 * 3.2 / 4000**0.5)


@pytest.mark.parametrize(
    ("cls", "settings"),
    [
        *[(cls, {}) for cls in (TD, MonteCarlo, SARSA, ExpectedSARSA, QLearning, DoubleQLearning, DynaQ)],
        (MonteCarlo, {"target_policy": [0]}),
        (TD, {"lam": 0.8}),
        (SARSA, {"n_steps": 4}),
        (QLearning, {"lam": 0.9}),
    ],
)
def test_truncation_bootstraps(cls, settings):
    agent = cls("TabularPolicy", one_state_env(), gamma=0.9, seed=0, **settings).learn(200_000)
    assert agent.v_table[0] == pytest.approx(10, abs=0.01)


def test_overflow_is_an_error_and_leaves_a_finite_table():
    agent = on_football(QLearning, learning_rate=Linear(50, 40))
    with pytest.raises(DivergenceError, match=r"overflowed.*learning rate"):
        agent.learn(100_000)
    assert np.isfinite(agent.q_table).all()
    with pytest.raises(DivergenceError, match="learning rate 10, each step"):
        on_football(QLearning, learning_rate=10).learn(1)


def test_a_table_may_be_assigned_and_its_initial_value_may_not():
    control, prediction = on_football(QLearning), on_football(TD)
    control.q_table, prediction.v_table = [1, 2, 3, 4], np.arange(7)
    assert control.update(3, RIGHT, 0, 4, False) == pytest.approx(0.9 * 4 - 1)
    assert prediction.update(3, RIGHT, 0, 4, False) == pytest.approx(0.9 * 4 - 3)
    with pytest.raises(ValueError, match="write to q_table"):
        control.initial_value = 5


@pytest.mark.parametrize("ending", [(UP,), (LEFT,), ("left",), (0.9,), (False, LEFT)])
def test_a_next_action_is_not_taken_for_an_ending(ending):
    with pytest.raises(TypeError, match=r"must be True or False.*next_action="):
        on_football(SARSA).update(3, RIGHT, 0, 4, *ending)


def test_an_ending_may_be_0_or_1_where_no_next_action_is_needed():
    assert on_football(QLearning, initial_value=5).update(4, RIGHT, 7, 6, np.float32(1), 0) == 7 - 5
    with pytest.raises(TypeError, match="must be True or False"):
        on_football(QLearning).update(3, RIGHT, 0, 4, 0.9)


def test_a_subclass_may_keep_a_setting_that_it_passes_on():
    class Own(QLearning):
        def __init__(self, *args, policy_kwargs=None, **kwargs):
            self.policy_kwargs = policy_kwargs
            super().__init__(*args, policy_kwargs=policy_kwargs, **kwargs)

    assert on_football(Own).policy_kwargs == {}


def test_a_file_opens_with_traces_that_its_rule_does_not_keep(tmp_path):
    class Own(QLearning):
        rule = staticmethod(lambda Q, s, a, r, lam: Q.move_toward(s, a, r, lam))

    agent = on_football(Own, lam=0.5)
    agent.update(4, RIGHT, 7, 6, True)
    agent.traces = "replacing"  # which 0.4.0 took, and ignored
    agent.save(tmp_path / "model")
    agent = Own.load(tmp_path / "model", FOOTBALL)
    assert agent.q_table[4, RIGHT] == 3.5
    with pytest.raises(ValueError, match="keeps no traces"):
        agent.learn(1)


def test_a_sweep_over_lam_may_keep_its_kind_of_traces():
    agent = on_football(SARSA, lam=0.0, traces="replacing")
    assert agent.update(4, RIGHT, 7, 6, True) == 7


@pytest.mark.parametrize("name", [name for name, cls in our_agents().items() if issubclass(cls, OnlineAgent)])
def test_a_class_lists_just_the_settings_that_it_refuses(name):
    cls, tried = our_agents()[name], {"n_steps": 2, "exploring_starts": True}
    tried |= dict.fromkeys(["learning_rate", "gamma", "epsilon", "beta", "initial_value", "lam"], 0.5)
    tried["behaviour_policy"] = np.full((7, 4), 0.25)
    for setting, value in tried.items():
        is_listed = setting in cls.refused_settings()
        with pytest.raises(ValueError, match=f"{name} takes no {setting}") if is_listed else nullcontext():
            cls("TabularPolicy", FOOTBALL, **{setting: value})


@pytest.mark.parametrize(
    ("cls", "settings", "message"),
    [
        (SARSA, {"n_steps": 3, "lam": 0.5}, "n_steps and lam"),
        (QLearning, {"epsilon": 0.1, "beta": 2}, "epsilon .* and beta"),
        (QLearning, {"epsilon": 1.5}, "epsilon must be .* from 0 to 1"),
        (QLearning, {"epsilon": Linear(2, 0)}, "epsilon must be"),
        (QLearning, {"epsilon": PerVisit()}, "epsilon cannot be PerVisit"),
        (QLearning, {"gamma": float("nan")}, "gamma"),
        (QLearning, {"learning_rate": -1}, "learning_rate"),
        (QLearning, {"n_steps": 2.5}, "n_steps must be a whole number"),
        (QLearning, {"traces": "fading"}, "'accumulating', 'replacing'"),
        (SARSA, {"traces": "replacing"}, "traces come with lam"),
        (MonteCarlo, {"target_policy": [0] * 7, "epsilon": 0.1}, "takes no epsilon"),
        (TD, {"target_policy": [0, 1]}, "7 actions"),
        (TD, {"target_policy": [9] * 7}, "no action"),
        (TD, {"target_policy": np.full((7, 4), 0.2)}, "row 0"),
        (TD, {"epsilon": 0.1}, "TD takes no epsilon"),
        (MonteCarlo, {"lam": 0.5}, "MonteCarlo takes no lam"),
        (DoubleQLearning, {"n_steps": 2}, "takes no n_steps"),
        (DynaQ, {"lam": 0.5}, "takes no lam"),
    ],
)
def test_senseless_settings_are_refused_by_name(cls, settings, message):
    with pytest.raises(ValueError, match=message):
        on_football(cls, **settings)


@pytest.mark.parametrize(
    ("transition", "message"),
    [
        ((7, RIGHT, 0, 4, False), "7.* is outside"),
        ((-1, RIGHT, 0, 4, False), "-1.* is outside"),
        ((3, 4, 0, 4, False), "4.* is outside"),
        ((3, RIGHT, float("nan"), 4, False), "reward"),
        (([3, 4], RIGHT, 0, 4, False), "not a batch"),
        ((3, RIGHT, 0, 4, False), "needs next_action"),
    ],
)
def test_update_checks_its_transition(transition, message):
    with pytest.raises(ValueError, match=message):
        on_football(SARSA).update(*transition)


def test_updates_by_hand_do_not_continue_an_episode_from_learn():
    agent = TD("TabularPolicy", CHAIN, 1.0, 1, lam=1).learn(5)
    agent.update(9, 0, 1, 10, True)
    assert agent.v_table.tolist() == [0] * 9 + [1, 0]
