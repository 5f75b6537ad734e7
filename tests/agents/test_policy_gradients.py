"""REINFORCE and actor-critic, against exact gradients and known answers."""

import itertools

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import a2c
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from rl_agents import REINFORCE, ActorCritic, EpisodeRecorder, Grader
from rl_agents.planning import policy_evaluation
from rl_envs import MDP, MDPEnv
from tests.agents.support import CHAIN, FOOTBALL, Spy, one_state_env

GAMMA = 0.7
PREFERENCES = np.array([[0.3, -0.2], [-0.5, 0.4], [0, 0]])


def small_env():
    T = np.array(
        [[[0.5, 0.3, 0.2], [0.1, 0.8, 0.1]], [[0.6, 0.1, 0.3], [0.2, 0.4, 0.4]], [[0, 0, 1], [0, 0, 1]]]
    )
    mdp = MDP.from_arrays(T, [[1, -1], [3, 0], [0, 0]], initial=0, terminal=[2])
    return MDPEnv(mdp, max_episode_steps=-1)


def evaluate(preferences):
    pi = np.exp(preferences) / np.exp(preferences).sum(axis=1, keepdims=True)
    return policy_evaluation(small_env(), pi, GAMMA)


def exact_gradient():
    nudges = 1e-5 * np.eye(6).reshape(6, 3, 2)
    slopes = [
        (evaluate(PREFERENCES + n).start_value - evaluate(PREFERENCES - n).start_value) / 2e-5 for n in nudges
    ]
    return np.reshape(slopes, (3, 2))


@pytest.mark.parametrize(
    ("cls", "settings"),
    [
        (REINFORCE, {}),
        (REINFORCE, {"baseline": False}),
        (REINFORCE, {"reward_to_go": False}),
        (REINFORCE, {"reward_to_go": False, "baseline": False}),
        (ActorCritic, {"n_steps": 1, "discount_gradient": True}),
        (ActorCritic, {"n_steps": 8, "gae_lambda": 0.5, "discount_gradient": True}),
        (ActorCritic, {"critic": "q", "discount_gradient": True}),
    ],
)
def test_the_mean_step_is_the_exact_gradient_of_the_discounted_return(cls, settings):
    rate, episodes = 1e-10, 300_000  # so small that the policy stays put
    agent = cls("TabularPolicy", small_env(), rate, gamma=GAMMA, seed=0, **settings)
    table, exact = agent.policy.linear.weights.numpy(), evaluate(PREFERENCES)
    table[:, :2] = PREFERENCES
    table[:, 2:] = exact.Q if settings.get("critic") == "q" else exact.V[:, None]
    agent.learn(10**9, max_episodes=episodes)
    step = (table[:, :2] - PREFERENCES) / rate / episodes * settings.get("n_steps", 1)
    assert abs(exact_gradient()[:2]).min() > 0.3
    np.testing.assert_allclose(step, exact_gradient(), atol=0.02)


@pytest.mark.usefixtures("plain_loops")
def test_the_action_value_critic_follows_the_lecture_s_steps():
    spy = Spy()
    agent = ActorCritic("TabularPolicy", one_state_env(2, time_limit=100), 0.1, gamma=0.9, critic="q", seed=0)
    table = agent.policy.linear.weights.numpy()[0]
    table[2:] = 4, 1
    theta, q = table[:2].copy(), table[2:].copy()
    agent.learn(20, spy)
    actions = [step["actions"][0] for step in spy.seen] + [agent._next_action[0]]
    for a, a_next in itertools.pairwise(actions):
        theta += 0.1 * q[a] * (np.eye(2)[a] - np.exp(theta) / np.exp(theta).sum())
        q[a] += 0.1 * (1 + 0.9 * q[a_next] - q[a])
    np.testing.assert_allclose(table, [*theta, *q])


@pytest.mark.parametrize("cls", [REINFORCE, ActorCritic])
def test_truncation_bootstraps(cls):
    agent = cls("TabularPolicy", one_state_env(), gamma=0.9, seed=0).learn(50_000)
    assert agent.state_values(0) == pytest.approx(10, abs=0.01)


@pytest.mark.parametrize(
    ("cls", "settings"), [(REINFORCE, {}), (ActorCritic, {}), (ActorCritic, {"critic": "q"})]
)
@pytest.mark.parametrize("policy", ["TabularPolicy", pytest.param("MlpPolicy", marks=pytest.mark.slow)])
def test_defaults_find_football_s_optimal_policy(cls, settings, policy):
    grader = Grader(FOOTBALL, 0.99)
    agents = (cls(policy, FOOTBALL, seed=seed, **settings).learn(20_000) for seed in range(10))
    assert sum(grader.grade(agent).regret == 0 for agent in agents) >= 8


