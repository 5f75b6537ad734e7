"""Marking submissions, and writing the marks and the feedback."""

import contextlib
import csv
import json
import os
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from joblib import cpu_count

from rl_agents.display import printable
from rl_agents.experiments.processes import LOST, in_processes
from rl_agents.files import replacing
from rl_agents.homework.assignment import Assignment, read_assignment
from rl_agents.homework.checking import report_on
from rl_agents.homework.report import Failure, Report
from rl_agents.homework.submissions import Submission, copy_code, find_submissions
from rl_agents.homework.supervision import StudentProcess
from rl_agents.homework.time_limit import WAITING_FACTOR
from rl_agents.writing import as_text, claimed, locked, refuse_to_replace, write_csv
from rl_envs.checks import whole_number

PathLike = str | os.PathLike[str]
_LOADING_FACTOR = 3  # importing torch alone takes seconds


@dataclass(frozen=True)
class Marks:
    """One student's. Each dict has the exercises' names as its keys."""

    student: str
    points: dict[str, float]
    out_of: dict[str, float]
    reports: dict[str, Report]
    notes: str = ""  # what the files' names tell, such as that they were late

    @property
    def total(self) -> float:
        return round(sum(self.points.values()), 2)

    def row(self) -> dict[str, Any]:
        mistakes = (
            f"{name}: {', '.join(report.mistakes) or report.problems[0].splitlines()[0]}"
            for name, report in self.reports.items()
            if not report.passed
        )
        totals = {"total": self.total, "out_of": sum(self.out_of.values())}
        return {
            "student": printable(self.student),
            **self.points,
            **totals,
            "problems": printable(" | ".join(mistakes)),
            "notes": printable(self.notes),
        }

    def feedback(self) -> str:
        parts = [
            f"[{self.points[name]:g} of {self.out_of[name]:g}] {report}"
            for name, report in self.reports.items()
        ]
        return (
            "\n\n".join(
                [f"{printable(self.student)}: {self.total:g} of {sum(self.out_of.values()):g}", *parts]
            )
            + "\n"
        )


def mark(
    assignment: PathLike,
    submissions: PathLike,
    output: PathLike = "marks",
    *,
    jobs: int | None = None,
    overwrite: bool = False,
    progress: Callable[[int, int], Any] = lambda done, total: None,
) -> list[Marks]:
    """Run and mark each submission in a folder, and write `marks.csv` and `feedback/STUDENT.txt` into `output`.

    This runs the students' code with your rights.
    """
    task, folder = read_assignment(Path(assignment)), Path(output)
    found = find_submissions(Path(submissions), ignored=[Path(assignment), folder])
    feedback = {each.student: folder / "feedback" / f"{_file_name(each.student)}.txt" for each in found}
    with locked(folder, is_folder=True):
        for path in [folder / "marks.csv", *feedback.values()]:
            refuse_to_replace(path, overwrite)
        marked = {}
        for marks in _mark_all(task, found, cpu_count() if jobs is None else whole_number("jobs", jobs)):
            marked[marks.student] = marks
            progress(len(marked), len(found))
        for path in _feedback_of_last_marking(folder) - {*feedback.values()}:
            path.unlink()
        for student, path in feedback.items():
            with replacing(path) as file:
                file.write(marked[student].feedback().encode())
        write_csv(folder / "marks.csv", [marked[student].row() for student in feedback])
    return [marked[student] for student in feedback]


