"""Model files are safe to open, and hard to lose."""

import errno
import io
import json
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3 import A2C
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.utils import ConstantSchedule, FloatSchedule, LinearSchedule
from stable_baselines3.common.vec_env import VecNormalize

from rl_agents import (
    DQN,
    SARSA,
    TD,
    ActorCritic,
    DynaQ,
    Exponential,
    MissingCodeError,
    ModelFileError,
    PerVisit,
    QLearning,
    load_model,
)
from tests.agents.support import FOOTBALL, GRID, weights


@pytest.fixture
def path(tmp_path):
    QLearning("TabularPolicy", FOOTBALL, gamma=0.9, seed=0).learn(1001).save(tmp_path / "model")
    return tmp_path / "model.zip"


def replace_member(path, name, change):
    with zipfile.ZipFile(path) as zipped:
        members = {member: zipped.read(member) for member in zipped.namelist()}
    members[name] = change(members[name])
    with zipfile.ZipFile(path, "w") as zipped:
        for member, content in members.items():
            zipped.writestr(member, content)


def edit_data(path, edit):
    def change(content):
        edit(data := json.loads(content))
        return json.dumps(data)

    replace_member(path, "data", change)


def test_the_layout_is_sb3_s(path):
    with zipfile.ZipFile(path) as zipped:
        assert {"data", "policy.pth", "pytorch_variables.pth", "_stable_baselines3_version"} < set(
            zipped.namelist()
        )
        assert json.loads(zipped.read("data"))["format_version"] == 1


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("dump", [pickle.dump, torch.save])
@pytest.mark.parametrize("member", ["policy.pth", "pytorch_variables.pth"])
def test_a_pickle_inside_is_never_run(path, dump, member):
    dump(Touch(path.with_name("ran")), payload := io.BytesIO())
    replace_member(path, member, lambda _: payload.getvalue())
    with pytest.raises(ModelFileError):
        QLearning.load(path)
    with pytest.raises(ModelFileError):
        QLearning("TabularPolicy", FOOTBALL).set_parameters(path)
    assert not path.with_name("ran").exists()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda data: data.update(format_version=2), "format 2.*upgrade"),
        (lambda data: data.update(algorithm=["SARSA"]), "use SARSA.load"),
        (lambda data: data.pop("settings"), "lacks 'settings'"),
        (lambda data: data.update(n_envs=10**12), "n_envs"),
        (lambda data: data["settings"].update(gamma="high"), "gamma must be a number"),
        (
            lambda data: data["settings"].update(epsilon={":type:": "class", "name": "os.system"}),
            "not on the list",
        ),
        (
            lambda data: data["settings"].update(epsilon={":type:": "x", ":serialized:": "gAQ="}),
            "not on the list",
        ),
        (lambda data: data["observation_space"]["fields"].update(n=10**15), "more than the limit"),
        (lambda data: data["observation_space"]["fields"].update(n=8), "size mismatch"),
        (
            lambda data: data.update(
                policy_class="MlpPolicy", settings={"policy_kwargs": {"net_arch": [40_000] * 2}}
            ),
            "far larger",
        ),
    ],
)
def test_a_tampered_file_gets_a_clear_error(path, edit, message):
    edit_data(path, edit)
    with pytest.raises(ModelFileError, match=message):
        QLearning.load(path)


def test_a_file_cannot_replace_the_model_s_own_attributes(path):
    edit_data(path, lambda data: data.update(attributes={"predict": 1, "_next_action": [99], "note": "mine"}))
    agent = QLearning.load(path)
    assert (agent.note, agent.predict(4, deterministic=True)[0], agent._next_action.tolist()) == (
        "mine",
        0,
        [-1],
    )


@pytest.mark.parametrize(
    ("agent", "field"),
    [
        (lambda: SARSA("TabularPolicy", GRID, lam=0.9, seed=0), "entry"),
        (lambda: SARSA("TabularPolicy", GRID, n_steps=4, seed=0), "x"),
        (lambda: SARSA("TabularPolicy", GRID, n_steps=4, seed=0), "oldest"),
        (lambda: DynaQ("TabularPolicy", GRID, seed=0), "next_state"),
    ],
)
def test_indices_from_a_file_never_reach_compiled_code_unchecked(agent, field, tmp_path):
    agent = agent().learn(2)
    getattr(agent._memory, field).fill(10**6)
    agent.save(tmp_path / "model")
    with pytest.raises(ModelFileError, match="point outside"):
        type(agent).load(tmp_path / "model", gym.make(GRID), force_reset=False)


def test_damage_anywhere_is_noticed_or_harmless(path):
    content, table = path.read_bytes(), QLearning.load(path).q_table
    refused = 0
    for place in range(0, len(content), 97):
        for damaged in (
            content[:place],
            content[:place] + bytes([content[place] ^ 0x55]) + content[place + 1 :],
        ):
            try:
                assert np.array_equal(QLearning.load(io.BytesIO(damaged)).q_table, table)
            except ModelFileError:
                refused += 1
    assert refused > len(content) / 97


def test_other_files_are_named_for_what_they_are(tmp_path):
    A2C("MlpPolicy", FOOTBALL).save(tmp_path / "sb3")
    with pytest.raises(ModelFileError, match="no format version"):
        ActorCritic.load(tmp_path / "sb3")
    with pytest.raises(FileNotFoundError, match="nothing"):
        QLearning.load(tmp_path / "nothing")


def test_a_full_disk_leaves_the_old_file_whole(path, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    content = path.read_bytes()
    monkeypatch.setattr(torch, "save", fail)
    with pytest.raises(OSError, match="No space"):
        QLearning("TabularPolicy", FOOTBALL).save(path)
    assert path.read_bytes() == content
    assert list(path.parent.iterdir()) == [path]


def test_a_killed_save_leaves_the_old_file_whole(path):
    script = f"""
import os, torch, rl_agents
torch.save = lambda *_: os.kill(os.getpid(), 9)
rl_agents.QLearning("TabularPolicy", "{FOOTBALL}").save({str(path)!r})
"""
    content = path.read_bytes()
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -9
    assert path.read_bytes() == content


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
