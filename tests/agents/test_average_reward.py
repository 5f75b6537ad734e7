"""The differential agents, the hook `reward_signal`, and a critic's own learning rate."""

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose
from stable_baselines3.common.env_util import make_vec_env

from rl_agents import (
    PPO,
    REINFORCE,
    ActorCritic,
    DifferentialActorCritic,
    DifferentialQLearning,
    DifferentialSARSA,
    Linear,
    StepRecorder,
    grade,
)
from rl_agents.planning import policy_gain, solve_average
from rl_envs import MDP, MDPEnv
from tests.agents.support import CHAIN, FOOTBALL, LEFT, RIGHT, one_state_env, weights

QUEUE = "RLCourse/AccessControl-v0"


def two_loops():
    """From state 0, one loop pays 1 and then 0, and the other 0 and then 3."""
    T = np.zeros((3, 2, 3))
    T[0, 0, 1] = T[0, 1, 2] = T[1:, :, 0] = 1
    return MDP.from_arrays(T, [[1, 0], [0, 0], [3, 3]], initial=0)


@pytest.mark.parametrize(("cls", "next_value"), [(DifferentialSARSA, 2), (DifferentialQLearning, 6)])
def test_one_update_by_hand(cls, next_value):
    agent = cls("TabularPolicy", FOOTBALL, 0.5, eta=0.2)
    agent.q_table[3, RIGHT], agent.q_table[4], agent.average_reward = 1, [6, 2, 0, 0], 0.25
    delta = 3 - 0.25 + next_value - 1
    assert agent.update(3, RIGHT, 3, 4, False, next_action=LEFT) == delta
    assert agent.q_table[3, RIGHT] == 1 + 0.5 * delta
    assert agent.average_reward == pytest.approx(0.25 + 0.2 * 0.5 * delta)


@pytest.mark.usefixtures("plain_loops")
def test_a_recorder_shows_the_average_reward_that_is_taken_off():
    agent = DifferentialQLearning("TabularPolicy", one_state_env(), 0.5, eta=0.5)
    agent.learn(2, recorder := StepRecorder())
    assert str(recorder).endswith("← 0.5 + 0.5 × [1.25 − 0.5] = 0.875  (R̄ = 0.25 is taken off the target)")


@pytest.mark.usefixtures("plain_loops")
def test_the_actor_critic_s_updates_by_hand():
    env = MDPEnv(MDP.from_arrays(np.eye(2)[::-1, None].repeat(2, axis=1), [[4, 4], [2, 2]], initial=0))
    agent = DifferentialActorCritic(
        "TabularPolicy", env, 0.5, 1, critic_learning_rate=0.25, reward_learning_rate=0.1, seed=0
    )
    agent.learn(2, recorder := StepRecorder())
    deltas = [4, 2 - 0.1 * 4 + 0.25 * 4]
    assert_allclose(agent.v_table, 0.25 * np.array(deltas))
    assert agent.average_reward == pytest.approx(0.1 * sum(deltas))
    for step, delta in zip(recorder.steps, deltas, strict=True):
        assert step.delta == pytest.approx(delta)
        assert agent.preferences[step.observation, step.action] == pytest.approx(0.5 * delta * (1 - 0.5))


@pytest.mark.usefixtures("plain_loops")
def test_q_learning_reaches_the_best_gain_and_the_optimal_differences():
    env = MDPEnv(two_loops(), max_episode_steps=7)  # cuts are not ends
    agent = DifferentialQLearning("TabularPolicy", env, 0.5, eta=0.5, epsilon=1, seed=0).learn(1500)
    assert agent.average_reward == pytest.approx(1.5)
    assert_allclose(agent.q_table - agent.q_table[0, 1], [[-2, 0], [-1.5, -1.5], [1.5, 1.5]], atol=1e-6)
    result = grade(agent, env)
    assert (result.gamma, result.regret, result.value_error) == ("average", 0, pytest.approx(0, abs=1e-6))


@pytest.mark.parametrize("cls", [DifferentialSARSA, DifferentialQLearning, DifferentialActorCritic])
@pytest.mark.usefixtures("plain_loops")
def test_an_end_is_followed_by_the_next_start(cls):
    env = make_vec_env(CHAIN, 2, env_kwargs={"length": 4})
    agent = cls("TabularPolicy", env, 0.3, seed=0).learn(4000)
    assert agent.average_reward == pytest.approx(1 / 4, abs=1e-3)
    assert_allclose(np.diff(agent.v_table[:4]), 1 / 4, atol=2e-3)


