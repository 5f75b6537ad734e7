"""A small MDP as a graph."""

import textwrap
from collections import defaultdict
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Circle
from numpy.typing import ArrayLike
from scipy.spatial.distance import pdist

from rl_agents.grading.observed import ObservedMDP
from rl_agents.planning.results import name_of
from rl_agents.plots.arrows import add_arrow, arc, loop
from rl_agents.plots.estimates import estimate_of
from rl_agents.plots.graph_layout import freest_direction, node_positions, place_labels
from rl_agents.plots.labels import Label, fitting
from rl_agents.plots.style import COLOURS, axes, number, shortened, signed
from rl_envs import MDP

Edges = dict[tuple[int, int], list[tuple[int, str]]]

MAX_STATES, MAX_LABELS = 30, 200
MAX_LISTED_REWARDS = 3
_RADIUS = 0.19
_BEST, _OTHER, _START = COLOURS[0], "#555555", "#FBE3B0"


def state_graph(
    env: Any,
    values: Any = None,
    policy: Any = None,
    *,
    ax: Axes | None = None,
    positions: ArrayLike | None = None,
) -> Axes:
    """States as circles and outcomes as arrows, labelled with their action, chance and reward.

    :param values: V, Q, a planner's result or an agent. Circles then show V, and chosen actions are thick
    :param policy: actions, probabilities or an agent; by default, the policy that `values` holds
    :param positions: each state's (x, y); by default, linked states lie close together
    """
    observed = ObservedMDP(env)
    mdp = observed.mdp
    edges = _edges(mdp)
    estimate = estimate_of(observed, values, policy)
    # Walls are terminal states that nothing enters.
    states = sorted({*np.ravel(list(edges)).tolist(), *mdp.start_states.tolist()})
    nodes = _positions(mdp, states, edges, positions)
    curves = [_curve(edges, nodes, *edge) for edge in edges]
    texts = ["\n".join(line for _, line in lines) for lines in edges.values()]
    boxes, em = place_labels(texts, curves, nodes[states], _RADIUS)
    outlines = [(nodes[states] + side * _RADIUS, boxes[:, :2] + side * boxes[:, 2:]) for side in (-1, 1)]
    corners = np.vstack([*curves, *outlines[0], *outlines[1]])
    low, high = corners.min(axis=0) - 0.05, corners.max(axis=0) + 0.05
    inches = (high - low) * min(9 / 72 / em, *(14, 11) / (high - low))
    ax = axes(ax, (max(inches[0], 6.0), inches[1] + 0.8))

    best = estimate.best() if estimate.choice is not None else np.zeros(mdp.legal.shape, bool)
    for ((s, _), lines), curve, (x, y, _, half_height) in zip(edges.items(), curves, boxes, strict=True):
        add_arrow(ax, curve, *((_BEST, 2.2) if any(best[s, a] for a, _ in lines) else (_OTHER, 0.9)))
        heights = np.linspace(y + half_height, y - half_height, 2 * len(lines) + 1)[1::2]
        for (a, line), height in zip(lines, heights, strict=True):
            style = {"color": _BEST, "weight": "bold"} if best[s, a] else {}
            ax.add_artist(Label(x, height, line, em, **style))
    _draw_nodes(ax, mdp, {s: nodes[s] for s in states}, estimate.V)
    _add_key(ax, mdp, bool(best.any()))
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
    ax.set_axis_off()
    return ax


def _edges(mdp: MDP) -> Edges:
    """For each pair of states, the actions that link them, each with its line of text."""
    _require_few(mdp.n_states, MAX_STATES, "states")
    edges: Edges = defaultdict(list)
    for s, a in np.argwhere(mdp.legal & ~mdp.terminal[:, None]).tolist():
        chances: dict[tuple[int, bool], dict[float, float]] = defaultdict(lambda: defaultdict(float))
        for p, target, reward, ends in mdp.outcomes(s, a):
            if p > 0:
                chances[target, ends and not mdp.terminal[target]][reward] += p
        action = shortened(name_of(mdp.action_names, a))
        for (target, ends), rewards in chances.items():
            edges[s, target] += [(a, action + text + " and ends" * ends) for text in _payments(rewards)]
    _require_few(sum(map(len, edges.values())), MAX_LABELS, "outcomes")
    return dict(edges)


