"""The disk cache of compiled code is used, is never stale or wrong, and never gets in the way."""

import importlib
import multiprocessing
import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import llvmlite.binding
import numba
import numpy as np
import pytest

import rl_agents
from tests.faults.nursery import ROOT, limited, obey_permissions

pytestmark = pytest.mark.slow

MARK = 0x1122334455667788
KERNEL = f"""
from rl_agents.compiling import cached_njit

@cached_njit
def first_and_mark(values):
    return values[0], {MARK}
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "installed").mkdir()
    (tmp_path / "installed/small.py").write_text(KERNEL)
    return tmp_path / "installed"


def call_kernel(folder, dtype=np.int64):
    """In a child: what the kernel returns, and whether it came from disk."""
    numba.config.CACHE_DIR, sys.dont_write_bytecode = "", True
    sys.path.insert(0, str(folder))
    kernel = importlib.import_module("small").first_and_mark
    return *kernel(
        np.array([3, 1, 1, 1, 1, 1, 1, 1], dtype)
    ), "cached" if kernel.stats.cache_hits else "compiled"


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: bytes(len(content)),
        lambda content: content.replace(MARK.to_bytes(8, "little"), bytes(8)) + b".",
    ],
    ids=["emptied", "cut short", "zeroed", "other machine code"],
)
def test_a_damaged_file_is_replaced(damage, nursery, folder):
    assert nursery.run(lambda: call_kernel(folder)).result() == (3, MARK, "compiled")
    (file,) = folder.glob("__pycache__/*.nbc")
    file.write_bytes(damage(file.read_bytes()))
    assert nursery.run(lambda: call_kernel(folder)).result() == (3, MARK, "compiled")
    assert nursery.run(lambda: call_kernel(folder)).result() == (3, MARK, "cached")


def test_a_disk_that_fills_after_an_upgrade_leaves_no_old_code_in_use(nursery, folder):
    def on_a_full_disk():
        with limited(resource.RLIMIT_FSIZE, 2000):  # room for Numba's index, but not for the code
            return call_kernel(folder)

    nursery.run(lambda: call_kernel(folder)).result()
    (folder / "small.py").write_text(KERNEL.replace(str(MARK), "5000"))
    assert nursery.run(on_a_full_disk).result() == (3, 5000, "compiled")
    assert nursery.run(lambda: call_kernel(folder)).result() == (3, 5000, "compiled")
    assert len(list(folder.glob("__pycache__/*"))) == 1


def test_eight_cold_processes_at_once_leave_it_sound(nursery, folder):
    dtypes = [np.int8, np.int16, np.int64, np.float64]

    def eight_at_once():
        def start(dtype):
            together.wait()
            results.put(call_kernel(folder, dtype))

        forking = multiprocessing.get_context("fork")
        together, results = forking.Barrier(8), forking.Queue()
        for dtype in 2 * dtypes:
            forking.Process(target=start, args=[dtype]).start()
        return [results.get() for _ in range(8)]

    assert {result[:2] for result in nursery.run(eight_at_once).result()} == {(3, MARK)}
    for dtype in dtypes:
        assert nursery.run(lambda dtype=dtype: call_kernel(folder, dtype)).result() == (3, MARK, "cached")


@pytest.mark.parametrize(("home_mode", "second_time"), [(0o755, "cached"), (0o555, "compiled")])
def test_a_read_only_installation(home_mode, second_time, nursery, folder, tmp_path):
    def as_a_student():
        obey_permissions()
        os.environ["XDG_CACHE_HOME"] = str(tmp_path / "home/.cache")
        return call_kernel(folder)

    (tmp_path / "home").mkdir(home_mode)
    folder.chmod(0o555)
    assert nursery.run(as_a_student).result() == (3, MARK, "compiled")
    assert nursery.run(as_a_student).result() == (3, MARK, second_time)
    assert [path.name for path in folder.iterdir()] == ["small.py"]


def test_ctrl_c_while_llvm_makes_code_is_not_lost(nursery, folder):
    def interrupted():
        def press(*arguments):
            llvmlite.binding.ExecutionEngine._find_module_ptr = find_module
            signal.raise_signal(signal.SIGINT)
            return find_module(*arguments)

        find_module = llvmlite.binding.ExecutionEngine._find_module_ptr  # which LLVM's callbacks use
        llvmlite.binding.ExecutionEngine._find_module_ptr = press
        with pytest.raises(KeyboardInterrupt):
            call_kernel(folder)
        return call_kernel(folder)[:2]

    assert nursery.run(interrupted).result() == (3, MARK)


INTERRUPT_THE_START = """
import signal, sys, numpy as np, small
from numba.core.base import BaseContext

