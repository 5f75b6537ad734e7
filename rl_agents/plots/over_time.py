"""The picture that suits an environment, and animations of it as a planner sweeps or an agent learns."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from rl_agents.grading.observed import ObservedMDP
from rl_agents.planning import Evaluation
from rl_agents.plots import football
from rl_agents.plots.animation import Animation, check_frame_count
from rl_agents.plots.board import Board, is_grid
from rl_agents.plots.estimates import Estimate, estimate_of
from rl_agents.plots.grids import value_map
from rl_agents.plots.maps import heat_map
from rl_agents.plots.places import fills_a_plane
from rl_agents.plots.states import state_values
from rl_agents.plots.style import Limits, axes, span

Draw = Callable[..., object]

_FEW_STATES = 12


def picture(env: Any, values: Any, *, ax: Axes | None = None, limits: Limits | None = None) -> Axes:
    """`value_map` for a grid, `football_field` for Football's Q, `heat_map` for two coordinates, or `state_values`."""
    if is_grid(env):
        return value_map(env, values, ax=ax, limits=limits)
    estimate = estimate_of(observed := ObservedMDP(env), values)
    if football.is_football(observed.mdp) and estimate.Q is not None:
        return football.football_field(env, estimate, ax=ax)
    draw: Any = heat_map if fills_a_plane(observed.mdp) else state_values
    return draw(env, estimate, ax=ax, limits=limits)


def picture_with_policy(env: Any, values: Any) -> Axes:
    """`picture`, but a small MDP without a shape of its own as a graph, since bars show no actions."""
    mdp = ObservedMDP(env).mdp
    if not (is_grid(env) or football.is_football(mdp)) and mdp.n_states <= _FEW_STATES:
        from rl_agents.plots.graph import state_graph  # late: it loads networkx

        with contextlib.suppress(ValueError):  # too many outcomes
            return state_graph(env, values)
    return picture(env, values)


def animate_sweeps(
    env: Any, result: Evaluation, *, frames: int = 30, ax: Axes | None = None, draw: Draw | None = None
) -> Animation:
    """Step through a result that a planner made with `history=True`.

    :param frames: the most frames to show; a longer history is thinned, the later sweeps most
    :param draw: a function `draw(env, values, ax=)`; by default `picture`, on one scale for all frames
    """
    history = getattr(result, "history", None)
    if not history:
        raise ValueError("This result has no history: pass history=True to the planner.")
    check_frame_count(frames)
    observed = ObservedMDP(env)
    estimates = {k: estimate_of(observed, history[k]) for k in spread(len(history) - 1, frames)}
    return _animate(env, estimates, "iteration {:,}", ax, draw)


def animate_learning(
    agent: Any,
    total_timesteps: int,
    *,
    frames: int = 20,
    ax: Axes | None = None,
    draw: Draw | None = None,
    **learn_options: Any,
) -> Animation:
    """Train `agent`, ours or SB3's, just as `agent.learn` would, and step through what it knew on the way.

    Frames are closer together early on, when values change most. `draw` is as for `animate_sweeps`.
    """
    from rl_agents.plots.snapshots import Snapshots  # late: it loads torch

    check_frame_count(frames)
    if (env := agent.get_env()) is None:
        raise ValueError("The agent has no environment to learn on: call set_env first.")
    snapshots = Snapshots(ObservedMDP(env), spread(-(-int(total_timesteps) // agent.n_envs), frames))
    others = learn_options.pop("callback", None) or []
    agent.learn(
        total_timesteps, [snapshots, *(others if isinstance(others, list) else [others])], **learn_options
    )
    return _animate(env, snapshots.estimates, "{:,} steps", ax, draw)


def spread(last: int, count: int) -> list[int]:
    """At most `count` whole numbers that end at `last`, from 0 and with growing gaps."""
    if count > last:
        return list(range(last + 1))
    if count == 1:
        return [last]
    steps = np.arange(count)
    return (steps + np.round((last - count + 1) * (steps / (count - 1)) ** 3)).astype(int).tolist()


def _animate(
    env: Any, estimates: dict[int, Estimate], label: str, ax: Axes | None, draw: Draw | None
) -> Animation:
    shown = np.flatnonzero(Board.of(env).is_open if is_grid(env) else ~ObservedMDP(env).mdp.terminal)
    limits = span(np.array([estimate.V[shown] for estimate in estimates.values()]))
    width, height = Board.of(env).figure_size(1.1) if is_grid(env) else football.FIGURE_SIZE
    ax = axes(ax, (width, height + 0.35))

    def show(key: int) -> None:
        if draw is None:
            picture(env, estimates[key], ax=ax, limits=limits)
        else:
            draw(env, estimates[key], ax=ax)

    return Animation(show, estimates, ax=ax, label=label)