def _payments(chances: dict[float, float]) -> list[str]:
    """The chance, unless it is certain, and the reward, unless it is 0. Many rewards become their mean."""
    mean = len(chances) > MAX_LISTED_REWARDS
    if mean:
        chances = {float(np.average(list(chances), weights=list(chances.values()))): sum(chances.values())}
    return [
        f" ({number(100 * p)}%)" * (p < 1 - 1e-9)
        + " mean" * mean
        + f" {signed(reward)}" * (mean or reward != 0)
        for reward, p in chances.items()
    ]


def _require_few(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise ValueError(
            f"A graph is readable up to {limit} {what}, not {count:,}: use state_values or value_map."
        )


def _positions(mdp: MDP, states: list[int], edges: Edges, given: ArrayLike | None) -> np.ndarray:
    """Scaled so that the closest two of `states` are 1 apart; NaN for the other states."""
    nodes = np.full((mdp.n_states, 2), np.nan)
    if given is None:
        nodes[states] = node_positions(np.array([[(s, t) in edges for t in states] for s in states]))
    elif np.shape(given) == nodes.shape:
        nodes[states] = np.asarray(given)[states]
    gaps = pdist(nodes[states])
    if not np.isfinite(nodes[states]).all() or not gaps.all():
        raise ValueError(f"positions must give each of the {mdp.n_states} states an (x, y) of its own.")
    return nodes / gaps.min() if gaps.size else nodes


def _curve(edges: Edges, nodes: np.ndarray, s: int, target: int) -> np.ndarray:
    if s == target:
        neighbours = [t for t in range(len(nodes)) if t != s and ((s, t) in edges or (t, s) in edges)]
        return loop(nodes[s], freest_direction(nodes[s], nodes[neighbours]), _RADIUS)
    others = np.delete(nodes, [s, target], axis=0)
    # The least bend that passes the opposite arrow and the other nodes.
    for bend in (0, 0.1, 0.18, 0.26, 0.34)[(target, s) in edges :]:
        curve = arc(nodes[s], nodes[target], bend, _RADIUS)
        if not (np.linalg.norm(curve[:, None] - others, axis=2) < 1.6 * _RADIUS).any():
            break
    return curve


def _draw_nodes(ax: Axes, mdp: MDP, nodes: dict[int, np.ndarray], V: np.ndarray) -> None:
    for s, (x, y) in nodes.items():
        fill = _START if mdp.initial[s] else "white"
        for radius in (_RADIUS, 0.9 * _RADIUS)[: 1 + int(mdp.terminal[s])]:
            ax.add_patch(Circle((x, y), radius, facecolor=fill, edgecolor="black", linewidth=0.9, zorder=2))
        lines = textwrap.wrap(shortened(name_of(mdp.state_names, s)), 10)
        if not np.isnan(V[s]) and not mdp.terminal[s]:
            lines.append(f"V={number(V[s])}")
        text = "\n".join(lines)
        ax.add_artist(
            Label(x, y, text, min(fitting([text], 1.65 * _RADIUS, 1.1 * _RADIUS), 0.09), va="center")
        )


def _add_key(ax: Axes, mdp: MDP, has_choice: bool) -> None:
    def ring(size: float, fill: str = "white") -> Line2D:
        return Line2D([], [], linestyle="", marker="o", markersize=size, color=fill, markeredgecolor="black")

    key: dict[str, Any] = {"start": ring(11, _START)}
    if mdp.terminal.any():
        key["terminal"] = (ring(11), ring(7))
    key["action (chance) reward"] = Line2D([], [], color=_OTHER, linewidth=0.9)
    if has_choice:
        key["chosen"] = Line2D([], [], color=_BEST, linewidth=2.2)
    ax.legend(
        list(key.values()),
        list(key),
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        ncols=len(key),
        frameon=False,
        fontsize="small",
    )
