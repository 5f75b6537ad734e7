"""Values and policies on grid worlds."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.patheffects import withStroke

from rl_agents.grading.observed import ObservedMDP
from rl_agents.plots.board import MAX_LABELLED_CELLS, Board
from rl_agents.plots.estimates import estimate_of
from rl_agents.plots.labels import add_labels
from rl_agents.plots.style import (
    COLOUR_MAP,
    Limits,
    add_colour_bar,
    colour_scale,
    inks,
    join_legend,
    line_style,
    literal,
    numbers,
)

MAX_ARROWS_PER_SIDE = 40
_ARROW: dict[str, Any] = {"headwidth": 3.6, "headlength": 3.2, "headaxislength": 3, "minlength": 0}
_IN_DATA_UNITS: dict[str, Any] = {"angles": "xy", "units": "xy", "scale_units": "xy", "scale": 1}


def value_map(
    env: Any,
    values: Any,
    policy: Any = None,
    *,
    ax: Axes | None = None,
    limits: Limits | None = None,
    colour_bar: bool = True,
) -> Axes:
    """A heat map of V with the policy as arrows. Ties get an arrow each, unless all four actions tie.

    :param values: V, by state or by cell; Q; a planner's result or a step of it; an agent; None for the policy alone
    :param policy: actions, probabilities or an agent; by default, the policy that `values` holds
    :param limits: the values at the two ends of the colour scale
    """
    board, observed = Board.of(env), ObservedMDP(env)
    V, _, choice = estimate_of(observed, board.by_state(values, observed.mdp.n_states), policy)
    V = V[: board.grid.walls.size]  # an end may follow the cells
    valued = np.flatnonzero(board.is_open & ~np.isnan(V).all())
    scale = colour_scale(V[valued], limits)
    fills = COLOUR_MAP(scale(V))
    ax = board.draw(ax, fills, cell_inches=0.9)
    if board.is_labelled:
        ink, above = inks(fills), (0, 0 if choice is None else -0.28)
        add_labels(ax, board.centres(valued) + above, numbers(V[valued], scale), (0.84, 0.36), ink[valued])
        notes = board.notes()
        noted = np.array(list(notes), int)
        corners = board.centres(noted) + np.array([-0.46, 0.37])
        add_labels(ax, corners, list(notes.values()), (0.38, 0.26), ink[noted], ha="left", weight="bold")
    if choice is not None:
        _add_arrows(ax, board, choice, fills)
    if colour_bar and len(valued):
        add_colour_bar(ax, scale, "value", V[valued], length=board.bar_length)
    return ax


def _add_arrows(ax: Axes, board: Board, choice: np.ndarray, fills: np.ndarray) -> None:
    stride = 1 if board.is_labelled else math.ceil(max(board.grid.shape) / MAX_ARROWS_PER_SIDE)
    shown = np.zeros(board.grid.shape, bool)
    shown[tuple(slice(min(stride, side) // 2, None, stride) for side in shown.shape)] = True
    cells = np.flatnonzero(shown.ravel() & board.is_open)
    drawn = (choice[cells] > 0.1) & (choice[cells].min(axis=1, keepdims=True) < 1)
    rows, actions = np.nonzero(drawn)
    if not len(states := cells[rows]):
        return
    radius, drop = (0.27, 0.16) if board.is_labelled else (0.42 * stride, 0)
    reach = radius * choice[states, actions, None] * board.directions[actions]
    alone = drawn.sum(axis=1)[rows, None] == 1
    tails = board.centres(states) + np.array([0, drop]) - alone * reach
    arrows = ((1 + alone) * reach).T
    ax.quiver(*tails.T, *arrows, color=inks(fills[states]), width=0.19 * radius, **_ARROW, **_IN_DATA_UNITS)


def route(ax: Axes, env: Any, states: Any, label: str | None = None) -> Axes:
    """A path through `states`, over a picture of the grid. A `label` joins the legend."""
    board = Board.of(env)
    cells = [s for s in map(ObservedMDP(env).mdp.state_index, states) if s < board.grid.walls.size]
    style: dict[str, Any] = {**line_style(len(ax.lines)), "linewidth": 3, "zorder": 2.5}  # under the numbers
    (line,) = ax.plot(*board.centres(np.array(cells, int)).T, scalex=False, scaley=False, **style)
    line.set_path_effects([withStroke(linewidth=5, foreground="white")])
    if label is not None:
        line.set_label(literal(label))
        join_legend(ax, line)
    return ax


def q_triangles(
    env: Any, values: Any, *, ax: Axes | None = None, limits: Limits | None = None, colour_bar: bool = True
) -> Axes:
    """Each cell as four triangles, coloured by the Q of the move towards that side. The best are in bold.

    :param values: Q, a planner's result, a step of its history, or an agent that learns Q
    """
    board = Board.of(env)
    if board.grid.walls.size > 100 * MAX_LABELLED_CELLS:
        raise ValueError(
            f"Triangles cannot be seen on over {100 * MAX_LABELLED_CELLS:,} cells: use value_map."
        )
    estimate, states = estimate_of(ObservedMDP(env), values), np.flatnonzero(board.is_open)
    Q = estimate.action_values()[states].ravel()
    scale = colour_scale(Q, limits)
    fills = COLOUR_MAP(scale(Q))
    ax = board.draw(ax, np.ones((board.grid.walls.size, 4)), cell_inches=1.3)
    centres, out = board.centres(states).repeat(4, axis=0), np.tile(board.directions, (len(states), 1)) / 2
    triangles: Any = np.stack([centres, centres + out + out[:, ::-1], centres + out - out[:, ::-1]], axis=1)
    edges = 0.4 * board.is_labelled
    ax.add_collection(
        PolyCollection(triangles, facecolors=fills, edgecolors="white", linewidths=edges), False
    )
    if len(Q) <= MAX_LABELLED_CELLS:
        labels = add_labels(ax, centres + out * (0.57, 0.7), numbers(Q, scale), (0.38, 0.17), inks(fills))
        for label, best in zip(labels, estimate.best()[states].ravel(), strict=True):
            label.set_fontweight("bold" if best else "normal")
    if colour_bar:
        name = "Q (best in bold)" if len(Q) <= MAX_LABELLED_CELLS else "Q"
        add_colour_bar(ax, scale, name, Q, length=board.bar_length)
    return ax
