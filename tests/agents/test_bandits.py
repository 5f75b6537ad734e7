"""The bandit agents, and ε by visits, against numbers worked out by hand."""

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from rl_agents import (
    UCB,
    DoubleQLearning,
    DynaQ,
    ExpectedSARSA,
    GradientBandit,
    PerStateVisit,
    QLearning,
    SampleAverage,
    StepRecorder,
    ThompsonSampling,
    grade,
)
from tests.agents.support import FOOTBALL
from tests.agents.test_paths import At


def after(cls, pulls, n_arms=3, **settings):
    agent = cls("TabularPolicy", gym.make("RLCourse/Bandit-v0", n_arms=n_arms), seed=0, **settings)
    for arm, reward in pulls:
        agent.update(0, arm, reward, 0, True)
    return agent


def test_sample_averages_forget_the_initial_value_and_constant_steps_do_not():
    pulls = [(0, 1), (1, 4), (0, 2), (0, 6)]
    assert_allclose(after(SampleAverage, pulls, initial_value=5).q_table, [[3, 4, 5]])
    assert_allclose(after(SampleAverage, pulls, initial_value=5, learning_rate=0.5).q_table, [[4.25, 4.5, 5]])


def test_ucb_tries_each_arm_and_then_follows_the_bounds():
    assert after(UCB, [(1, 100)]).action_probabilities(0).tolist() == [0.5, 0, 0.5]
    # At t = 6, 1 + c √(ln 6 / 4) equals 0 + c √(ln 6 / 1) at c = 1.4941.
    pulls = [(0, 1)] * 4 + [(1, 0)]
    assert [after(UCB, pulls, 2, c=c).predict(0)[0] for c in (1.494, 1.495)] == [0, 1]
    assert after(UCB, pulls, 2, c=9).predict(0, deterministic=True)[0] == 0


def test_a_gradient_step():
    # The first reward is its own baseline. Then r - r̄ = 4 - 2.5, and π = 1/3.
    assert_allclose(after(GradientBandit, [(0, 1), (2, 4)], learning_rate=0.2).q_table, [[-0.1, -0.1, 0.2]])
    agent = after(GradientBandit, [(0, 3)], learning_rate=0.5, baseline=False)
    assert_allclose(agent.q_table, [[1, -0.5, -0.5]])
    assert agent.action_probabilities(0)[0] == pytest.approx(1 / (1 + 2 * np.exp(-1.5)))


def test_the_gradient_bandit_ascends_the_expected_reward():
    H, means = np.array([0.5, -1, 0]), np.array([1.0, 3, -2])
    pi, step = np.exp(H) / np.exp(H).sum(), 0
    for arm in range(3):
        agent = after(GradientBandit, [], learning_rate=1, baseline=False)
        agent.q_table[0] = H
        agent.update(0, arm, means[arm], 0, True)
        step += pi[arm] * (agent.q_table[0] - H)
    assert_allclose(step, pi * (means - pi @ means))


@pytest.mark.parametrize(
    ("pulls", "settings", "chance"),
    [
        # Beta(3, 1) against a uniform chance wins with its own mean.
        ([(0, 1), (0, 1)], {"bernoulli": True}, 3 / 4),
        ([(0, 1), (1, 0)], {"bernoulli": True}, 5 / 6),
        # The prior N(1, 1) is worth four pulls of noise 2, so the posterior is N(2, 4 / 6).
        ([(0, 3), (0, 5)], {"noise": 2, "initial_value": 1}, stats.norm.cdf(1 / np.sqrt(4 / 6 + 1))),
    ],
)
def test_thompson_sampling_pulls_an_arm_with_the_chance_that_it_is_best(pulls, settings, chance):
    agent = after(ThompsonSampling, pulls, 2, **settings)
    assert_allclose(agent.action_probabilities(0), [chance, 1 - chance], atol=1e-8)
    actions, _ = agent.predict(np.zeros(100_000, int))
    assert stats.binomtest(int((actions == 0).sum()), len(actions), chance).pvalue > 0.001


@pytest.mark.parametrize("cls", [UCB, ThompsonSampling, GradientBandit])
@pytest.mark.usefixtures("plain_loops")
def test_illegal_arms_are_never_pulled(cls):
    agent = cls("TabularPolicy", env := gym.make("RLCourse/Gambler-v0", goal=6), seed=0).learn(300)
    legal = env.unwrapped.mdp.legal[1:6]
    assert not agent.visits[1:6][~legal].any()
    assert not agent.q_table[1:6][~legal].any()
    assert not agent.action_probabilities(np.arange(1, 6))[~legal].any()


