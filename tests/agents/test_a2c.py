"""`ActorCritic` beside SB3's A2C: given the same actions and the same user's code, they end with the same weights."""

import copy
import csv
import itertools
import multiprocessing

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from stable_baselines3 import A2C
from stable_baselines3.common.callbacks import BaseCallback, EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.logger import configure
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

from rl_agents import REINFORCE, ActorCritic, DifferentialActorCritic
from tests.agents.support import FOOTBALL, Spy, one_state_env, weights

pytestmark = pytest.mark.usefixtures("plain_loops")

SMALL = {"net_arch": [8]}
FACTORED = [spaces.MultiDiscrete([2, 3, 4]), spaces.MultiBinary(32)]


class Dials(gym.Env):
    """Pays for each axis of the action that shows the sign of the observation."""

    def __init__(self, action_space, in_dict=False):
        self.action_space, self.in_dict, box = action_space, in_dict, spaces.Box(-1, 1, (2,))
        self.observation_space = spaces.Dict(a=box, b=spaces.Discrete(3)) if in_dict else box

    def observe(self):
        self.x = self.np_random.uniform(-1, 1, 2).astype(np.float32)
        return {"a": self.x, "b": self.t % 3} if self.in_dict else self.x

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return self.observe(), {}

    def step(self, action):
        reward, self.t = float(np.mean(action == (self.x[0] > 0))), self.t + 1
        return self.observe(), reward, bool(self.x[1] > 0.8), self.t == 7, {}


def environments(kind):
    if isinstance(kind, str):
        return make_vec_env(kind, 2, env_kwargs={"max_episode_steps": 13})
    return make_vec_env(lambda: Dials(kind, in_dict=isinstance(kind, spaces.Discrete)), 2)


class Hooks(BaseCallback):
    def __init__(self, step=None, end=None):
        super().__init__()
        self.step, self.end, self.seen = step, end, []

    def _init_callback(self):
        self.buffer = self.model.rollout_buffer

    def _on_step(self):
        if self.step:
            self.seen.append(copy.deepcopy(self.step(self)))
        return True

    def _on_rollout_end(self):
        if self.end:
            self.seen.append(copy.deepcopy(self.end(self)))


def beside_a2c(env="CartPole-v1", step=None, end=None, mixin=None, rollouts=4, **settings):
    """Both after the same actions, with what the hooks returned in `seen`."""
    policy = "MultiInputPolicy" if isinstance(env, spaces.Discrete) else "MlpPolicy"
    classes = [type("Mine", (mixin, cls), {}) if mixin else cls for cls in (ActorCritic, A2C)]
    settings = {"policy_kwargs": SMALL, "seed": 0} | settings
    ours, theirs = (cls(policy, environments(env), **copy.deepcopy(settings)) for cls in classes)
    theirs.set_parameters(copy.deepcopy(ours.get_parameters()))  # or the optimizers would share their state
    before, actions = weights(ours), []

    class Record(BaseCallback):
        def _on_step(self):
            actions.append(ours._environments.world.action.copy())
            return True

    def act_alike(observations):
        action = torch.as_tensor(actions.pop(0))
        action = action if isinstance(theirs.action_space, spaces.Discrete) else action.float()
        return action, *theirs.policy.evaluate_actions(observations, action)[:2]

    theirs.policy.forward = act_alike
    for agent, callbacks in (ours, [Record()]), (theirs, []):
        hooks = Hooks(step, end)
        agent.learn(2 * theirs.n_steps * rollouts, [*callbacks, hooks])
        agent.seen = hooks.seen
    assert abs(weights(ours) - before).max() > 1e-3
    np.testing.assert_allclose(weights(ours), weights(theirs), atol=3e-5)
    return ours, theirs


@pytest.mark.parametrize(
    ("env", "settings"),
    [
        ("CartPole-v1", {}),
        ("CartPole-v1", {"gae_lambda": 0.8, "ent_coef": 0.1, "normalize_advantage": True, "n_steps": 150}),
        ("Pendulum-v1", {"ent_coef": 0.05, "vf_coef": 0.3, "use_rms_prop": False, "gamma": 0.9}),
        ("Pendulum-v1", {"policy_kwargs": {"activation_fn": nn.PReLU}}),
        *((space, {"ent_coef": 0.1}) for space in FACTORED),
    ],
    ids=str,
)
def test_updates_equal_a2c_s(env, settings):
    beside_a2c(env, **settings)


