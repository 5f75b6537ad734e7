"""A real nbgrader course, whose test cells call `check`."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import nbformat
import pytest
from nbgrader.api import Gradebook

from tests.homework.mistakes import MISTAKES, TEXTBOOK, edited_text


def cell(source, name, **roles):
    defaults = {"grade": False, "solution": False, "locked": False, "task": False}
    metadata = {"nbgrader": {"schema_version": 3, "grade_id": name, **defaults, **roles}}
    return nbformat.v4.new_code_cell(source, metadata=metadata)


def save(notebook, path):
    path.parent.mkdir(parents=True)
    nbformat.write(notebook, path)


@pytest.mark.slow
def test_nbgrader_gives_the_points_and_shows_the_mistake(tmp_path):
    def nbgrader(command):
        variables = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2]), "HOME": str(tmp_path)}
        variables["PATH"] = os.pathsep.join(
            [sysconfig.get_path("scripts"), os.environ["PATH"]]
        )  # for alembic
        subprocess.run(
            [sys.executable, "-m", "nbgrader", command, "hw"], cwd=tmp_path, env=variables, check=True
        )

    cells = [
        cell(TEXTBOOK, "answer", solution=True),
        cell("from rl_agents.homework import check", "imports", locked=True),
        cell(
            'assert check(value_iteration, "value_iteration")', "planning", grade=True, locked=True, points=4
        ),
        cell('check(td, "td").assert_passed()', "td", grade=True, locked=True, points=6),
    ]
    kernel = {"kernelspec": {"name": "python3", "language": "python", "display_name": "Python 3"}}
    save(nbformat.v4.new_notebook(cells=cells, metadata=kernel), tmp_path / "source/hw/work.ipynb")
    (tmp_path / "nbgrader_config.py").write_text("c.CourseDirectory.course_id = 'rl'")
    nbgrader("generate_assignment")
    released = nbformat.read(tmp_path / "release/hw/work.ipynb", 4)
    released.cells[0].source = edited_text(*MISTAKES["td"]["ends_at_time_limit"])
    save(released, tmp_path / "submitted/ada/hw/work.ipynb")
    nbgrader("autograde")

    with Gradebook(f"sqlite:///{tmp_path}/gradebook.db", "rl") as gradebook:
        submission = gradebook.find_submission("hw", "ada")
        assert (submission.score, submission.max_score) == (4, 10)
    assert "At a time limit you dropped" in (tmp_path / "autograded/ada/hw/work.ipynb").read_text("utf-8")
