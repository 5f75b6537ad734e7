"""A long run of `compare` goes on from its last checkpoint."""

import contextlib
import errno

import numpy as np
import pytest

from rl_agents import QLearning, compare
from rl_agents.experiments import checkpoints

pytestmark = pytest.mark.usefixtures("plain_loops")


class Own(QLearning):
    """A user's class is never taken for a light run."""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Saves after each 20 steps, and presses Ctrl-C at the save `stop_at`."""
    save, start = checkpoints.RunFolder.save, checkpoints.PeriodicSaving.__init__
    monkeypatch.setattr(checkpoints.PeriodicSaving, "__init__", lambda *given: start(*given, period=20))

    def run(agent, stop_at=None, **options):
        def save_and_stop(folder, model, progress):
            save(folder, model, progress)
            if model.num_timesteps == stop_at:
                raise KeyboardInterrupt

        monkeypatch.setattr(checkpoints.RunFolder, "save", save_and_stop)
        return compare(agent, **{"env": "GridWorld", "steps": 200, "seeds": 1, "out": tmp_path} | options)

    return run


@pytest.mark.parametrize("options", [{}, {"curve": "regret"}, {"steps": None, "episodes": 20}])
def test_on_a_table_it_ends_as_an_unbroken_run(options, run, tmp_path):
    options = options | {"learning_rate": lambda left: 0.5}
    with pytest.raises(KeyboardInterrupt):
        run(Own, 60, **options)
    resumed, whole = run(Own, **options), run(Own, out=None, **options)
    assert resumed.runs == [whole.runs[0] | {"note": "It went on from a checkpoint at step 60."}]
    assert np.array_equal(resumed.curves["Own"], whole.curves["Own"], equal_nan=True)
    assert not list(tmp_path.rglob("model.zip"))


@pytest.mark.parametrize("agent", ["A2C", "SB3-DQN(buffer_size=50)", "DQN(buffer_size=50, train_freq=4)"])
def test_networks_go_on_too(agent, run, monkeypatch):
    with pytest.raises(KeyboardInterrupt):
        run(agent, 180, shipped=False)
    monkeypatch.delattr("cloudpickle.loads")
    (resumed,) = run(agent, 20, shipped=False).runs
    assert (resumed["steps"], resumed["note"]) == (200, "It went on from a checkpoint at step 180.")


@pytest.mark.parametrize("change", [{"gamma": 0.5}, {"overwrite": True}])
def test_another_experiment_starts_afresh(change, run):
    with pytest.raises(KeyboardInterrupt):
        run(Own, 60)
    assert run(Own, **change).runs[0]["note"] is None


def test_a_checkpoint_without_room_loses_no_run(run, monkeypatch, tmp_path):
    def fill_the_disk(model, checkpoint):
        checkpoint.mkdir(parents=True)
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(checkpoints, "_save", fill_the_disk)
    with pytest.warns(UserWarning, match="No space left on device.*checkpoint-"):
        assert not run(Own).failures


@pytest.mark.parametrize(
    "options",
    [
        {"env": "Chain", "steps": None, "episodes": 6, "curve": "rms_error"},  # step 60 ends the last episode
        {"env": "Bandit", "env_options": {"drift": 0.5}, "curve": "cumulative_regret"},
    ],
)
def test_no_checkpoint_is_made_that_would_change_the_curve(options, run):
    with contextlib.suppress(KeyboardInterrupt):
        run(Own, 60, **options)
    np.testing.assert_equal(run(Own, **options).curves, run(Own, out=None, **options).curves)
