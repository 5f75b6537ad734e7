"""Checks of what users pass in, for environments, planners and agents alike.

Each takes the argument's name and its value, and returns the value in its plain form. Every refusal is a `ValueError`.
"""

import math
import sys
from collections.abc import Collection
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

# How far from 1 probabilities may sum. Wide enough for float32 and for six typed decimals.
SUM_TOLERANCE = 1e-5


class WrongTypeError(TypeError, ValueError):
    """An argument of the wrong type, which is a bad value as well."""


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """A finite number from `low` to `high`."""
    plain: Any = value.item() if isinstance(value, np.ndarray | np.generic) and value.ndim == 0 else value
    if isinstance(plain, bool) or not isinstance(plain, float | int | Real):
        raise WrongTypeError(f"{name} must be a number, not {value!r}.")
    if not (low <= plain <= high and abs(plain) <= sys.float_info.max):  # type: ignore[operator]
        within = f" from {low:g} to {high:g}" if high < math.inf else f" of at least {low:g}"
        raise ValueError(f"{name} must be a finite number{within * (low > -math.inf)}, not {value!r}.")
    return float(plain)


def whole_number(name: str, value: Any, low: int = 1, high: int = 2**62) -> int:
    """Floats such as 1e6 are welcome."""
    if not number(name, value).is_integer() or not low <= int(value) <= high:
        within = f"from {low:,} to {high:,}" if int(value) > high else f"of at least {low}"
        raise ValueError(f"{name} must be a whole number {within}, not {value!r}.")
    return int(value)


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value


def of_type(name: str, value: Any, expected: Any, description: str) -> Any:
    if not isinstance(value, expected):
        raise WrongTypeError(f"{name} must be {description}, not {value!r}.")
    return value


def flag(name: str, value: Any) -> bool:
    """Something that switches on or off. Unchecked, the text "False" would switch it on."""
    return bool(of_type(name, value, int | np.bool_, "True or False"))


def flags(owner: Any, *names: str) -> None:
    for name in names:
        flag(name, getattr(owner, name))


def reals(name: str, values: Any) -> NDArray[np.float64]:
    try:
        array = np.asarray(values)
        if array.dtype.kind == "c":
            raise TypeError("it is complex")
        return array.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must be a rectangular array of numbers: {error}") from None


def integers(name: str, values: Any) -> NDArray[np.integer]:
    array = _array(name, values, "integers")
    if array.size and array.dtype.kind not in "iu":
        raise ValueError(f"{name} must be integers, not {array.dtype}.")
    return array


def booleans(name: str, values: Any, shape: tuple[int, ...] | None = None) -> NDArray[np.bool_]:
    """NumPy would take any text, and any number but 0, for True."""
    array = _array(name, values, "True and False")
    if shape not in (None, array.shape):
        raise ValueError(f"{name} must have shape {shape}, not {array.shape}.")
    if array.dtype != bool and not (ok := np.logical_or(array == 0, array == 1)).all():
        raise ValueError(f"{name} must be True or False, not {array.item(ok.argmin())!r}.")
    return array.astype(bool, copy=False)


def _array(name: str, values: Any, items: str) -> NDArray[Any]:
    try:
        return np.asarray(values)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a rectangular array of {items}: {error}") from None
