"""Whatever users' code does to a DQN, it ends with the weights that SB3's does.

Every transition here is the same, so no random number matters.
"""

import copy
import multiprocessing

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from stable_baselines3.common import buffers
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import configure
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.utils import polyak_update
from stable_baselines3.common.vec_env import VecNormalize
from stable_baselines3.dqn.policies import DQNPolicy
from torch import nn

from rl_agents import DQN, QLearning
from rl_agents.replay import ReplayBuffer
from rl_agents.replay.dueling import DuelingPolicy


class Constant(gym.Env):
    observation_space, action_space = gym.spaces.Box(-1, 1, (2,)), gym.spaces.Discrete(1)

    def reset(self, seed=None, options=None):
        return np.float32([0.5, -1]), {}

    def step(self, action):
        return np.float32([0.5, -1]), 2.0, False, False, {}


class Calling(BaseCallback):
    def __init__(self, function, hook="step", at=None):
        super().__init__()
        self.function, self.hook, self.at = function, hook, at

    def call(self, hook):
        if hook == self.hook and self.at in (None, self.num_timesteps):
            self.function(self.model)
        return True

    def _on_step(self):
        return self.call("step")

    def _on_rollout_end(self):
        self.call("rollout_end")


def new(cls, policy="MlpPolicy", env=None, **settings):
    policy_kwargs = {"net_arch": [5], "activation_fn": nn.Tanh} | settings.pop("policy_kwargs", {})
    usual = {"learning_starts": 0, "buffer_size": 100, "batch_size": 4, "target_update_interval": 12}
    return cls(policy, env or Constant(), 0.01, policy_kwargs=policy_kwargs, seed=0, **usual | settings)


def assert_same(train):
    ours, theirs = train(DQN), train(sb3.DQN)
    torch.testing.assert_close(ours.policy.state_dict(), theirs.policy.state_dict(), rtol=1e-4, atol=1e-5)
    assert ours.policy.optimizer.param_groups[0]["lr"] == pytest.approx(
        theirs.policy.optimizer.param_groups[0]["lr"]
    )
    assert ours._n_updates == theirs._n_updates


def first(model):
    return model.q_net.q_net[0]


def shrink(model):
    for tensor in model.policy.parameters():
        tensor.data = 0.8 * tensor.data


def send_down_a_pipe(model):
    ours, theirs = multiprocessing.Pipe()
    with ours, theirs:
        ours.send((model.policy.state_dict(), model.policy.optimizer.state_dict()))
        theirs.recv()


def train_one_layer(model):
    model.policy.optimizer.zero_grad()
    first(model)(torch.ones(2)).sum().backward()
    model.policy.optimizer.step()


def replace_the_head(model):
    torch.manual_seed(1)
    model.q_net.q_net[2] = nn.Linear(5, 1)
    model.policy.optimizer = torch.optim.Adam(model.q_net.parameters())


def split_the_optimizer(model):
    groups = [
        {"params": first(model).parameters(), "weight_decay": 0.5},
        {"params": model.q_net.q_net[2].parameters()},
    ]
    model.policy.optimizer = torch.optim.AdamW(groups)


def replace_the_policy(model):
    model.policy = copy.deepcopy(model.policy)
    model.q_net, model.q_net_target = model.policy.q_net, model.policy.q_net_target
    shrink(model)


def halve_sampled_rewards(model):
    sample = model.replay_buffer.sample
    model.replay_buffer.sample = lambda *args, **kwargs: (batch := sample(*args, **kwargs))._replace(
        rewards=batch.rewards / 4
    )


