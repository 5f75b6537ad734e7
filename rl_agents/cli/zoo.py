"""`rlcourse zoo`."""

import typer

from rl_agents.cli.imports import importing

_PASS_ON = {"allow_extra_args": True, "ignore_unknown_options": True}

zoo = typer.Typer(no_args_is_help=True, help="Run RL Baselines3 Zoo with our agents and environments.")


@zoo.command(context_settings=_PASS_ON)
def train(ctx: typer.Context) -> None:
    """The Zoo's train, as in: --algo qlearning --env Cliff [--optimize --n-trials 50].

    All options are the Zoo's own, and -h lists them.
    """
    with importing():
        from rl_agents.experiments import zoo

    zoo.train(ctx.args)


@zoo.command(context_settings=_PASS_ON)
def enjoy(ctx: typer.Context) -> None:
    """The Zoo's enjoy, as in: --algo qlearning --env Cliff [--no-render].

    All options are the Zoo's own, and -h lists them. The Zoo runs code from the folder that it reads,
    so give other people's files to `rlcourse evaluate` or `rlcourse watch` instead.
    """
    with importing():
        from rl_agents.experiments import zoo

    zoo.enjoy(ctx.args)