@pytest.mark.parametrize(
    ("cls", "settings", "named"),
    [
        (SampleAverage, {"gamma": 0.9}, "gamma"),
        (UCB, {"epsilon": 0.1}, "epsilon"),
        (UCB, {"c": -1}, "c must"),
        (UCB, {"exploring_starts": True}, "exploring_starts"),
        (GradientBandit, {"initial_value": 1}, "initial_value"),
        (ThompsonSampling, {"learning_rate": 0.1}, "learning_rate"),
        (ThompsonSampling, {"bernoulli": True, "noise": 2}, "noise"),
        (ThompsonSampling, {"bernoulli": True}, "between 0 and 1"),
        (QLearning, {"beta": PerStateVisit()}, "beta cannot"),
        (DynaQ, {"epsilon": PerStateVisit()}, "planned updates"),
    ],
)
def test_what_makes_no_sense_is_refused(cls, settings, named):
    with pytest.raises(ValueError, match=named):
        after(cls, [(0, 2)], **settings)


@pytest.mark.parametrize("cls", [QLearning, DoubleQLearning])
def test_epsilon_falls_in_each_state_by_itself(cls):
    agent = cls("TabularPolicy", FOOTBALL, epsilon=PerStateVisit(2), seed=0)
    for action in [0] * 5 + [2]:
        agent.update(4, action, 7 - 2 * action, 6, True)
    # ε is 2 / (2 + 6) in state 4, and still 1 in state 3.
    assert_allclose(agent.action_probabilities([4, 3]), [[13 / 16, 1 / 16, 1 / 16, 1 / 16], [1 / 4] * 4])
    with pytest.raises(ValueError, match="needs a table"):
        QLearning("LinearPolicy", "MountainCar-v0", epsilon=PerStateVisit())


def test_expected_sarsa_takes_the_next_states_epsilon():
    agent = ExpectedSARSA("TabularPolicy", FOOTBALL, 1.0, 1.0, epsilon=PerStateVisit(1))
    agent.update(4, 0, 8, 6, True)
    agent.update(3, 0, 0, 4, False)
    assert agent.q_table[3, 0] == 8 * (1 / 2 + 1 / 8)


@pytest.mark.usefixtures("plain_loops")
def test_a_number_may_take_the_place_of_epsilon_by_visits():
    agent = SampleAverage("TabularPolicy", "RLCourse/Bandit-v0", epsilon=PerStateVisit(1), seed=0)
    agent.learn(1000, At(10, lambda model: setattr(model, "epsilon", 1.0)))
    assert agent.visits.min() > 50


@pytest.mark.parametrize(("pulls", "lead"), [(100, 4.6), (1e6, 4.15), (1e9, 3.72), (1e40, 1)])
def test_thompson_sampling_knows_the_small_chance_of_a_neglected_arm(pulls, lead):
    agent = after(ThompsonSampling, [], 2)
    agent.q_table[0, 0], agent.visits[0, 0] = lead * (1 + 1 / pulls), pulls
    chance = stats.norm.sf(lead / np.sqrt(1 + 1 / (1 + pulls)))
    assert_allclose(agent.action_probabilities(0), [1 - chance, chance], atol=1e-8, rtol=0)


@pytest.mark.parametrize("cls", [SampleAverage, UCB, ThompsonSampling, GradientBandit])
def test_a_grade_is_the_mean_of_the_arm_that_is_pulled(cls):
    agent = after(cls, [(0, 1), (1, 5), (2, 2)])
    env, means = gym.make("RLCourse/Bandit-v0", means=[1, -2, 4]), [1, -2, 4]
    greedy, exploring = grade(agent, env), grade(agent, env, deterministic=False)
    assert (greedy.gamma, greedy.value, greedy.regret) == pytest.approx((0, -2, 6))
    assert exploring.regret == pytest.approx(4 - agent.action_probabilities(0) @ means)


@pytest.mark.usefixtures("plain_loops")
def test_a_pull_that_only_the_bounds_call_for_is_recorded_as_exploring():
    agent, recorder = after(UCB, [(0, 9), (0, 9)], 2), StepRecorder()
    agent.learn(2, recorder)
    assert [(step.action, step.explored) for step in recorder.steps] == [(1, True), (0, False)]
