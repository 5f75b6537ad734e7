import ast
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[2]
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in ROOT.glob("rl_envs/**/*.py")
}


def imports_of(path):
    """The package's modules that a file imports, at its top or in a function."""
    nodes = [
        node for node in ast.walk(ast.parse(path.read_text("utf-8"))) if isinstance(node, ast.ImportFrom)
    ]
    names = {node.module for node in nodes} | {
        f"{node.module}.{a.name}" for node in nodes for a in node.names
    }
    return names & FILES.keys()


def test_imports_form_no_circle_and_readers_need_no_mdp():
    graph = {name: imports_of(path) for name, path in FILES.items()}
    assert "rl_envs.readers.arrays" in graph["rl_envs.mdp"]
    assert len(list(TopologicalSorter(graph).static_order())) == len(FILES)
