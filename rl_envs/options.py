"""Checks for the options that problems take."""

import math
import numbers
from typing import Any


def whole_number(name: str, value: Any, least: int, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        raise ValueError(f"{name} must be an integer from {least:,} to {most:,}, not {value!r}.")
    return int(value)


def finite(name: str, value: Any) -> float:
    if not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise ValueError(f"{name} must be a finite number, not {value!r}.")
    return float(value)


def chance(name: str, value: Any) -> float:
    if not 0 <= finite(name, value) <= 1:
        raise ValueError(f"{name} must be a probability from 0 to 1, not {value!r}.")
    return float(value)
