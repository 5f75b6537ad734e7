import itertools
import os
import random
import shutil
import sys
from pathlib import Path

import distributed
import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.envs.toy_text import FrozenLakeEnv
from matplotlib.figure import Figure

from rl_agents import SARSA, EpisodeRecorder, Linear, OnlineAgent, QLearning, compare, grade, train
from rl_agents.experiments import processes
from rl_agents.experiments.comparison import FailedRunsWarning
from rl_agents.naming.agents import our_agents
from rl_agents.naming.fingerprint import fingerprint
from tests.experiments.support import Crashing, Fussy, Hidden, read_csv

TEXTBOOK = {"episodes": 500, "epsilon": 0.1, "learning_rate": 0.5, "gamma": 1.0}


@pytest.fixture(scope="module", autouse=True)
def _workers_find_these_tests():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), prepend=os.pathsep)
        yield


def test_a_run_is_what_the_agent_does_by_itself():
    results = compare([SARSA], "Cliff", seeds=[7], n_jobs=1, **TEXTBOOK)
    env, recorder = gym.make("RLCourse/Cliff-v0"), EpisodeRecorder()
    agent = SARSA("TabularPolicy", env, 0.5, 1.0, epsilon=0.1, seed=7).learn(
        10**9, recorder, max_episodes=500
    )
    (run,) = results.runs
    assert np.array_equal(results.curves["SARSA"], [recorder.returns])
    assert (run["steps"], run["episodes"], run["regret"]) == (
        agent.num_timesteps,
        500,
        grade(agent, env).regret,
    )
    assert run["training_return"] == pytest.approx(recorder.returns.mean())
    assert (run["epsilon"], run["policy"], run["gymnasium_version"]) == (
        0.1,
        "TabularPolicy",
        gym.__version__,
    )


@pytest.mark.usefixtures("plain_loops")
@pytest.mark.parametrize(
    ("agent", "env", "settings"),
    [
        *((agent, "GridWorld", {"episodes": 30}) for agent in our_agents() if agent != "DQN"),
        ("SARSA", "GridWorld", {"steps": 250, "lam": 0.8, "initial_value": 2}),
        ("SARSA", "GridWorld", {"steps": 250, "n_steps": 3}),
        ("QLearning", "Taxi", {"steps": 250, "n_envs": 2}),
        ("A2C", "FrozenLake", {"steps": 50}),
    ],
)
def test_a_run_does_not_depend_on_the_runs_before_it(agent, env, settings):
    last = compare(agent, env, seeds=3, n_jobs=1, **settings)
    new = compare(agent, env, seeds=[2], n_jobs=1, **settings)
    assert new.runs[0] == last.runs[2]
    assert np.array_equal(new.curves[agent][0], last.curves[agent][2], equal_nan=True)


def test_each_run_gets_its_own_draw_of_a_problem(monkeypatch):
    maps = itertools.cycle([["SG"], ["SH"]])
    spec = gym.envs.registration.EnvSpec("Drawn-v0", lambda: FrozenLakeEnv(desc=next(maps)))
    monkeypatch.setitem(gym.registry, spec.id, spec)
    runs = compare("QLearning", spec.id, 100, seeds=4, n_jobs=1).runs
    assert {run["training_return"] for run in runs} == {0, 1}
    assert all(run["final_return"] == run["training_return"] for run in runs), (
        "graded on the map that it learned"
    )


def test_the_caller_keeps_its_random_states_and_its_threads():
    def state():
        numpy_keys, numpy_position = np.random.get_state()[1:3]  # noqa: NPY002
        generators = random.getstate(), numpy_keys.tolist(), numpy_position, torch.get_rng_state().tolist()
        return generators, torch.__config__.parallel_info()

    n_threads = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        before = state()
        compare("QLearning", "Football", 100, seeds=[51, 52], n_jobs=1)
        assert state() == before
    finally:
        torch.set_num_threads(n_threads)


def test_sarsa_earns_more_on_the_cliff_and_q_learning_learns_the_best_path():
    sarsa, q = compare(["sarsa", "q-learning"], "cliff", seeds=20, n_jobs=1, **TEXTBOOK).summary()
    assert sarsa["training_return"] - sarsa["training_return_margin"] > q["training_return"] + 10
    assert (q["final_return"], q["regret"]) == (-13, 0)


