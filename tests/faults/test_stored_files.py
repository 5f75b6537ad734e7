"""What earlier releases stored opens whole, and its work can go on."""

import functools
import io
import json
import pickle
import runpy
import shutil
import tarfile
import zipfile
from pathlib import Path

import gymnasium as gym
import joblib
import numpy as np
import pytest
import torch

import rl_agents
from rl_agents import Exponential, QLearning, compare, grade, load_model, train
from rl_agents.experiments.crosscheck import head_to_head, whole_runs
from rl_agents.experiments.dependencies import versions
from rl_agents.homework import mark
from rl_agents.naming.agents import our_agents
from rl_envs import GridWorldEnv
from tests.agents.support import FOOTBALL, FOOTBALL_Q, weights
from tests.faults.stored import write
from tests.homework.mistakes import TEXTBOOK

STORED = Path(write.__file__).parent
ARCHIVES = {path.name.removesuffix(".tar.xz"): path for path in sorted(STORED.glob("*.tar.xz"))}
FILES = {"0.1.0": {path.relative_to(STORED / "0.1.0") for path in (STORED / "0.1.0").rglob("*")}}
for version, archive in ARCHIVES.items():
    with tarfile.open(archive) as opened:
        FILES[version] = {*map(Path, opened.getnames())}

since_0_4_0 = pytest.mark.parametrize("release", ARCHIVES, indirect=True)


def for_each(names, suffix=""):
    """With each release that stored it."""
    pairs = [(version, name) for version in FILES for name in names if Path(name + suffix) in FILES[version]]
    return pytest.mark.parametrize(("release", "name"), pairs, indirect=["release"])


@pytest.fixture(scope="session")
def folders(tmp_path_factory):
    found = {"0.1.0": STORED / "0.1.0"}
    for version, archive in ARCHIVES.items():
        found[version] = tmp_path_factory.mktemp("stored")
        shutil.unpack_archive(archive, found[version])
    return found


@pytest.fixture
def release(request, folders):
    return folders[request.param]


@pytest.fixture(autouse=True)
def in_a_later_release_without_compiling(monkeypatch, plain_loops):
    monkeypatch.setitem(versions(), "rlcourse", "a later one")


@pytest.fixture
def in_a_copy(release, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(release, tmp_path / "copy"))


def reopen(release, name):
    agent, _, env, _ = write.MODELS[name]
    return getattr(rl_agents, agent).load(release / f"{name}.zip", write.ENVS[env](), force_reset=False)


def contents(file):
    """All that a model's file holds, read without our code."""
    with zipfile.ZipFile(file) as zipped:
        members = [name for name in zipped.namelist() if name.endswith(".pth")]
        tensors = {name: torch.load(io.BytesIO(zipped.read(name)), weights_only=True) for name in members}
        arrays = tensors.pop("pytorch_variables.pth")

        def with_arrays(item):
            return arrays[item["name"]] if item.get(":type:") == "array" else item

        return tensors | json.loads(zipped.read("data"), object_hook=with_arrays)


def assert_holds(new, old, where=""):
    """`new` may have more keys."""
    if isinstance(old, dict):
        for key in old:
            assert key in new, f"{where}/{key} is lost"
            assert_holds(new[key], old[key], f"{where}/{key}")
    elif isinstance(old, list | tuple):
        for new_item, old_item in zip(new, old, strict=True):
            assert_holds(new_item, old_item, where)
    else:
        np.testing.assert_array_equal(new, old, where)


def test_each_agent_and_each_class_of_policy_has_a_stored_model(folders):
    stored = [load_model(path) for folder in folders.values() for path in folder.glob("*.zip")]
    agents = our_agents().values()
    assert {type(model) for model in stored} == {*agents}
    assert {model.policy_class for model in stored} == {
        policy for agent in agents for policy in agent.policy_aliases.values()
    }


@for_each(write.MODELS, ".zip")
def test_a_model_acts_as_it_did(release, name):
    held = json.loads((release / "held.json").read_text())[name]
    seen = write.behaviour(reopen(release, name))
    for key, expected in held.items():
        np.testing.assert_allclose(seen[key], expected, rtol=1e-4, atol=1e-6, err_msg=key)
    assert type(load_model(release / f"{name}.zip")).__name__ == write.MODELS[name][0]


@for_each(write.MODELS, ".zip")
def test_saving_a_model_again_loses_nothing(release, name):
    reopen(release, name).save(again := io.BytesIO())
    old, new = contents(release / f"{name}.zip"), contents(again)
    assert new["algorithm"][0] == old.pop("algorithm")[0]
    if old["progress"]["normalization"]:  # the new wrapper's statistics have replaced the file's
        load_model(release / f"{name}.zip").save(again := io.BytesIO())
        new["progress"]["normalization"] = contents(again)["progress"]["normalization"]
    if "position" not in old["progress"]:  # without a table, unfinished episodes cannot go on
        for key in "next_action", "chance", "is_decided", "on_acting", "memory", "rollout":
            old["progress"].pop(key, None)
    assert_holds(new, old)


