"""Counts as people type them."""

import contextlib
import re
from decimal import Decimal


def read_count(text: str) -> int | None:
    """1000000, 1e6, 1_000_000, 1,000,000, 1000k or 1M; None for anything else."""
    digits = text.replace(",", "") if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", text) else text
    with contextlib.suppress(ValueError):
        number = re.sub("[mM]$", "e6", re.sub("[kK]$", "e3", digits))
        # "1.000" is a thousand to some people.
        if float(number).is_integer() and float(number) >= 1 and not re.fullmatch(r"\d+\.\d+", digits):
            return round(Decimal(number))  # a float would round a long seed
    return None
