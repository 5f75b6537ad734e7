"""Actions with several axes, their masks, and predicting without an environment."""

import copy
import itertools
import json
import os
import pickle
import warnings
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.evaluation import evaluate_policy as evaluate_with_masks
from stable_baselines3 import a2c
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnvWrapper

import rl_agents
from rl_agents import DQN, REINFORCE, SARSA, TD, ActorCritic, ModelFileError, QLearning, TileCoding
from rl_agents.stepping.masks import has_masks
from tests.agents.stored import gradient_models
from tests.agents.stored.gradient_models import Panel
from tests.agents.support import FOOTBALL, weights

STORED = Path(gradient_models.__file__).parent / "0.2.0"
TWO_BY_TWO, TWO_BY_THREE = spaces.MultiDiscrete([2, 2]), spaces.MultiDiscrete([2, 3])


class Masked(Panel):
    def __init__(self, action_space, mask):
        super().__init__(action_space)
        self.mask, self.played = mask, set()

    def action_masks(self):
        return self.mask

    def step(self, action):
        self.played.add(tuple(action.tolist()))
        return super().step(action)


# A head for each axis


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cls", "space"),
    [(REINFORCE, spaces.MultiBinary([4, 8])), (ActorCritic, spaces.MultiDiscrete([3] * 70, start=[-1] * 70))],
)
def test_a_table_learns_each_of_many_axes(cls, space):
    agent = cls("TabularPolicy", Panel(space), seed=0).learn(6000)
    actions, _ = agent.predict([0, 1], deterministic=True)
    assert (actions.reshape(2, -1) == [[0], [1]]).all()
    assert space.contains(agent.predict(1)[0])
    with pytest.raises(ValueError, match="axis_probabilities"):
        agent.action_probabilities(0)


@pytest.mark.usefixtures("plain_loops")
def test_a_step_on_each_axis_is_the_textbook_s():
    env = Masked(TWO_BY_THREE, [1, 1, 1, 1, 0])
    paid = gym.wrappers.TransformReward(env, lambda _: 3.0)
    agent = REINFORCE("TabularPolicy", paid, 0.1, baseline=False, seed=0).learn(1)
    ((first, second),) = env.played
    score = np.r_[np.eye(2)[first] - 0.5, np.eye(2)[second] - 0.5, 0]
    np.testing.assert_allclose(agent.preferences.sum(axis=0), 0.1 * 3 * score)


def test_probabilities_of_combinations_are_products_and_predict_draws_them():
    agent = ActorCritic("TabularPolicy", Panel(TWO_BY_THREE), seed=0)
    agent.preferences[0] = np.log([0.2, 0.8, 0.5, 0.3, 0.2])
    expected = np.outer([0.2, 0.8], [0.5, 0.3, 0.2]).ravel()
    np.testing.assert_allclose(agent.axis_probabilities(0), [0.2, 0.8, 0.5, 0.3, 0.2])
    np.testing.assert_allclose(agent.action_probabilities(0), expected)
    drawn = agent.predict(np.zeros(20_000, int))[0] @ [3, 1]
    np.testing.assert_allclose(np.bincount(drawn) / len(drawn), expected, atol=0.015)


@pytest.mark.parametrize(("settings", "width"), [({}, 5), ({"joint_actions": True}, 6), ({"critic": "q"}, 6)])
def test_the_joint_softmax_is_there_by_keyword(settings, width, tmp_path):
    ActorCritic("TabularPolicy", Panel(TWO_BY_THREE), **settings).save(tmp_path / "model")
    assert ActorCritic.load(tmp_path / "model").preferences.shape == (2, width)


@pytest.mark.parametrize("name", gradient_models.MODELS)
@pytest.mark.usefixtures("plain_loops")
def test_models_of_0_2_0_predict_the_same_and_go_on_learning(name):
    algorithm, _, env, _ = gradient_models.MODELS[name]
    agent = getattr(rl_agents, algorithm).load(STORED / name, env(), force_reset=False)
    seen, before = gradient_models.behaviour(agent), weights(agent)
    for key, expected in json.loads((STORED / "held.json").read_text())[name].items():
        np.testing.assert_allclose(seen[key], expected, atol=1e-6, err_msg=key)
    assert agent.learn(50, reset_num_timesteps=False).num_timesteps == 253
    assert 0 < abs(weights(agent) - before).max() < np.inf