@pytest.mark.parametrize("space", FACTORED, ids=str)
def test_factored_weights_move_both_ways(space, tmp_path):
    observations = np.random.default_rng(0).uniform(-1, 1, (50, 2)).astype(np.float32)
    for source, target in (ActorCritic, A2C), (A2C, ActorCritic):
        trained = source("MlpPolicy", Dials(space), seed=0).learn(50)
        trained.save(tmp_path / "model")
        other = target("MlpPolicy", Dials(space), seed=1)
        other.set_parameters(tmp_path / "model")
        actions = [agent.predict(observations, deterministic=True)[0] for agent in (trained, other)]
        np.testing.assert_array_equal(*actions)


# Callbacks


def add_to_rewards(hooks):
    hooks.locals["rewards"][:] += 3


def at_step_7(change):
    return lambda hooks: change(hooks.model) if hooks.n_calls == 7 else None


def at_second_end(change):
    return lambda hooks: change(hooks.model) if hooks.n_calls == 10 else None


def freeze(model):
    model.policy.mlp_extractor.requires_grad_(False)


def freeze_spread(model):
    model.policy.log_std.requires_grad_(False)


def shrink_actor(model):
    for tensor in model.policy.action_net.parameters():
        tensor.data = 0.5 * tensor.data


def swap_optimizer(model):
    model.policy.optimizer = torch.optim.SGD(model.policy.parameters(), lr=1.0, momentum=0.9)


def send_weights(model):
    near, far = multiprocessing.Pipe()
    near.send(model.policy.state_dict())
    far.recv()


def assign_schedule(model):
    model.lr_schedule = lambda remaining: 0.01 * remaining


def patch_entropy(model):
    evaluate = model.policy.evaluate_actions
    model.policy.evaluate_actions = lambda *batch: (*evaluate(*batch)[:2], None)


@pytest.mark.parametrize(
    "change",
    [
        freeze,
        shrink_actor,
        swap_optimizer,
        send_weights,
        assign_schedule,
        lambda model: model.policy.optimizer.state.clear(),
        lambda model: setattr(model, "ent_coef", 1.0),
        lambda model: setattr(model, "max_grad_norm", 0.01),
        patch_entropy,
    ],
)
def test_what_a_callback_changes_is_honoured(change):
    beside_a2c(step=at_step_7(change), ent_coef=0.1)
    beside_a2c(end=at_second_end(change), ent_coef=0.1)


@pytest.mark.parametrize("optimizer", [torch.optim.RMSprop, torch.optim.Adagrad])
def test_a_frozen_spread_stays(optimizer):
    kwargs = SMALL | {"optimizer_class": optimizer, "optimizer_kwargs": {"eps": 1e-5}}
    beside_a2c("Pendulum-v1", step=at_step_7(freeze_spread), policy_kwargs=kwargs)


def test_edited_rewards_are_learned_from():
    beside_a2c(step=add_to_rewards)


def test_a_box_s_actions_are_shown_before_clipping_and_may_be_edited():
    def look(hooks):
        seen = np.hstack([hooks.locals["actions"], hooks.locals["clipped_actions"]])
        hooks.locals["actions"] /= 2
        return seen

    ours, theirs = beside_a2c("Pendulum-v1", step=look, policy_kwargs=SMALL | {"log_std_init": 2})
    np.testing.assert_allclose(ours.seen, theirs.seen)
    assert np.abs(ours.seen).max() > 2


def test_an_entropy_bonus_that_falls_step_by_step_needs_no_new_loop():
    def anneal(hooks):
        hooks.model.ent_coef = 1 - hooks.n_calls / 16
        return id(getattr(hooks.model, "_loop", None))

    ours, _ = beside_a2c(step=anneal)
    assert ours.ent_coef < 0
    assert len({*ours.seen[:17]}) == 1


