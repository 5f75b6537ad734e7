"""How long work runs: compiled, on several threads, with progress, and open to Ctrl-C."""

import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial
from itertools import pairwise
from typing import Any, Self, TypeVar

import numba

from rl_agents.compiling import cached_njit

T = TypeVar("T")

# A cached kernel misses edits to callees in other files, so kernels call only within their own file.
# They return no arrays: Numba turns a Ctrl-C that arrives while it hands one back into a SystemError.
kernel = partial(cached_njit, nogil=True, error_model="numpy", fastmath={"contract"})

OUTCOMES_PER_THREAD = 150_000
MAX_THREADS = 8
QUIET_SECONDS = 2.0


def in_background(work: Callable[..., T], *arguments: Any) -> Future[T]:
    """Start `work` on a thread that neither Ctrl-C nor the end of the program has to wait for."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work(*arguments))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def in_parallel(work: Callable[..., T], count: int, n_outcomes: int, *arguments: Any) -> list[T]:
    """`work(start, stop, *arguments)` for shares of `range(count)`, if the outcomes pay for threads."""
    if n_outcomes < 2 * OUTCOMES_PER_THREAD:
        return [work(0, count, *arguments)]
    threads = min(n_outcomes // OUTCOMES_PER_THREAD, numba.config.NUMBA_NUM_THREADS, MAX_THREADS)
    cuts = [count * i // threads for i in range(threads + 1)]
    shares = [partial(work, start, stop, *arguments) for start, stop in pairwise(cuts)]
    offers = [_pool(os.getpid()).submit(share) for share in shares[1:]]
    results = [shares[0]()]
    # On a busy machine, a share that no thread has started is taken back.
    return results + [
        share() if offer.cancel() else offer.result() for share, offer in zip(shares[1:], offers, strict=True)
    ]


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, as threads do not survive a fork."""
    return ThreadPoolExecutor(MAX_THREADS - 1, thread_name_prefix="planning")


class Progress:
    """A status line that appears once the work has lasted a couple of seconds."""

    def __init__(self, title: str, enabled: bool) -> None:
        self._title, self._line = title, None
        self._due = time.monotonic() + QUIET_SECONDS if enabled else float("inf")

    def show(self, status: str, *figures: float) -> None:
        if time.monotonic() < self._due:
            return
        from tqdm import tqdm

        self._due = time.monotonic() + 0.2
        line: Any = self._line
        if line is None:
            line = self._line = tqdm(bar_format="{desc}", leave=False)
        line.set_description_str(f"{self._title}: {status.format(*figures)}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._line is not None:
            self._line.close()
