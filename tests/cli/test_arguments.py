"""Whatever is typed as a value, a command works or says what is wrong with it."""

import itertools
import re

import pytest
from typer.testing import CliRunner

from rl_agents.cli import app

pytestmark = pytest.mark.usefixtures("plain_loops")

ATOMS = [
    "",
    "-1",
    "0.5",
    "1e999",
    "nan",
    "none",
    "abc",
    "a:b",
    "1/0",
    "%s",
    "\x1b",
    "\udcff",
    "Linear()",
    "ReLU()",
]
TEXTS = [form % atom for form, atom in itertools.product(["%s", "[%s]", "2,%s", "dict(x=%s)"], ATOMS)]
TRAIN = "train QLearning Football --steps 5 --overwrite"


@pytest.mark.parametrize(
    ("line", "subject"),
    [
        ("solve GridWorld -e slip={}", "slip"),
        ("solve Chain -e render_mode={}", "render_mode"),
        ("solve FrozenLake -e reward_schedule={}", "reward_schedule|not an MDP"),
        ("solve -- {}", "environment|module"),
        (f"{TRAIN} --epsilon={{}}", "epsilon"),
        (f"{TRAIN} --policy={{}}", "policy"),
        (f"{TRAIN} --policy-kwargs={{}}", "policy_kwargs"),
        (f"{TRAIN} --n-envs={{}}", "n_envs"),
        (f"{TRAIN} --checkpoint-every={{}}", "not a count"),
        ("compare SARSA(n_steps={}) Football --steps 5 --seeds 1", "n_steps"),
        ("compare SARSA Football --n-steps=-1,{}", "n_steps"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*possible render_modes")
def test_odd_values(line, subject, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for text in TEXTS:
        words = [word.replace("{}", text) for word in line.split()]
        result = CliRunner().invoke(app, words, catch_exceptions=False)
        assert "\x1b" not in result.output, text
        if result.exit_code:
            assert result.exit_code == 2, text
            assert re.search(f"{subject}|is not a value that can be read", result.stderr), (
                text,
                result.stderr,
            )
            assert "--debug" not in result.stderr, text
