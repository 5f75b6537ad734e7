"""Timing that is fair on a noisy machine: the sides take turns, and the median counts.

A section is a module with a docstring (its method, printed above its rows), a `TITLE`, and `GROUPS`, which maps
names to functions that yield `Row`s. Each group runs in a new process with an empty compile cache.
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
    """One line of the table. `work` and `call` identify it, and `call` names the unit unless that is the call."""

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
    if rounds == 0:
        counts = [race.least, race.least]
    else:
        counts = [_count_that_lasts(side, race.least, turn_seconds) for side in race[:2]]
    turns = [list(map(timed, race[:2], counts)) for _ in range(max(rounds, 1))]
    cell = _cell(*zip(*turns, strict=True))
    return cell._replace(ours=cell.ours / counts[0], peer=cell.peer / counts[1])


def _count_that_lasts(side: Side, count: int, turn_seconds: float) -> int:
    if timed(side, count).seconds > 10 * turn_seconds:  # else that may have been set-up, so ask again
        return count
    while (seconds := timed(side, count).seconds) < turn_seconds / 2:
        count *= min(round(turn_seconds / seconds), 100)
    return count


def _cell(ours: Sequence[Took], peer: Sequence[Took]) -> Cell:
    medians = (statistics.median(turn.seconds for turn in turns) for turns in (ours, peer))
    return Cell(*medians, any(turn.stopped for turn in peer))