CHANGES = {
    "freeze": lambda model: first(model).requires_grad_(False),
    "assign data": shrink,
    "pipe": send_down_a_pipe,
    "share": lambda model: model.policy.share_memory(),
    "from a vector": lambda model: model.q_net.load_from_vector(model.q_net.parameters_to_vector() / 2),
    "swap the optimizer": lambda model: setattr(
        model.policy, "optimizer", torch.optim.SGD(model.policy.parameters())
    ),
    "clear the optimizer": lambda model: model.policy.optimizer.state.clear(),
    "clear one tensor's state": lambda model: model.policy.optimizer.state.pop(first(model).bias),
    "reload": lambda model: model.set_parameters(new(type(model)).get_parameters()),
    "betas": lambda model: model.policy.optimizer.param_groups[0].update(betas=(0.1, 0.5), weight_decay=1.0),
    "maximize": lambda model: model.policy.optimizer.param_groups[0].update(maximize=True),
    "a rate that is overwritten": lambda model: model.policy.optimizer.param_groups[0].update(lr=5.0),
    "lr_schedule": lambda model: setattr(model, "lr_schedule", lambda _: 0.1),
    "an auxiliary loss": train_one_layer,
    "a new head": replace_the_head,
    "groups": split_the_optimizer,
    "a new policy": replace_the_policy,
    "activation": lambda model: model.q_net.q_net.__setitem__(1, nn.Softsign()),
    "a hook on the target": lambda model: model.q_net_target.register_forward_hook(lambda _, __, q: q - 9),
    "a gradient hook": lambda model: first(model).weight.register_hook(torch.neg),
    "a step hook": lambda model: model.policy.optimizer.register_step_post_hook(
        lambda *_: shrink_in_place(model)
    ),
    "weight norm": lambda model: [
        nn.utils.parametrizations.weight_norm(net.q_net[0]) for net in model.policy.children()
    ],
    "forward": lambda model: setattr(model.q_net.q_net[1], "forward", torch.sin),
    "a traced head": lambda model: setattr(model.q_net, "q_net", torch.fx.symbolic_trace(model.q_net.q_net)),
    "sync by hand": lambda model: polyak_update(
        model.q_net.parameters(), model.q_net_target.parameters(), 0.5
    ),
    "numbers": lambda model: vars(model).update(gamma=0.1, tau=0.3, max_grad_norm=0.1, gradient_steps=2),
    "target_update_interval": lambda model: setattr(model, "target_update_interval", 5),
    "learning_starts": lambda model: setattr(model, "learning_starts", 30),
    "sample": halve_sampled_rewards,
}


def shrink_in_place(model):
    first(model).bias.data.mul_(0.5)


@pytest.mark.parametrize("hook", ["step", "rollout_end"])
@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_change_by_a_callback(change, hook):
    assert_same(lambda cls: new(cls).learn(48, Calling(change, hook, at=16)))


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_change_between_two_calls(change):
    def train(cls):
        change(model := new(cls).learn(16))
        return model.learn(32, reset_num_timesteps=False)

    assert_same(train)


class Rates:
    def _update_learning_rate(self, optimizer):
        for i, group in enumerate(optimizer.param_groups):
            group["lr"] = (i + 1) * 0.1 / self.num_timesteps


class TrainsTwice:
    def train(self, gradient_steps, batch_size):
        super().train(2 * gradient_steps, batch_size)
        shrink_in_place(self)


@pytest.mark.parametrize("callback", [None, Calling(split_the_optimizer, at=16)])
@pytest.mark.parametrize("mixin", [Rates, TrainsTwice])
def test_an_overridden_method(mixin, callback):
    assert_same(lambda cls: new(type("Mine", (mixin, cls), {})).learn(48, callback))


class Extractor(BaseFeaturesExtractor):
    def __init__(self, space):
        super().__init__(space, 2)
        self.used, self.unused = nn.Linear(2, 2), nn.Linear(2, 2)

    def forward(self, x):
        return self.used(x) * (2 if self.training else 1)


class NeverInTrainingMode(DQNPolicy):
    def set_training_mode(self, mode):
        self.train(False)


@pytest.mark.parametrize("policy", [DQNPolicy, NeverInTrainingMode])
def test_unused_layers_and_training_modes(policy):
    policy_kwargs = {"features_extractor_class": Extractor, "optimizer_kwargs": {"weight_decay": 0.1}}
    assert_same(lambda cls: new(cls, policy, policy_kwargs=policy_kwargs).learn(48))


def test_a_subclass_of_the_buffer_may_change_what_is_stored():
    def train(cls):
        class Negating(ReplayBuffer if cls is DQN else buffers.ReplayBuffer):
            def add(self, obs, next_obs, action, reward, done, infos):
                super().add(obs, next_obs, action, -reward, done, infos)

        return new(cls, replay_buffer_class=Negating).learn(48)

    assert_same(train)


def test_a_patched_optimizer_class_is_called(monkeypatch):
    monkeypatch.setattr(torch.optim.Adam, "step", lambda _: None)
    assert_same(lambda cls: new(cls).learn(8))


