import numpy as np
import pytest
from scipy import stats

from tests.book.support import run


def test_figure_2_1():
    figure = run("figure_2_1")
    np.testing.assert_allclose(np.mean(figure.rewards, axis=1), figure.values, atol=1e-12)
    np.testing.assert_allclose(np.std(figure.rewards, axis=1), 1)


@pytest.mark.slow
def test_figure_2_2():
    figure = run("figure_2_2", RUNS=300)
    assert figure.best_mean == pytest.approx(1.53875, abs=5e-6)
    for curves in figure.rewards, figure.optimal:
        often, seldom, never = (runs[:, -200:].mean() for runs in curves.values())
        assert often > seldom > never
    often, _, never = (runs[:, -200:].mean() for runs in figure.optimal.values())
    assert 0.7 < often < figure.cap
    assert never == pytest.approx(1 / 3, abs=0.1)


@pytest.mark.slow
def test_figure_2_3():
    figure = run("figure_2_3", RUNS=300)
    assert figure.optimistic[:10].mean() == pytest.approx(
        0.1, abs=0.005
    )  # each arm once, unless one pays over 5
    assert figure.optimistic[10] > 0.3
    assert figure.optimistic[30:80].mean() < figure.realistic[30:80].mean()
    assert figure.optimistic[-200:].mean() > figure.realistic[-200:].mean() + 0.05


@pytest.mark.slow
def test_figure_2_4():
    figure = run("figure_2_4", RUNS=300)
    # The best of ten rewards, each of variance 2, comes from an arm whose mean is half of it on average.
    assert figure.ucb[10] == pytest.approx(figure.best_mean / np.sqrt(2), abs=0.3)
    assert figure.ucb[10] > max(figure.ucb[9], figure.ucb[12:20].mean())
    assert figure.ucb[-500:].mean() > figure.epsilon_greedy[-500:].mean() + 0.05


@pytest.mark.slow
def test_figure_2_5():
    figure = run("figure_2_5", RUNS=200)
    slow, fast, slow_without, fast_without = (
        runs[:, -100:].mean() for runs in figure.results.curves.values()
    )
    assert min(slow, fast) > slow_without + 0.1
    assert slow_without > fast_without


@pytest.mark.slow
def test_figure_2_6():
    lines = run("figure_2_6", RUNS=500).rewards.values()
    peaks = []
    for line, (where, height) in zip(
        lines, [(1 / 16, 1.31), (1 / 4, 1.40), (1, 1.50), (1, 1.45)], strict=True
    ):
        best = max(line, key=lambda value: line[value].mean())
        assert best in (where / 2, where, where * 2)
        assert min(line) < best < max(line)
        assert abs(line[best].mean() - height) < 0.02 + 3 * stats.sem(line[best])
        peaks.append(line[best].mean())
    assert np.argsort(peaks).tolist() == [0, 1, 3, 2]
