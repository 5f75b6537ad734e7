"""Marking a folder, as instructors and Gradescope do."""

import contextlib
import csv
import io
import json
import re
import shlex
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import nbformat
import psutil
import pytest

from rl_agents.homework import mark, write_starter
from rl_agents.homework.assignment import read_assignment
from rl_agents.homework.exercises import EXERCISES
from rl_agents.homework.submissions import find_submissions
from tests.cli.conftest import rlcourse  # noqa: F401
from tests.homework.mistakes import MISTAKES, TEXTBOOK, edited_text
from tests.homework.troubles import SLEEPER, TROUBLES, misbehaving

# ruff: noqa: F811
ROOT = Path(__file__).parents[2]
TWO = "[points]\nvalue_iteration = 4\nq_learning = 6\n"
HALF_RIGHT = edited_text(*MISTAKES["q_learning"]["ends_at_time_limit"])


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def marked(folder, files, assignment=TWO):
    write(folder, {"a.toml": assignment} | {f"in/{name}": content for name, content in files.items()})
    return {
        marks.student: marks
        for marks in mark(folder / "a.toml", folder / "in", folder / "out", jobs=2, overwrite=True)
    }


def notebook(*cells):
    return nbformat.writes(nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells))))


@pytest.mark.slow
def test_trouble_costs_one_exercise_and_leaves_no_process(tmp_path):
    files = {f"{name}.py": misbehaving(line) for name, (line, _) in TROUBLES.items()}
    pid_file = tmp_path / "pid"
    noting = f"started or started.append(subprocess.Popen({SLEEPER}, start_new_session=True))"
    files["leaves_a_child.py"] = misbehaving(
        f"{noting}; open({str(pid_file)!r}, 'w').write(str(started[0].pid))"
    )
    found = marked(tmp_path, files, "seconds = 1.5\nmemory_mb = 200\n" + TWO)
    for name, (_, message) in TROUBLES.items():
        assert found[name].points == {"value_iteration": 0 if message else 4, "q_learning": 6}, name
        assert (message or "passed") in str(found[name].reports["value_iteration"])
    assert not psutil.pid_exists(int(pid_file.read_text()))


def test_stopping_the_marker_ends_the_submission(tmp_path):
    pid_file = tmp_path / "pid"
    hangs = misbehaving(f"open({str(pid_file)!r}, 'w').write(str(os.getpid())); time.sleep(600)")
    write(tmp_path, {"a.toml": "seconds = 100\n" + TWO, "in/ada.py": hangs})
    command = [sys.executable, "-c", "from rl_agents.cli import app; app()", "mark"]
    marker = subprocess.Popen(
        [*command, tmp_path / "a.toml", tmp_path / "in", "-o", tmp_path / "out"], cwd=ROOT
    )
    while marker.poll() is None and not (pid_file.exists() and pid_file.read_text()):
        time.sleep(0.05)
    student = psutil.Process(int(pid_file.read_text()))
    marker.terminate()
    assert marker.wait() == 130
    with contextlib.suppress(psutil.NoSuchProcess):
        deadline = time.monotonic() + 30
        while student.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.05)
    assert not (tmp_path / "out/marks.csv").exists()


