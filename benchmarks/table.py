"""The table of docs/performance.md, which is also where the figures are kept between partial runs."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from benchmarks.timing import Cell, Row

PAGE = Path(__file__).parent.parent / "docs/performance.md"
MARK = "<!-- `make bench` writes everything below. -->"
HEADER = ("Work", "Call", "Beside", "Small", "Usual", "10x usual", "Cold")
UNITS = (("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9))


def figure(number: float) -> str:
    return f"{number:,.0f}" if number >= 9.95 else f"{number:.1f}" if number >= 1.1 else f"{number:.2f}"


def duration(seconds: float) -> str:
    name, unit = next((pair for pair in UNITS if seconds >= pair[1]), UNITS[-1])
    return f"{figure(seconds / unit)} {name}"


def line(row: Row, cells: Iterable[Cell | None], cold: Cell) -> str:
    def text(cell: Cell | None) -> str:
        if cell is None:
            return ""
        return f"{duration(cell.ours)}, {'>' * cell.peer_stopped}{figure(cell.peer / cell.ours)}x"

    beside = f"floor: {row.beside}" if row.floor else row.beside
    first_calls = f"{duration(cold.ours)} / {'>' * cold.peer_stopped}{duration(cold.peer)}"
    return _joined([row.work, row.call, beside, *map(text, cells), first_calls])


def read() -> dict[str, list[str]]:
    """The lines of each section, by its title."""
    _, *sections = re.split(r"^### ", PAGE.read_text("utf-8").partition(MARK)[2], flags=re.MULTILINE)
    return {text.splitlines()[0]: re.findall(r"^\| .*", text, re.MULTILINE)[1:] for text in sections}


def merged(old: Iterable[str], new: Iterable[str]) -> list[str]:
    return list({tuple(text.split(" | ")[:3]): text for text in (*old, *new)}.values())


def write(methods: Mapping[str, str], lines: Mapping[str, Sequence[str]]) -> None:
    parts = [PAGE.read_text("utf-8").partition(MARK)[0] + MARK, summary(lines.values())]
    for title, method in methods.items():
        rows = [_joined(HEADER), "|---" * len(HEADER) + "|", *lines.get(title, ())]
        parts += [f"### {title}", method.strip(), "\n".join(rows)]
    PAGE.write_text("\n\n".join(parts) + "\n", "utf-8")


def summary(sections: Iterable[Sequence[str]]) -> str:
    against_peers = (text for lines in sections for text in lines if "| floor: " not in text)
    ratios = [
        float(ratio.replace(",", ""))
        for text in against_peers
        for ratio in re.findall(r"s, >?([\d.,]+)x", text)
    ]
    return (
        f"Of the {len(ratios):,} warm figures that have a peer, {sum(ratio >= 2 for ratio in ratios):,} are at "
        f"least 2x, and {sum(ratio < 1 for ratio in ratios)} are below 1x."
    )


def _joined(columns: Iterable[str]) -> str:
    return f"| {' | '.join(columns)} |"
