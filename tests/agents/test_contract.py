"""What every agent owes to SB3, for every policy that it takes."""

import copy
import io
from typing import NamedTuple

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import CheckpointCallback, EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecMonitor, VecNormalize

import rl_agents
from rl_agents import Linear, TileCoding
from tests.agents.support import GRID, Spy, weights

SMALL_NETWORK = {"policy_kwargs": {"net_arch": [16]}}
TILES = {"policy_kwargs": {"features": TileCoding(n_tilings=3, n_tiles=5)}}
EXPLORE = {"epsilon": Linear(1, 0.2, steps=400)}


def as_picture(env):
    pictures = np.random.default_rng(0).integers(256, size=(12, 36, 36, 1), dtype=np.uint8)
    return gym.wrappers.TransformObservation(
        env, pictures.__getitem__, gym.spaces.Box(0, 255, (36, 36, 1), np.uint8)
    )


def as_dict(env):
    space = gym.spaces.Dict(row=gym.spaces.Discrete(3), column=gym.spaces.Box(0, 3, (1,)))
    return gym.wrappers.TransformObservation(
        env, lambda s: {"row": s // 4, "column": np.float32([s % 4])}, space
    )


class Pair(NamedTuple):
    agent: str
    policy: str
    settings: dict

    def __str__(self):
        variant = [
            f"{key}={value}" for key, value in self.settings.items() if key in ("lam", "n_steps", "critic")
        ]
        return "-".join([self.agent, self.policy, *variant])

    @property
    def cls(self):
        return getattr(rl_agents, self.agent)

    @property
    def wrapper(self):
        return {"CnnPolicy": as_picture, "MultiInputPolicy": as_dict}.get(self.policy)

    def env(self):
        env = gym.make(GRID, max_episode_steps=20)
        return self.wrapper(env) if self.wrapper else env

    def new(self, env=None, seed=3):
        return self.cls(
            self.policy, self.env() if env is None else env, seed=seed, **copy.deepcopy(self.settings)
        )

    @property
    def steps(self):
        return 60 if self.policy == "CnnPolicy" else 600


REPLAY = {"train_freq": 1, "learning_starts": 10, "batch_size": 4, "exploration_schedule": 0.3}
EPOCHS = {"n_steps": 5, "batch_size": 3, "n_epochs": 2}
TINY_CNN = {"policy_kwargs": {"features_extractor_kwargs": {"features_dim": 8}}}
# Torch runs these, so they also cover the loop as plain Python, and an optimizer without a compiled twin.
ADAGRAD = {
    "learning_rate": Linear(0.01, 0.001, steps=400),
    "policy_kwargs": {"net_arch": [4], "optimizer_class": torch.optim.Adagrad},
}
ON_DICTS = [
    ("TD", {}),
    ("MonteCarlo", EXPLORE),
    ("SARSA", EXPLORE | ADAGRAD),
    ("ExpectedSARSA", EXPLORE),
    ("QLearning", EXPLORE),
]
PAIRS = [
    Pair("TD", "TabularPolicy", {"lam": 0.8}),
    Pair("TD", "LinearPolicy", {"n_steps": 3, **TILES}),
    Pair("TD", "MlpPolicy", SMALL_NETWORK),
    Pair("MonteCarlo", "TabularPolicy", EXPLORE),
    Pair("MonteCarlo", "LinearPolicy", EXPLORE | TILES),
    Pair("MonteCarlo", "MlpPolicy", EXPLORE | SMALL_NETWORK),
    Pair("SARSA", "TabularPolicy", {"n_steps": 4, **EXPLORE}),
    Pair("SARSA", "LinearPolicy", {"lam": 0.8, "traces": "replacing", **EXPLORE, **TILES}),
    Pair("SARSA", "MlpPolicy", {"lam": 0.5, **EXPLORE, **SMALL_NETWORK}),
    Pair("ExpectedSARSA", "TabularPolicy", {"beta": Linear(0, 5, steps=400)}),
    Pair(
        "ExpectedSARSA",
        "LinearPolicy",
        {"lam": 0.5, **EXPLORE, "policy_kwargs": {"features": rl_agents.Fourier()}},
    ),
    Pair("ExpectedSARSA", "MlpPolicy", {"n_steps": 2, **EXPLORE, **SMALL_NETWORK}),
    Pair("QLearning", "TabularPolicy", EXPLORE),
    Pair("QLearning", "TabularPolicy", {"lam": 0.9, **EXPLORE}),
    Pair("QLearning", "LinearPolicy", {**EXPLORE, "policy_kwargs": {"features": rl_agents.RadialBasis()}}),
    Pair("QLearning", "MlpPolicy", EXPLORE | SMALL_NETWORK),
    *(Pair(name, "MultiInputPolicy", SMALL_NETWORK | settings) for name, settings in ON_DICTS),
    Pair("BatchTD", "TabularPolicy", {"lam": 0.5}),
    Pair("BatchMonteCarlo", "TabularPolicy", {}),
    Pair("LSTD", "TabularPolicy", {}),
    Pair("LSTD", "LinearPolicy", {"lam": 0.5, **TILES}),
    Pair("TDC", "TabularPolicy", {}),
    Pair("TDC", "LinearPolicy", {"policy_kwargs": {"features": rl_agents.Polynomial()}}),
    Pair("EmphaticTD", "TabularPolicy", {}),
    Pair("EmphaticTD", "LinearPolicy", TILES),
    Pair("TreeBackup", "LinearPolicy", EXPLORE | TILES),
    Pair("OfflineLambdaReturn", "TabularPolicy", {}),
    Pair("DoubleQLearning", "TabularPolicy", EXPLORE),
    Pair("DynaQ", "TabularPolicy", EXPLORE),
    Pair("SampleAverage", "TabularPolicy", {"epsilon": rl_agents.PerStateVisit(20)}),
    *(Pair(name, "TabularPolicy", {}) for name in ("UCB", "ThompsonSampling", "GradientBandit")),
    Pair("DynaQPlus", "TabularPolicy", EXPLORE),
    Pair("PrioritizedSweeping", "TabularPolicy", EXPLORE),
    Pair("DifferentialSARSA", "TabularPolicy", EXPLORE),
    Pair("DifferentialQLearning", "LinearPolicy", EXPLORE | TILES),
    Pair("DifferentialActorCritic", "TabularPolicy", {"n_steps": 7, "critic_learning_rate": 0.2}),
    Pair("REINFORCE", "TabularPolicy", {}),
    Pair("REINFORCE", "LinearPolicy", TILES),
    Pair("REINFORCE", "MlpPolicy", SMALL_NETWORK),
    Pair("REINFORCE", "CnnPolicy", TINY_CNN),
    Pair("REINFORCE", "MultiInputPolicy", SMALL_NETWORK),
    Pair("ActorCritic", "TabularPolicy", {"n_steps": 7}),
    Pair("ActorCritic", "TabularPolicy", {"critic": "q"}),
    Pair("ActorCritic", "LinearPolicy", TILES),
    Pair("ActorCritic", "MlpPolicy", {"n_steps": 7, **SMALL_NETWORK}),
    Pair("ActorCritic", "MlpPolicy", {"critic": "q", **SMALL_NETWORK}),
    Pair("ActorCritic", "CnnPolicy", TINY_CNN),
    Pair("ActorCritic", "MultiInputPolicy", SMALL_NETWORK),
    Pair("PPO", "MlpPolicy", EPOCHS | SMALL_NETWORK),
    Pair("PPO", "CnnPolicy", EPOCHS | TINY_CNN),
    Pair("PPO", "MultiInputPolicy", EPOCHS | SMALL_NETWORK),
    Pair("DQN", "MlpPolicy", {"n_steps": 3, **REPLAY, **SMALL_NETWORK}),
    Pair("DQN", "CnnPolicy", REPLAY | TINY_CNN),
    Pair("DQN", "MultiInputPolicy", REPLAY | SMALL_NETWORK),
]
# Compiling takes ten times as long as a pair's tests. So only these, which cover each loop and each kind of function,
# are sure to run compiled here; test_cold_and_warm.py holds the others' compiled loops to their plain ones.
COMPILED = {
    "QLearning-TabularPolicy",
    "SARSA-LinearPolicy-lam=0.8",
    "QLearning-MlpPolicy",
    "DynaQ-TabularPolicy",
    "REINFORCE-TabularPolicy",
    "ActorCritic-MlpPolicy-n_steps=7",
    "PPO-MlpPolicy-n_steps=5",
    "DQN-MlpPolicy-n_steps=3",
}


# One worker takes all of a pair's tests, so that its loop compiles once.
@pytest.fixture(
    params=[pytest.param(pair, marks=pytest.mark.xdist_group(str(pair))) for pair in PAIRS], ids=str
)
def pair(request):
    if str(request.param) not in COMPILED:
        request.getfixturevalue("plain_loops")
    return request.param


def through_file(agent, env=None, **kwargs):
    file = io.BytesIO()
    agent.save(file)
    return type(agent).load(file, env, **kwargs)


def test_the_pairs_cover_every_policy_of_every_agent():
    offered = {(pair.agent, policy) for pair in PAIRS for policy in pair.cls.policy_aliases}
    # These only add a hook to agents whose every policy is covered, so one pair will do for each.
    on_hooks = "Differential", "TreeBackup", "OfflineLambdaReturn"
    left_out = {(agent, policy) for agent, policy in offered if agent.startswith(on_hooks)}
    assert offered == {(pair.agent, pair.policy) for pair in PAIRS} | left_out
    assert {str(pair) for pair in PAIRS} > COMPILED


def test_any_other_policy_is_refused_by_name(pair):
    with pytest.raises(ValueError, match=f"{pair.agent} takes .*'{pair.policy}'.* not 'LstmPolicy'"):
        pair.cls("LstmPolicy", pair.env())


def test_learning_changes_the_weights_and_a_seed_fixes_how(pair):
    agent = pair.new()
    before = weights(agent)
    assert isinstance(agent, BaseAlgorithm)
    assert agent.learn(pair.steps) is agent
    assert agent.num_timesteps == pair.steps
    assert not np.array_equal(weights(agent), before)
    assert np.array_equal(weights(agent), weights(pair.new().learn(pair.steps)))
    assert not np.array_equal(weights(agent), weights(pair.new(seed=4).learn(pair.steps)))


def test_callbacks_change_nothing(pair, tmp_path):
    plain = weights(pair.new().learn(pair.steps))
    period = pair.steps // 3
    evaluation = EvalCallback(
        Monitor(pair.env()), eval_freq=period, n_eval_episodes=1, deterministic=False, verbose=0
    )
    assert np.array_equal(
        plain, weights(pair.new().learn(pair.steps, [evaluation, CheckpointCallback(period, tmp_path)]))
    )
    assert len(list(tmp_path.iterdir())) == 3
    spy = Spy()
    assert np.array_equal(plain, weights(pair.new().learn(pair.steps, spy)))
    assert len(spy.seen) == pair.steps


def test_a_callback_stops_training(pair):
    assert pair.new().learn(pair.steps, Spy(stop_at=17)).num_timesteps == 17


def test_predict_takes_one_observation_or_a_batch(pair):
    env = make_vec_env(pair.env, 3, seed=0)
    agent = pair.new(env).learn(pair.steps)
    single, _ = pair.env().reset(seed=0)
    for deterministic in True, False:
        action, state = agent.predict(single, deterministic=deterministic)
        assert (action.shape, state) == ((), None)
        assert agent.action_space.contains(action)
        assert agent.predict(env.reset(), deterministic=deterministic)[0].shape == (3,)
    assert (
        agent.predict(env.reset(), deterministic=True)[0][0] == agent.predict(single, deterministic=True)[0]
    )
    assert agent.action_probabilities(single).sum() == pytest.approx(1)
    assert -2 < evaluate_policy(agent, env, 2)[0] <= 1


@pytest.mark.slow
def test_vec_env_wrappers_change_nothing_but_rounding(pair):
    def env():
        return make_vec_env(pair.env, 3)

    plain, wrapped = (
        pair.new(env()),
        pair.new(VecNormalize(VecMonitor(env()), norm_obs=False, norm_reward=False)),
    )
    steps = min(pair.steps, 150)
    # Rounding decides the order of equal priorities, and so the counts of updates.
    learned = (lambda agent: agent.q_table) if pair.agent == "PrioritizedSweeping" else weights
    np.testing.assert_allclose(learned(wrapped.learn(steps)), learned(plain.learn(steps)), atol=1e-4)


def test_save_load_and_parameters_keep_the_model(pair, tmp_path):
    agent = pair.new().learn(pair.steps)
    agent.save(tmp_path / "model")
    loaded = pair.cls.load(tmp_path / "model")
    observation, _ = pair.env().reset(seed=0)
    assert np.array_equal(weights(loaded), weights(agent))
    assert np.array_equal(loaded.action_probabilities(observation), agent.action_probabilities(observation))
    for source in agent.get_parameters(), tmp_path / "model":
        other = pair.new(seed=9)
        other.set_parameters(source)
        assert np.array_equal(weights(other), weights(agent))
    loaded.set_env(pair.env())
    assert not np.array_equal(weights(loaded.learn(pair.steps)), weights(agent))
    assert through_file(agent, make_vec_env(pair.env, 2), force_reset=False).learn(20).num_timesteps == 20


@pytest.mark.parametrize("n_envs", [1, 2])
def test_a_split_run_equals_a_whole_one(pair, n_envs):
    def env():
        return make_vec_env(pair.env, n_envs)

    first, second = 2 * (pair.steps // 6 + 1), pair.steps
    if pair.agent == "PPO":  # which finishes its rollout
        first -= first % (2 * pair.settings["n_steps"])
    whole = weights(pair.new(env()).learn(first + second))
    agent = pair.new(env()).learn(first)
    loaded = through_file(agent, env(), force_reset=False)
    if pair.agent == "DQN":
        agent.save_replay_buffer(buffer := io.BytesIO())
        loaded.load_replay_buffer(buffer)
    assert np.array_equal(weights(agent.learn(second, reset_num_timesteps=False)), whole)
    assert loaded.learn(second, reset_num_timesteps=False).num_timesteps == first + second
    if pair.wrapper is None:  # a wrapper may have state of its own, so its episode starts anew
        assert np.array_equal(weights(loaded), whole)


def test_a_callback_may_keep_copies(pair):
    if pair.policy == "CnnPolicy":
        pytest.skip("SB3's VecTransposeImage cannot be copied")
    copies = []

    def keep(locals_, _):
        if (model := locals_["self"]).num_timesteps == 30:
            copies.extend([copy.deepcopy(model), weights(model), copy.deepcopy(model.policy)])
        return True

    pair.new().learn(60, keep)
    assert np.array_equal(weights(copies[0]), copies[1])
    assert copies[0].learn(30, reset_num_timesteps=False).num_timesteps >= 60


def test_a_copy_learns_on_its_own(pair):
    if pair.policy == "CnnPolicy":
        pytest.skip("SB3's VecTransposeImage cannot be copied")
    agent = pair.new().learn(pair.steps)
    twin, before = copy.deepcopy(agent), weights(agent)
    twin.learn(pair.steps, reset_num_timesteps=False)
    assert np.array_equal(weights(agent), before)
    assert np.array_equal(weights(twin), weights(agent.learn(pair.steps, reset_num_timesteps=False)))
