"""`solve` against QuantEcon's DiscreteDP and mdpsolver, at the same tolerance.

    .venv-bench/bin/python benchmarks/planning.py [--families grid maze] [--sizes 1000] [--gammas 0.99]

Only the solving call is timed: every side's model is built beforehand. Each of a peer's methods runs in a
forked process, which is killed once it cannot matter; the peer's figure is that of its fastest method.
"""

import argparse
import contextlib
import fcntl
import itertools
import multiprocessing
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import mdpsolver
import numpy as np
from planning_problems import FAMILIES, MAIN
from quantecon.markov import DiscreteDP
from timing import print_table, seconds, take_turns

from rl_agents.planning import solve
from rl_envs import MDP

TOL = 1e-6
# The peers' tolerance is on the policy's loss, which is twice the error of the values.
PEER_TOL = 2 * TOL
CAP_FACTOR, CAP_SECONDS, REMATCH_SECONDS = 3, 0.5, 0.15

Method = Callable[[], tuple[float, np.ndarray]]


class Timing(NamedTuple):
    seconds: float
    method: str | None = None
    error: float = 0.0

    def __str__(self) -> str:
        if self.method is None:
            return f"> {milliseconds(self.seconds)}"
        return f"{milliseconds(self.seconds)} {self.method}" + (
            f", off by {self.error:.0e}" * (self.error > 2 * TOL)
        )


def milliseconds(duration: float) -> str:
    return f"{duration * 1e3:,.0f}" if duration >= 0.1 else f"{duration * 1e3:#.3g}"


class QuantEcon:
    def __init__(self, mdp: MDP) -> None:
        self.pairs = np.divmod(np.arange(mdp.R.size), mdp.n_actions)
        self.R, self.T = mdp.R.ravel().copy(), mdp.sparse_T()
        self.T.indices, self.T.indptr = self.T.indices.astype(np.int32), self.T.indptr.astype(np.int32)

    def methods(self, gamma: float) -> dict[str, Method]:
        problem = DiscreteDP(self.R, self.T, gamma, *self.pairs)

        def run(method: str, k: int = 20) -> tuple[float, np.ndarray]:
            start = time.perf_counter()
            result = problem.solve(method, epsilon=PEER_TOL, max_iter=10**9, k=k)
            return time.perf_counter() - start, result.v

        return {
            "mpi": partial(run, "mpi"),
            "pi": partial(run, "pi"),
            "mpi k=5": partial(run, "mpi", 5),
            "mpi k=100": partial(run, "mpi", 100),
            "vi": partial(run, "vi"),
        }


class MdpSolver:
    def __init__(self, mdp: MDP) -> None:
        T, A = mdp.sparse_T(), mdp.n_actions

        def nested(values: np.ndarray) -> list:
            flat = values.tolist()
            rows = [flat[start:stop] for start, stop in itertools.pairwise(T.indptr.tolist())]
            return [rows[start : start + A] for start in range(0, len(rows), A)]

        self.tables = {
            "rewards": mdp.R.tolist(),
            "tranMatProbs": nested(T.data),
            "tranMatColumns": nested(T.indices),
        }

    def methods(self, gamma: float) -> dict[str, Method]:
        def load() -> Any:
            model = mdpsolver.model()
            model.mdp(discount=gamma, **self.tables)
            return model

        # A solved model may start from its last answer, so none is used twice.
        unused = [load()]

        def run(algorithm: str, update: str, parallel: bool) -> tuple[float, np.ndarray]:
            model = unused.pop() if unused else load()
            duration = seconds(
                lambda: model.solve(algorithm, PEER_TOL, update, makeFinalCheck=False, parallel=parallel)
            )
            return duration, np.array(model.getValueVector())

        return {
            "mpi": partial(run, "mpi", "standard", True),
            "mpi serial": partial(run, "mpi", "standard", False),
            "mpi gs": partial(run, "mpi", "gs", False),
            "vi": partial(run, "vi", "standard", True),
        }


