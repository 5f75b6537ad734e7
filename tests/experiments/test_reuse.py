"""Nothing finished is used again unless all that it depends on is the same, and a run depends on its seed alone."""

import collections
import functools
import importlib
import itertools
import json
import sys
import textwrap
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text import FrozenLakeEnv
from stable_baselines3.common.utils import get_linear_fn

from rl_agents import OnlineAgent, QLearning, State, compare, evaluate, grade, jitable, train
from rl_agents.experiments import dependencies
from rl_agents.experiments.comparison import journal
from rl_agents.naming.agents import named_agents

pytestmark = pytest.mark.usefixtures("plain_loops")


@pytest.fixture
def module(tmp_path, monkeypatch):
    """Writes a module of the user's, and imports it as a new process would."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(gym.envs.registration, "registry", registry := dict(gym.registry))
    monkeypatch.setattr(gym, "registry", registry)
    names = set()

    def forget():
        for name in names:
            sys.modules.pop(name, None)
        importlib.invalidate_caches()

    def write(name, source):
        Path(f"{name}.py").write_text(textwrap.dedent(source))
        names.add(name)
        forget()
        return importlib.import_module(name)

    yield write
    forget()


def run(agent="QLearning", env="Football", **options):
    return compare(agent, env, 20, **{"seeds": 1, "n_jobs": 1, "out": "out"} | options)


def assert_an_edit_is_noticed(experiment, before=0.1, after=0.2):
    assert not experiment(before).failures
    assert experiment(before).reused == 1
    stored = Path("out/journal.jsonl").read_bytes()
    with pytest.raises(FileExistsError, match="holds results"):
        experiment(after)
    assert Path("out/journal.jsonl").read_bytes() == stored


HELPERS = {
    "a function": "def rate(): return {}",
    "a constant": "RATE = {}\ndef rate(): return RATE",
    "slots": "class Box:\n __slots__ = ('x',)\nbox = Box(); box.x = {}\ndef rate(): return box.x",
    "a class written in C": "import collections\nrates = collections.deque([{}])\ndef rate(): return rates[0]",
    "a function's attribute": "def rate(): return rate.value\nrate.value = {}",
    "a cached function": "import functools\n@functools.cache\ndef rate(): return {}",
    "a compiled function": "import numba\n@numba.njit\ndef rate(): return {}",
    "a setter": "class Box:\n x = property(lambda box: box.y, lambda box, _: setattr(box, 'y', {}))\n"
    "def rate():\n box = Box(); box.x = 0; return box.x",
    "a decorator's class": "import functools\nclass Fixed:\n def __init__(self, f): functools.update_wrapper(self, f)\n"
    " def __call__(self): return {}\n@Fixed\ndef rate(): pass",
    "under a library's name": "import functools, random\n@functools.wraps(random.uniform)\ndef rate(): return {}",
    "beside a lock and a logger": "import logging, threading\nfrom random import choice\n"
    "log, lock = logging.getLogger('mine'), threading.Lock()\ndef rate(): return {}",
}


@pytest.mark.parametrize("helper", HELPERS)
def test_an_edit_to_a_helper_module(helper, module):
    def experiment(rate):
        module("helper", HELPERS[helper].format(rate))
        return run(
            learning_rate=module("mine", "import helper\ndef schedule(_): return helper.rate()").schedule
        )

    assert_an_edit_is_noticed(experiment)


RULE = """
    from rl_agents import OnlineAgent
    class Mine(OnlineAgent):
        compiled = False
        @staticmethod
        def rule(Q, s, a, r, alpha, %s):
            Q.move_toward(s, a, r + %s, alpha)
"""


def test_an_edit_to_which_input_a_hook_asks_for(module):
    def agent(name):
        return module("mine", RULE % (name, name)).Mine

    assert_an_edit_is_noticed(lambda name: run(agent(name)), "done", "terminated")
    train(agent("done"), "Football", 10, out="model")
    with pytest.raises(ValueError, match="the agent has been edited"):
        train(agent("terminated"), "Football", 20, out="model", resume=True)


def test_an_edit_to_a_module_that_is_imported_late(module):
    def experiment(rate):
        module("helper", f"RATE = {rate}")
        return run(learning_rate=module("mine", "def f(_):\n from helper import RATE\n return RATE").f)

    assert_an_edit_is_noticed(experiment)


def test_an_edit_to_a_file_that_the_code_reads_but_not_to_its_log(module):
    source = """
        from pathlib import Path
        def schedule(_):
            with open("log.txt", "a") as log:
                log.write("asked")
            return float(Path("rate.txt").read_text())
    """

    def experiment(rate):
        Path("rate.txt").write_text(str(rate))
        return run(learning_rate=module("mine", source).schedule)

    Path("log.txt").write_text("begun")
    assert_an_edit_is_noticed(experiment)


COIN = """
    import gymnasium as gym
    class Coin(gym.Env):
        observation_space = action_space = gym.spaces.Discrete(2)
        def reset(self, *, seed=None, options=None): return 0, {}
        def step(self, action): return 1, %s, True, False, {}
