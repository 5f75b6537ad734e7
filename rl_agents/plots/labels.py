"""Text that is sized when it is drawn, so that it fits its cell in a figure of any size."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.text import Text
from matplotlib.textpath import text_to_path

LINE_HEIGHT = 1.25
SMALLEST_POINTS, LARGEST_POINTS = 3.5, 12.0


@lru_cache(4096)
def extent(text: str) -> tuple[float, float]:
    """The width and height of `text`, in units of its font size."""
    lines, font = text.split("\n"), FontProperties(size=100, weight="bold")
    widest = max(text_to_path.get_text_width_height_descent(line, font, False)[0] for line in lines)
    return widest / 100, LINE_HEIGHT * len(lines)


class Label(Text):
    """Literal text whose font size is `em` data units. It waits for a zoom while it is too small to read."""

    def __init__(self, x: float, y: float, text: str, em: float, **style: Any) -> None:
        style = {
            "horizontalalignment": style.pop("ha", "center"),
            "verticalalignment": "center_baseline",
            **style,
        }
        super().__init__(x, y, text, parse_math=False, usetex=False, **style)
        self.set_in_layout(False)
        self._em = em

    def draw(self, renderer: Any) -> None:
        ax: Any = self.axes
        pixels = self._em * min(abs(ax.bbox.size / ax.viewLim.size))
        points = min(pixels / renderer.points_to_pixels(1), LARGEST_POINTS)
        # Not set_fontsize, which would ask for the figure to be drawn again, without end.
        self.get_fontproperties().set_size(max(round(points, 1), 1))
        if points >= SMALLEST_POINTS:
            super().draw(renderer)


def fitting(texts: Iterable[str], width: float, height: float) -> float:
    """The font size, in data units, at which each of `texts` fits a box."""
    return min((min(width / max(w, 0.1), height / h) for w, h in map(extent, set(texts))), default=height)


def add_labels(
    ax: Axes,
    points: Any,
    texts: Sequence[str],
    box: tuple[float, float],
    colours: Any = "black",
    **style: Any,
) -> list[Label]:
    """One text at each point, all of the one size at which they fit `box`."""
    em = fitting(texts, *box)
    labels = [
        Label(x, y, text, em, color=str(colour), **style)
        for (x, y), text, colour in zip(points, texts, np.broadcast_to(colours, len(texts)), strict=True)
    ]
    for label in labels:
        ax.add_artist(label)
    return labels
