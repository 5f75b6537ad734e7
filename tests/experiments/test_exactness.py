"""No command calls a figure exact that is not proven, or loses a run over one."""

import numpy as np
import pytest
from matplotlib.figure import Figure

from rl_agents import Grader, compare
from rl_agents.planning import ConvergenceError
from tests.cli.conftest import rlcourse  # noqa: F401


@pytest.fixture
def _seed_1_cannot_be_graded(monkeypatch):
    def grade(grader, model, **options):
        if model.seed == 1:
            raise ConvergenceError("Its episodes are too long.")
        return exact(grader, model, **options)

    exact = Grader.grade
    monkeypatch.setattr(Grader, "grade", grade)


@pytest.mark.usefixtures("_seed_1_cannot_be_graded")
def test_compare_keeps_such_a_run_and_shows_no_mean_without_it():
    results = compare("QLearning", "Football", 100, seeds=3, n_jobs=1, curve="regret")
    assert [(run["exact"], run["regret"] is None, run["error"]) for run in results.runs] == [
        (True, False, None),
        (False, True, None),
        (True, False, None),
    ]
    assert "too long" in results.runs[1]["note"]
    assert results.summary()[0]["regret"] is None
    assert np.isnan(results.plot(Figure().subplots()).lines[0].get_ydata()).all()


@pytest.mark.usefixtures("_seed_1_cannot_be_graded")
def test_the_commands_say_so(rlcourse):  # noqa: F811
    for line in "train QLearning Football --seed 1", "compare QLearning Football --seeds 2 -j 1":
        assert "no exact grade. Its episodes are too long" in rlcourse(f"{line} --steps 100")
    shown = rlcourse("evaluate QLearning-Football.zip --seed 1")
    assert "too long" in shown
    assert "exactly" not in shown
