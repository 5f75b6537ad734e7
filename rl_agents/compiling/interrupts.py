"""Holding Ctrl-C while a library runs that would lose it, or be left broken."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any

from numba.core import event


@contextlib.contextmanager
def holding_ctrl_c() -> Iterator[Callable[[], None]]:
    """Ctrl-C takes effect when the block ends, or calls the function that it is given."""
    handler, held = signal.getsignal(signal.SIGINT), list[Any]()
    if not (callable(handler) and _in_main_thread()):
        yield lambda: None
        return

    def let_through() -> None:
        if held and _in_main_thread():
            held.clear()
            handler(signal.SIGINT, None)

    signal.signal(signal.SIGINT, lambda number, _frame: held.append(number))
    try:
        yield let_through
    finally:
        signal.signal(signal.SIGINT, handler)
        let_through()


@contextlib.contextmanager
def ctrl_c_between_passes() -> Iterator[None]:
    """It would be lost in one of LLVM's callbacks, and break all later compiling while Numba fills its registries."""
    with holding_ctrl_c() as let_through, event.install_listener("numba:run_pass", _BeforeEach(let_through)):
        yield


class _BeforeEach(event.Listener):
    def __init__(self, call: Callable[[], None]) -> None:
        self._call = call

    def on_start(self, _event: Any) -> None:
        self._call()

    def on_end(self, _event: Any) -> None:
        pass


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
