"""Wherever `kill -9` or a full disk stops a run or an experiment, asking again finishes it, with the same result."""

import itertools
import os
import resource
import shutil
import signal
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.callbacks import CheckpointCallback

from rl_agents import Linear, QLearning, compare, load_model, train
from rl_agents.experiments.crosscheck import Setup, head_to_head, whole_runs
from tests.agents.support import FOOTBALL, GRID, weights
from tests.faults.nursery import limited
from tests.faults.support import files_in

pytestmark = pytest.mark.slow


def after_each_kill(nursery, folder, job):
    """Start `job` afresh again and again, and kill it before its first, second, … renaming or removal of a file."""

    def killed_at(fatal_change):
        def count(event, arguments):
            is_change = (
                event in ("os.rename", "os.remove") and folder in Path(arguments[0]).absolute().parents
            )
            if is_change and next(changes) == fatal_change:
                os.kill(os.getpid(), signal.SIGKILL)

        changes = itertools.count()
        sys.addaudithook(count)
        job()

    for change in itertools.count():
        empty(folder)
        ending = nursery.run(lambda change=change: killed_at(change))
        if ending.status != -signal.SIGKILL:
            ending.result()
            assert change > 2
            return
        yield


def after_each_full_disk(nursery, folder, job):
    """Start `job` afresh with room for just less than each of the files that it writes."""

    def with_room(size):
        with limited(resource.RLIMIT_FSIZE, size), pytest.raises(OSError, match="File too large"):
            job()

    empty(folder)
    nursery.run(job).result()
    sizes = sorted(map(len, files_in(folder).values()))
    for size in {sizes[0], sizes[len(sizes) // 2], sizes[-1]}:
        empty(folder)
        nursery.run(lambda size=size: with_room(size // 2)).result()
        yield


def empty(folder):
    for path in folder.iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()


each_fault = pytest.mark.parametrize("after_each", [after_each_kill, after_each_full_disk])


@each_fault
def test_a_checkpoint_callback(after_each, nursery, here):
    def new_agent():
        return QLearning("TabularPolicy", GRID, epsilon=Linear(1, 0.1, steps=300), seed=0)

    whole = new_agent().learn(400).q_table
    for _ in after_each(nursery, here, lambda: new_agent().learn(400, CheckpointCallback(100, ".")) and None):
        for path in here.glob("*.zip"):
            agent = QLearning.load(path, gym.make(GRID), force_reset=False)
            agent.learn(400 - agent.num_timesteps, reset_num_timesteps=False)
            assert np.array_equal(agent.q_table, whole)


@each_fault
@pytest.mark.parametrize("agent", ["QLearning", "DQN"])
def test_train(agent, after_each, nursery, here):
    def job():
        return weights(
            train(agent, FOOTBALL, 300, shipped=False, out="run", checkpoint_every=120, resume=True)
        )

    whole, names = nursery.run(job).result(), files_in(here).keys()
    for _ in after_each(nursery, here, job):
        assert all(load_model(path).num_timesteps for path in here.rglob("*.zip"))
        resumed = nursery.run(job).result()
        assert files_in(here).keys() == names
        assert 300 <= load_model("run").num_timesteps < 304  # DQN finishes its rollout
        assert agent == "DQN" or np.array_equal(resumed, whole)  # DQN's last transition is not yet stored


@each_fault
def test_compare(after_each, nursery, here):
    def job():
        return compare("QLearning", FOOTBALL, 100, seeds=3, n_jobs=1, out="results").reused

    def results():
        return {name: content for name, content in files_in(here).items() if "journal" not in name}

    nursery.run(job).result()
    whole = results()
    for _ in after_each(nursery, here, job):
        assert results().items() <= whole.items() or after_each is after_each_kill
        reused = nursery.run(job).result()
        assert reused == 3 or after_each is after_each_full_disk
        assert results() == whole


@each_fault
def test_a_cross_check(after_each, nursery, here):
    def job():
        whole_runs._in_new_process = lambda function, *arguments: function(*arguments)
        problem = Setup(FOOTBALL, {"buffer_size": 10, "train_freq": 1})
        result = head_to_head(problem, 2, "check", seeds=1, episodes=1, checkpoint_minutes=0)
        return [run.steps for run in result.runs]

    whole, names = nursery.run(job).result(), files_in(here).keys()
    for _ in after_each(nursery, here, job):
        assert nursery.run(job).result() == whole
        assert files_in(here).keys() == names
