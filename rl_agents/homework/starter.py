"""A starter assignment: its file, the students' stubs, and the archive that Gradescope wants."""

import io
import os
import re
import secrets
import textwrap
import zipfile
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

from rl_agents.files import replacing
from rl_agents.homework.assignment import MEMORY_MB, Assignment, read_assignment
from rl_agents.homework.exercises import find_exercise
from rl_agents.homework.time_limit import SECONDS
from rl_agents.writing import refuse_to_replace

USUAL_EXERCISES = "policy_evaluation", "value_iteration", "td", "sarsa", "q_learning"
_PACKAGES = Path(__file__).parents[2]
# Marking needs none of these, and they would fill Gradescope's image with gigabytes.
_UNNEEDED = re.compile(r"torch|stable-baselines3|pygame|.*extra ==")

_ASSIGNMENT = """\
seconds = {seconds:g}  # of processor time, for each exercise
memory_mb = {memory_mb}  # for a submission and all the processes that it starts
partial_credit = true  # half the points where one known mistake is all that is wrong
own_problems = false  # whether each student's problems are drawn from their name
secret = "{secret}"  # draws the problems, so keep this file from the students

[points]
{points}
"""
_LEARNING = """
[learning]
steps = 10_000
gamma = 0.95
target = 0.9  # the share of the way from acting blindly to the optimum that earns full marks
# env = "FrozenLake-v1"  # or a map or a table in this folder; by default, a maze is drawn
"""
_STUBS = '''\
"""Write each function, and keep its name and its parameters. Run this file to check your work.

An `env` is a Gymnasium environment with env.observation_space.n states and env.action_space.n actions:

    s, info = env.reset()
    s_next, r, terminated, truncated, info = env.step(a)
"""

import numpy as np


{functions}if __name__ == "__main__":
    from rl_agents.homework import check

{checks}
'''
_SETUP = """\
#!/usr/bin/env bash
set -euo pipefail
cd /autograder
python=python3
python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' || python=python3.11
apt-get update
apt-get install -y "$python" "$python-venv"
"$python" -m venv venv
venv/bin/pip install -r source/requirements.txt
"""
_RUN = """\
#!/usr/bin/env bash
set -euo pipefail
cd "$(dirname "$0")"
PYTHONPATH="$PWD/source" venv/bin/python -P -c 'from rl_agents.cli import app; app()' \\
    mark source/assignment.toml submission --gradescope results/results.json --overwrite
"""


def write_starter(
    folder: str | os.PathLike[str], exercises: Iterable[str] | None = None, *, overwrite: bool = False
) -> list[Path]:
    """Write `assignment.toml`, and from it `homework.py` and `autograder.zip`. Returns the files written.

    An assignment file that is there already is kept, so that the other two can be brought up to date.
    """
    path, stubs, archive = (
        Path(folder, name) for name in ("assignment.toml", "homework.py", "autograder.zip")
    )
    if exercises and path.exists():
        raise FileExistsError(f"{path} exists. List the exercises in it, or choose another folder.")
    for each in (stubs, archive):
        refuse_to_replace(each, overwrite)
    written = [] if path.exists() else [_write(path, _assignment_text(exercises or USUAL_EXERCISES).encode())]
    assignment = read_assignment(path)
    packed = _gradescope_archive(path, assignment)
    return [*written, _write(stubs, _stubs(assignment).encode()), _write(archive, packed)]


def _write(path: Path, content: bytes) -> Path:
    with replacing(path) as file:
        file.write(content)
    return path


def _assignment_text(exercises: Iterable[str]) -> str:
    names = dict.fromkeys(find_exercise(name).name for name in exercises)
    points = "\n".join(f"{name} = 10" for name in names)
    text = _ASSIGNMENT.format(
        seconds=SECONDS, memory_mb=MEMORY_MB, secret=secrets.token_hex(8), points=points
    )
    return text + _LEARNING * ("learning" in names)


def _stubs(assignment: Assignment) -> str:
    functions, checks = "", []
    for name, parameters, task, *_ in assignment.exercises.values():
        body = textwrap.indent(f'"""{task}\n"""\nraise NotImplementedError', "    ")
        functions += f"def {name}({parameters}):\n{body}\n\n\n"
        options = {} if assignment.seconds == SECONDS else {"seconds": assignment.seconds}
        options |= assignment.learning if name == "learning" else {}
        given = "".join(f", {key}={value!r}" for key, value in options.items())
        checks.append(f'    print(check({name}, "{name}"{given}))')
    return _STUBS.format(functions=functions, checks="\n".join(checks))


def _gradescope_archive(path: Path, assignment: Assignment) -> bytes:
    """It carries this library, so that Gradescope marks with the version that the instructor tried."""
    requirements = [line for line in metadata.requires("rlcourse") or () if not _UNNEEDED.match(line)]
    with zipfile.ZipFile(
        content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, strict_timestamps=False
    ) as archive:
        for name, text in {"setup.sh": _SETUP, "run_autograder": _RUN}.items():
            script = zipfile.ZipInfo(name)
            script.external_attr = 0o100755 << 16
            archive.writestr(script, text)
        archive.writestr("requirements.txt", "\n".join(requirements) + "\n")
        archive.write(path, path.name)
        if (env := assignment.learning.get("env")) and (path.parent / env).is_file():
            if Path(env).is_absolute() or ".." in Path(env).parts:
                raise ValueError(f"Put {env} into {path.parent}, so that it can go into the archive.")
            archive.write(path.parent / env, env)
        for package in ("rl_agents", "rl_envs"):
            for file in sorted((_PACKAGES / package).rglob("*.py*")):
                if file.suffix in (".py", ".pyi") and "examples" not in file.relative_to(_PACKAGES).parts:
                    archive.write(file, file.relative_to(_PACKAGES))
    return content.getvalue()
