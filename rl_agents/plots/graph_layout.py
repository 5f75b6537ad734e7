"""Where the nodes and labels of a small graph go."""

from collections.abc import Sequence

import networkx
import numpy as np
from scipy.sparse.csgraph import shortest_path

from rl_agents.plots.labels import extent

_DIRECTIONS = np.linspace(np.pi / 2, 5 * np.pi / 2, 24, endpoint=False)


def node_positions(linked: np.ndarray) -> np.ndarray:
    """Points whose distances resemble those in the graph (Kamada and Kawai), longest side across."""
    n = len(linked)
    if n < 3:
        return np.eye(n, 2, -1)
    hops = shortest_path(linked, directed=False, unweighted=True)
    hops[np.isinf(hops)] = max(hops[np.isfinite(hops)].max() / 2, 1.5)  # or parts would fly apart
    points = np.array(list(networkx.kamada_kawai_layout(networkx.from_numpy_array(hops)).values()))
    points = points @ np.linalg.svd(points)[2].T
    return points * (-1 if np.arange(n) @ points[:, 0] < 0 else 1, 1)


def freest_direction(node: np.ndarray, neighbours: np.ndarray) -> float:
    """The angle that is farthest from every edge of a node."""
    taken = np.arctan2(*(neighbours - node).T[::-1])
    return float(_DIRECTIONS[np.cos(_DIRECTIONS[:, None] - taken).max(axis=1, initial=-1).round(2).argmin()])


def place_labels(
    texts: Sequence[str], curves: Sequence[np.ndarray], nodes: np.ndarray, radius: float
) -> tuple[np.ndarray, float]:
    """A box `(x, y, half width, half height)` touching each curve, and a font size at which none overlap."""
    em = 0.075
    lines = np.vstack([np.empty((0, 2)), *(curve[::2] for curve in curves)])
    while True:
        boxes = np.column_stack([nodes, np.full((len(nodes), 2), radius)])
        for text, curve in zip(texts, curves, strict=True):
            half = em * (np.array(extent(text)) + 0.4) / 2
            centres = _beside(curve, half)
            free = ~(abs(centres[:, None] - boxes[:, :2]) < half + boxes[:, 2:]).all(axis=2).any(axis=1)
            crossed = (abs(centres[:, None] - lines) < half - 0.15 * em).all(axis=2).sum(axis=1)
            # Smaller text is better than a crossed label, up to a point, and than a covered one.
            if (em > 0.03 and crossed[free].all()) or (em > 0.005 and not free.any()):
                break
            boxes = np.vstack([boxes, [*centres[np.lexsort([crossed, ~free])[0]], *half]])
        else:
            return boxes[len(nodes) :], em
        em *= 0.88


def _beside(curve: np.ndarray, half: np.ndarray) -> np.ndarray:
    """The centres of boxes that touch the curve, the most telling first: at its middle and on its outside."""
    at = (np.array([0.5, 0.4, 0.6, 0.3, 0.7, 0.2, 0.8]) * (len(curve) - 1)).astype(int)
    dx, dy = np.gradient(curve, axis=0)[at].T
    left = np.column_stack([-dy, dx]) / np.hypot(dx, dy)[:, None]
    shift = half * np.clip(4 * left, -1, 1) + 0.01 * left
    return np.vstack([curve[at] + shift, curve[at] - shift])
