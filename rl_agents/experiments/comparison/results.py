"""An experiment's tables and its plot."""

import copy
import os
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from rl_agents.display import Contents, ShownAsTable
from rl_agents.experiments.comparison.plan import Plan
from rl_agents.experiments.comparison.run import Outcome
from rl_agents.experiments.dependencies import versions
from rl_agents.intervals import mean_and_margin
from rl_agents.measuring.measures import MEANS, is_a_cost
from rl_agents.naming.agents import settings_of
from rl_agents.naming.notation import write_value
from rl_agents.naming.spelling import UnknownNameError
from rl_agents.writing import as_cells, csv_line, known, new_csv, save_figure, with_margin, write_csv

FILES = RUNS, SUMMARY, CURVES, PLOT = "runs.csv", "summary.csv", "curves.csv", "curves.png"

_FIGURES = "steps", "episodes", "training_return", "final_return", "exact", "value", "regret", "note"
_SUMMARIZED = "training_return", "final_return", "regret"
_MOST_CURVES = 28  # there are no more styles of line


class Results(ShownAsTable):
    """`runs` is a tidy table, with one dictionary for each run: `pandas.DataFrame(results.runs)` takes it.

    `curves[label]` is an array [seed, point] over the counts `x`, with a row of NaN for a run that failed.
    They are those of the first measure, `y_name`; `of` gives another's.
    """

    def __init__(
        self, plan: Plan, seeds: list[int], outcomes: dict[tuple[int, int], Outcome], reused: int
    ) -> None:
        self.env, self.seeds, self.x, self.reused = plan.env.name, seeds, plan.x, reused
        self.x_name, self.y_name = "episode" if plan.budget.episodes else "step", next(iter(plan.measures))
        self._variants, self._measures = plan.variants, plan.measures
        self._runs_of: dict[str, list[dict[str, Any]]] = {}
        self._finished: dict[str, np.ndarray] = {}
        self._curves_of: dict[str, dict[str, np.ndarray]] = {name: {} for name in plan.measures}
        self.curves = self._curves_of[self.y_name]
        names = dict.fromkeys(["policy", "gamma", *(name for v in plan.variants for name in v.spec.settings)])
        where = {"env": self.env} | {f"env_{name}": _cell(value) for name, value in plan.env.options.items()}
        packages = {name: f"{name}_version" for name in versions()}
        for index, variant in enumerate(plan.variants):
            in_force = settings_of(variant.spec.agent) | variant.spec.settings
            settings = where | {name: _cell(in_force.get(name)) for name in names}
            who = {"label": variant.label, "agent": variant.spec.name}
            runs = [outcomes.get((index, seed)) or Outcome(index, seed, error="Not run") for seed in seeds]
            for k, curves in enumerate(self._curves_of.values()):
                curves[variant.label] = _stacked(
                    [None if run.error else run.curves[k] for run in runs], self.x
                )
            self._finished[variant.label] = np.array([not run.error for run in runs])
            self._runs_of[variant.label] = [
                {**who, "seed": run.seed, **settings}
                | {name: run.figures.get(name) for name in _FIGURES}
                | {"error": run.error}
                | {column: run.versions.get(name) for name, column in packages.items()}
                for run in runs
            ]
        self.runs = [run for runs in self._runs_of.values() for run in runs]
        # The measures that the summary shows, besides the figures that it has anyway.
        self._last_points = {
            f"last_{name}": curves
            for name, curves in self._curves_of.items()
            if _are_numbers(curves) and plan.measures[name] not in ("return", *["regret"] * plan.final_score)
        }

    @property
    def failures(self) -> list[dict[str, Any]]:
        return [run for run in self.runs if run["error"]]

    def of(self, measure: str) -> "Results":
        """The same results, with the curves of another of the measures that were recorded."""
        if measure not in self._curves_of:
            raise UnknownNameError("recorded curve called", measure, self._curves_of)
        other = copy.copy(self)
        other.y_name, other.curves = measure, self._curves_of[measure]
        return other

    def means(self, first: int | None = None) -> dict[str, np.ndarray]:
        """For each label, each run's mean over its `first` steps or episodes, or over all.

        A point counts for those since the point before it.
        """
        if first is not None and (first not in self.x.tolist() or not first):
            raise ValueError(
                f"first must be one of the counts above 0 in x, not {first!r}: `at` chooses them"
            )
        widths = np.diff(self.x, prepend=0) * (self.x <= (first or self.x[-1]))
        counted = np.flatnonzero(widths)
        # Such a curve is NaN only until there is something to average.
        skips_gaps = isinstance(measure := self._measures[self.y_name], str) and measure in MEANS

        def mean_of(curves: np.ndarray) -> np.ndarray:
            points = np.moveaxis(curves[:, counted], 1, -1)
            is_there = ~(np.isnan(points) & skips_gaps)
            with np.errstate(invalid="ignore"):
                return np.where(is_there, points, 0) @ widths[counted] / (is_there @ widths[counted])

        return {label: mean_of(curves) for label, curves in self.curves.items()}

    def study(self, setting: str, first: int | None = None) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """For each line of a parameter study, the values of a varied `setting`, and the `means` [seed, value]."""
        lines, means = defaultdict(list), self.means(first)
        for variant in self._variants:
            if setting in variant.varied:
                lines[variant.label_without(setting)].append(variant)
        if not lines:
            varied = {name for variant in self._variants for name in variant.varied}
            raise UnknownNameError("varied setting called", setting, sorted(varied))
        return {
            label: (
                _as_row([each.asked[setting] for each in line]),
                # Where all runs failed, nothing tells the shape of a measure's arrays.
                np.stack(np.broadcast_arrays(*(means[each.label].T for each in line)), axis=-2).T,
            )
            for label, line in lines.items()
        }

    def summary(self) -> list[dict[str, Any]]:
        """For each label, the means over its finished runs, with the half-widths of their 95% intervals."""
        rows = []
        for label, finished in self._finished.items():
            runs = self._runs_of[label]
            figures = {name: np.array([run[name] for run in runs], float) for name in _SUMMARIZED}
            figures |= {name: curves[label][:, -1] for name, curves in self._last_points.items()}
            row = {"label": label, "runs": int(finished.sum()), "failed": int((~finished).sum())}
            for name, values in figures.items():
                # The runs that lack a figure may well be the worst.
                found = mean_and_margin([] if np.isnan(values[finished]).any() else values[finished])
                row[name], row[f"{name}_margin"] = map(known, found)
            rows.append(row)
        return rows

    def table(self) -> list[dict[str, Any]]:
        """The summary, for reading."""
        names = *self._last_points, *_SUMMARIZED
        rows = [
            {"": row["label"], "runs": row["runs"], "failed": row["failed"] or None}
            | {name.replace("_", " "): with_margin(row[name], row[f"{name}_margin"]) for name in names}
            for row in self.summary()
        ]
        for row, variant in zip(rows, self._variants, strict=True):
            if row["regret"] and getattr(variant.spec.agent, "maximizes_gain", False):
                row["regret"] += " a step"
        return rows

    def plot(self, ax: Any = None) -> Any:
        """Each label's mean curve, with its 95% band. Of a larger sweep, the 28 best."""
        from rl_agents.plots import learning_curves
        from rl_agents.plots.style import literal

        if not _are_numbers(self.curves):
            raise ValueError(f"The points of {self.y_name} are arrays: plot a part of `curves`")
        shown = self._best_curves()
        if self._measures[self.y_name] in ("regret", "value"):
            shown = {label: self._proven_points(label) for label in shown}
        is_ours = isinstance(self._measures[self.y_name], str)
        ylabel = literal(self.y_name.replace("_", " ") if is_ours else self.y_name)
        ax = learning_curves(shown, self.x, ax=ax, xlabel=self.x_name, ylabel=ylabel)
        part = f": the best {len(shown)} of {len(self.curves):,}" * (len(shown) < len(self.curves))
        ax.set_title(literal(self.env) + part)
        return ax

    def _proven_points(self, label: str) -> np.ndarray:
        """Where one finished run's regret is not proven, neither is the mean."""
        curves = self.curves[label]
        return np.where(np.isnan(curves[self._finished[label]]).any(axis=0), np.nan, curves)

    def _best_curves(self) -> dict[str, np.ndarray]:
        """By the mean of all their points."""
        if len(self.curves) <= _MOST_CURVES:
            return self.curves
        means = np.array([mean_and_margin(curves.ravel())[0] for curves in self.curves.values()], float)
        costs = means if is_a_cost(self._measures[self.y_name]) else -means
        best = set(np.argsort(costs, kind="stable")[:_MOST_CURVES])
        return {label: curves for k, (label, curves) in enumerate(self.curves.items()) if k in best}

    def save(self, folder: str | os.PathLike[str], ymin: float | None = None) -> None:
        """Write runs.csv, summary.csv, curves.csv and curves.png, in place of any that are there."""
        from matplotlib.figure import Figure

        from rl_agents.plots.style import height_for_legend

        write_csv(Path(folder, RUNS), self.runs)
        write_csv(Path(folder, SUMMARY), self.summary())
        self._write_curves(Path(folder, CURVES))
        if not _are_numbers(self.curves):
            Path(folder, PLOT).unlink(missing_ok=True)
            return
        figure = Figure((9, height_for_legend(self._best_curves(), 4.5)), layout="constrained")
        ax = self.plot(figure.subplots())
        if ymin is not None:
            top = max(ax.dataLim.y1, ymin)
            ax.set_ylim(ymin, top + 0.05 * (top - ymin or 1))
        save_figure(figure, Path(folder, PLOT))

    def _write_curves(self, path: Path) -> None:
        """One format string for each run: the csv module takes four times as long over a million rows."""
        sizes = {
            name: max(curves[0, 0].size for curves in by_label.values())
            for name, by_label in self._curves_of.items()
        }
        columns = [name + f"[{i}]" * (size > 1) for name, size in sizes.items() for i in range(size)]
        tails = ["", *(f",{x}{',%r' * len(columns)}\r\n" for x in self.x.tolist())]
        with new_csv(path, ["label", "seed", self.x_name, *columns]) as file:
            for label in self.curves:
                parts = [_as_columns(self._curves_of[name][label], size) for name, size in sizes.items()]
                for seed, curve in zip(self.seeds, np.concatenate(parts, axis=2), strict=True):
                    head = csv_line([label, seed]).replace("%", "%%")
                    file.write(head.join(tails) % tuple(curve.ravel().tolist()))

    def _contents(self) -> Contents:
        header, *rows = as_cells(self.table())
        return Contents(self.env, rows, header)


def _are_numbers(by_label: dict[str, np.ndarray]) -> bool:
    return all(curves.ndim == 2 for curves in by_label.values())


def _stacked(curves: list[np.ndarray | None], x: np.ndarray) -> np.ndarray:
    """With NaN for those that are missing."""
    missing = np.full(next((curve.shape for curve in curves if curve is not None), x.shape), np.nan)
    return np.array([missing if curve is None else curve for curve in curves])


def _as_row(values: list[Any]) -> np.ndarray:
    return np.array(values) if all(map(np.isscalar, values)) else np.fromiter(values, object)


def _as_columns(curves: np.ndarray, size: int) -> np.ndarray:
    """[seed, point, size]. Arrays may have another size for each label, as weights do."""
    flat = curves.reshape(*curves.shape[:2], -1)
    return np.pad(flat, [(0, 0), (0, 0), (0, size - flat.shape[2])], constant_values=np.nan)


def _cell(value: Any) -> Any:
    return value if value is None or isinstance(value, int | float | str) else write_value(value)
