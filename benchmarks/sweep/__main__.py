"""Times single calls beside their peers or their floors, and rewrites their rows in benchmarks/sweep.csv."""

import argparse
import csv
import importlib
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from fnmatch import fnmatch
from pathlib import Path

from benchmarks.sweep.timing import Row, first_calls, steady_calls

SECTIONS = (
    "agents",
    "rules",
    "specialists",
    "simulators",
    "dqn",
    "ppo",
    "planning",
    "environments",
    "pictures",
)
FILE = Path(__file__).parents[1] / "sweep.csv"
KEY = ("group", "work", "call", "beside", "size")
COLUMNS = (*KEY, "is_floor", "our_seconds", "their_seconds", "speed_up", "they_were_stopped")
SIZES = ("small", "usual", "10x usual")


def groups_of(section: str) -> dict[str, Callable[[], Iterator[Row]]]:
    return importlib.import_module(f"benchmarks.sweep.{section}").GROUPS


def measure(row: Row, turn_seconds: float) -> Iterator[tuple]:
    """The columns after the group's, for the first call and then for each size."""
    cells = {}
    for name, size in zip(SIZES, row.sizes, strict=True):
        if size is not None:
            race = row.race(size)
            cells = cells or {"first call": first_calls(race)}
            cells[name] = steady_calls(race, row.rounds, turn_seconds)
    for name, (ours, theirs, stopped) in cells.items():
        yield *row[:3], name, row.floor, *(f"{x:.3g}" for x in (ours, theirs, theirs / ours)), stopped


def run_here(name: str, options: argparse.Namespace) -> None:
    section, group = name.split("/", 1)
    # A short turn stands for a long job, which would compile its loop and a control problem's equations.
    os.environ["RLCOURSE_COMPILE_AT_ONCE"] = "1"
    if section not in ("planning", "environments", "pictures"):
        importlib.import_module("rl_agents.stepping.simulators.simulation").SHORT_JOB = 0
    for row in groups_of(section)[group]():
        if re.search(options.rows, f"{row.work} {row.call}"):
            csv.writer(sys.stdout).writerows((name, *line) for line in measure(row, options.turn))
            sys.stdout.flush()


def run_apart(name: str, options: argparse.Namespace, cache: str) -> tuple[list[list[str]], bool]:
    """The rows that a group prints in a new process, and whether it got to its end."""
    command = [sys.executable, "-m", "benchmarks.sweep", name, "--here"]
    command += ["--rows", options.rows, "--turn", str(options.turn)]
    lines, start = [], time.perf_counter()
    environment = os.environ | {"NUMBA_CACHE_DIR": cache, "PYTHONUTF8": "1"}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, encoding="utf-8") as child:
        for text in child.stdout:
            if text.startswith(name):  # peers print too
                print(text, end="", flush=True)
                lines.append(text)
    print(f"{name}: {time.perf_counter() - start:.0f} s", file=sys.stderr)
    return list(csv.reader(lines)), child.returncode == 0


def store(new: list[list[str]], replaced_group: str | None) -> None:
    _, *old = csv.reader(FILE.read_text("utf-8").splitlines())
    rows = {tuple(row[: len(KEY)]): row for row in [*(row for row in old if row[0] != replaced_group), *new]}
    with FILE.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(
            [COLUMNS, *sorted(rows.values(), key=lambda row: row[0])]
        )


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.sweep", description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"SECTION or SECTION/PATTERN, from {', '.join(SECTIONS)}")
    parser.add_argument("--rows", default="", help="only rows whose work and call match this expression")
    parser.add_argument("--turn", type=float, default=0.02, help="seconds that one side's turn should last")
    parser.add_argument("--here", action="store_true", help="in this process, with its cache; only print")
    options = parser.parse_args()

    names = []
    for section, pattern in [(*name.split("/", 1), "*")[:2] for name in options.groups or SECTIONS]:
        if section not in SECTIONS:
            parser.error(f"no section {section}")
        if not (groups := [group for group in groups_of(section) if fnmatch(group, pattern)]):
            parser.error(f"no group matches {section}/{pattern}; choose from {', '.join(groups_of(section))}")
        names += [f"{section}/{group}" for group in groups]
    failed = []
    with tempfile.TemporaryDirectory() as cache:
        for name in names:
            if options.here:
                run_here(name, options)
                continue
            new, finished = run_apart(name, options, cache)
            store(new, name if finished and not options.rows else None)
            failed += [name] * (not finished)
    if failed:
        sys.exit(f"These groups failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
