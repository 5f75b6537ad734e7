"""Learning curves and parameter studies over many seeds."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullLocator
from numpy.typing import ArrayLike

from rl_agents.intervals import mean_and_margin
from rl_agents.plots.style import (
    DASHES,
    add_legend,
    axes,
    height_for_legend,
    join_legend,
    line_style,
    literal,
)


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
    _check_confidence(confidence)
    if not isinstance(smooth, int | np.integer) or smooth < 1:
        raise ValueError(f"smooth must be a whole number of points from 1 up, not {smooth!r}.")
    tables = {label: _table(label, runs) for label, runs in curves.items()}
    places = [_places(label, table.shape[1], x) for label, table in tables.items()]
    tables = {label: _smoothed(table, smooth) for label, table in tables.items()}
    return _draw_means(ax, tables, places, confidence, legend, xlabel, ylabel)


def parameter_study(
    scores: Mapping[Any, Any],
    *,
    ax: Axes | None = None,
    xlabel: str = "parameter",
    ylabel: str = "score",
    log2: bool = False,
    confidence: float = 0.95,
    legend: bool = True,
) -> Axes:
    """For each label, the score against a parameter: `scores[label][value]` is a number, or one for each run.

    A label may also have a pair, the values and the scores `[run, value]`, as `Results.study` gives them.
    A value at which any run's score is NaN or infinite leaves a gap, since the other runs are the lucky ones.

    :param log2: whether the axis doubles from tick to tick
    """
    scores = (
        {label: _by_value(study) for label, study in scores.items()} if isinstance(scores, Mapping) else {}
    )
    if not scores or not all(map(_is_a_study, scores.values())):
        raise ValueError('scores must map labels to scores by value, as in {"UCB": {0.5: 1.4, 1: 1.5}}.')
    _check_confidence(confidence)
    values = [sorted(study) for study in scores.values()]
    if log2 and min(map(min, values)) <= 0:
        raise ValueError("With log2, every value of the parameter must be positive.")
    tables = {}
    for (label, study), at in zip(scores.items(), values, strict=True):
        rows = [np.atleast_1d(np.asarray(study[value], float)) for value in at]
        tables[label] = _table(label, [row if np.isfinite(row).all() else row * np.nan for row in rows]).T
    ax = _draw_means(ax, tables, values, confidence, legend, xlabel, ylabel, marker=".")
    if log2:
        ax.set_xscale("log", base=2)
        ax.xaxis.set_major_locator(LogLocator(2, numticks=13))
        ax.xaxis.set_major_formatter(lambda value, _: f"{value:g}" if value >= 1 else f"1/{1 / value:g}")
        ax.xaxis.set_minor_locator(NullLocator())
    return ax


def _by_value(study: Any) -> Any:
    is_pair = isinstance(study, tuple) and len(study) == 2 and np.ndim(study[0]) == 1
    if is_pair and np.shape(study[1])[-1:] == np.shape(study[0]):
        return dict(zip(study[0], np.transpose(study[1]), strict=True))
    return study


def _is_a_study(study: Any) -> bool:
    return isinstance(study, Mapping) and len(study) > 0 and all(isinstance(value, Real) for value in study)


def exact_line(ax: Axes, y: ArrayLike, label: str | None = "exact", x: ArrayLike | None = None) -> Axes:
    """A known answer as a thin black line: level at the number `y`, or through the points `y` at `x`.

    It joins the legend, unless `label` is None. By default `x` is 1, 2, …
    """
    earlier = sum(line.get_gid() == "exact" for line in ax.lines)
    style: dict[str, Any] = {
        "color": "black",
        "linewidth": 1,
        "linestyle": DASHES[(earlier + 1) % len(DASHES)],
    }
    heights = np.asarray(y, float)
    if heights.ndim:
        (line,) = ax.plot(_places(label, len(heights), x), heights, gid="exact", **style)
    else:
        line = ax.axhline(float(heights), gid="exact", **style)
    if label is not None:
        line.set_label(literal(label))
        join_legend(ax, line)
    return ax


def _check_confidence(confidence: float) -> None:
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must lie between 0 and 1, not {confidence!r}.")


def _draw_means(
    ax: Axes | None,
    tables: dict[Any, np.ndarray],
    places: list[Any],
    confidence: float,
    legend: bool,
    xlabel: str,
    ylabel: str,
    marker: str = "",
) -> Axes:
    ax = axes(ax, (7.5, height_for_legend(tables if legend else (), 4.0)))
    for (label, table), at in zip(tables.items(), places, strict=True):
        mean, margin = mean_and_margin(table, confidence)
        style = line_style(len(ax.lines))
        ax.plot(at, mean, marker="o" if len(at) == 1 else marker, label=literal(label), **style)
        ax.fill_between(at, mean - margin, mean + margin, color=style["color"], alpha=0.2, linewidth=0)
    if legend:
        named = [line for line in ax.lines if not str(line.get_label()).startswith("_child")]
        counts = [int((~np.isnan(table)).any(axis=1).sum()) for table in tables.values()]
        add_legend(ax, named, _explain_band(counts, confidence))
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
    if max(counts) < 2:
        return None
    runs = "–".join(f"{count:,}" for count in sorted({min(filter(None, counts)), max(counts)}))
    return f"mean of {runs} runs,\n{100 * confidence:g}% interval"
