"""Other libraries' private parts are used only where docs/architecture.md says, and still exist."""

import ast
import functools
import importlib.util
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
LIBRARIES = ["gymnasium", "numba/core", "rl_zoo3", "stable_baselines3", "torch/nn", "torch/optim"]
PYTHONS_OWN = {"_asdict", "_exit", "_fields", "_getframe", "_make", "_replace"}
INNER_MODULES = "llvmlite", "numba.core", "numba.np", "joblib.externals"


def mentions(node):
    match node:
        case ast.Attribute(attr=name):
            yield name
        case ast.Call(func=function, args=arguments) if ast.unparse(function).endswith("attr"):
            yield from (str(argument.value) for argument in arguments if isinstance(argument, ast.Constant))
        case ast.ImportFrom(module=str(name)) | ast.alias(name=name):
            yield name


@functools.cache
def private_uses():
    """Each private name that we do not define and each inner module, with a file that mentions it."""
    ours, uses = set(PYTHONS_OWN), set()
    for path in (*ROOT.glob("rl_agents/**/*.py"), *ROOT.glob("rl_envs/**/*.py")):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            uses.update((name, path.relative_to(ROOT).as_posix()) for name in mentions(node))
            match node:
                case (
                    ast.FunctionDef(name=name) | ast.ClassDef(name=name) | ast.Name(id=name, ctx=ast.Store())
                ):
                    ours.add(name)
                case ast.Attribute(attr=name, value=ast.Name(id="self"), ctx=ast.Store()):
                    ours.add(name)
    is_private = re.compile("|".join(["_[a-z]", *INNER_MODULES])).match
    return sorted((name, path) for name, path in uses if is_private(name) and name not in ours)


def test_each_use_is_in_a_listed_place():
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    rows = re.findall(r"^\| .*", page.split("## What we assume")[1].split("\n## ")[0], re.MULTILINE)
    places = [place for row in rows for place in re.findall("`(.+?)`", row.split("|")[2])]
    listed = (*places, *(f"rl_agents/{place}" for place in places))
    assert ("_total_max_episodes", "rl_agents/training/callbacks.py") in private_uses()
    assert [(name, path) for name, path in private_uses() if not path.startswith(listed)] == []


def test_each_private_name_still_exists():
    words = set()
    for library in LIBRARIES:
        package, _, folder = library.partition("/")
        for path in (Path(importlib.util.find_spec(package).origin).parent / folder).rglob("*.py"):
            words.update(re.findall(r"\b_[a-z_]+", path.read_text("utf-8")))
    assert {name for name, _ in private_uses() if name[0] == "_"} - words == set()