"""


@pytest.mark.parametrize("form", ["by name", "by class", "an instance"])
def test_an_edit_to_an_environment(form, module):
    def experiment(reward):
        coin = module("coin", COIN % reward).Coin
        gym.registry["Coin-v0"] = gym.envs.registration.EnvSpec(
            "Coin-v0", "coin:Coin" if form == "by name" else coin
        )
        return run(env=gym.make("Coin-v0") if form == "an instance" else "Coin-v0")

    assert_an_edit_is_noticed(experiment)


@pytest.mark.usefixtures("module")
def test_an_attribute_that_is_set_after_making():
    def experiment(force):
        env = gym.make("MountainCar-v0")
        env.unwrapped.force = force
        return run(env=env, eval_episodes=1)

    assert_an_edit_is_noticed(experiment)


@pytest.mark.usefixtures("module")
def test_a_table_that_is_changed_after_making_but_not_where_the_player_stands():
    moves = itertools.count()

    def experiment(reward):
        env = gym.make("FrozenLake-v1")
        env.unwrapped.P[14][2] = [(1.0, 15, reward, True)]
        env.reset(seed=next(moves)), env.step(1)
        return run(env=env)

    assert_an_edit_is_noticed(experiment)


@pytest.mark.usefixtures("module")
@pytest.mark.filterwarnings("ignore:get_linear_fn")
def test_a_closure_that_a_library_made():
    assert_an_edit_is_noticed(lambda end: run(epsilon=get_linear_fn(1, end, 0.5)))


@pytest.mark.usefixtures("module")
@pytest.mark.parametrize("decorated", [lambda patch: patch, functools.wraps(QLearning.target)])
def test_a_rule_that_is_replaced_in_memory(decorated, monkeypatch):
    run()
    monkeypatch.setattr(QLearning, "target", staticmethod(decorated(lambda r: r)))
    with pytest.raises(FileExistsError, match="a change to your code"):
        run()


def test_an_edit_to_a_library(module, monkeypatch):
    """The files stand in for rlcourse's own, which a test must not touch."""
    assert any(path.name == "q_learning.py" for path in dependencies._sources(dependencies.OUR_PACKAGES))
    monkeypatch.setattr(dependencies, "_sources", lambda _: [Path("rule.py")])

    def experiment(rate):
        module("rule", f"RATE = {rate}")
        return run()

    assert_an_edit_is_noticed(experiment)


