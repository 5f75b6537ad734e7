"""The marker's side of a submission's process: calling it, holding it to its limits, and ending all that it started.

Use it in a process that has no other children.
"""

import contextlib
import ctypes
import json
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
import psutil

from rl_agents.homework.answers import Wanted
from rl_agents.homework.report import Failure
from rl_agents.homework.time_limit import WAITING_FACTOR, WaitingClock, too_slow

_LONGEST_LINE, _LONGEST_TEXT, _MOST_TEXTS = 2**23, 2000, 5
_PR_SET_CHILD_SUBREAPER = 36
# Passing a step between the processes is not the student's work.
_SECONDS_PER_STEP = 1e-4
# Others may hold the instructor's passwords, and an error message would carry them into the feedback.
_KEPT_VARIABLES = "PATH", "HOME", "USERPROFILE", "SYSTEMROOT", "LANG", "LD_LIBRARY_PATH"
_VARIABLES = {"MPLBACKEND": "Agg", "PYTHONHASHSEED": "0", "PYTHONUTF8": "1"} | {
    f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")
}


@dataclass
class _TimeLimit:
    cpu_time: float
    waiting: float
    clock: WaitingClock
    sentence: str


class StudentProcess:
    """A `Caller` of the function that was loaded last."""

    def __init__(self, folder: Path, memory_mb: int) -> None:
        if sys.platform == "linux":  # what the submission's processes leave behind then becomes our child
            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        variables = {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ} | _VARIABLES
        variables["PYTHONPATH"] = os.pathsep.join(
            [str(Path(__file__).parents[2]), *filter(os.path.isabs, sys.path)]
        )
        self._process = subprocess.Popen(
            # With -P, a student's random.py does not take the place of Python's.
            [sys.executable, "-P", "-m", "rl_agents.homework.student_process"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=folder,
            env=variables,
            start_new_session=True,
        )
        self.remarks: list[str] = []
        self._is_busy = self.has_later_helpers = False
        self._memory_mb, self._reason = memory_mb, ""
        self._limit: _TimeLimit | None = None
        self._main = psutil.Process(self._process.pid)
        self._requests = cast(IO[bytes], self._process.stdin)
        self._replies = cast(IO[bytes], self._process.stdout)
        if not self._replies.readline():
            raise ChildProcessError("Python could not be started for a submission.")
        self._closing = threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()

    @property
    def is_ready(self) -> bool:
        """False if it was stopped, or left in the middle of a call."""
        return not (self._is_busy or self._reason)

    def load(self, name: str, parameters: str, seed: int, latest_helpers: bool) -> list[str]:
        """Returns what went wrong in the code around the function."""
        self.remarks, self.has_later_helpers = [], False
        with self._expecting_sense():
            request = "load", name, parameters, seed, latest_helpers
            troubles, self.has_later_helpers = self._converse(request, None)
            return _texts(troubles)

    def __call__(self, arguments: dict[str, Any], wanted: Wanted) -> np.ndarray:
        if world := arguments.get("env"):
            arguments = arguments | {"env": (world.n_states, world.n_actions)}
        with self._expecting_sense():
            answer, remarks = self._converse(("call", arguments, tuple(wanted)), world)
            self.remarks = _texts(remarks)
            return np.array(answer, float).reshape(wanted.shape)

    @contextlib.contextmanager
    def time_limit(self, seconds: float, waiting: float | None = None) -> Iterator[None]:
        with self._expecting_sense():
            used = sum(self._main.cpu_times()[:2])
            clock = WaitingClock(self._main.pid, threading.get_native_id())
        self._limit = _TimeLimit(
            used + seconds, waiting or WAITING_FACTOR * seconds, clock, too_slow(seconds)
        )
        try:
            yield
        finally:
            self._limit = None

    def close(self) -> None:
        self._closing.set()
        self._watcher.join()
        for pipe in (self._requests, self._replies):
            with contextlib.suppress(OSError):
                pipe.close()

    def _converse(self, request: Any, world: Any) -> Any:
        self._is_busy = True
        while True:
            self._requests.write(pickle.dumps(request))
            self._requests.flush()
            match json.loads(self._replies.readline(_LONGEST_LINE)):
                case ["step", int(action)] if world and 0 <= action < world.n_actions:
                    request = world.step(int(action))
                    if self._limit:
                        self._limit.cpu_time += _SECONDS_PER_STEP
                case ["reset"] if world:
                    request = world.reset()
                case ["done", result]:
                    self._is_busy = False
                    return result
                case ["failure", str(text)]:
                    self._is_busy = False
                    raise Failure(text[:_LONGEST_TEXT] or "Your code failed.")
                case _:
                    raise ValueError("unknown message")

    @contextlib.contextmanager
    def _expecting_sense(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, TypeError, OverflowError, RecursionError, psutil.Error):
            self._watcher.join(1)  # it is about to see why
            raise Failure(self._reason or "Your code disturbed its connection to the marker.") from None

    def _watch(self) -> None:
        family, listed = [self._main], 0.0
        while not self._closing.wait(0.01) and not self._reason:
            if time.monotonic() > listed + 0.1:  # listing takes far longer than measuring
                family, listed = psutil.Process().children(recursive=True), time.monotonic()
            with contextlib.suppress(psutil.Error):  # one has just ended
                self._reason = self._reason_to_stop(family)
        self._end_family()

    def _reason_to_stop(self, family: list[psutil.Process]) -> str:
        if (status := self._process.poll()) is not None:
            how = f"was ended by the signal {-status}" if status < 0 else f"exited with the status {status}"
            return f"Your code's process {how} before your function returned."
        if (limit := self._limit) and (
            limit.clock.seconds() > limit.waiting or sum(self._main.cpu_times()[:2]) > limit.cpu_time
        ):
            return limit.sentence
        if sum(map(_memory_of, family)) > self._memory_mb * 2**20:
            return f"Your code used more than {self._memory_mb:,} MB of memory."
        return ""

    def _end_family(self) -> None:
        if os.name == "posix":
            with contextlib.suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)
        while family := psutil.Process().children(recursive=True):  # one may start another meanwhile
            for process in family:
                with contextlib.suppress(psutil.Error):
                    process.kill()
            self._process.wait()
            psutil.wait_procs(family, timeout=1)
        self._process.wait()


def _memory_of(process: psutil.Process) -> int:
    try:
        return process.memory_info().rss
    except psutil.Error:
        return 0


def _texts(texts: Any) -> list[str]:
    return [str(text)[:_LONGEST_TEXT] for text in list(texts)[:_MOST_TEXTS]]
