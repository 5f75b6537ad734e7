"""Deciding where each run is carried out: in this process, in workers or on a cluster."""

import contextlib
import time
from collections import deque
from collections.abc import Generator, Iterator

import joblib
from threadpoolctl import threadpool_limits

from rl_agents.experiments.comparison.cluster import on_cluster
from rl_agents.experiments.comparison.run import Bench, Outcome, Task, one_torch_thread
from rl_agents.experiments.processes import LOST, can_fork, in_processes
from rl_agents.planning import kernels

# Workers are worth starting for more work than this.
_SECONDS_FOR_FORKS, _SECONDS_FOR_NEW_PROCESSES = 0.15, 3.0
# The first runs load their loops, so they say little about the rest.
_WARM_UP_RUNS = 2
_RUNS_THAT_NEED_COMPILED_GRADES = 100
_DIED = "Its worker died: it crashed, or ran out of memory"


def carry_out(bench: Bench, tasks: list[Task], n_jobs: int, cluster: object) -> Generator[list[Outcome]]:
    """The outcomes as they come, a batch at a time. A run that kills its worker fails alone."""
    n_jobs, batches = min(joblib.effective_n_jobs(n_jobs), len(tasks)), _Batches(tasks)
    if len(tasks) >= _RUNS_THAT_NEED_COMPILED_GRADES:
        kernels.seconds_to_interpret = 0  # or each worker would spend it anew
    if cluster is None and n_jobs <= 1:
        yield from _at_home(bench, batches.waiting, float("inf"))
    elif cluster is None and bench.is_light:
        worthwhile = _SECONDS_FOR_FORKS if can_fork() else _SECONDS_FOR_NEW_PROCESSES
        yield from _at_home(bench, batches.waiting, worthwhile)
    if not batches.waiting:
        return
    arrivals = (
        in_processes(bench.run_batch, batches.take, n_jobs)
        if cluster is None
        else on_cluster(bench.run_batch, batches.take, cluster)
    )
    with contextlib.closing(arrivals):
        for batch, result in arrivals:
            if result is not LOST:
                batches.note(batch, done=len(result))
                yield result
            elif len(batch) == 1:
                yield [Outcome(batch[0][0], batch[0][1], error=_DIED)]
            else:
                batches.suspect(batch)


def _at_home(bench: Bench, waiting: deque[Task], most_seconds: float) -> Iterator[list[Outcome]]:
    """Carry out tasks here for as long as the rest would take less than `most_seconds`."""
    # In this order, or torch would take the limit for its own count, and keep it for MKL.
    with one_torch_thread(), threadpool_limits(1):
        for _ in range(min(_WARM_UP_RUNS, len(waiting))):
            yield [bench.run(*waiting.popleft())]
        started, done = time.perf_counter(), 0
        while waiting and (time.perf_counter() - started) * len(waiting) < most_seconds * max(done, 1):
            yield [bench.run(*waiting.popleft())]
            done += 1


class _Batches:
    """Hands out quick runs many at a time, and slow ones and suspects one by one."""

    def __init__(self, tasks: list[Task]) -> None:
        self.waiting, self._suspects, self._size = deque(tasks), set[Task](), 1

    def take(self) -> list[Task] | None:
        if not self.waiting:
            return None
        # Small at the end, so that the workers finish together.
        size = 1 if self.waiting[0] in self._suspects else min(self._size, 1 + len(self.waiting) // 8)
        return [self.waiting.popleft() for _ in range(size)]

    def note(self, batch: list[Task], done: int) -> None:
        """A worker leaves the rest of a batch when its time is up."""
        self.waiting.extendleft(reversed(batch[done:]))
        self._size = 2 * done if done == len(batch) else done

    def suspect(self, batch: list[Task]) -> None:
        self._suspects.update(batch)
        self.waiting.extendleft(reversed(batch))
