"""Runs one program as a new process, and times it."""

import os
import shlex
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PATIENCE = 300  # seconds


class ProgramError(Exception):
    """A program ended with an error, or did not end."""


class Program(NamedTuple):
    """Python's command line, in which {} stands for the job's size."""

    line: str
    python: Path = Path(sys.executable)


class Run(NamedTuple):
    seconds: float
    compiled: bool  # it added to its cache


class Times(NamedTuple):
    cold: float
    warm: float


def call(function: str, *arguments: object, venv: str | None = None) -> Program:
    """`module.function` of this package, with the size as its first argument."""
    module, name = function.split(".")
    code = f"from benchmarks.jobs.{module} import {name}; {name}({{}}, *{arguments!r})"
    line = f"-c {shlex.quote(code)}"
    return Program(line, ROOT / venv / "bin/python") if venv else Program(line)


def command(line: str) -> Program:
    return Program(f"-c 'from rl_agents.cli import app; app()' {line}")


def run(program: Program, size: int, folder: Path, cache: str, compile_at_once: bool = False) -> Run:
    cached = folder / "caches" / cache
    variables = os.environ | {
        "PYTHONPATH": str(ROOT),
        "PYTHONDONTWRITEBYTECODE": "",  # an installed package has its bytecode
        "NUMBA_CACHE_DIR": str(cached),
        "RLCOURSE_COMPILE_AT_ONCE": str(int(compile_at_once)),
        "JAX_COMPILATION_CACHE_DIR": str(cached),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    words = [str(program.python), *shlex.split(program.line.format(size))]
    before, start = _bytes_in(cached), time.perf_counter()
    try:
        done = subprocess.run(
            words, cwd=folder, env=variables, timeout=PATIENCE, capture_output=True, text=True
        )
    except subprocess.TimeoutExpired as error:
        raise ProgramError(error) from None
    seconds = time.perf_counter() - start
    if done.returncode:
        raise ProgramError(f"{shlex.join(words)}\n{done.stdout}{done.stderr}")
    return Run(seconds, compiled=_bytes_in(cached) > before)


def _bytes_in(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
