"""What a program written for SB3's DQN may count on."""

import copy
import inspect
import pickle
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.callbacks import BaseCallback, CheckpointCallback, EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.envs import BitFlippingEnv, FakeImageEnv, SimpleMultiObsEnv
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecNormalize
from stable_baselines3.dqn.policies import DQNPolicy, QNetwork
from torch import nn

from rl_agents import DQN, Linear, MissingCodeError, ModelFileError
from rl_agents.replay import PRESETS, preset


class Diary(BaseCallback):
    def __init__(self, stop_at=None):
        super().__init__()
        self.entries, self.stop_at = [], stop_at

    def _on_step(self):
        model = self.model
        same = torch.equal(*(next(net.parameters()) for net in (model.q_net, model.q_net_target)))
        state = model.num_timesteps, model.replay_buffer.size(), model._n_updates, same
        self.entries.append((*state, round(model.exploration_rate, 9) if self.n_calls > 1 else None))
        return model.num_timesteps != self.stop_at

    def _on_rollout_end(self):
        self.entries.append(("end", self.model._n_updates))


def weights(model):
    return model.policy.parameters_to_vector().tolist()


@pytest.mark.parametrize(("train_freq", "n_updates"), [(8, 2), ((2, "episode"), 3)])
def test_evaluating_on_the_training_environment_does_not_put_off_training(train_freq, n_updates):
    """Episodes are cut off after steps 3, 6, 9, …, and the last rollout is finished."""
    env = make_vec_env("MountainCar-v0", env_kwargs={"max_episode_steps": 5})
    model = DQN("MlpPolicy", env, learning_starts=0, train_freq=train_freq)
    assert (
        model.learn(16, EvalCallback(env, eval_freq=3, n_eval_episodes=1, verbose=0))._n_updates == n_updates
    )


def test_sb3s_keywords_come_first_with_its_defaults():
    for ours, theirs in (DQN, sb3.DQN), (DQN.learn, sb3.DQN.learn):
        ours, theirs = (
            [  # ours may go without `total_timesteps`, given `max_episodes`
                (p.name, p.name == "total_timesteps" or p.default)
                for p in inspect.signature(each).parameters.values()
            ]
            for each in (ours, theirs)
        )
        assert ours[: len(theirs)] == theirs


@pytest.mark.parametrize(
    ("n_envs", "stop_at", "options"),
    [
        (1, None, {}),
        (1, 40, {}),
        (1, None, {"learning_starts": 15.5, "target_update_interval": 9.5}),
        (3, None, {"train_freq": 5, "gradient_steps": -1}),
        (1, None, {"train_freq": (2, "episode"), "gradient_steps": 3}),
    ],
)
def test_storing_syncing_and_training_keep_sb3s_order(n_envs, stop_at, options):
    results = []
    for algorithm in (DQN, sb3.DQN):
        env, diary = make_vec_env("RLCourse/Chain-v0", n_envs), Diary(stop_at)
        settings = {
            "learning_starts": 12,
            "target_update_interval": 14,
            "exploration_fraction": 0.7,
        } | options
        model = algorithm("MlpPolicy", env, **settings).learn(101, diary)
        results.append((model.num_timesteps, model._n_updates, diary.entries))
    (*ours, our_entries), (*theirs, their_entries) = results
    assert ours == theirs
    assert our_entries[: len(their_entries)] == their_entries


@pytest.mark.parametrize("env_id", ["CartPole-v1", "RLCourse/GridWorld-v0"])
def test_callbacks_do_not_change_what_is_learned(env_id, tmp_path):
    options = {"seed": 0, "prioritized_replay": True, "target_update_interval": 50}
    callbacks = None, Diary(), CheckpointCallback(150, tmp_path, save_replay_buffer=True)
    first, *others = (weights(DQN("MlpPolicy", env_id, **options).learn(400, each)) for each in callbacks)
    assert others == [first, first]
    model = DQN.load(tmp_path / "rl_model_300_steps.zip")
    model.load_replay_buffer(tmp_path / "rl_model_replay_buffer_300_steps.pkl")
    assert model.replay_buffer.size() == 299


