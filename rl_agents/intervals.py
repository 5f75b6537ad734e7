"""Means with their confidence intervals."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def mean_and_margin(samples: ArrayLike, confidence: float = 0.95) -> tuple[Any, Any]:
    """Along the first axis, the mean and the half-width of its Student's t interval.

    NaN is a missing sample, and the result where there are too few. One row of samples gives two floats.
    """
    from scipy.special import stdtrit  # late: it takes a tenth of a second

    table = np.asarray(samples, float)
    present = ~np.isnan(table)
    n = present.sum(axis=0)
    quantiles = np.zeros(len(table) + 1)
    counts = np.flatnonzero(np.bincount(np.ravel(n)))
    quantiles[counts] = stdtrit(counts - 1, (1 + confidence) / 2)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = np.sum(table, axis=0, where=present) / n
        variance = np.sum((table - mean) ** 2, axis=0, where=present) / (n - 1)
        margin = quantiles[n] * np.sqrt(variance / n)
    return (float(mean), float(margin)) if table.ndim == 1 else (mean, margin)
