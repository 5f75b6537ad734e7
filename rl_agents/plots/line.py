"""Lines of many points."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.path import Path
from matplotlib.patheffects import AbstractPathEffect

MOST_PLAIN_POINTS = 1000


def add_line(ax: Axes, x: np.ndarray, y: np.ndarray, **style: Any) -> list[Line2D]:
    if len(x) > MOST_PLAIN_POINTS:
        style["path_effects"] = [_Thinned()]
    return ax.plot(x, y, **style)


class _Thinned(AbstractPathEffect):
    """Stroking a zigzag is slow, so of the points that share a pixel's column only the extremes are drawn."""

    def draw_path(self, renderer: Any, gc: Any, tpath: Any, affine: Any, rgbFace: Any = None) -> None:
        points, solid = tpath.vertices, gc.get_dashes()[1] is None
        if len(points) > MOST_PLAIN_POINTS and solid and tpath.codes is None and np.isfinite(points).all():
            x, y = affine.transform(points).T
            steps = np.abs(np.diff(np.floor(x), prepend=np.inf, append=np.inf))
            starts, column = np.flatnonzero(steps[:-1]), np.cumsum(steps[:-1] > 0) - 1
            kept = (steps[:-1] > 1) | (steps[1:] > 1)  # the ends of a line across a gap
            for extreme in np.minimum, np.maximum:
                kept |= y == extreme.reduceat(y, starts)[column]
            tpath = Path(points[kept])
        renderer.draw_path(gc, tpath, affine, rgbFace)