def test_rms_props_settings_survive_other_optimizer_kwargs():
    kwargs = {"optimizer_kwargs": {"momentum": 0.5}}
    agent = ActorCritic("MlpPolicy", FOOTBALL, rms_prop_eps=0.25, policy_kwargs=kwargs)
    assert [agent.policy.optimizer.defaults[name] for name in ("eps", "momentum")] == [0.25, 0.5]


@pytest.mark.parametrize(
    ("name", "same", "other"), [("rms_prop_eps", 1e-5, 0.1), ("use_rms_prop", True, False)]
)
@pytest.mark.parametrize("writer", [ActorCritic, A2C])
def test_rms_props_settings_are_refused_once_the_optimizer_is_made(writer, name, same, other, tmp_path):
    writer("MlpPolicy", FOOTBALL).save(path := tmp_path / "model")
    agent = ActorCritic.load(path, FOOTBALL, **{name: same})
    with pytest.raises(ValueError, match=name):
        setattr(agent, name, other)
    with pytest.raises(ValueError, match=name):
        ActorCritic.load(path, FOOTBALL, **{name: other})


def test_callbacks_see_what_they_would_under_a2c():
    def look(hooks):
        model, names = (
            hooks.model,
            ["new_obs", "obs_tensor", "values", "log_probs", "n_steps", "clipped_actions"],
        )
        seen = [model._last_obs, model._last_episode_starts, model.policy.optimizer.param_groups[0]["lr"]]
        return np.hstack(
            [np.ravel(np.asarray(each)) for each in (*seen, *(hooks.locals[name] for name in names))]
        )

    ours, theirs = beside_a2c(step=look, learning_rate=lambda remaining: 0.01 * remaining)
    np.testing.assert_allclose(ours.seen, theirs.seen, atol=1e-5)


# The rollout buffer

ARRAYS = "actions", "rewards", "episode_starts", "values", "log_probs", "advantages", "returns"


def contents(buffer):
    observations = buffer.observations
    arrays = [*observations.values()] if isinstance(observations, dict) else [observations]
    return np.hstack(
        [buffer.pos, *(np.ravel(a) for a in (*arrays, *(getattr(buffer, name) for name in ARRAYS)))]
    )


@pytest.mark.parametrize("env", ["CartPole-v1", "Pendulum-v1", spaces.Discrete(2), *FACTORED], ids=str)
def test_the_rollout_buffer_holds_what_a2c_s_does(env):
    def look(hooks):
        return contents(hooks.buffer)

    ours, theirs = beside_a2c(env, step=look, end=look)
    np.testing.assert_allclose(ours.seen, theirs.seen, rtol=1e-4, atol=1e-4)


def test_reading_the_buffer_changes_nothing_and_it_outlasts_learn():
    def new():
        return ActorCritic("MlpPolicy", environments("CartPole-v1"), seed=0, policy_kwargs=SMALL)

    hooks = Hooks(end=lambda hooks: contents(hooks.locals["rollout_buffer"]))
    watched, alone = new().learn(60, hooks), new().learn(60)
    assert np.array_equal(weights(watched), weights(alone))
    np.testing.assert_allclose(contents(alone.rollout_buffer), hooks.seen[-1], atol=1e-5)


def add_bonus(hooks):
    hooks.buffer.advantages += 2
    hooks.buffer.returns -= 1


def recompute(hooks):
    hooks.buffer.rewards *= -1
    hooks.buffer.compute_returns_and_advantage(hooks.locals["values"], hooks.locals["dones"])


def mirror(hooks):
    next(hooks.buffer.get())  # which flattens the arrays
    hooks.buffer.observations *= -1
    hooks.buffer.actions[:] = 1 - hooks.buffer.actions


@pytest.mark.parametrize("edit", [add_bonus, recompute, mirror])
def test_an_edited_buffer_is_learned_from(edit):
    beside_a2c(end=edit)


def test_edits_in_mid_rollout_count():
    def relabel(hooks):
        hooks.buffer.rewards[: hooks.buffer.pos] += 1
        hooks.buffer.gae_lambda = 0.5

    beside_a2c(step=relabel)


