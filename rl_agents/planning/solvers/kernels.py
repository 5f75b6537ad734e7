"""How inner loops run: compiled when that pays, on several threads, and open to Ctrl-C.

A kernel may call only functions of its own file, since Numba's cache misses edits to others. It cannot
allocate, and it returns only numbers: Numba turns a Ctrl-C that arrives with an array into a SystemError.
"""

import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial, wraps
from itertools import pairwise
from types import FunctionType
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")

TINY_STATES = 64
TINY_OUTCOMES = 1000
OUTCOMES_PER_THREAD = 150_000
MAX_THREADS = 8

seconds_to_interpret = 0.1
"""Python solves a classroom problem long before Numba has started, so it gets this much time first."""


def kernel(function: Callable[..., T], reorder: bool = False) -> Callable[..., T]:
    """Its first argument is a model. Python and Numba give the same result, bit for bit.

    With `reorder` it may add in any order, is always compiled, and takes any arguments.
    """
    compiled: Any = None

    @wraps(function)
    def run(*arguments: Any) -> T:
        global seconds_to_interpret
        nonlocal compiled
        if seconds_to_interpret > 0 and not reorder and arguments[0].is_tiny:
            start = time.perf_counter()
            with np.errstate(all="ignore"):
                result = function(*arguments)
            seconds_to_interpret -= time.perf_counter() - start
            return result
        if compiled is None:
            seconds_to_interpret, compiled = 0, _compile(function)
        return compiled(*arguments)

    vars(function)["reorder"] = reorder
    return run


vector_kernel = partial(kernel, reorder=True)


@cache
def _compile(function: Any) -> Any:
    from rl_agents.compiling import cached_njit

    names = dict(function.__globals__)
    for name in function.__code__.co_names:
        if isinstance(callee := names.get(name), FunctionType):
            names[name] = _compile(getattr(callee, "__wrapped__", callee))
    fastmath = {"contract", "reassoc"} if vars(function).get("reorder") else False
    # With reference counts, a helper that is handed arrays makes its caller's loop twenty times slower.
    options: Any = {"_nrt": False, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    options["forceinline"] = "reorder" not in vars(function)  # It is no kernel, but one's helper.
    return cached_njit(FunctionType(function.__code__, names), fastmath=fastmath, **options)


def in_parallel(work: Callable[..., T], model: Any, count: int, *arguments: Any) -> list[T]:
    """`work(model, start, stop, *arguments)` for shares of `range(count)`, if the model pays for threads."""
    size = model.successor.size // (8 if model.matrix.size else 1)
    if size < 2 * OUTCOMES_PER_THREAD:
        return [work(model, 0, count, *arguments)]
    from numba import config

    threads = min(size // OUTCOMES_PER_THREAD, config.NUMBA_NUM_THREADS, MAX_THREADS)
    cuts = [count * i // threads for i in range(threads + 1)]
    shares = [partial(work, model, start, stop, *arguments) for start, stop in pairwise(cuts)]
    work(model, 0, 0, *arguments)  # Compiles on this thread, which Ctrl-C can reach.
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


def interruptibly(work: Callable[[], T]) -> T:
    """Does `work` on a thread that neither Ctrl-C nor the end of the program has to wait for."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future.result()
