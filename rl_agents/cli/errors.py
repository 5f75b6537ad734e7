"""Users' mistakes end in a message, not a traceback."""

import io
import sys
from typing import Any

import gymnasium as gym
import typer
from typer.core import TyperGroup

from rl_agents.experiments.tables import printable

# SB3 checks its arguments with `assert`.
_MISTAKES = ArithmeticError, AssertionError, ImportError, MemoryError, OSError, TypeError, ValueError


class ForgivingGroup(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # not every encoding has arrows
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt as interrupt:
            print("Stopped.", *getattr(interrupt, "__notes__", ()), file=sys.stderr)
            raise typer.Exit(130) from None
        except Exception as error:
            is_typers = type(error).__module__.partition(".")[0] in ("typer", "click")
            if is_typers or ctx.params.get("debug") or isinstance(error, BrokenPipeError):
                raise
            message = str(error) or type(error).__name__
            if not isinstance(error, (*_MISTAKES, gym.error.Error)):
                message = f"{type(error).__name__}: {error}\n`rlcourse --debug` shows where it came from."
            print("Error:", "\n".join(map(printable, message.splitlines())), file=sys.stderr)
            raise typer.Exit(2) from None
