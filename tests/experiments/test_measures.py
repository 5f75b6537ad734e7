"""What `compare` and `GradeCallback` record, against answers worked out by hand."""

import pickle

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from stable_baselines3 import A2C
from stable_baselines3.common.callbacks import CallbackList, EvalCallback, EveryNTimesteps
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import configure
from stable_baselines3.common.vec_env import VecNormalize

from rl_agents import REINFORCE, TD, GradeCallback, QLearning, RMSError, StateAggregation, compare, grade
from rl_agents.experiments.comparison import FailedRunsWarning, run
from rl_agents.stepping.simulators import simulation
from tests.agents.support import CHAIN, FOOTBALL, FOOTBALL_Q, Spy
from tests.agents.test_paths import At
from tests.experiments.support import read_csv

pytestmark = pytest.mark.usefixtures("plain_loops")

QUICK = {"n_jobs": 1, "final_score": False, "shipped": False}
OF_STEPS = ["optimal_actions", "cumulative_regret", "reward", "cumulative_reward", "truncations", "steps"]


def only(results, name):
    (curves,) = results.of(name).curves.values()
    return curves


def test_errors_after_each_episode_of_the_chain():
    # With α = γ = 1, each episode makes one more of the ten values right.
    curve = {"all": "rms_error", "last two": RMSError(weights=[0] * 8 + [3, 1, 0]), "V": lambda a: a.v_table}
    results = compare("TD", "Chain", episodes=4, at=range(4), learning_rate=1, gamma=1, curve=curve, **QUICK)
    assert_allclose(only(results, "all")[0], np.sqrt([1, 0.9, 0.8, 0.7]))
    assert_allclose(only(results, "last two")[0], np.sqrt([1, 0.75, 0, 0]), atol=1e-12)
    assert only(results, "V")[0].sum(axis=1).tolist() == [0, 1, 2, 3]
    assert results.runs[0]["episodes"] == 4
    assert_allclose(results.means(first=2)["TD"], np.sqrt([0.9, 0.8]).mean())


def test_on_policy_errors_weigh_by_the_visits_of_the_policy_that_is_followed():
    # A walk from the middle of five states visits them 1, 2, 3, 2 and 1 times.
    error = compare("TD", "RandomWalk", 1, at=[0], gamma=1, curve="on_policy_error", **QUICK).curves["TD"]
    assert_allclose(error, np.sqrt(np.average((np.arange(1, 6) / 6) ** 2, weights=[1, 2, 3, 2, 1])))
    baird = gym.make("RLCourse/Baird-v0").unwrapped
    policies = {"target_policy": baird.target_policy, "behaviour_policy": baird.behaviour_policy}
    curve = RMSError(truth=[0] * 6 + [1], weights="on_policy")
    error = compare("TD", "Baird", 1, at=[0], curve=curve, **policies, **QUICK).curves["TD"]
    assert_allclose(error, np.sqrt(1 / 7), atol=1e-6)


def test_a_control_agent_is_held_to_the_optimum():
    curve = {"V": "rms_error", "Q": RMSError(weights=np.outer([0, 1, 1, 1, 1, 0, 0], [1] * 4))}
    for agent in "QLearning", "DoubleQLearning":
        results = compare(agent, "Football", 1, at=[0], gamma=0.9, curve=curve, seeds=1, **QUICK)
        assert only(results, "V").item() == pytest.approx(np.sqrt((FOOTBALL_Q.max(axis=1) ** 2).mean()))
        assert only(results, "Q").item() == pytest.approx(np.sqrt((FOOTBALL_Q**2).mean()))


def test_a_field_goal_is_half_right():
    # Right from 3, which is optimal, and up from 4, which pays 3 where 7 was to be had.
    curve = [*OF_STEPS, "episodes", "length", "value"]
    settings = {"target_policy": [0, 0, 0, 0, 2, 0, 0], "gamma": 0.9, "curve": curve, "seeds": 1} | QUICK
    by_step = compare("TD", "Football", 4, **settings)
    by_episode = compare("TD", "Football", episodes=3, at=[1, 3], **settings)
    for name, steps, episodes in [
        ("optimal_actions", [1, 0, 1, 0], [0.5, 0.5]),
        ("cumulative_regret", [0, 4, 4, 8], [4, 12]),
        ("reward", [0, 3, 0, 3], [1.5, 1.5]),
        ("cumulative_reward", [0, 3, 3, 6], [3, 9]),
        ("steps", [1, 2, 3, 4], [2, 6]),
        ("episodes", [0, 1, 1, 2], [1, 3]),
        ("length", [np.nan, 2, 2, 2], [2, 2]),
        ("value", [2.7] * 4, [2.7] * 2),
        ("truncations", [0] * 4, [0, 0]),
    ]:
        assert_allclose(only(by_step, name), [steps], err_msg=name)
        assert_allclose(only(by_episode, name), [episodes], err_msg=name)


