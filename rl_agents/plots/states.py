"""Values state by state, for chains, walks and any MDP without a shape of its own."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from rl_agents.grading.observed import ObservedMDP
from rl_agents.planning import History
from rl_agents.plots.estimates import estimate_of, values_by_row
from rl_agents.plots.places import states_as_points
from rl_agents.plots.style import (
    COLOUR_MAP,
    COLOURS,
    Limits,
    add_colour_bar,
    add_legend,
    axes,
    colour_scale,
    literal,
    number,
    shortened,
)
from rl_envs import MDP

MAX_BARS = 30


def state_values(
    env: Any,
    values: Any,
    exact: Any = None,
    *,
    ax: Axes | None = None,
    limits: Limits | None = None,
    legend: bool = True,
) -> Axes:
    """V for each state that is not terminal, as bars or, for many states, as lines along a coordinate.

    :param values: V, Q, a planner's result, a step of its history, or an agent
    :param exact: the same, to be marked for comparison
    :param limits: the range of the value axis
    """
    observed = ObservedMDP(env)
    mdp, V = observed.mdp, estimate_of(observed, values).V
    truth = None if exact is None else estimate_of(observed, exact).V
    states, xlabel = np.flatnonzero(~mdp.terminal), "state"
    infinite, V = np.where(np.isinf(V), V, 0)[states], np.where(np.isfinite(V), V, np.nan)
    ax, few = axes(ax), len(states) <= MAX_BARS
    if few:
        x = np.arange(len(states))
        drawn: list[Any] = [ax.bar(x, V[states], color=COLOURS[0], label="estimate")]
        for place in np.flatnonzero(infinite):  # a missing bar would read as 0
            ax.annotate(number(infinite[place]), (place, 0), ha="center", va="bottom")
        ax.update_datalim([(x.min(initial=0) - 0.4, 0), (x.max(initial=0) + 0.4, 0)])
        _name_states(ax, mdp, states)
        if truth is not None:
            drawn += ax.plot(x, truth[states], "o", color="black", markersize=4, label="exact")
    else:
        xlabel, places, lines = _lines(mdp)
        drawn = []
        for (name, line), colour in zip(lines.items(), COLOURS, strict=False):
            dots = "." if (line < 0).any() else ""  # a piece may be one state long
            drawn += ax.plot(*_along(line, places, V), color=colour, marker=dots, markersize=2, label=name)
        if truth is not None:
            every = np.concatenate([np.append(line, -1) for line in lines.values()])[:-1]
            drawn += ax.plot(*_along(every, places, truth), "--", color="black", label="exact")
    if legend and len(drawn) > 1:
        add_legend(ax, drawn)
    if limits is not None:
        low, high = limits
        ax.set_ylim(low - 0.05 * (high - low) * bool(low), high + 0.05 * (high - low))
    ax.set(xlabel=xlabel, ylabel="value")
    return ax


def _lines(mdp: MDP) -> tuple[str, np.ndarray, dict[str, np.ndarray]]:
    """The axis's label, each state's place along it, and the states of each line, with -1 where it breaks.

    The axis is the coordinate with the most values, and the others stay the same along a line.
    """
    if (states := states_as_points(mdp)) is None:
        return "state", np.arange(mdp.n_states), {"estimate": np.flatnonzero(~mdp.terminal)}
    points = mdp.coordinates
    along, *others = sorted(points, key=lambda name: -len(np.unique(points[name][states])))
    states = states[np.lexsort([points[name][states] for name in (along, *others)])]
    starts = np.flatnonzero(sum(np.diff(points[name][states]) != 0 for name in others)) + 1
    label = literal(along)
    if 0 < len(starts) < len(COLOURS) - 1:
        lines = np.split(states, starts)
        names = (", ".join(f"{name} {points[name][line[0]]:.12g}" for name in others) for line in lines)
        return label, points[along], dict(zip(map(literal, names), lines, strict=True))
    if len(starts):
        label += literal(f" (a line for each {', '.join(others)})")
    return label, points[along], {"estimate": np.insert(states, starts, -1)}


def _along(line: np.ndarray, *numbers: np.ndarray) -> list[np.ndarray]:
    return [np.where(line < 0, np.nan, values[line]) for values in numbers]


def value_propagation(
    env: Any,
    history: Any,
    *,
    ax: Axes | None = None,
    limits: Limits | None = None,
    colour_bar: bool = True,
    ylabel: str | None = None,
) -> Axes:
    """A heat map whose row `k` is `history[k]`, the values after `k` episodes or sweeps."""
    observed = ObservedMDP(env)
    states = np.flatnonzero(~observed.mdp.terminal)
    rows = values_by_row(observed, history)[:, states]
    if not rows.size:
        raise ValueError("The history is empty.")
    ax, scale = axes(ax), colour_scale(rows, limits)
    ax.imshow(rows, COLOUR_MAP, scale, aspect="auto", interpolation="nearest", interpolation_stage="data")
    ax.yaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    _name_states(ax, observed.mdp, states)
    ax.set(xlabel="state", ylabel=ylabel or ("iterations" if isinstance(history, History) else "episodes"))
    if colour_bar:
        add_colour_bar(ax, scale, "value", rows)
    return ax


def _name_states(ax: Axes, mdp: MDP, states: np.ndarray) -> None:
    """Label positions 0, 1, … with the names of `states`, or with the numbers of some of them."""
    if mdp.state_names is None or len(states) > MAX_BARS:
        # Bars are counted off from a tick, so they get more of them than the columns of a wide map.
        spacing = MaxNLocator(10 if len(states) <= MAX_BARS else 8, integer=True, steps=[1, 2, 5, 10])
        step = int(np.diff(spacing.tick_values(0, max(len(states) - 1, 1)))[0])
        ticks = np.arange(0, len(states), step)
        ax.set_xticks(ticks, states[ticks].astype(str))
        return
    names = [shortened(mdp.state_names[s]) for s in states]
    crowded = max(map(len, names), default=0) * len(names) > 30
    ax.set_xticks(range(len(names)), map(literal, names), rotation=90 * crowded)
