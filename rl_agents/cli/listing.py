"""`rlcourse list`."""

from typing import Annotated

from typer import Argument

from rl_agents.cli.options import AsJson
from rl_agents.cli.output import print_json, print_table


def listing(
    topic: Annotated[
        str | None, Argument(help="environments, agents, shipped, or an agent's name for its settings.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the environments, the agents and their settings."""
    from rl_agents.experiments import catalog
    from rl_agents.experiments.names import UnknownNameError

    topics = {
        "environments": catalog.list_environments,
        "agents": catalog.list_agents,
        "shipped": catalog.list_shipped,
    }
    if topic is None:
        tables = {name: topics[name]() for name in ("environments", "agents")}
    elif (name := {"envs": "environments"}.get(topic.lower(), topic.lower())) in topics:
        tables = {name: topics[name]()}
    else:
        try:
            tables = {"settings": catalog.list_settings(topic)}
        except UnknownNameError as error:
            raise UnknownNameError("topic or agent", topic, [*topics, *error.choices]) from None
    if as_json:
        print_json(tables)
        return
    for index, rows in enumerate(tables.values()):
        print(end="\n" * (index > 0))
        print_table([{name.replace("_", " "): cell for name, cell in row.items()} for row in rows])
