"""The short cuts that drawing takes leave the picture as it was."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.artist import Artist

from rl_agents import plots
from rl_agents.plots.labels import is_rehearsal
from rl_agents.plots.markup import photograph


class Spy(Artist):
    def __init__(self):
        super().__init__()
        self.rehearsals = []

    def draw(self, renderer):
        self.rehearsals.append(is_rehearsal(renderer))


@pytest.mark.parametrize("kind", ["png", "svg", "pdf"])
def test_only_the_draw_that_lays_out_is_a_rehearsal(kind):
    figure = plt.figure(layout="constrained")
    spy = figure.add_artist(Spy())
    figure.savefig(io.BytesIO(), format=kind)
    figure.canvas.draw()
    # Vector formats wrap their renderer, so their rehearsal goes unnoticed, which costs only time.
    assert spy.rehearsals == [kind == "png", False, False]


@pytest.mark.parametrize("by_default", [False, True])
def test_a_frame_is_drawn_once_and_the_layout_stays_fixed(by_default):
    with plt.rc_context({"figure.constrained_layout.use": by_default}):
        ax = plt.subplots(figsize=(3, 2), layout="constrained")[1]
        figure = plots.Animation(ax.set_title, "ab", ax=ax).figure
        spy, engine = figure.add_artist(Spy()), figure.get_layout_engine()
        photograph(figure)
    assert spy.rehearsals == [False]
    assert figure.get_layout_engine() is engine


@pytest.mark.parametrize("view", [(0, 25_000), (9_990, 10_020), (25_000, 0)])
def test_a_long_line_looks_like_the_line_through_all_its_points(view):
    x, y = np.arange(20_000), np.random.default_rng(0).normal(size=20_000)
    x[12_000:] += 5000
    y[10_000] = 12
    ax = plots.learning_curves({"a": y}, x, legend=False)
    ax.set_xlim(view)
    thinned = np.asarray(photograph(ax.figure, 100), float)
    ax.lines[0].set_path_effects([])
    wrong = np.abs(thinned - np.asarray(photograph(ax.figure, 100))).max(axis=2) > 200
    assert wrong.mean() < 0.005
    assert np.array_equal(ax.lines[0].get_ydata(), y)
