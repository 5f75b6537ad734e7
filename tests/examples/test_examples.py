"""Each example runs, draws legibly, and shows what its text claims."""

import ast

import numpy as np
import pytest

from rl_agents import REINFORCE, QLearning, StateAggregation, grade
from rl_agents.demo.course import example_scripts
from tests.book.support import all_faults, running, settings_in
from tests.plots.support import faults

UP, RIGHT, LEFT = 0, 1, 3


def grid_values(run):
    published = [0.812, 0.868, 0.918, 0, 0.762, 0, 0.660, 0, 0.705, 0.655, 0.611, 0.388]
    assert pytest.approx(published, abs=5e-4) == run.solutions[0.04].V
    below, beside = 10, 6  # (2, 2), where the short cut starts, and (1, 2), next to the -1 exit
    assert (run.solutions[0.04].policy[below], run.solutions[0.1].policy[below]) == (LEFT, UP)
    assert run.solutions[2.0].policy[beside] == RIGHT


def sweeps(run):
    synchronous, asynchronous, policies = run.results.values()
    assert policies.iterations < asynchronous.iterations < synchronous.iterations
    assert (synchronous.history[1].V > 0).sum() == 1
    assert (asynchronous.history[1].V > 0).sum() > 5
    for name, steps in run.histories.items():
        assert all(
            error <= step.error_bound + 1e-12 for error, step in zip(run.errors[name], steps, strict=True)
        )
    assert all(step.error_bound == pytest.approx(9 * step.change) for step in synchronous.history[1:])
    assert run.slider.frames == list(range(1, synchronous.iterations + 1))
    run.slider.show(0)
    assert [len(item.U) for item in run.axes[0].collections if hasattr(item, "U")] == [1]  # one arrow


def chain(run):
    assert list(run.episodes_needed.values()) == [10, 26, 10, 7, 3, 1]
    run.slider.show(-1)  # a chain that was done long ago shows its values of now
    assert run.axes[4].patches[0].get_height() == pytest.approx(1)


def football(run):
    assert run.written[:3] == pytest.approx([0, 3, 2.7])
    assert run.agent.q_table == pytest.approx(run.exact.Q)
    assert run.exact.Q[3] == pytest.approx([6.3, 5.103, 5.67, 5.67])


def exploration(run):
    earns, regret = run.late_return, run.last_regret
    assert min(earns["ε-greedy"], earns["softmax"], earns["optimistic"]) > 3.3 > earns["always random"]
    assert earns["always greedy"] < 1.5
    assert regret["always greedy"] > 1.5
    assert max(regret["always random"], regret["optimistic"]) < 0.1


def cliff(run):
    online = {name: np.mean(runs, axis=0)[-100:].mean() for name, runs in run.returns.items()}
    assert online["SARSA"] > online["Q-learning"] + 15
    greedy = {
        name: grade(tables[500].argmax(axis=1), run.env, gamma=1) for name, tables in run.tables.items()
    }
    assert greedy["Q-learning"].value == pytest.approx(-13)
    assert greedy["SARSA"].value < -14
    assert run.routes["Q-learning"] == [36, *range(24, 36), 47]
    assert run.routes["SARSA"][-1] == 47
    assert not set(run.routes["SARSA"]) & set(range(25, 34))


def function_approximation(run):
    table, *features = (run.errors[name, 200] for name in run.FEATURES_AND_RATES)
    assert max(features) < table
    assert len(np.unique(run.values["10 groups", 200])) == 10


def mountain_car(run):
    assert run.first > 190
    assert run.last < 140


def policy_gradients(run):
    for samples in run.estimates.values():
        assert np.all(
            abs(samples.mean(axis=0) - run.exact) <= 4 * samples.std(axis=0) / len(samples) ** 0.5 + 1e-9
        )
    plain, baseline, q_critic, td_error = run.variance.values()
    assert max(baseline, q_critic) < 0.8 * plain
    assert td_error < 0.25 * plain


def dqn(run):
    earns = {name: returns.mean() for name, returns in run.returns.items()}
    assert earns.pop("DQN") > 1.5 * max(earns.values())
    assert run.values["DQN"].max() < 50
    assert run.agent.batch_size == run.agent.train_freq.frequency  # so replay alone differs
    assert min(run.values[name][:, -1].mean() for name in ("no target network", "neither")) > 100_000


@pytest.mark.slow
@pytest.mark.parametrize("script", example_scripts(), ids=lambda script: script.stem)
def test_example(script):
    with running(script) as run:
        assert run.printed
        assert not all_faults()
        globals()[script.stem.partition("_")[2]](run)
        if slider := getattr(run, "slider", None):
            for index in 0, -1:
                slider.show(index)
                assert not faults(slider.figure)


# Another value for every setting.
EDITS = {
    "grid_values": {"COST": 0.3, "OTHER_COSTS": [], "SLIP": 0, "GAMMA": 0.5},
    "sweeps": {"MAZE": "S . 7", "COST": 1, "SLIP": 0, "GAMMA": 1, "TOLERANCE": 1, "MOST_ITERATIONS": 2},
    "chain": {"CHAINS": [(0.8, 0.3, 1)], "LENGTH": 3, "EPISODES": 2, "WITHIN": 0.01},
    "football": {"GAMMA": 0.5, "ETA": 0.5, "PLAYS": [(1, "left")], "RANDOM_PLAYS": [7]},
    "exploration": {
        "ROOM": "S . 2",
        "GAMMA": 1,
        "ETA": 1,
        "RUNS": 1,
        "EPISODES": 3,
        "GRADED_STEPS": 10,
        "TURN": 2,
    }
    | {"METHODS": {"mine": {"epsilon": 0.5}}},
    "cliff": {"GAMMA": 0.9, "ETA": 0.1, "EPSILON": 0, "RUNS": 1, "EPISODES": 2, "RULES": {"mine": QLearning}},
    "function_approximation": {"STATES": 9, "JUMP": 2, "GAMMA": 0.9, "LAMBDA": 0.5, "EPISODES": [2]}
    | {"FEATURES_AND_RATES": {"mine": (StateAggregation(3), 0.1)}},
    "mountain_car": {"TILINGS": 2, "TILES": 3, "ETA": 0.1, "GAMMA": 0.9, "LAMBDA": 0.5, "EPSILON": 0.1}
    | {"RUNS": 1, "EPISODES": 2},
    "policy_gradients": {
        "GAMMA": 1,
        "EPISODES": 5,
        "STATE": 4,
        "ACTION": "up",
        "METHODS": {"mine": (REINFORCE, {})},
    },
    "dqn": {
        "GAMMA": 1,
        "ETA": 0.01,
        "BATCH": 8,
        "TARGET_INTERVAL": 10,
        "EPSILON": 0.5,
        "STEPS": 700,
        "RUNS": 1,
    }
    | {"VARIANTS": {"mine": {"double_q": False}}},
}


@pytest.mark.parametrize("name", EDITS)
@pytest.mark.usefixtures("plain_loops")
def test_an_example_runs_with_all_its_settings_changed(name):
    [script] = example_scripts(name)
    settings = [node.targets[0].id for node in settings_in(ast.parse(script.read_text("utf-8")))]
    assert settings == list(EDITS[name])
    with running(script, **EDITS[name]) as run:
        assert "nan" not in run.printed