@pytest.mark.parametrize(
    ("policy", "rate"),
    [
        ("TabularPolicy", None),
        ("TabularPolicy", 0.01),
        pytest.param("MlpPolicy", 0.01, marks=pytest.mark.slow),
    ],
)
def test_the_baseline_does_not_favour_short_episodes(policy, rate):
    """Each step pays 1, and is the last with chance 0.1. Counting every episode alike would give 5.5."""
    mdp = MDP.from_table({0: {0: [(0.9, 0, 1, False), (0.1, 0, 1, True)]}}, 0)
    agent = REINFORCE(policy, MDPEnv(mdp, max_episode_steps=-1), rate, gamma=1, seed=0).learn(5000)
    values = [agent.learn(500, reset_num_timesteps=False).state_values(0) for _ in range(200)]
    assert np.mean(values) == pytest.approx(10, abs=1.5)


def test_the_entropy_bonus_leads_to_the_softmax_of_the_rewards():
    bandit = MDPEnv(MDP.from_table({0: {a: [(1, 0, a, True)] for a in range(3)}}, 0))
    agent = REINFORCE("TabularPolicy", bandit, 0.002, ent_coef=2, seed=0).learn(100_000)
    expected = np.exp(np.arange(3) / 2)
    np.testing.assert_allclose(agent.action_probabilities(0), expected / expected.sum(), atol=0.03)


class Aim(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(2), gym.spaces.Box(-2, 2, (2,))
    targets = np.array([[1, -0.5], [-1, 0.3]])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = int(self.np_random.integers(2))
        return self.state, {}

    def step(self, action):
        assert self.action_space.contains(action)
        return self.state, -((action - self.targets[self.state]) ** 2).sum(), True, False, {}


@pytest.mark.slow
@pytest.mark.parametrize(("cls", "policy"), [(REINFORCE, "TabularPolicy"), (ActorCritic, "MlpPolicy")])
def test_a_gaussian_policy_learns_to_aim(cls, policy):
    agent = cls(policy, Aim(), seed=0).learn(15_000)
    np.testing.assert_allclose(agent.predict([0, 1], deterministic=True)[0], Aim.targets, atol=0.2)
    assert (agent.predict(np.zeros(1000, int))[0].std(axis=0) > 0).all()
    assert (agent.predict(np.zeros(1000, int))[0].std(axis=0) < 0.7).all()


@pytest.mark.parametrize("cls", [REINFORCE, ActorCritic])
def test_illegal_actions_are_never_taken(cls):
    spy, env = Spy(), gym.make("RLCourse/Gambler-v0", goal=8)
    agent = cls("TabularPolicy", env, seed=0).learn(2000, spy)
    assert not any(step["infos"][0]["illegal_action"] for step in spy.seen)
    assert np.array_equal(agent.action_probabilities(np.arange(1, 8)) > 0, env.unwrapped.mdp.legal[1:8])


def test_an_episode_may_outgrow_the_buffer():
    agent = REINFORCE("TabularPolicy", gym.make(CHAIN, length=30_000), 1.0, 1).learn(30_000)
    np.testing.assert_allclose(agent.state_values(np.arange(30_000)), 1)


def test_returns_are_recorded_in_the_environment_s_units_under_vec_normalize():
    recorder = EpisodeRecorder()
    ActorCritic("MlpPolicy", VecNormalize(make_vec_env("CartPole-v1", 2)), seed=0).learn(500, recorder)
    assert len(recorder.returns) > 5
    np.testing.assert_allclose(recorder.returns, recorder.lengths, rtol=1e-5)


@pytest.mark.parametrize(
    ("policy", "env", "settings", "message"),
    [
        ("MlpPolicy", "Pendulum-v1", {"critic": "q"}, "finitely many actions"),
        ("MlpPolicy", FOOTBALL, {"critic": "a"}, "'v', 'q'"),
        ("MlpPolicy", FOOTBALL, {"n_steps": 1, "normalize_advantage": True}, "more than one step"),
        ("TabularPolicy", FOOTBALL, {"max_grad_norm": 1}, "takes no max_grad_norm"),
        ("TabularPolicy", "CartPole-v1", {}, "finite observations"),
    ],
)
def test_senseless_settings_are_refused(policy, env, settings, message):
    with pytest.raises(ValueError, match=message):
        ActorCritic(policy, env, **settings)


@pytest.mark.slow
@pytest.mark.parametrize("policy", [a2c.MlpPolicy, "LinearPolicy"])
def test_one_hot_observations_may_be_normalised(policy):
    env = VecNormalize(
        make_vec_env(FOOTBALL, wrapper_class=gym.wrappers.FlattenObservation), norm_reward=False
    )
    losses = []
    agent = ActorCritic(policy, env, seed=0)
    agent.learn(3000, lambda *_: losses.append(agent.logger.name_to_value.get("train/value_loss")) or True)
    assert (losses[4], max(losses[5:]) > 0) == (None, True)
    assert Grader(env, 0.99).grade(agent).regret == 0
