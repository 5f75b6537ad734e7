"""Learning curves over many seeds."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from rl_agents.intervals import mean_and_margin
from rl_agents.plots.style import add_legend, axes, height_for_legend, line_style, literal


def learning_curves(
    curves: Mapping[Any, Any],
    x: ArrayLike | Mapping[Any, ArrayLike] | None = None,
    *,
    ax: Axes | None = None,
    xlabel: str = "episode",
    ylabel: str = "return",
    confidence: float = 0.95,
    smooth: int = 1,
    legend: bool = True,
) -> Axes:
    """For each label, the mean over the runs in `curves[label]`, in a band that is its confidence interval.

    A run is a row of numbers or an `EpisodeRecorder`. Runs may differ in length, and NaN is a missing point.

    :param x: the position of each point, for all labels or for each; by default 1, 2, …
    :param smooth: each run is first averaged over its latest `smooth` points
    """
    if not isinstance(curves, Mapping) or not curves:
        raise ValueError('curves must map at least one label to its runs, as in {"SARSA": returns}.')
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must lie between 0 and 1, not {confidence!r}.")
    if not isinstance(smooth, int | np.integer) or smooth < 1:
        raise ValueError(f"smooth must be a whole number of points from 1 up, not {smooth!r}.")
    tables = {label: _table(label, runs) for label, runs in curves.items()}
    places = [_places(label, table.shape[1], x) for label, table in tables.items()]
    ax = axes(ax, (7.5, height_for_legend(tables if legend else (), 4.0)))
    for (label, table), at in zip(tables.items(), places, strict=True):
        mean, margin = mean_and_margin(_smoothed(table, smooth), confidence)
        style = line_style(len(ax.lines))
        ax.plot(at, mean, marker="o" if len(at) == 1 else "", label=literal(label), **style)
        ax.fill_between(at, mean - margin, mean + margin, color=style["color"], alpha=0.2, linewidth=0)
    if legend:
        named = [line for line in ax.lines if not str(line.get_label()).startswith("_child")]
        add_legend(ax, named, _explain_band([len(table) for table in tables.values()], confidence))
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.grid(alpha=0.25)
    return ax


def regret_curves(
    curves: Mapping[Any, Any], x: Any = None, *, ax: Axes | None = None, **options: Any
) -> Axes:
    """`learning_curves` for regrets. A run is a `GradeCallback`, or a row of regrets at the steps `x`."""
    if x is None and isinstance(curves, Mapping):
        x = {label: _graded_steps(label, runs) for label, runs in curves.items()}
    options = {"xlabel": "steps", "ylabel": "regret", **options}
    ax = learning_curves(curves, x, ax=ax, **options)
    ax.set_ylim(bottom=-0.02 * ax.get_ylim()[1])
    return ax


def _graded_steps(label: Any, runs: Any) -> list[int]:
    if not all(hasattr(run, "regrets") for run in _runs(runs)):
        raise ValueError(f"The runs of {label!r} are not GradeCallbacks, so pass their steps as x.")
    longest: list[int] = max((run.timesteps for run in _runs(runs)), key=len, default=[])
    if any(run.timesteps != longest[: len(run.timesteps)] for run in _runs(runs)):
        raise ValueError(f"The runs of {label!r} were graded at different steps: give them one eval_freq.")
    return longest


def _runs(runs: Any) -> list[Any]:
    if not np.iterable(runs):
        return [runs]
    runs = list(np.asarray(runs) if hasattr(runs, "__array__") else runs)
    return [runs] if runs and np.isscalar(runs[0]) else runs


def _table(label: Any, runs: Any) -> np.ndarray:
    rows = [np.asarray(getattr(run, "returns", getattr(run, "regrets", run)), float) for run in _runs(runs)]
    if any(row.ndim != 1 for row in rows) or not any(row.size for row in rows):
        raise ValueError(
            f"The runs of {label!r} must be rows of numbers, [n_seeds, n_points], and not empty."
        )
    table = np.full((len(rows), max(map(len, rows))), np.nan)
    for padded, row in zip(table, rows, strict=True):
        padded[: len(row)] = row
    return table


def _places(label: Any, n_points: int, x: Any) -> np.ndarray:
    at = (
        np.arange(1, n_points + 1)
        if x is None
        else np.asarray(x.get(label, ()) if isinstance(x, Mapping) else x)
    )
    if at.shape != (n_points,):
        raise ValueError(f"The runs of {label!r} have {n_points} points, but x has shape {at.shape}.")
    return at


def _smoothed(table: np.ndarray, window: int) -> np.ndarray:
    if window == 1:
        return table
    finite = np.isfinite(table)
    sums = np.cumsum([np.where(finite, table, 0), finite], axis=2)
    sums[..., window:] -= sums[..., :-window].copy()
    return np.divide(sums[0], sums[1], out=table.copy(), where=finite)


def _explain_band(counts: list[int], confidence: float) -> str | None:
    runs = "–".join(f"{count:,}" for count in sorted({min(counts), max(counts)}))
    return f"mean of {runs} runs,\n{100 * confidence:g}% interval" if max(counts) > 1 else None
