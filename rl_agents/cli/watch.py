"""`rlcourse watch`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rl_agents.cli.imports import importing
from rl_agents.cli.options import (
    ENV_HELP,
    AsJson,
    EnvOptions,
    Overwrite,
    Stochastic,
    count_option,
    number_option,
    read_env_options,
)
from rl_agents.cli.output import note, print_json, print_table


def watch(
    model: Annotated[
        Path | None, Argument(help="A model's file. Without one, the optimal policy plays.")
    ] = None,
    env: Annotated[str | None, Option(help=f"{ENV_HELP} A file from `train` knows its own.")] = None,
    gif: Annotated[Path | None, Option(help="Write this file instead of opening a window.")] = None,
    episodes: Annotated[int, count_option("How many to play.")] = 1,
    max_steps: Annotated[int | None, count_option("Where to stop: 1,000, or 10,000 in a game.")] = None,
    fps: Annotated[float | None, Option(help="Frames a second; by default, the environment's.")] = None,
    stochastic: Stochastic = False,
    gamma: Annotated[float | None, number_option("The optimal policy's discount; 0.99 by default.")] = None,
    seed: Annotated[int, Option(help="For the episodes.")] = 0,
    env_option: EnvOptions = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Show a model at play, in a window or as a GIF."""
    with importing():
        from rl_agents.trained import watching

    played = watching.watch(
        model,
        env,
        gif=gif,
        episodes=episodes,
        max_steps=max_steps,
        fps=fps,
        deterministic=False if stochastic else None,
        gamma=gamma,
        seed=seed,
        env_options=read_env_options(env_option),
        overwrite=overwrite,
    )
    if as_json:
        print_json(played)
    elif played:
        print_table(
            [
                {"episode": number, "return": episode["return"], "length": episode["length"]}
                | {"": None if episode["finished"] else "cut short"}
                for number, episode in enumerate(played, start=1)
            ]
        )
    if gif:
        note(f"Wrote {gif}")
