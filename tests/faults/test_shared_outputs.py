"""Two commands never write one output, and a failed file has its name and its own exit status."""

import os
import resource
import signal
from pathlib import Path

import pytest

from rl_agents import QLearning, compare, load_model, train
from rl_agents.writing import locked
from tests.agents.support import FOOTBALL
from tests.faults.nursery import limited, obey_permissions
from tests.faults.support import command, files_in

pytestmark = pytest.mark.usefixtures("here")

TRAIN, COMPARE = (
    "train QLearning Football --steps 10",
    "compare QLearning Football --steps 100 --seeds 2 -j 1",
)


@pytest.mark.parametrize(
    ("output", "line"),
    [
        ("run.zip", f"{TRAIN} --out run"),
        ("run.zip", f"{TRAIN} --out ../work/run.zip --resume"),
        ("run.zip", f"{TRAIN} --out link.zip --overwrite"),
        ("results", f"{COMPARE} --out results --overwrite"),
        ("results", "crosscheck Football --updates 11 --steps 10 --out results"),
        ("values.csv", "solve Chain --csv values.csv --overwrite"),
        ("marks.csv", "evaluate . --env Football --csv marks.csv"),
        ("play.gif", "watch --env Chain --gif play.gif"),
    ],
)
def test_an_output_in_use_is_refused(output, line, nursery, here):
    Path("link.zip").symlink_to("run.zip")
    with locked(Path(output), is_folder="." not in output):
        ending = nursery.run(lambda: command(line))
    assert ending.result() == 2
    assert "Another command is writing" in ending.output
    assert files_in(here) == {}


@pytest.mark.parametrize("function", [train, compare])
def test_the_lock_lasts_for_the_work_and_dies_with_its_process(function, nursery):
    options = {"seeds": 1} if function is compare else {}

    def job():
        class Rivalled(QLearning):
            def learn(self, *args, **kwargs):
                with pytest.raises(FileExistsError, match="Another command"):
                    function("SARSA", FOOTBALL, 10, out="out", overwrite=True, **options)
                os.kill(os.getpid(), signal.SIGKILL)

        function(Rivalled, FOOTBALL, 10, out="out", **options)

    assert nursery.run(job).status == -signal.SIGKILL
    nursery.run(lambda: function("SARSA", FOOTBALL, 10, out="out", **options) and None).result()
    assert not list(Path().rglob("*.lock"))


@pytest.mark.parametrize(
    ("line", "file"), [(f"{TRAIN} --out run", "run.zip"), (f"{COMPARE} --out results", "journal.jsonl")]
)
def test_a_full_disk_is_a_failed_file(line, file, nursery):
    def on_a_full_disk():
        with limited(resource.RLIMIT_FSIZE, 1000):
            return command(line)

    ending = nursery.run(on_a_full_disk)
    assert ending.result() == 1
    assert file in ending.output.rpartition("Error:")[2]
    assert nursery.run(lambda: command(line)).result() == 0


@pytest.mark.parametrize("file", ["run.zip", "run-replay.npz"])
def test_a_damaged_run_is_a_failed_file_and_is_left_as_it_is(file, nursery, here):
    line = "train DQN Football --no-shipped --out run --resume --steps"
    nursery.run(lambda: command(f"{line} 10")).result()
    Path(file).write_bytes(Path(file).read_bytes()[:-100])
    before, ending = files_in(here), nursery.run(lambda: command(f"{line} 20"))
    assert ending.result() == 1
    assert f"{file} is damaged" in ending.output
    assert files_in(here) == before


def test_a_file_that_cannot_be_written_is_refused_before_the_work(nursery):
    def for_ever(line):
        obey_permissions()
        return command(f"train QLearning Football --steps 1e15 {line}")

    Path("shut").mkdir(0o555)
    Path("best.zip").touch(0o444)
    for line, name in ("--out shut/run", "shut/run.zip"), ("--out best --overwrite", "best.zip"):
        ending = nursery.run(lambda line=line: for_ever(line))
        assert (ending.result(), name in ending.output) == (1, True)


def test_train_saves_when_a_batch_system_ends_it(nursery):
    def job():
        def learn(self, steps, *args, **kwargs):
            original(self, 100, *args, **kwargs)
            signal.raise_signal(signal.SIGTERM)

        original, QLearning.learn = QLearning.learn, learn
        return command("train QLearning Football --out run")

    ending = nursery.run(job)
    assert ending.result() == 130
    assert "run.zip holds 100 steps" in ending.output
    assert load_model("run").num_timesteps == 100


def test_values_that_overflow_do_not_replace_a_good_model(nursery, here):
    nursery.run(lambda: command(f"{TRAIN} --out run")).result()
    before = files_in(here)
    assert (
        nursery.run(lambda: command("train QLearning Cliff --learning-rate 1e9 -o run --overwrite")).result()
        == 2
    )
    assert files_in(here) == before
