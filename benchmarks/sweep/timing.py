"""Timing that is fair on a noisy machine: the sides take turns, and the median counts.

A section is a module with a docstring, which is its method, and `GROUPS`, which maps
names to functions that yield `Row`s. Each group runs in a new process. They share a compile cache, which
starts empty, so a first call pays for what no earlier group has compiled.
"""

import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

# A side does the given number of units of work: steps, calls or whole jobs.
Side = Callable[[int], object]


class Took(NamedTuple):
    """What a side returns if it kept its own time, to leave out set-up or because it was stopped unfinished."""

    seconds: float
    stopped: bool = False


class Race(NamedTuple):
    """The same work done by us and by a peer. Each is asked for a multiple of `least` units."""

    ours: Side
    peer: Side
    least: int = 1


class Row(NamedTuple):
    """What is timed, and beside what. `call` names the unit, unless that is the call."""

    work: str
    call: str
    beside: str
    race: Callable[[Any], Race]
    sizes: Sequence[Any]  # what `race` is given for small, usual and ten times usual; None leaves a gap
    floor: bool = False  # the other side is a part of our own work, so it cannot be beaten
    rounds: int = 3  # 0 for slow jobs: one timed run at each size, warmed up at the first size only


class Cell(NamedTuple):
    """Seconds for one unit of work."""

    ours: float
    peer: float
    peer_stopped: bool


def repeated(job: Callable[[], object]) -> Side:
    """The side whose unit is one call of `job`, which may return `Took`."""

    def side(count: int) -> Took | None:
        first = job()
        if isinstance(first, Took):
            return Took(first.seconds + sum(job().seconds for _ in range(count - 1)), first.stopped)
        for _ in range(count - 1):
            job()
        return None

    return side


def timed(side: Side, count: int = 1) -> Took:
    start = time.perf_counter()
    result = side(count)
    return result if isinstance(result, Took) else Took(time.perf_counter() - start)


def first_calls(race: Race) -> Cell:
    """Seconds for the least work, compilation included."""
    return _cell([timed(race.ours, race.least)], [timed(race.peer, race.least)])


def steady_calls(race: Race, rounds: int, turn_seconds: float) -> Cell:
    """Each side's count grows until its turns last long enough. The first turn is discarded unless it is long."""
    counts, turns, is_first = [race.least, race.least], ([], []), True
    while min(map(len, turns)) < max(rounds, 1):
        for index, side in enumerate(race[:2]):
            if len(turns[index]) >= max(rounds, 1):
                continue
            took = timed(side, counts[index])
            if rounds and took.seconds < turn_seconds / 2:
                counts[index] *= min(round(turn_seconds / took.seconds), 100)
                turns[index].clear()
            elif not (rounds and is_first and took.seconds < 10 * turn_seconds):
                turns[index].append(took._replace(seconds=took.seconds / counts[index]))
        is_first = False
    return _cell(*turns)


def _cell(ours: Sequence[Took], peer: Sequence[Took]) -> Cell:
    medians = (statistics.median(turn.seconds for turn in turns) for turns in (ours, peer))
    return Cell(*medians, any(turn.stopped for turn in peer))