def forked(work: Callable[[], Any], limit: float | None = None) -> Any:
    """What `work` returns in a child process, or None if it takes more than `limit` seconds."""
    receiver, sender = multiprocessing.Pipe(duplex=False)

    def run() -> None:
        sender.send("started")
        sender.send(work())

    child = multiprocessing.get_context("fork").Process(target=run)
    child.start()
    sender.close()
    try:
        receiver.recv()
        return receiver.recv() if receiver.poll(limit) else None
    finally:
        child.kill()
        child.join()


def fastest(methods: dict[str, Method], cap: float, V: np.ndarray) -> Timing:
    best = Timing(cap)
    for name, method in methods.items():
        # The allowance covers reading the answer back, which is not timed.
        result = forked(method, best.seconds + 0.02 + V.size * 1e-7)
        if result is not None and result[0] < best.seconds:
            best = Timing(result[0], name, float(abs(result[1] - V).max()))
    return best


def median_of_three(side: Callable[[], float]) -> float:
    return statistics.median(side() for _ in range(3))


def compare(mdp: MDP, gamma: float, peers: list[dict[str, Method]]) -> list[str]:
    def ours() -> float:
        return seconds(lambda: solve(mdp, gamma, tol=TOL, progress=False))

    V = solve(mdp, gamma, tol=TOL, progress=False).V
    own = median_of_three(ours)
    timings = [fastest(methods, max(CAP_SECONDS, CAP_FACTOR * own), V) for methods in peers]

    # A single run in a fresh process is unfair to short runs: these are repeated, warm, taking turns.
    quick = {
        i: timing for i, timing in enumerate(timings) if timing.method and timing.seconds < REMATCH_SECONDS
    }
    if quick:
        sides = {
            f"{i} {name}": partial(lambda method: method()[0], method)
            for i, timing in quick.items()
            for name, method in peers[i].items()
            if name == timing.method or (timing.seconds < 0.02 and forked(method, 0.02 + timing.seconds))
        }
        sides["ours"] = ours
        if own < 0.005:
            sides = {name: partial(median_of_three, side) for name, side in sides.items()}
        medians = forked(lambda: take_turns(sides, rounds=3))
        own = medians.pop("ours")
        for i, timing in quick.items():
            duration, side = min((value, side) for side, value in medians.items() if side.startswith(f"{i} "))
            timings[i] = Timing(duration, side[2:], timing.error)

    best = min(timings, key=lambda timing: timing.seconds)
    return [milliseconds(own), *map(str, timings), f"{'> ' * (best.method is None)}{best.seconds / own:.1f}x"]


@contextlib.contextmanager
def holding(lock: str | None) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        if lock is not None:
            fcntl.flock(stack.enter_context(open(lock, "a")), fcntl.LOCK_EX)
        yield


def rows(options: argparse.Namespace) -> Iterator[list[str]]:
    for family, size in itertools.product(options.families, options.sizes):
        mdp = FAMILIES[family](size)
        libraries = QuantEcon(mdp), MdpSolver(mdp)
        for gamma in options.gammas:
            peers = [library.methods(gamma) for library in libraries]
            with holding(options.lock):
                cells = compare(mdp, gamma, peers)
            yield [family, f"{mdp.n_states:,}", str(gamma), *cells]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=list(MAIN))
    parser.add_argument("--sizes", nargs="+", type=int, default=[1_000, 10_000, 100_000, 1_000_000])
    parser.add_argument("--gammas", nargs="+", type=float, default=[0.9, 0.99, 0.999])
    parser.add_argument("--lock", help="a file to lock while timing a row, on a shared machine")
    options = parser.parse_args()
    for method in QuantEcon(FAMILIES["random"](20)).methods(0.9).values():
        method()  # Compile it before any fork.
    print_table(
        ["Family", "States", "γ", "`solve` ms", "QuantEcon ms", "mdpsolver ms", "Lead"], rows(options)
    )


if __name__ == "__main__":
    main()