def test_submissions_as_people_save_them(tmp_path):
    trains = """
import matplotlib.pyplot as plt, not_installed
env = make_my_environment()
Q = q_learning(env, int(input("episodes? ")), 0.1, 0.9, 0.1)
while True:
    plt.show()
"""
    constants = """
SETTINGS = {}
SETTINGS["tolerance"] = 1e-6
def set_up():
    global START
    START = 0.0
set_up()
SHIFT = 0
while True:
    SHIFT = set_up()
"""
    found = marked(
        tmp_path,
        {
            "windows.PY": ("# γ\n" + TEXTBOOK + trains).replace("\n", "\r\n").encode("utf-8-sig"),
            "cells.ipynb": notebook(
                "%matplotlib inline\n!pip install gymnasium\nfiles = !ls\nnp.max?",
                "%%bash\nls -l | wc $HOME",
                "def q_learning(env): first_try",
                "this is not Python",
                "1 / 0",
                "%%time\n" + TEXTBOOK.replace("change < 1e-5", "(change\n % 1e9) < 1e-5"),
                trains,
            ),
            "globals.py": constants
            + edited_text("1e-5", "SETTINGS['tolerance']", "total = 0.0", "total = START + SHIFT"),
            "Ada Lovelace_1234_assignsubmission_file_/hw/solution.py": "from tools import *\nfrom tools import "
            "value_iteration\ndef q_learning(*arguments): return learn(*arguments)",
            "Ada Lovelace_1234_assignsubmission_file_/hw/tools.py": TEXTBOOK.replace(
                "def q_learning", "def learn"
            ),
            "Ada Lovelace_1234_assignsubmission_file_/homework.py": "def q_learning(): raise NotImplementedError",
            "Ada Lovelace_1234_assignsubmission_file_/.ipynb_checkpoints/old.py": HALF_RIGHT,
            "turingalan_LATE_5678_901234_hw-1.py": "from tools import value_iteration, q_learning",
            "turingalan_LATE_5678_901235_tools.py": TEXTBOOK,
            "HW_1_grace_attempt_2026-01-02-03-04-05_random.py": TEXTBOOK,
            "HW_1_grace_attempt_2026-01-02-03-04-05.txt": "a receipt",
            ".DS_Store": "",
        },
    )
    names = ["Ada Lovelace_1234", "grace", "cells", "globals", "turingalan_5678", "windows"]
    assert {name: marks.total for name, marks in found.items()} == dict.fromkeys(names, 10)


@pytest.mark.slow
def test_what_works_for_the_student_works_for_the_marker(tmp_path):
    def calling(module, *names):
        return f"import {module}\n" + "".join(
            f"def {name}(*a): return {module}.my_{name}(*a)\n" for name in names
        )

    both = "value_iteration", "q_learning"
    tools = edited_text(
        "def value_iteration", "def my_value_iteration", "def q_learning", "def my_q_learning"
    )
    uses = "check(q_learning, 'q_learning'), check(value_iteration, 'value_iteration')"
    files = {
        "redefines.ipynb": notebook(TEXTBOOK, uses, "def choose(Q, s, epsilon): pass", "max = 3"),
        "repairs.ipynb": notebook(
            edited_text("old + alpha * (target - old)", "0"),
            uses,
            "def moved(old, target, alpha): return old + alpha * (target - old)",
            "def main(): q_learning()",
            "main()",
        ),
        "indented.ipynb": notebook("  import random\n  x = 1", edited_text("import random", "")),
        "main.py": edited_text("random.random()", "rng.random()")
        + "if __name__ == '__main__':\n  rng = random.Random(0)\n  choose = None\n"
        + "  while True: rng = rng.x = zeros(0)",
        "result.ipynb": notebook(TEXTBOOK, "q_learning = q_learning(exit())", "value_iteration, = [3]"),
        "history.ipynb": notebook(
            "history = []",
            edited_text("    Q = zeros(env)", "    Q = zeros(env); history.append(Q)"),
            "while True: history.append(q_learning)",
            uses,
        ),
        "placeholder.py": edited_text("random.random()", "rng.random()")
        + "rng = None\nif __name__ == '__main__':\n  rng = random.Random(0)",
        "installs.ipynb": notebook(
            "!pip install a \\\n  b c\nimport absent, random", edited_text("import random", "")
        ),
        "checks/a.py": calling("tools", *both),
        "checks/tools.py": f"from rl_agents.homework import check\n{tools}\nprint(check(td, input()))",
        "patches.ipynb": notebook(
            "class Rules: pass\nRULES = {}\nSTART = []\nSTART.insert(0, 0.0)",
            "def add_to(cls): return lambda f: setattr(cls, f.__name__, f)",
            "def register(f): RULES[f.__name__] = f",
            "@add_to(Rules)\ndef best(q): return max(q)",
            "@register\ndef size(q): return len(q)",
            "setattr(Rules, 'zero', START[0])",
            edited_text("max(q)", "Rules.best(q)", "len(q)", "RULES['size'](q)", "[0.0]", "[Rules.zero]"),
        ),
        "records.ipynb": notebook(
            "history = []\ndef train():\n  while True: history.append(0); history.pop()\ntrain()",
            edited_text("    Q = zeros(env)", "    Q = zeros(env); history.append(Q)"),
        ),
        "mends.ipynb": notebook(
            edited_text("old + alpha * (target - old)", "target"),
            uses,
            "def moved(old, target, alpha): return old + alpha * (target - old)",
        ),
        "unfinished.py": edited_text(
            "def backup",
            "def todo():\n  # later\ndef backup",
            "def sarsa(",
            "def f():\n  x = (\n\ndef sarsa((",
        )
        + "return",
        "HW_1_twice_attempt_2026-01-02-03-04-05_hw.py": HALF_RIGHT,
        "HW_1_twice_attempt_2026-01-03-03-04-05_hw.py": TEXTBOOK,
        "HW_1_renames_attempt_2026-01-02-03-04-05_hw.py": HALF_RIGHT,
        "HW_1_renames_attempt_2026-01-02-03-04-05_tools.py": tools,
        "HW_1_renames_attempt_2026-01-03-03-04-05_fixed.py": calling("tools", *both),
        "HW_1_thrice_attempt_2026-01-01-03-04-05_hw/a.py": HALF_RIGHT,
        "HW_1_thrice_attempt_2026-01-02-03-04-05_hw/a.py": TEXTBOOK,
        "HW_1_thrice_attempt_2026-01-03-03-04-05_hw/a.py": edited_text("def q_learning", "def unused"),
        "roe_1004_50004_hw.ipynb": notebook(HALF_RIGHT),
        "roe_LATE_1004_50099_hw-1.ipynb": notebook(TEXTBOOK),
        "parts_1005_50005_part-1.py": edited_text("def q_learning", "def unused"),
        "parts_1005_50006_part-2.py": edited_text("def value_iteration", "def unused"),
        "results/homework.py": TEXTBOOK,
        "results/plots.py": "import homework\nq_learning = homework.q_learning(*input())",
        "cs_285_2026_ada.py": TEXTBOOK,
        "cs_285_2026_bob.py": edited_text("max(q)", "np.max(q)"),
        "path/hw/a.py": "import sys\nsys.path.insert(0, 'lib')\n" + calling("tools", *both),
        "path/hw/lib/tools.py": tools,
        "package/src/a.py": calling("src.tools", *both),
        "package/src/tools.py": tools,
        "shadows/a.py": calling("trace", *both),
        "shadows/trace.py": tools,
        "again_111_2222_hw-1.py": calling("tools", *both),
        "again_111_2223_tools-1.py": tools,
        "HW_1_john_doe_attempt_2026-01-02-03-04-05_hw.py": TEXTBOOK,
        "HW_1_jane_doe_attempt_2026-01-02-03-04-05_hw.py": TEXTBOOK,
    }
    for name, other in (both, both[::-1]):
        files[f"folders/{name}/a.py"] = calling("tools", name)
        files[f"folders/{name}/tools.py"] = tools.replace(f"my_{other}", "unused")
    found = marked(tmp_path, files)
    assert [marks.feedback() for marks in found.values() if marks.total != 10] == []
    assert {"john_doe", "jane_doe"} < set(found)
    notes = [found[name].row()["notes"] for name in ("john_doe", "twice", "roe_1004")]
    assert notes == ["", "handed in again", "late, handed in again"]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells queueing from waiting")