@pytest.mark.usefixtures("module")
def test_an_edit_to_the_library_after_it_was_imported(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(dependencies, "are_as_imported", lambda: False)
        run()
    with pytest.raises(FileExistsError, match="code of rlcourse"):
        run()  # the files are the same, but the first runs may have followed what they said before


@pytest.mark.usefixtures("module")
def test_after_an_upgrade_the_stored_results_open_as_such(monkeypatch):
    stored = run().runs
    monkeypatch.setattr(journal, "versions", lambda: {"rlcourse": "the next"})
    with pytest.warns(UserWarning, match="other versions"):
        assert run().runs == stored


@pytest.mark.usefixtures("module")
def test_the_runs_of_two_earlier_versions_do_not_make_up_one_experiment(monkeypatch):
    run(seeds=2)
    stored = Path("out/journal.jsonl")
    stored.write_text(stored.read_text().replace('"numpy":"', '"numpy":"older than ', 1))
    monkeypatch.setattr(journal, "versions", lambda: {"rlcourse": "the next"})
    with pytest.warns(UserWarning, match="done again"):
        assert run(seeds=2).reused == 0


@pytest.mark.usefixtures("module")
def test_another_package_s_agent_may_join():
    run()
    assert run(["QLearning", "sb3_contrib:QRDQN(buffer_size=8)"]).reused == 1


@pytest.mark.parametrize(
    ("part", "settings"),
    [
        ("learning_rate", lambda f: {"learning_rate": f}),
        ("learning_rate", lambda f: {"learning_rate": functools.partial(f)}),
        ("features", lambda f: {"policy": "Linear", "policy_kwargs": {"features": lambda s: [f(s)]}}),
        ("func", lambda f: {"env": gym.wrappers.TransformReward(gym.make("RLCourse/Football-v0"), f)}),
    ],
)
def test_a_run_is_not_resumed_with_edited_code(part, settings, module):
    def resume(rate, steps):
        module("helper", f"RATE = {rate}")
        f = module("mine", "import helper\ndef f(_): return helper.RATE").f
        return train("QLearning", steps=steps, out="run", resume=True, **{"env": "Football"} | settings(f))

    resume(0.1, 10)
    assert resume(0.1, 20).num_timesteps == 20
    with pytest.raises(ValueError, match=f"{part} has been edited"):
        resume(0.2, 30)


@pytest.mark.usefixtures("module")
def test_a_file_is_neither_resumed_nor_graded_on_another_table_than_its_own():
    Path("maze.txt").write_text("- S +")
    on_the_map = {"env_options": {"layout": "maze.txt"}, "out": "map", "resume": True}
    train("QLearning", "GridWorld", 10, **on_the_map)
    Path("maze.txt").write_text("+ S -")
    with pytest.raises(ValueError, match="has been edited"):
        train("QLearning", "GridWorld", 20, **on_the_map)
    train("QLearning", gym.make("FrozenLake-v1", is_slippery=False), 10, out="lake")
    for file in "map.zip", "lake.zip":
        with pytest.raises(ValueError, match="another table"):
            evaluate(file)


@pytest.mark.usefixtures("module")
def test_the_state_of_a_generator_is_no_edit():
    noise = np.random.default_rng(0)
    env = gym.wrappers.TransformReward(gym.make("RLCourse/Football-v0"), lambda r: r + noise.normal())
    for steps in 10, 20:
        assert train("QLearning", env, steps, out="run", resume=True).num_timesteps == steps


@pytest.mark.usefixtures("module")
@pytest.mark.parametrize(
    ("env_id", "options"),
    [("MountainCar-v0", {"goal_velocity": 1}), ("FrozenLake-v1", {"max_episode_steps": 5})],
)
def test_an_instance_s_options_are_not_taken_for_the_defaults(env_id, options):
    for name, given in ("usual", {}), ("odd", options):
        train("QLearning", gym.make(env_id, **given), 10, out=name)
    assert not evaluate("usual.zip", episodes=1).failures
    with pytest.raises(ValueError, match="other options"):
        evaluate("odd.zip")
    with pytest.raises(ValueError, match="other options"):
        train("QLearning", gym.make(env_id), 20, out="odd", resume=True)
    assert train("QLearning", gym.make(env_id, **options), 20, out="odd", resume=True).num_timesteps == 20


def assert_a_run_depends_on_its_seed_alone(agent="QLearning", env="GridWorld", settings=dict):
    last, alone = (compare(agent, env, 300, seeds=seeds, n_jobs=1, **settings()) for seeds in (3, [2]))
    assert not last.failures
    assert json.dumps(last.runs[2]) == json.dumps(alone.runs[0])


def test_an_agent_of_ours_that_keeps_state(monkeypatch):
    class Bored(QLearning):
        lessons = 0

        def learn(self, steps, *args, **kwargs):
            self.lessons += 1
            return super().learn(steps // self.lessons, *args, **kwargs)

    monkeypatch.setitem(named_agents(), "Bored", Bored)
    assert_a_run_depends_on_its_seed_alone("Bored")


@jitable
def faded(reward, count):
    return reward / count


class Jaded(OnlineAgent):
    updates = State((1,))

    @staticmethod
    def target(r, gamma, q_next, updates):
        updates[0] += 1
        return faded(r, updates[0]) + gamma * q_next.max()


@pytest.mark.usefixtures("module")
def test_a_user_s_rule_that_keeps_state():
    assert_a_run_depends_on_its_seed_alone(Jaded)
    assert [run(Jaded).reused for _ in range(2)] == [0, 1]
    model = train(Jaded, "GridWorld", 300, out="jaded")
    assert evaluate("jaded.zip").rows[0]["regret"] == grade(model, "RLCourse/GridWorld-v0").regret


class Cooling:
    def __init__(self):
        self.calls = collections.Counter()

    def __call__(self, _):
        self.calls["all"] += 1
        return 0.99 ** self.calls["all"]


def cooling_closure():
    cooling = Cooling()
    return lambda left: cooling(left)


@pytest.mark.parametrize("schedule", [Cooling, cooling_closure])
def test_a_schedule_that_keeps_state(schedule):
    assert_a_run_depends_on_its_seed_alone(settings=lambda: {"epsilon": schedule()})


def test_an_environment_that_draws_as_it_is_made(monkeypatch):
    def lake():
        return FrozenLakeEnv(desc=["SG"], reward_schedule=(np.random.rand(), 0, 0))  # noqa: NPY002

    monkeypatch.setitem(gym.registry, "Drawn-v0", gym.envs.registration.EnvSpec("Drawn-v0", lake))
    assert_a_run_depends_on_its_seed_alone(env="Drawn-v0")


NOTEBOOK = """
    import logging
    from gymnasium.envs.classic_control import CartPoleEnv

    log = logging.getLogger("notebook")

    class Cart(CartPoleEnv):
        def step(self, action):
            log.debug("%s", self.state)
            return super().step(action)
"""


def test_neither_a_logger_nor_a_global_named_like_an_attribute_counts_as_an_edit(module):
    notebook = module("notebook", NOTEBOOK)
    assert not run("SARSA", notebook.Cart(), policy="Mlp", eval_episodes=1).failures
    train("SARSA", notebook.Cart(), 10, policy="Mlp", out="model")
    notebook.state = 3
    assert run("SARSA", notebook.Cart(), policy="Mlp", eval_episodes=1).reused == 1
    assert train("SARSA", notebook.Cart(), 20, out="model", resume=True).num_timesteps == 20


def test_bases_of_one_name_are_told_apart(module):
    ours, theirs = (
        dependencies.Dependencies(module("mine", f"from {package} import DQN\nclass Mine(DQN): pass").Mine)
        for package in ("rl_agents", "stable_baselines3")
    )
    assert ours.digest != theirs.digest
