"""The football field, with Q on its arrows."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle, Rectangle

from rl_agents.grading.observed import ObservedMDP
from rl_agents.plots.arrows import add_arrow, arc, loop
from rl_agents.plots.board import base_of
from rl_agents.plots.estimates import estimate_of
from rl_agents.plots.labels import add_labels
from rl_agents.plots.style import COLOURS, axes, number, signed
from rl_envs import MDP
from rl_envs.problems.football import ACTION_NAMES, FIELD_GOAL, MOVES, POINTS, STATE_NAMES

FIGURE_SIZE = (10.0, 4.1)
_SPOTS = np.array([(0, 0), (1, 0), (2, 0), (3, 0), (4, 0), (4, 1.12), (5, 0)], float)
_RADIUS, _HALF_WIDTH = 0.15, 0.7
_BEST, _OTHER = COLOURS[0], "#555555"


def football_field(env: Any, values: Any, *, ax: Axes | None = None, ball: int | None = None) -> Axes:
    """Each play as an arrow that carries its Q. A state's best plays are thick and blue.

    :param values: Q, a planner's result, a step of its history, or an agent that learns Q
    :param ball: the state to mark
    """
    observed = ObservedMDP(env)
    if not is_football(observed.mdp):
        raise ValueError(f"This {type(base_of(env)).__name__} is not RLCourse/Football-v0: use state_graph.")
    estimate = estimate_of(observed, values)
    Q, best = estimate.action_values(), estimate.best()
    ball = None if ball is None else observed.mdp.state_index(ball)
    ax = axes(ax, FIGURE_SIZE)
    _draw_field(ax)
    for s, spot in enumerate(_SPOTS):
        ax.add_patch(Circle(spot, _RADIUS, facecolor=COLOURS[4] if s == ball else "white", edgecolor="black"))
    add_labels(ax, _SPOTS, [str(s) for s in range(len(_SPOTS))], (0.2, 0.2), weight="bold")

    plays = [(s, a, target) for s, targets in MOVES.items() for a, target in enumerate(targets)]
    places = []
    for s, a, target in plays:
        points, place = _play(s, ACTION_NAMES[a], target)
        add_arrow(ax, points, *((_BEST, 2.6) if best[s, a] else (_OTHER, 1.0)))
        places.append(place)
    texts = [f"{ACTION_NAMES[a]} {number(Q[s, a])}" for s, a, _ in plays]
    for label, (s, a, _) in zip(add_labels(ax, places, texts, (0.66, 0.12)), plays, strict=True):
        if best[s, a]:
            label.set(color=_BEST, weight="bold")
    return ax


def is_football(mdp: MDP) -> bool:
    return (tuple(mdp.state_names or ()), tuple(mdp.action_names or ())) == (
        tuple(STATE_NAMES),
        tuple(ACTION_NAMES),
    )


def _play(s: int, action: str, target: int) -> tuple[np.ndarray, np.ndarray]:
    """The arrow, and the place of its label."""
    here, side = _SPOTS[s], 1 if action in ("right", "up") else -1
    if target == s:
        return loop(here, side * np.pi / 2, _RADIUS), here + np.array([0, side * 0.43])
    if target == FIELD_GOAL:
        return arc(here, _SPOTS[target], 0, _RADIUS), here + np.array([-0.3, 0.5])
    return arc(here, _SPOTS[target], 0.1, _RADIUS), (here + _SPOTS[target]) / 2 + (0, side * 0.23)


def _draw_field(ax: Axes) -> None:
    stripes = ["#F7DFD0", *["#DDEEDA", "#CFE6CB"] * 2, "#D3E6F3"]
    for x, colour in enumerate(stripes):
        corner = (x - 0.5, -_HALF_WIDTH)
        ax.add_patch(Rectangle(corner, 1, 2 * _HALF_WIDTH, facecolor=colour, linewidth=0))
    for edge in -_HALF_WIDTH, _HALF_WIDTH - 0.08:
        ax.vlines(np.linspace(0.5, 4.5, 41), edge, edge + 0.08, "white", linewidth=1.2, zorder=1)
    x, y = _SPOTS[FIELD_GOAL]
    posts = x + np.array([-0.26, -0.26, 0.26, 0.26]), y + np.array([0.26, -0.22, -0.22, 0.26])
    ax.plot(*posts, color=COLOURS[4], linewidth=3, zorder=0.5)
    names = [f"{STATE_NAMES[s]}\n{signed(points)}" for s, points in POINTS.items()]
    add_labels(ax, [(0, -0.43), (x + 0.75, y + 0.05), (5, -0.43)], names, (0.85, 0.32), weight="bold")
    ax.set(xlim=(-0.52, 5.52), ylim=(-_HALF_WIDTH - 0.02, 1.42), aspect="equal")
    ax.set_axis_off()
