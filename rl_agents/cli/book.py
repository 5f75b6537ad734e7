"""`rlcourse book`."""

import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from rl_agents.cli.imports import importing
from rl_agents.cli.options import AsJson, Overwrite
from rl_agents.cli.output import note, print_json, say

PAGE = Path("rlcourse-book.html")


def book(
    figures: Annotated[
        list[str] | None,
        Argument(
            metavar="[FIGURE]...", help="Such as 4.2, example-6.2, the chapter 6, or a script of your own."
        ),
    ] = None,
    output: Annotated[Path, Option("--out", "--output", "-o", help="Where the page goes.")] = PAGE,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Draw the figures of Sutton and Barto's book into one page: all of them, or those that you name."""
    with importing():
        from rl_agents.demo.book import write_book

    start = time.monotonic()
    path, drawn, failures = write_book(output, figures or None, overwrite=overwrite)
    seconds, page = time.monotonic() - start, path and str(path.resolve())
    for name, error in failures.items():
        note(f"{name} could not be drawn. {error}")
    if as_json:
        print_json({"page": page, "figures": drawn, "failures": failures, "seconds": seconds})
    elif page:
        say(
            f"Drew {len(drawn)} of {len(drawn) + len(failures)} in {seconds:.0f} s. Open {page} in a browser."
        )
    if failures:
        raise Exit(1)
