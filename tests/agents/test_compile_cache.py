"""The disk cache of compiled loops is used, is never stale, and never gets in the way."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import rl_agents

TRAIN = """
import sys, numba.core.event, rl_agents
cls = getattr(rl_agents, sys.argv[1])
with numba.core.event.install_recorder("numba:compile") as compiles:
    agent = cls("TabularPolicy", "RLCourse/Chain-v0", 1.0, 0.5, initial_value=4).learn(10)
print(*agent.v_table[8:10], "compiled" if compiles.buffer else "cached")
"""


@pytest.fixture
def package(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(Path(rl_agents.__file__).parent, tmp_path / "rl_agents", ignore=ignored)


def start(package, agent="QLearning", **environment):
    inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    command = [sys.executable, "-c", TRAIN, agent]
    return subprocess.Popen(
        command, cwd=package.parent, env=inherited | environment, stdout=subprocess.PIPE, text=True
    )


def output(process):
    return process.communicate()[0].strip()


def test_it_is_used_until_it_is_damaged_or_any_source_changes(package):
    assert output(start(package)) == "2.0 1.0 compiled"
    assert output(start(package)) == "2.0 1.0 cached"
    for damaged in package.rglob("*.nb[ci]"):
        damaged.write_bytes(damaged.read_bytes()[:100])
    assert output(start(package)) == "2.0 1.0 compiled"
    rule = package / "algorithms/q_learning.py"
    rule.write_text(rule.read_text().replace("return r +", "return 3 * r +"))
    assert output(start(package)) == "2.0 3.0 compiled"


def test_nowhere_to_write_it(package):
    # A file in the folder's place stops root too, which permissions would not.
    for folder in [package, *(path for path in package.rglob("*") if path.is_dir())]:
        (folder / "__pycache__").touch()
    assert output(start(package, XDG_CACHE_HOME=os.devnull, HOME=os.devnull)) == "2.0 1.0 compiled"


@pytest.mark.slow
def test_eight_cold_processes_at_once_leave_it_sound(package):
    agents = ["QLearning", "SARSA", "ExpectedSARSA", "TD"]
    assert {output(process)[:7] for process in [start(package, agent) for agent in 2 * agents]} == {"2.0 1.0"}
    assert {output(start(package, agent)) for agent in agents} == {"2.0 1.0 cached"}
