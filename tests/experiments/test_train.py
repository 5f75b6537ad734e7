import shutil

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3

import rl_agents
from rl_agents import QLearning, TileCoding, load_model, make_env, shipped_settings, train
from rl_agents.experiments import training
from rl_agents.experiments.catalog import list_agents
from rl_agents.naming.agent_spec import AgentSpec
from rl_agents.naming.agents import find_agent, named_agents, our_agents
from rl_agents.naming.environments import EnvMaker
from rl_agents.shipped import SHIPPED

pytestmark = pytest.mark.usefixtures("plain_loops")


def test_train_is_the_agents_own_learn(tmp_path):
    model = train("qlearning", "gridworld", 3000, seed=4, gamma=0.9, out=tmp_path / "lr0.5")
    alone = QLearning("TabularPolicy", gym.make("RLCourse/GridWorld-v0"), gamma=0.9, seed=4).learn(3000)
    assert np.array_equal(model.q_table, alone.q_table)
    assert np.array_equal(load_model(tmp_path / "lr0.5.zip").q_table, alone.q_table)


@pytest.mark.parametrize("length", [{"steps": 3000}, {"episodes": 200}, {"steps": 3000, "n_envs": 4}])
def test_resuming_from_a_checkpoint_gives_the_uninterrupted_run(length, tmp_path):
    whole = train(
        "QLearning", "GridWorld", out=tmp_path / "whole", checkpoint_every=1000, gamma=0.9, **length
    )
    shutil.copy(tmp_path / "whole-checkpoints/step-1000.zip", tmp_path / "part.zip")
    resumed = train("QLearning", "GridWorld", out=tmp_path / "part", resume=True)
    assert resumed.num_timesteps == whole.num_timesteps > 1000
    assert np.array_equal(resumed.q_table, whole.q_table)


def test_a_long_run_is_saved_as_it_goes(tmp_path, monkeypatch):
    saved_at = []
    monkeypatch.setattr(training, "SECONDS_BETWEEN_SAVES", 0.0)
    monkeypatch.setattr(
        training.RunFiles, "save", lambda _, model, **__: saved_at.append(model.num_timesteps)
    )
    train("QLearning", "Football", 500, out=tmp_path / "run")
    assert saved_at[0] < saved_at[-1] == 500


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"gamma": 0.5}, "gamma 0.9, not 0.5"),
        ({"lam": 0.5}, "lam 0.0, not 0.5"),
        ({"seed": 1}, "seed 0, not 1"),
        ({"env_options": {"slip": 0.1}}, "environment options"),
        ({"env": "Chain"}, "environment 'RLCourse/Football-v0', not"),
        ({"agent": "SARSA"}, "holds a QLearning"),
    ],
)
def test_a_run_is_resumed_only_as_it_began(change, message, tmp_path):
    run = {"agent": "QLearning", "env": "Football", "out": tmp_path / "run.zip", "gamma": 0.9, "resume": True}
    train(steps=100, **run)
    with pytest.raises(ValueError, match=message):
        train(steps=200, **run | change)
    assert train(steps=200, **run | {"lam": 0}).num_timesteps == 200


def test_an_old_run_stays_until_a_new_one_replaces_it(tmp_path):
    run = {"agent": "QLearning", "env": "Football", "out": tmp_path / "run.zip"}
    train(steps=200, checkpoint_every=100, **run)
    with pytest.raises(FileExistsError, match=r"run\.zip exists"):
        train(steps=50, **run)
    with pytest.raises(ValueError, match="gamma"):
        train(steps=50, overwrite=True, gamma=2, **run)
    assert {path.name for path in tmp_path.rglob("*.zip")} == {"run.zip", "step-100.zip", "step-200.zip"}
    train(steps=50, overwrite=True, checkpoint_every=50, **run)
    assert {path.name for path in tmp_path.rglob("*.zip")} == {"run.zip", "step-50.zip"}


def test_dqn_resumes_with_its_replay_buffer(tmp_path):
    run = {"agent": "DQN", "env": "CartPole", "out": tmp_path / "run", "shipped": False, "resume": True}
    train(steps=200, **run)
    assert train(steps=300, **run).replay_buffer.size() == 300


@pytest.mark.parametrize(("agent", "env_id"), SHIPPED)
def test_shipped_settings_apply(agent, env_id):
    maker, shipped = EnvMaker(env_id), shipped_settings(agent, env_id)
    model = AgentSpec.of(agent, maker, {}).build(maker, 0)
    assert model.n_envs == shipped.get("n_envs", 1)
    assert model.learning_rate == shipped.get("learning_rate", model.learning_rate)


