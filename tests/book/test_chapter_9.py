import numpy as np
import pytest

from tests.book.support import run


def test_figure_9_1():
    figure = run("figure_9_1", EPISODES=30_000, ALPHA=1e-4)
    assert figure.limit_error == pytest.approx(0.05438, abs=5e-6)
    assert figure.learned == pytest.approx(figure.limit, abs=0.1)


@pytest.mark.slow
def test_figure_9_2():
    figure = run(
        "figure_9_2",
        LONG_EPISODES=30_000,
        LONG_ALPHA=1e-3,
        RUNS=20,
        N_STEPS=[1, 4, 256],
        ALPHAS=[0.03, 0.4, 0.8],
    )
    assert figure.limit_error == pytest.approx(0.11674, abs=5e-6)
    assert figure.learned == pytest.approx(figure.limit, abs=0.06)
    best = {n: runs.mean(axis=0).min() for n, (_, runs) in figure.errors.items()}
    assert min(best, key=best.get) == "n = 4"


def test_figure_9_3():
    crossings = (np.diff(run("figure_9_3").features > 0, axis=0)).sum(axis=0)
    assert crossings.tolist() == [0, 1, 2, 3, 4]


def test_figure_9_4():
    figure = run("figure_9_4")
    s1, s2 = np.meshgrid(figure.axis, figure.axis)
    np.testing.assert_allclose(figure.pictures[2, 5], np.cos(np.pi * (2 * s1 + 5 * s2)), atol=1e-12)


@pytest.mark.slow
def test_figure_9_5():
    curves = run("figure_9_5", RUNS=3, EPISODES=3000, ORDERS=[5, 20]).results.curves
    last = {name: runs[:, -1].mean() for name, runs in curves.items()}
    assert max(last["Fourier 5"], last["Fourier 20"]) < min(last["Polynomial 5"], last["Polynomial 20"])


@pytest.mark.usefixtures("plain_loops")
def test_figure_9_8():
    figure = run("figure_9_8")
    assert figure.reach["Narrow", 10] < 0.6 * figure.reach["Broad", 10]
    assert max(figure.errors[name, 10_240] for name in figure.WIDTHS) < 0.15


@pytest.mark.slow
def test_figure_9_10():
    figure = run("figure_9_10", RUNS=3)
    one, many = (runs[:, -1].mean() for runs in figure.results.curves.values())
    assert many < figure.least < one


def test_figure_9_11():
    def leaning(patches):
        cells = np.indices(patches.shape[1:]).reshape(2, -1)
        moments = [np.cov(cells, fweights=patch.ravel()) for patch in patches]
        return np.mean([abs(moment[0, 1]) / moment[0, 0] for moment in moments])

    equal, unequal = map(leaning, run("figure_9_11").shared.values())
    assert equal > unequal