def test_curves_by_steps_average_the_episodes_that_ended():
    # Each episode takes ten steps and pays 1, and the points are five steps apart.
    results = compare("QLearning", "Chain", 500, seeds=2, n_jobs=1)
    assert results.x.tolist() == list(range(5, 501, 5))
    assert np.array_equal(results.curves["QLearning"], [[np.nan] + [1.0] * 99] * 2, equal_nan=True)
    assert results.runs[0]["episodes"] == 50


def test_the_summary_shows_where_the_other_measures_end():
    results = compare(
        "TD", "Chain", episodes=1, seeds=3, gamma=1, learning_rate=1, curve="rms_error", n_jobs=1
    )
    error = 0.9**0.5  # one of ten states has learned its value of 1
    assert results.summary()[0]["last_rms_error"] == pytest.approx(error)
    assert results.table()[0]["last rms error"] == f"{error:.5g}"


def test_a_regret_curve_holds_the_grades_along_the_way():
    results = compare("QLearning", "GridWorld", 5000, seeds=1, curve="regret", epsilon=0.3, n_jobs=1)
    for point in 0, 9, 99:
        agent = train("QLearning", "GridWorld", results.x[point], epsilon=0.3)
        assert results.curves["QLearning"][0, point] == grade(agent, "RLCourse/GridWorld-v0").regret


@pytest.mark.usefixtures("plain_loops")
def test_settings_go_to_the_agents_that_have_them():
    agents = ["QLearning", "SARSA(epsilon=0.3)", "A2C"]
    vary = {"epsilon": [0.1, Linear(1, 0)], "gamma": np.array([0.5, 0.9])}
    runs = compare(agents, "Football", 20, seeds=1, vary=vary, initial_value=2, n_jobs=1).runs
    assert [(run["label"], run["epsilon"], run["initial_value"]) for run in runs] == [
        ("QLearning epsilon=0.1 gamma=0.5", 0.1, 2),
        ("QLearning epsilon=0.1 gamma=0.9", 0.1, 2),
        ("QLearning epsilon=Linear(start=1, end=0) gamma=0.5", "Linear(start=1, end=0)", 2),
        ("QLearning epsilon=Linear(start=1, end=0) gamma=0.9", "Linear(start=1, end=0)", 2),
        ("SARSA epsilon=0.3 gamma=0.5", 0.3, 2),
        ("SARSA epsilon=0.3 gamma=0.9", 0.3, 2),
        ("A2C gamma=0.5", None, None),
        ("A2C gamma=0.9", None, None),
    ]


@pytest.mark.slow
@pytest.mark.usefixtures("plain_loops")
@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_results_are_the_same_for_any_workers_and_a_crash_loses_one_run(tmp_path, monkeypatch):
    (maze := tmp_path / "maze.txt").write_text("S . +\n. # -\n")
    # New processes would each import torch. The cluster shows that the work can be sent to one.
    monkeypatch.setattr(processes, "can_fork", lambda: sys.platform == "linux")

    def run(agents, **options):
        results = compare(agents, maze, 100, **{"seeds": 3} | options)
        return results.runs, results.curves

    def check(**workers):
        np.testing.assert_equal(run(["QLearning", "A2C"], **workers), here)
        with pytest.warns(
            FailedRunsWarning, match="1 of 2 runs failed, first Crashing, seed 1: Its worker died"
        ):
            run(Crashing, seeds=2, **workers)

    here = run(["QLearning", "A2C"], n_jobs=1)
    check(n_jobs=2)
    options = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": None, "host": "127.0.0.1"}
    with distributed.LocalCluster(scheduler_kwargs={"allowed_failures": 0}, **options) as cluster:
        check(cluster=cluster.scheduler_address)


@pytest.mark.filterwarnings("ignore::rl_agents.experiments.comparison.FailedRunsWarning")
def test_a_stopped_experiment_goes_on_without_redoing_finished_runs(tmp_path, monkeypatch):
    def run(folder, seeds=5):
        (log := tmp_path / "log").write_text("")
        monkeypatch.setenv("RUN_LOG", str(log))
        return compare(Fussy, "Football", 300, seeds=seeds, n_jobs=1, out=tmp_path / folder), log.read_text()

    monkeypatch.setenv("STOP_AT", "3")
    with pytest.raises(KeyboardInterrupt):
        run("stopped")
    monkeypatch.delenv("STOP_AT")
    journal = tmp_path / "stopped/journal.jsonl"
    journal.write_bytes(journal.read_bytes()[:-20])  # killed while writing seed 2

    resumed, seeds_run = run("stopped")
    assert (seeds_run, resumed.reused) == ("1234", 1)
    assert resumed.runs == run("whole")[0].runs
    assert (tmp_path / "stopped/curves.csv").read_bytes() == (tmp_path / "whole/curves.csv").read_bytes()
    assert [(run["seed"], run["error"]) for run in resumed.failures] == [
        (1, "RuntimeError: seed 1 is unlucky")
    ]
    assert (resumed.summary()[0]["runs"], resumed.summary()[0]["failed"]) == (4, 1)
    assert run("stopped", seeds=6)[1] == "15"


