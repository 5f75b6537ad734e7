import gc
import re

import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np
import pytest
import stable_baselines3
from matplotlib.backend_bases import MouseEvent
from PIL import Image

from rl_agents import EpisodeRecorder, QLearning, plots
from rl_agents.planning import policy_iteration, solve, value_iteration
from rl_agents.plots.over_time import spread
from tests.plots.support import faults, strings

pytestmark = pytest.mark.usefixtures("plain_loops")


def counter(label="{}", layout="constrained"):
    ax = plt.subplots(figsize=(3, 2), layout=layout)[1]
    return plots.Animation(lambda k: ax.set_title(f"frame {k}"), range(3), ax=ax, label=label)


def test_sweeps_show_the_history_on_one_scale():
    env = gym.make("RLCourse/Chain-v0", length=3)
    movie = plots.animate_sweeps(env, value_iteration(env, 0.5, history=True))
    heights, limits = [], set()
    for index in range(4):
        movie.show(index)
        heights.append([bar.get_height() for bar in movie.axes[0].patches])
        limits.add(movie.axes[0].get_ylim())
    assert heights == [[0, 0, 0], [0, 0, 1], [0, 0.5, 1], [0.25, 0.5, 1]]
    assert len(limits) == 1


@pytest.mark.parametrize("planner", [value_iteration, policy_iteration])
def test_frames_leave_nothing_behind(planner):
    env = gym.make("RLCourse/GridWorld-v0")
    movie = plots.animate_sweeps(env, planner(env, 0.9, history=True), frames=3)
    last = strings(movie.figure)
    for index in 0, 1, 2:
        movie.show(index)
        assert not faults(movie.figure)
    assert strings(movie.figure) == last


def test_filming_does_not_change_what_is_learned():
    agents = [QLearning("TabularPolicy", "RLCourse/Football-v0", gamma=0.9, seed=0) for _ in range(2)]
    episodes = EpisodeRecorder()
    movie = plots.animate_learning(agents[0], 5000, frames=4, callback=episodes)
    assert np.array_equal(agents[0].q_table, agents[1].learn(5000).q_table)
    assert movie.labels == ["0 steps", "186 steps", "1,483 steps", "5,000 steps"]
    assert len(episodes.returns) > 100
    assert "right 7" in strings(movie.figure)
    movie.show(0)
    assert "right 7" not in strings(movie.figure)


def test_sb3_agents_can_be_filmed_with_any_picture():
    agent = stable_baselines3.DQN("MlpPolicy", "RLCourse/GridWorld-v0", buffer_size=50, learning_starts=0)
    movie = plots.animate_learning(agent, 20, frames=2, draw=plots.q_triangles)
    last = strings(movie.figure)
    movie.show(0)
    assert movie.labels == ["0 steps", "20 steps"]
    assert len(set(last) - set(strings(movie.figure))) > 10


@pytest.mark.parametrize(("last", "count"), [(0, 5), (4, 5), (5, 5), (1000, 2), (10**9, 500)])
def test_frames_are_distinct_and_span_the_run(last, count):
    frames = spread(last, count)
    assert (frames[0], frames[-1], len(set(frames))) == (0, last, min(count, last + 1))


def test_html_holds_every_frame_and_labels_stay_text():
    movie = counter('"><b>$x^$ {}')
    movie.show(1)
    html = movie._repr_html_()
    assert len(set(re.findall(r'src="data:image/webp;base64,(.*?)"', html))) == 3
    assert 'max="2" value="1"' in html
    assert "<b>" not in html
    assert "&quot;&gt;&lt;b&gt;$x^$ 1</output>" in html
    assert not plt.get_fignums()


def test_each_frame_is_described_by_its_own_titles():
    assert re.findall('alt="(.*?)"', counter("k = {}").to_html()) == [f"frame {k}; k = {k}" for k in range(3)]


@pytest.mark.parametrize(("layout", "n_images"), [("constrained", 2), (None, 1)])
def test_html_cuts_off_a_legend_that_stands_beside_the_axes(layout, n_images):
    _, ax = plt.subplots(figsize=(5, 2), layout=layout)
    html = plots.Animation(lambda k: plots.learning_curves({"a": [1, 2]}, ax=ax), [0], ax=ax).to_html()
    widths = list(map(int, re.findall(r'width="(\d+)"', html)))
    assert (len(widths), sum(widths)) == (n_images, pytest.approx(5 * 96, abs=2))


@pytest.mark.parametrize("shared", [None, "scale", "title", "ink"])
def test_html_cuts_panels_apart_unless_they_share_something(shared):
    figure, axes = plt.subplots(1, 2, figsize=(5, 2), layout="constrained", sharey=shared == "scale")

    def draw(k):
        for ax, name in zip(axes, "ab", strict=True):
            ax.set(title=name, xlabel="x")
        if shared == "ink" and k == 0:
            axes[0].plot([0, 2], [0.5, 0.5], transform=axes[0].transAxes, clip_on=False)

    if shared == "title":
        figure.suptitle("both")
    images = re.findall(r'alt="(.*?)" width="(\d+)"', plots.Animation(draw, range(2), ax=axes).to_html())
    assert len(images) == (2 if shared else 4)
    assert shared or [alt for alt, _ in images] == ["a; 0", "b; 0", "a; 1", "b; 1"]
    assert sum(int(width) for _, width in images) == pytest.approx(2 * 5 * 96, abs=4)


def test_a_gif_has_every_frame(tmp_path):
    counter(layout=None).save(tmp_path / "count.gif", fps=5)
    with Image.open(tmp_path / "count.gif") as gif:
        assert (gif.n_frames, gif.size, gif.info["duration"]) == (3, (300, 200), 200)


def test_the_windows_slider_follows_the_mouse_even_if_nobody_keeps_the_animation():
    figure = counter().add_slider().ax.figure
    gc.collect()
    start = figure.axes[-1].transAxes.transform((0.01, 0.5))
    figure.canvas.callbacks.process(
        "button_press_event", MouseEvent("button_press_event", figure.canvas, *start, 1)
    )
    assert figure.axes[0].get_title() == "frame 0"


def test_the_windows_slider_follows_show():
    movie = counter()
    widget = movie.add_slider()
    movie.show(1)
    assert (widget.val, movie.axes[0].get_title()) == (1, "frame 1")


def test_mistakes_are_named(tmp_path):
    env = gym.make("RLCourse/Chain-v0")
    with pytest.raises(ValueError, match="history=True"):
        plots.animate_sweeps(env, solve(env, 0.9))
    with pytest.raises(ValueError, match="from 1 to 500 frames"):
        plots.animate_sweeps(env, value_iteration(env, 0.9, history=True), frames=0)
    with pytest.raises(ValueError, match=r"\.gif"):
        counter().save(tmp_path / "count.mp4")
    with pytest.raises(ValueError, match="no transition table"):
        plots.animate_learning(stable_baselines3.A2C("MlpPolicy", "CartPole-v1"), 10)
