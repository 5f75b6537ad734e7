"""Damaged, foreign, newer and absurd files are refused clearly, in little memory, and nothing in them is run."""

import base64
import io
import json
import pickle
import resource
import shutil
import zipfile
from pathlib import Path

import gymnasium as gym
import numpy as np
import psutil
import pytest
import stable_baselines3 as sb3
import torch

from rl_agents import (
    DQN,
    SARSA,
    ActorCritic,
    DynaQ,
    ModelFileError,
    QLearning,
    compare,
    evaluate,
    load_model,
    train,
)
from rl_agents.experiments.crosscheck import head_to_head, whole_runs
from tests.agents.support import FOOTBALL, GRID, weights
from tests.faults.nursery import limited
from tests.faults.stored import write
from tests.faults.support import STORED, command

pytestmark = pytest.mark.usefixtures("here")

SPARE_MEMORY = 2**28


def stored(name):
    """A copy, in the working directory."""
    return Path((shutil.copytree if (STORED / name).is_dir() else shutil.copy)(STORED / name, name))


def replace_member(path, name, change, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as zipped:
        members = {member: zipped.read(member) for member in zipped.namelist()}
    members[name] = change(members.get(name))
    with zipfile.ZipFile(path, "w", compression, compresslevel=1) as zipped:
        for member, content in members.items():
            zipped.writestr(member, content)


def put(path, place, value):
    """Set an entry of a model's JSON, such as "settings/gamma"."""

    def change(content):
        data = entry = json.loads(content)
        *parents, key = place.split("/")
        for parent in parents:
            entry = entry[parent]
        entry[key] = value
        return json.dumps(data)

    replace_member(path, "data", change)


def refusal(nursery, call):
    """The message with which `call` refuses a file, in a process that has little memory to spare."""

    def child():
        with limited(resource.RLIMIT_AS, psutil.Process().memory_info().vms + SPARE_MEMORY):
            call()

    ending = nursery.run(child)
    assert isinstance(ending.error, ModelFileError), ending
    return str(ending.error)


# Models

KWARGS = "settings/policy_kwargs"


@pytest.mark.parametrize(
    ("name", "place", "value", "message"),
    [
        ("football", "format_version", 2, "has format 2, and this release reads up to 1: upgrade"),
        ("football", "format_version", "one", "format version makes no sense"),
        ("football", "algorithm", None, "does not name its algorithm"),
        ("football", "progress", {}, "lacks 'num_timesteps'"),
        ("football", "settings/gamma", "high", "gamma must be a number"),
        ("football", "settings/epsilon", {":type:": "class", "name": "os.system"}, "not on the list"),
        ("football", "settings/epsilon", {":type:": "x", ":serialized:": "gAQ="}, "not on the list"),
        ("football", "observation_space/fields/n", 8, "size mismatch"),
        ("football", "observation_space/fields/n", 2 * 10**6, "far larger"),
        ("football", "observation_space/fields/n", 5 * 10**7, "allocate"),
        ("football", "observation_space/fields/n", 10**15, "more than the limit"),
        ("football", "n_envs", 10**12, "n_envs"),
        ("mlp", "observation_space/fields/shape", [10**6, 10**6], "components"),
        ("mlp", f"{KWARGS}/net_arch", [5000, 5000], "far larger"),
        ("mlp", f"{KWARGS}/net_arch", [1] * 10**6, "far larger"),
        ("tiles", f"{KWARGS}/features/fields/n_tilings", 10**12, "n_tilings"),
        ("fourier", f"{KWARGS}/features/fields/order", 10**12, "limit"),
        ("dqn", "settings/buffer_size", 10**15, "buffer_size"),
        ("dqn", "settings/batch_size", 10**15, "batch_size"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_model_with_an_impossible_entry(name, place, value, message, nursery):
    put(path := stored(f"{name}.zip"), place, value)
    assert message in refusal(nursery, lambda: load_model(path))


def test_a_newer_format_is_named_whatever_else_it_holds():
    put(path := stored("football.zip"), "format_version", 2)
    replace_member(path, "policy.pth", lambda _: b"something new")
    with pytest.raises(ModelFileError, match="upgrade"):
        QLearning.load(path)


def test_an_sb3_file_that_describes_a_huge_network(nursery):
    sb3.DQN("MlpPolicy", FOOTBALL).save("theirs")
    put("theirs.zip", "policy_kwargs", {"net_arch": [5000, 5000]})
    assert "far larger" in refusal(nursery, lambda: DQN.load("theirs", FOOTBALL))


def test_a_small_file_that_unpacks_to_a_huge_one(nursery):
    model, buffer, zeros = stored("dqn.zip"), stored("dqn-replay.pkl"), bytes(2**27)
    replace_member(model, "data", lambda _: zeros, zipfile.ZIP_DEFLATED)
    assert "bytes unpack to" in refusal(nursery, lambda: DQN.load(model))
    shutil.copy(model, buffer)
    assert "bytes unpack to" in refusal(nursery, lambda: DQN.load(STORED / model).load_replay_buffer(buffer))
    huge = model.read_bytes()
    replace_member(stored("dqn.zip"), "policy.pth", lambda _: huge)  # a file of tensors is itself a zip file
    assert "bytes unpack to" in refusal(nursery, lambda: DQN.load(model))


def test_a_model_that_was_unpacked_and_zipped_again():
    shutil.unpack_archive(STORED / "football.zip", "model")
    shutil.make_archive("again", "zip", "model")
    assert np.array_equal(load_model("again").q_table, load_model(STORED / "football.zip").q_table)
    shutil.make_archive("folder", "zip", ".", "model")
    with pytest.raises(ModelFileError, match="a zipped folder, which holds model/data"):
        load_model("folder")


def test_other_files_are_named_for_what_they_are():
    sb3.A2C("MlpPolicy", FOOTBALL).save("a2c")
    Path("empty.zip").touch()
    for path, message in [
        ("a2c", "pass `env=`"),
        ("empty", "not a whole zip file"),
        (STORED / "dqn-replay.pkl", "holds no settings"),
        (STORED / "football", "use QLearning.load"),
    ]:
        with pytest.raises(ModelFileError, match=message):
            ActorCritic.load(path)
    with pytest.raises(FileNotFoundError, match="nothing"):
        QLearning.load("nothing")


def damaged_copies(content, stride):
    for place in range(0, len(content), stride):
        yield content[:place]
        yield content[:place] + bytes([content[place] ^ 0x55]) + content[place + 1 :]


def assert_noticed_or_harmless(name, read):
    content, refused = (STORED / name).read_bytes(), 0
    expected = read(io.BytesIO(content))
    with limited(resource.RLIMIT_AS, psutil.Process().memory_info().vms + SPARE_MEMORY):
        for damaged in damaged_copies(content, 13):
            try:
                assert read(io.BytesIO(damaged)) == expected
            except ModelFileError:
                refused += 1
    assert refused > len(content) / 13


def test_damage_anywhere_in_a_model_is_noticed_or_harmless(nursery):
    nursery.run(
        lambda: assert_noticed_or_harmless("mlp.zip", lambda file: list(weights(QLearning.load(file))))
    ).result()


def test_a_file_cannot_replace_the_model_s_own_attributes():
    put(path := stored("football.zip"), "attributes", {"predict": 1, "gamma": 7, "note": "mine"})
    agent = QLearning.load(path)
    assert (agent.note, agent.predict(4, deterministic=True)[0], agent.gamma) == ("mine", 0, 0.9)


@pytest.mark.parametrize(
    ("cls", "settings", "field"),
    [
        (SARSA, {"lam": 0.9}, "entry"),
        (SARSA, {"n_steps": 4}, "x"),
        (SARSA, {"n_steps": 4}, "oldest"),
        (DynaQ, {}, "next_state"),
    ],
)
def test_indices_from_a_file_never_reach_compiled_code_unchecked(cls, settings, field):
    agent = cls("TabularPolicy", GRID, seed=0, **settings).learn(2)
    getattr(agent.memory, field).fill(10**6)
    agent.save("model")
    with pytest.raises(ModelFileError, match="point outside"):
        cls.load("model", gym.make(GRID), force_reset=False)


# Replay buffers


def as_npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def header(version=1, size=40, head=0, n_envs=1, n_stack=1):
    return as_npy(np.array([version, size, head, n_envs, n_stack, 4, 2]))


def with_shape(shape, dtype):
    """The start of an array's file, without the array."""
    np.lib.format.write_array_header_1_0(
        file := io.BytesIO(), {"descr": dtype, "fortran_order": False, "shape": shape}
    )
    return file.getvalue()


def saved(buffer_of):
    buffer_of.save_replay_buffer(file := io.BytesIO())
    return {name: array.tolist() for name, array in np.load(io.BytesIO(file.getvalue())).items()}


def wrong_actions(content):
    (transitions := np.load(io.BytesIO(content)))["action"] = 2
    return as_npy(transitions)


@pytest.mark.parametrize(
    ("member", "change", "message"),
    [
        ("header", lambda _: as_npy([2]), "has format 2, and this release reads up to 1: upgrade"),
        ("header", lambda _: header(n_envs=2), "is for another model"),
        ("header", lambda _: header(size=10**15), "counts make no sense"),
        ("header", lambda _: header(size=10**9), "shape"),
        ("header", lambda _: header(n_stack=10**9), "shape"),
        ("legal_after", lambda _: with_shape((40, 10**12), "|b1"), "shape"),
        ("frames", lambda _: with_shape((10**12, 16), "|u1"), "shape"),
        ("ids", lambda content: as_npy(np.load(io.BytesIO(content)) + 99), "frame numbers are out of range"),
        ("transitions", wrong_actions, "actions are out of range"),
    ],
)
def test_a_bad_replay_file_leaves_the_buffer_as_it_was(member, change, message, nursery):
    def load():
        agent = DQN.load(STORED / "dqn.zip", "CartPole-v1")
        agent.load_replay_buffer(STORED / "dqn-replay.pkl")
        before = saved(agent)
        try:
            agent.load_replay_buffer(path)
        finally:
            assert saved(agent) == before

    replace_member(path := stored("dqn-replay.pkl"), f"{member}.npy", change)
    assert message in refusal(nursery, load)


def test_damage_anywhere_in_a_replay_file_is_noticed_or_harmless(nursery):
    def child():
        def read(file):
            agent.load_replay_buffer(file)
            return saved(agent)

        agent = DQN.load(STORED / "dqn-prioritized.zip", write.ENVS["gambler"]())
        assert_noticed_or_harmless("dqn-prioritized-replay.pkl", read)

    nursery.run(child).result()


def test_a_model_is_not_taken_for_a_replay_buffer():
    with pytest.raises(ModelFileError, match="is not a saved replay buffer"):
        DQN.load(STORED / "dqn.zip").load_replay_buffer(STORED / "dqn.zip")


# Pickles


class Payload:
    def __reduce__(self):
        return open, ("ran", "w")


PICKLE = pickle.dumps(Payload())


@pytest.fixture
def nothing_runs(here):
    yield
    assert not (here / "ran").exists()
    pickle.loads(PICKLE).close()
    assert (here / "ran").exists()


def as_tensors(value):
    torch.save(value, file := io.BytesIO())
    return file.getvalue()


@pytest.mark.usefixtures("nothing_runs")
@pytest.mark.parametrize("content", [PICKLE, as_tensors(Payload())], ids=["pickle", "torch"])
@pytest.mark.parametrize("member", ["policy.pth", "pytorch_variables.pth", "other.pth"])
def test_a_pickle_in_a_model_is_never_run(member, content):
    replace_member(path := stored("football.zip"), member, lambda _: content)
    for read in QLearning.load, load_model, QLearning("TabularPolicy", FOOTBALL).set_parameters:
        with pytest.raises(ModelFileError, match="something other than plain tensors"):
            read(path)
    assert "plain tensors" in evaluate(path, FOOTBALL).failures[0]["error"]


@pytest.mark.usefixtures("nothing_runs")
def test_a_pickle_for_a_replay_buffer_is_never_run():
    agent = DQN.load(STORED / "dqn.zip")
    Path("theirs.pkl").write_bytes(PICKLE)
    with pytest.raises(ModelFileError, match="a pickle, which could run code, is never read"):
        agent.load_replay_buffer("theirs")
    replace_member(path := stored("dqn-replay.pkl"), "ids.npy", lambda _: as_npy(np.array([Payload()])))
    with pytest.raises(ModelFileError, match="array of object"):
        agent.load_replay_buffer(path)


def poison(path):
    """Replace each pickle in a file of SB3's, but the one whose constants we list."""
    with zipfile.ZipFile(path) as zipped:
        data = json.loads(zipped.read("data"))
    pickled = [key for key, entry in data.items() if isinstance(entry, dict) and ":serialized:" in entry]
    assert {"observation_space", "policy_class", "train_freq"} <= set(pickled)
    for key in pickled:
        tail = base64.b64decode(data[key][":serialized:"]) if key == "train_freq" else b"."
        put(path, f"{key}/:serialized:", base64.b64encode(PICKLE[:-1] + tail).decode())


@pytest.mark.usefixtures("nothing_runs")
def test_the_pickles_in_an_sb3_file_are_never_run():
    theirs = sb3.DQN("MlpPolicy", FOOTBALL, policy_kwargs={"activation_fn": torch.nn.Tanh})
    theirs.save("theirs")
    poison("theirs.zip")
    assert np.array_equal(weights(DQN.load("theirs", FOOTBALL)), weights(theirs))
    assert command("evaluate theirs.zip --env Football") == 0


@pytest.mark.usefixtures("nothing_runs")
def test_the_commands_read_no_pickled_statistics():
    stored("actor-critic-normalized.zip")
    for name in "vecnormalize.pkl", "actor-critic-normalized.pkl", "actor-critic-normalized_vecnormalize.pkl":
        Path(name).write_bytes(PICKLE)
    assert command("evaluate . --env Pendulum-v1 --episodes 1") == 0
    assert command("watch actor-critic-normalized.zip --env Pendulum-v1 --max-steps 2 --fps 1000") == 0


@pytest.mark.usefixtures("nothing_runs")
def test_a_pickle_in_a_folder_of_runs_is_never_run(monkeypatch):
    (stored("train") / "dqn-replay.npz").write_bytes(PICKLE)
    with pytest.raises(ModelFileError, match="pickle"):
        train(out="train/dqn", resume=True, **write.TRAIN)

    with (stored("compare") / "journal.jsonl").open("ab") as journal:
        journal.write(b"\n" + PICKLE)
    with pytest.warns(UserWarning, match="other versions"):
        assert compare(seeds=2, n_jobs=1, out="compare", **write.COMPARE["compare"]).reused == 4

    monkeypatch.setattr(whole_runs, "_in_new_process", lambda function, *arguments: function(*arguments))
    checkpoint = stored("crosscheck") / "SB3-1/checkpoint-50"
    poison(checkpoint / "model.zip")
    (checkpoint / "array-0.npy").write_bytes(as_npy(np.array([Payload()])))
    with pytest.raises(ValueError, match=r"[Oo]bject"):
        head_to_head(
            write.CROSSCHECKS["crosscheck"](), write.CROSSCHECK_STEPS, "crosscheck", seeds=2, episodes=2
        )
