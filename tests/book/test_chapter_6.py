import numpy as np
import pytest

from tests.book.support import run


def test_figure_6_1():
    after = run("figure_6_1").after
    assert after["Monte Carlo"].tolist() == [43] * 6
    assert after["TD"].tolist() == [40, 35, 40, 43, 43, 43]


@pytest.mark.slow
def test_example_6_2():
    figure = run("example_6_2", RUNS=40)
    errors = {name: curves.mean() for name, curves in figure.results.curves.items()}
    by_td, by_returns = ([errors[name] for name in errors if name[:2] == kind] for kind in ("TD", "MC"))
    assert max(by_td) < min(by_returns)
    assert figure.seen.curves["values"][0].tolist() == [0.5] * 5
    assert figure.seen.curves["values"][-1] == pytest.approx(np.arange(1, 6) / 6, abs=0.2)


def test_figure_6_2():
    by_td, by_returns = (runs.mean(axis=0) for runs in run("figure_6_2").results.curves.values())
    assert (by_td[10:] < by_returns[10:]).all()
    assert by_td[-1] < by_td[9] / 2


@pytest.mark.usefixtures("plain_loops")
def test_example_6_5():
    figure = run("example_6_5")
    lengths = figure.episodes.lengths
    assert figure.shortest == 15 <= lengths.min()
    assert lengths[-30:].mean() < lengths[:10].mean() / 4


def test_example_6_6():
    figure = run("example_6_6", RUNS=30)
    sarsa, q_learning = (runs[:, 300:].mean() for runs in figure.results.curves.values())
    assert q_learning == pytest.approx(figure.edge, abs=4)
    assert q_learning + 15 < sarsa < figure.most < -13


@pytest.mark.slow
def test_figure_6_3():
    figure = run("figure_6_3", ALPHAS=[0.1, 0.5, 1.0], SHORT_RUNS=20, LONG_EPISODES=3000, LONG_RUNS=2)
    early, late = (
        {(name, alphas[k]): runs[:, k].mean() for name, (alphas, runs) in study.items() for k in range(3)}
        for study in (figure.early, figure.late)
    )
    assert max(early, key=early.get) == ("Expected SARSA", 1)
    assert late["SARSA", 1] < late["Q-learning", 1] < late["SARSA", 0.1] < late["Expected SARSA", 1]


def test_figure_6_5():
    single, double = (runs.mean(axis=0) for runs in run("figure_6_5", RUNS=300).left.values())
    assert single.max() > 0.85 > 0.6 > double.max()
    assert single[-50:].mean() > double[-50:].mean() > 0.04
