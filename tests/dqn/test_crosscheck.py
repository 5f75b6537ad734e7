import json

import numpy as np
import pytest
from typer.testing import CliRunner

from rl_agents import DQN, PPO
from rl_agents.cli import app
from rl_agents.experiments import checkpoints, crosscheck
from rl_agents.experiments.crosscheck import HeadToHead, Setup, head_to_head, lockstep
from rl_agents.experiments.crosscheck.run import Run, finish_run
from rl_agents.experiments.crosscheck.setup import OURS, THEIRS


def with_wrong_gamma(*args, **kwargs):
    return DQN(*args, **kwargs | {"gamma": 0.98})


class MissesASync(DQN):
    def _setup_model(self):
        self.target_update_interval *= 2
        super()._setup_model()


@pytest.mark.parametrize(
    ("env", "changes", "native", "n_updates"),
    [
        ("CartPole-v1", {}, False, 100),
        ("cartpole", {"n_steps": 3, "tau": 0.5, "max_grad_norm": 0.1}, False, 100),
        ("GridWorld", {}, False, 50),
        ("Pong", {}, False, 21),
        ("Breakout", {"batch_size": 8}, True, 11),
    ],
)
def test_updates_equal_sb3s(env, changes, native, n_updates):
    result = lockstep(Setup(env, changes, native), n_updates)
    assert (result.n_updates, result.n_syncs, len(result.differences)) == (n_updates, n_updates // 10, 6)
    assert not result.mismatches


def test_updates_equal_sb3s_with_the_shipped_settings_for_atari():
    setup = Setup("Pong", {"batch_size": 16}, native=True, shipped=True)
    assert (setup.n_envs, setup.settings(10**6)["n_steps"]) == (8, 5)
    assert not lockstep(setup, 11).mismatches


def test_a_wrong_optimizer_is_caught_even_if_every_update_is_taken_for_a_kink(monkeypatch):
    def with_wrong_betas(*args, policy_kwargs, **kwargs):
        return DQN(
            *args, policy_kwargs=policy_kwargs | {"optimizer_kwargs": {"betas": (0.8, 0.999)}}, **kwargs
        )

    monkeypatch.setattr(crosscheck.differences, "_ROUNDING", -1)
    assert not lockstep("CartPole-v1", 20).mismatches
    assert lockstep("CartPole-v1", 20, algorithm=with_wrong_betas).mismatches == ["weights"]


def test_curves_by_minutes_show_each_sides_mean_time():
    runs = [
        Run(OURS, 0, [10, 20], [1, 2], [1.0, 2.0]),
        Run(OURS, 1, [10, 20], [3, 4], [2.0, 5.0]),
        Run(THEIRS, 0, [10, 20], [0, 1], steps_taken=20, seconds=600),
    ]
    ours, theirs = HeadToHead("", runs).plot(by="minutes").lines
    assert ours.get_xydata().tolist() == [[1.5, 2], [3.5, 3]]
    assert theirs.get_xydata().tolist() == [[5, 0], [10, 1]]


@pytest.mark.parametrize(
    ("algorithm", "symptom"), [(with_wrong_gamma, "loss"), (MissesASync, "target weights")]
)
def test_a_planted_error_is_caught(algorithm, symptom):
    assert symptom in lockstep("CartPole-v1", algorithm=algorithm).mismatches


@pytest.mark.parametrize(
    ("env", "changes"),
    [
        ("CartPole-v1", {}),
        ("Pendulum-v1", {"gamma": 0.9, "clip_range": 0.01, "clip_range_vf": 0.01, "ent_coef": 0.1}),
        ("Pendulum-v1", {"use_sde": True}),
        pytest.param("Pong", {}, marks=pytest.mark.slow),
    ],
)
@pytest.mark.usefixtures("plain_loops")
def test_ppos_updates_equal_sb3s(env, changes):
    result = lockstep(Setup(env, changes, agent="ppo"), 11)
    assert (len(result.differences), result.mismatches) == (6, [])


@pytest.mark.parametrize(
    ("error", "symptom"), [({"gae_lambda": 0.9}, "advantages"), ({"clip_range": 0.001}, "weights")]
)
def test_an_error_planted_in_ppo_is_caught(error, symptom):
    def wrong(*args, **kwargs):
        return PPO(*args, **kwargs | error)

    assert symptom in lockstep(Setup("CartPole-v1", agent="PPO"), 11, algorithm=wrong).mismatches


@pytest.mark.usefixtures("plain_loops")
def test_ppo_is_checked_with_its_shipped_settings():
    setup = Setup("Pendulum", {"gamma": 0.5}, shipped=True, agent="PPO")
    assert setup.settings(100).items() >= {"n_steps": 1024, "gamma": 0.5}.items()
    assert not lockstep(setup, 11).mismatches


def test_the_command_checks_ppo_too(tmp_path, monkeypatch):
    monkeypatch.setattr(crosscheck.whole_runs, "_in_new_process", lambda function, *rest: function(*rest))
    command = f"crosscheck CartPole --steps=256 --seeds=1 --updates=11 --n-steps=128 --out={tmp_path}"
    result = CliRunner().invoke(app, [*command.split(), "--agent=PPO"])
    assert result.exit_code == 0, result.output
    assert all(text in result.stdout for text in ("advantages", "peak memory", "No mismatch"))
    with pytest.raises(ValueError, match="other agent"):
        head_to_head(Setup("CartPole", {"n_steps": 128}), 256, tmp_path)


def test_worse_means_that_the_whole_interval_is_below_zero():
    def comparison(*differences):
        ours = [Run(OURS, seed, final_score=score) for seed, score in enumerate(differences)]
        return HeadToHead("", ours + [Run(THEIRS, each.seed, final_score=0) for each in ours])

    # Student's t for two degrees of freedom is 4.303.
    assert comparison(-1, -2, -3).score_difference == pytest.approx((-2, 4.303 / np.sqrt(3)), abs=1e-3)
    assert not comparison(-1, -2, -3).is_worse
    assert comparison(-2, -3, -4).is_worse
    assert not comparison(-100).is_worse


@pytest.mark.parametrize("side", [OURS, THEIRS])
def test_an_interrupted_run_goes_on_from_its_checkpoint(side, tmp_path, monkeypatch):
    folder, save, saved = checkpoints.RunFolder(tmp_path), checkpoints._save, []
    arguments = folder, Setup("RLCourse/Football-v0", {"buffer_size": 150}), 400, 1, 0

    def save_until_interrupted(model, checkpoint):
        save(model, checkpoint)
        saved.append((model.num_timesteps, model.replay_buffer.size(), model._n_updates))
        if len(saved) == 26:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoints, "_save", save_until_interrupted)
    with pytest.raises(KeyboardInterrupt):
        finish_run(Run(side, 0), *arguments)
    result = finish_run(Run(**folder.progress()), *arguments)
    assert result.steps == list(range(8, 401, 8))
    assert saved[25] == (208, 150, 41)
    # SB3 loses the update that was due just after the checkpoint.
    assert saved[26] == (208, 150, 41 if side == OURS else 40)
    assert {path.name for path in tmp_path.iterdir()} == {"run.json", "checkpoint-392"}