def test_an_edited_action_must_be_one():
    with pytest.raises(ValueError, match="outside the action space"):
        ActorCritic("MlpPolicy", "CartPole-v1").learn(
            10, Hooks(end=lambda hooks: hooks.buffer.actions.fill(2))
        )


@pytest.mark.parametrize(("policy", "critic"), [("TabularPolicy", "v"), ("MlpPolicy", "q")])
def test_without_a2c_s_parts_there_is_no_buffer(policy, critic):
    with pytest.raises(ValueError, match="rollout_buffer needs what A2C has"):
        ActorCritic(policy, FOOTBALL, critic=critic).rollout_buffer.rewards  # noqa: B018


def test_the_buffer_cannot_be_replaced():
    with pytest.raises(TypeError, match="assign n_steps"):
        ActorCritic("MlpPolicy", FOOTBALL).rollout_buffer = None


def test_a_new_n_steps_begins_with_the_next_rollout():
    agent = ActorCritic("TabularPolicy", FOOTBALL)
    hooks = Hooks(at_step_7(lambda model: setattr(model, "n_steps", 3)), lambda hooks: hooks.n_calls)
    agent.learn(16, hooks)
    assert ([*filter(None, hooks.seen)], agent._n_updates) == ([5, 10, 13, 16], 4)


@pytest.mark.parametrize(
    ("env", "change", "message"),
    [
        (FOOTBALL, lambda model: setattr(model, "critic", "q"), "takes no critic='q'"),
        (FOOTBALL, lambda model: setattr(model.policy, "action_net", nn.Linear(8, 99)), "number of outputs"),
        (FOOTBALL, lambda model: setattr(model.policy, "value_net", nn.Linear(8, 99)), "number of outputs"),
        (
            "Pendulum-v1",
            lambda model: setattr(model.policy, "log_std", nn.Parameter(torch.ones(3))),
            "log_std",
        ),
    ],
)
def test_a_change_of_shape_is_refused(env, change, message):
    with pytest.raises(ValueError, match=message):
        ActorCritic("MlpPolicy", env, policy_kwargs=SMALL).learn(20, Hooks(at_step_7(change)))


def test_a_table_s_locals_can_all_be_read():
    hooks = Hooks(lambda hooks: [name for name in hooks.locals if hooks.locals[name] is not None])
    ActorCritic("TabularPolicy", FOOTBALL).learn(1, hooks)
    assert {"rewards", "values"} & {*hooks.seen[0]} == {"rewards"}


def test_a_stopped_rollout_is_not_learned_from():
    agent = ActorCritic("MlpPolicy", "CartPole-v1", policy_kwargs=SMALL).learn(100, Spy(stop_at=10))
    assert agent._n_updates == 1
    assert agent.learn(10, reset_num_timesteps=False)._n_updates == 3


@pytest.mark.parametrize("critic", ["v", "q"])
@pytest.mark.parametrize("between_calls", [False, True])
def test_evaluating_on_the_training_environment_cuts_episodes_but_not_the_rollout(critic, between_calls):
    env = make_vec_env(lambda: one_state_env(time_limit=50))
    agent = ActorCritic("TabularPolicy", env, 0.1, n_steps=4, gamma=0.5, critic=critic)
    agent.critic_weights[:] = 10
    if between_calls:
        evaluate_policy(agent.learn(2), env, 1)
        agent.learn(2, reset_num_timesteps=False)
    else:
        agent.learn(4, EvalCallback(env, eval_freq=2, n_eval_episodes=1, verbose=0))
    returns = [1 + 6 / 2, 1 + 10 / 2] * 2
    assert agent.critic_weights.item() == pytest.approx(10 + 0.1 * (np.mean(returns) - 10))


def test_an_edit_of_the_buffer_outlasts_an_evaluation():
    def step(hooks):
        if hooks.n_calls == 2:
            hooks.buffer.rewards[0] = 7
            evaluate_policy(hooks.model, hooks.training_env, 1)

    hooks = Hooks(step, lambda hooks: hooks.buffer.rewards[0].item())
    ActorCritic("MlpPolicy", "CartPole-v1", policy_kwargs=SMALL).learn(5, hooks)
    assert hooks.seen[-1] == 7