@pytest.mark.parametrize(("limit", "truncations"), [(4, [2, 5]), (10, [0, 0])])
@pytest.mark.parametrize("agent", ["TD", "A2C"])
def test_only_the_time_limit_truncates(agent, limit, truncations):
    options = {"env_options": {"max_episode_steps": limit}, "curve": "truncations", "at": [10, 20]}
    assert compare(agent, "Chain", 20, seeds=1, **options, **QUICK).curves[agent].tolist() == [truncations]


@pytest.mark.parametrize("options", [{}, {"redraw": True}, {"drift": 0.3}])
@pytest.mark.parametrize("agent", [QLearning, A2C])
def test_a_bandits_pulls_are_judged_by_the_means_of_the_moment(agent, options):
    env, spy = gym.make("RLCourse/Bandit-v0", **options), Spy()
    callback = GradeCallback(eval_freq=10, curve=["optimal_actions", "cumulative_regret"])
    agent(next(iter(agent.policy_aliases)), env, seed=5).learn(50, [spy, callback])
    env.reset(seed=5)
    gaps = []
    for step in spy.seen:
        gaps.append(env.unwrapped.means.max() - env.unwrapped.means[step["actions"][0]])
        env.step(step["actions"][0])
        env.reset()
    assert callback.x.tolist() == [10, 20, 30, 40, 50]
    assert_allclose(callback.curves["cumulative_regret"], np.cumsum(gaps)[9::10])
    assert_allclose(callback.curves["optimal_actions"], (np.reshape(gaps, (5, 10)) == 0).mean(axis=1))


def weights(agent):
    return agent.weights


@pytest.mark.parametrize(
    ("agent", "env", "options"),
    [
        ("QLearning", "GridWorld", {"steps": 301, "n_envs": 3, "curve": [*OF_STEPS, "on_policy_error"]}),
        ("SARSA", "Gambler", {"episodes": 20, "n_envs": 2, "curve": [*OF_STEPS, "rms_error", "regret"]}),
        (
            "TD",
            "RandomWalk",
            {"episodes": 9, "curve": ["on_policy_error", weights], "policy": "LinearPolicy"}
            | {"policy_kwargs": {"features": StateAggregation(3)}},
        ),
        ("QLearning", "Bandit", {"steps": 40, "curve": OF_STEPS, "env_options": {"redraw": True}}),
        ("QLearning", "Bandit", {"steps": 40, "curve": OF_STEPS, "env_options": {"drift": 0.2}}),
        ("QLearning", "Blackjack", {"episodes": 40, "curve": ["return", "optimal_actions", weights]}),
        ("SARSA", "MountainCar", {"steps": 450, "curve": "length", "final_score": False}),
    ],
)
def test_a_shared_set_up_measures_as_new_models_do(agent, env, options, monkeypatch):
    def experiment():
        results = compare(agent, env, **QUICK | {"seeds": [2, 0, 1], "final_score": True} | options)
        assert not results.failures
        return results.runs, results._curves_of

    monkeypatch.setattr(simulation, "SHORT_JOB", 0)
    with monkeypatch.context() as patch:
        patch.delattr(run.PlanRunner, "_learn")
        shared = experiment()
    monkeypatch.setattr(run, "can_rerun", lambda _: False)
    np.testing.assert_equal(shared, experiment())


def test_a_function_that_reads_the_environment_or_changes_the_agent_is_honoured():
    def stop_learning(agent):
        agent.learning_rate = 0.0
        return agent.v_table.sum()

    settings = {"learning_rate": 1, "gamma": 1, "seeds": 2} | QUICK
    curves = compare("TD", "Chain", episodes=3, curve=stop_learning, **settings).curves["TD"]
    assert curves.tolist() == [[1, 1, 1]] * 2
    curves = compare(
        "TD", "Chain", 3, curve=lambda agent: agent.env.envs[0].unwrapped.state, **settings
    ).curves
    assert curves["TD"].tolist() == [[1, 2, 3]] * 2


def test_a_parameter_study_has_a_line_for_each_other_setting_and_a_gap_where_runs_diverge():
    vary = {"gamma": [1, 0.5], "learning_rate": [0.25, 0.5, 1e200]}
    with pytest.warns(FailedRunsWarning):
        results = compare(
            "TD", "Chain", episodes=2, seeds=3, vary=vary, curve=lambda a: a.v_table[9], **QUICK
        )
    lines = results.study("learning_rate")
    assert list(lines) == ["TD gamma=1", "TD gamma=0.5"]
    rates, means = lines["TD gamma=1"]
    assert rates.tolist() == vary["learning_rate"]
    assert_array_equal(means, [[(0.25 + 0.4375) / 2, (0.5 + 0.75) / 2, np.nan]] * 3)
    with pytest.raises(ValueError, match="varied setting"):
        results.study("lam")
    with pytest.raises(ValueError, match="first must be"):
        results.means(first=3)


