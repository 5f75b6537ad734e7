"""Checking one function against one exercise."""

import contextlib
import os
import random
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from rl_agents.homework.calling import Caller, DirectCaller, remarks_on_names, seed_global_generators
from rl_agents.homework.exercises import Exercise, find_exercise
from rl_agents.homework.report import Failure, Report
from rl_agents.homework.time_limit import SECONDS, time_limit
from rl_envs.checks import number, of_type


def check(
    function: Callable[..., Any],
    exercise: str,
    *,
    seed: int | str = 0,
    seconds: float = SECONDS,
    **options: Any,
) -> Report:
    """Check a student's `function` against an exercise such as "q_learning". docs/homework.md has the signatures.

    `seed`, a number or a student's name, draws the cases. `options` are those of the "learning" task.
    """
    of_type("function", function, Callable, "the function itself, not its result or its name")
    found, seconds = find_exercise(exercise, **options), number("seconds", seconds, 0.1)
    rng = random.Random(str(seed))
    with _undisturbed():
        seed_global_generators(rng.getrandbits(32))
        causes = remarks_on_names(function, found.parameters)
        return report_on(DirectCaller(function), found, rng, lambda: time_limit(seconds), causes)


def report_on(
    call: Caller,
    exercise: Exercise,
    rng: random.Random,
    limit: Callable[[], contextlib.AbstractContextManager[None]],
    causes: list[str],
) -> Report:
    """On the best attempt. `causes` are remarks that matter only if the function fails."""
    reports: list[Report] = []
    try:
        while len(reports) < exercise.attempts and not any(reports):
            with limit(), np.errstate(all="ignore"):
                reports.append(exercise.examine(call, rng))
    except Failure as failure:
        reports.append(Report("", 0.0, [str(failure)]))
    report = max(reports, key=lambda each: each.score)
    remarks = report.remarks + call.remarks + ([] if report.passed else causes)
    return replace(report, exercise=exercise.name, remarks=remarks)


@contextlib.contextmanager
def _undisturbed() -> Iterator[None]:
    """Hide what dozens of calls print, and leave the global generators as they were."""
    python, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        with (
            open(os.devnull, "w", encoding="utf-8") as nowhere,
            contextlib.redirect_stdout(nowhere),
            contextlib.redirect_stderr(nowhere),
        ):
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002
