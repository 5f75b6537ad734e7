"""SB3's own PPO and A2C files act as they do in SB3, though nothing in them is unpickled."""

import gymnasium as gym
import numpy as np
import pytest
import sb3_contrib
import torch
from gymnasium import spaces
from stable_baselines3 import A2C, PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.envs import FakeImageEnv, SimpleMultiObsEnv
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.vec_env import VecNormalize

from rl_agents import MissingCodeError, ModelFileError, evaluate, grade, load_model, watch

BOX = spaces.Box(-1, 1, (3,))


@pytest.fixture(autouse=True)
def _without_unpickling(monkeypatch, tmp_path):
    monkeypatch.delattr("cloudpickle.loads")
    monkeypatch.chdir(tmp_path)


class Spaces(gym.Env):
    def __init__(self, action_space, observation_space=BOX):
        self.action_space, self.observation_space = action_space, observation_space


class Swish(torch.nn.SiLU):
    pass


class Contrary(ActorCriticPolicy):
    pass


@pytest.mark.parametrize(
    ("algorithm", "policy", "env", "settings"),
    [
        (PPO, "MlpPolicy", Spaces(spaces.Discrete(4)), {"learning_rate": lambda left: left}),
        (A2C, "MlpPolicy", Spaces(spaces.MultiDiscrete([2, 3])), {"policy_kwargs": {"net_arch": [5]}}),
        (
            PPO,
            "MlpPolicy",
            Spaces(spaces.MultiBinary(32)),
            {"policy_kwargs": {"activation_fn": torch.nn.ELU}},
        ),
        (A2C, "MlpPolicy", Spaces(BOX), {"policy_kwargs": {"net_arch": {"pi": [3, 4], "vf": []}}}),
        (PPO, "MlpPolicy", Spaces(BOX), {"use_sde": True, "policy_kwargs": {"squash_output": True}}),
        (
            A2C,
            "CnnPolicy",
            FakeImageEnv(),
            {"policy_kwargs": {"features_extractor_kwargs": {"features_dim": 8}}},
        ),
        (
            A2C,
            "MultiInputPolicy",
            SimpleMultiObsEnv(),
            {"policy_kwargs": {"share_features_extractor": False}},
        ),
    ],
)
def test_a_model_acts_as_it_did(algorithm, policy, env, settings):
    theirs = algorithm(policy, env, gamma=0.5, seed=0, **settings)
    theirs.save("model")
    ours = load_model("model", env)
    assert (type(ours).__name__, ours.gamma) == (algorithm.__name__, 0.5)
    env.observation_space.seed(0)
    for observation in (env.observation_space.sample() for _ in range(10)):
        actions = [model.predict(observation, deterministic=True)[0] for model in (ours, theirs)]
        tensor = theirs.policy.obs_to_tensor(observation)[0]
        assert np.array_equal(*actions)
        assert ours.policy.predict_values(tensor) == theirs.policy.predict_values(tensor)
    with pytest.raises(MissingCodeError, match=rf"{algorithm.__name__}\.load"):
        ours.learn(1)


def test_a_file_is_graded_and_watched():
    theirs = A2C("MlpPolicy", "RLCourse/GridWorld-v0", seed=0).learn(10)
    theirs.save("model")
    (row,) = evaluate("model.zip", "GridWorld").rows
    assert (row["agent"], row["steps"], row["exact"]) == ("A2C", 10, True)
    assert row["regret"] == grade(theirs, "RLCourse/GridWorld-v0").regret
    assert watch("model.zip", "GridWorld", max_steps=1, gif="play.gif")[0]["length"] == 1


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: PPO(Contrary, "CartPole-v1"), "its policy_class is a class from .*test_sb3_files"),
        (
            lambda: PPO("MlpPolicy", "CartPole-v1", policy_kwargs={"activation_fn": Swish}),
            "activation_fn is .*Swish",
        ),
        (lambda: sb3_contrib.RecurrentPPO("MlpLstmPolicy", "CartPole-v1"), "a class from sb3_contrib"),
        (lambda: sb3_contrib.TRPO("MlpPolicy", "CartPole-v1"), "only unpickling"),
        (lambda: A2C("MlpPolicy", VecNormalize(make_vec_env("CartPole-v1"))).learn(5), "VecNormalize"),
        (lambda: A2C("MlpPolicy", Spaces(spaces.Discrete(2), spaces.Box(0, 1, (4,)))), "observation space"),
        (
            lambda: A2C(
                "MlpPolicy", Spaces(spaces.MultiBinary(2), gym.make("CartPole-v1").observation_space)
            ),
            "action space",
        ),
    ],
)
def test_what_cannot_be_known_is_refused_by_name(make, cause):
    make().save("model")
    with pytest.raises(ModelFileError, match=cause):
        load_model("model", gym.make("CartPole-v1"))