@pytest.mark.slow
def test_sarsa_learns_the_gain_of_the_policy_that_explores():
    agent = DifferentialSARSA("TabularPolicy", MDPEnv(two_loops()), epsilon=0.5, seed=0).learn(1_000_000)
    assert agent.average_reward == pytest.approx((0.25 * 1 + 0.75 * 3) / 2, abs=0.02)
    assert_allclose(agent.q_table[0, 1] - agent.q_table[0, 0], 2, atol=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("cls", [DifferentialSARSA, DifferentialQLearning, DifferentialActorCritic])
def test_the_defaults_come_close_to_the_best_gain(cls):
    for seed in range(3):
        agent = cls("TabularPolicy", QUEUE, seed=seed).learn(1_000_000)
        assert grade(agent, QUEUE).regret < 0.05 * solve_average(QUEUE).gain


@pytest.mark.slow
def test_rare_starts_count_for_no_more_than_their_share():
    def successors(state, _):
        return [(1, state - 1, state == 1)]

    env = MDPEnv(MDP.from_function(successors, {1: 0.9, 9: 0.1}, [0], terminal=[0]))
    agent = DifferentialQLearning("TabularPolicy", env, seed=0).learn(2_000_000)
    assert policy_gain(env, [0] * 10, restart=True).gain == pytest.approx(1 / 1.8)
    assert agent.average_reward == pytest.approx(1 / 1.8, abs=0.02)


@pytest.mark.parametrize("cls", [ActorCritic, PPO])
def test_a_reward_signal_is_the_same_as_a_wrapper_that_pays_it(cls):
    class Doubled(cls):
        compiled = False

        @staticmethod
        def reward_signal(r):
            return 2 * r - 1

    def learned(cls, env):
        settings = {"batch_size": 4, "n_epochs": 1} if issubclass(cls, PPO) else {}
        agent = cls("MlpPolicy", env, n_steps=4, policy_kwargs={"net_arch": []}, seed=0, **settings)
        agent.compiled = False
        return agent.learn(16)

    paying = gym.wrappers.TransformReward(gym.make(FOOTBALL), lambda r: 2 * r - 1)
    agent = learned(Doubled, FOOTBALL)
    assert_allclose(weights(agent), weights(learned(cls, paying)))
    with pytest.raises(ValueError, match="reward_signal"):
        agent.rollout_buffer.returns.sum()


@pytest.mark.parametrize("learning_rate", [None, 0.001])
@pytest.mark.usefixtures("plain_loops")
def test_a_baseline_moves_at_its_own_rate_whatever_the_actor_s(learning_rate):
    agent = REINFORCE("TabularPolicy", CHAIN, learning_rate, gamma=1, critic_learning_rate=0.25).learn(20)
    assert_allclose(agent.v_table[:10], 1 - 0.75**2)


@pytest.mark.usefixtures("plain_loops")
def test_a_critic_s_rate_may_be_a_schedule_or_be_changed():
    rate = Linear(1, 0, steps=4)
    agent = ActorCritic("TabularPolicy", one_state_env(), 0.001, 1, gamma=0, critic_learning_rate=rate)
    assert agent.learn(2).v_table[0] == pytest.approx(1 - 0.25 * 0.5)

    def stop_the_critic(*_):
        agent.critic_learning_rate = 0.0
        return True

    assert agent.learn(2, stop_the_critic).v_table[0] == pytest.approx(1 - 0.25 * 0.5)


@pytest.mark.parametrize(
    ("cls", "policy", "settings", "message"),
    [
        (DifferentialSARSA, "TabularPolicy", {"gamma": 0.9}, "no gamma"),
        (DifferentialActorCritic, "TabularPolicy", {"gamma": 0.9}, "no gamma"),
        (DifferentialSARSA, "TabularPolicy", {"n_steps": 2}, "no n_steps"),
        (DifferentialSARSA, "TabularPolicy", {"exploring_starts": True}, "no exploring_starts"),
        (DifferentialQLearning, "TabularPolicy", {"eta": -1}, "eta"),
        (DifferentialActorCritic, "TabularPolicy", {"reward_learning_rate": 2}, "reward_learning_rate"),
        (ActorCritic, "TabularPolicy", {"critic_learning_rate": -1}, "critic_learning_rate"),
        (ActorCritic, "MlpPolicy", {"critic_learning_rate": 0.1}, "one optimizer"),
        (ActorCritic, "TabularPolicy", {"critic_learning_rate": 0.1, "vf_coef": 2}, "two ways"),
        (REINFORCE, "TabularPolicy", {"critic_learning_rate": 0.1, "baseline": False}, "no critic"),
    ],
)
def test_bad_settings_are_named(cls, policy, settings, message):
    with pytest.raises(ValueError, match=message):
        cls(policy, FOOTBALL, **settings)
