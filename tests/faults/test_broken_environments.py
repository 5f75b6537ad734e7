"""An environment that misbehaves gets a clear error, and leaves the agent as the last good step left it."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor

import rl_agents
from tests.agents.support import Scripted, Spy, weights

GOOD_STEPS = 10
POINT = spaces.Box(-1, 1, (2,))
SMALL_NETWORK = {"policy_kwargs": {"net_arch": [16]}}
LEARNERS = {
    "table": ("QLearning", "TabularPolicy", spaces.Discrete(7), {}),
    "shifted table": ("QLearning", "TabularPolicy", spaces.Discrete(5, start=2), {}),
    "tuple": ("QLearning", "TabularPolicy", spaces.Tuple([spaces.Discrete(3)] * 2), {}),
    "actor": ("ActorCritic", "TabularPolicy", spaces.Discrete(7), {}),
    "tiles": ("SARSA", "LinearPolicy", POINT, {"lam": 0.9}),
    "network": ("SARSA", "MlpPolicy", POINT, SMALL_NETWORK),
    "one-hot network": ("SARSA", "MlpPolicy", spaces.Discrete(7), SMALL_NETWORK),
    "DQN": ("DQN", "MlpPolicy", POINT, SMALL_NETWORK | {"learning_starts": 0, "train_freq": 1}),
}
each_learner = pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] if "network" in name else []) for name in LEARNERS]
)
NO_NUMBERS = [7, -1, 2**70, 2.5, np.nan, None, "3", np.array([1, 2]), np.int64(7)]
STRANGERS = {
    spaces.Discrete: NO_NUMBERS,
    spaces.Tuple: [(0, 3), (-1, 0), (0,), (0, 1, 2), (0, np.nan), 4, None],
    spaces.Box: [
        np.array([0, np.nan]),
        np.array([np.inf, 0]),
        np.zeros(3),
        np.zeros(4),
        np.zeros(0),
        None,
        "ab",
    ],
}


class Breaks(gym.Wrapper):
    """Passes the result of one step through `spoil`."""

    def __init__(self, space, spoil):
        super().__init__(Scripted(space, spaces.Discrete(2), good=1, length=4))
        self.spoil, self.count = spoil, 0

    def step(self, action):
        self.count += 1
        result = self.env.step(action)
        return self.spoil(*result) if self.count == GOOD_STEPS + 1 else result


def learner(name, spoil, wrap=lambda env: env):
    agent, policy, space, settings = LEARNERS[name]
    settings = settings | {"epsilon": 0.5} if agent in ("QLearning", "SARSA") else settings
    settings = settings | {"exploration_schedule": 0.5} if agent == "DQN" else settings
    return getattr(rl_agents, agent)(policy, wrap(Breaks(space, spoil)), seed=0, **settings)


def check(name, spoil, error, message, callback=None, **kwargs):
    expected = weights(learner(name, None, **kwargs).learn(GOOD_STEPS))
    agent = learner(name, spoil, **kwargs)
    with pytest.raises(error, match=message):
        agent.learn(100, callback)
    assert agent.num_timesteps == GOOD_STEPS
    assert np.array_equal(weights(agent), expected)
    assert agent.learn(20, reset_num_timesteps=False).num_timesteps == GOOD_STEPS + 20
    assert np.isfinite(weights(agent)).all()


@each_learner
def test_an_observation_outside_the_space(name, subtests):
    for stranger in STRANGERS[type(LEARNERS[name][2])]:
        with subtests.test(repr(stranger)):
            check(name, lambda _, *rest, stranger=stranger: (stranger, *rest), ValueError, "observation")


@each_learner
def test_a_reward_that_is_no_finite_number(name, subtests):
    for reward in np.nan, -np.inf, np.float32("nan"), None, "much", np.ones(2):
        with subtests.test(repr(reward)):
            check(name, lambda s, _, *rest, reward=reward: (s, reward, *rest), ValueError, "reward")


@pytest.mark.parametrize("name", ["table", pytest.param("network", marks=pytest.mark.slow), "DQN"])
@pytest.mark.parametrize("callback", [None, Spy])
def test_the_environment_s_own_error_comes_through(name, callback):
    def fall(*_):
        raise KeyError("the robot fell over")

    check(name, fall, KeyError, "robot", callback and callback())


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda s, r, terminated, truncated, info: (s, r, terminated, info), "five values"),
        (lambda s, r, terminated, truncated, info: None, "five values"),
        (lambda s, r, terminated, truncated, info: (s, r, terminated, truncated, None), "dictionary"),
    ],
)
def test_a_result_of_the_wrong_form(spoil, message):
    check("table", spoil, ValueError, message)


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("table", lambda _, *rest: (7, *rest), "observation"),
        ("table", lambda _, *rest: (-1, *rest), "observation"),
        ("tiles", lambda _, *rest: (np.full(2, np.nan), *rest), "observation"),
        ("DQN", lambda s, _, *rest: (s, np.nan, *rest), "reward"),
    ],
)
def test_behind_a_vec_env_wrapper(name, spoil, message):
    check(name, spoil, ValueError, message, wrap=lambda env: VecMonitor(DummyVecEnv([lambda: env])))


def test_a_first_observation_outside_the_space():
    env = gym.wrappers.TransformObservation(gym.make("RLCourse/Football-v0"), lambda s: s + 7, None)
    with pytest.raises(ValueError, match=r"observation.*10.* outside Discrete\(7\)"):
        rl_agents.QLearning("TabularPolicy", env).learn(10)