def test_a_folder_is_not_given_to_another_experiment(tmp_path):
    (maze := tmp_path / "maze.txt").write_text("S . +")
    out = tmp_path / "out"

    def run(agents="QLearning", steps=50, **options):
        return compare(agents, maze, steps, **{"seeds": 1, "n_jobs": 1, "out": out} | options)

    run()
    assert run(["SARSA", "QLearning"]).reused == 1
    before = (out / "runs.csv").read_bytes()
    for change in {"steps": 60}, {"gamma": 0.5}, {"env_options": {"slip": 0}}, {"deterministic": False}:
        with pytest.raises(FileExistsError, match="holds results for other"):
            run(["SARSA", "QLearning"], **change)
    maze.write_text("S . -")
    with pytest.raises(FileExistsError):
        run(["SARSA", "QLearning"])
    assert (out / "runs.csv").read_bytes() == before
    shutil.copytree(out, tmp_path / "copy", ignore=shutil.ignore_patterns("journal*"))
    with pytest.raises(FileExistsError):
        run(out=tmp_path / "copy")
    assert run(overwrite=True).reused == 0


def test_editing_ones_own_code_makes_another_experiment():
    def rule(body, bonus=0.0):
        namespace = {"OnlineAgent": OnlineAgent, "BONUS": bonus, "__name__": "homework"}
        exec(f"class Mine(OnlineAgent):\n @staticmethod\n def target(r, q_next): return {body}", namespace)
        return fingerprint(namespace["Mine"])

    assert rule("r + BONUS") == rule("r + BONUS")
    assert (
        len({rule("r + BONUS"), rule("r - BONUS"), rule("r + BONUS", 1.0), rule("r + 1"), rule("r + 2")}) == 5
    )

    def constant(rate):
        return fingerprint(lambda _: rate)

    assert constant(0.1) == constant(0.1) != constant(0.2)


def test_labels_stay_text(tmp_path):
    results = compare(
        {"=1+1": QLearning, '<b>$x%d",': SARSA}, "Football", 50, seeds=2, n_jobs=1, out=tmp_path
    )
    for table in "runs.csv", "summary.csv", "curves.csv":
        assert {row["label"] for row in read_csv(tmp_path / table)} == {"'=1+1", '<b>$x%d",'}
    assert "<b>" not in results._repr_html_()
    assert "<b>$x" in repr(results)


@pytest.mark.filterwarnings("error:constrained_layout")
def test_the_plot_of_a_large_sweep_shows_the_best_curves(tmp_path):
    results = compare("SARSA", "Football", 20, seeds=1, vary={"initial_value": range(30)}, n_jobs=1)
    for curves, level in zip(results.curves.values(), [np.nan, *range(28), -1], strict=True):
        curves[:] = level
    results.save(tmp_path)
    ax = results.plot(Figure().subplots())
    assert [line.get_ydata()[0] for line in ax.lines] == list(range(28))
    assert ax.get_title().endswith("the best 28 of 30")


@pytest.mark.usefixtures("plain_loops")
def test_a_problem_without_a_table_or_a_solution_is_sampled():
    fickle = {"env_options": {"fickle_passenger": True}, "eval_episodes": 1}
    (taxi,) = compare("QLearning", "Taxi", 200, seeds=1, n_jobs=1, **fickle).runs
    (endless,) = compare("QLearning", "JumpGrid", 200, seeds=1, gamma=1, eval_episodes=1, n_jobs=1).runs
    assert -2000 <= taxi["final_return"] <= 20
    assert [(run["exact"], run["regret"]) for run in (taxi, endless)] == [(False, None)] * 2


@pytest.mark.usefixtures("plain_loops")
def test_sampled_returns_obey_masks_and_their_interval_covers_the_luck_of_the_episodes():
    (row,) = compare("SARSA", Hidden(), 1, seeds=50, eval_episodes=4, n_jobs=1).summary()
    error = (1 / 12 / 200) ** 0.5  # of the mean of 200 uniform numbers
    assert (row["failed"], row["final_return"]) == (0, pytest.approx(0.5, abs=4 * error))
    assert row["final_return_margin"] == pytest.approx(2 * error, rel=0.4)


