"""Short runs share their set-up and their grades, and none can tell."""

import json

import numpy as np
import pytest

from rl_agents import EpisodeRecorder, Linear, OnlineAgent, PerVisit, QLearning, compare
from rl_agents.compiling import buffers
from rl_agents.experiments.comparison import FailedRunsWarning, run
from rl_agents.naming.agent_spec import AgentSpec
from rl_agents.naming.agents import our_agents
from rl_agents.naming.environments import EnvMaker
from rl_agents.online.reruns import Reruns, can_rerun
from rl_agents.trained.scoring import Scorer

TD_FAMILY = [name for name, cls in our_agents().items() if issubclass(cls, OnlineAgent)]
TEXTBOOK = {"epsilon": 0.1, "learning_rate": 0.5, "gamma": 1}


def all_about(agent, recorder):
    progress = agent._get_progress()
    kept = "num_timesteps", "episodes", "generators", "next_action", "horizon", "state"
    memory = agent.memory and agent.memory.snapshot()
    episodes = recorder.returns, recorder.lengths, recorder.timesteps
    return [agent.weights, agent.visits, memory, episodes, [progress[name] for name in kept]]


@pytest.mark.usefixtures("plain_loops")
@pytest.mark.parametrize(
    ("agent", "env", "settings"),
    [
        *((agent, env, {}) for agent in TD_FAMILY for env in ("GridWorld", "Gambler")),
        ("SARSA", "Cliff", TEXTBOOK),
        ("SARSA", "WindyGrid", {"lam": 0.9, "initial_value": 2, "learning_rate": PerVisit(0.7)}),
        ("SARSA", "FrozenLake", {"n_steps": 3, "epsilon": Linear(1, 0, episodes=20)}),
        ("QLearning", "Taxi", {"n_envs": 3, "beta": 2}),
        ("QLearning", "ShortCorridor", {}),
        ("DynaQ", "Taxi", {"planning_steps": 3}),
        ("MonteCarlo", "Cliff", {}),
        ("TD", "Football", {"target_policy": [0] * 7}),
    ],
)
@pytest.mark.parametrize(("steps", "episodes"), [(201, None), (300, 4)])
def test_each_seed_learns_as_a_new_agent_would(agent, env, settings, steps, episodes, monkeypatch):
    monkeypatch.setattr(buffers, "_INITIAL_BYTES", 0)  # so that memories have to grow
    monkeypatch.setattr("rl_agents.online.reruns._STEPS_IN_PYTHON", 70)  # and a run has several stretches
    maker = EnvMaker(env)
    spec = AgentSpec.of(agent, maker, settings | {"policy": "TabularPolicy"}, shipped=False)
    first = spec.build(maker, 99)
    assert can_rerun(first)
    reruns = Reruns(first, steps, episodes)
    for seed in 3, 2**31 - 1, 3:
        shared, alone = EpisodeRecorder(), EpisodeRecorder()
        expected = spec.build(maker, seed).learn(steps, alone, max_episodes=episodes)
        np.testing.assert_equal(all_about(reruns.learn(seed, shared), shared), all_about(expected, alone))


def tables(results):
    return json.dumps([results.runs, {label: curves.tolist() for label, curves in results.curves.items()}])


@pytest.mark.usefixtures("plain_loops")
@pytest.mark.parametrize(
    ("env", "options"),
    [
        ("Cliff", {"episodes": 30, "learning_rate": 0.5, "vary": {"gamma": [1, 0.9, 0.8]}}),
        ("GridWorld", {"steps": 300, "curve": "regret"}),
        ("Gambler", {"steps": 300, "n_envs": 3}),
        ("Football", {"steps": 200, "deterministic": False}),
        ("Football", {"steps": 200, "vary": {"target_policy": [[0] * 7, [1] * 7, None]}}),
        ("ShortCorridor", {"steps": 200}),
        ("Bandit", {"steps": 50, "vary": {"initial_value": [0, 5]}}),
    ],
)
def test_an_experiment_is_that_of_new_models_in_any_order(env, options, monkeypatch):
    def experiment(seeds):
        return compare(["SARSA", "QLearning", "TD"], env, seeds=seeds, n_jobs=1, **options)

    monkeypatch.setattr(run, "_SEEDS_PER_SET_UP", 3)
    shared, backwards = experiment(4), experiment([3, 2, 1, 0])
    monkeypatch.setattr(run, "can_rerun", lambda _: False)
    assert not shared.failures
    assert tables(shared) == tables(experiment(4))
    assert tables(backwards) == tables(experiment([3, 2, 1, 0]))


def test_set_up_and_grades_are_not_repeated(monkeypatch):
    calls = []
    for owner, name in (AgentSpec, "build_on"), (Scorer, "score"):
        method = getattr(owner, name)
        monkeypatch.setattr(
            owner, name, lambda *a, name=name, method=method, **k: calls.append(name) or method(*a, **k)
        )
    results = compare("QLearning", "Cliff", episodes=500, seeds=20, n_jobs=1, **TEXTBOOK)
    assert {each["final_return"] for each in results.runs} == {-13}  # there is one shortest path
    assert calls == ["build_on", "build_on", "score"]  # the first checks the settings


def test_a_run_that_diverges_leaves_nothing_behind(monkeypatch):
    def experiment():
        with pytest.warns(FailedRunsWarning, match="DivergenceError"):
            return compare("QLearning", "Football", 40, seeds=20, learning_rate=Linear(1e10, 1e10), n_jobs=1)

    shared = experiment()
    assert 0 < len(shared.failures) < 20
    monkeypatch.setattr(run, "can_rerun", lambda _: False)
    assert tables(shared) == tables(experiment())


def test_a_patched_method_is_called_for_each_run(monkeypatch):
    seeds, learn = [], OnlineAgent.learn
    monkeypatch.setattr(QLearning, "learn", lambda me, *a, **k: seeds.append(me.seed) or learn(me, *a, **k))
    compare("QLearning", "Football", 10, seeds=3, n_jobs=1)
    assert seeds == [0, 1, 2]


def test_each_run_is_logged(capsys):
    compare("QLearning", "Football", 10, seeds=3, verbose=1, n_jobs=1)
    assert capsys.readouterr().out.count("Running the") == 3


def test_an_environment_that_draws_each_step_is_stepped(monkeypatch):
    frames = []
    monkeypatch.setattr("rl_envs.env.MDPEnv.render", lambda env: frames.append(env.state))
    compare("QLearning", "Football", 10, seeds=2, env_options={"render_mode": "human"}, n_jobs=1)
    assert len(frames) > 20