# Subclasses


class TrainsTwice:
    def train(self):
        super().train()
        super().train()


class SkipsOddUpdates:
    def train(self):
        if self.num_timesteps % 20:
            super().train()


class TrainsItself:
    def train(self):
        self._update_learning_rate(self.policy.optimizer)
        for batch in self.rollout_buffer.get():
            values, log_prob, _ = self.policy.evaluate_actions(batch.observations, batch.actions.flatten())
            self.policy.optimizer.zero_grad()
            ((values.flatten() - batch.returns).abs() - batch.advantages.sign() * log_prob).mean().backward()
            self.policy.optimizer.step()


class OwnRate:
    def _update_learning_rate(self, optimizer):
        optimizer.param_groups[0]["lr"] = 1e-4 * self.num_timesteps


class TwoRates:
    def _setup_model(self):
        super()._setup_model()
        groups = [
            {"params": module.parameters()} for module in (self.policy.value_net, self.policy.action_net)
        ]
        self.policy.optimizer = torch.optim.SGD(groups)

    def _update_learning_rate(self, optimizer):
        optimizer.param_groups[0]["lr"], optimizer.param_groups[1]["lr"] = 0.01, 0.1


@pytest.mark.parametrize("mixin", [TrainsTwice, SkipsOddUpdates, TrainsItself, OwnRate, TwoRates])
def test_overridden_methods_are_honoured(mixin):
    beside_a2c(mixin=mixin, max_grad_norm=1e9)


def test_reinforce_calls_an_overridden_train_after_each_episode():
    class Counting(REINFORCE):
        calls = 0

        def train(self):
            self.calls += 1
            super().train()

    agent, plain = (
        cls("TabularPolicy", FOOTBALL, seed=0).learn(999, max_episodes=9) for cls in (Counting, REINFORCE)
    )
    assert agent.calls == 9
    assert np.array_equal(agent.weights, plain.weights)


@pytest.mark.parametrize(
    ("policy", "name"), [("MlpPolicy", "collect_rollouts"), ("TabularPolicy", "_update_learning_rate")]
)
def test_methods_that_would_not_be_called_are_refused(policy, name):
    with pytest.raises(TypeError, match=name):
        type("Mine", (ActorCritic,), {name: lambda *_: None})(policy, FOOTBALL).learn(10)


# Logs


@pytest.mark.parametrize("env", ["CartPole-v1", "Pendulum-v1"])
def test_the_figures_are_a2c_s(env):
    def figures(hooks):
        return {key: value for key, value in hooks.logger.name_to_value.items() if key.startswith("train/")}

    ours, theirs = beside_a2c(env, end=figures)
    assert len(theirs.seen[-1]) == 6 + (env == "Pendulum-v1")
    for our_figures, their_figures in zip(ours.seen, theirs.seen, strict=True):
        assert our_figures == pytest.approx(their_figures, rel=1e-3, abs=1e-5)


@pytest.mark.parametrize(("options", "steps"), [({}, 1100), ({"log_interval": 3}, 70)])
def test_logs_come_when_a2c_s_do(options, steps, tmp_path):
    tables = []
    for cls in ActorCritic, A2C:
        agent = cls("MlpPolicy", "CartPole-v1", policy_kwargs=dict(SMALL), seed=0)  # A2C adds to it
        agent.set_logger(configure(str(tmp_path / cls.__name__), ["csv"]))
        agent.learn(steps, **options).logger.close()
        tables.append([*csv.DictReader((tmp_path / cls.__name__ / "progress.csv").read_text().splitlines())])
    ours, theirs = ([(row["time/iterations"], row["time/total_timesteps"]) for row in t] for t in tables)
    assert ours == theirs != []
    assert {*tables[1][0]} <= {*tables[0][0]}


# Policies of the user's own


class Plain(ActorCriticPolicy):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs | {"net_arch": [4]})


