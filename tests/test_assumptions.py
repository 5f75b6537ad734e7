"""Other libraries' private parts are used only where docs/architecture.md says, and still exist."""

import ast
import functools
import importlib.util
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LIBRARIES = ["gymnasium", "numba/core", "rl_zoo3", "stable_baselines3", "torch/nn", "torch/optim"]
# Where the classes that ours derive from are written. Their private names stay theirs, even if we assign them.
BASES = [
    "gymnasium/core.py",
    "rl_zoo3/exp_manager.py",
    "stable_baselines3/common/base_class.py",
    "stable_baselines3/common/monitor.py",
    "stable_baselines3/common/policies.py",
    "stable_baselines3/common/vec_env/base_vec_env.py",
    "torch/nn/modules/module.py",
]
PYTHONS_OWN = {"_asdict", "_exit", "_fields", "_getframe", "_make", "_replace"}
INNER_MODULES = "llvmlite", "numba.core", "numba.np", "joblib.externals"


def installed(path):
    package, _, rest = path.partition("/")
    return Path(importlib.util.find_spec(package).origin).parent / rest


def mentions(node):
    match node:
        case ast.Attribute(attr=name) | ast.FunctionDef(name=name):
            yield name
        case ast.Call(func=function, args=arguments) if ast.unparse(function).endswith("attr"):
            yield from (str(argument.value) for argument in arguments if isinstance(argument, ast.Constant))
        case ast.ImportFrom(module=str(name)) | ast.alias(name=name):
            yield name


@functools.cache
def defined_in(source):
    names = set()
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name) | ast.Name(id=name, ctx=ast.Store()):
                names.add(name)
            case ast.Attribute(attr=name, value=ast.Name(id="self"), ctx=ast.Store()):
                names.add(name)
    return names


@functools.cache
def mentioned_in(source):
    return {name for node in ast.walk(ast.parse(source)) for name in mentions(node)}


def our_sources():
    paths = *ROOT.glob("rl_agents/**/*.py"), *ROOT.glob("rl_envs/**/*.py")
    return {path.relative_to(ROOT).as_posix(): path.read_text("utf-8") for path in paths}


def private_uses(sources):
    """Each private name of another library and each inner module, with a file that mentions it."""
    inherited = set().union(*(defined_in(installed(path).read_text("utf-8")) for path in BASES))
    ours = set().union(*map(defined_in, sources.values())) - inherited | PYTHONS_OWN
    is_private = re.compile("|".join(["_[a-z]", *INNER_MODULES])).match
    uses = ((name, path) for path, source in sources.items() for name in mentioned_in(source))
    return sorted((name, path) for name, path in uses if is_private(name) and name not in ours)


def unlisted(sources):
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    rows = re.findall(r"^\| .*", page.split("## What we assume")[1].split("\n## ")[0], re.MULTILINE)
    places = [place for row in rows for place in re.findall("`(.+?)`", row.split("|")[2])]
    listed = (*places, *(f"rl_agents/{place}" for place in places))
    return [(name, path) for name, path in private_uses(sources) if not path.startswith(listed)]


def test_each_use_is_in_a_listed_place():
    assert unlisted(our_sources()) == []


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("self._last_obs = None", "_last_obs"),
        ("print(model._last_obs)", "_last_obs"),
        ("getattr(env, '_elapsed_steps')", "_elapsed_steps"),
        ("def _excluded_save_params(self): ...", "_excluded_save_params"),
        ("from numba.core import types", "numba.core"),
    ],
)
def test_a_new_use_is_caught(line, name):
    path = "rl_agents/algorithms/new.py"
    assert (name, path) in unlisted(our_sources() | {path: line})


def test_each_private_name_still_exists():
    words = set()
    for library in LIBRARIES:
        for path in installed(library).rglob("*.py"):
            words.update(re.findall(r"\b_[a-z_]+", path.read_text("utf-8")))
    assert {name for name, _ in private_uses(our_sources()) if name[0] == "_"} - words == set()
