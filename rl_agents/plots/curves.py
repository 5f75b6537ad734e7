"""Learning curves over many seeds."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit

from rl_agents.plots.style import axes, line_style, literal


def mean_and_margin(runs: NDArray[np.float64], confidence: float) -> tuple[NDArray, NDArray]:
    """Per column, the mean and the half-width of its Student's t interval. NaN is a missing entry."""
    present = ~np.isnan(runs)
    n = present.sum(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = np.sum(runs, axis=0, where=present) / n
        variance = np.sum((runs - mean) ** 2, axis=0, where=present) / (n - 1)
        counts, which = np.unique(n, return_inverse=True)
        return mean, stdtrit(counts - 1, (1 + confidence) / 2)[which] * np.sqrt(variance / n)


def learning_curves(
    curves: Mapping[Any, ArrayLike],
    x: ArrayLike | Mapping[Any, ArrayLike] | None = None,
    *,
    ax: Axes | None = None,
    xlabel: str = "episode",
    ylabel: str = "return",
    confidence: float = 0.95,
) -> Axes:
    """For each label, the mean of `curves[label][seed, point]` with a confidence band."""
    ax = axes(ax)
    lines = []
    for index, (label, curve) in enumerate(curves.items()):
        runs = np.atleast_2d(np.asarray(curve, dtype=float))
        at = x[label] if isinstance(x, Mapping) else x
        at = np.arange(1, runs.shape[1] + 1) if at is None else np.asarray(at)
        mean, margin = mean_and_margin(runs, confidence)
        lines += ax.plot(at, mean, **line_style(index))
        ax.fill_between(at, mean - margin, mean + margin, color=lines[-1].get_color(), alpha=0.2, linewidth=0)
    ax.legend(lines, [literal(label) for label in curves])
    ax.set(xlabel=xlabel, ylabel=ylabel)
    return ax