def test_gradients_are_shown_again_after_zero_grad():
    ours, theirs = (
        new(cls).learn(8, Calling(lambda model: model.policy.optimizer.zero_grad())) for cls in (DQN, sb3.DQN)
    )
    torch.testing.assert_close(first(ours).weight.grad, first(theirs).weight.grad)


def test_a_global_hook_is_called():
    with nn.modules.module.register_module_forward_hook(lambda _, __, output: output * 0.9):
        assert_same(lambda cls: new(cls).learn(48))


def test_a_hook_on_a_dueling_network_is_called():
    model = new(DQN, dueling=True)
    model.q_net.q_net.register_forward_hook(lambda _, __, q: 0 * q)
    before = model.q_net.parameters_to_vector()
    assert model.learn(8).action_values(np.zeros(2)) == 0
    assert np.array_equal(model.q_net.parameters_to_vector(), before)


class AlwaysRight(DQNPolicy):
    def _predict(self, observation, deterministic=True):
        return torch.ones(len(observation), dtype=torch.long)


class PredictsRight(DQN):
    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        return np.ones(len(observation), int), state


@pytest.mark.parametrize(("cls", "policy"), [(DQN, AlwaysRight), (PredictsRight, "MlpPolicy")])
def test_after_the_warm_up_an_overridden_predict_chooses(cls, policy):
    actions, env = [], make_vec_env("CartPole-v1", 2)
    model = new(cls, policy, env, learning_starts=40, exploration_initial_eps=0, exploration_final_eps=0)
    model.learn(80, lambda locals_, _: actions.extend(locals_["actions"]) or True)
    assert ({*actions[:40]}, {*actions[40:]}) == ({0, 1}, {1})
    assert model.predict(np.random.default_rng(0).normal(size=(50, 4)), deterministic=True)[0].all()


def test_an_action_from_predict_is_checked():
    with pytest.raises(ValueError, match="outside"):
        new(PredictsRight).learn(4)


def test_raw_steps_stay_joined_when_the_loop_is_made_anew_under_vec_normalize():
    model = new(DQN, env=VecNormalize(make_vec_env("MountainCar-v0", seed=0)))
    samples = model.learn(12, Calling(shrink)).replay_buffer.sample(200)
    position, (next_position, velocity) = samples.observations[:, 0], samples.next_observations.T
    torch.testing.assert_close(next_position, position + velocity)
    assert velocity.abs().max() > 1e-3


def test_weights_in_shared_memory_stay_there():
    model = new(DQN)
    shared = model.policy.share_memory().state_dict()
    torch.testing.assert_close(shared, model.learn(8).policy.state_dict())
    assert first(model).weight.is_shared()


def test_what_cannot_be_honoured_is_refused_by_name():
    model = new(DQN)
    with pytest.raises(ValueError, match=r"assign policy\.q_net"):
        model.q_net = model.policy.make_q_net()
    model.policy.q_net_target.q_net[0] = first(model)
    with pytest.raises(ValueError, match="share parameters"):
        model.learn(8)


def test_the_logs_and_the_warning_are_sb3_s(tmp_path):
    keys = []
    for cls in DQN, sb3.DQN:
        with pytest.warns(UserWarning, match="number of environments"):
            model = new(cls, env=make_vec_env("CartPole-v1", 3, seed=0), target_update_interval=2)
        model.set_logger(configure(str(tmp_path), ["csv"]))
        model.learn(300).logger.close()
        keys.append({*(tmp_path / "progress.csv").read_text().splitlines()[0].split(",")})
    assert keys[0] == keys[1]


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model.policy.q_net[0].requires_grad_(False),
        lambda model: model.policy.q_net[0].register_forward_hook(lambda _, __, y: -y),
        lambda model: setattr(model.policy, "optimizer", torch.optim.RMSprop(model.policy.parameters())),
        lambda model: model.policy.optimizer.state.clear(),
        shrink,
        send_down_a_pipe,
    ],
)
def test_the_td_family_s_network_follows_changes_too(change):
    policy_kwargs = {"optimizer_class": torch.optim.AdamW}
    ours, by_hand = (
        QLearning("MlpPolicy", Constant(), 0.01, policy_kwargs=policy_kwargs, seed=0) for _ in "12"
    )
    ours.learn(10, Calling(change, at=5))
    for step in range(1, 11):
        optimizer, q = by_hand.policy.optimizer, by_hand.policy.q_net(torch.tensor([0.5, -1]))
        optimizer.param_groups[0]["lr"] = 0.01
        optimizer.zero_grad()
        ((2 + 0.99 * q.detach() - q).square() / 2).backward()
        optimizer.step()
        if step == 5:
            change(by_hand)
    torch.testing.assert_close(ours.policy.state_dict(), by_hand.policy.state_dict(), rtol=1e-4, atol=1e-5)
    assert ours.policy.optimizer.param_groups[0]["lr"] == 0.01