def test_resuming_from_files_is_exact_and_schedules_go_on(tmp_path):
    options = {"seed": 0, "n_steps": 3, "dueling": True, "buffer_size": 300, "target_update_interval": 70}
    options |= {
        "exploration_schedule": Linear(1, 0, steps=2000),
        "learning_rate": Linear(1e-3, 0, steps=1500),
    }
    options |= {"prioritized_replay": True, "prioritized_replay_beta": 0.5}
    whole = DQN("MlpPolicy", "RLCourse/GridWorld-v0", **options).learn(1000)
    half = DQN("MlpPolicy", "RLCourse/GridWorld-v0", **options).learn(500)
    half.save(tmp_path / "model")
    half.save_replay_buffer(tmp_path / "buffer")
    resumed = DQN.load(tmp_path / "model", gym.make("RLCourse/GridWorld-v0"), force_reset=False)
    resumed.load_replay_buffer(tmp_path / "buffer")
    assert resumed.exploration_rate == 0.75
    assert weights(resumed.learn(500, reset_num_timesteps=False)) == weights(whole)


def test_a_checkpoint_keeps_the_rhythm_of_updates(tmp_path):
    whole = DQN("MlpPolicy", "RLCourse/GridWorld-v0").learn(200, CheckpointCallback(120, tmp_path, "m", True))
    resumed = DQN.load(tmp_path / "m_120_steps", "RLCourse/GridWorld-v0", force_reset=False)
    resumed.load_replay_buffer(tmp_path / "m_replay_buffer_120_steps")
    resumed.learn(80, reset_num_timesteps=False)
    assert (resumed.num_timesteps, resumed._n_updates) == (200, whole._n_updates)
    without_buffer = DQN.load(tmp_path / "m_120_steps", "RLCourse/GridWorld-v0", force_reset=False)
    assert without_buffer.learn(80, reset_num_timesteps=False)._n_updates == whole._n_updates


def test_a_model_file_does_not_pretend_to_hold_the_buffer(tmp_path):
    with pytest.raises(ValueError, match="save_replay_buffer"):
        DQN("MlpPolicy", "CartPole-v1").save(tmp_path / "model", include=["replay_buffer"])


def test_a_silent_run_leaves_its_figures_behind():
    model = DQN("MlpPolicy", "CartPole-v1", Linear(1e-3, 0, steps=400)).learn(200)
    assert model.logger.name_to_value["train/n_updates"] == 25
    assert model.policy.optimizer.param_groups[0]["lr"] == 5e-4


def test_a_pickled_number_in_an_sb3_file_is_named(tmp_path):
    sb3.DQN("MlpPolicy", "CartPole-v1", batch_size=np.int64(16)).save(tmp_path / "theirs")
    with pytest.raises(MissingCodeError, match=r"custom_objects.*batch_size"):
        DQN.load(tmp_path / "theirs", "CartPole-v1")


def test_epsilon_does_not_jump_back_up():
    model = DQN("MlpPolicy", "CartPole-v1", exploration_fraction=1.0).learn(100)
    diary = Diary()
    model.learn(900, diary, reset_num_timesteps=False)
    assert diary.entries[1][-1] == 0.05


def test_predict_explores_row_by_row():
    model = DQN("MlpPolicy", "RLCourse/GridWorld-v0", seed=0)
    model.exploration_rate, states = 0.4, np.zeros(20_000, int)
    expected = np.full(4, 0.1)
    expected[model.predict(0, deterministic=True)[0]] = 0.7
    assert model.action_probabilities(0) == pytest.approx(expected)
    assert np.bincount(model.predict(states)[0]) / len(states) == pytest.approx(expected, abs=0.015)


