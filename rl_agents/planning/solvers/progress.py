"""A status line that appears once the work has lasted a couple of seconds."""

import math
import sys
import time
from typing import Any, Self

QUIET_SECONDS = 2.0


class Progress:
    def __init__(self, title: str, wanted: bool | None) -> None:
        """With `wanted=None`, it appears only on a terminal."""
        self._title, self._wanted = title, wanted
        self._line: Any = None
        self._due = time.monotonic() + QUIET_SECONDS if wanted or wanted is None else math.inf

    def show(self, status: str, *figures: float) -> None:
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + 0.2
        if self._line is None and (self._wanted or (sys.stderr and sys.stderr.isatty())):
            from tqdm import tqdm

            self._line = tqdm(bar_format="{desc}", leave=False)
        if self._line is not None:
            self._line.set_description_str(f"{self._title}: {status.format(*figures)}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._line is not None:
            self._line.close()
