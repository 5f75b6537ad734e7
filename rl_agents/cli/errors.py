"""Users' mistakes end in a message, not a traceback."""

import io
import sys
from typing import Any

import typer
from typer.core import TyperGroup

from rl_agents.cli.output import printable

# SB3 checks its arguments with `assert`.
_MISTAKES = ArithmeticError, AssertionError, ImportError, MemoryError, OSError, TypeError, ValueError


class ForgivingGroup(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        import gymnasium as gym

        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # not every encoding has arrows
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt as interrupt:
            print("Stopped.", *getattr(interrupt, "__notes__", ()), file=sys.stderr)
            raise typer.Exit(130) from None
        except (*_MISTAKES, gym.error.Error) as error:
            if ctx.params.get("debug") or isinstance(error, BrokenPipeError):
                raise
            lines = (str(error) or type(error).__name__).splitlines()
            print("Error:", "\n".join(map(printable, lines)), file=sys.stderr)
            raise typer.Exit(2) from None