def test_threads_may_predict_at_once():
    model = DQN("MlpPolicy", "CartPole-v1")
    batches = np.random.default_rng(0).normal(size=(300, 500, 4))
    with ThreadPoolExecutor(4) as threads:
        np.testing.assert_array_equal(
            [*map(model.action_values, batches)], [*threads.map(model.action_values, batches)]
        )


POLICIES = {
    "MlpPolicy": lambda: gym.make("CartPole-v1"),
    "CnnPolicy": lambda: FakeImageEnv(screen_height=36, screen_width=40, n_channels=3),
    "MultiInputPolicy": SimpleMultiObsEnv,
}


@pytest.mark.parametrize("policy", POLICIES)
def test_weights_and_files_move_between_us_and_sb3(policy, tmp_path):
    env, options = POLICIES[policy](), {"buffer_size": 100, "learning_starts": 8, "batch_size": 4}
    options |= {"train_freq": 3, "policy_kwargs": {"activation_fn": nn.Tanh, "net_arch": [8]}}
    theirs = sb3.DQN(policy, env, LinearSchedule(1e-3, 1e-4, 1), **options).learn(30)
    theirs.save(tmp_path / "theirs")
    ours = DQN.load(tmp_path / "theirs", env)
    assert (ours.train_freq, ours.num_timesteps, ours.batch_size) == (theirs.train_freq, 30, 4)
    assert ours.lr_schedule(0.5) == theirs.lr_schedule(0.5)
    for _direction in range(2):
        observation = env.observation_space.sample()
        expected = theirs.q_net(theirs.policy.obs_to_tensor(observation)[0])[0].detach()
        np.testing.assert_allclose(ours.action_values(observation), expected, atol=1e-5)
        assert (
            ours.predict(observation, deterministic=True)[0]
            == theirs.predict(observation, deterministic=True)[0]
        )
        before = weights(ours)
        assert weights(ours.learn(30, reset_num_timesteps=False)) != before
        ours.save(tmp_path / "ours")
        theirs.set_parameters(tmp_path / "ours")
    assert weights(DQN.load(tmp_path / "ours")) == weights(theirs)
    assert theirs.learn(30)._n_updates == 16


class Normalising(BaseFeaturesExtractor):
    def __init__(self, space):
        super().__init__(space, 4)
        self.norm = nn.BatchNorm1d(4)

    def forward(self, x):
        return self.norm(x)


def test_what_only_a_pickle_could_rebuild_is_named(tmp_path, monkeypatch):
    env, path = gym.make("CartPole-v1"), tmp_path / "theirs.zip"
    sb3.DQN("MlpPolicy", env, lambda _: 0.1, policy_kwargs={"features_extractor_class": Normalising}).save(
        path
    )
    sb3.A2C("MlpPolicy", env).save(tmp_path / "a2c")
    monkeypatch.setattr("cloudpickle.loads", pytest.fail)
    with pytest.raises(ModelFileError, match="env="):
        DQN.load(path)
    with pytest.raises(ModelFileError, match="neither"):
        DQN.load(tmp_path / "a2c", env)
    with pytest.raises(MissingCodeError, match="features_extractor_class"):
        DQN.load(path, env)
    model = DQN.load(path, env, custom_objects={"features_extractor_class": Normalising})
    assert model.predict(env.reset()[0])[0] in (0, 1)
    with pytest.raises(MissingCodeError, match="learning_rate"):
        model.learn(10)


def test_batch_norm_statistics_reach_the_target():
    options = {"target_update_interval": 122, "policy_kwargs": {"features_extractor_class": Normalising}}
    model = DQN("MlpPolicy", "CartPole-v1", train_freq=61, gradient_steps=2, learning_starts=0, **options)
    online, target = (net.features_extractor.norm for net in (model.q_net, model.q_net_target))
    model.learn(61)
    means = online.running_mean.tolist()
    assert model.learn(61)._n_updates == online.num_batches_tracked == 4
    assert target.running_mean.tolist() == means != [0] * 4


