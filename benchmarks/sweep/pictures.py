"""From the call to a finished 640x480 PNG, on random values. Plain Matplotlib draws the same marks from ready
arrays: cells, numbers up to 900 cells, arrows, a colour bar, bands and a legend. Where it has no short way to draw a
picture, the floor is an empty figure. Ours also checks its input, numbers more of the bars, rules the cells, and fits
each number to its cell in an ink that can be read there. In a small picture both sides mostly wait for Matplotlib's
axes."""

import io
import math
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from benchmarks.sweep.timing import Race, Row, repeated

_MOVES = np.array([(0, -1), (1, 0), (0, 1), (-1, 0)])
_FRAME_DPI = 100


def _axes() -> Any:
    from matplotlib.figure import Figure

    return Figure(layout="constrained").subplots()


def _rendered(draw: Callable[..., object]) -> None:
    draw(ax=(ax := _axes()))
    ax.figure.savefig(io.BytesIO(), format="png")


def _race(ours: Callable[..., object], plain: Callable[..., object] = lambda ax: None) -> Race:
    return Race(repeated(partial(_rendered, ours)), repeated(partial(_rendered, plain)))


def _make(name: str, **options: Any) -> tuple[Any, np.ndarray]:
    """An environment, and a random Q."""
    from rl_agents import make_env

    env = make_env(name, **options)
    return env, np.random.default_rng(1).random(env.unwrapped.mdp.legal.shape)


def plain_map(Q: np.ndarray, ax: Any) -> None:
    side = math.isqrt(len(Q))
    V, moves = Q.max(axis=1).reshape(side, side), _MOVES[Q.argmax(axis=1)].reshape(side, side, 2)
    ax.figure.colorbar(
        ax.imshow(V, interpolation="nearest"), cax=ax.inset_axes((1.03, 0, 0.04, 1)), label="value"
    )
    ax.set(xlabel="column", ylabel="row")
    at = np.arange(0, side, math.ceil(side / 40))
    ax.quiver(at, at, *moves[np.ix_(at, at)].transpose(2, 0, 1), angles="xy")
    if V.size <= 900:
        for (row, column), value in np.ndenumerate(V):
            ax.text(column, row - 0.3, f"{value:.3f}", ha="center", size=min(12, 110 / side), in_layout=False)


def plain_triangles(Q: np.ndarray, ax: Any) -> None:
    from matplotlib.collections import PolyCollection

    side = math.isqrt(len(Q))
    centres = np.indices((side, side)).reshape(2, -1).T[:, ::-1].repeat(4, axis=0)
    out = np.tile(_MOVES, (len(Q), 1)) / 2
    corners = np.stack([centres, centres + out + out[:, ::-1], centres + out - out[:, ::-1]], axis=1)
    triangles = ax.add_collection(PolyCollection(corners, array=Q.ravel(), linewidths=0))
    ax.figure.colorbar(triangles, label="Q")
    ax.set(xlim=(-0.5, side - 0.5), ylim=(side - 0.5, -0.5), aspect="equal", xlabel="column", ylabel="row")
    if Q.size <= 900:
        for (x, y), value in zip(centres + 0.6 * out, Q.ravel(), strict=True):
            ax.text(x, y, f"{value:.3f}", ha="center", size=min(12, 50 / side), in_layout=False)


def plain_values(V: np.ndarray, ax: Any) -> None:
    (ax.bar if len(V) <= 31 else ax.plot)(np.arange(len(V)), V)
    ax.set(xlabel="state", ylabel="value")


def plain_rows(history: np.ndarray, ax: Any) -> None:
    ax.figure.colorbar(ax.imshow(history, aspect="auto", interpolation="nearest"), label="value")
    ax.set(xlabel="state", ylabel="episodes")


def plain_curves(curves: dict[str, np.ndarray], ax: Any) -> None:
    for label, runs in curves.items():
        x, mean = np.arange(runs.shape[1]), runs.mean(axis=0)
        margin = 1.96 * runs.std(axis=0, ddof=1) / math.sqrt(len(runs))
        ax.plot(x, mean, label=label)
        ax.fill_between(x, mean - margin, mean + margin, alpha=0.2, linewidth=0)
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), title="mean of the runs,\n95% interval")
    ax.set(xlabel="episode", ylabel="return")
    ax.grid(alpha=0.25)


def stills() -> Iterator[Row]:
    from rl_agents import plots

    def grid(draw: Any, plain: Any, side: int) -> Race:
        env, Q = _make("GridWorld", size=side)
        return _race(partial(draw, env, Q), partial(plain, Q))

    def values(length: int) -> Race:
        env, Q = _make("Chain", length=length)
        return _race(partial(plots.state_values, env, Q[:, 0]), partial(plain_values, Q[:, 0]))

    def propagation(rows: int) -> Race:
        env, history = _make("Chain", length=50)[0], np.random.default_rng(1).random((rows, 51))
        return _race(partial(plots.value_propagation, env, history), partial(plain_rows, history))

    def curves(draw: Any, points: int) -> Race:
        runs = dict(zip("ab", np.random.default_rng(1).random((2, 30, points)), strict=True))
        return _race(partial(draw, runs, np.arange(points)), partial(plain_curves, runs))

    def graph(n_states: int) -> Race:
        return _race(partial(plots.state_graph, *_make("RandomWalk", n_states=n_states)))

    def row(work: str, call: str, race: Any, sizes: tuple, floor: bool = False) -> Row:
        return Row(
            work, f"`{call}`", "an empty figure" if floor else "Matplotlib", race, sizes, floor, rounds=1
        )

    yield row("5x5/20x20/700x700", "value_map", partial(grid, plots.value_map, plain_map), (5, 20, 700))
    triangles = partial(grid, plots.q_triangles, plain_triangles)
    yield row("3x3/10x10/100x100", "q_triangles", triangles, (3, 10, 100))
    yield row("20/2k/20k states", "state_values", values, (20, 2000, 20_000))
    yield row("20/500/5k episodes", "value_propagation", propagation, (20, 500, 5000))
    for draw in plots.learning_curves, plots.regret_curves:
        yield row("60 runs of 100/2k/20k points", draw.__name__, partial(curves, draw), (100, 2000, 20_000))
    yield row("3/9/27 states", "state_graph", graph, (3, 9, 27), floor=True)
    field = _race(partial(plots.football_field, *_make("Football")))
    yield row("Football", "football_field", lambda _: field, (None, 1, None), floor=True)


def animations() -> Iterator[Row]:
    from matplotlib.animation import FuncAnimation, PillowWriter

    from rl_agents import plots

    env, Q = _make("GridWorld", size=6)

    def ours(path: str, frames: int) -> None:
        ax = _axes()
        plots.Animation(lambda k: plots.value_map(env, Q + k, ax=ax), range(frames), ax=ax).save(path)

    def plain(path: str, frames: int) -> None:
        def draw(k: int) -> None:
            ax.clear()
            plain_map(Q + k, ax)

        ax = _axes()
        FuncAnimation(ax.figure, draw, frames).save(path, PillowWriter(3), dpi=_FRAME_DPI)

    with tempfile.TemporaryDirectory() as folder:

        def race(frames: int) -> Race:
            return Race(*(repeated(partial(side, f"{folder}/film.gif", frames)) for side in (ours, plain)))

        yield Row("a GIF of 1/3/30 value maps", "`Animation.save`", "Matplotlib", race, (1, 3, 30), rounds=0)


GROUPS = {"stills": stills, "animations": animations}
