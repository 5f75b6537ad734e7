"""Runs on a Dask cluster."""

import contextlib
import functools
from collections.abc import Callable, Generator
from typing import Any

import cloudpickle

from rl_agents.experiments.dependencies import source_digest, versions
from rl_agents.experiments.processes import LOST

_SECONDS_TO_CONNECT = 10


def on_cluster(work: Callable[[Any], Any], jobs: list[Any], cluster: Any) -> Generator[Any]:
    """`in_processes`, on the workers of a client or of the scheduler at an address."""
    try:
        from distributed import Client, KilledWorker, as_completed
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError('A cluster needs the cluster extra: pip install ".[cluster]"') from error
    with contextlib.ExitStack() as stack:
        client = cluster
        if not isinstance(cluster, Client):
            client = stack.enter_context(Client(cluster, timeout=_SECONDS_TO_CONNECT, set_as_default=False))
        try:
            releases = client.run(_release)
        except Exception as error:
            raise ImportError(f"The cluster's workers need rlcourse installed: {error}") from error
        if any(release != _release() for release in releases.values()):
            raise ImportError(f"The cluster's workers need this machine's code of rlcourse, and {versions()}")
        pickled_work = client.submit(bytes, cloudpickle.dumps(work), pure=False)  # it travels once
        running = {client.submit(_do, pickled_work, job, pure=False): job for job in jobs}
        stack.callback(lambda: client.cancel(list(running)))
        suspects = []
        for future in as_completed(list(running), loop=client.loop):
            job = running.pop(future)
            try:
                yield job, future.result()
            except KilledWorker:
                suspects.append(job)
        # A death also takes the jobs that were waiting on that worker, so each is tried again alone.
        for job in suspects:
            try:
                yield job, client.submit(_do, pickled_work, job, pure=False).result()
            except KilledWorker:
                yield job, LOST


def _release() -> tuple[dict[str, str], str]:
    return versions(), source_digest()


def _do(pickled_work: bytes, job: Any) -> Any:
    return _unpickled(pickled_work)(job)


# Once: a user's rule would otherwise arrive as a new function, and be compiled, for every job.
_unpickled = functools.lru_cache(maxsize=1)(cloudpickle.loads)
