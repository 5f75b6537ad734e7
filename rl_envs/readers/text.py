"""What the CSV and map formats share."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

_LOOKALIKES = str.maketrans("−–－．／％", "---./%")


@contextmanager
def text_of(path: str | PathLike[str], encoding: str = "utf-8-sig") -> Iterator[str]:
    """A file's text. Each `ValueError` about it is given the file's name."""
    name = Path(path).name
    try:
        yield Path(path).read_text(encoding=encoding)
    except UnicodeError:
        raise ValueError(
            f"{name}: this is not {encoding.removesuffix('-sig')} text; save it as UTF-8."
        ) from None
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def parse_number(text: str) -> float:
    """A finite number written as 0.25, 1/4 or 25%."""
    plain = text.strip().translate(_LOOKALIKES)
    numerator, slash, denominator = plain.removesuffix("%").partition("/")
    try:
        value = float(numerator) / (float(denominator) if slash else 1) / (100 if plain.endswith("%") else 1)
    except (ValueError, ZeroDivisionError):
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"{text!r} is not a number such as 0.25, 1/4 or 25%.")
    return value
