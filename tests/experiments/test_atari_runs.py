"""A game from `train` to `evaluate` and `watch`, on either pipeline."""

import itertools
import re

import pytest
import torch
from PIL import Image

pytest.importorskip("ale_py")

from rl_agents import ScreenCNN, evaluate, load_model, shipped_settings, train, watch
from rl_agents.atari import NativeAtari
from rl_agents.experiments import progress
from rl_agents.naming.agent_spec import AgentSpec
from rl_agents.naming.environments import EnvMaker
from rl_agents.trained import scoring

BRIEF = {"n_envs": 2, "learning_starts": 100, "batch_size": 16, "train_freq": 10}


@pytest.fixture
def native_steps(monkeypatch):
    steps, step = [], NativeAtari.step_async
    monkeypatch.setattr(NativeAtari, "step_async", lambda *args: steps.append(step(*args)))
    return steps


def test_every_game_has_the_same_shipped_settings():
    pong, *others = (
        shipped_settings("DQN", EnvMaker(game).name) for game in ("Pong", "Qbert", "ALE/Boxing-v5")
    )
    assert others == [pong, pong]
    assert pong["policy_kwargs"]["features_extractor_class"] is ScreenCNN
    assert shipped_settings("SARSA", "ALE/Pong-v5") == {}


@pytest.mark.slow
@pytest.mark.parametrize(("options", "is_native"), [({}, True), ({"native": False}, False)])
def test_a_run_stays_on_its_pipeline(options, is_native, native_steps, tmp_path):
    file = tmp_path / "model.zip"
    train("DQN", "Breakout", 120, out=file, env_options=options, **BRIEF)
    model = train("DQN", "Breakout", 160, out=file, resume=True)
    assert model.replay_buffer.n_transitions == 160
    assert len(native_steps) == 80 * is_native
    with pytest.raises(ValueError, match="environment options"):
        train("DQN", "Breakout", 200, out=file, resume=True, env_options={"native": not is_native})

    for use in (
        lambda: evaluate(file, episodes=1).rows[0]["episode_return"] >= 0,
        lambda: evaluate(tmp_path, "Breakout", episodes=1).rows[0]["episode_return"] >= 0,
        lambda: watch(load_model(file), "Breakout", gif=tmp_path / "a.gif", max_steps=5)[0]["length"] == 5,
    ):
        native_steps.clear()
        assert use()
        assert bool(native_steps) == is_native
    played = watch(file, gif=tmp_path / "b.gif", episodes=2, deterministic=False)
    assert [game["finished"] for game in played] == [True, True]
    assert Image.open(tmp_path / "b.gif").size == (160, 210)


def test_a_folder_plays_natively_unless_a_model_in_it_learned_otherwise(native_steps, tmp_path):
    train("DQN", "Breakout", 2, out=tmp_path / "ada", n_envs=1)
    (tmp_path / "bob.zip").write_text("no model")
    assert evaluate(tmp_path, "Breakout", episodes=1).rows[0]["note"] is None
    assert len(native_steps) > 2
    train("DQN", "Breakout", 2, out=tmp_path / "cy", n_envs=1, env_options={"native": False})
    ada, _, cy = evaluate(tmp_path, "Breakout", episodes=1).rows
    assert "learned on NativeAtari" in ada["note"]
    assert cy["note"] is cy["error"] is None


def test_evaluations_with_other_seeds_share_no_game(monkeypatch):
    seeds = []
    monkeypatch.setattr(
        scoring, "evaluate_policy", lambda _, env, *__, **___: (seeds.extend(env._seeds) or [0], [])
    )
    for seed in range(2):
        scoring.Scorer(EnvMaker("Pong", {"native": True}), 3).sample(None, seed)
    assert len({*seeds}) == 6


def test_a_run_without_the_shipped_network_resumes_with_its_own_options(tmp_path):
    run = {"out": tmp_path / "model", "policy_kwargs": {"net_arch": [4]}, "buffer_size": 100}
    train("DQN", "Pong", 4, shipped=False, **run)
    assert train("DQN", "Pong", 8, resume=True, **run).num_timesteps == 8


def test_another_optimizer_does_not_get_adams_options():
    spec = AgentSpec.of("DQN", EnvMaker("Pong"), {"policy_kwargs": {"optimizer_class": torch.optim.SGD}})
    assert spec.settings["policy_kwargs"].keys() == {
        "features_extractor_class",
        "net_arch",
        "optimizer_class",
    }


@pytest.mark.parametrize("native", [True, False])
def test_the_newer_games_are_played_too(native):
    maker = EnvMaker("tetris", {"native": native})
    assert (maker.name, EnvMaker("ALE/Tetris-v5").name) == ("TetrisNoFrameskip-v4", "TetrisNoFrameskip-v0")
    assert maker.make_vector().reset().any()


def test_a_seed_gives_one_run_on_any_number_of_threads():
    def weights(n_threads):
        torch.set_num_threads(n_threads)
        return train("DQN", "Pong", 160, **BRIEF).q_net.state_dict()

    before = torch.get_num_threads()
    try:
        torch.testing.assert_close(weights(1), weights(2), rtol=0, atol=0)
    finally:
        torch.set_num_threads(before)


def test_a_long_run_leaves_lines_with_its_score(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 0)
    train("TD", "Chain", 5_000, stats_window_size=7)
    lines = capsys.readouterr().err.splitlines()
    found = [
        re.fullmatch(r"\d\d:\d\d  ([\d,]+) steps  return 1, the mean of the last 7", line) for line in lines
    ]
    assert found
    steps = [int(match[1].replace(",", "")) for match in found]
    assert all(a // 200 < b // 200 for a, b in itertools.pairwise(steps))
    train("TD", "Chain", 5_000, progress=False)
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "cause"), [({"frameskip": 2}, "native"), ({"native": "no"}, "True or False")]
)
def test_a_game_takes_no_other_option(options, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        EnvMaker("Pong", options)
