"""`rlcourse compare`."""

import contextlib
import hashlib
import sys
import warnings
from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from rl_agents.cli import options
from rl_agents.cli.imports import importing
from rl_agents.cli.options import ENV_HELP, AsJson, EnvOptions, NoShipped, Overwrite, Stochastic, count_option
from rl_agents.cli.output import note, print_json, print_table, say

_SHOWN_ERRORS = _SHOWN_SEEDS = 10


def compare(
    ctx: typer.Context,
    agents: Annotated[list[str], Argument(help='Such as SARSA, PPO, SB3-DQN or "QLearning(lam=0.9)".')],
    env: Annotated[str, Argument(help=ENV_HELP)],
    steps: Annotated[int | None, count_option("Each run's length; by default, the shipped one.")] = None,
    episodes: Annotated[int | None, count_option("Each run's length in episodes.")] = None,
    seeds: Annotated[int, count_option("Runs of each agent and combination.")] = 10,
    out: Annotated[
        Path | None,
        Option("--out", "--output", "-o", help="The folder; by default, one for each experiment."),
    ] = None,
    overwrite: Overwrite = False,
    jobs: Annotated[int, Option("--jobs", "-j", help="Processes; -1 is one for each core.")] = -1,
    cluster: Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler to run on.")] = None,
    regret: Annotated[bool, Option("--regret", help="Plot the exact regret, not the returns.")] = False,
    curve: Annotated[
        list[str] | None,
        Option(help="What to record in place of returns, such as rms_error. The first is plotted."),
    ] = None,
    at: Annotated[
        list[int] | None,
        count_option("A step or episode at which curves have a point. Repeat it.", from_zero=True),
    ] = None,
    no_final_score: Annotated[
        bool, Option("--no-final-score", help="Skip each run's grade and final return.")
    ] = False,
    checkpoint_minutes: Annotated[float, Option(help="How often a long run is saved.")] = 10,
    ymin: Annotated[float | None, Option(help="Where the plot's vertical axis starts.")] = None,
    stochastic: Stochastic = False,
    eval_episodes: Annotated[int, count_option("Episodes behind a final return, if there is no table.")] = 10,
    env_option: EnvOptions = None,
    no_shipped: NoShipped = False,
    as_json: AsJson = False,
) -> None:
    """Run agents x settings x seeds, into tables and a plot.

    Each setting is an option too, and commas vary it: --learning-rate 0.5 --lam 0,0.5,0.9.
    The same command goes on where it was stopped. If a run fails, the exit status is 1.
    """
    with importing():
        from rl_agents.experiments import comparison
        from rl_agents.naming.environments import EnvMaker
        from rl_agents.naming.notation import read_values

    maker, texts = (
        EnvMaker(env, options.read_env_options(env_option)),
        options.setting_texts(ctx, comparison.compare),
    )
    values = {name: [value for text in texts[name] for value in read_values(text)] for name in texts}
    asked = [sorted(agents), sorted(texts.items()), maker.name, sorted(env_option or ()), steps, episodes]
    asked += [regret, stochastic, eval_episodes, no_shipped, *(curve or ())]
    asked += [*(at or ()), *["no final score"] * no_final_score]
    out = out or Path(f"compare-{maker.short_name}-{hashlib.sha256(ascii(asked).encode()).hexdigest()[:6]}")
    with (
        options.suggesting_options(ctx),
        contextlib.redirect_stdout(sys.stderr),
        warnings.catch_warnings(action="ignore", category=comparison.FailedRunsWarning),
    ):
        results = comparison.compare(
            agents,
            maker,
            steps,
            episodes=episodes,
            seeds=seeds,
            vary={name: given for name, given in values.items() if len(given) != 1},
            shipped=not no_shipped,
            curve=["regret"] * regret + (curve or []) or "return",
            at=at or None,
            final_score=not no_final_score,
            checkpoint_minutes=checkpoint_minutes,
            deterministic=False if stochastic else None,
            eval_episodes=eval_episodes,
            n_jobs=jobs,
            cluster=cluster,
            out=out,
            overwrite=overwrite,
            ymin=ymin,
            **{name: given[0] for name, given in values.items() if len(given) == 1},
        )
    if as_json:
        print_json({"env": results.env, "out": str(out), "summary": results.summary(), "runs": results.runs})
    else:
        say(f"{results.env}, {results.x[-1]:,} {results.x_name}s: means over the seeds, with 95% intervals")
        print()
        print_table(results.table())
        print()
    _report_failures(results.failures)
    if noted := [run for run in results.runs if run["note"]]:
        note(f"{len(noted):,} of the runs have a note in runs.csv. {noted[0]['label']}: {noted[0]['note']}")
    reused = f" It already held {results.reused:,} of the runs." if results.reused else ""
    note(f"The tables and the plot are in {out}.{reused}")
    raise typer.Exit(1 if results.failures else 0)


def _report_failures(failures: list[dict[str, Any]]) -> None:
    seeds = defaultdict(list)
    for run in failures:
        seeds[run["label"], run["error"]].append(str(run["seed"]))
    for (label, error), which in list(seeds.items())[:_SHOWN_ERRORS]:
        shown = ", ".join(which[:_SHOWN_SEEDS] + ["..."] * (len(which) > _SHOWN_SEEDS))
        note(f"{label} failed with seed{'s' * (len(which) > 1)} {shown}. {error}")
    if len(seeds) > _SHOWN_ERRORS:
        note("runs.csv has the other errors.")
