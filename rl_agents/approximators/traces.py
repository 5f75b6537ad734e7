"""Eligibility traces, one set for each environment:  e ← γλ e + ∇Q(x, a),  w ← w + α δ e."""

from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from rl_agents.approximators.error import td_error
from rl_agents.compiling import buffers, jitable_methods
from rl_agents.stepping.world import NEVER

# A trace that has faded below this is dropped.
SMALLEST_TRACE = 1e-10


class Shares(Protocol):
    def share(self, n: float) -> float:
        """Of the learning rate, for a table entry's n-th update."""


@jitable_methods
class SparseTraces(NamedTuple):
    """For tables and tiles: a list of the live traces, so a step does not cost the whole table."""

    entry: np.ndarray  # row * n_outputs + a
    trace: np.ndarray
    share: np.ndarray  # of the learning rate, as of the entry's last visit
    length: np.ndarray
    is_visited: np.ndarray  # scratch, all False between steps
    n_active: int
    replacing: bool

    @classmethod
    def new(cls, n_envs: int, shape: tuple[int, ...], n_active: int, replacing: bool) -> Self:
        n_weights = shape[0] * shape[1]
        size = n_envs, buffers.initial_capacity(n_envs, 20, n_weights)
        lists = np.zeros(size, np.uint32), np.zeros(size), np.zeros(size)
        return cls(*lists, np.zeros(n_envs, np.int64), np.zeros(n_weights, bool), n_active, replacing)

    def learn(
        self, table: Any, env: int, x: Any, a: int, target: float, rate: float, alpha: Shares, decay: float
    ) -> float:
        delta = td_error(target, table.value(x, a))
        weights, n_outputs = table.weights.flat, table.weights.shape[1]
        entries, traces, shares = self.entry[env], self.trace[env], self.share[env]
        for row in table.active(x):
            self.is_visited[row * n_outputs + a] = True
        count = 0
        for old in range(self.length[env]):
            entry, trace, share = entries[old], decay * traces[old], shares[old]
            if self.is_visited[entry]:
                self.is_visited[entry] = False
                trace = 1.0 if self.replacing else trace + 1.0
                share = alpha.share(table.visit(entry // n_outputs, a))
            if trace > SMALLEST_TRACE:
                weights[entry] += rate * share * delta * trace
                entries[count], traces[count], shares[count] = entry, trace, share
                count += 1
        for row in table.active(x):
            new = row * n_outputs + a
            if self.is_visited[new]:
                self.is_visited[new] = False
                entries[count], traces[count], shares[count] = new, 1.0, alpha.share(table.visit(row, a))
                weights[new] += rate * shares[count] * delta
                count += 1
        self.length[env] = count
        return delta

    def clear(self, env: int) -> None:
        self.length[env] = 0

    def as_rows(self) -> np.ndarray:
        """A trace for each weight, for each environment."""
        rows = np.zeros((len(self.length), len(self.is_visited)))
        for row, entries, traces, count in zip(rows, self.entry, self.trace, self.length, strict=True):
            row[entries[:count]] = traces[:count]
        return rows

    def lists(self) -> tuple[str, ...]:
        return "entry", "trace", "share"

    def room(self) -> int:
        size = buffers.capacity(self)
        return NEVER if size >= len(self.is_visited) else (size - int(self.length.max())) // self.n_active

    def with_room(self) -> Self:
        return buffers.with_capacity(
            self, min(len(self.is_visited), 2 * int(self.length.max()) + 64 * self.n_active)
        )

    def snapshot(self) -> dict[str, np.ndarray]:
        return buffers.snapshot(self, self.length.max())

    def restored(self, saved: dict[str, np.ndarray]) -> Self:
        traces = buffers.restored(self, saved)
        buffers.require_below(traces.entry, len(self.is_visited))
        for entries, count in zip(traces.entry, traces.length, strict=True):
            buffers.require_below(np.bincount(entries[:count]), 2)
        return traces


@jitable_methods
class DenseTraces(NamedTuple):
    """For dense features and networks: one trace for each weight."""

    trace: Any

    def learn(
        self, function: Any, env: int, x: Any, a: int, target: float, rate: float, alpha: Shares, decay: float
    ) -> float:
        return function.move_along_trace(self.trace[env], x, a, target, rate, decay)

    def clear(self, env: int) -> None:
        self.trace[env, :] = 0.0

    def room(self) -> int:
        return NEVER

    def with_room(self) -> Self:
        return self

    def as_rows(self) -> np.ndarray:
        return np.array(self.trace if isinstance(self.trace, np.ndarray) else self.trace.cpu().numpy())

    def snapshot(self) -> dict[str, np.ndarray]:
        return {"trace": self.as_rows()}

    def restored(self, saved: dict[str, np.ndarray]) -> Self:
        self.trace[:] = (
            saved["trace"] if isinstance(self.trace, np.ndarray) else self.trace.new_tensor(saved["trace"])
        )
        return self


Traces = SparseTraces | DenseTraces
