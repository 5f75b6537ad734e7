"""`rlcourse solve`."""

import itertools
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from rl_agents.cli.imports import importing
from rl_agents.cli.options import (
    ENV_HELP,
    AsJson,
    EnvOptions,
    Overwrite,
    count_option,
    number_option,
    read_env_options,
)
from rl_agents.cli.output import note, print_json, print_table, say
from rl_agents.writing import claimed, save_figure

_SHOWN_STATES, _SHOWN_ACTIONS, _SHOWN_SIDE = 120, 6, 16
_ARROWS = "↑→↓←"


def solve(
    env: Annotated[str, Argument(help=ENV_HELP)],
    gamma: Annotated[float | None, number_option("The discount factor: 0.99, or 1 with a horizon.")] = None,
    horizon: Annotated[int | None, count_option("Solve for this many steps left.")] = None,
    tol: Annotated[float, Option(help="The largest error allowed in any value.")] = 1e-6,
    env_option: EnvOptions = None,
    csv: Annotated[Path | None, Option(help="Write every state's row to this file.")] = None,
    plot: Annotated[Path | None, Option(help="Draw the values into this PNG, PDF or SVG file.")] = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Find the optimal values and actions, with an error bound."""
    with importing():
        from rl_agents import make_env, planning
        from rl_agents.cli.solution_table import write_solution

    gamma = (1.0 if horizon else 0.99) if gamma is None else gamma
    with claimed(csv, overwrite), claimed(plot, overwrite):
        problem = make_env(env, **read_env_options(env_option))
        solution = planning.solve(problem, gamma, tol=tol, horizon=horizon)
        if plot:
            import matplotlib

            from rl_agents.plots.over_time import picture_with_policy

            matplotlib.use("agg")
            save_figure(picture_with_policy(problem, solution).figure, plot)
        if csv:
            write_solution(csv, solution)
    name = problem.spec.id if problem.spec else env
    if as_json:
        fields = "gamma horizon start_value error_bound iterations V Q policy optimal_actions".split()  # noqa: SIM905
        names = {
            key: list(getattr(solution.mdp, key) or ()) or None for key in ("state_names", "action_names")
        }
        print_json({"env": name} | {field: getattr(solution, field) for field in fields} | names)
    else:
        _show(name, solution, getattr(problem.unwrapped, "grid", None))
    for path in filter(None, (csv, plot)):
        note(f"Wrote {path}")


def _show(name: str, solution: Any, grid: Any) -> None:
    from rl_agents.cli.solution_table import solution_columns
    from rl_agents.planning.results import terminal_note

    mdp, steps_left = solution.mdp, f", {solution.horizon:,} steps left" if solution.horizon else ""
    say(f"{name} at gamma {solution.gamma:g}{steps_left}")
    say(
        f"Start value {solution.start_value + 0.0:.6g}; no value is off by more than {solution.error_bound:.2g}."
    )
    print()
    if grid is not None and max(grid.shape) <= _SHOWN_SIDE:
        print(_as_map(solution, grid))
        return
    first = int(mdp.terminal.argmin())  # Blackjack opens with 90 states in which nobody acts
    part = slice(0, None) if mdp.n_states <= _SHOWN_STATES else slice(first, first + 20)
    columns = solution_columns(solution, part)
    states, V, best, *Q = columns.values()
    best = [text or terminal_note(mdp, state) for state, text in enumerate(best, part.start)]
    shown = {"state": map(str, states), "value": V, "best actions": best}
    shown |= dict(zip(list(columns)[3:], Q, strict=True)) if len(Q) <= _SHOWN_ACTIONS else {}
    rows = [dict(zip(shown, row, strict=True)) for row in zip(*shown.values(), strict=True)]
    print_table(rows)
    if len(rows) < mdp.n_states:
        say(f"... and {mdp.n_states - len(rows):,} more states: --csv and --json give them all.")


def _as_map(solution: Any, grid: Any) -> str:
    """Each cell's value and its best moves."""
    cells = [
        f"{value + 0.0:.4g} {''.join(itertools.compress(_ARROWS, is_best))}"
        for value, is_best in zip(solution.V, solution.optimal_actions, strict=True)
    ][: grid.walls.size]  # an end may follow them
    for word, where in ("wall", grid.walls), ("exit", grid.exits), ("cliff", grid.cliffs):
        for state in where.ravel().nonzero()[0]:
            reward = grid.rewards.flat[state] if word == "exit" else 0
            cells[state] = f"{word} {reward:+g}" if reward else word
    width, n_columns = max(map(len, cells)), grid.shape[1]
    rows = (cells[start : start + n_columns] for start in range(0, len(cells), n_columns))
    return "\n".join("  ".join(cell.rjust(width) for cell in row) for row in rows)
