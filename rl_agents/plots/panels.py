"""Cutting a figure's picture between its panels, so that a narrow page can stack them."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend


class Panel(NamedTuple):
    box: tuple[int, int, int, int]  # left, top, right and bottom, in pixels
    axes: list[Axes]


def panels_of(figure: Figure, ink: np.ndarray, dpi: float) -> list[list[Panel]]:
    """Rows of panels. A cut passes through no `ink`, which is a mask of the picture's pixels."""
    height, width = ink.shape
    axes = [ax for ax in figure.axes if ax.get_visible()]
    whole = Panel((0, 0, width, height), axes)
    if len(axes) == 1 and (legend := axes[0].get_legend()):
        return [_cut_off(legend, whole, ink, dpi / figure.dpi)]
    if len(axes) < 2 or _shares_parts(figure, axes):
        return [[whole]]
    extents = {}
    for ax in axes:
        left, bottom, right, top = np.divide((ax.get_tightbbox() or ax.bbox).extents, figure.dpi)
        extents[ax] = dpi * np.array(
            [left, figure.get_figheight() - top, right, figure.get_figheight() - bottom]
        )
    rows = [_cut(row, 0, extents, ink) for row in _cut(whole, 1, extents, ink)]
    return rows if any(len(row) > 1 for row in rows) else [[whole]]


def _cut_off(legend: Legend, whole: Panel, ink: np.ndarray, zoom: float) -> list[Panel]:
    """A legend beside the axes can then go below them, and keep its size."""
    (height, width), left = ink.shape, int(legend.get_window_extent().x0 * zoom)
    if not 0 < left < width or ink[:, left].any() or not ink[:, left:].any():
        return [whole]
    bottom = int(np.flatnonzero(ink[:, left:].any(axis=1))[-1]) + 1
    return [Panel((0, 0, left, height), whole.axes), Panel((left, 0, width, bottom), whole.axes)]


def _shares_parts(figure: Figure, axes: list[Axes]) -> bool:
    """Whether a title, legend, colour bar or scale serves several panels."""
    has_text = figure.get_suptitle() or figure.get_supxlabel() or figure.get_supylabel()
    return bool(has_text or figure.legends or figure.subfigs) or any(
        ax.get_label() == "<colorbar>" or (ax.axison and not (ax.get_xlabel() and ax.get_yticklabels()))
        for ax in axes
    )


def _cut(panel: Panel, direction: int, extents: dict[Axes, np.ndarray], ink: np.ndarray) -> list[Panel]:
    """Side by side if `direction` is 0, and one above the other if it is 1."""
    left, top, right, bottom = panel.box
    is_inked = np.ravel((ink[top:bottom] if direction == 0 else ink[:, left:right]).any(axis=direction))
    first, *rest = sorted(panel.axes, key=lambda ax: extents[ax][direction])
    groups, edges = [[first]], [panel.box[direction]]
    for ax in rest:
        end, start = max(extents[other][direction + 2] for other in groups[-1]), extents[ax][direction]
        gap = np.arange(max(int(end), 0), min(int(start), len(is_inked)))
        if len(blank := gap[~is_inked[gap]]):
            groups.append([])
            edges.append(int(blank[len(blank) // 2]))
        groups[-1].append(ax)
    edges.append(panel.box[direction + 2])
    return [
        Panel((start, top, end, bottom) if direction == 0 else (left, start, right, end), group)
        for start, end, group in zip(edges, edges[1:], groups, strict=False)
    ]