# Masks

LEARNERS = [(QLearning, {}), (REINFORCE, {}), (ActorCritic, {}), (ActorCritic, {"joint_actions": True})]


@pytest.mark.parametrize(("cls", "settings"), LEARNERS)
@pytest.mark.parametrize(
    ("space", "mask", "legal"),
    [
        (TWO_BY_TWO, [0, 1, 1, 1], [[1], [0, 1]]),
        (spaces.MultiBinary(2), [0, 1, 1, 1], [[1], [0, 1]]),
        (spaces.MultiBinary(3), [[1, 0], [1, 1], [0, 1]], [[0], [0, 1], [1]]),
        (TWO_BY_THREE, [1, 1, 0, 1, 1], [[0, 1], [1, 2]]),
    ],
)
@pytest.mark.usefixtures("plain_loops")
def test_a_mask_for_each_axis_is_obeyed(cls, settings, space, mask, legal):
    env, legal = Masked(space, mask), {*itertools.product(*legal)}
    agent = cls("TabularPolicy", env, seed=0, **settings).learn(200)
    assert env.played == legal
    assert {*map(tuple, agent.predict([0, 1] * 50)[0].tolist())} <= legal
    fresh = cls("TabularPolicy", Panel(space), seed=0, **settings)
    assert {*map(tuple, fresh.predict([0] * 99, action_masks=[mask] * 99)[0].tolist())} == legal


@pytest.mark.usefixtures("plain_loops")
def test_a_mask_over_combinations_serves_a_joint_softmax():
    env = Masked(TWO_BY_THREE, [1, 0, 0, 0, 1, 0])
    ActorCritic("TabularPolicy", env, joint_actions=True, seed=0).learn(100)
    assert env.played == {(0, 0), (1, 1)}


@pytest.mark.parametrize(
    ("cls", "space", "mask", "message"),
    [
        (ActorCritic, TWO_BY_THREE, [1, 0, 0, 0, 1, 0], "needs joint_actions=True"),
        (QLearning, TWO_BY_TWO, [0, 0, 1, 1], r"on some axis.*Discrete\(4\)"),
        (QLearning, TWO_BY_TWO, [[0, 1], [1, 1]], "would look the same"),
        (REINFORCE, spaces.MultiBinary(3), [1, 0, 1], "a row of 6 entries"),
    ],
)
def test_a_doubtful_mask_is_refused_by_name(cls, space, mask, message):
    with pytest.raises(ValueError, match=message):
        cls("TabularPolicy", Masked(space, mask)).learn(10)


class Chores(gym.Env):
    """Each of three chores may be done once. What is `shown` of them may not tell which are left."""

    action_space = spaces.Discrete(3)

    def __init__(self, space, shown):
        self.observation_space, self.shown = space, shown

    def action_masks(self):
        return self.left > 0

    def reset(self, *, seed=None, options=None):
        self.left = np.ones(3, np.int8)
        return self.shown(self.left), {}

    def step(self, action):
        was_left, self.left[action] = self.left[action], 0
        return self.shown(self.left), 1.0 if was_left else -9.0, not (was_left and self.left.any()), False, {}


@pytest.mark.usefixtures("plain_loops")
@pytest.mark.parametrize(
    ("cls", "space", "shown"),
    [
        (DQN, spaces.Box(0, 1, (3,)), np.float32),
        (ActorCritic, spaces.Box(0, 1, (3,)), np.float32),
        (ActorCritic, spaces.Discrete(4), np.sum),
    ],
)
def test_predict_says_when_it_cannot_know_the_mask(cls, space, shown, tmp_path):
    env = Monitor(Chores(space, shown))
    agent = cls("MlpPolicy", env, seed=0).learn(60)
    agent.save(tmp_path / "model")
    for model in agent, cls.load(tmp_path / "model"):
        with pytest.warns(UserWarning, match="may pick illegal actions"):
            evaluate_policy(model, env, 1)
        with warnings.catch_warnings(action="error"):
            assert evaluate_with_masks(model, env, 3)[0] == 3


