"""A write that is killed, or meets a full disk, leaves the earlier file whole and nothing else behind."""

import errno
import os
import resource
import signal
import stat
from functools import partial
from pathlib import Path

import pytest

from rl_agents import DQN, QLearning, load_model, watch
from rl_agents.files import replacing
from tests.agents.support import FOOTBALL, GRID
from tests.faults.nursery import limited, obey_permissions
from tests.faults.support import command, files_in


def dqn(**settings):
    return DQN("MlpPolicy", FOOTBALL, buffer_size=500, seed=0, **settings).learn(500)


# Each makes ready, and returns the call that writes its file.
WRITERS = {
    "table.zip": lambda path: partial(QLearning("TabularPolicy", GRID).save, path),
    "network.zip": lambda path: partial(dqn(policy_kwargs={"net_arch": [400, 400]}).save, path),
    "replay.pkl": lambda path: partial(dqn().save_replay_buffer, path),
    "values.csv": lambda path: partial(command, f"--debug solve Cliff --csv {path} --overwrite"),
    "values.png": lambda path: partial(command, f"--debug solve Chain --plot {path} --overwrite"),
    "walk.gif": lambda path: partial(watch, None, "Chain", gif=path, max_steps=2, overwrite=True),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_full_disk_leaves_the_old_file_and_nothing_else(name, nursery, here):
    def fill_the_disk():
        write = WRITERS[name](name)
        write()
        whole = Path(name).read_bytes()
        for room in 0, len(whole) // 3, len(whole) - 30:
            with limited(resource.RLIMIT_FSIZE, room), pytest.raises(OSError, match=name) as caught:
                write()
            assert caught.value.errno == errno.EFBIG
            assert files_in(here) == {name: whole}

    nursery.run(fill_the_disk).result()


@pytest.mark.parametrize("name", ["table.zip", "network.zip", "replay.pkl"])
def test_a_save_killed_halfway_leaves_the_old_file_and_the_next_clears_up(name, nursery, here):
    def killed_halfway():
        write = WRITERS[name](name)
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)  # like SIGKILL, it lets nothing run
        with limited(resource.RLIMIT_FSIZE, len(whole) // 2):
            write()

    nursery.run(lambda: WRITERS[name](name)()).result()
    whole = Path(name).read_bytes()
    for _ in range(2):
        assert nursery.run(killed_halfway).status == -signal.SIGXFSZ
        assert Path(name).read_bytes() == whole
        assert len(files_in(here)) == 2
    nursery.run(lambda: WRITERS[name](name)()).result()
    assert list(files_in(here)) == [name]


def test_a_save_spares_the_partial_file_of_a_living_process(nursery, here):
    with replacing(Path("slow.csv")) as file:
        file.write(b"begun")
        nursery.run(lambda: WRITERS["table.zip"]("table.zip")()).result()
    assert files_in(here).keys() == {"slow.csv", "table.zip"}


def test_a_read_only_file_is_not_replaced(nursery, here):
    def overwrite():
        obey_permissions()
        QLearning("TabularPolicy", GRID).save("best")

    Path("best.zip").write_text("precious")
    Path("best.zip").chmod(0o444)
    assert isinstance(nursery.run(overwrite).error, PermissionError)
    assert files_in(here) == {"best.zip": b"precious"}


@pytest.mark.usefixtures("here")
def test_links_pipes_and_permissions_stay_what_they_are():
    agent = QLearning("TabularPolicy", GRID)
    Path("real.zip").touch(0o600)
    Path("link.zip").symlink_to("real.zip")
    agent.save("link")
    assert Path("link.zip").is_symlink()
    assert stat.S_IMODE(Path("real.zip").stat().st_mode) == 0o600
    os.mkfifo("pipe.zip")
    with open(os.open("pipe.zip", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        agent.save("pipe")
        Path("piped.zip").write_bytes(pipe.read())
    assert Path("pipe.zip").is_fifo()
    assert load_model("real").q_table.shape == load_model("piped").q_table.shape
