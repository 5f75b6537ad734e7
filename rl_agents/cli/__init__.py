"""The `rlcourse` command. Each subcommand is a thin layer over a public function, which it imports late."""

import typer

from rl_agents.cli.crosscheck import crosscheck
from rl_agents.cli.demo import demo

app = typer.Typer(no_args_is_help=True, add_completion=False)
app.command()(demo)
app.command()(crosscheck)


@app.callback()
def main() -> None:
    """Finite MDPs, exact planners and fast Stable-Baselines3 agents."""