def mark_for_gradescope(
    assignment: PathLike, submission: PathLike, results: PathLike, *, overwrite: bool = False
) -> Marks:
    """Mark a folder as one submission, and write Gradescope's `results.json`.

    The student is named by `submission_metadata.json` beside the folder, or else by the folder.
    """
    task, folder = read_assignment(Path(assignment)), Path(submission).resolve(strict=True)
    metadata, student = folder.with_name("submission_metadata.json"), folder.stem
    if metadata.exists():
        student = ", ".join(sorted(user["email"] for user in json.loads(metadata.read_bytes())["users"]))
    with claimed(results, overwrite):
        (marks,) = _mark_all(task, [Submission(student, {folder: Path()})], 1)
        tests = [
            {
                "name": name,
                "score": marks.points[name],
                "max_score": marks.out_of[name],
                "status": "passed" if report.passed else "failed",
                "output": str(report),
                "output_format": "text",
            }
            for name, report in marks.reports.items()
        ]
        with replacing(Path(results)) as file:
            file.write(json.dumps({"score": marks.total, "tests": tests}, indent=1).encode())
    return marks


def _feedback_of_last_marking(folder: Path) -> set[Path]:
    if not (table := folder / "marks.csv").exists():
        return set()
    lines = table.read_text("utf-8-sig", "replace").splitlines()
    students = {_file_name(row[0]) for row in csv.reader(lines[1:]) if row}
    return {path for path in folder.glob("feedback/*.txt") if as_text(printable(path.stem)) in students}


def _file_name(student: str) -> str:
    """A student's name comes from a file's, so it is one already, but it may leave no room for the suffix."""
    return student if len(os.fsencode(student)) <= 250 else student[:40] + student[-20:]


def _mark_all(assignment: Assignment, submissions: list[Submission], jobs: int) -> Iterator[Marks]:
    """Each worker has one submission at a time, so all of its descendants are that submission's."""
    with (
        tempfile.TemporaryDirectory(prefix="rlcourse-", ignore_cleanup_errors=True) as scratch,
        contextlib.closing(
            in_processes(lambda each: _reports(assignment, each, scratch), submissions, jobs)
        ) as results,
    ):
        for submission, reports in results:
            if reports is LOST:
                reports = _all_failed(
                    assignment, "The marker's process was ended while it ran this submission."
                )
            shares = {
                name: each.score if assignment.partial_credit else each.passed
                for name, each in reports.items()
            }
            points = {name: round(share * assignment.points[name], 2) for name, share in shares.items()}
            yield Marks(submission.student, points, assignment.points, reports, submission.notes)


def _all_failed(assignment: Assignment, problem: str) -> dict[str, Report]:
    return {name: Report(name, 0.0, [problem]) for name in assignment.exercises}


def _reports(assignment: Assignment, submission: Submission, scratch: str) -> dict[str, Report]:
    reports: dict[str, Report] = {}
    waiting = [(name, False) for name in assignment.exercises]
    while waiting:  # a process that had to be stopped is replaced, and so is its folder
        with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as folder:
            try:
                copy_code(submission, Path(folder))
            except (Failure, OSError) as failure:
                return _all_failed(assignment, str(failure))
            with contextlib.closing(StudentProcess(Path(folder), assignment.memory_mb)) as process:
                while waiting:
                    name, latest_helpers = waiting.pop(0)
                    report = _report(assignment, name, submission.student, process, latest_helpers)
                    if not latest_helpers or report.score > reports[name].score:
                        reports[name] = report
                    # A helper that is defined anew further down may be the next exercise's, or a repair.
                    if process.has_later_helpers and not (latest_helpers or report.passed):
                        waiting.insert(0, (name, True))
                    if not process.is_ready:
                        break
    return reports


def _report(
    assignment: Assignment, name: str, student: str, process: StudentProcess, latest_helpers: bool
) -> Report:
    exercise, rng, seconds = (
        assignment.exercises[name],
        assignment.generator(student, name),
        assignment.seconds,
    )
    try:
        with process.time_limit(_LOADING_FACTOR * seconds, waiting=WAITING_FACTOR * seconds):
            troubles = process.load(name, exercise.parameters, rng.getrandbits(32), latest_helpers)
    except Failure as failure:
        return Report(name, 0.0, [str(failure)])
    return report_on(process, exercise, rng, lambda: process.time_limit(seconds), troubles)