def test_an_environment_may_send_shared_weights_and_is_refused_others():
    class Sending(Constant):
        def step(self, action):
            ours, theirs = multiprocessing.Pipe()
            with ours, theirs:
                ours.send(model.policy.state_dict())
                theirs.recv()
            return super().step(action)

    model = new(DQN, env=Sending())
    with pytest.raises(RuntimeError, match="memory was moved"):
        model.learn(12)
    model = new(DQN, env=Sending())
    model.policy.share_memory()
    torch.testing.assert_close(model.learn(12).policy.state_dict(), new(DQN).learn(12).policy.state_dict())


class Exploiting(BaseCallback):
    """Keeps the actions, after assigning ε = 0 in one of its hooks."""

    def __init__(self, hook):
        super().__init__()
        self.hook, self.actions = hook, []

    def assign(self, hook):
        if hook == self.hook:
            self.model.exploration_rate = 0

    def _on_rollout_start(self):
        self.assign("start")

    def _on_rollout_end(self):
        self.assign("end")

    def _on_step(self):
        self.actions.append(self.locals["actions"].item())
        self.assign("step")
        return True


@pytest.mark.parametrize(("hook", "holds"), [("start", True), ("end", True), ("step", False)])
@pytest.mark.parametrize("cls", [DQN, sb3.DQN])
def test_an_assigned_exploration_rate_holds_until_the_next_step_is_stored(cls, hook, holds):
    env = Constant()
    env.action_space = gym.spaces.Discrete(9)
    model = new(cls, env=env, train_freq=2, gradient_steps=0, exploration_final_eps=1)
    model.learn(40, callback := Exploiting(hook))
    assert (len({*callback.actions[2::2]}) == 1) == holds
    assert len({*callback.actions[1::2]}) > 1


def test_a_new_n_steps_is_honoured_whether_the_agent_or_its_buffer_gets_it():
    model = new(DQN, gamma=0.5).learn(80, Calling(lambda model: setattr(model, "n_steps", 3), at=16))
    assert model.last_batch.discount.min() == 0.5**3
    model.replay_buffer.n_steps = 2
    assert model.learn(4).last_batch.discount.min() == 0.5**2


@pytest.mark.parametrize(("name", "settings"), [("buffer_size", {}), ("train_freq", {"replay": False})])
def test_the_size_of_the_buffer_changes_only_with_a_new_one(name, settings):
    model = new(DQN, **settings)
    setattr(model, name, 8)
    with pytest.raises(ValueError, match=f"{name} cannot change"):
        model.learn(8)
    model.replay_buffer = ReplayBuffer(8, model.observation_space, model.action_space)
    assert model.learn(8).replay_buffer.full


def test_another_agents_buffer_is_used_as_it_is():
    model, other = new(DQN), new(DQN, buffer_size=77, n_steps=2)
    model.replay_buffer = other.replay_buffer
    model.learn(8)
    assert (other.replay_buffer.size(), other.replay_buffer.n_steps) == (8, 2)


def test_a_dueling_policy_is_saved_alone(tmp_path):
    policy = DQN("MlpPolicy", "CartPole-v1", dueling=True, policy_kwargs={"net_arch": [8, 4]}).policy
    policy.save(tmp_path / "policy")
    loaded, observations = DuelingPolicy.load(tmp_path / "policy"), torch.randn(5, 4)
    torch.testing.assert_close(loaded.q_net(observations), policy.q_net(observations))
    with pytest.raises(TypeError, match="dueling"):
        policy.q_net.save(tmp_path / "network")


@pytest.mark.parametrize("name", ["dueling", "prioritized_replay", "replay"])
def test_a_setting_that_shaped_the_network_or_the_buffer_cannot_change(name):
    model = DQN("MlpPolicy", "CartPole-v1", buffer_size=10)
    setattr(model, name, not getattr(model, name))
    with pytest.raises(ValueError, match=f"takes no {name}"):
        model.learn(1)