class Shared(nn.Module):
    latent_dim_pi = latent_dim_vf = 6

    def __init__(self, n_features):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(n_features, 6), nn.Tanh())

    def forward(self, features):
        return (self.forward_actor(features),) * 2

    def forward_actor(self, features):
        return self.layers(features) * (2 if self.training else 1)  # as dropout does

    forward_critic = forward_actor


class OwnLayers(ActorCriticPolicy):
    def _build_mlp_extractor(self):
        self.mlp_extractor = Shared(self.features_dim)


class OwnForward(Plain):
    def forward(self, obs, deterministic=False):
        actions, values, log_prob = super().forward(-obs, deterministic)
        return actions, values + 1, log_prob


class OwnEvaluation(Plain):
    def evaluate_actions(self, obs, actions):
        values, log_prob, _ = super().evaluate_actions(obs, actions)
        return 2 * values, log_prob, None


class OwnModes(Plain):
    def set_training_mode(self, mode):
        self.mlp_extractor.requires_grad_(not mode)


class OwnSpread(Plain):
    def _build(self, lr_schedule):
        self.spread_net = nn.Linear(4, 1)
        super()._build(lr_schedule)
        del self.log_std

    def _get_action_dist_from_latent(self, latent):
        return self.action_dist.proba_distribution(self.action_net(latent), self.spread_net(latent))


class AlwaysRight(Plain):
    def _predict(self, observation, deterministic=False):
        return torch.ones(len(observation), dtype=torch.long)


class Extractor(BaseFeaturesExtractor):
    def __init__(self, space):
        super().__init__(space, 5)
        self.layers = nn.Sequential(nn.Linear(space.shape[0], 5, bias=False), nn.BatchNorm1d(5))

    def forward(self, observations):
        return self.layers(observations)


UNSHARED = {
    "policy_kwargs": {"features_extractor_class": Extractor, "share_features_extractor": False} | SMALL
}


@pytest.mark.parametrize(
    ("policy", "env", "settings"),
    [
        (OwnLayers, "CartPole-v1", {}),
        (OwnLayers, "Pendulum-v1", {"normalize_advantage": True}),
        (OwnLayers, spaces.MultiDiscrete([2, 3]), {}),
        (OwnLayers, spaces.MultiBinary(3), {}),
        (OwnForward, "CartPole-v1", {}),
        (OwnModes, "CartPole-v1", {}),
        (OwnSpread, "Pendulum-v1", {}),
        (OwnEvaluation, "CartPole-v1", {}),
        ("MlpPolicy", "CartPole-v1", UNSHARED),
        ("MlpPolicy", "Pendulum-v1", {"use_sde": True, "policy_kwargs": SMALL | {"use_expln": True}}),
    ],
    ids=lambda value: getattr(value, "__name__", None),
)
def test_one_seed_gives_a2c_s_run_with_a_custom_policy(policy, env, settings):
    ours, theirs = (
        cls(policy, environments(env), ent_coef=0.1, seed=0, **copy.deepcopy(settings)).learn(60, Spy())
        for cls in (ActorCritic, A2C)
    )
    assert policy == "MlpPolicy" or type(ours.policy) is policy
    np.testing.assert_allclose(weights(ours), weights(theirs), atol=3e-5)
    observations = environments(env).reset()
    actions = [agent.predict(observations, deterministic=True)[0] for agent in (ours, theirs)]
    np.testing.assert_allclose(*actions, atol=1e-4)
    values = theirs.policy.predict_values(torch.as_tensor(observations)).detach().flatten()
    np.testing.assert_allclose(ours.state_values(observations), values, atol=1e-4)


def test_state_dependent_noise_is_drawn_at_its_own_pace():
    agent = ActorCritic("MlpPolicy", "Pendulum-v1", use_sde=True, sde_sample_freq=2, policy_kwargs=SMALL)
    hooks = Hooks(lambda hooks: agent.policy.action_dist.exploration_mat.sum().item())
    agent.learn(7, hooks)
    assert [a == b for a, b in itertools.pairwise(hooks.seen)] == [True, False, True, False, False, True]


@pytest.mark.parametrize("n_steps", [5, 150])
def test_a_batch_norm_values_steps_as_it_did_when_they_were_taken(n_steps):
    beside_a2c(n_steps=n_steps, policy_kwargs={"features_extractor_class": Extractor} | SMALL)


