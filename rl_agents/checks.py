"""Checks of what users give as settings."""

import math
import sys
from collections.abc import Collection
from numbers import Real
from typing import Any

import numpy as np


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, float | int | Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    plain: Any = value.item() if isinstance(value, np.generic) else value
    if not (low <= plain <= high and abs(plain) <= sys.float_info.max):
        within = f" from {low:g} to {high:g}" if high < math.inf else f" of at least {low:g}"
        raise ValueError(f"{name} must be a finite number{within if low > -math.inf else ''}, not {value!r}")
    return float(value)


def whole_number(name: str, value: Any, low: int = 1, high: int = 2**62) -> int:
    """`value` as an int. Floats such as 1e6 are welcome."""
    if not number(name, value).is_integer() or not low <= int(value) <= high:
        within = f"from {low:,} to {high:,}" if int(value) > high else f"of at least {low}"
        raise ValueError(f"{name} must be a whole number {within}, not {value!r}")
    return int(value)


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def of_type(name: str, value: Any, expected: Any, description: str) -> None:
    if not isinstance(value, expected):
        raise TypeError(f"{name} must be {description}, not {value!r}")


def flags(owner: Any, *names: str) -> None:
    """Check attributes that switch something on: the text "False" would."""
    for name in names:
        of_type(name, getattr(owner, name), int | np.bool_, "True or False")
