"""A real Ctrl-C stops every long call, and loses nothing. Work here is endless, so only the signal can end it."""

import contextlib
import io
import itertools
import signal
import sys
import time
from pathlib import Path

import gymnasium as gym
import numba
import numpy as np
import pytest
from stable_baselines3.common.env_util import make_vec_env

import rl_agents
from rl_agents import QLearning, grade, load_model, planning
from rl_envs import MDP
from tests.agents.support import FOOTBALL, GRID, Opaque, Spy, weights
from tests.faults.nursery import ready, stopped
from tests.faults.support import command, files_in

pytestmark = pytest.mark.slow

FOR_EVER = 10**15


def after(cpu_seconds):
    def press(child):
        child.wait_until_busy(cpu_seconds)
        child.press_ctrl_c()

    return press


def interrupted(call):
    """In a child: do it again and again, until Ctrl-C comes."""
    with pytest.raises(KeyboardInterrupt):  # noqa: PT012
        ready()
        while True:
            call()
    stopped()


def learning(agent, policy="TabularPolicy", n_envs=1, wrapper=None, slow=None, learn=None, **settings):
    """`slow` are settings under which a single step takes minutes."""
    return agent, policy, n_envs, wrapper, slow or {}, learn or {}, settings


LEARNING = {
    "on a table": learning("QLearning", learn={"progress_bar": True}),
    "stepping": learning("QLearning", wrapper=Opaque),
    "with a callback on each step": learning("QLearning", learn={"callback": Spy()}),
    "Monte Carlo": learning("MonteCarlo"),
    "tiles": learning("SARSA", "LinearPolicy", wrapper=Opaque, lam=0.8),
    "a network": learning("QLearning", "MlpPolicy"),
    "Dyna-Q": learning("DynaQ", n_envs=1024, slow={"planning_steps": 10**6}),
    "REINFORCE": learning("REINFORCE"),
    "actor-critic": learning("ActorCritic", "MlpPolicy"),
    "DQN": learning("DQN", "MlpPolicy", wrapper=Opaque),
    "DQN within its updates": learning("DQN", "MlpPolicy", slow={"gradient_steps": 10**8}),
}


@pytest.mark.parametrize("case", LEARNING)
def test_learn_leaves_the_agent_usable_and_saveable(case, nursery):
    def child():
        name, policy, n_envs, wrapper, slow, options, settings = LEARNING[case]
        env = make_vec_env(GRID, n_envs, wrapper_class=wrapper)
        agent = getattr(rl_agents, name)(policy, env, seed=0, **settings).learn(200, **options)
        usual = {key: getattr(agent, key) for key in slow}
        vars(agent).update(slow)
        interrupted(lambda: agent.learn(FOR_EVER, reset_num_timesteps=False, **options))
        vars(agent).update(usual)

        agent.save(file := io.BytesIO())
        loaded, steps = type(agent).load(file, env, force_reset=False), agent.num_timesteps
        assert np.array_equal(weights(loaded), weights(agent))
        for model in agent, loaded:
            assert model.learn(2048, reset_num_timesteps=False).num_timesteps >= steps + 2048
            assert np.isfinite(weights(model)).all()

    nursery.run(child, after(0.3)).result()


def test_the_first_compile(nursery, tmp_path):
    def child():
        numba.config.CACHE_DIR = str(tmp_path)
        agent = rl_agents.SARSA("TabularPolicy", FOOTBALL, 1.0, 0.9, epsilon=0, initial_value=10, seed=0)
        interrupted(lambda: agent.learn(FOR_EVER))
        return grade(agent.learn(5000), FOOTBALL).regret

    assert nursery.run(child, after(0.3)).result() == 0


