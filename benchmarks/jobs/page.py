"""The tables of docs/performance.md, which are also where the figures are kept between partial runs."""

import math
import re
from collections.abc import Callable, Mapping, Sequence

from benchmarks.jobs.catalogue import SECTIONS
from benchmarks.jobs.running import ROOT, Times

PAGE = ROOT / "docs/performance.md"
START, END = "<!-- `make bench` writes from here -->", "<!-- to here. -->"
HEADER = "| Job | rlcourse | Fastest peer | Its time | Speed-up | Other peers, warm |\n" + "|---" * 6 + "|"


def figure(number: float, rounded: Callable[[float], int] = round) -> str:
    digits = 0 if rounded(number * 10) >= 100 else 1 if number >= 1.1 else 2
    return f"{rounded(number * 10**digits) / 10**digits:.{digits}f}"


def row(title: str, ours: Times, peers: Mapping[str, Times]) -> str:
    """One peer may be the fastest cold, and another warm. Speed-ups are rounded down."""
    cold, warm = min(peers, key=lambda name: peers[name].cold), min(peers, key=lambda name: peers[name].warm)
    best = peers[cold].cold, peers[warm].warm
    cells = [
        title,
        " / ".join(map(figure, ours)),
        " / ".join(dict.fromkeys([cold, warm])),
        " / ".join(map(figure, best)),
        " / ".join(f"{figure(theirs / own, math.floor)}x" for theirs, own in zip(best, ours, strict=True)),
        ", ".join(f"{name} {figure(times.warm)}" for name, times in peers.items() if name != warm),
    ]
    return f"| {' | '.join(cells)} |"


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
