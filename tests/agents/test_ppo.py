"""`PPO` by hand, and beside SB3's: given the same actions and minibatches, they end with the same weights."""

import copy
import csv
import inspect
import itertools
import math
from collections import Counter
from unittest import mock

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.callbacks import CheckpointCallback, ConvertCallback, EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import configure
from stable_baselines3.common.utils import LinearSchedule

from rl_agents import (
    PPO,
    DivergenceError,
    Linear,
    MissingCodeError,
    ModelFileError,
    State,
    StepRecorder,
    grade,
    load_model,
)
from rl_agents.compiling import stream_of
from rl_agents.experiments.crosscheck.rollouts import orders_of
from rl_agents.rollout.epochs import shuffle
from rl_envs import MDP, MDPEnv
from tests.agents import test_a2c as a2c
from tests.agents.support import FOOTBALL, GRID, one_state_env, weights
from tests.agents.test_a2c import Hooks, at_step_7, contents, environments

# Rollouts of 20 steps, whose last minibatch is short. The rate is such that ratios are clipped.
QUICK = {"n_steps": 10, "batch_size": 8, "n_epochs": 3, "learning_rate": 0.02, "policy_kwargs": a2c.SMALL}
TABLE = {"policy_kwargs": {"net_arch": []}}


def test_sb3s_keywords_come_first_with_its_defaults():
    ours, theirs = (
        [(p.name, p.default) for p in inspect.signature(cls).parameters.values()] for cls in (PPO, sb3.PPO)
    )
    assert ours[: len(theirs)] == theirs


@pytest.mark.parametrize(
    ("ratio", "advantage", "weight"),
    [(1.1, 2, 2.2), (1.3, 2, 0), (0.7, 2, 1.4), (0.9, -2, -1.8), (0.7, -2, 0), (1.3, -2, -2.6)],
)
def test_only_a_ratio_that_has_moved_the_right_way_is_clipped(ratio, advantage, weight):
    assert PPO.weight(ratio, advantage, 0.2) == pytest.approx(weight)


@pytest.mark.parametrize("clip_range", [0.2, 0.3])
def test_two_epochs_by_hand(clip_range):
    """One step pays 2, from π = ½ and V = 0. Each output is a weight plus a bias, so SGD's rate counts twice."""
    env = MDPEnv(MDP.from_arrays(np.ones((1, 2, 1)), np.full((1, 2), 2.0)))
    settings = {"n_steps": 1, "n_epochs": 2, "gamma": 0, "normalize_advantage": False, "max_grad_norm": 99}
    sgd = {"net_arch": [], "optimizer_class": torch.optim.SGD}
    agent = PPO("MlpPolicy", env, 0.125, clip_range=clip_range, policy_kwargs=sgd, **settings)
    torch.nn.utils.vector_to_parameters(torch.zeros(6), agent.policy.parameters())
    agent.learn(1, recorder := StepRecorder())
    # The first epoch parts the preferences by 2 · ¼ · A (1 - π) = ½, and moves V a quarter of the way to 2.
    pi = 1 / (1 + math.exp(-0.5))
    ratio = pi / 0.5  # 1.245
    gap = 0.5 + (0 if clip_range == 0.2 else 2 * 0.25 * ratio * 2 * (1 - pi))
    assert agent.action_probabilities(0)[recorder.steps[0].action] == pytest.approx(1 / (1 + math.exp(-gap)))
    assert agent.state_values(0) == pytest.approx(0.5 + 0.25 * 1.5)
    figures = agent.logger.name_to_value
    assert figures["train/policy_gradient_loss"] == pytest.approx(-(2 + 2 * min(ratio, 1 + clip_range)) / 2)
    assert figures["train/approx_kl"] == pytest.approx(ratio - 1 - math.log(ratio))
    assert figures["train/clip_fraction"] == (0.5 if clip_range == 0.2 else 0)


def test_every_order_of_the_steps_is_as_likely():
    generator, order, counts = np.random.default_rng(0), np.zeros(3, np.int64), Counter()
    for _ in range(3000):
        shuffle(order, stream_of(generator))
        counts[tuple(order)] += 1
    assert counts.keys() == {*itertools.permutations(range(3))}
    assert all(abs(count - 500) < 4 * math.sqrt(500) for count in counts.values())


# Beside SB3


def train_figures(model):
    return {key: value for key, value in model.logger.name_to_value.items() if key.startswith("train/")}


