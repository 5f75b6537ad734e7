"""Timing that is fair on a noisy machine: the sides take turns, and the median counts."""

import statistics
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def take_turns(sides: Mapping[str, Callable[[], float]], rounds: int = 5) -> dict[str, float]:
    """The median of what each side reports, after one discarded turn that pays for compilation."""
    turns = [{name: side() for name, side in sides.items()} for _ in range(rounds + 1)]
    return {name: statistics.median(turn[name] for turn in turns[1:]) for name in sides}


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, each row as soon as it is measured."""
    print("\n| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def rate(count: float, work: Callable[[], object]) -> float:
    return count / seconds(work)


def run_sections(*sections: Callable[[], None]) -> None:
    """Run the sections named on the command line, or all of them."""
    by_name = {section.__name__: section for section in sections}
    if unknown := set(sys.argv[1:]) - set(by_name):
        sys.exit(f"No section {', '.join(unknown)}; choose from {', '.join(by_name)}")
    for name in sys.argv[1:] or by_name:
        by_name[name]()