def test_only_the_students_own_work_counts_towards_the_time(tmp_path):
    work = "import time\nend = time.process_time() + {}\nwhile time.process_time() < end: pass"
    # Eight processes share a core, so 0.25 s of work take 2 s.
    crowds = "import os\nos.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\nfor _ in range(7):\n"
    crowds += "    if not os.fork():\n        while True: pass\n"
    files = {
        "crowded/a.py": misbehaving(f"started or started.append(exec({crowds + work.format(0.25)!r}))"),
        "imports/a.py": misbehaving("import slow"),
        "imports/slow.py": work.format(0.6),
    }
    found = marked(tmp_path, files, "seconds = 0.4\nmemory_mb = 2000\n[points]\nvalue_iteration = 1")
    assert [marks.feedback() for marks in found.values() if marks.total != 1] == []


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a signal")
def test_an_interrupt_ends_a_submission_that_is_stuck_outside_python(tmp_path):
    pid_file = tmp_path / "pid"
    stuck = misbehaving(f"open({str(pid_file)!r}, 'w').write(str(os.getpid())); sum(range(10**10))")
    write(tmp_path, {"a.toml": "seconds = 100\n" + TWO, "in/a.py": stuck, "pid": ""})
    code = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    code += "import sys, rl_agents.homework as h; h.mark(*sys.argv[1:])"
    with subprocess.Popen(
        [sys.executable, "-c", code, *(tmp_path / each for each in ("a.toml", "in", "out"))]
    ) as marker:
        while not pid_file.read_text() and marker.poll() is None:
            time.sleep(0.05)
        submission = psutil.Process(int(pid_file.read_text()))
        marker.send_signal(signal.SIGINT)
    with contextlib.suppress(psutil.NoSuchProcess):
        psutil.wait_procs([submission], timeout=3)
        status = submission.status()
        submission.kill()
        assert status == psutil.STATUS_ZOMBIE


