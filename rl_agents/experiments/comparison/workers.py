"""Spreading runs over processes or a Dask cluster, through joblib."""

import contextlib
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any

import cloudpickle
import joblib
from joblib.externals.loky import BrokenProcessPool
from joblib.parallel import AutoBatchingMixin, ParallelBackendBase

from rl_agents.experiments.comparison.run import Bench, Outcome, run_remotely, versions

Task = tuple[int, int]  # a variant and a seed

_SECONDS_TO_CONNECT = 10


class WorkerLostError(Exception):
    """A Dask worker died."""


_DEATHS = BrokenProcessPool, WorkerLostError


def carry_out(bench: Bench, tasks: list[Task], n_jobs: int, cluster: Any) -> Generator[Outcome]:
    """The outcomes as they come. A run that kills its worker fails, and the others are run again."""
    n_jobs = min(joblib.effective_n_jobs(n_jobs), len(tasks))
    if cluster is None and n_jobs <= 1:
        yield from (bench.run(*task) for task in tasks)
        return
    pickled_plan, pending, handed_out = cloudpickle.dumps(bench.plan), dict.fromkeys(tasks), list[Task]()

    def calls(tasks: Iterable[Task]) -> Iterator[Any]:
        for task in tasks:
            handed_out.append(task)
            yield joblib.delayed(run_remotely)(pickled_plan, *task)

    with _backend(cluster) as backend:

        def outcomes(tasks: Iterable[Task]) -> Iterator[Outcome]:
            parallel = joblib.Parallel(max(n_jobs, 2), backend, return_as="generator_unordered")
            with warnings.catch_warnings(), contextlib.closing(parallel(calls(tasks))) as arrivals:
                warnings.filterwarnings("ignore", module="joblib", message=".*tasks.*")  # abandoned on Ctrl-C
                for outcome in arrivals:
                    del pending[outcome.variant, outcome.seed]
                    yield outcome

        while pending:
            with contextlib.suppress(*_DEATHS):
                yield from outcomes(list(pending))
            for suspect in [task for task in dict.fromkeys(handed_out) if task in pending]:
                try:
                    yield from outcomes([suspect])
                except _DEATHS:
                    del pending[suspect]
                    yield Outcome(*suspect, error="Its worker died: it crashed, or ran out of memory")


@contextlib.contextmanager
def _backend(cluster: Any) -> Iterator[Any]:
    if cluster is None:
        yield None
        return
    try:
        from distributed import Client
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError('A cluster needs the cluster extra: pip install ".[cluster]"') from error
    with contextlib.ExitStack() as stack:
        client = cluster
        if not isinstance(cluster, Client):
            client = stack.enter_context(Client(cluster, timeout=_SECONDS_TO_CONNECT, set_as_default=False))
        try:
            client.run(versions)
        except Exception as error:
            raise ImportError(f"The cluster's workers need rlcourse installed: {error}") from error
        yield _DaskBackend(client)


class _DaskBackend(AutoBatchingMixin, ParallelBackendBase):
    """joblib's own waits for ever when a worker dies, and stays at home when the cluster has one core."""

    supports_retrieve_callback = True

    def __init__(self, client: Any) -> None:
        super().__init__()
        self.client, self._futures = client, set[Any]()

    def __reduce__(self) -> Any:
        return _DaskBackend, (None,)

    def effective_n_jobs(self, n_jobs: int) -> int:
        return max(2, sum(self.client.nthreads().values()))

    def submit(self, func: Callable[[], Any], callback: Any = None) -> Any:
        future = self.client.submit(func, pure=False)
        self._futures.add(future)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Any) -> Any:
        from distributed import KilledWorker

        self._futures.discard(future)
        try:
            return future.result()
        except KilledWorker as error:
            raise WorkerLostError from error

    def abort_everything(self, ensure_ready: bool = True) -> None:
        self.client.cancel(list(self._futures))
