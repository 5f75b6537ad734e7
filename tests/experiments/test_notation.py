import contextlib
import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from rl_agents import Linear, PerVisit, TileCoding
from rl_agents.naming.notation import read_call, read_value, read_values, write_value

VALUES = {
    "0.1": 0.1,
    "-3": -3,
    "1e-4": 1e-4,
    "1/8": 0.125,
    "2**-11": 1 / 2048,
    "+0.5": 0.5,
    "9007199254740993": 2**53 + 1,
    "S#+": "S#+",
    "µ": "µ",
    "run#2": "run#2",
    "false": False,
    "No": False,
    "None": None,
    "inf": math.inf,
    "replacing": "replacing",
    "8x8": "8x8",
    "zoo-cartpole": "zoo-cartpole",
    "runs/first": "runs/first",
    "maze.txt": "maze.txt",
    "(1, episode)": (1, "episode"),
    "PerVisit(0.7)": PerVisit(0.7),
    "Linear(1, 0.1, fraction=0.5)": Linear(1, 0.1, fraction=0.5),
    "dict(features=TileCoding(n_tilings=4))": {"features": TileCoding(n_tilings=4)},
    "{'net_arch': [8, 8], 'activation_fn': nn.ReLU}": {"net_arch": [8, 8], "activation_fn": torch.nn.ReLU},
}


@pytest.mark.parametrize(("text", "value"), VALUES.items())
def test_values_are_read_and_written(text, value):
    assert read_value(text) == value
    assert read_value(write_value(value)) == value


def test_commas_separate_values_but_not_inside_brackets():
    assert read_values("0.1, 0.2") == [0.1, 0.2]
    assert read_values("nature,zoo-atari") == ["nature", "zoo-atari"]
    assert read_values("0.1,Linear(1, 0)") == [0.1, Linear(1, 0)]
    assert read_values("[8, 8]") == [[8, 8]]
    assert read_call("QLearning(lam=0.9, traces=replacing)") == (
        "QLearning",
        {"lam": 0.9, "traces": "replacing"},
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Linar(1, 0)", "Did you mean Linear"),
        ("Linear(1, 0", "never closed"),
        ("Linear()", "read: missing 2 required"),
        ("dict(lam=1, lam=0)", "given twice"),
        ("[9**9**9]", "range error"),
        pytest.param("-" * 3000 + "1", "nested too deeply", id="deep"),
        ("open('made', 'w')", "There is no .* 'open'"),
        ("__import__('os').mkdir('made')", "not a value"),
    ],
)
def test_nothing_else_is_run(text, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match=message):
        read_value(text)
    assert not list(tmp_path.iterdir())


def test_settings_take_counts_as_people_type_them():
    assert [read_value(text) for text in ("50k", "50,000", "2M", "1.000")] == [50_000, 50_000, 2_000_000, 1]
    assert read_values("64,128,1k") == [64, 128, 1000]
    with pytest.raises(ValueError, match="write 1000 or 1k"):
        read_values("1,000")


PIECES = [
    *"()[]{},:=-+*/.#'\" \\\n\0é\udcff",
    "**",
    "0",
    "1",
    "9e9",
    "1k",
    "a",
    "none",
    "dict",
    "Linear",
    "ReLU",
]
LEAVES = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False)
    | st.text("aB1 #,.('\\", max_size=4)
)
LEAVES |= st.sampled_from(["no", "None", "inf", "if", "1k"])


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_any_text_is_read_or_refused(text):
    for read in read_value, read_values, read_call:
        with contextlib.suppress(ValueError):
            value = read(text)
            if isinstance(value, str) and not {*"'\"("} & {*text}:
                assert value.strip() == text.strip()


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=2) | st.tuples(inner), max_leaves=4))
def test_what_is_written_reads_back(value):
    assert read_value(write_value(value)) == value


def test_sb3s_schedules_can_be_written_too():
    assert read_value("LinearSchedule(1, 0, 1)")(0.25) == 0.25
