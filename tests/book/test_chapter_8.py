import numpy as np
import pytest

from tests.book.support import run


@pytest.mark.slow
def test_figure_8_2():
    figure = run("figure_8_2", RUNS=8, EPISODES=8)
    none, some, many = (runs.mean(axis=0) for runs in figure.steps.values())
    assert none.sum() > 3 * some.sum() > 3 * many.sum()
    assert figure.shortest == pytest.approx(14)
    assert 14 <= many[-3:].mean() < 22


@pytest.mark.usefixtures("plain_loops")
def test_figure_8_3():
    cells = run("figure_8_3").cells_with_arrows
    assert cells[0] == 1
    assert cells[50] > 10


def pace_at_the_end(figure):
    """Each agent's rewards per step, over the last tenth."""
    x, curves = figure.results.x, figure.results.curves
    return [(runs[:, -1] - runs[:, -11]).mean() / (x[-1] - x[-11]) for runs in curves.values()]


@pytest.mark.slow
def test_figure_8_4():
    figure = run("figure_8_4", RUNS=15)
    assert [figure.pace_before, figure.pace_after] == pytest.approx([1 / 10, 1 / 16])
    plain, curious = pace_at_the_end(figure)
    assert plain < curious < 1 / 16
    assert curious > 1 / 25


@pytest.mark.slow
def test_figure_8_5():
    plain, curious = pace_at_the_end(run("figure_8_5", RUNS=8))
    assert plain < 1 / 16 < curious < 1 / 10  # only the shortcut allows more than 1/16


@pytest.mark.slow
def test_example_8_4():
    figure = run("example_8_4", DOUBLINGS=2)
    assert [*figure.means["Dyna-Q"]] == [47, 94, 188]
    assert figure.ratios.min() > 2


def test_figure_8_7():
    figure = run("figure_8_7", RUNS=2000, BRANCHING=(2, 100))
    for b, errors in figure.errors.items():
        np.testing.assert_allclose(errors, figure.exact[b], rtol=0.1)
    assert figure.errors[100][19] < 0.25  # after a fifth of an expected update's work


@pytest.mark.slow
def test_figure_8_8():
    figure = run("figure_8_8", TASKS=30, PANELS=((1000, (1,)),))
    on_policy, uniform = (np.mean(runs, axis=0) for runs in figure.values[1000].values())
    assert on_policy[1] > uniform[1] + 2
    assert on_policy[-1] < uniform[-1] <= np.mean(figure.optimum[1000][1])


@pytest.mark.slow
def test_example_8_6():
    figure = run("example_8_6", RUNS=3)
    assert figure.best <= figure.times[:, -1].mean() < 1.02 * figure.best
    assert figure.curves["value iteration"][-1] == pytest.approx(figure.best, abs=1e-3)
    assert np.median(figure.counts[:, figure.states]) < figure.sweeps / 2
