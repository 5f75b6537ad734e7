"""Tables for people and JSON for programs."""

import json
import math
import shutil
import sys
from typing import Any

import numpy as np

from rl_agents.experiments.tables import Rows, printable, text_table


def say(text: str) -> None:
    print(printable(text))


def note(text: str) -> None:
    """Say something that is not part of the result."""
    print(printable(text), file=sys.stderr)


def print_json(value: Any) -> None:
    """JSON has no NaN or infinities, so these become null, "inf" and "-inf"."""
    print(json.dumps(_plain(value), allow_nan=False))


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None if math.isnan(value) else str(value)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, np.ndarray) and value.dtype != object:
        cells, odd = value.astype(object), ~np.isfinite(value)
        cells[odd] = _plain(value[odd].tolist())
        return cells.tolist()
    return _plain(value.tolist()) if hasattr(value, "tolist") else value


def print_table(rows: Rows, title: str = "") -> None:
    if title:
        say(title)
    print(text_table(rows, shutil.get_terminal_size().columns if sys.stdout.isatty() else None))
