import json
import pickle
import zipfile

import gymnasium as gym
import pytest
import stable_baselines3
from PIL import Image

from rl_agents import REINFORCE, MissingCodeError, OnlineAgent, QLearning, evaluate, load_model, train, watch
from tests.experiments.support import read_csv

pytestmark = pytest.mark.usefixtures("plain_loops")

RIGHT, UP = 0, 2


class Homework(OnlineAgent):
    @staticmethod
    def target(r, gamma, q_next):
        return r + gamma * min(q_next)


class Trap:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return open, (self.path, "w")


def footballer(path, last_play=RIGHT, gamma=0.9, cls=QLearning):
    """A model that runs right, and from state 4 makes `last_play`."""
    model = cls("TabularPolicy", gym.make("RLCourse/Football-v0"), gamma=gamma)
    model.q_table[4, last_play] = 1
    model.save(path)


def rewritten(source, target, member, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name == member else old.read(name))


def test_a_class_is_graded_at_one_gamma_and_bad_files_stop_nothing(tmp_path):
    folder = tmp_path / "class"
    footballer(folder / "s10.zip")
    footballer(folder / "s2.ZIP", UP)
    footballer(folder / "late/ada.zip", UP, gamma=0.5)
    footballer(folder / "own rule.zip", cls=Homework)
    (folder / "empty.zip").touch()
    (folder / "notes.txt").touch()
    (folder / "._s10.zip").touch()
    QLearning("TabularPolicy", "RLCourse/Chain-v0").save(folder / "chain.zip")
    stable_baselines3.SAC("MlpPolicy", "Pendulum-v1", buffer_size=8).save(folder / "sac.zip")
    rewritten(
        folder / "s10.zip", folder / "trap.zip", "policy.pth", lambda _: pickle.dumps(Trap(tmp_path / "ran"))
    )

    marks = evaluate(folder, "Football")
    rows = {row["file"].removeprefix(f"{folder}/"): row for row in marks.rows}
    assert list(rows)[-4:] == ["s2.ZIP", "s10.zip", "sac.zip", "trap.zip"]
    # A touchdown is worth 0.9 * 7 from the start, and a field goal 0.9 * 3.
    assert {name: row["regret"] for name, row in rows.items() if not row["error"]} == pytest.approx(
        {"s10.zip": 0, "s2.ZIP": 3.6, "late/ada.zip": 3.6, "own rule.zip": 0}
    )
    assert (marks.gamma, rows["late/ada.zip"]["own_gamma"], rows["s2.ZIP"]["episode_return"]) == (0.9, 0.5, 3)
    assert (rows["own rule.zip"]["agent"], rows["late/ada.zip"]["value_error"]) == ("Homework", None)
    for name, cause in ("empty", "damaged"), ("trap", "damaged"), ("sac", "unpickling"), ("chain", "spaces"):
        assert cause in rows[f"{name}.zip"]["error"]
    assert marks.skipped == [str(folder / "notes.txt")]
    assert not (tmp_path / "ran").exists()
    assert evaluate(folder / "s2.ZIP", "Football", gamma=0.5).rows[0]["regret"] == pytest.approx(2)


def test_sb3s_dqn_is_graded_without_its_loader(tmp_path, monkeypatch):
    stable_baselines3.DQN("MlpPolicy", "RLCourse/Chain-v0", gamma=0.5, buffer_size=8).save(tmp_path / "dqn")
    monkeypatch.delattr("cloudpickle.loads")
    assert evaluate(tmp_path / "dqn.zip", "Chain").rows[0]["value"] == pytest.approx(0.5**9)


def test_a_stand_in_for_a_users_class_does_not_learn_by_another_rule(tmp_path):
    footballer(tmp_path / "own", cls=Homework)
    with pytest.raises(MissingCodeError, match=r"Homework\.load"):
        load_model(tmp_path / "own", gym.make("RLCourse/Football-v0")).learn(10)


def test_file_names_stay_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    footballer("=1+1.zip")
    evaluate(".", "Football").to_csv("marks.csv")
    assert [(row["file"], row["gamma"]) for row in read_csv("marks.csv")] == [("'=1+1.zip", "0.9")]


def test_a_file_names_its_environment_but_cannot_name_a_module(tmp_path, monkeypatch):
    train("QLearning", "Chain", 10, env_options={"length": 3}, gamma=0.5, out=tmp_path / "chain")
    assert evaluate(tmp_path / "chain.zip").rows[0]["value"] == pytest.approx(0.25)
    with pytest.raises(ValueError, match="Name the environment"):
        evaluate(tmp_path)

    def name_a_module(data):
        data = json.loads(data)
        data["attributes"]["origin"]["env"] = "planted:RLCourse/Chain-v0"
        return json.dumps(data)

    (tmp_path / "planted.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    rewritten(tmp_path / "chain.zip", tmp_path / "other.zip", "data", name_a_module)
    with pytest.raises(ValueError, match="name the environment"):
        evaluate(tmp_path / "other.zip")


def test_without_a_table_all_play_the_same_episodes(tmp_path):
    for seed in 0, 1:  # both always stick, which loses about 0.18 a game
        QLearning("TabularPolicy", "Blackjack-v1", seed=seed).save(tmp_path / str(seed))
    first, second = evaluate(tmp_path, gym.Wrapper(gym.make("Blackjack-v1")), episodes=1000).rows
    assert (first["exact"], first["regret"], first["episode_return"]) == (
        False,
        None,
        second["episode_return"],
    )
    assert first["episode_return"] == pytest.approx(-0.18, abs=0.1)
    assert first["margin"] == pytest.approx(1.96 * 0.96 / 1000**0.5, rel=0.1)


def test_a_gif_shows_each_state_from_the_first_to_the_last(tmp_path):
    footballer(tmp_path / "kicker", UP)
    played = watch(tmp_path / "kicker.zip", "Football", gif=tmp_path / "play.gif", episodes=2)
    assert played == [{"return": 3, "length": 2, "finished": True}] * 2
    with Image.open(tmp_path / "play.gif") as gif:
        assert gif.n_frames == 6
    with pytest.raises(FileExistsError):
        watch(env="Football", gif=tmp_path / "play.gif")


def test_the_optimal_policy_plays_in_a_window_until_the_steps_run_out():
    assert watch(env="Cliff", episodes=3, max_steps=15, fps=1000) == [
        {"return": -13, "length": 13, "finished": True},
        {"return": -2, "length": 2, "finished": False},
    ]


@pytest.mark.parametrize(("deterministic", "ends"), [(None, True), (True, False)])
def test_watch_plays_a_learned_distribution_where_states_look_alike(deterministic, ends, tmp_path):
    # No policy that always takes one action leaves this corridor. Tossing a coin takes 12 steps on average.
    agent = REINFORCE("TabularPolicy", gym.make("RLCourse/ShortCorridor-v0"), seed=0)
    options = {"gif": tmp_path / "play.gif", "max_steps": 100, "deterministic": deterministic}
    assert watch(agent, "ShortCorridor", **options)[0]["finished"] == ends
