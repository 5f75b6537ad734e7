"""The default steps of tabular and linear policy gradients depend on no scale of the problem."""

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.env_util import make_vec_env

import rl_envs
from benchmarks.regrets import ENVS
from rl_agents import REINFORCE, ActorCritic, Fourier, Grader, TileCoding
from rl_envs import MDP, MDPEnv
from tests.agents.support import FOOTBALL, GRID

pytestmark = pytest.mark.slow

CLIFF = "RLCourse/Cliff-v0"
AGENTS = [(REINFORCE, {}), (ActorCritic, {}), (ActorCritic, {"critic": "q"})]
HAVE_A_CHOICE = [name for name in ENVS.values() if gym.make(name).action_space.n > 1]
each_agent = pytest.mark.parametrize(("cls", "settings"), AGENTS)


def regret(agent, env, gamma=0.99):
    return Grader(env, gamma).grade(agent, deterministic=False).regret


def uniform_regret(env, gamma=0.99):
    return regret(REINFORCE("TabularPolicy", env), env, gamma)


def scaled(env_id, factor):
    env = gym.make(env_id).unwrapped
    table = {
        s: {a: [(p, to, factor * r, end) for p, to, r, end in outcomes] for a, outcomes in actions.items()}
        for s, actions in env.P.items()
    }
    return MDPEnv(MDP.from_table(table, rl_envs.as_mdp(env).initial), max_episode_steps=200)


@each_agent
@pytest.mark.parametrize("env_id", [CLIFF, "RLCourse/WindyGrid-v0", "RLCourse/ShortCorridor-v0", "Taxi-v4"])
def test_defaults_beat_the_uniform_policy(cls, settings, env_id):
    agents = (cls("TabularPolicy", env_id, seed=seed, **settings).learn(100_000) for seed in range(3))
    assert max(regret(agent, env_id) for agent in agents) < uniform_regret(env_id)


@each_agent
@pytest.mark.parametrize("env_id", HAVE_A_CHOICE)
def test_defaults_beat_the_uniform_policy_everywhere_on_ten_seeds(cls, settings, env_id):
    agents = (cls("TabularPolicy", env_id, seed=seed, **settings).learn(100_000) for seed in range(10))
    assert max(regret(agent, env_id) for agent in agents) < uniform_regret(env_id)


@each_agent
@pytest.mark.parametrize("env_id", [FOOTBALL, GRID, CLIFF, "FrozenLake-v1"])
def test_the_size_of_the_rewards_changes_no_policy(cls, settings, env_id):
    small, usual, large = (
        cls("TabularPolicy", scaled(env_id, factor), seed=0, **settings).learn(100_000)
        for factor in (0.001, 1, 1000)
    )
    assert abs(usual.preferences).max() > 1
    for other in small, large:
        np.testing.assert_allclose(other.preferences, usual.preferences, atol=1e-4)
    np.testing.assert_allclose(large.critic_weights / 1000, usual.critic_weights, atol=1e-6)


def test_nor_does_it_with_normalized_advantages():
    usual, large = (
        ActorCritic("TabularPolicy", scaled(GRID, factor), normalize_advantage=True, seed=0).learn(5000)
        for factor in (1, 1024)
    )
    assert abs(usual.preferences).max() > 1
    np.testing.assert_allclose(large.preferences, usual.preferences, atol=1e-9)


@pytest.mark.parametrize(
    ("env_id", "features"), [("MountainCar-v0", Fourier(2)), ("Pendulum-v1", TileCoding(4, 4))]
)
@pytest.mark.usefixtures("plain_loops")
def test_nor_does_it_with_features_or_continuous_actions(env_id, features):
    def learned(factor):
        env = gym.wrappers.TransformReward(gym.make(env_id), lambda reward: factor * reward)
        return ActorCritic("LinearPolicy", env, seed=0, policy_kwargs={"features": features}).learn(1000)

    usual = learned(1).preferences
    assert abs(usual).max() > 0.01
    np.testing.assert_allclose(learned(1024).preferences, usual, atol=1e-9)


@each_agent
def test_many_environments_do_not_overshoot(cls, settings):
    agent = cls("TabularPolicy", make_vec_env(GRID, 256), seed=0, **settings).learn(500_000)
    assert regret(agent, GRID) < uniform_regret(GRID) / 10


@pytest.mark.parametrize("horizon", [1, 10_000])
def test_the_length_of_an_episode_does_not_size_the_step(horizon):
    env = MDPEnv(MDP.from_arrays(np.ones((1, 2, 1)), [[0, 1]]), max_episode_steps=horizon)
    agent = REINFORCE("TabularPolicy", env, gamma=1, seed=0).learn(3 * horizon)
    assert 0 < abs(agent.preferences).max() < 1.5


@each_agent
def test_without_rewards_nothing_moves(cls, settings):
    assert not cls("TabularPolicy", scaled(GRID, 0), **settings).learn(1000).weights.any()


def test_the_default_step_keeps_the_meaning_of_the_entropy_bonus():
    bandit = MDPEnv(MDP.from_table({0: {a: [(1, 0, a, True)] for a in range(3)}}, 0))
    agent = REINFORCE("TabularPolicy", bandit, ent_coef=2, seed=0).learn(200_000)
    expected = np.exp(np.arange(3) / 2)
    np.testing.assert_allclose(agent.action_probabilities(0), expected / expected.sum(), atol=0.03)
