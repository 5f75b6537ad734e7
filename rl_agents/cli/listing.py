"""`rlcourse list`."""

from typing import Annotated

from typer import Argument

from rl_agents.cli.imports import importing
from rl_agents.cli.options import AsJson
from rl_agents.cli.output import print_json, print_table


def listing(
    topic: Annotated[
        str | None, Argument(help="environments, agents, shipped, or an agent's name for its settings.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the environments, the agents and their settings."""
    with importing():  # of torch, for all but the environments
        from rl_agents.experiments import catalog

        tables = catalog.tables_about(topic)
    if as_json:
        print_json(tables)
        return
    for index, rows in enumerate(tables.values()):
        print(end="\n" * (index > 0))
        print_table([{name.replace("_", " "): cell for name, cell in row.items()} for row in rows])