def test_predict_is_silent_only_about_observations_whose_mask_it_has_seen():
    env = Monitor(Chores(spaces.MultiBinary(3), np.copy))
    agent = QLearning("TabularPolicy", env, seed=0)
    with pytest.warns(UserWarning, match="may pick illegal actions"):
        agent.learn(1).predict([1, 0, 0])
    with warnings.catch_warnings(action="error"):
        assert evaluate_policy(agent.learn(300), env, 3)[0] == 3


def test_only_a_method_is_taken_for_masks():
    class Bare(VecEnvWrapper):
        unwrapped = property(lambda self: self)
        reset = step_wait = None

        def has_attr(self, name):
            return self.get_attr(name)

    env = gym.make("CartPole-v1")
    env.unwrapped.action_masks = np.ones(2, bool)
    wrapped = Bare(DummyVecEnv([lambda: env]))
    assert not has_masks(wrapped.venv)
    assert not has_masks(wrapped)


@pytest.mark.parametrize("cls", [QLearning, ActorCritic])
def test_gymnasium_s_own_tables_take_what_predict_gives(cls):
    env = gym.make("FrozenLake-v1")
    action, _ = cls("TabularPolicy", env).predict(env.reset(seed=0)[0])
    assert env.step(action)[0] in (0, 1, 4)


# A policy alone

POLICIES = [
    (QLearning, "TabularPolicy", "RLCourse/Gambler-v0", {}),
    (SARSA, "LinearPolicy", "MountainCar-v0", {"features": TileCoding(2, 3)}),
    (QLearning, "MlpPolicy", "CartPole-v1", {"net_arch": [4]}),
    (REINFORCE, "TabularPolicy", "RLCourse/Gambler-v0", {}),
    (ActorCritic, "MlpPolicy", "Pendulum-v1", {"net_arch": [4], "activation_fn": torch.nn.ReLU}),
]


@pytest.mark.parametrize(("cls", "policy", "env_id", "kwargs"), POLICIES)
@pytest.mark.usefixtures("plain_loops")
def test_a_policy_is_copied_and_saved_without_its_agent(cls, policy, env_id, kwargs, tmp_path):
    env = Monitor(gym.make(env_id), str(tmp_path / "log"))  # whose open file cannot be pickled
    agent = cls(policy, env, policy_kwargs=kwargs, seed=0).learn(300)
    observations = [agent.observation_space.sample() for _ in range(30)]
    expected = agent.predict(observations, deterministic=True)[0]
    torch.save(agent.policy, tmp_path / "whole.pt")
    agent.policy.save(tmp_path / "policy")
    whole = torch.load(tmp_path / "whole.pt", weights_only=False)
    twins = copy.deepcopy(agent.policy), whole, type(agent.policy).load(tmp_path / "policy")
    for tensor in agent.policy.parameters():
        tensor.data.zero_()
    for twin in twins:
        np.testing.assert_allclose(twin.predict(observations, deterministic=True)[0], expected, atol=1e-6)
    env.close()


def test_sb3_s_class_opens_a_network_s_file(tmp_path):
    agent = ActorCritic("MlpPolicy", Panel(TWO_BY_THREE), policy_kwargs={"net_arch": [4]})
    agent.policy.save(tmp_path / "policy")
    theirs = a2c.MlpPolicy.load(tmp_path / "policy")
    assert np.array_equal(theirs.parameters_to_vector(), agent.policy.parameters_to_vector())


def test_loading_a_policy_runs_no_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    torch.save({"data": Trap()}, tmp_path / "zipped")
    (tmp_path / "bare").write_bytes(pickle.dumps(Trap(), 2))
    for name in "zipped", "bare":
        with pytest.raises(ModelFileError, match="could run code"):
            ActorCritic.policy_aliases["MlpPolicy"].load(tmp_path / name)
    assert not (tmp_path / "sprung").exists()


def test_values_of_states_choose_no_action():
    with pytest.raises(ValueError, match="use its agent's predict"):
        TD("TabularPolicy", FOOTBALL).policy.predict(3)