@for_each(write.MODELS, ".zip")
def test_a_model_goes_on_learning(release, name):
    agent = reopen(release, name)
    steps, before = agent.num_timesteps, weights(agent)
    if name.startswith("dqn"):
        agent.load_replay_buffer(release / f"{name}-replay")
    agent.learn(120, reset_num_timesteps=False)
    assert agent.num_timesteps >= steps + 120
    assert np.isfinite(weights(agent)).all()
    assert not np.array_equal(weights(agent), before)


@for_each(write.MODELS, "-policy.pth")
def test_a_policy_alone_is_that_of_its_model(release, name):
    expected = reopen(release, name).policy
    policy = type(expected).load(release / f"{name}-policy.pth")
    assert_holds(policy.state_dict(), expected.state_dict())
    assert_holds(policy.legal.saved(), expected.legal.saved())
    for observation in (policy.observation_space.sample() for _ in range(4)):
        encoded = policy.encoder.encode(observation)
        np.testing.assert_array_equal(encoded, expected.encoder.encode(observation))
        np.testing.assert_array_equal(
            policy.values(np.array([encoded])), expected.values(np.array([encoded]))
        )


@for_each(write.BUFFERS, "-replay.pkl")
def test_a_replay_buffer_gives_the_same_transitions_as_often(release, name):
    agent = reopen(release, name)
    agent.load_replay_buffer(release / f"{name}-replay.pkl")
    drawn, held = write.transitions(agent.replay_buffer), np.load(release / f"{name}-held.npz")
    assert agent.replay_buffer.size() == write.REPLAY["buffer_size"]
    np.testing.assert_array_equal(drawn["transitions"], held["transitions"])
    np.testing.assert_allclose(drawn["shares"], held["shares"], atol=0.02)  # four standard errors, or more


def test_a_trained_table_holds_the_exact_answer():
    agent = QLearning.load(STORED / "0.1.0/football.zip", gym.make(FOOTBALL), force_reset=False)
    np.testing.assert_allclose(agent.q_table[1:5], FOOTBALL_Q, atol=1e-3)
    assert (agent.num_timesteps, agent.lam, agent.epsilon) == (50_000, 0.5, Exponential(1, 0.5, steps=1000))
    assert grade(agent.learn(1000, reset_num_timesteps=False), FOOTBALL).regret == 0


@pytest.mark.usefixtures("in_a_copy")
@for_each(write.RUNS, ".zip")
def test_a_run_of_train_is_resumed(release, name):
    out, run = name, write.RUNS[name]
    saved = weights(load_model(out))
    finished = train(out=out, resume=True, **run)
    assert finished.num_timesteps == 100
    assert np.array_equal(weights(finished), saved)
    if run["agent"] == "DQN":
        assert finished.replay_buffer.size() == 40
        assert load_model("train/dqn-checkpoints/step-60.zip").num_timesteps == 60
    assert train(steps=120, out=out, resume=True, **run).num_timesteps == 120


@pytest.mark.usefixtures("in_a_copy")
@for_each(write.COMPARE)
def test_an_experiment_opens_whole_and_its_runs_are_never_mixed_with_todays(release, name):
    def curves(folder):
        return set(Path(folder, "curves.csv").read_text("utf-8-sig").splitlines())

    stored, experiment = curves(name), {"n_jobs": 1, "out": name} | write.COMPARE[name]
    with pytest.warns(UserWarning, match="results that other versions stored"):
        assert compare(seeds=2, **experiment).reused == 4
    assert curves(name) == stored
    with pytest.warns(UserWarning, match="done again"):
        more = compare(seeds=3, **experiment)
    assert more.runs == compare(seeds=3, **experiment | {"out": None}).runs
    assert stored < curves(f"{name}/earlier")
    assert compare(seeds=3, **experiment).reused == 6


@pytest.mark.parametrize("name", write.JOURNALS)
def test_a_journal_is_recognized_whatever_is_shipped_today(name, tmp_path, monkeypatch):
    monkeypatch.setattr("rl_agents.naming.agent_spec.shipped_settings", lambda *_: {"gamma": 0.25})
    shutil.copy(STORED / f"journals-0.2.0/{name}.jsonl", tmp_path / "journal.jsonl")
    with pytest.warns(UserWarning, match="results that other versions stored"):
        results = compare(steps=2, seeds=1, n_jobs=1, out=tmp_path, **write.JOURNALS[name])
    assert results.reused == len(results.runs)
    assert 0.25 not in [run["gamma"] for run in results.runs]


@pytest.mark.parametrize(
    ("version", "name"),
    [("0.3.0", name) for name in write.JOURNALS_SINCE_0_3_0]
    + [(version, name) for version in ARCHIVES for name in write.JOURNALS_SINCE_0_4_0],
)
def test_a_later_journal_is_recognized(version, name, folders, tmp_path):
    folder = STORED / "journals-0.3.0" if version == "0.3.0" else folders[version] / "journals"
    shutil.copy(folder / f"{name}.jsonl", tmp_path / "journal.jsonl")
    with pytest.warns(UserWarning, match="results that other versions stored"):
        results = compare(steps=2, seeds=1, n_jobs=1, out=tmp_path, **write.JOURNALS_SINCE_0_4_0[name])
    assert results.reused == len(results.runs)