@pytest.mark.parametrize(
    "call", [lambda agent: agent.save("model"), lambda agent: agent.load("model")], ids=["save", "load"]
)
def test_a_model_file(call, nursery, here):
    """The signal comes at each of the moments at which torch's own code reads or writes."""

    def child():
        def press(frame, event, _argument):
            caller, callee = frame.f_back.f_code.co_filename, frame.f_code.co_filename
            leaves_torch = event == "call" and "serialization" in caller and "torch" not in callee
            if leaves_torch and next(moments) == moment:
                signal.raise_signal(signal.SIGINT)

        agent = QLearning("TabularPolicy", gym.make(GRID, size=100), initial_value=3)
        agent.save("model")
        for moment in itertools.count():
            moments = itertools.count()
            with contextlib.suppress(KeyboardInterrupt):
                sys.setprofile(press)
                call(agent)
                sys.setprofile(None)
                assert next(moments) <= moment, "Ctrl-C was lost"
                return moment

    assert nursery.run(child).result() > 3
    assert list(files_in(here)) == ["model.zip"]
    assert load_model("model").q_table[0, 0] == 3


def uniform(mdp):
    return np.full((mdp.n_states, mdp.n_actions), 1 / mdp.n_actions)


PLANNING = {
    "solve": lambda mdp: planning.solve(mdp, 0.999),
    "solve without discount": lambda mdp: planning.solve(mdp, 1.0),
    "solve with a horizon": lambda mdp: planning.solve(mdp, 1.0, horizon=300),
    "value iteration": lambda mdp: planning.value_iteration(mdp, 1.0),
    "value iteration in place": lambda mdp: planning.value_iteration(mdp, 1.0, sweep="asynchronous"),
    "policy iteration": lambda mdp: planning.policy_iteration(mdp, 0.999),
    "direct evaluation": lambda mdp: planning.policy_evaluation(mdp, uniform(mdp), 0.9999),
    "iterative evaluation": lambda mdp: planning.policy_evaluation(
        mdp, uniform(mdp), 0.999, method="iterative"
    ),
    "grade": lambda mdp: grade(uniform(mdp), mdp, 0.9999),
}


@pytest.mark.parametrize("case", PLANNING)
def test_planning(case, nursery):
    def child():
        small, large = (gym.make(GRID, size=size).unwrapped.mdp for size in (5, 300))
        before = PLANNING[case](small)
        interrupted(lambda: PLANNING[case](large))
        assert str(PLANNING[case](small)) == str(before)

    nursery.run(child, after(0.3)).result()


@pytest.mark.parametrize("sweep", ["synchronous", "asynchronous"])
def test_sweeps_that_never_converge(sweep, nursery):
    mdp = MDP.from_arrays(np.ones((1, 1, 1)), np.ones((1, 1)))

    def child():
        planning.value_iteration(mdp, 0.5, sweep=sweep)
        interrupted(lambda: planning.value_iteration(mdp, 1 - 1e-9, tol=1e4, sweep=sweep))

    nursery.run(child, after(0.1)).result()


BUILDING = {
    "a grid": lambda: gym.make(GRID, size=600).unwrapped.mdp,
    "a function": lambda: MDP.from_function(
        lambda s, a: [(1.0, (s + a) % 10**6, 0.0)], start=0, actions=[1, 2]
    ),
    "a table": lambda: MDP.from_csv("table.csv"),
}


@pytest.mark.usefixtures("here")
@pytest.mark.parametrize("case", BUILDING)
def test_building_a_model(case, nursery):
    rows = (f"{s},go,{(s + 1) % 50_000},1,0" for s in range(50_000))
    Path("table.csv").write_text(
        "\n".join(itertools.chain(["state,action,next_state,probability,reward"], rows))
    )
    nursery.run(lambda: interrupted(BUILDING[case]), after(0.1)).result()


ENDLESS_SCRIPT = '"""Endless\n\nIt never ends."""\n\nopen("begun", "w").close()\nwhile True:\n    pass\n'
COMMANDS = {
    "solve": "solve GridWorld -e size=300 --horizon 1e6",
    "evaluate": "evaluate model.zip --env CartPole-v1 --episodes 1e6",
    "watch": "watch model.zip --env CartPole-v1 --episodes 1000000 --max-steps 1e9 --fps 1000",
    "lockstep": "crosscheck Football --lockstep-only --updates 100000",
}


