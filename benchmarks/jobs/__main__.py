"""Times whole jobs beside their peers, and rewrites their rows in docs/performance.md."""

import argparse
import re
import sys
import tempfile
from pathlib import Path

from benchmarks.jobs import page
from benchmarks.jobs.catalogue import SECTIONS, Job
from benchmarks.jobs.running import ProgramError, Times, run


def measure(job: Job, size: int) -> tuple[Times, dict[str, Times]]:
    """The sides take turns, in one folder that starts with the job's input and an empty compile cache."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if job.prepare:
            run(job.prepare, size, folder, cache="preparing")
        cold = run(job.ours, size, folder, cache="ours")
        peers = {}
        for peer, program in job.peers.items():
            first = run(program, size, folder, cache=peer)
            again = run(program, size, folder, cache=peer) if first.compiled else first
            peers[peer] = Times(first.seconds, again.seconds)
        # A short job leaves its loops uncompiled, where `rlcourse compile` or an earlier long job would not.
        warm = run(job.ours, size, folder, cache="ours", compile_at_once=True)
        if warm.compiled:
            warm = run(job.ours, size, folder, cache="ours")
        return Times(cold.seconds, warm.seconds), peers


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.jobs", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only the jobs whose title matches this")
    parser.add_argument("--scale", type=float, default=1, help="multiply the sizes, and only print")
    options = parser.parse_args()
    jobs = [job for jobs in SECTIONS.values() for job in jobs if re.search(options.pattern, job.title())]
    if not jobs:
        parser.error(f"no title matches {options.pattern}")
    failed = []
    for job in jobs:
        size = max(1, round(job.size * options.scale))
        try:
            row = page.row(job.title(size), *measure(job, size))
        except ProgramError as error:
            print(error, file=sys.stderr)
            failed.append(job.title(size))
            continue
        print(row, flush=True)
        if options.scale == 1:
            page.write(row)
    if failed:
        sys.exit(f"These jobs failed: {'; '.join(failed)}")


if __name__ == "__main__":
    main()