def test_what_cannot_be_marked_says_why(tmp_path):
    cases = {
        "syntax.py": (
            "def q_learning(:\n",
            "not passed\n- syntax.py is not valid Python: invalid syntax (line 1)",
        ),
        "latin.py": ((TEXTBOOK + "# é").encode("latin-1"), "cannot be read as UTF-8"),
        "broken.ipynb": (notebook(TEXTBOOK)[:-50], "cannot be read as a Jupyter notebook"),
        "essay.pdf": ("", "no .py or .ipynb file in essay.pdf"),
        "needs.py": (
            "import absent\n" + edited_text("future = max(q)", "absent.max(q)"),
            "No module named 'absent'",
        ),
        "module/a.py": ("from tools import learn\ndef q_learning(*a): learn(*a)", "At tools.py, line 2"),
        "order.py": ("def q_learning(env, alpha, gamma, eps, n): 1 / 0", "with eps=episodes, n=epsilon"),
        "twice/a.py": (TEXTBOOK, "written differently in a.py and b.py"),
        "helpers/a.py": (TEXTBOOK, "a helper of it is written differently"),
    }
    files = {name: content for name, (content, _) in cases.items()} | {"twice/b.py": HALF_RIGHT}
    files["module/tools.py"] = "def learn(*a): absent.learn(*a)\nimport absent"
    files["helpers/b.py"] = edited_text("best = max(q)", "best = min(q)")
    for student, marks in marked(tmp_path, files).items():
        (message,) = (message for name, (_, message) in cases.items() if name.startswith(student))
        assert marks.points["q_learning"] == 0
        assert message in marks.feedback()


def test_names_and_messages_stay_text(tmp_path, rlcourse, monkeypatch):
    monkeypatch.setenv("PASSWORD", "hunter2")
    name = "=1+1,\x1b[2J"
    leak = "raise ValueError('\\x1b[31m' + os.environ.get('PASSWORD', 'unknown'))"
    write(tmp_path, {"a.toml": TWO, f"in/{name}.py": misbehaving(leak), "in/half.py": HALF_RIGHT})
    printed = rlcourse("mark a.toml in")
    table = (tmp_path / "marks/marks.csv").read_text("utf-8-sig")
    feedback = (tmp_path / f"marks/feedback/{name}.txt").read_text("utf-8")
    assert "no sandbox" in printed
    assert "no points" not in printed
    assert "\x1b" not in printed + table + feedback
    assert "\\x1b[31munknown" in feedback
    assert [(row["student"], row["total"]) for row in csv.DictReader(table.splitlines())] == [
        ("'=1+1,\\x1b[2J", "6.0"),
        ("half", "7.0"),
    ]
    assert "marks.csv exists" in rlcourse("mark a.toml in", status=2)


@pytest.mark.parametrize(
    ("names", "students"),
    [
        ("lee_11_500_hw.py lee_11_501_utils-1.py roe_LATE_7_502_hw.py", "lee_11 roe_7"),
        ("lee_111_5000_hw.py lee_111_5001_hw-1.py", "lee_111"),
        ("hw_1_4711_ada.py hw_1_4712_bob.py", "hw_1_4711_ada hw_1_4712_bob"),
        ("HW_1_5_cy.py hw_1_6_ada.py hw_1_7_bob.py", "HW_1_5_cy hw_1_6_ada hw_1_7_bob"),
        ("cs_285_4711_hw.py cs_285_4712_hw.py", "cs_285_4711_hw cs_285_4712_hw"),
    ],
)
def test_only_names_from_canvas_join_files(tmp_path, names, students):
    write(tmp_path, dict.fromkeys(names.split(), ""))
    assert [each.student for each in find_submissions(tmp_path, [])] == students.split()