@pytest.mark.usefixtures("in_a_copy")
@since_0_4_0
def test_an_unfinished_run_starts_afresh_under_other_code_though_its_checkpoint_opens(release, monkeypatch):
    (folder,) = Path("unfinished/.unfinished").iterdir()
    afresh = compare(**write.UNFINISHED)
    assert "checkpoint" not in str(afresh.runs[0]["note"])

    Path("unfinished/journal.jsonl").write_text("")
    monkeypatch.setattr("rl_agents.experiments.comparison.journal.fingerprint", lambda _: folder.name)
    stored = json.loads((folder / "0/run.json").read_text())["readings"]["regret"]
    resumed = compare(**write.UNFINISHED)
    assert "checkpoint at step 60" in resumed.runs[0]["note"]
    assert resumed.runs[0]["steps"] == 96
    np.testing.assert_array_equal(resumed.of("regret").curves["PPO"][0, :2], stored)


def test_runs_of_sb3s_ppo_never_count_as_ours(tmp_path):
    shutil.copy(STORED / "journals-0.2.0/ppo.jsonl", tmp_path / "journal.jsonl")
    experiment = write.JOURNALS["ppo"] | {"steps": 2, "seeds": 1, "n_jobs": 1, "out": tmp_path}
    with pytest.raises(FileExistsError, match="write SB3-PPO"):
        compare(**experiment | {"agents": "PPO"})
    with pytest.warns(UserWarning, match="results that other versions stored"):
        assert compare(**experiment | {"agents": "SB3-PPO"}).reused == 1


@pytest.mark.usefixtures("in_a_copy")
@for_each(write.CROSSCHECKS)
def test_a_cross_check_goes_on_from_its_checkpoints(release, name, monkeypatch):
    monkeypatch.setattr(whole_runs, "_in_new_process", lambda function, *arguments: function(*arguments))
    stored = {path.parent.name: json.loads(path.read_text()) for path in Path(name).glob("*/run.json")}
    result = head_to_head(write.CROSSCHECKS[name](), write.CROSSCHECK_STEPS, name, seeds=2, episodes=2)
    assert len(result.runs) == len(stored) == 4
    for run in result.runs:
        then = stored[f"{run.side}-{run.seed}"]
        assert run.steps[:50] == list(range(2, 101, 2))
        np.testing.assert_array_equal(run.scores[: len(then["scores"])], then["scores"])
        assert run.seconds == then["seconds"] if run.seed == 0 else run.seconds > then["seconds"]


@pytest.mark.usefixtures("in_a_copy")
@since_0_4_0
def test_a_cross_check_opens_whichever_python_stored_it(release, monkeypatch):
    setup, path = write.CROSSCHECKS["crosscheck"](), Path("crosscheck/plan.json")
    plan = json.loads(path.read_text())
    with monkeypatch.context() as python_3_14:
        python_3_14.setattr(pickle, "dumps", functools.partial(pickle.dumps, protocol=5))
        digest = joblib.hash(setup.maker.identity())
    assert digest != plan["environment"]
    path.write_text(json.dumps(plan | {"environment": digest}))
    with pytest.warns(UserWarning, match="Other versions"):
        assert len(head_to_head(setup, write.CROSSCHECK_STEPS, "crosscheck", seeds=1, episodes=2).runs) == 2


@pytest.mark.usefixtures("in_a_copy")
@since_0_4_0
def test_an_assignment_is_marked_and_its_stubs_check_themselves(release, capsys):
    Path("class").mkdir()
    Path("class/right.py").write_text(TEXTBOOK)
    (marks,) = mark("homework/assignment.toml", "class", jobs=1)
    assert marks.out_of == {"value_iteration": 10, "q_learning": 10, "learning": 10}
    assert marks.points["value_iteration"] == marks.points["q_learning"] == 10
    runpy.run_path("homework/homework.py", run_name="__main__")
    assert capsys.readouterr().out.count("NotImplementedError") == 3


@since_0_4_0
def test_a_map_from_the_playground_is_the_world_that_was_painted(release):
    saved, painted = GridWorldEnv(release / "map.txt"), GridWorldEnv(write.PAINTED)
    np.testing.assert_array_equal(saved.T, painted.T)
    np.testing.assert_array_equal(saved.R, painted.R)
    assert saved.T[1, 0, 6] == 1  # the jump


@pytest.mark.usefixtures("in_a_copy")
@for_each(write.PAGES)
def test_a_page_is_replaced_unless_it_was_edited(release, name):
    page = Path(name)
    write.PAGES[name].check_writable(page, overwrite=False)
    page.write_bytes(page.read_bytes() + b"my notes")
    with pytest.raises(FileExistsError):
        write.PAGES[name].check_writable(page, overwrite=False)