def test_a_policy_with_its_own_q_network():
    class Shifted(QNetwork):
        def forward(self, obs):
            return super().forward(obs) + 5

    class Policy(DQNPolicy):
        def make_q_net(self):
            return Shifted(**self._update_features_extractor(self.net_args))

    model = DQN(Policy, "RLCourse/Football-v0").learn(120)
    np.testing.assert_allclose(model.action_values([1, 3]), model.q_net(torch.tensor([1, 3])).detach())
    assert model.action_values(3).min() > 4


def test_a_subclass_may_replace_train():
    class Mine(DQN):
        def train(self, gradient_steps, batch_size=100):
            self._update_learning_rate(self.policy.optimizer)
            samples = self.replay_buffer.sample(batch_size, env=self._vec_normalize_env)
            self.policy.optimizer.zero_grad()
            (self.q_net(samples.observations) - 7).square().mean().backward()
            self.policy.optimizer.step()
            self._n_updates += gradient_steps

    class Unsupported(DQN):
        def _sample_action(self): ...

    model = Mine("MlpPolicy", "RLCourse/Football-v0", 0.01, seed=0).learn(1100)
    assert model._n_updates == 250
    assert model.action_values(3) == pytest.approx([7] * 4, abs=0.1)
    with pytest.raises(TypeError, match="_sample_action"):
        Unsupported("MlpPolicy", "CartPole-v1").learn(1)


class OwnBuffer(ReplayBuffer):
    pass


@pytest.mark.parametrize("buffer_class", [None, OwnBuffer])
def test_vec_normalize_stores_raw_steps_and_normalises_batches(buffer_class):
    env = VecNormalize(
        make_vec_env("MountainCar-v0", seed=0, env_kwargs={"max_episode_steps": 30}), clip_reward=0.1
    )
    model = DQN("MlpPolicy", env, replay_buffer_class=buffer_class, learning_starts=190, seed=0).learn(200)
    raw, seen = model.replay_buffer.sample(2000), model.last_batch.before.view(np.float32)
    assert (raw.rewards == -1).all()
    assert not raw.dones.any()
    position, (next_position, velocity) = raw.observations[:, 0], raw.next_observations.T
    torch.testing.assert_close(next_position, position + velocity)
    gaps = np.abs(env.unnormalize_obs(seen)[:, None] - raw.observations.numpy()).sum(axis=2)
    assert gaps.min(axis=1).max() < 1e-6
    assert model.last_batch.reward == pytest.approx(np.full(32, env.normalize_reward(np.array(-1.0))))


def test_hindsight_replay_solves_bit_flipping(tmp_path):
    env, options = (
        BitFlippingEnv(n_bits=4, max_steps=4),
        {"train_freq": 1, "target_update_interval": 100, "seed": 0},
    )
    model = DQN(
        "MultiInputPolicy", env, 2e-3, 5000, replay_buffer_class=sb3.HerReplayBuffer, gamma=0.9, **options
    )
    assert np.mean(model.learn(2500).ep_success_buffer) > 0.8
    model.save(tmp_path / "model")
    assert type(DQN.load(tmp_path / "model", env).replay_buffer) is sb3.HerReplayBuffer
    with pytest.raises(TypeError, match="pickle"):
        model.save_replay_buffer(tmp_path / "buffer")


def test_replaced_tensors_and_copies_keep_learning():
    class Reload(BaseCallback):
        def _on_step(self):
            if self.num_timesteps == 150:
                self.model.policy.load_from_vector(self.model.policy.parameters_to_vector())
            return True

    plain = DQN("MlpPolicy", "CartPole-v1", seed=0).learn(300)
    assert weights(DQN("MlpPolicy", "CartPole-v1", seed=0).learn(300, Reload())) == weights(plain)
    copies = copy.deepcopy(plain), pickle.loads(pickle.dumps(plain))
    expected = weights(plain.learn(100, reset_num_timesteps=False))
    assert [weights(each.learn(100, reset_num_timesteps=False)) for each in copies] == [expected] * 2


