"""The process that runs a submission. It knows the sizes of an environment, and asks the marker for all else.

The marker sends pickles. It is answered in lines of JSON, since unpickling would run a student's code there.
"""

import json
import os
import pickle
import signal
import sys
import threading
import time
from pathlib import Path
from typing import Any

import numpy as np

from rl_agents.homework.answers import Wanted
from rl_agents.homework.calling import DirectCaller, remarks_on_names, seed_global_generators
from rl_agents.homework.report import Failure
from rl_agents.homework.source import Source
from rl_agents.homework.student_env import Outcome


class _Marker:
    """Also the `World` of the current call."""

    n_states: int
    n_actions: int

    def __init__(self) -> None:
        self._requests, self._replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        nowhere = os.open(os.devnull, os.O_RDWR)
        for descriptor in (0, 1, 2):
            os.dup2(nowhere, descriptor)

    def exchange(self, *message: Any) -> Any:
        self._replies.write(json.dumps(message).encode() + b"\n")
        self._replies.flush()
        return pickle.load(self._requests)

    def reset(self) -> int:
        return self.exchange("reset")

    def step(self, action: int) -> Outcome:
        return self.exchange("step", action)


class _NoLibrary:
    """An import hook, so that a submission cannot hand its work to our solvers or agents."""

    def find_spec(self, name: str, *_: Any) -> None:
        if name == "rl_agents":
            raise ImportError("rl_agents is not available to a submission")


def _end_with_the_marker(marker: int) -> None:
    while os.getppid() == marker:
        time.sleep(0.2)
    os.killpg(0, signal.SIGKILL)


def serve() -> None:
    marker = _Marker()
    if os.name == "posix":
        threading.Thread(target=_end_with_the_marker, args=[os.getppid()], daemon=True).start()
    for name in [name for name in sys.modules if name.partition(".")[0] == "rl_agents"]:
        del sys.modules[name]
    sys.meta_path.insert(0, _NoLibrary())
    # So that marking again gives the same marks.
    unseeded = np.random.default_rng
    np.random.default_rng = lambda seed=None: unseeded(
        np.random.randint(2**31) if seed is None else seed  # noqa: NPY002
    )
    source = None
    reply: list[Any] = ["done", None]
    while True:
        request = marker.exchange(*reply)
        try:
            if request[0] == "load":
                _, name, parameters, seed, latest_helpers = request
                seed_global_generators(seed)
                source = source or Source(Path.cwd())
                function, troubles, has_later_helpers = source.load(name, latest_helpers)
                call, troubles = DirectCaller(function), remarks_on_names(function, parameters) + troubles
                reply = ["done", [troubles, has_later_helpers]]
            else:
                _, arguments, wanted = request
                if "env" in arguments:
                    (marker.n_states, marker.n_actions), arguments["env"] = arguments["env"], marker
                reply = ["done", [call(arguments, Wanted(*wanted)).tolist(), call.remarks]]
        except Failure as failure:
            reply = ["failure", str(failure)]


if __name__ == "__main__":
    serve()
