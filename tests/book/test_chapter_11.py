import pytest

from tests.book.support import run


@pytest.mark.usefixtures("plain_loops")
def test_figure_11_2():
    figure = run("figure_11_2")
    assert figure.expected[-1][[0, 6, 7]] == pytest.approx([114.434, 6.850, 335.001], abs=5e-4)
    assert figure.sampled[-1, 7] > 2 * figure.sampled[500, 7] > 50


@pytest.mark.usefixtures("plain_loops")
def test_figure_11_5():
    figure = run("figure_11_5")
    for run_of in "TDC", "Its expectation":
        assert figure.bellman_error[run_of][-1] < 0.05 * figure.bellman_error[run_of][0]
        assert figure.value_error[run_of][-1] == pytest.approx(2, abs=0.2)


def test_figure_11_6():
    figure = run("figure_11_6", SWEEPS=3000)
    assert figure.value_error[-1] < 1e-4
    assert figure.w / figure.w[0] == pytest.approx([1, 1, 1, 1, 1, 1, 4, -2], abs=1e-3)
