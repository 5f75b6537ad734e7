"""Values state by state, for chains, walks and any MDP without a shape of its own."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from rl_agents.grading.observed import ObservedMDP
from rl_agents.plots.estimates import estimate_of, values_by_row
from rl_agents.plots.style import (
    COLOUR_MAP,
    COLOURS,
    Limits,
    add_colour_bar,
    add_legend,
    axes,
    colour_scale,
    literal,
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
    """V for each state that is not terminal, as bars or, for many states, a line.

    :param values: V, Q, a planner's result, a step of its history, or an agent
    :param exact: the same, to be marked for comparison
    :param limits: the range of the value axis
    """
    observed = ObservedMDP(env)
    states = np.flatnonzero(~observed.mdp.terminal)
    V = estimate_of(observed, values).V[states]
    truth = None if exact is None else estimate_of(observed, exact).V[states]
    ax, few = axes(ax), len(states) <= MAX_BARS
    x, finite = np.arange(len(states)) if few else states, np.where(np.isfinite(V), V, np.nan)
    if few:
        drawn: list[Any] = [ax.bar(x, finite, color=COLOURS[0], label="estimate")]
        _name_states(ax, observed.mdp, states)
    else:
        drawn = ax.plot(x, finite, color=COLOURS[0], label="estimate")
    if truth is not None:
        drawn += ax.plot(x, truth, "o" if few else "--", color="black", markersize=4, label="exact")
        if legend:
            add_legend(ax, drawn)
    if limits is not None:
        low, high = limits
        ax.set_ylim(low - 0.05 * (high - low) * bool(low), high + 0.05 * (high - low))
    ax.set(xlabel="state", ylabel="value")
    return ax


def value_propagation(
    env: Any,
    history: Any,
    *,
    ax: Axes | None = None,
    limits: Limits | None = None,
    colour_bar: bool = True,
    ylabel: str = "episodes",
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
    ax.set(xlabel="state", ylabel=ylabel)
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
