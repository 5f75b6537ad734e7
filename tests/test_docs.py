"""Every Python block of the manual runs, every link leads somewhere, and every public name is on some page."""

import importlib
import inspect
import re
from pathlib import Path

import pytest
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.base_class import BaseAlgorithm

import rl_agents

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    *sorted((ROOT / "docs").rglob("*.md")),
    ROOT / "examples/by_hand/README.md",
]


def snippets(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


# These compile loops that few other tests need.
SLOW_PAGES = {
    "approximation",
    "bandits",
    "dyna",
    "off-policy",
    "pictures",
    "policy-gradients",
    "your-own-rule",
}


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[pytest.mark.slow] if page.stem in SLOW_PAGES else [])
        for page in filter(snippets, PAGES)
    ],
)
def test_snippets_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for snippet in snippets(page):
        exec(compile(snippet, page.name, "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


MANUAL = "\n".join(page.read_text() for page in PAGES if page.name != "CHANGELOG.md")
PACKAGES = ["rl_envs", "rl_agents", "rl_agents.homework", "rl_agents.planning", "rl_agents.plots"]


def left_out(names):
    return [name for name in names if not re.search(rf"(?<!\w){re.escape(name)}(?!\w)", MANUAL)]


@pytest.mark.parametrize("package", PACKAGES)
def test_every_public_name_is_on_some_page(package):
    assert left_out(importlib.import_module(package).__all__) == []


def test_every_keyword_of_an_agent_is_on_some_page():
    exported = (getattr(rl_agents, name) for name in rl_agents.__all__)
    agents = [each for each in exported if isinstance(each, type) and issubclass(each, BaseAlgorithm)]
    keywords = {name for agent in agents for name in inspect.signature(agent).parameters}
    sb3s = {name for cls in (A2C, DQN, PPO) for name in inspect.signature(cls).parameters}
    assert left_out(sorted(keywords - sb3s - {"args", "kwargs"})) == []
