"""The tables of docs/performance.md, which are also where the figures are kept between partial runs."""

import re
from collections.abc import Mapping, Sequence

from benchmarks.jobs.catalogue import SECTIONS
from benchmarks.jobs.running import ROOT, Times

PAGE = ROOT / "docs/performance.md"
START, END = "<!-- `make bench` writes from here -->", "<!-- to here. -->"
HEADER = "| Job | rlcourse | Fastest peer | Its time | Speed-up | Other peers, warm |\n" + "|---" * 6 + "|"


def figure(number: float) -> str:
    return f"{number:.0f}" if number >= 9.95 else f"{number:.1f}" if number >= 1.1 else f"{number:.2f}"


def row(title: str, ours: Times, peers: Mapping[str, Times]) -> str:
    def both(cold: float, warm: float, is_bound: bool, unit: str) -> str:
        return " / ".join(f"{'>' * is_bound}{figure(number)}{unit}" for number in (cold, warm))

    (name, best), *others = sorted(peers.items(), key=lambda peer: peer[1].warm)
    speed_up = both(best.cold / ours.cold, best.warm / ours.warm, best.stopped, "x")
    slower = ", ".join(f"{name} {'>' * times.stopped}{figure(times.warm)}" for name, times in others)
    return f"| {title} | {both(*ours, '')} | {name} | {both(*best, '')} | {speed_up} | {slower} |"


def write(new: str) -> None:
    """Put in one row. The others stay, in the catalogue's order, if their jobs are still in it."""
    before, old, after = re.split(f"{re.escape(START)}|{re.escape(END)}", PAGE.read_text("utf-8"))
    known = {line.split(" | ")[0][2:]: line for line in [*old.splitlines(), new]}
    tables = {
        heading: [known[job.title()] for job in jobs if job.title() in known]
        for heading, jobs in SECTIONS.items()
    }
    parts = [_summary([line for lines in tables.values() for line in lines])]
    parts += ["\n".join([f"### {heading}\n", HEADER, *lines]) for heading, lines in tables.items()]
    PAGE.write_text("\n\n".join([before + START, *parts, END + after]), "utf-8")


def _summary(rows: Sequence[str]) -> str:
    cold, warm = zip(*(map(float, re.findall(r"[\d.]+", line.split(" | ")[4])) for line in rows), strict=True)

    def counts(ratios: Sequence[float]) -> str:
        return f"{sum(r >= 2 for r in ratios)} are at least twice as fast and {sum(r < 1 for r in ratios)} are slower"

    return f"Of these {len(rows)} jobs, warm, {counts(warm)}. Cold, {counts(cold)}."