def test_spaces_that_start_elsewhere_and_tuples():
    class Offset(gym.Env):
        observation_space = gym.spaces.Tuple([gym.spaces.Discrete(2, start=5)])
        action_space = gym.spaces.Discrete(2, start=-1)

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.state = 5 + int(self.np_random.integers(2))
            return (self.state,), {}

        def step(self, action):
            return (5,), float(action == self.state - 6), True, False, {}

    model = DQN("MlpPolicy", Offset(), 1e-2, seed=0, exploration_fraction=1).learn(1000)
    assert [model.predict((state,), deterministic=True)[0] for state in (5, 6)] == [-1, 0]


def test_a_buffer_that_cannot_fit_is_refused_before_any_step():
    env = FakeImageEnv(screen_height=84, screen_width=84, n_channels=3)
    model = DQN("CnnPolicy", env, buffer_size=10**9)
    with pytest.raises(MemoryError, match="lower buffer_size"):
        model.learn(10**9)
    assert model.num_timesteps == 0


@pytest.mark.parametrize("name", PRESETS)
def test_presets_train_and_save(name, tmp_path):
    model = DQN("MlpPolicy", "CartPole-v1", **preset(name, learning_starts=0, gradient_steps=1)).learn(256)
    model.save(tmp_path / "model")
    assert DQN.load(tmp_path / "model", model.env).learn(256)._n_updates == 2 * model._n_updates > 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"gamma": 1.5}, "gamma"),
        ({"batch_size": 0}, "batch_size"),
        ({"buffer_size": 10**12}, "buffer_size"),
        ({"n_steps": 0}, "n_steps"),
        ({"train_freq": (1, "hour")}, "train_freq"),
        ({"exploration_final_eps": -1}, "exploration_final_eps"),
        ({"replay": False, "prioritized_replay": True}, "needs replay"),
        ({"replay": False, "train_freq": (1, "episode")}, "episodes"),
        ({"replay_buffer_class": OwnBuffer, "n_steps": 2}, "default replay_buffer_class"),
        ({"env": "Pendulum-v1"}, "Discrete action space"),
    ],
)
def test_bad_settings_are_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        DQN(**{"policy": "MlpPolicy", "env": "CartPole-v1"} | options)


@pytest.mark.parametrize("writer", [DQN, sb3.DQN])
def test_custom_objects_may_replace_the_exploration_rate(writer, tmp_path):
    writer("MlpPolicy", "CartPole-v1").learn(8).save(tmp_path / "model")
    assert (
        DQN.load(tmp_path / "model", "CartPole-v1", custom_objects={"exploration_rate": 0}).exploration_rate
        == 0
    )


def test_a_file_of_sb3_s_whose_optimizer_lists_the_target_network(tmp_path):
    theirs = sb3.DQN("MlpPolicy", "CartPole-v1", learning_starts=0)
    theirs.policy.optimizer = torch.optim.Adam(theirs.policy.parameters())  # as before SB3 2.4
    theirs.learn(8).save(tmp_path / "theirs")
    ours = DQN.load(tmp_path / "theirs", "CartPole-v1")
    assert weights(ours) == weights(theirs)
    assert [state["step"] for state in ours.learn(4).policy.optimizer.state.values()] == [3] * 6


def test_a_buffer_that_was_dropped_can_be_loaded_again(tmp_path):
    model = DQN("MlpPolicy", "CartPole-v1").learn(8)
    model.save_replay_buffer(tmp_path / "buffer")
    model.replay_buffer = None
    model.load_replay_buffer(tmp_path / "buffer")
    assert model.replay_buffer.size() == 8