def test_a_study_takes_arrays_as_measures_and_as_settings():
    settings = {"episodes": 2, "seeds": 3, "gamma": 1, "curve": lambda td: td.v_table[6:10]} | QUICK
    with pytest.warns(FailedRunsWarning):
        results = compare("TD", "Chain", vary={"learning_rate": [1, 1e200]}, **settings)
    assert_array_equal(results.study("learning_rate")["TD"][1], [[[0, 0, 0.5, 1], [np.nan] * 4]] * 3)
    results = compare("TD", "Chain", vary={"target_policy": (policies := [[0] * 11, None])}, **settings)
    assert results.study("target_policy")["TD"][0].tolist() == policies


def test_a_folder_keeps_every_measure_and_knows_them_from_others(tmp_path):
    def experiment(**options):
        options = {"curve": {"=n": "length", "V": lambda agent: agent.v_table[8:10]}, "seeds": 1} | options
        return compare("TD", "Chain", episodes=2, learning_rate=1, gamma=1, out=tmp_path, **QUICK | options)

    first, again = experiment(), experiment()
    assert again.reused == 1
    assert only(again, "V").tolist() == only(first, "V").tolist() == [[[0, 1], [1, 1]]]
    assert [*read_csv(tmp_path / "curves.csv")[0].items()][3:] == [
        ("'=n", "10.0"),
        ("V[0]", "0.0"),
        ("V[1]", "1.0"),
    ]
    other = {"=n": "length", "V": lambda agent: agent.v_table[7:9]}
    for change in {"at": [2]}, {"final_score": True}, {"curve": "length"}, {"curve": other}:
        with pytest.raises(FileExistsError):
            experiment(**change)


@pytest.mark.parametrize("agent", [QLearning, REINFORCE])
def test_the_callback_records_by_episode_alike_in_stretches_and_in_plain_steps(agent):
    def recorded(*others):
        curve = {
            "values": lambda model: model.state_values(np.arange(7)),
            "steps": "steps",
            "return": "return",
        }
        callback = GradeCallback(eval_freq=2, unit="episode", curve=curve)
        model = agent("TabularPolicy", FOOTBALL, seed=0)
        for _ in range(2):
            model.learn(10**6, [callback, *others], max_episodes=5)
        assert callback.x.tolist() == [2, 4, 6, 8, 10]
        assert_array_equal(callback.curves["values"][-1], model.state_values(np.arange(7)))
        return callback.curves

    np.testing.assert_equal(recorded(), recorded(Spy()))


def test_a_callback_can_be_sent_to_a_worker_but_not_put_inside_another():
    callback = pickle.loads(pickle.dumps(GradeCallback(eval_freq=10, curve="rms_error")))
    TD("TabularPolicy", CHAIN, 1.0, 1.0).learn(10, callback)
    assert_allclose(callback.curves["rms_error"], [np.sqrt(0.9)])
    with pytest.raises(ValueError, match="Inside EveryNTimesteps"):
        TD("TabularPolicy", CHAIN).learn(10, EveryNTimesteps(5, callback))


def test_the_callback_logs_its_curves_and_stops_at_a_regret(tmp_path):
    callback = GradeCallback(eval_freq=5, unit="episode", curve="length", stop_at_regret=0)
    agent = QLearning("TabularPolicy", FOOTBALL, gamma=0.9, epsilon=1, seed=0)
    agent.set_logger(configure(str(tmp_path), ["csv"]))
    agent.learn(10**6, callback, log_interval=None)
    assert callback.curves["regret"][-1] == 0 < callback.curves["regret"][:-1].min(initial=1)
    assert (callback.regrets, callback.timesteps[-1]) == (
        list(callback.curves["regret"]),
        agent.num_timesteps,
    )
    assert agent.num_timesteps == pytest.approx(5 * callback.curves["length"].sum())
    logged = [float(row["grade/length"]) for row in read_csv(tmp_path / "progress.csv")]
    assert logged == callback.curves["length"].tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"unit": "episode"}, "give one"),
        ({"curve": "return", "at": [1], "eval_freq": 5}, "eval_freq would have no effect"),
        ({"curve": {"regret": "cumulative_regret"}, "stop_at_regret": 0}, "under that name"),
        ({"curve": "reward"}, "VecNormalize"),
        ({"curve": RMSError(truth=[1, 2])}, r"shape \(11,\)"),
        ({"curve": "rms_error"}, "units of the rewards"),
    ],
)
def test_the_callback_refuses_what_it_cannot_measure(options, message):
    with pytest.raises(ValueError, match=message):
        TD("TabularPolicy", VecNormalize(make_vec_env(CHAIN), norm_obs=False)).learn(
            5, GradeCallback(**options)
        )


