"""Ctrl-C while Numba compiles.

Left alone, it is lost if it lands in one of LLVM's callbacks, and breaks all later compiling if it lands while
Numba fills its registries. So it is held until the next of the compiler's passes begins.
"""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any

from numba.core import event


class _HeldSignal(event.Listener):
    def __init__(self, handler: Callable[..., Any]) -> None:
        self._handler, self._has_come = handler, False

    def hold(self, *_: Any) -> None:
        self._has_come = True

    def release(self) -> None:
        if self._has_come and _in_main_thread():
            self._has_come = False
            self._handler(signal.SIGINT, None)

    def on_start(self, _pass: Any) -> None:
        self.release()

    def on_end(self, _pass: Any) -> None:
        pass


@contextlib.contextmanager
def ctrl_c_between_passes() -> Iterator[None]:
    handler = signal.getsignal(signal.SIGINT)
    if not (callable(handler) and _in_main_thread()):
        yield
        return
    held = _HeldSignal(handler)
    signal.signal(signal.SIGINT, held.hold)
    try:
        with event.install_listener("numba:run_pass", held):
            yield
    finally:
        signal.signal(signal.SIGINT, handler)
        held.release()


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