def press(context, definitions):
    definitions = list(definitions)
    if any(code.__name__ == "getitem_arraynd_intp" for code, _, _ in definitions):
        BaseContext.insert_func_defn = insert
        signal.raise_signal(signal.SIGINT)
    insert(context, definitions)

insert, BaseContext.insert_func_defn = BaseContext.insert_func_defn, press
try:
    small.first_and_mark(np.ones(1))
except KeyboardInterrupt:
    print(*small.first_and_mark(np.ones(1)))
"""


def test_ctrl_c_while_numba_fills_its_registries_breaks_nothing(folder):
    assert python(INTERRUPT_THE_START, folder, PYTHONPATH=str(ROOT)) == f"1.0 {MARK}"


def python(script, folder, **environment):
    inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    command = [sys.executable, "-c", script]
    return subprocess.check_output(command, cwd=folder, env=inherited | environment, text=True).strip()


ALLOCATE = """
import sys, numpy as np
from rl_agents.compiling import cached_njit

@cached_njit
def roots(n):
    return np.sqrt(np.array([n, 4.0]))

print(*roots(1), "with the compiler" if "numba.np.linalg" in sys.modules else "without")
"""


def test_code_from_disk_runs_without_the_compiler_s_imports(folder):
    (folder / "allocate.py").write_text(ALLOCATE)
    assert python("import allocate", folder, PYTHONPATH=str(ROOT)) == "1.0 2.0 with the compiler"
    assert python("import allocate", folder, PYTHONPATH=str(ROOT)) == "1.0 2.0 without"


TRAIN = """
import numba.core.event, rl_agents
with numba.core.event.install_recorder("numba:compile") as compiles:
    agent = rl_agents.QLearning("TabularPolicy", "RLCourse/Chain-v0", 1.0, 0.5, initial_value=4).learn(10)
print(*agent.v_table[8:10], "compiled" if compiles.buffer else "cached")
"""


EDIT_AFTER_IMPORT = """
import pathlib
from rl_agents import QLearning
rule = pathlib.Path("rl_agents/algorithms/q_learning.py")
rule.write_text(rule.read_text().replace("return r +", "return 3 * r +"))
"""


def test_a_loop_is_cached_until_a_source_changes_and_never_as_code_that_was_not_imported(tmp_path):
    ignored = shutil.ignore_patterns("*.nbc", "*.waited")
    shutil.copytree(Path(rl_agents.__file__).parent, tmp_path / "rl_agents", ignore=ignored)
    assert python(TRAIN, tmp_path) == "2.0 1.0 compiled"
    assert python(TRAIN, tmp_path) == "2.0 1.0 cached"
    assert python(EDIT_AFTER_IMPORT + TRAIN, tmp_path) == "2.0 1.0 compiled"
    for path in [package := tmp_path / "rl_agents", *package.rglob("*")]:
        path.chmod(0o555)
    # One who can write nowhere reads what is there, and compiles the rest.
    as_a_student = f"from tests.faults.nursery import obey_permissions; obey_permissions(){TRAIN}"
    nowhere = {"PYTHONPATH": str(ROOT), "XDG_CACHE_HOME": str(package)}
    assert python(as_a_student, tmp_path, **nowhere) == "2.0 3.0 compiled"
