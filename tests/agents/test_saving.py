"""What a model's file holds, and how code that it cannot hold is supplied."""

import json
import subprocess
import sys
import zipfile
from collections import Counter, deque
from fractions import Fraction

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.envs.classic_control import CartPoleEnv
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.utils import ConstantSchedule, FloatSchedule, LinearSchedule
from stable_baselines3.common.vec_env import SubprocVecEnv, VecNormalize

from rl_agents import (
    DQN,
    TD,
    ActorCritic,
    Exponential,
    MissingCodeError,
    PerVisit,
    QLearning,
    load_model,
)
from rl_agents.saving.wrappers import wrappers_of
from tests.agents.support import FOOTBALL, GRID, Scripted, weights


@pytest.fixture
def path(tmp_path):
    QLearning("TabularPolicy", FOOTBALL, gamma=0.9, seed=0).learn(1001).save(tmp_path / "model")
    return tmp_path / "model.zip"


def test_the_layout_is_sb3_s(path):
    with zipfile.ZipFile(path) as zipped:
        assert {"data", "policy.pth", "pytorch_variables.pth", "_stable_baselines3_version"} < set(
            zipped.namelist()
        )
        assert json.loads(zipped.read("data"))["format_version"] == 1


@pytest.mark.parametrize(
    "rate",
    [
        0.5,
        np.float32(0.5),
        PerVisit(0.7),
        Exponential(1, 0.1, episodes=5),
        LinearSchedule(1, 0.1, 0.5),
        FloatSchedule(ConstantSchedule(0.2)),
    ],
    ids=repr,
)
def test_stock_schedules_are_stored(rate, tmp_path):
    agent = QLearning("TabularPolicy", GRID, rate, seed=0)
    agent.save(tmp_path / "model")
    assert np.array_equal(
        QLearning.load(tmp_path / "model", gym.make(GRID)).learn(500).q_table, agent.learn(500).q_table
    )


