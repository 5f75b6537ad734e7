"""Child processes for tests to kill, starve and interrupt.

Each is forked from one warm parent, so it starts in milliseconds and inherits nothing from pytest.
"""

import contextlib
import ctypes
import gc
import io
import os
import pickle
import resource
import signal
import subprocess
import sys
import time
import traceback
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
import psutil

ROOT = Path(__file__).parents[2]
# Only a failing test waits this long.
PATIENCE_SECONDS, SECONDS_FOR_IDLE_PROCESSES_TO_END = 600, 60
# The work that tests stop would take for ever, and stopping takes a small fraction of this.
CPU_SECONDS_TO_STOP = 10

_own_folder = None  # in a child


class Ending(NamedTuple):
    """`status` is 0 if the function returned `value` or raised `error`, and minus the signal that killed it."""

    status: int
    value: Any
    error: BaseException | None
    output: str

    def result(self):
        assert (self.status, self.error) == (0, None), self.output
        return self.value


def wait_until(condition, what, seconds=PATIENCE_SECONDS):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"Waited in vain until {what}"
        time.sleep(0.01)


def is_running(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def _cpu_seconds(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return sum(process.cpu_times()[:2])
    return 0.0


class Child:
    """The leader of a process group, like a command in a terminal."""

    def __init__(self, pid, folder):
        self.process, self._folder = psutil.Process(pid), folder

    def cpu_seconds(self):
        return sum(map(_cpu_seconds, [self.process, *self.process.children(recursive=True)]))

    def wait_until(self, condition, what):
        wait_until(lambda: condition() or not is_running(self.process), what)

    def wait_until_busy(self, cpu_seconds):
        """Until the child has called `ready` and then worked for so long, however loaded the machine is."""
        self.wait_until((self._folder / "ready").exists, "the child is ready")
        until = self.cpu_seconds() + cpu_seconds
        self.wait_until(lambda: self.cpu_seconds() >= until, "the child is busy")

    def press_ctrl_c(self):
        presses = 0

        def press():
            # Python drops a KeyboardInterrupt that lands in a finaliser, and says so. A user would press again.
            nonlocal presses
            if presses <= (self._folder / "output").read_bytes().count(b"Exception ignored in"):
                presses += 1
                os.killpg(self.process.pid, signal.SIGINT)

        self._stop_with(press)

    def kill(self):
        """Only the child itself, as the system does when memory runs out."""
        self._stop_with(self.process.kill)

    def _stop_with(self, send_signal):
        """Fail if the child, or any process that it has started, works on or stays."""
        family = [self.process, *self.process.children(recursive=True)]
        limits = {process: _cpu_seconds(process) + CPU_SECONDS_TO_STOP for process in family}

        def have_stopped():
            if (self._folder / "stopped").exists() or not any(map(is_running, family)):
                return True
            assert all(_cpu_seconds(process) < limits[process] for process in family), "It does not stop"
            send_signal()
            return False

        wait_until(have_stopped, "all its processes end", SECONDS_FOR_IDLE_PROCESSES_TO_END)


class Nursery:
    def __init__(self, folder):
        self._folder, self._count = folder, 0
        self._parent = subprocess.Popen(
            [sys.executable, "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=ROOT,
        )

    def run(self, function, meanwhile=lambda child: None):
        """Call `function` in a child, and `meanwhile` here."""
        self._count += 1
        (folder := self._folder / str(self._count)).mkdir()
        pid = self._ask((folder, os.getcwd(), cloudpickle.dumps(function)))
        try:
            meanwhile(child := Child(pid, folder))
            child.wait_until(lambda: False, "the child ends")
        finally:
            os.killpg(pid, signal.SIGKILL)  # its group: the child is not yet reaped, so the number is its own
            status = self._ask(None)
        outcome = folder / "outcome"
        value, error = pickle.loads(outcome.read_bytes()) if status == 0 else (None, None)
        return Ending(status, value, error, (folder / "output").read_text(errors="replace"))

    def _ask(self, question):
        pickle.dump(question, self._parent.stdin)
        self._parent.stdin.flush()
        return pickle.load(self._parent.stdout)

    def close(self):
        self._parent.communicate()


def serve():
    sys.path.insert(0, str(ROOT))
    questions, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)
    _warm_up()
    with contextlib.suppress(EOFError):
        while True:
            folder, directory, function = pickle.load(questions)
            os.chdir(directory)
            if not (pid := os.fork()):
                _be_child(folder, function)
            os.setpgid(pid, pid)
            pickle.dump(pid, answers)
            pickle.load(questions)
            pickle.dump(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), answers)


def _warm_up():
    import rl_agents.cli
    import rl_agents.experiments.crosscheck

    for name in rl_agents.__all__:
        getattr(rl_agents, name)
    rl_agents.QLearning("TabularPolicy", "RLCourse/Football-v0").learn(10)
    rl_agents.DQN("MlpPolicy", "RLCourse/Football-v0").learn(10).save(file := io.BytesIO())
    rl_agents.DQN.load(file)
    rl_agents.compare("QLearning", "Football", 10, seeds=1).plot().figure.savefig(io.BytesIO())
    gc.freeze()


def _be_child(folder, function):
    global _own_folder
    status, _own_folder = 1, folder
    try:
        os.setpgid(0, 0)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        # Opened now, since the child may give up its right to.
        with (folder / "output").open("w") as output, (folder / "outcome").open("wb") as outcome:
            os.dup2(output.fileno(), 1)
            os.dup2(output.fileno(), 2)
            try:
                result = pickle.loads(function)(), None
            except BaseException as error:
                traceback.print_exc()
                result = None, error
            sys.stdout.flush()
            cloudpickle.dump(result, outcome)
        status = 0
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


# For use in a child


def ready():
    (_own_folder / "ready").touch()


def stopped():
    """Ctrl-C has had its effect, and the child goes on to other work."""
    (_own_folder / "stopped").touch()


@contextlib.contextmanager
def limited(kind, amount):
    before = resource.getrlimit(kind)
    resource.setrlimit(kind, (amount, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(kind, before)


def obey_permissions():
    """Give up all of Linux's capabilities, without which root is bound like anyone else."""
    version_3, this_process, none = 0x20080522, 0, (ctypes.c_uint32 * 6)()
    assert ctypes.CDLL(None).capset((ctypes.c_uint32 * 2)(version_3, this_process), none) == 0
