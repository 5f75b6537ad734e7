from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from rl_agents import plots
from tests.plots.support import faults, strings


def band_at(ax, x):
    points = ax.collections[0].get_paths()[0].vertices
    heights = points[points[:, 0] == x, 1]
    return heights.min(), heights.max()


@pytest.mark.parametrize("confidence", [0.5, 0.95])
def test_the_band_is_students_interval(confidence):
    runs = np.random.default_rng(0).normal(size=(5, 3))
    ax = plots.learning_curves({"a": [*runs, [np.nan] * 3]}, [10, 20, 30], confidence=confidence)
    assert ax.lines[0].get_ydata() == pytest.approx(runs.mean(axis=0))
    assert band_at(ax, 20) == pytest.approx(stats.ttest_1samp(runs[:, 1], 0).confidence_interval(confidence))
    assert f"mean of 5 runs,\n{100 * confidence:g}% interval" in strings(ax.figure)


def test_short_runs_and_gaps_count_only_where_they_have_points():
    ax = plots.learning_curves({"a": [[1, 2, 3], [3, np.nan], SimpleNamespace(returns=[5, 4])]})
    assert ax.lines[0].get_xydata().tolist() == [[1, 3], [2, 3], [3, 3]]
    assert band_at(ax, 2) == pytest.approx((3 - 12.706, 3 + 12.706), abs=1e-3)


def test_smoothing_looks_only_backwards_and_an_infinity_spoils_only_itself():
    ax = plots.learning_curves({"one run": [0, 2, 6, np.inf, 1, 3]}, smooth=2)
    assert ax.lines[0].get_ydata().tolist() == [0, 1, 4, np.inf, 1, 2]


def test_regrets_stand_at_the_steps_where_they_were_graded():
    full, stopped = (
        SimpleNamespace(timesteps=[5, 10], regrets=[4, 1]),
        SimpleNamespace(timesteps=[5], regrets=[0]),
    )
    ax = plots.regret_curves({"a": [stopped, full], "b": full})
    assert [line.get_xydata().tolist() for line in ax.lines] == [[[5, 2], [10, 1]], [[5, 4], [10, 1]]]
    with pytest.raises(ValueError, match="different steps"):
        plots.regret_curves({"a": [full, SimpleNamespace(timesteps=[7], regrets=[0])]})


def test_labels_stay_text_and_a_second_call_adds_to_the_first():
    ax = plots.learning_curves({"_hidden": [1, 2], "$x^$": [2, 3]})
    plots.learning_curves({"<b>": [3, 4], "learning_rate=0.1, " * 9: [0, 0]}, ax=ax)
    assert [text.get_text() for text in ax.get_legend().texts][:3] == ["_hidden", r"\$x^\$", "<b>"]
    assert (
        len({line.get_color() for line in ax.lines}) == len({line.get_linestyle() for line in ax.lines}) == 4
    )
    assert not faults(ax.figure)
    assert not ax.get_legend().get_window_extent().overlaps(ax.bbox)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"curves": {}}, "at least one label"),
        ({"curves": np.ones((2, 2))}, "at least one label"),
        ({"curves": {"a": []}}, "'a' must be rows"),
        ({"curves": {"a": np.ones((2, 2, 2))}}, "'a' must be rows"),
        ({"curves": {"a": [1, 2]}, "x": [1]}, "2 points, but x"),
        ({"curves": {"a": [1, 2]}, "confidence": 95}, "between 0 and 1"),
        ({"curves": {"a": [1, 2]}, "smooth": 0.9}, "whole number"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        plots.learning_curves(**arguments)


def test_a_parameter_study_draws_means_in_order_and_leaves_out_values_that_diverged():
    scores = {"runs": {1: [4, np.inf], 1 / 4: [1, 2, 6], 1 / 2: [2, 4]}, "pair": ([4, 2], [[5, 5], [7, 5]])}
    ax = plots.parameter_study(scores, log2=True)
    np.testing.assert_array_equal(ax.lines[0].get_xydata(), [[0.25, 3], [0.5, 3], [1, np.nan]])
    assert ax.lines[1].get_xydata().tolist() == [[2, 5], [4, 6]]
    assert {"1/4", "1/2", "1", "4"} <= set(strings(ax.figure))
    assert not faults(ax.figure)
    for wrong, message in ({"a": [1, 2]}, "by value"), ({"a": {0: 1}}, "positive"):
        with pytest.raises(ValueError, match=message):
            plots.parameter_study(wrong, log2=True)


def test_exact_lines_join_the_legend():
    ax = plots.learning_curves({"_$x^$": [[1, 2], [3, 4]]})
    plots.exact_line(plots.exact_line(ax, 5), [6, 7], "limit")
    assert [line.get_ydata()[-1] for line in ax.lines] == [3, 5, 7]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [r"_\$x^\$", "exact", "limit"]
    assert "2 runs" in ax.get_legend().get_title().get_text()
    assert not faults(ax.figure)