def assigning(callback, step, **settings):
    def assign(model):
        if model.num_timesteps == step * model.n_envs:  # SB3's agents call on every step
            for name, value in settings.items():
                setattr(callback, name, value)

    return At(step, assign)


@pytest.mark.parametrize("agent", [QLearning, A2C])
@pytest.mark.parametrize("curve", [None, "steps", ["steps", lambda model: model.num_timesteps]])
def test_an_assigned_eval_freq_holds_from_that_step_on(agent, curve):
    callback = GradeCallback(eval_freq=20, curve=curve)
    model = agent(next(iter(agent.policy_aliases)), make_vec_env(CHAIN, 2))
    model.learn(100, [assigning(callback, 24, eval_freq=3), callback, assigning(callback, 30, eval_freq=25)])
    for steps in [callback.x, *callback.curves.values()] if curve else [callback.timesteps]:
        assert list(steps) == [40, 48, 54, 60, 100]


def test_an_assigned_eval_freq_may_count_episodes():
    callback = GradeCallback(eval_freq=100, unit="episode", curve=["steps", "rms_error"])
    agent = TD("TabularPolicy", CHAIN, 1.0, 1.0).learn(60, [callback, assigning(callback, 25, eval_freq=2)])
    callback.eval_freq = 7
    agent.learn(30, callback)
    assert (callback.x.tolist(), callback.curves["steps"].tolist()) == ([4, 6, 7], [40, 60, 70])
    assert_allclose(callback.curves["rms_error"], np.sqrt([0.6, 0.4, 0.3]))


def test_an_assigned_gamma_or_env_holds_from_the_next_point_on():
    # The agent always kicks a field goal, and its values stay at 0.
    curve = {"error": RMSError(weights=np.arange(7) == 3), "value": "value", "gaps": "cumulative_regret"}
    callback, agent = GradeCallback(eval_freq=2, curve=curve), TD("TabularPolicy", FOOTBALL, 0.0, 0.9)
    agent.target_policy, slippery = [0, 0, 0, 0, 2, 0, 0], gym.make(FOOTBALL, slip=0.2)
    agent.learn(6, [callback, assigning(callback, 2, gamma=0.1), assigning(callback, 4, env=slippery)])
    values = [2.7, 0.3, grade(agent, slippery, 0.1).value]
    assert_allclose([callback.curves["value"], callback.curves["error"]], [values, values], atol=1e-6)
    assert values[2] != pytest.approx(values[1])
    assert_allclose(callback.curves["gaps"], [4, 8, 12])  # on the agent's own environment


@pytest.mark.parametrize(
    ("name", "value"), [("eval_freq", 5), ("stop_at_regret", 0), ("episode_return", True)]
)
def test_an_assignment_that_would_have_no_effect_is_refused(name, value):
    with pytest.raises(ValueError, match=name):
        setattr(GradeCallback(curve="return", at=[10]), name, value)


def test_a_callback_that_would_count_wrongly_is_refused():
    class OwnList(CallbackList):
        pass

    with pytest.raises(ValueError, match="Inside another callback"):
        TD("TabularPolicy", CHAIN).learn(10, OwnList([GradeCallback(curve="return")]))
    TD("TabularPolicy", CHAIN).learn(10, used := GradeCallback(curve="return"))
    with pytest.raises(ValueError, match="began with n_envs=1"):
        TD("TabularPolicy", make_vec_env(CHAIN, 2)).learn(10, used)
    agent = QLearning("TabularPolicy", gym.make("RLCourse/Bandit-v0", drift=0.1))
    with pytest.raises(ValueError, match="Other code has pulled"):
        agent.learn(10, [GradeCallback(curve="optimal_actions"), EvalCallback(agent.env, eval_freq=5)])


def test_a_function_sees_nothing_of_earlier_runs_in_the_environment():
    results = compare("TD", "Chain", 20, at=[20], curve=lambda td: td.env.envs[0].get_total_steps(), **QUICK)
    assert results.curves["TD"].tolist() == [[20]] * 10


def test_preferences_are_not_taken_for_action_values():
    with pytest.raises(ValueError, match="GradientBandit has no action_values"):
        compare("GradientBandit", "Bandit", 10, curve=RMSError(weights=np.ones((1, 10))), **QUICK)


def test_a_regret_by_gain_is_labelled():
    results = compare(["QLearning", "DifferentialQLearning"], "AccessControl", 10, seeds=1, n_jobs=1)
    assert [row["regret"].endswith(" a step") for row in results.table()] == [False, True]
