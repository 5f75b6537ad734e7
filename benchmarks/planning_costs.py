"""What planning costs apart from speed on large problems: small calls, compilation, memory and Ctrl-C (Linux)."""

import multiprocessing
import os
import signal
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from timing import print_table, seconds

from rl_agents.planning import policy_evaluation, solve


def in_new_process(work: Callable[..., Any], *arguments: Any) -> Any:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(work, arguments)


def first_calls() -> list[float]:
    problems = [("Football", {}, 0.9), ("GridWorld", {"size": 30}, 0.99), ("GridWorld", {}, 1)]
    envs = [(gym.make(f"RLCourse/{name}-v0", **options), gamma) for name, options, gamma in problems]
    return [seconds(partial(solve, env, gamma, progress=False)) for env, gamma in envs]


def megabytes(field: str) -> int:
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) // 1024


def large_grid(gamma: float, policy: str | None) -> str:
    small, env = (gym.make("RLCourse/GridWorld-v0", size=size) for size in (120, 1000))
    for each in (small, env):
        n = each.observation_space.n
        chosen = (
            np.full((n, 4), 0.25) if policy == "uniform" else np.random.default_rng(0).integers(4, size=n)
        )
        work = partial(solve, each) if policy is None else partial(policy_evaluation, each, chosen)
        Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
        before, duration = megabytes("VmRSS"), seconds(partial(work, gamma, progress=False))
    return f"{duration:.2f} s, {megabytes('VmHWM') - before} MB more"


def longest_wait_for_ctrl_c() -> float:
    """Python handles a signal only between compiled calls, so this is the longest gap between two."""
    env, handled = gym.make("RLCourse/GridWorld-v0", size=1000), []
    solve(gym.make("RLCourse/GridWorld-v0", size=120), 1, progress=False)
    signal.signal(signal.SIGALRM, lambda *_: handled.append(time.perf_counter()))
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    solve(env, 1, progress=False)
    signal.setitimer(signal.ITIMER_REAL, 0)
    return float(np.diff(handled).max())


def rows() -> Iterator[tuple[str, str]]:
    football = gym.make("RLCourse/Football-v0")
    for gamma in (0.9, 1):
        median = statistics.median(seconds(partial(solve, football, gamma)) for _ in range(500))
        yield f"`solve(football, {gamma})`", f"{median * 1e3:.2f} ms"
    for gamma in (0.99, 1):
        yield f"`solve`, 1000x1000 grid, γ = {gamma}", in_new_process(large_grid, gamma, None)
    for policy in ("arbitrary", "uniform"):
        yield (
            f"`policy_evaluation`, that grid, {policy} policy, γ = 0.99",
            in_new_process(large_grid, 0.99, policy),
        )
    yield "Longest wait for Ctrl-C, that grid, γ = 1", f"{in_new_process(longest_wait_for_ctrl_c):.2f} s"
    with tempfile.TemporaryDirectory() as cache:
        os.environ["NUMBA_CACHE_DIR"] = cache
        for state in ("empty", "warm"):
            durations = ", ".join(f"{duration:.2f} s" for duration in in_new_process(first_calls))
            yield f"First calls, {state} compile cache: Football, then a 30x30 grid, then γ = 1", durations


if __name__ == "__main__":
    print_table(["Work", "Cost"], rows())
