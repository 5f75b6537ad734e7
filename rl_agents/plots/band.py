"""The band around a curve."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.path import Path

from rl_agents.plots.line import MOST_PLAIN_POINTS


def add_band(ax: Axes, x: np.ndarray, low: np.ndarray, high: np.ndarray, colour: str) -> None:
    style: dict[str, Any] = {"color": colour, "alpha": 0.2, "linewidth": 0}
    if len(x) > MOST_PLAIN_POINTS and x.dtype.kind in "iuf" and np.isfinite([x, low, high]).all():
        ax.add_collection(_DenseBand(x, low, high, **style))
        ax.autoscale_view()
    else:
        ax.fill_between(x, low, high, **style)


class _DenseBand(PolyCollection):
    """Filling a zigzag of many points is slow, so those that share a pixel's column are drawn as their range."""

    def __init__(self, x: np.ndarray, low: np.ndarray, high: np.ndarray, **style: Any) -> None:
        self._edges = x, low, high
        super().__init__([_outline(x, low, high)], **style)

    def draw(self, renderer: Any) -> None:
        x, low, high = self._edges
        columns = np.floor(self.get_transform().transform(np.column_stack([x, high]))[:, 0])
        starts = np.flatnonzero(np.diff(columns, prepend=np.nan) != 0)
        outline = _outline(x[starts], np.minimum.reduceat(low, starts), np.maximum.reduceat(high, starts))
        # Not set_verts, which would ask for the figure to be drawn again, without end.
        self.get_paths()[:] = [Path(outline)]  # type: ignore[index]
        super().draw(renderer)


def _outline(x: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return np.column_stack([np.r_[x, x[::-1]], np.r_[low, high[::-1]]])
