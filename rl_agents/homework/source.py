"""Taking one function out of a submission's scripts and notebooks.

Only the top-level statements that the function depends on are run. The rest may train, plot, ask for input or fail.
"""

import ast
import builtins
import contextlib
import importlib
import linecache
import math
import os
import sys
import types
from collections.abc import Iterator
from functools import partial
from importlib.machinery import FileFinder, SourceFileLoader
from pathlib import Path
from typing import Any

from rl_agents.homework.calling import crash_message
from rl_agents.homework.report import Failure
from rl_agents.homework.statements import Statement, cells_of, statements_of, without_broken_blocks
from rl_agents.homework.submissions import EARLIER


class Source:
    """The scripts and notebooks in a folder."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._libraries = folder, sys.path.copy()
        self._unreadable: list[str] = []
        self._troubles: list[str] = []
        sys.path_hooks.insert(0, self._finder_for)
        files = sorted(path for path in folder.rglob("*") if path.is_file())
        self._files = {path: list(self._statements(path)) for path in files}

    def load(self, name: str, latest_helpers: bool) -> tuple[Any, list[str], bool]:
        """The function, what went wrong in the code that it may need, and whether `latest_helpers` matters."""
        path = self._file_with(name)
        self._start_beside(path)
        module = sys.modules["submission"] = types.ModuleType("submission")
        module.__file__, self._troubles[:] = str(path), self._unreadable
        function, versions = None, [_needed(self._files[path], name, latest) for latest in (False, True)]
        for statement in versions[latest_helpers]:
            _run(statement, module, self._troubles)
            _import_ahead(statement.node)
            if callable(vars(module).get(name)):  # a curve or a number may get its name afterwards
                function = vars(module)[name]
        if function is None:
            raise Failure(
                "\n".join([f"`{name}` is not a function once {path.name} has run.", *self._troubles])
            )
        return function, self._troubles, versions[0] != versions[1]

    def _finder_for(self, folder: str) -> FileFinder:
        if not Path(folder).resolve().is_relative_to(self._folder):
            raise ImportError(folder)
        loader: Any = partial(_OwnModuleLoader, self._troubles)
        return FileFinder(folder, (loader, [".py"]))

    def _start_beside(self, path: Path) -> None:
        """As if the student ran this file. Another exercise's folder may have modules of the same names."""
        for name, module in list(sys.modules.items()):
            if str(getattr(module, "__file__", "")).startswith(str(self._folder)):
                del sys.modules[name]
        own = [str(folder) for folder in path.parents if folder.is_relative_to(self._folder)]
        earlier = list(map(str, sorted((self._folder / EARLIER).glob("*"), key=self._attempt, reverse=True)))
        sys.path[:] = [folder for folder in own if folder not in earlier] + earlier + self._libraries
        with contextlib.suppress(OSError):  # an earlier exercise may have removed it
            os.chdir(path.parent)
        importlib.invalidate_caches()

    def _attempt(self, path: Path) -> float:
        parts = path.relative_to(self._folder).parts
        return int(parts[1]) if parts[0] == EARLIER and parts[1].isdecimal() else math.inf

    def _file_with(self, name: str) -> Path:
        setting = {
            path: found
            for path, statements in self._files.items()
            if (
                found := [
                    each
                    for each in statements
                    if name in each.sets and not (each.is_import or each.is_in_main)
                ]
            )
        }
        written = {path: found for path, found in setting.items() if not found[-1].is_stub} or setting
        # Another file may give the name to a result, as in `td = np.load(...)`.
        written = {
            path: found for path, found in written.items() if any(each.is_definition for each in found)
        } or written
        latest = max(map(self._attempt, written), default=None)
        written = {path: found for path, found in written.items() if self._attempt(path) == latest}
        versions = {
            frozenset(
                [
                    found[-1].text,
                    *(used.text for used in _needed(self._files[path], name) if used.is_definition),
                ]
            )
            for path, found in written.items()
        }
        if len(versions) > 1:
            files = " and ".join(path.relative_to(self._folder).as_posix() for path in written)
            raise Failure(
                f"`{name}` or a helper of it is written differently in {files}. Hand in only one of them."
            )
        importing = (
            path for path, statements in self._files.items() if any(name in each.sets for each in statements)
        )
        if path := next(iter(written), None) or next(importing, None):
            return path
        where = "what could be read" if self._unreadable else "your submission"
        raise Failure("\n".join([*self._unreadable, f"There is no function `{name}` in {where}."]))

    def _statements(self, path: Path) -> Iterator[Statement]:
        try:
            cells = cells_of(path)
        except (ValueError, SyntaxError, LookupError, TypeError) as error:
            kind = "a Jupyter notebook" if path.suffix.lower() == ".ipynb" else "UTF-8 text"
            self._unreadable.append(f"{path.name} cannot be read as {kind} ({type(error).__name__}).")
            return
        for place, text in cells.items():
            linecache.cache[place] = len(text), None, text.splitlines(keepends=True), place
            errors: list[Any] = []
            try:
                if path.suffix.lower() == ".py":  # a notebook runs no part of a broken cell
                    text, errors = without_broken_blocks(text)
                yield from statements_of(text, place)
            except (SyntaxError, ValueError) as error:
                errors.append(error)
            self._unreadable += [
                f"{place} is not valid Python: {str(error).replace('<unknown>, ', '')}." for error in errors
            ]