@pytest.mark.usefixtures("here")
@pytest.mark.parametrize("case", COMMANDS)
def test_a_command(case, nursery):
    rl_agents.DQN("MlpPolicy", "CartPole-v1").save("model")
    ending = nursery.run(lambda: command(ready() or COMMANDS[case]), after(0.5))
    assert ending.result() == 130
    assert "Traceback" not in ending.output


@pytest.mark.parametrize("agent", ["QLearning", "DQN"])
def test_train_saves_the_run(agent, nursery, here):
    def press_once_it_learns(child):
        child.wait_until(lambda: list(here.glob("run-checkpoints/*.zip")), "there is a checkpoint")
        child.press_ctrl_c()

    line = f"train {agent} Football --no-shipped --out run --resume"
    ending = nursery.run(
        lambda: command(f"{line} --steps 1e15 --checkpoint-every 5000"), press_once_it_learns
    )
    steps = load_model("run").num_timesteps
    assert ending.result() == 130
    assert f"run.zip holds {steps:,} steps" in ending.output
    assert nursery.run(lambda: command(f"{line} --steps {steps + 100}")).result() == 0
    assert load_model("run").num_timesteps >= steps + 100


def test_the_zoo_saves_the_run(nursery, here):
    def press_once_it_learns(child):
        child.wait_until(lambda: list(here.rglob("*_steps.zip")), "there is a checkpoint")
        child.press_ctrl_c()

    line = f"zoo train --algo qlearning --env Football -n {FOR_EVER} --save-freq 100000 --eval-freq -1"
    nursery.run(lambda: command(line), press_once_it_learns).result()
    (final,) = here.rglob("*Football-v0.zip")
    assert load_model(final).num_timesteps >= 100_000


def once(pattern, stop):
    def meanwhile(child):
        child.wait_until(lambda: list(Path().glob(pattern)), f"{pattern} is there")
        assert child.process.children()
        getattr(child, stop)()

    return meanwhile


class Stuck(QLearning):
    """While the file `stick` is there, its runs are slow enough to be given to workers, and seed 19 never ends."""

    def learn(self, *args, **kwargs):
        if Path("stick").exists():
            time.sleep(0.05)
            while self.seed == 19:
                Path("stuck").touch()
        return super().learn(*args, **kwargs)


each_stop = pytest.mark.parametrize(("stop", "status"), [("press_ctrl_c", (0, 130)), ("kill", (-9, None))])


@each_stop
def test_compare_ends_its_workers_and_keeps_finished_runs(stop, status, nursery, here):
    def child():
        return command(f"compare {__name__}:Stuck Football --steps 100 --seeds 20 --jobs 2 --out results")

    Path("stick").touch()
    ending = nursery.run(child, once("stuck", stop))
    assert ending[:2] == status
    assert "Traceback" not in ending.output
    Path("stick").unlink()
    results = rl_agents.compare(f"{__name__}:Stuck", "Football", 100, seeds=20, n_jobs=1, out="results")
    assert 0 < results.reused < 20
    assert not results.failures


@each_stop
@pytest.mark.usefixtures("here")
def test_a_cross_check_ends_its_worker(stop, status, nursery):
    def meanwhile(child):
        child.wait_until(lambda: list(Path().glob("check/plan.json")), "the runs begin")
        child.wait_until_busy(0.5)
        getattr(child, stop)()

    line = "crosscheck Football --updates 11 --steps 1e9 --out check"
    ending = nursery.run(lambda: command(ready() or line), meanwhile)
    assert ending[:2] == status
    assert "Traceback" not in ending.output


@each_stop
@pytest.mark.usefixtures("here")
def test_the_demo_ends_its_workers(stop, status, nursery):
    Path("endless.py").write_text(ENDLESS_SCRIPT)
    ending = nursery.run(lambda: command("demo --section endless.py"), once("begun", stop))
    assert ending[:2] == status
    assert "Traceback" not in ending.output
