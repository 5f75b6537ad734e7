"""What the tabular agents end up knowing, against exact answers."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecMonitor

from rl_agents import (
    SARSA,
    TD,
    DoubleQLearning,
    DynaQ,
    EpisodeRecorder,
    ExpectedSARSA,
    Grader,
    MonteCarlo,
    PerVisit,
    QLearning,
    grade,
)
from rl_agents.planning import policy_evaluation, solve
from rl_envs import MDP, MDPEnv
from tests.agents.support import CHAIN, FOOTBALL, FOOTBALL_Q, GRID, Opaque, Scripted, Spy, one_state_env

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "settings",
    [
        {"learning_rate": 1, "epsilon": 1},
        {"learning_rate": 1, "epsilon": 0.5},
        {},
        {"n_steps": 3, "epsilon": 1},
        {"lam": 0.9, "epsilon": 1},
        {"beta": 0.2},
    ],
)
def test_q_learning_finds_football_s_optimal_values(settings):
    agent = QLearning("TabularPolicy", FOOTBALL, gamma=0.9, seed=0, **settings).learn(200_000)
    np.testing.assert_allclose(agent.q_table[1:5], FOOTBALL_Q, atol=1e-3)


def test_optimism_alone_explores():
    agent = QLearning("TabularPolicy", FOOTBALL, 1.0, 0.9, epsilon=0, initial_value=20, seed=0).learn(1000)
    assert grade(agent, FOOTBALL).regret == 0
    assert agent.q_table[4, 2] == 3


@pytest.mark.parametrize("cls", [QLearning, SARSA, ExpectedSARSA, DoubleQLearning, DynaQ, MonteCarlo])
@pytest.mark.parametrize("gamma", [0.9, 0.99])
def test_defaults_find_football_s_optimal_policy(cls, gamma):
    grader = Grader(FOOTBALL, gamma)
    grades = [
        grader.grade(cls("TabularPolicy", FOOTBALL, gamma=gamma, seed=s).learn(50_000)) for s in range(20)
    ]
    assert sum(len(grade.wrong_anywhere) == 0 for grade in grades) >= 19


@pytest.mark.parametrize("env_id", [GRID, "FrozenLake-v1"])
def test_default_q_learning_comes_within_two_percent(env_id):
    grader = Grader(env_id, 0.99)
    grades = [grader.grade(QLearning("TabularPolicy", env_id, seed=s).learn(2_000_000)) for s in range(20)]
    assert sum(grade.regret <= 0.02 * grade.optimal_value for grade in grades) >= 19


@pytest.mark.parametrize(
    ("env_id", "gamma", "value"), [("Taxi-v4", 0.99, 6.3275), ("CliffWalking-v1", 0.9, -7.4581)]
)
def test_the_flag_on_a_transition_ends_the_episode(env_id, gamma, value):
    agent = QLearning("TabularPolicy", env_id, 1.0, gamma, epsilon=1, seed=0).learn(3_000_000)
    assert agent.v_table @ gym.make(env_id).unwrapped.initial_state_distrib == pytest.approx(value, abs=1e-3)


@pytest.mark.parametrize(
    ("cls", "settings"),
    [(TD, {}), (TD, {"lam": 0.8}), (TD, {"n_steps": 3}), (MonteCarlo, {"first_visit": True})],
)
def test_prediction_finds_the_random_walk_s_sixths(cls, settings):
    env = "RLCourse/RandomWalk-v0"
    agent = cls("TabularPolicy", env, PerVisit(0.8), 1, target_policy=[0] * 7, seed=0, **settings).learn(
        1_000_000
    )
    np.testing.assert_allclose(agent.v_table[1:6], np.arange(1, 6) / 6, atol=0.02)


def test_td_takes_its_policy_in_any_form():
    expert = QLearning("TabularPolicy", FOOTBALL, gamma=0.9, seed=0).learn(50_000)
    for policy in [0] * 7, np.eye(4)[[0] * 7], expert, solve(gym.make(FOOTBALL), 0.9):
        agent = TD("TabularPolicy", FOOTBALL, 1.0, 0.9, target_policy=policy).learn(10)
        assert agent.v_table[3:5].tolist() == pytest.approx([6.3, 7])
        assert agent.predict(3)[0] == 0
    uniform = TD("TabularPolicy", FOOTBALL, PerVisit(0.8), 0.9, seed=0).learn(2_000_000)
    exact = policy_evaluation(gym.make(FOOTBALL), np.full((7, 4), 0.25), 0.9).V
    np.testing.assert_allclose(uniform.v_table, exact, atol=0.06)


@pytest.mark.parametrize(
    ("cls", "settings"), [(SARSA, {}), (SARSA, {"n_steps": 4}), (ExpectedSARSA, {"beta": 0})]
)
def test_on_policy_agents_learn_the_values_of_their_own_exploring(cls, settings):
    settings = settings if "beta" in settings else {"epsilon": 1, **settings}
    agent = cls("TabularPolicy", FOOTBALL, PerVisit(0.8), 0.9, seed=0, **settings).learn(4_000_000)
    exact = policy_evaluation(gym.make(FOOTBALL), np.full((7, 4), 0.25), 0.9).Q
    np.testing.assert_allclose(agent.q_table, exact, atol=0.08)


def test_on_the_cliff_sarsa_earns_more_and_q_learning_knows_more():
    def run(cls, seed):
        recorder = EpisodeRecorder()
        agent = cls("TabularPolicy", "RLCourse/Cliff-v0", 0.5, 1, epsilon=0.1, seed=seed)
        agent.learn(10**6, recorder, max_episodes=500)
        return recorder.returns[100:].mean(), agent.v_table[36]

    sarsa, q_learning = (
        np.mean([run(cls, seed) for seed in range(10)], axis=0) for cls in (SARSA, QLearning)
    )
    assert sarsa[0] > q_learning[0] + 10
    assert q_learning[1] == pytest.approx(-13)


def test_double_q_learning_resists_maximization_bias():
    def share_of_wrong_turns(cls, seed):
        recorder = EpisodeRecorder()
        agent = cls("TabularPolicy", "RLCourse/MaximizationBias-v0", 0.1, 1, epsilon=0.1, seed=seed)
        agent.learn(1000, recorder, max_episodes=100)
        return np.mean(recorder.lengths == 2)

    single, double = (
        np.mean([share_of_wrong_turns(c, s) for s in range(50)]) for c in (QLearning, DoubleQLearning)
    )
    assert single > 2 * double


def test_outcomes_that_share_a_next_state_keep_their_own_rewards():
    table = {0: {0: [(0.5, 0, 1.0, True), (0.0, 0, 99.0, True), (0.5, 0, 3.0, True)]}}
    recorder = EpisodeRecorder()
    QLearning("TabularPolicy", MDPEnv(MDP.from_table(table, 0)), seed=0).learn(1000, recorder)
    assert set(recorder.returns) == {1, 3}


def test_training_breaks_ties_at_random():
    spy = Spy()
    QLearning("TabularPolicy", one_state_env(4), learning_rate=0.0, epsilon=0, seed=0).learn(2000, spy)
    np.testing.assert_allclose(np.bincount([step["actions"][0] for step in spy.seen]), 500, atol=80)


@pytest.mark.parametrize(
    ("settings", "q", "expected"),
    [
        ({"epsilon": 0.3}, [1, 5, 5], [0.1, 0.45, 0.45]),
        ({"beta": 1}, np.log([1, 2, 5]), [0.125, 0.25, 0.625]),
        ({"beta": 100}, [1000, 999, -1000], [1, np.exp(-100), 0]),
    ],
)
def test_predict_explores_with_the_stated_probabilities(settings, q, expected):
    agent = QLearning("TabularPolicy", one_state_env(3), seed=0, **settings)
    agent.q_table[0] = q
    np.testing.assert_allclose(agent.action_probabilities(0), expected)
    actions, _ = agent.predict(np.zeros(40_000, int))
    np.testing.assert_allclose(np.bincount(actions, minlength=3) / 40_000, expected, atol=0.01)
    assert agent.predict(0, deterministic=True, action_masks=[True, False, False])[0] == 0


@pytest.mark.parametrize("wrap", [lambda env: env, VecMonitor])
@pytest.mark.parametrize("settings", [{"lam": 1.0}, {"n_steps": 20}])
@pytest.mark.usefixtures("plain_loops")
def test_no_credit_crosses_between_episodes_of_unequal_length(wrap, settings):
    lengths = iter([4, 7, 100])
    env = make_vec_env(lambda: gym.make(CHAIN, max_episode_steps=next(lengths)), 3, monitor_dir=None)
    agent = TD("TabularPolicy", wrap(env), 0.5, 0.9, **settings).learn(6000)
    np.testing.assert_allclose(agent.v_table[:10], 0.9 ** np.arange(9, -1, -1), atol=1e-6)


@pytest.mark.parametrize(
    "observations",
    [
        spaces.Discrete(19, start=2),
        spaces.MultiDiscrete([3, 2], start=[-1, 5]),
        spaces.MultiBinary(3),
        spaces.Box(-1, 1, (2,), np.int8),
        spaces.Tuple([spaces.Discrete(3), spaces.MultiBinary(2)]),
        spaces.Dict(a=spaces.Discrete(2), b=spaces.MultiDiscrete([2, 2])),
    ],
    ids=str,
)
@pytest.mark.parametrize(
    ("actions", "good"),
    [
        (spaces.Discrete(3, start=-1), 1),
        (spaces.MultiDiscrete([2, 3]), [1, 2]),
        (spaces.Tuple([spaces.Discrete(2), spaces.Discrete(2)]), (1, 0)),
    ],
    ids=str,
)
def test_any_finite_spaces_work(observations, actions, good, tmp_path):
    env = Scripted(observations, actions, good, length=1)
    QLearning("TabularPolicy", env, epsilon=1, seed=0).learn(1500).save(tmp_path / "model")
    agent = QLearning.load(tmp_path / "model")
    assert (agent.observation_space, agent.action_space) == (observations, actions)
    assert env.step(agent.predict(observations.sample(), deterministic=True)[0])[1] == 1
    assert evaluate_policy(agent, Monitor(env), 20)[0] == 1


def test_blackjack_learns_to_stick_on_twenty_and_hit_on_eleven():
    agent = MonteCarlo("TabularPolicy", "Blackjack-v1", gamma=1, seed=0).learn(40_000)
    q = agent.q_table.reshape(32, 11, 2, 2)[:, 1:, 0].mean(axis=1)
    assert (q[20].argmax(), q[11].argmax()) == (0, 1)
    assert agent.predict((20, 10, 0), deterministic=True)[0] == 0


@pytest.mark.parametrize("cls", [QLearning, SARSA, DoubleQLearning, DynaQ, TD])
@pytest.mark.parametrize("wrap", [lambda env: env, Opaque])
@pytest.mark.usefixtures("plain_loops")
def test_illegal_actions_are_never_taken_nor_bootstrapped_from(cls, wrap, tmp_path):
    def env():
        return wrap(gym.make("RLCourse/Gambler-v0", goal=8))

    spy, legal = Spy(), env().unwrapped.mdp.legal
    agent = cls("TabularPolicy", env(), gamma=1, initial_value=1.5, seed=0).learn(3000, spy)
    assert not any(step["infos"][0]["illegal_action"] for step in spy.seen)
    assert agent.v_table[4] < 0.7, "the illegal entries still hold 1.5"
    agent.save(tmp_path / "model")
    states = np.tile(np.arange(1, 8), 30)
    for deterministic in True, False:
        assert legal[
            states, cls.load(tmp_path / "model").predict(states, deterministic=deterministic)[0]
        ].all()


def test_a_policy_to_evaluate_must_be_legal():
    with pytest.raises(ValueError, match="illegal action 0 at observation 1"):
        TD("TabularPolicy", "RLCourse/Gambler-v0", target_policy=[0] * 101).learn(1)


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ("CartPole-v1", 'A table needs finite observations.*"LinearPolicy"'),
        ("Pendulum-v1", "finitely many actions"),
        (Scripted(spaces.MultiDiscrete([1000] * 4), spaces.Discrete(2)), "more than the limit"),
    ],
)
def test_spaces_that_no_table_can_hold_are_refused(env, message):
    with pytest.raises(ValueError, match=message):
        QLearning("TabularPolicy", env)
