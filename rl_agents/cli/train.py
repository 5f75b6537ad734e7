"""`rlcourse train`."""

import contextlib
import dataclasses
import sys
import time
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from rl_agents.cli import options
from rl_agents.cli.evaluate import score_cells
from rl_agents.cli.imports import importing
from rl_agents.cli.options import ENV_HELP, AsJson, EnvOptions, NoShipped, Overwrite, count_option
from rl_agents.cli.output import print_json, print_table, say


def train(
    ctx: typer.Context,
    agent: Annotated[str, Argument(help="One of our agents, such as QLearning, or module:Class.")],
    env: Annotated[str, Argument(help=ENV_HELP)],
    steps: Annotated[int | None, count_option("The run's whole length; by default, the shipped one.")] = None,
    episodes: Annotated[int | None, count_option("The run's whole length in episodes.")] = None,
    seed: Annotated[int | None, Option(help="0 by default.")] = None,
    out: Annotated[
        Path | None, Option("--out", "--output", "-o", help="The model's file; AGENT-ENV.zip by default.")
    ] = None,
    checkpoint_every: Annotated[int | None, count_option("Keep a copy after each this many steps.")] = None,
    resume: Annotated[bool, Option("--resume", help="Go on from the model's file, if it is there.")] = False,
    overwrite: Overwrite = False,
    env_option: EnvOptions = None,
    no_shipped: NoShipped = False,
    eval_episodes: Annotated[int, count_option("Episodes behind the score, if there is no table.")] = 10,
    as_json: AsJson = False,
) -> None:
    """Train an agent, save it and score it.

    Each of the agent's settings is an option too, as in --gamma 0.9 --epsilon "Linear(1, 0.05)".
    `rlcourse list AGENT` shows them.
    """
    with importing():
        from rl_agents.experiments import training
        from rl_agents.experiments.budget import episodes_of
        from rl_agents.naming.agents import find_agent
        from rl_agents.naming.environments import EnvMaker
        from rl_agents.naming.notation import read_value
        from rl_agents.trained.loading import learned_natively
        from rl_agents.trained.scoring import Scorer

    name = find_agent(agent).__name__
    maker = EnvMaker(env, options.read_env_options(env_option))
    settings = {
        key: read_value(texts[-1]) for key, texts in options.setting_texts(ctx, training.train).items()
    }
    file = training.RunFiles(out or f"{name}-{maker.short_name}").model
    started = time.perf_counter()
    # With --verbose, the agent prints.
    with options.suggesting_options(ctx), contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout):
        model = training.train(
            agent,
            maker,
            steps,
            episodes=episodes,
            seed=seed,
            shipped=not no_shipped,
            out=file,
            checkpoint_every=checkpoint_every,
            resume=resume,
            overwrite=overwrite,
            **settings,
        )
    seconds = time.perf_counter() - started
    try:
        maker = maker.native_if(lambda: learned_natively(model))
        score = dataclasses.asdict(Scorer(maker, eval_episodes).score(model))
    except BaseException as error:
        error.add_note(f"Only the scoring failed: {file} holds the trained model.")
        raise
    counts = {"steps": model.num_timesteps, "episodes": episodes_of(model)}
    used = {"gamma": str(model.gamma)} | model.origin["settings"] | {"seed": str(model.seed)}
    if as_json:
        where = {"agent": name, "env": maker.name, "file": str(file)}
        print_json(where | counts | {"seconds": seconds, "settings": used} | score)
        return
    say(f"{name} on {maker.name} with {', '.join(f'{key}={text}' for key, text in used.items())}")
    print()
    print_table([counts | score_cells(score)])
    print()
    if score["note"]:
        say(score["note"])
    say(f"Saved {file} after {seconds:.1f} s.")