@pytest.mark.slow
def test_the_command_reports_both_checks_and_does_not_repeat_finished_runs(tmp_path, monkeypatch):
    in_new_process = crosscheck.whole_runs._in_new_process

    def only_sb3s_apart(function, run, *rest):  # a new process takes seconds
        return in_new_process(function, run, *rest) if run.side == THEIRS else function(run, *rest)

    monkeypatch.setattr(crosscheck.whole_runs, "_in_new_process", only_sb3s_apart)
    command = [*["crosscheck", "Football", "--steps=200", "--seeds=1", "--updates=11"], f"--out={tmp_path}"]
    result = CliRunner().invoke(app, command)
    assert result.exit_code == 0, result.output
    assert all(text in result.stdout for text in ("target weights", "peak memory", "No mismatch"))
    assert not [*tmp_path.glob("*/checkpoint-*")]
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")
    monkeypatch.setattr(crosscheck.whole_runs, "_in_new_process", pytest.fail)
    report = json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)
    assert report["head_to_head"][OURS]["peak_gigabytes"] > 0.1
    assert report["mismatches"] == []
    with pytest.raises(ValueError, match=r"other .*steps"):
        head_to_head("RLCourse/Football-v0", 300, tmp_path)
    monkeypatch.setattr(DQN, "learn", lambda *_: None)
    with pytest.raises(ValueError, match="other code"):
        head_to_head("RLCourse/Football-v0", 200, tmp_path)


def test_the_command_fails_on_a_mismatch(monkeypatch):
    monkeypatch.setattr(crosscheck, "lockstep", lambda *args: lockstep(*args, algorithm=with_wrong_gamma))
    result = CliRunner().invoke(app, ["crosscheck", "CartPole-v1"])
    assert result.exit_code == 1
    assert "MISMATCH" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["Pongg"], "Pongg"),
        (["Pendulum-v1"], "Discrete"),
        (["CartPole-v1", "--agent=SARSA"], "SARSA"),
        (["Gambler", "--agent=PPO"], "action masks"),
        (["CartPole-v1", "--native"], "Atari"),
        (["Acrobot-v1", "--shipped"], "ship no settings"),
        (["CartPole-v1", "--dueling"], "dueling"),
        (["CartPole-v1", "--batch-size=-1"], "batch_size"),
    ],
)
def test_mistakes_get_a_message(arguments, cause):
    result = CliRunner().invoke(app, ["crosscheck", *arguments])
    assert result.exit_code == 2
    assert cause in result.stderr