def test_a_batch_norm_gets_a_long_episode_whole():
    env = gym.make("Pendulum-v1", max_episode_steps=257)
    agent = REINFORCE("MlpPolicy", env, policy_kwargs={"features_extractor_class": Extractor} | SMALL)
    assert agent.learn(257).policy.features_extractor.layers[1].num_batches_tracked == 1


@pytest.mark.parametrize("cls", [ActorCritic, REINFORCE])
def test_a_subclass_that_changes_no_behaviour_is_compiled(cls, capsys):
    own = cls(Plain, "CartPole-v1", seed=0, verbose=1).learn(200)
    stock = cls("MlpPolicy", "CartPole-v1", seed=0, policy_kwargs={"net_arch": [4]}).learn(200)
    assert "Python calls the policy" not in capsys.readouterr().out
    assert np.array_equal(weights(own), weights(stock))


def test_predict_goes_through_the_policy_s_own_methods():
    class Stateful(ActorCritic.policy_aliases["MlpPolicy"]):
        def predict(self, *args):
            return super().predict(*args)[0], "mine"

    observations = np.random.default_rng(0).normal(size=(40, 4)).astype(np.float32)
    agent = ActorCritic(AlwaysRight, "CartPole-v1").learn(10)
    assert agent.predict(observations)[0].all()
    assert type(agent.predict(observations[0])[0]) is np.int64
    with pytest.raises(ValueError, match="_predict of its own"):
        agent.action_probabilities(observations)
    assert ActorCritic(Stateful, "CartPole-v1").learn(10).predict(observations)[1] == "mine"


def test_a_custom_policy_is_saved_and_asked_for_again(tmp_path):
    agent = REINFORCE(OwnLayers, FOOTBALL, seed=0).learn(100)
    agent.save(tmp_path / "model")
    with pytest.raises(ValueError, match="policy_class"):
        REINFORCE.load(tmp_path / "model")
    loaded = REINFORCE.load(tmp_path / "model", FOOTBALL, custom_objects={"policy_class": OwnLayers})
    agent.policy.set_training_mode(False)
    pi = agent.policy.get_distribution(torch.arange(7)).distribution.probs.detach()
    np.testing.assert_allclose(loaded.action_probabilities(np.arange(7)), pi, atol=1e-6)
    assert not np.array_equal(weights(loaded.learn(100)), weights(agent))


def test_without_a_baseline_a_custom_policy_s_values_count_for_nothing():
    own, raised = (REINFORCE(OwnForward, "CartPole-v1", baseline=False, seed=0) for _ in range(2))
    raised.policy.value_net.bias.data += 100
    for agent in own, raised:
        torch.manual_seed(0)
        agent.learn(100)
    assert torch.equal(own.policy.action_net.weight, raised.policy.action_net.weight)


class Recurrent(Plain):
    def forward(self, obs, lstm_states): ...


class Stray(Plain):
    def forward(self, obs):
        actions, values, log_prob = super().forward(obs)
        return actions + 9, values, log_prob