@pytest.mark.usefixtures("plain_loops")
def test_a_policy_that_is_evaluated_is_sampled_as_it_is_graded():
    table = gym.make("RLCourse/Football-v0")
    exact, sampled = (
        compare("TD", env, 1, seeds=1, eval_episodes=100, n_jobs=1).runs[0]["final_return"]
        for env in (table, gym.Wrapper(table))
    )
    assert sampled == pytest.approx(exact, abs=1.5)  # four standard errors; always running right earns 7


@pytest.mark.usefixtures("plain_loops")
def test_a_subclass_starts_from_its_ancestors_shipped_settings_but_for_its_own_defaults():
    class Mine(QLearning):
        pass

    class Bold(QLearning):
        def __init__(self, policy, env, learning_rate=0.5, **settings):
            super().__init__(policy, env, learning_rate, **settings)

    class Fixed(QLearning):
        def __init__(self, *arguments, **settings):
            super().__init__(*arguments, learning_rate=0.5, **settings)

    class Gentle(QLearning):
        def __init__(self, *arguments, **settings):
            settings.setdefault("learning_rate", 0.5)
            super().__init__(*arguments, **settings)

    class WithoutTraces(SARSA):
        @staticmethod
        def rule(Q, s, a, r, alpha):
            Q.move_toward(s, a, r, alpha)

    stock, mine = compare([QLearning, Mine], "Gambler", 10, seeds=1, n_jobs=1).runs
    assert stock["learning_rate"].startswith("Linear")
    assert mine["learning_rate"] == stock["learning_rate"]
    assert [train(cls, "Gambler", 1).learning_rate for cls in (Bold, Fixed, Gentle)] == [0.5] * 3
    assert train(WithoutTraces, "MountainCar", 1).learning_rate == 0.1 / 8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"agents": []}, "no agents"),
        ({"agents": ["SB3-PPO"], "episodes": 5}, "give the length of a run in steps"),
        ({"steps": 5, "episodes": 5}, "not both"),
        ({"epsilom": 0.1}, "Did you mean epsilon"),
        ({"alpha": 0.1}, "Did you mean learning_rate"),
        ({"epsilon": [0.1, 0.2]}, "write vary="),
        ({"vary": {"gamma": [0.5, 2]}}, "QLearning gamma=2: gamma must be"),
        ({"vary": {"gamma": 0.5}}, "give a list"),
        ({"vary": {"gamma": [0.5]}, "gamma": 0.9}, "both fixed and varied"),
        ({"seeds": 0}, "seeds must be"),
        ({"seeds": [1, 1]}, "count twice"),
        ({"seeds": range(10**12)}, "number of seeds"),
        ({"curve": "regret", "env": "CartPole"}, "needs a table"),
        ({"curve": "rms"}, "curve must be one of"),
        ({"curve": [len, len]}, "different names"),
        ({"at": [5, 5]}, "must rise"),
        ({"at": [11], "steps": 10}, "from 0 to 10"),
        ({"curve": "cumulative_regret", "env": "ShortCorridor"}, "states that look alike"),
    ],
)
def test_mistakes_are_refused_before_anything_runs(options, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        compare(**{"agents": ["QLearning"], "env": "Football", "out": tmp_path / "out"} | options)
    assert not list(tmp_path.iterdir())


def test_a_fingerprint_sees_a_method_s_object_and_nested_code():
    class Constant:
        def __init__(self, value):
            self.value = value

        def at(self, remaining):
            return self.value

    assert fingerprint(Constant(0.1).at) == fingerprint(Constant(0.1).at) != fingerprint(Constant(0.9).at)
    low, high = (eval("lambda: sum(LEVEL for _ in 'x')", {"LEVEL": n, "__name__": __name__}) for n in (1, 2))
    assert fingerprint(low) != fingerprint(high)


def test_fewer_seeds_do_not_cut_a_folder_s_tables(tmp_path):
    compare(["SARSA"], "Football", steps=100, seeds=3, n_jobs=1, out=tmp_path)
    with pytest.raises(FileExistsError, match="more seeds"):
        compare(["SARSA"], "Football", steps=100, seeds=2, n_jobs=1, out=tmp_path)
    assert len(read_csv(tmp_path / "runs.csv")) == 3


def test_a_sweep_that_no_agent_would_follow_is_refused():
    with pytest.raises(ValueError, match="epsilon would have no effect"):
        compare(["QLearning(epsilon=0.2)"], "Football", steps=100, vary={"epsilon": [0.1, 0.5]})
