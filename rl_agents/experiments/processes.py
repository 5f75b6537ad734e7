"""Worker processes: forked where that is safe, so that they start with everything imported and compiled.

Each has a pipe of its own. A pool with a shared queue could not tell which job killed a worker, and would
lose the other workers' jobs with it.
"""

import contextlib
import gc
import itertools
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from multiprocessing import resource_tracker
from multiprocessing.connection import wait
from typing import Any

import cloudpickle
import psutil
from joblib.externals.loky.backend import resource_tracker as loky_tracker
from joblib.externals.loky.backend.process import LokyProcess
from threadpoolctl import ThreadpoolController
from tqdm import TMonitor

# The result of a job whose worker died.
LOST = object()

_ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)
_OMP_PAUSE_SOFT = 1
# Ours, which hold no lock. The second is in each worker, whose job may want workers of its own.
_HARMLESS_THREADS = "planning", "end with parent"


def can_fork() -> bool:
    """Not on macOS, after a GPU's driver has loaded, or beside threads that may hold a lock, as in a notebook."""
    torch = sys.modules.get("torch")
    others = set(threading.enumerate()) - {threading.current_thread()}
    return (
        sys.platform == "linux"
        and all(
            isinstance(thread, TMonitor) or thread.name.startswith(_HARMLESS_THREADS) for thread in others
        )
        and not {"jax", "tensorflow"} & sys.modules.keys()
        and not (torch and torch.accelerator.is_available())
        and not _numba_has_used_openmp()
    )


def _numba_has_used_openmp() -> bool:
    """It would end a fork at its first `prange`, which users' code may hold."""
    try:
        return "numba" in sys.modules and sys.modules["numba"].threading_layer() == "omp"
    except ValueError:  # nothing parallel has run
        return False


def _end_openmp_threads(libraries: ThreadpoolController) -> None:
    """A fork that asked for threads would wait for ever on GNU's. Here they start again when needed."""
    for library in libraries.select(prefix="libgomp").lib_controllers:
        if pause := getattr(library.dynlib, "omp_pause_resource_all", None):  # since GCC 9
            pause(_OMP_PAUSE_SOFT)


def in_processes(work: Callable[[Any], Any], jobs: Iterable[Any], count: int) -> Generator[tuple[Any, Any]]:
    """Each job with `work(job)`, or `LOST`, as they come from up to `count` workers of one thread each."""
    jobs, busy = iter(jobs), dict[Any, tuple[_Worker, Any]]()

    def begin_next(worker: _Worker | None) -> None:
        for job in itertools.islice(jobs, 1):
            worker = worker or stack.enter_context(contextlib.closing(_Worker(work)))
            busy[worker.pipe] = worker, job
            with contextlib.suppress(ConnectionError):  # `result` will tell
                worker.pipe.send(job)

    with contextlib.ExitStack() as stack:
        libraries = ThreadpoolController()
        stack.enter_context(libraries.limit(limits=1))
        _end_openmp_threads(libraries)
        for _ in range(count):
            begin_next(None)
        while busy:
            for pipe in wait(list(busy)):
                worker, job = busy.pop(pipe)
                result = worker.result()
                begin_next(None if result is LOST else worker)  # first, so that it goes on meanwhile
                yield job, result


class _Worker:
    def __init__(self, work: Callable[[Any], Any]) -> None:
        self.pipe: Any
        self.pipe, far_end = multiprocessing.Pipe()
        with far_end:
            if can_fork():
                fork = multiprocessing.get_context("fork")
                self._process = fork.Process(target=_serve, args=(far_end, os.getpid(), work))
                self._process.start()
            else:  # unlike Python's own, this kind does not run the user's script again
                arguments = far_end, os.getpid(), cloudpickle.dumps(work)
                self._process = LokyProcess(target=_serve, args=arguments, env=_ONE_THREAD)
                with starting_deaf_to_ctrl_c():
                    self._process.start()

    def result(self) -> Any:
        try:
            result = self.pipe.recv()
        except (EOFError, OSError):
            self.close()
            return LOST
        if isinstance(result, Exception):
            raise result
        return result

    def close(self) -> None:
        if self._process.is_alive():
            worker = psutil.Process(self._process.pid)
            worker.suspend()  # so that it starts no more
            for process in [*worker.children(recursive=True), worker]:
                with contextlib.suppress(psutil.Error):
                    process.kill()
        self._process.join()
        self.pipe.close()


@contextlib.contextmanager
def starting_deaf_to_ctrl_c() -> Iterator[None]:
    """A new Python that starts in here leaves Ctrl-C to its parent even while it imports, so prints no traceback."""
    with contextlib.ExitStack() as stack:
        if sys.platform != "win32":
            for tracker in resource_tracker, loky_tracker:
                tracker.ensure_running()  # starting it later would clear the mask
            before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        yield


def _serve(pipe: Any, parent: int, work: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends its workers
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    end_with(parent)
    try:
        work = cloudpickle.loads(work) if isinstance(work, bytes) else work
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(1)
        gc.freeze()  # or each full collection would walk through, and copy, all of torch
        while True:
            result = work(pipe.recv())
            sys.stdout.flush()
            pipe.send(result)
    except Exception as error:
        with contextlib.suppress(ConnectionError):
            pipe.send(error)


def end_with(parent: int) -> None:
    """Let this process end when its parent does, however that ends."""

    def watch() -> None:
        while os.getppid() == parent and psutil.pid_exists(parent):  # on Windows, only the second changes
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, name="end with parent", daemon=True).start()
