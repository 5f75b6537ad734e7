"""`rlcourse assignment` and `rlcourse mark`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rl_agents.cli.imports import importing
from rl_agents.cli.options import AsJson, Overwrite
from rl_agents.cli.output import note, print_json, print_table, say


def assignment(
    folder: Annotated[Path, Argument(help="Where the files go. An assignment.toml there is kept and used.")],
    exercises: Annotated[
        list[str] | None, Argument(help="Such as value_iteration or q_learning. By default, five usual ones.")
    ] = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Write a starter assignment: its file, stubs for the students, and an archive for Gradescope."""
    with importing():
        from rl_agents.homework.starter import write_starter

    written = list(map(str, write_starter(folder, exercises, overwrite=overwrite)))
    if as_json:
        print_json({"files": written})
    else:
        say(f"Wrote {', '.join(written)}. Only homework.py is for the students.")


def mark(
    assignment: Annotated[Path, Argument(help="The assignment.toml, or its folder.")],
    submissions: Annotated[
        Path, Argument(help="A folder with a .py file, a notebook or a folder for each student.")
    ],
    output: Annotated[
        Path | None,
        Option(
            "--out", "--output", "-o", help="The folder for marks.csv and the feedback.  [default: marks]"
        ),
    ] = None,
    gradescope: Annotated[
        Path | None,
        Option(metavar="RESULTS.JSON", help="Mark the folder as one submission, and write this file."),
    ] = None,
    jobs: Annotated[
        int | None, Option("--jobs", "-j", help="Submissions at once.  [default: the cores]")
    ] = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Mark a class's homework. This runs the students' code with your rights: it is no sandbox."""
    with importing():
        from tqdm import tqdm

        from rl_agents.homework import marking

    if gradescope and output:
        raise ValueError("--gradescope names the only file that is written, so leave out --output.")
    file, output = (
        assignment / "assignment.toml" if assignment.is_dir() else assignment,
        output or Path("marks"),
    )
    note("This runs the students' code with your rights. It limits time and memory, but it is no sandbox.")
    if gradescope:
        marked = [marking.mark_for_gradescope(file, submissions, gradescope, overwrite=overwrite)]
    else:
        with tqdm(unit=" submissions", leave=False, disable=None) as bar:

            def progress(done: int, total: int) -> None:
                bar.total = total
                bar.update()

            marked = marking.mark(
                file, submissions, output, jobs=jobs, overwrite=overwrite, progress=progress
            )
    if as_json:
        print_json([marks.row() for marks in marked])
    else:
        rows = (
            {"student": marks.student, **marks.points, "total": marks.total, "notes": marks.notes or None}
            for marks in marked
        )
        print_table(list(rows))
        if zeros := sum(not marks.total for marks in marked):
            say(f"{zeros} of {len(marked)} got no points. Read why before you publish the marks.")
        say(
            f"Wrote {gradescope or output / 'marks.csv'}"
            + ("" if gradescope else f" and {output / 'feedback'}")
        )
