"""Arrows between round nodes, as points in data units, so that labels can be placed along them."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch
from matplotlib.path import Path

_T = np.linspace(0, 1, 81)[:, None]


def arc(start: np.ndarray, end: np.ndarray, bend: float, radius: float) -> np.ndarray:
    """From rim to rim, bulging to its own left by `bend` times its length."""
    dx, dy = end - start
    control = (start + end) / 2 + 2 * bend * np.array([-dy, dx])
    return _outside((1 - _T) ** 2 * start + 2 * _T * (1 - _T) * control + _T**2 * end, radius, start, end)


def loop(centre: np.ndarray, angle: float, radius: float) -> np.ndarray:
    """Out of a node at `angle` and back into it."""
    turns = angle + np.pi * (1 - 2 * _T[:, 0])
    middle = centre + 1.35 * radius * np.array([np.cos(angle), np.sin(angle)])
    return _outside(middle + 0.62 * radius * np.column_stack([np.cos(turns), np.sin(turns)]), radius, centre)


def _outside(points: np.ndarray, radius: float, *nodes: np.ndarray) -> np.ndarray:
    clear = np.all([np.hypot(*(points - node).T) >= radius for node in nodes], axis=0)
    return points[clear] if clear.sum() > 1 else points


def add_arrow(ax: Axes, points: np.ndarray, colour: str, width: float) -> None:
    # The last piece is long enough for the head to point along the curve.
    path = Path(np.vstack([points[: max(1, len(points) * 7 // 8)], points[-1:]]))
    arrow = FancyArrowPatch(path=path, arrowstyle="-|>", mutation_scale=8 + 2 * width, linewidth=width)
    arrow.set(color=colour, in_layout=False)
    ax.add_artist(arrow)
