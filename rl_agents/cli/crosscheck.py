"""`rlcourse crosscheck`."""

import dataclasses
import json
import math
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option


def crosscheck(
    env: Annotated[str, Argument(help="An Atari game such as Pong, or a Gymnasium id.")],
    steps: Annotated[
        int, Option(min=0, help="Steps of each head-to-head run; 0 for lockstep alone.")
    ] = 20_000,
    seeds: Annotated[int, Option(min=1, help="Runs of each side.")] = 3,
    updates: Annotated[int, Option(min=11, help="Updates to compare in lockstep.")] = 100,
    episodes: Annotated[int, Option(min=1, help="Episodes behind each final score.")] = 10,
    settings: Annotated[str, Option(help="DQN's keywords for both sides, as a JSON object.")] = "{}",
    native: Annotated[bool, Option("--native", help="Play on ALE's vector environment.")] = False,
    out: Annotated[Path, Option(help="Folder for the plot and the checkpoints; runs there go on.")] = Path(
        "crosscheck"
    ),
    as_json: Annotated[bool, Option("--json", help="Print JSON instead of tables.")] = False,
) -> None:
    """Compare our DQN with SB3's, update by update and over whole runs. Exits with 1 on a mismatch."""
    import gymnasium as gym
    from matplotlib.figure import Figure
    from rich.console import Console

    from rl_agents.experiments.crosscheck import Problem, head_to_head, lockstep

    console, status, report = Console(quiet=as_json, markup=False), Console(stderr=True, markup=False), {}
    try:
        problem = Problem(env, _parse(settings), native)
        with status.status("Comparing updates"):
            check = lockstep(problem, updates)
        console.print(_lockstep_table(check))
        report["lockstep"], failures = dataclasses.asdict(check), check.mismatches
        if steps and not failures:
            with status.status(f"Training {2 * seeds} runs of {steps:,} steps"):
                result = head_to_head(
                    problem,
                    steps,
                    out,
                    seeds=seeds,
                    episodes=episodes,
                    on_run=lambda run: status.print(f"{run.side}, seed {run.seed}: {run.final_score:.4g}"),
                )
            figure = Figure(figsize=(7, 4), layout="constrained")
            result.plot(figure.subplots())
            figure.savefig(out / "curves.png", dpi=150)
            console.print(_comparison_table(result), f"The learning curves are in {out / 'curves.png'}.")
            report["head_to_head"], failures = result.summary(), ["final score"] * result.is_worse
    except (ValueError, TypeError, MemoryError, OSError, ImportError, gym.error.Error) as error:
        raise typer.BadParameter(str(error)) from error
    if as_json:
        # A margin is NaN with one seed, which JSON cannot say.
        print(
            json.dumps(
                json.loads(json.dumps(report | {"mismatches": failures}), parse_constant=lambda _: None)
            )
        )
    console.print(f"Mismatch in: {', '.join(failures)}." if failures else "No mismatch.")
    raise typer.Exit(1 if failures else 0)


def _parse(text: str) -> dict[str, Any]:
    try:
        return {**json.loads(text)}
    except (ValueError, TypeError):
        raise ValueError(f'--settings takes a JSON object such as {{"gamma": 0.9}}, not {text}') from None


def _lockstep_table(check: Any) -> Any:
    from rich.table import Table

    title = f"Lockstep: {check.n_updates} updates, {check.n_syncs} target syncs"
    table = Table("", "largest difference", "worst share", "median share", "", title=title)
    for row in check.differences:
        figures = (f"{figure:.1e}" for figure in (row.largest, row.worst_share, row.median_share))
        table.add_row(row.quantity, *figures, "ok" if row.matches else "MISMATCH")
    return table


def _comparison_table(result: Any) -> Any:
    from rich.table import Table

    def interval(mean: float, margin: float) -> str:
        return f"{mean:.4g}" if math.isnan(margin) else f"{mean:.4g} ± {margin:.3g}"

    table = Table("", "final score", "steps/s", "first call", "peak memory", title="Head to head")
    table.caption = f"Difference in score: {interval(*result.score_difference)}"
    for side, row in result.summary().items():
        speed = f"{row['steps_per_second']:,.0f}", f"{row['first_call_seconds']:.1f} s"
        table.add_row(
            side, interval(row["final_score"], row["margin"]), *speed, f"{row['peak_gigabytes']:.2f} GB"
        )
    return table