@pytest.mark.usefixtures("plain_loops")
def test_the_zoo_s_schedule_is_stored(tmp_path):
    # Importing the Zoo would patch Gymnasium for all later tests.
    script = f"""
import rl_agents, rl_zoo3
rl_agents.QLearning("TabularPolicy", "{GRID}", rl_zoo3.linear_schedule(0.8)).save({str(tmp_path / "model")!r})
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert QLearning.load(tmp_path / "model").learning_rate(0.25) == pytest.approx(0.2)


def test_a_user_s_schedule_is_asked_for_only_when_training_needs_it(tmp_path):
    agent = QLearning("TabularPolicy", FOOTBALL, epsilon=lambda remaining: 0.4, seed=0).learn(1000)
    agent.save(tmp_path / "model")
    loaded = QLearning.load(tmp_path / "model", gym.make(FOOTBALL))
    assert loaded.action_probabilities(4).tolist() == pytest.approx([0.7, 0.1, 0.1, 0.1])
    loaded.save(tmp_path / "again")
    with pytest.raises(MissingCodeError, match=r'custom_objects=\{"epsilon"'):
        loaded.learn(10)
    supplied = QLearning.load(
        tmp_path / "again", gym.make(FOOTBALL), custom_objects={"epsilon": 0.2, "unused": 1}
    )
    assert supplied.learn(10).exploration_rate == 0.2


class MyExtractor(FlattenExtractor):
    pass


@pytest.mark.parametrize(
    ("policy", "key", "code"),
    [
        ("LinearPolicy", "features", lambda s: np.eye(7)[s]),
        ("MlpPolicy", "features_extractor_class", MyExtractor),
    ],
)
def test_code_that_predicting_needs_is_asked_for_at_once(policy, key, code, tmp_path):
    agent = QLearning(policy, FOOTBALL, policy_kwargs={key: code})
    agent.update(4, 0, 7, 6, True)
    agent.save(tmp_path / "model")
    with pytest.raises(MissingCodeError, match=f'"{key}"'):
        QLearning.load(tmp_path / "model")
    for custom_objects in {key: code}, {"policy_kwargs": {key: code}}:
        assert np.array_equal(
            weights(QLearning.load(tmp_path / "model", custom_objects=custom_objects)), weights(agent)
        )


def test_stock_classes_are_stored_by_name(tmp_path):
    kwargs = {
        "activation_fn": torch.nn.ELU,
        "optimizer_class": torch.optim.AdamW,
        "net_arch": {"pi": [4], "vf": [3]},
    }
    ActorCritic("MlpPolicy", "Pendulum-v1", policy_kwargs=kwargs).save(tmp_path / "model")
    assert ActorCritic.load(tmp_path / "model").policy_kwargs == kwargs


def test_an_evaluated_model_is_stored_as_its_policy(path):
    TD("TabularPolicy", FOOTBALL, 1.0, 0.9, target_policy=QLearning.load(path)).save(path)
    assert TD.load(path, gym.make(FOOTBALL)).learn(10).v_table[3] == pytest.approx(6.3)


def test_load_takes_settings_and_checks_the_spaces(path):
    assert QLearning.load(path, gamma=0.5).gamma == 0.5
    with pytest.raises(TypeError, match="no setting gama"):
        QLearning.load(path, gama=0.5)
    with pytest.raises(ValueError, match="spaces do not match"):
        QLearning.load(path, gym.make(GRID))
    with pytest.raises(ValueError, match="needs an environment"):
        QLearning.load(path).learn(10)


@pytest.mark.usefixtures("plain_loops")
@pytest.mark.parametrize("cls", [ActorCritic, DQN])
def test_a_model_from_under_vec_normalize_can_act_on_raw_observations(cls, tmp_path):
    env = VecNormalize(make_vec_env("CartPole-v1"), clip_obs=2, norm_reward=False)
    agent = cls("MlpPolicy", env, seed=0).learn(500)
    agent.save(tmp_path / "model")
    raw, opened = (
        np.random.default_rng(0).normal(size=(50, 4)) / 5,
        load_model(tmp_path / "model", "CartPole-v1"),
    )
    expected = agent.state_values(env.normalize_obs(raw))
    np.testing.assert_allclose(opened.state_values(raw), expected, atol=1e-6)
    assert not np.allclose(agent.state_values(raw), expected, atol=1e-6)
    with pytest.raises(ValueError, match="under VecNormalize"):
        opened.learn(1)


@pytest.mark.parametrize("number", [np.float64, np.float32, np.int64])
def test_numpy_s_numbers_among_an_optimizer_s_settings(number, tmp_path):
    DQN("MlpPolicy", FOOTBALL, policy_kwargs={"optimizer_kwargs": {"weight_decay": number(2)}}).save(
        tmp_path / "model"
    )
    assert DQN.load(tmp_path / "model").policy.optimizer.param_groups[0]["weight_decay"] == 2


def test_a_fraction_and_a_subclass_of_a_space_are_stored_as_what_they_stand_for(tmp_path):
    class Rooms(gym.spaces.Discrete):
        pass

    env = Scripted(Rooms(3, start=1), gym.spaces.Discrete(2))
    QLearning("TabularPolicy", env, gamma=Fraction(3, 4)).save(tmp_path / "model")
    assert QLearning.load(tmp_path / "model").observation_space == gym.spaces.Discrete(3, start=1)
    assert QLearning.load(tmp_path / "model", env).gamma == 0.75


def test_custom_objects_leave_the_insides_of_attributes_alone(tmp_path):
    agent = QLearning("TabularPolicy", FOOTBALL)
    agent.notes = {"gamma": "a guess"}
    agent.save(tmp_path / "model", include=["notes"])
    loaded = QLearning.load(tmp_path / "model", custom_objects={"gamma": 0.5})
    assert (loaded.gamma, loaded.notes) == (0.5, {"gamma": "a guess"})


@pytest.mark.parametrize("cls", [QLearning, ActorCritic, DQN])
def test_a_subclass_may_fix_a_keyword_and_keep_plain_attributes(cls, tmp_path):
    class Mine(cls):
        def __init__(self, env, policy, **settings):
            super().__init__(policy, env, gamma=0.9, **settings)
            self.seen, self._best, self.helper = Counter(), None, object()

    agent = Mine(FOOTBALL, "MlpPolicy")
    agent.seen[3, "right"] += 2
    agent.gamma, agent._best, agent.recent, agent.scale = 0.8, {1, 2}, deque([1.5], 3), torch.ones(2)
    with pytest.warns(UserWarning, match="will lack helper"):
        agent.save(tmp_path / "model")
    loaded = Mine.load(tmp_path / "model")
    assert (loaded.gamma, loaded.seen[3, "right"], loaded.seen[0], loaded._best) == (0.8, 2, 0, {1, 2})
    assert ([*loaded.recent], loaded.recent.maxlen, loaded.scale.tolist()) == ([1.5], 3, [1, 1])


def test_include_wins_over_exclude_and_cannot_add_the_environment(tmp_path):
    agent = QLearning("TabularPolicy", FOOTBALL, gamma=0.5, seed=3)
    agent.kept = agent.dropped = 1
    agent.save(tmp_path / "model", exclude=["gamma", "seed", "kept", "dropped"], include=["gamma", "kept"])
    loaded = QLearning.load(tmp_path / "model")
    assert (loaded.gamma, loaded.seed, loaded.kept, hasattr(loaded, "dropped")) == (0.5, None, 1, False)
    agent.learn(10).save(tmp_path / "model", exclude=["num_timesteps"])
    assert QLearning.load(tmp_path / "model").num_timesteps == 0
    with pytest.raises(ValueError, match="cannot hold env"):
        agent.save(tmp_path / "model", include=["env"])


class Counting(gym.Wrapper):
    def step(self, action):
        return super().step(action)


def wrapped():
    env = gym.wrappers.TransformReward(gym.make("CartPole-v1"), abs)
    return gym.wrappers.RecordEpisodeStatistics(gym.Wrapper(gym.wrappers.NormalizeObservation(env)))


@pytest.mark.usefixtures("plain_loops")
def test_a_file_notes_the_wrappers_behind_which_the_model_learned(tmp_path):
    env = VecNormalize(make_vec_env(lambda: Counting(wrapped())), norm_obs=False)
    expected = {
        "VecNormalize": ["rewards"],
        "Counting": ["observations", "actions", "rewards"],
        "NormalizeObservation": ["observations"],
        "TransformReward": ["rewards"],
    }
    DQN("MlpPolicy", env).learn(4).save(tmp_path / "model")
    DQN.load(tmp_path / "model").save(tmp_path / "again")
    assert DQN.load(tmp_path / "again").learned_behind == expected
    assert DQN("MlpPolicy", "CartPole-v1").learn(4).learned_behind == {}


@pytest.mark.parametrize("make", [lambda: gym.make("CartPole-v1"), CartPoleEnv])
def test_wrappers_in_other_processes_are_known_by_name(make):
    env = SubprocVecEnv([lambda: Counting(gym.wrappers.TimeLimit(make(), 5))], "fork")
    assert [*wrappers_of(env)] == ["Counting"]
    env.close()


def test_attributes_are_told_from_ours_without_the_sources(tmp_path, monkeypatch):
    monkeypatch.delattr("inspect.getsource")
    agent = ActorCritic("TabularPolicy", FOOTBALL)
    agent.state = agent.legal = 3  # our code assigns these names too, but on other objects
    agent.save(tmp_path / "model")
    loaded = ActorCritic.load(tmp_path / "model")
    assert (loaded.state, loaded.legal) == (3, 3)
