"""Every right solution passes, and every known mistake is named, whatever the seed."""

import runpy
from pathlib import Path

import pytest

from rl_agents.homework import check
from rl_agents.homework.exercises import EXERCISES
from tests.homework.mistakes import MISTAKES, edited

STYLES = {path.stem: runpy.run_path(path) for path in sorted((Path(__file__).parent / "right").glob("*.py"))}
BY_HAND = Path(__file__).parents[2] / "examples/by_hand"
_BLOCKS = [pytest.param(range(n, n + 25), marks=pytest.mark.slow, id=f"from{n}") for n in range(0, 200, 25)]


def right_solutions(exercise):
    solutions = {style: functions[exercise] for style, functions in STYLES.items()}
    if (example := BY_HAND / f"{exercise}.py").exists():
        solutions["by_hand"] = runpy.run_path(example)[exercise]
    return solutions


def test_each_exercise_is_tried():
    assert {*MISTAKES, "learning"} == set(EXERCISES)
    assert len(STYLES) >= 6
    assert sum("by_hand" in right_solutions(exercise) for exercise in MISTAKES) == 6


@pytest.mark.parametrize("seeds", [range(3), *_BLOCKS])
@pytest.mark.parametrize("exercise", MISTAKES)
def test_right_solutions_pass(exercise, seeds):
    failed = {}
    for style, function in right_solutions(exercise).items():
        for seed in seeds:
            if not (report := check(function, exercise, seed=seed)):
                failed.setdefault(style, []).append((seed, report.problems))
    assert failed == {}


@pytest.mark.parametrize("seeds", [range(1), *_BLOCKS])
@pytest.mark.parametrize("exercise", MISTAKES)
def test_known_mistakes_are_named(exercise, seeds):
    missed = {}
    for name, edit in MISTAKES[exercise].items():
        # The exercises in which the same edit makes a mistake share its seeds out.
        sharing = [other for other, edits in MISTAKES.items() if edits.get(name) == edit]
        for seed in [seed for seed in seeds if sharing[seed % len(sharing)] == exercise] or seeds:
            report = check(edited(*edit)[exercise], exercise, seed=seed)
            if report.passed or report.mistakes != [name.partition(",")[0]]:
                missed.setdefault(name, []).append((seed, report.mistakes or report.problems))
    assert missed == {}