def test_sb3s_dqn_gets_our_shipped_schedule_in_its_own_form():
    maker = EnvMaker("Football")
    rate = shipped_settings("DQN", maker.name)["learning_rate"]
    schedule = AgentSpec.of("SB3-DQN", maker, {"buffer_size": 8}).build(maker, 0).lr_schedule
    assert [schedule(1.0), schedule(0.5)] == pytest.approx([rate.start, (rate.start + rate.end) / 2])


def test_what_is_asked_for_is_laid_over_what_is_shipped():
    def settings(agent="SARSA", env="MountainCar", shipped=True, **asked):
        return AgentSpec.of(agent, EnvMaker(env), asked, shipped).settings

    assert isinstance(settings(lam=0.5)["policy_kwargs"]["features"], TileCoding)
    assert settings(lam=0.5)["lam"] == 0.5
    assert "epsilon" not in settings(beta=2)
    assert settings(policy="mlp") == {"policy": "MlpPolicy"}
    assert settings(shipped=False) == {"policy": "LinearPolicy"}
    assert settings(env="Blackjack", shipped=False) == {"policy": "TabularPolicy"}
    assert settings("DQN", preset="nature")["learning_starts"] == 50_000
    with pytest.raises(TypeError, match="double_q must be true or false"):
        settings("DQN", double_q="nope")


@pytest.mark.parametrize(
    ("name", "env_id"),
    [
        ("cliff", "RLCourse/Cliff-v0"),
        ("Cliff-v0", "RLCourse/Cliff-v0"),
        ("rlcourse/grid_world", "RLCourse/GridWorld-v0"),
        ("rl_envs:RLCourse/Chain-v0", "RLCourse/Chain-v0"),
        ("CartPole", "CartPole-v1"),
        ("frozen-lake", "FrozenLake-v1"),
        ("pong", "PongNoFrameskip-v4"),
        ("ALE/Pong-v5", "PongNoFrameskip-v0"),  # which has the same sticky actions
    ],
)
def test_environments_answer_to_short_names(name, env_id):
    if "Pong" in env_id:
        pytest.importorskip("ale_py")
    assert EnvMaker(name).name == env_id


def test_a_constructor_tells_the_id_of_a_short_name():
    with pytest.raises(ValueError, match="Write 'RLCourse/Cliff-v0'"):
        QLearning("TabularPolicy", "Cliff")


def test_a_game_without_its_extra_says_so(monkeypatch):
    monkeypatch.setattr("rl_agents.naming.environments._register_atari", lambda: False)
    with pytest.raises(ValueError, match="needs the atari extra"):
        EnvMaker("Pongo")


def test_an_agent_needs_only_its_export(monkeypatch, request):
    class SAC(QLearning):
        pass

    monkeypatch.setattr(rl_agents, "SAC", SAC, raising=False)
    monkeypatch.setattr(rl_agents, "__dir__", lambda: [*rl_agents.__all__, "SAC"])
    for known in our_agents, named_agents:
        known.cache_clear()
        request.addfinalizer(known.cache_clear)
    assert (find_agent("sac"), find_agent("sb3-sac")) == (SAC, stable_baselines3.SAC)
    assert {row["agent"] for row in list_agents()} & {"SAC", "OnlineAgent", "Linear"} == {"SAC"}


def test_copies_of_an_environment_are_independent_and_keep_its_limit():
    maker = EnvMaker("Chain", {"max_episode_steps": 2})
    first, second = maker.make(), maker.make()
    first.reset(), second.reset()
    assert [first.step(0)[3], first.step(0)[3], second.step(0)[0]] == [False, True, 1]
    assert make_env("Chain", length=3).observation_space.n == 4


def test_a_run_is_not_resumed_on_an_edited_map(tmp_path):
    (grid := tmp_path / "grid.txt").write_text("- S +")
    run = {"agent": "QLearning", "env": grid, "out": tmp_path / "run.zip", "resume": True}
    train(steps=100, **run)
    assert train(steps=200, **run).num_timesteps == 200
    grid.write_text("+ S -")
    with pytest.raises(ValueError, match="has been edited"):
        train(steps=300, **run)


def test_a_run_on_a_file_whose_ends_were_guessed_is_resumed_once_they_are_named(tmp_path):
    table, out = tmp_path / "robot.csv", tmp_path / "model.zip"
    table.write_text("s,a,next,p,r\nhigh,go,low,1,1\nlow,go,flat,1,1\n")
    model = train("SARSA", table, 10, env_options={"terminal": "flat"})
    model.origin["env_options"] = {}  # as release 0.2.0 noted it
    model.save(out, include=["origin"])
    with pytest.raises(ValueError, match="edited"):
        train("SARSA", table, 20, env_options={"terminal": ["low", "flat"]}, out=out, resume=True)
    assert (
        train("SARSA", table, 20, env_options={"terminal": "flat"}, out=out, resume=True).num_timesteps == 20
    )
    assert rl_agents.evaluate(out, gamma=0.5).rows[0]["value"] == 1.5
