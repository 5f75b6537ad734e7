"""Workers of both kinds, and which runs get one."""

import contextlib
import functools
import itertools
import os
import signal
import subprocess
import sys
import threading
import weakref
from types import SimpleNamespace

import psutil
import pytest

from rl_agents import QLearning, compare
from rl_agents.experiments import processes
from rl_agents.experiments.comparison import run, workers
from rl_agents.experiments.processes import LOST, in_processes

pytestmark = pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")


@pytest.fixture(params=[True, False] if sys.platform == "linux" else [False], ids="fork={}".format)
def _either_kind(request, monkeypatch):
    monkeypatch.setattr(processes, "can_fork", lambda: request.param)


def spread(work, jobs):
    return in_processes(work, jobs, 2)


def test_a_worker_that_is_still_importing_leaves_ctrl_c_to_its_parent(monkeypatch):
    monkeypatch.setattr(processes, "can_fork", lambda: False)
    with contextlib.closing(processes._Worker(abs)) as worker:
        os.kill(worker._process.pid, signal.SIGINT)
        worker.pipe.send(-3)
        assert worker.result() == 3


@pytest.mark.usefixtures("_either_kind")
def test_a_death_loses_one_job_and_an_error_ends_them_all():
    assert dict(spread(lambda n: os._exit(1) if n == 2 else n * n, range(5))) == {
        0: 0,
        1: 1,
        2: LOST,
        3: 9,
        4: 16,
    }
    with pytest.raises(ZeroDivisionError):
        list(spread(lambda n: 1 / n, [1, 0]))


@pytest.mark.usefixtures("_either_kind")
def test_workers_end_when_nobody_waits_for_them():
    arrivals = spread(lambda wait: threading.Event().wait(wait) or os.getpid(), [0, 600, 600])
    with contextlib.closing(arrivals):
        _, pid = next(arrivals)
        assert psutil.pid_exists(pid)
    assert not psutil.pid_exists(pid)


def test_no_fork_beside_a_thread():
    done = threading.Event()
    threading.Thread(target=done.wait).start()
    assert not processes.can_fork()
    done.set()


AFTER_THREADS = """
import numba, torch
from rl_agents.experiments.processes import in_processes

def by_torch(n):
    torch.set_num_threads(2)
    return int(torch.ones(n).sum())

@numba.njit(parallel=True)
def by_numba(n):
    total = 0
    for _ in numba.prange(n):
        total += 1
    return total

for work in by_torch, by_numba:
    expected = [(10**6, work(10**6))]
    assert list(in_processes(work, [10**6], 1)) == expected
"""


@pytest.mark.slow
def test_workers_may_use_threads_after_their_parent_has():
    subprocess.run([sys.executable, "-c", AFTER_THREADS], check=True, timeout=120)


def test_a_few_quick_runs_need_no_workers(monkeypatch):
    monkeypatch.setattr(workers, "in_processes", None)
    assert len(compare("QLearning", "Football", 100, seeds=3, n_jobs=2).runs) == 3


def test_batches_lose_and_repeat_no_run(monkeypatch):
    monkeypatch.setattr(workers, "in_processes", lambda work, jobs, _: ((job, work(job)) for job in jobs))
    monkeypatch.setattr(workers, "_SECONDS_FOR_FORKS", 0)
    monkeypatch.setattr(workers, "_SECONDS_FOR_NEW_PROCESSES", 0)
    experiment = functools.partial(compare, "QLearning", "Football", 100, seeds=71)
    assert experiment(n_jobs=2).runs == experiment(n_jobs=1).runs


def test_finished_models_do_not_pile_up(monkeypatch):
    alive, counts = weakref.WeakSet(), []

    class Counted(QLearning):
        def learn(self, *args, **kwargs):
            self.itself = self
            alive.add(self)
            counts.append(len(alive))
            return super().learn(*args, **kwargs)

    hours = itertools.count(0, 3600)
    monkeypatch.setattr(run, "time", SimpleNamespace(monotonic=lambda: next(hours)))
    monkeypatch.setattr(run, "_WORK_PER_COLLECTION", 0)
    compare(Counted, "Football", 10, seeds=3, n_jobs=1)
    assert counts == [1, 1, 1]