def test_marking_again_removes_only_its_own_feedback_and_archives_are_named(tmp_path, rlcourse, monkeypatch):
    marked(tmp_path, {"=gone.pdf": "", "ada/a.py": "", "ada/new.ZIP": "", "bob.zip": ""})
    (tmp_path / "in/=gone.pdf").unlink()
    write(tmp_path, {"out/feedback/student.txt": "by hand"})
    monkeypatch.chdir(tmp_path)
    printed = rlcourse("mark a.toml in -o out --overwrite")
    assert {path.stem for path in tmp_path.glob("out/feedback/*")} == {"ada", "bob", "student"}
    assert re.search(r"ada .*new.ZIP not opened.*\nbob .*bob.zip not opened", printed)


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def test_a_zip_is_opened_within_the_limits_and_its_folder(tmp_path):
    good = zipped({"hw/a.py": HALF_RIGHT, "__MACOSX/hw/._a.py": "(", str(tmp_path / "escaped.py"): ""})
    files = {"ada.zip": good, "bob.py": HALF_RIGHT, "cy/a.py": "", "cy/old.zip": good}
    files |= {
        "big.zip": zipped({"a.py": " " * (100 * 2**20 + 1)}),
        "torn.zip": good[:40] + bytes(20) + good[60:],
    }
    marks = marked(tmp_path, files)
    assert marks["ada"].points == marks["bob"].points
    assert marks["ada"].total > 0 == marks["cy"].total
    assert (marks["ada"].notes, marks["cy"].notes) == ("", "old.zip not opened")
    assert "100 MB in all" in marks["big"].feedback()
    assert "torn.zip cannot be opened" in marks["torn"].feedback()
    assert not (tmp_path / "escaped.py").exists()


def test_zips_that_are_handed_in_again_come_from_windows_or_hold_another(tmp_path):
    windows = {"hw\\a.py": TEXTBOOK, "hw\\.ipynb_checkpoints\\a-checkpoint.py": HALF_RIGHT}
    files = {
        "ada_1001_50001_hw.zip": zipped({"hw/a.py": HALF_RIGHT}),
        "ada_1001_50002_hw-1.zip": zipped({"hw/a.py": TEXTBOOK}),
        "bob.zip": zipped(windows),
        "cy.zip": zipped({"a.py": TEXTBOOK, "hw/final.zip": b"", "__MACOSX/hw/._final.zip": b""}),
    }
    assert {name: (each.total, each.notes) for name, each in marked(tmp_path, files).items()} == {
        "ada_1001": (10, "handed in again"),
        "bob": (10, ""),
        "cy": (10, "final.zip not opened"),
    }


def test_a_zip_replaces_the_loose_code_of_an_earlier_attempt(tmp_path):
    files = {
        "HW_ada_attempt_2026-01-02-03-04-05_a.py": HALF_RIGHT,
        "HW_ada_attempt_2026-01-03-03-04-05_hw.zip": zipped({"a.py": TEXTBOOK}),
    }
    [mark] = marked(tmp_path, files).values()
    assert (mark.total, mark.notes) == (10, "handed in again")


def test_the_learning_tasks_environment_takes_options(tmp_path):
    task = 'secret = "s"\n[points]\nlearning = 1\n[learning]\nenv = "maze.txt"\ngamma = 0.5\nsteps = 99\n'
    write(tmp_path, {"maze.txt": "S.\n#+"})
    found = marked(tmp_path, {"a.py": TEXTBOOK}, task + "env_options = {slip = 0, step_reward = 0}")
    assert "the optimum 0.5," in found["a"].feedback()


def test_partial_credit_can_be_turned_off(tmp_path):
    assert marked(tmp_path, {"half.py": HALF_RIGHT}, "partial_credit = false\n" + TWO)["half"].total == 4


