"""Options that several commands share, and agents' settings as options of their own."""

import contextlib
import inspect
import re
from collections.abc import Iterator
from typing import Annotated, Any

import typer
from typer import Option
from typer.core import TyperCommand

from rl_agents.naming.counts import read_count
from rl_agents.naming.spelling import UnknownNameError

ENV_HELP = "An id, a short name such as Cliff, a grid map or a CSV table."


def _count(text: str | int) -> int:
    if (count := read_count(str(text))) is not None:
        return count
    raise typer.BadParameter(f"{text!r} is not a count such as 500, 50k or 2e6.")


def _count_or_zero(text: str | int) -> int:
    return 0 if str(text) == "0" else _count(text)


def count_option(help: str, from_zero: bool = False) -> Any:
    return Option(parser=_count_or_zero if from_zero else _count, metavar="COUNT", help=help)


def _number(text: str) -> float:
    from rl_agents.naming.notation import read_value

    if isinstance(value := read_value(text), int | float):
        return float(value)
    raise typer.BadParameter(f"{text!r} is not a number such as 0.9 or 1/2.")


def number_option(help: str) -> Any:
    return Option(parser=_number, metavar="NUMBER", help=help)


AsJson = Annotated[bool, Option("--json", help="Print JSON instead of a table.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace files that exist.")]
Stochastic = Annotated[bool, Option("--stochastic", help="Use the stochastic policy, not the greedy one.")]
NoShipped = Annotated[bool, Option("--no-shipped", help="Start from the defaults, not the shipped settings.")]
EnvOptions = Annotated[
    list[str] | None,
    Option(
        "--env-option", "-e", metavar="NAME=VALUE", help="An option of the environment, such as slip=0.1."
    ),
]


def read_env_options(pairs: list[str] | None) -> dict[str, Any]:
    from rl_agents.naming.notation import read_value

    options = {}
    for pair in pairs or ():
        name, equals, text = pair.partition("=")
        if not equals:
            raise ValueError(f"An environment's option is written NAME=VALUE, not {pair}")
        options[name.strip().replace("-", "_")] = read_value(text)
    return options


class TakesSettings(TyperCommand):
    """Collects the options that it does not know: `--name value`, `--name=value`, `--name` and `--no-name`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        own = {flag for parameter in self.get_params(ctx) for flag in parameter.opts if flag.startswith("--")}
        settings: dict[str, list[str]] = {}
        rest, queue = [], args[::-1]
        while queue:
            word = queue.pop()
            flag, equals, text = word.partition("=")
            flag = flag.replace("_", "-")
            if not re.match(r"--\w", flag) or flag in own:
                rest.append(f"{flag}{equals}{text}" if flag in own else word)
                continue
            if flag in ("--env", "--agent", "--algo"):
                raise ValueError(f"Name the agent and then the environment, without {flag}")
            name = flag[2:].replace("-", "_")
            if not equals and name.startswith("no_"):
                name, text = name.removeprefix("no_"), "false"
            elif not equals:
                text = queue.pop() if queue and not re.match(r"--|-[eoj]$", queue[-1]) else "true"
            settings.setdefault(name, []).append(text)
        ctx.meta["settings"], ctx.meta["flags"] = settings, sorted(own)
        return super().parse_args(ctx, rest)


def setting_texts(ctx: typer.Context, function: Any) -> dict[str, list[str]]:
    """What was typed for each setting, which goes to `function` among its own keywords."""
    for name in ctx.meta["settings"].keys() & inspect.signature(function).parameters.keys():
        raise UnknownNameError("option", _flag(name), ctx.meta["flags"])
    return ctx.meta["settings"]


@contextlib.contextmanager
def suggesting_options(ctx: typer.Context) -> Iterator[None]:
    """An unknown setting may be a mistyped option of the command."""
    try:
        yield
    except UnknownNameError as error:
        if not error.kind.startswith("setting") or error.name not in ctx.meta["settings"]:
            raise
        flags = [*ctx.meta["flags"], *map(_flag, error.choices)]
        raise UnknownNameError(f"option or {error.kind}", _flag(error.name), flags) from None


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
