"""Checks for the arguments that MDPs and environments take."""

import numbers
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray


def whole_number(name: str, value: Any, least: int, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        raise ValueError(f"{name} must be an integer from {least:,} to {most:,}, not {value!r}.")
    return int(value)


def finite(name: str, value: Any) -> float:
    number = value.item() if isinstance(value, np.generic) else value
    if not isinstance(number, numbers.Real) or not abs(number) <= sys.float_info.max:  # type: ignore[operator]
        raise ValueError(f"{name} must be a finite number, not {value!r}.")
    return float(number)


def chance(name: str, value: Any) -> float:
    if not 0 <= finite(name, value) <= 1:
        raise ValueError(f"{name} must be a probability from 0 to 1, not {value!r}.")
    return float(value)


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


def flags(name: str, values: Any) -> NDArray[np.bool_]:
    """NumPy would take any text, and any number but 0, for True."""
    array = _array(name, values, "True and False")
    if array.dtype != bool and not (ok := np.logical_or(array == 0, array == 1)).all():
        raise ValueError(f"{name} must be True or False, not {array.item(ok.argmin())!r}.")
    return array.astype(bool, copy=False)


def _array(name: str, values: Any, items: str) -> NDArray[Any]:
    try:
        return np.asarray(values)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a rectangular array of {items}: {error}") from None