def test_own_problems_follow_the_name_and_the_marks_repeat(tmp_path):
    unseeded = edited_text("random.random()", "np.random.default_rng().random()")
    task = 'secret = "s"\n[points]\nlearning = 1\n[learning]\nsteps = 300\n'

    def reports(assignment):
        found = marked(tmp_path, {"a.py": unseeded, "b.py": unseeded}, assignment)
        return [str(marks.reports["learning"]) for marks in found.values()]

    same, own = reports(task), reports("own_problems = true\n" + task)
    assert "After 300 steps" in same[0]
    assert same[0] == same[1] != own[0] != own[1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", r"list the exercises under \[points\]"),
        ("[points]\nq_lerning = 1", "Did you mean q_learning"),
        ("[points]\ntd = -1", "points of td must be a finite number of at least 0"),
        ("[points]\ntd = 1\nTD = 2", "listed twice"),
        ("[points]\ntd = 1,5", "line 2"),
        ("second = 3\n" + TWO, "Did you mean seconds"),
        (TWO + "seconds = 3", "Move it to the top"),
        ('own_problems = "no"\n' + TWO, "true or false"),
        (TWO + "[learning]\nsteps = 5", "has no points"),
        ("[points]\nlearning = 1", "needs secret"),
        ('secret = "s"\n[points]\nlearning = 1\n[learning]\nenv = "Gambler"', "state .* lacks action"),
        ('secret = "s"\n[points]\nlearning = 1\n[learning]\nenv = "Chain"', "blindly is as good"),
    ],
)
def test_a_doubtful_assignment_is_refused(tmp_path, text, message):
    write(tmp_path, {"a.toml": text})
    with pytest.raises(ValueError, match=f"a.toml: .*{message}"):
        read_assignment(tmp_path / "a.toml")


def test_the_starter_has_a_stub_for_each_exercise(tmp_path):
    write_starter(tmp_path, EXERCISES)
    printed = subprocess.run(
        [sys.executable, tmp_path / "homework.py"], capture_output=True, text=True
    ).stdout
    assert printed.count("not written yet") == len(EXERCISES)
    with pytest.raises(FileExistsError, match=r"homework\.py exists"):
        write_starter(tmp_path)
    write(tmp_path, {"assignment.toml": (edited := "seconds = 30\n" + TWO)})
    write_starter(tmp_path, overwrite=True)
    assert (tmp_path / "assignment.toml").read_text() == edited
    assert 'check(q_learning, "q_learning", seconds=30' in (tmp_path / "homework.py").read_text()
    assert re.findall(r"def (\w+)", (tmp_path / "homework.py").read_text()) == [
        "value_iteration",
        "q_learning",
    ]


def test_gradescopes_archive_marks_a_submission(tmp_path):
    task = 'secret = "s"\n' + TWO + 'learning = 2\n[learning]\nenv = "maze.txt"\nsteps = 1000'
    write(tmp_path, {"hw/assignment.toml": task, "hw/maze.txt": "slip: 0\nS.\n#.\n+.\n"})
    write_starter(tmp_path / "hw")
    root = tmp_path / "autograder"
    with zipfile.ZipFile(tmp_path / "hw/autograder.zip") as archive:
        archive.extractall(root / "source")
    write(
        root,
        {
            "run_autograder": (root / "source/run_autograder").read_text(),
            "submission/homework.py": HALF_RIGHT,
            "submission_metadata.json": json.dumps({"users": [{"email": "ada@example.com"}]}),
            "venv/bin/python": f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"',
        },
    )
    left_out = "torch", "stable_baselines3", "pygame"
    write(root, {f"source/{name}.py": "raise ImportError" for name in left_out})
    (root / "venv/bin/python").chmod(0o755)
    subprocess.run(["bash", "-n", root / "source/setup.sh"], check=True)
    assert b"ada@example.com" in subprocess.check_output(["bash", root / "run_autograder"])
    results = json.loads((root / "results/results.json").read_text())
    assert results["score"] == 9
    assert [(test["score"], test["max_score"]) for test in results["tests"]] == [(4, 4), (3, 6), (2, 2)]
    assert "At a time limit" in results["tests"][1]["output"]
    requirements = (root / "source/requirements.txt").read_text()
    assert "gymnasium" in requirements
    assert "torch" not in requirements


def test_the_manual_leads_to_a_marked_class(tmp_path, rlcourse):
    page = (ROOT / "docs/homework.md").read_text("utf-8")
    write(tmp_path, {"submissions/ada.py": TEXTBOOK})
    for line in re.findall(r"^rlcourse ([^#\n]*)", page, re.MULTILINE):
        rlcourse(line)
    assert (tmp_path / "marks/feedback/ada.txt").read_text().startswith("ada: 30 of 30")
    write(tmp_path, {"shown.toml": re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1]})
    assert read_assignment(tmp_path / "shown.toml").points["learning"] == 20
    assert all(f"`{name}({exercise.parameters})`" in page for name, exercise in EXERCISES.items())