def beside_sb3(env="CartPole-v1", step=None, end=None, mixin=None, policy="MlpPolicy", **settings):
    """Both after four rollouts of the same actions and minibatches, with what the hooks returned in `seen`."""
    classes = [type("Mine", (mixin, cls), {}) if mixin else cls for cls in (PPO, sb3.PPO)]
    with mock.patch("warnings.warn"):  # of the short minibatch
        ours, theirs = (
            cls(policy, environments(env), seed=0, **copy.deepcopy(QUICK | settings)) for cls in classes
        )
    theirs.set_parameters(copy.deepcopy(ours.get_parameters()))
    before, actions, orders = weights(ours), [], []
    record = Hooks(
        lambda _: actions.append(ours._environments.world.action.copy()),
        lambda _: orders.append(orders_of(ours)),
    )
    ours.learn(80, [record, hooks := Hooks(step, end)])
    ours.seen = hooks.seen

    def act_alike(observations):
        action = torch.as_tensor(actions.pop(0))
        action = action if isinstance(theirs.action_space, spaces.Discrete) else action.float()
        return action, *theirs.policy.evaluate_actions(observations, action)[:2]

    theirs.policy.forward = act_alike
    with mock.patch("numpy.random.permutation", lambda n: orders[theirs.num_timesteps // 20 - 1](n)):
        theirs.learn(80, hooks := Hooks(step, end), log_interval=None)
    theirs.seen = hooks.seen
    assert abs(weights(ours) - before).max() > 0.01
    np.testing.assert_allclose(weights(ours), weights(theirs), atol=1e-4)
    assert ours._n_updates == theirs._n_updates
    return ours, theirs


@pytest.mark.parametrize(
    ("env", "settings"),
    [
        ("CartPole-v1", {}),
        ("CartPole-v1", {"normalize_advantage": False, "ent_coef": 0.1, "gae_lambda": 0.5, "vf_coef": 2}),
        ("CartPole-v1", {"batch_size": 19, "clip_range": 0.05, "clip_range_vf": 0.1}),
        ("CartPole-v1", dict.fromkeys(["clip_range", "clip_range_vf"], LinearSchedule(0.2, 0.01, 1))),
        ("CartPole-v1", {"target_kl": 0.002, "n_epochs": 20}),
        ("CartPole-v1", {"policy": a2c.OwnLayers, "ent_coef": 0.1}),
        ("CartPole-v1", {"policy_kwargs": {"features_extractor_class": a2c.Extractor} | a2c.SMALL}),
        ("Pendulum-v1", {"ent_coef": 0.05, "gamma": 0.9}),
        ("Pendulum-v1", {"use_sde": True, "sde_sample_freq": 4}),
        (spaces.MultiDiscrete([2, 3, 4]), {"ent_coef": 0.1}),
        (spaces.MultiBinary(5), {"ent_coef": 0.1}),
    ],
    ids=lambda value: ",".join(value) if isinstance(value, dict) else str(value),
)
@pytest.mark.usefixtures("plain_loops")
def test_updates_and_their_figures_equal_sb3s(env, settings):
    ours, theirs = beside_sb3(env, end=lambda hooks: train_figures(hooks.model), **settings)
    assert max(figures["train/clip_fraction"] for figures in theirs.seen[1:]) > 0 or "target_kl" in settings
    assert (theirs._n_updates < 4 * theirs.n_epochs) == ("target_kl" in settings)
    for mine, expected in zip(
        [*ours.seen, train_figures(ours)], [*theirs.seen, train_figures(theirs)], strict=True
    ):
        assert mine == pytest.approx(expected, rel=1e-3, abs=1e-4)


@pytest.mark.parametrize(
    "change",
    [
        a2c.freeze,
        a2c.shrink_actor,
        a2c.swap_optimizer,
        a2c.patch_entropy,
        lambda model: model.policy.value_net.bias.data.add_(5),
        lambda model: setattr(model, "clip_range", lambda remaining: 0.01),
        lambda model: setattr(model, "clip_range_vf", lambda remaining: 0.01),
        lambda model: vars(model).update(n_epochs=1, batch_size=5, normalize_advantage=False),
        lambda model: setattr(model, "target_kl", 0.001),
    ],
)
def test_what_a_callback_changes_in_mid_rollout_is_honoured(change):
    beside_sb3(step=at_step_7(change), ent_coef=0.1)


def test_the_rollout_buffer_holds_what_sb3s_does():
    def look(hooks):
        at_step_7(a2c.shrink_actor)(hooks)  # which must not change the steps before it
        return contents(hooks.buffer) if hooks.n_calls > 8 else np.zeros(1)

    ours, theirs = beside_sb3(step=look, end=look)
    np.testing.assert_allclose(np.hstack(ours.seen), np.hstack(theirs.seen), rtol=1e-3, atol=1e-4)


def age_the_policy(hooks):
    hooks.buffer.log_probs -= 0.15
    hooks.buffer.values += 0.05


@pytest.mark.parametrize("edit", [a2c.add_bonus, a2c.recompute, a2c.mirror, age_the_policy])
def test_an_edited_buffer_is_learned_from(edit):
    def end(hooks):
        with mock.patch("numpy.random.permutation", np.arange):
            edit(hooks)

    beside_sb3(end=end, clip_range_vf=0.1)


@pytest.mark.parametrize("mixin", [a2c.TrainsTwice, a2c.OwnRate])
def test_overridden_methods_are_honoured(mixin):
    beside_sb3(mixin=mixin)


def test_sb3s_own_train_runs_in_a_subclass():
    class Copied:
        def train(self):
            with mock.patch("numpy.random.permutation", np.arange):
                sb3.PPO.train(self)

    ours, theirs = beside_sb3(mixin=Copied, clip_range_vf=0.1)
    assert train_figures(ours) == pytest.approx(train_figures(theirs), rel=1e-3, abs=1e-4)


def test_logs_come_when_sb3s_do_and_the_last_rollout_is_finished(tmp_path, capsys):
    tables = []
    for cls in PPO, sb3.PPO:
        agent = cls("MlpPolicy", "CartPole-v1", seed=0, verbose=1, target_kl=0, **QUICK | {"batch_size": 5})
        agent.set_logger(configure(str(tmp_path / str(len(tables))), ["csv"]))
        agent.learn(25).logger.close()
        assert capsys.readouterr().out.count("Early stopping at step 0 due to reaching max kl") == 3
        tables.append(
            [*csv.DictReader((tmp_path / str(len(tables)) / "progress.csv").read_text().splitlines())]
        )
    for table in tables:
        assert [(row["time/iterations"], row["time/total_timesteps"]) for row in table] == [
            ("1", "10"),
            ("2", "20"),
            ("3", "30"),
        ]
    assert {*tables[1][0]} <= {*tables[0][0]}


# Files


@pytest.mark.usefixtures("plain_loops")
@pytest.mark.parametrize(("env", "use_sde"), [("CartPole-v1", False), ("Pendulum-v1", True)])
def test_sb3s_file_opens_with_its_settings_and_weights_move_back(env, use_sde, tmp_path):
    settings = QUICK | {"batch_size": 5, "clip_range": 0.3, "target_kl": 0.5, "use_sde": use_sde}
    theirs = sb3.PPO("MlpPolicy", env, clip_range_vf=LinearSchedule(2.0, 1e-05, 1.0), seed=0, **settings)
    theirs.learn(20).save(tmp_path / "theirs")
    with mock.patch("cloudpickle.loads", None):
        ours = PPO.load(tmp_path / "theirs", env)
    assert {name: getattr(ours, name) for name in settings} == settings
    assert (ours.num_timesteps, ours._n_updates, ours.clip_range_vf.end) == (20, theirs._n_updates, 1e-05)
    assert np.array_equal(weights(ours), weights(theirs))
    moments = [
        model.policy.optimizer.state[model.policy.value_net.bias]["exp_avg"] for model in (ours, theirs)
    ]
    assert torch.equal(*moments)

    ours.learn(20).save(tmp_path / "ours")
    theirs.set_parameters(tmp_path / "ours")
    observations = np.random.default_rng(0).normal(size=(30, *ours.observation_space.shape))
    for model in theirs, load_model(tmp_path / "ours"):
        np.testing.assert_allclose(
            *(m.predict(observations, deterministic=True)[0] for m in (ours, model)), atol=1e-5
        )
    assert theirs.learn(10).num_timesteps == 10


def test_sb3s_file_is_refused_where_it_cannot_be_honoured(tmp_path):
    sb3.PPO("MlpPolicy", "CartPole-v1", clip_range=lambda left: 0.1 * left).save(path := tmp_path / "ppo")
    sb3.A2C("MlpPolicy", "CartPole-v1").save(tmp_path / "a2c")
    with pytest.raises(ModelFileError, match="pass `env=`"):
        PPO.load(path)
    with pytest.raises(ModelFileError, match="observation space is not this environment's"):
        PPO.load(path, gym.wrappers.NormalizeObservation(gym.make("CartPole-v1")))
    with pytest.raises(ModelFileError, match="neither by this PPO nor by SB3's"):
        PPO.load(tmp_path / "a2c", "CartPole-v1")
    with pytest.raises(MissingCodeError, match="clip_range"):
        PPO.load(path, "CartPole-v1").learn(1)
    assert PPO.load(path, "CartPole-v1", custom_objects={"clip_range": 0.1}).clip_range(1) == 0.1


def test_maskable_ppo_s_file_is_refused_and_gives_its_weights(tmp_path):
    (theirs := MaskablePPO("MlpPolicy", GRID)).save(tmp_path / "model")
    with pytest.raises(ModelFileError, match=r"MaskablePPO wrote .* set_parameters"):
        PPO.load(tmp_path / "model", GRID)
    (ours := PPO("MlpPolicy", GRID)).set_parameters(tmp_path / "model")
    assert np.array_equal(weights(ours), weights(theirs))


def test_a_checkpoint_from_mid_rollout_goes_on_exactly_unless_the_episodes_start_anew(tmp_path):
    whole = PPO("MlpPolicy", GRID, clip_range=Linear(0.3, 0.1, steps=60), seed=0, **QUICK)
    whole.learn(60, CheckpointCallback(27, tmp_path))
    resumed, restarted = (
        PPO.load(tmp_path / "rl_model_27_steps", GRID, force_reset=each).learn(33, reset_num_timesteps=False)
        for each in (False, True)
    )
    assert np.array_equal(weights(resumed), weights(whole))
    assert restarted.num_timesteps == 27 + 40  # four whole rollouts, without the seven steps before them


# Beyond SB3


def test_a_weight_of_ones_own_takes_the_place_of_the_clipped_one():
    class Unclipped(PPO):
        compiled = False

        @staticmethod
        def weight(ratio, advantage, G, v):
            assert advantage == pytest.approx(G - v)
            return ratio * advantage

    own, wide, clipped = (
        weights(cls("MlpPolicy", GRID, clip_range=each, normalize_advantage=False, seed=0, **QUICK).learn(40))
        for cls, each in [(Unclipped, 0.01), (PPO, 1e9), (PPO, 0.01)]
    )
    np.testing.assert_allclose(own, wide, atol=1e-6)
    assert abs(own - clipped).max() > 0.01


@pytest.mark.slow
def test_a_weight_of_ones_own_is_compiled_with_its_state(capsys):
    class Counting(PPO):
        visits_of = State(4)

        @staticmethod
        def weight(ratio, advantage, a, visits_of):
            visits_of[a] += 1
            return ratio * advantage

    agent = Counting("MlpPolicy", GRID, verbose=1, **QUICK).learn(10, recorder := StepRecorder())
    assert "plain Python" not in capsys.readouterr().out
    assert (agent.visits_of == 3 * np.bincount([step.action for step in recorder.steps], minlength=4)).all()


def test_evaluating_on_the_training_environment_cuts_episodes_but_not_the_rollout():
    env = make_vec_env(lambda: one_state_env(time_limit=50))
    agent = PPO("MlpPolicy", env, 0, n_steps=4, gamma=0.5, gae_lambda=1, **TABLE)
    agent.policy.value_net.weight.data.fill_(10)
    agent.learn(8, EvalCallback(env, eval_freq=2, n_eval_episodes=1, verbose=0))
    assert (agent.num_timesteps, agent._n_updates) == (8, 20)
    assert agent.rollout_buffer.returns.ravel().tolist() == [1 + 6 / 2, 1 + 10 / 2] * 2


def test_illegal_actions_are_never_taken_and_get_no_gradient():
    class Masked(gym.Wrapper):
        def action_masks(self):
            return np.array([True, False, True, True])

    def check(locals_, _):
        return locals_["actions"] != 1

    agent = PPO("MlpPolicy", Masked(gym.make(GRID)), ent_coef=0.1, seed=0, **QUICK)
    assert agent.learn(200, ConvertCallback(check)).num_timesteps == 200
    assert (agent.policy.action_net.bias == 0).tolist() == [False, True, False, False]
    agent.learning_rate = 0
    assert train_figures(agent.learn(10))["train/approx_kl"] < 1e-12  # so both ratios' terms are masked


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"policy": "TabularPolicy"}, 'For a table or a linear policy, give "MlpPolicy"'),
        ({"batch_size": 1}, "raise batch_size"),
        ({"n_steps": 1}, "raise n_steps"),
        ({"n_epochs": 0}, "n_epochs"),
        ({"clip_range": -0.1}, "clip_range"),
        ({"clip_range_vf": 0}, "clip_range_vf must be positive"),
        ({"target_kl": -1}, "target_kl"),
        ({"use_sde": True}, "needs continuous actions"),
        ({"rollout_buffer_class": type("Mine", (RolloutBuffer,), {})}, "rollout_buffer_class"),
    ],
)
def test_bad_settings_are_refused_by_name(settings, message):
    with pytest.raises(ValueError, match=message):
        PPO(**{"policy": "MlpPolicy", "env": GRID} | settings)


def test_divergence_is_an_error():
    with pytest.raises(DivergenceError):
        PPO("MlpPolicy", GRID, seed=0, **QUICK | {"learning_rate": 1e38}).learn(100)


# Learning


def test_without_hidden_layers_it_finds_a_table_s_best_policy():
    agent = PPO("MlpPolicy", FOOTBALL, 0.01, gamma=0.9, seed=0, **TABLE).learn(50_000)
    assert grade(agent, FOOTBALL, deterministic=True).regret == 0
