"""`rlcourse demo`."""

import time
from pathlib import Path
from typing import Annotated

from typer import Option

from rl_agents.cli.imports import importing
from rl_agents.cli.options import AsJson, Overwrite
from rl_agents.cli.output import note, print_json, print_table, say

PAGE = Path("rlcourse-demo.html")


def demo(
    output: Annotated[Path, Option("--out", "--output", "-o", help="Where the page goes.")] = PAGE,
    section: Annotated[
        list[str] | None,
        Option(help="Only this section (such as cliff), or a script of your own. May be repeated."),
    ] = None,
    page: Annotated[bool, Option(help="Whether to write the page.")] = True,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Solve and learn three MDPs, and write a page that walks through the course."""
    with importing():
        from rl_agents.demo.core_problems import learn_core_problems
        from rl_agents.demo.course import COURSE, example_scripts, write_course_page

    start, scripts = time.monotonic(), example_scripts(section or None)
    if page:
        COURSE.check_writable(output, overwrite)
    note("Loops are compiled when they are first used, so the first run is the slowest.")
    lessons = learn_core_problems()
    for lesson in [] if as_json else lessons:
        rows = [{"state": s, "exact V*": V, "learned": lesson.learned[s]} for s, V in lesson.exact.items()]
        print_table(rows, f"{lesson.env_id}: {lesson.steps:,} steps of Q-learning at gamma {lesson.gamma}")
        say(f"regret {lesson.regret:.3g}")
        say("")
    written = str(write_course_page(output, scripts, overwrite=overwrite).resolve()) if page else None
    seconds = time.monotonic() - start
    if as_json:
        print_json(
            {"problems": [lesson._asdict() for lesson in lessons], "page": written, "seconds": seconds}
        )
    elif page:
        say(f"Done in {seconds:.0f} s. Open {written} in a browser.")