@pytest.mark.parametrize(
    ("policy", "env", "settings", "message"),
    [
        (OwnLayers, "RLCourse/Gambler-v0", {}, "action_masks .* mlp_extractor is a Shared"),
        (Plain, FOOTBALL, {"critic": "q"}, 'critic="q" needs a policy of ours'),
        (Recurrent, FOOTBALL, {}, "lstm_states"),
        (Stray, FOOTBALL, {}, "outside the action space"),
        (
            "MlpPolicy",
            "Pendulum-v1",
            {"use_sde": True, "policy_kwargs": {"squash_output": True}},
            "squash_output",
        ),
        ("LinearPolicy", "Pendulum-v1", {"use_sde": True}, "takes no use_sde"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(policy, env, settings, message):
    with pytest.raises(ValueError, match=message):
        ActorCritic(policy, env, **settings).learn(10)


def test_a2c_code_finds_numbers_in_the_default_settings():
    def read(hooks):
        return hooks.model.learning_rate, hooks.model.n_steps, hooks.model.max_grad_norm

    ours, theirs = beside_a2c(end=read)
    assert ours.seen == theirs.seen


def test_updates_are_counted_on_after_a_callback_assigns_their_number():
    def reset_count(hooks):
        if hooks.n_calls == 7:
            hooks.model._n_updates = 0

    ours, theirs = beside_a2c(step=reset_count)
    assert ours._n_updates == theirs._n_updates == 3


def test_a_spread_that_a_callback_sets_as_a_plain_tensor_is_used():
    def narrow(model):
        model.policy.log_std = torch.full((3,), -20.0)

    def step(hooks):
        at_step_7(narrow)(hooks)
        return np.abs(hooks.locals["actions"]).max()

    agent = ActorCritic("MlpPolicy", Dials(spaces.Box(-1, 1, (3,))), n_steps=20, policy_kwargs=SMALL, seed=0)
    del agent.policy.log_std
    agent.policy.log_std = torch.zeros(3)
    agent.learn(15, hooks := Hooks(step))
    assert max(hooks.seen[7:]) < 0.05 < min(hooks.seen[:7])  # the untrained means are near 0


def test_a_distribution_that_a_callback_patches_is_called():
    def patch(model):
        model.policy.action_dist.sample = lambda: torch.ones(1, dtype=torch.long)

    def step(hooks):
        at_step_7(patch)(hooks)
        return hooks.locals["actions"].item()

    ActorCritic("MlpPolicy", "CartPole-v1", seed=0).learn(30, hooks := Hooks(step))
    assert hooks.seen[7:] == [1] * 23


def test_a_loaded_model_explores_with_the_spread_that_it_learned(tmp_path):
    agent = ActorCritic("MlpPolicy", "Pendulum-v1", use_sde=True, seed=0)
    agent.policy.log_std.data.fill_(-20)
    agent.save(tmp_path / "model")
    loaded, observation = ActorCritic.load(tmp_path / "model"), np.ones(3, np.float32)
    explored, mean = (loaded.predict(observation, deterministic=each)[0] for each in (False, True))
    np.testing.assert_allclose(explored, mean, atol=1e-5)


def test_a_weight_that_is_transposed_where_it_lies_is_noticed():
    agent = ActorCritic("MlpPolicy", "CartPole-v1", seed=0)
    observations, weight = np.eye(4, dtype=np.float32), agent.policy.mlp_extractor.value_net[2].weight
    agent.state_values(observations)
    weight.data = weight.data.t()
    expected = agent.policy.predict_values(torch.tensor(observations)).detach().ravel()
    np.testing.assert_allclose(agent.state_values(observations), expected, atol=1e-5)


@pytest.mark.parametrize("optimizer", [{"rms_prop_eps": 0.01}, {"use_rms_prop": False}])
def test_a2cs_file_opens_with_its_settings_and_optimizer(optimizer, tmp_path):
    settings = {"learning_rate": 0.02, "n_steps": 3, "gamma": 0.8, "gae_lambda": 0.7, "ent_coef": 0.1}
    theirs = A2C("MlpPolicy", "CartPole-v1", policy_kwargs={**SMALL}, **settings, **optimizer).learn(6)
    theirs.save(tmp_path / "a2c")
    ours = ActorCritic.load(tmp_path / "a2c", gym.make("CartPole-v1"))
    assert {name: getattr(ours, name) for name in settings | optimizer} == settings | optimizer
    assert type(ours.policy.optimizer) is type(theirs.policy.optimizer)
    assert ours.policy.optimizer.param_groups[0]["eps"] == theirs.policy.optimizer.param_groups[0]["eps"]
    torch.testing.assert_close(ours.policy.state_dict(), theirs.policy.state_dict())
    torch.testing.assert_close(*(each.policy.optimizer.state_dict()["state"] for each in (ours, theirs)))
    ours.learn(6, reset_num_timesteps=False).save(tmp_path / "ours")
    assert ActorCritic.load(tmp_path / "ours").num_timesteps == 12
    with pytest.raises(ValueError, match="gamma"):
        DifferentialActorCritic.load(tmp_path / "a2c", gym.make("CartPole-v1"))
