"""`rlcourse crosscheck`."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from rl_agents.cli.imports import importing
from rl_agents.cli.options import ENV_HELP, AsJson, count_option, setting_texts
from rl_agents.cli.output import note, print_json, print_table, say
from rl_agents.writing import known, save_figure, with_margin


def crosscheck(
    ctx: typer.Context,
    env: Annotated[str, Argument(help=f"An Atari game such as Pong. Or: {ENV_HELP}")],
    agent: Annotated[str, Option(help="DQN or PPO.")] = "DQN",
    steps: Annotated[int | None, count_option("Of each head-to-head run: 20,000, or as shipped.")] = None,
    seeds: Annotated[int, Option(min=1, help="Runs of each side.")] = 3,
    episodes: Annotated[int, Option(min=1, help="Episodes behind each final score.")] = 10,
    updates: Annotated[int, Option(min=11, help="Updates to compare in lockstep.")] = 100,
    lockstep_only: Annotated[bool, Option("--lockstep-only", help="Skip the head-to-head runs.")] = False,
    native: Annotated[bool, Option("--native", help="Play on ALE's vector environment.")] = False,
    shipped: Annotated[bool, Option("--shipped", help="Use the settings of `train`, not the Zoo's.")] = False,
    out: Annotated[
        Path | None,
        Option("--out", "--output", help="Folder for the plot and checkpoints; runs there go on."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Compare our DQN or PPO with SB3's, update by update and over whole runs. Exits with 1 on a mismatch.

    Any other option, such as --n-steps 3, is a setting of both.
    """
    with importing():
        from matplotlib.figure import Figure

        from rl_agents.experiments.crosscheck import Setup, head_to_head, lockstep
        from rl_agents.naming.notation import read_value

    changes = {name: read_value(texts[-1]) for name, texts in setting_texts(ctx, Setup).items()}
    setup = Setup(env, changes, native, shipped, agent)
    steps = setup.usual_steps if steps is None else steps
    check = lockstep(setup, updates)
    report: dict[str, Any] = {"lockstep": dataclasses.asdict(check), "mismatches": check.mismatches}
    if not as_json:
        _print_lockstep(check)
    if not (lockstep_only or check.mismatches):
        out = out or Path("crosscheck", setup.maker.short_name + "-PPO" * (setup.agent == "PPO"))
        note(f"Training {2 * seeds} runs of {steps:,} steps. The learning curves go to {out / 'curves.png'}.")
        result = head_to_head(setup, steps, out, seeds=seeds, episodes=episodes, on_run=_note_run)
        figure = Figure(figsize=(7, 7.5), layout="constrained")
        for ax, unit in zip(figure.subplots(2), ("steps", "minutes"), strict=True):
            result.plot(ax, unit)
        save_figure(figure, out / "curves.png")
        report |= {"head_to_head": result.summary(), "mismatches": ["final score"] * result.is_worse}
        if not as_json:
            _print_comparison(result)
    if as_json:
        print_json(report)
    else:
        say(f"Mismatch in: {', '.join(report['mismatches'])}." if report["mismatches"] else "No mismatch.")
    raise typer.Exit(1 if report["mismatches"] else 0)


def _note_run(run: Any) -> None:
    note(f"{run.side}, seed {run.seed}: {run.final_score:.4g}")


def _print_lockstep(check: Any) -> None:
    rows = [
        {
            "quantity": row.quantity,
            "largest difference": f"{row.largest:.1e}",
            "worst share": f"{row.worst_share:.1e}",
            "median share": f"{row.median_share:.1e}",
            "verdict": "ok" if row.matches else "MISMATCH",
        }
        for row in check.differences
    ]
    print_table(
        rows, f"Lockstep: {check.n_updates} updates" + f", {check.n_syncs} target syncs" * bool(check.n_syncs)
    )


def _print_comparison(result: Any) -> None:
    def interval(mean: float, margin: float) -> str | None:
        return with_margin(mean, known(margin))

    rows = [
        {
            "side": side,
            "final score": interval(row["final_score"], row["margin"]),
            "steps/s": round(row["steps_per_second"]),
            "first call, s": round(row["first_call_seconds"], 1),
            "peak memory, GB": round(row["peak_gigabytes"], 2),
        }
        for side, row in result.summary().items()
    ]
    print_table(rows, f"Head to head: our score minus SB3's is {interval(*result.score_difference)}")