class _OwnModuleLoader(SourceFileLoader):
    """A statement that fails, such as the import of `check`, costs a student's module only its own names."""

    def __init__(self, troubles: list[str], name: str, path: str) -> None:
        super().__init__(name, path)
        self._troubles = troubles

    def exec_module(self, module: types.ModuleType) -> None:
        text, _ = without_broken_blocks(self.get_source(self.name) or "")
        for statement in statements_of(text, self.path):
            if not statement.is_in_main:
                _run(statement, module, self._troubles)


def _run(statement: Statement, module: types.ModuleType, troubles: list[str]) -> None:
    try:
        exec(statement.code, vars(module))
    except (Exception, SystemExit) as error:
        troubles.append(f"Outside the function: {crash_message(error)}")


def _import_ahead(node: ast.stmt) -> None:
    """Do a function's own imports now, so that they do not count towards the exercise's time."""
    for line in node.body if isinstance(node, ast.FunctionDef) else ():
        if isinstance(line, ast.Import | ast.ImportFrom):
            with contextlib.suppress(Exception, SystemExit):  # the call will tell
                exec(ast.unparse(line), {})


def _late(statements: list[Statement], name: str) -> set[Statement]:
    """Those that try the function, that it was not tried with, or that an import would skip."""
    callers, uses, last_use = {name}, set(), len(statements)
    for i, each in enumerate(statements):
        if name in each.sets and not each.is_in_main:
            last_use = len(statements)
        elif each.reads & callers and each.is_definition:
            callers |= each.sets
        elif each.reads & callers:
            uses.add(each)
            last_use = i
    return uses | {each for i, each in enumerate(statements) if i >= last_use or each.is_in_main}


def _needed(statements: list[Statement], name: str, latest_helpers: bool = False) -> list[Statement]:
    for each in statements:
        if isinstance(each.node, ast.Assign) and name in each.sets and each.calls(name):
            each.sets.remove(name)  # `sarsa = sarsa(env, ...)` is a use
    sets = {each: each.sets | each.changes for each in statements}
    for function in (each for each in statements if each.sets_when_called):
        for caller in (each for each in statements if each.may_call & function.sets):
            sets[caller] |= function.sets_when_called
    functions = {defined for each in statements if each.is_definition for defined in each.sets}
    experiments = {
        each for each in statements if isinstance(each.node, ast.For | ast.While) and each.reads & functions
    }
    # The next exercise's cells may define a helper anew, so late statements only supply what is missing.
    late = _late(statements, name)
    if latest_helpers:
        late = {each for each in late if each.is_in_main or not each.is_definition}
    settled = set(vars(builtins)).union(
        *(sets[each] for each in set(statements) - late - experiments if not each.is_placeholder)
    )
    for each in late:
        sets[each] -= settled
    # A loop over seeds may set a global such as `rng` anew. The function can do with the first.
    set_elsewhere = set().union(*(sets[each] for each in statements if each not in experiments))
    for each in experiments:
        sets[each] -= set_elsewhere - each.changes
    names = {name}
    while True:
        needed = [each for each in statements if sets[each] & names or each.is_always_needed]
        if (more := names.union(*(each.reads for each in needed))) == names:
            return needed
        names = more
