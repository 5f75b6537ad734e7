import re
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

import rl_envs
from rl_agents import Linear, load_model
from rl_agents.cli.output import print_table
from tests.experiments.support import read_csv

TABLE = """state,action,next_state,probability,reward
=1+1,[bold]go,<b>,1,2
<b>,@rest,end,1/2,4
<b>,@rest,end,1/2,0
"""


def test_help_loads_nothing_heavy_and_solve_no_torch():
    script = """
import sys
from rl_agents.cli import app
for command in "list solve train evaluate watch compare zoo demo book crosscheck compile".split():
    app([command, "--help"], standalone_mode=False)
assert not {"torch", "numba", "scipy", "matplotlib", "rich"} & sys.modules.keys()
app(["solve", "Football", "-e", "start=2"], standalone_mode=False)
assert "torch" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Start value 6.8607" in done.stdout


def test_list(rlcourse):
    listed = rlcourse("list --json")
    assert {row["id"] for row in listed["environments"]} > set(rl_envs.ENV_IDS)
    assert re.search(r"Football-v0 +7 +4 +100 +start, slip", rlcourse("list envs"))
    assert re.search(r"planning_steps +10", rlcourse("list dyna-q"))
    assert "TileCoding(" in rlcourse("list shipped")


@pytest.mark.parametrize("env", [*rl_envs.ENV_IDS, "Blackjack"])
def test_solve_takes_every_problem(rlcourse, env):
    assert "Start value" in rlcourse(f"solve {env} --gamma 0.9")


def test_solve_draws_a_grid_whose_exits_lead_to_an_end(rlcourse):
    shown = rlcourse("solve GridWorld -e exits_pay=leaving -e step_reward=0 --gamma 0.9 --plot values.png")
    assert re.search(r"\n\n +0.645 → +0.7444 → +0.8478 → +exit \+1\n.*\n0.4907 ↑.*←\n(Wrote|$)", shown)


def test_a_table_cuts_nothing_in_a_narrow_terminal(capsys, monkeypatch):
    rows = [{"name": "日本\n", "n": 12345, "empty": None, "about": "[red]:smile: " + "x" * 40}]
    print_table(rows)
    assert capsys.readouterr().out.splitlines()[2] == "日本\\n  12,345  [red]:smile: " + "x" * 40
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "30")
    print_table(rows)
    shown = capsys.readouterr().out
    assert (shown.count("x"), "12,345" in shown, "x" * 20 in shown) == (40, True, False)


def test_solve_an_id(rlcourse):
    assert rlcourse("solve football --gamma 0.9 --json")["Q"][4] == pytest.approx([7, 5.67, 3, 6.3])
    assert re.search(r"\n3 +6\.3 +right +6\.3 +5\.103 +5\.67 +5\.67", rlcourse("solve football --gamma 0.9"))
    assert rlcourse("solve FrozenLake --horizon 100 --json")["start_value"] == pytest.approx(
        0.744190, abs=1e-6
    )
    assert rlcourse("solve Gambler -e goal=4 --json")["Q"][1][2] == "-inf"
    assert "480 more states" in rlcourse("solve Taxi")


def test_solve_a_map(rlcourse):
    Path("my maze (1).txt").write_text("S . +\n. # -\n")
    shown = rlcourse("solve 'my maze (1).txt' --gamma 0.5 -e slip=0 -e step-reward=0 --plot values.png")
    assert re.search(r"0\.5 → +1 → +exit \+1\n *0\.25 ↑ +wall +exit -1", shown)
    assert re.search(
        r"0 ↑→↓← +1 →", rlcourse("solve 'my maze (1).txt' --horizon 1 -e slip=0 -e step-reward=0")
    )
    with Image.open("values.png") as picture:
        assert picture.format == "PNG"


def test_solve_a_table_whose_names_stay_text(rlcourse):
    Path("TABLE.CSV").write_text(TABLE)
    assert re.search(
        r"=1\+1 +3 +\[bold\]go", rlcourse("solve TABLE.CSV --gamma 1/2 --csv out.csv --plot a.svg")
    )
    assert "[bold]go +2" in Path("a.svg").read_text(), "an arrow of the graph"
    rows = [(row["state"], float(row["value"]), row["best_actions"]) for row in read_csv("out.csv")]
    assert rows == [("'=1+1", 3, "[bold]go"), ("<b>", 2, "'@rest"), ("end", 0, "")]
    assert "out.csv exists" in rlcourse("solve Football --csv out.csv", status=2)
    assert len(read_csv("out.csv")) == 3
    rlcourse("solve Football --csv out.csv --overwrite")
    assert len(read_csv("out.csv")) == 7


@pytest.mark.parametrize("name", ["table.txt", "problem.mdp"])
def test_a_table_in_another_format_is_sent_to_csv(name, rlcourse):
    Path(name).write_text("states: 2\nactions: 1\nT: 0 : 0 : 1 1.0\n")
    assert "a table in a .csv file" in rlcourse(f"solve {name}", status=2)


def test_train_evaluate_and_watch(rlcourse):
    line = "train --gamma 0.9 qlearning football --epsilon 'Linear(1, 0.2)' --initial_value -1 --steps=50k"
    trained = rlcourse(f"{line} --verbose 1 --checkpoint_every 2e4 --json")
    assert (trained["file"], trained["steps"], trained["regret"]) == ("QLearning-Football.zip", 50_000, 0)
    model = load_model(trained["file"])
    assert (model.gamma, model.epsilon, model.initial_value) == (0.9, Linear(1, 0.2), -1)
    assert "exists" in rlcourse(line, status=2)
    assert "60,000" in rlcourse(f"{line} --steps 60,000 --resume")

    assert rlcourse("evaluate QLearning-Football.zip --json")["rows"][0]["value"] == pytest.approx(6.3)
    Path("bad\x1b[2J.zip").touch()
    shown = rlcourse("evaluate . --env Football --gamma 0.5 --csv marks.csv", status=1)
    assert "optimal value is 3.5" in shown
    assert r"bad\x1b[2J.zip is damaged" in shown
    assert [row["steps"] for row in read_csv("marks.csv")] == ["", "20000", "40000", "60000"]

    assert re.search(r"1 +7 +2", rlcourse("watch QLearning-Football.zip --gif play.gif"))
    assert rlcourse("watch --env Cliff --fps 1000 --json")[0]["return"] == -13


def test_a_model_that_cannot_be_scored_is_not_taken_for_lost(rlcourse, monkeypatch):
    monkeypatch.setattr("rl_agents.trained.scoring.Scorer.score", lambda *_: 1 / 0)
    assert "run.zip holds the trained model" in rlcourse("train SARSA Chain --steps 10 -o run", status=2)
    assert load_model("run").num_timesteps == 10


def test_flags_are_settings_too(rlcourse, monkeypatch):
    monkeypatch.setattr("rl_agents.DQN.learn", lambda *_, **__: None)
    rlcourse("train DQN Chain --no-shipped --double-q --no-target-network --dueling false -o dqn")
    model = load_model("dqn.zip")
    assert (model.double_q, model.target_network, model.dueling) == (True, False, False)


def test_compare(rlcourse):
    line = "compare SARSA 'QLearning(epsilon=0.3)' Football --episodes 20 --epsilon 0.1,0.2 --gamma 0.9 -j 1"
    first = rlcourse(f"{line} --seeds 2 --json")
    labels = [row["label"] for row in first["summary"]]
    assert labels == ["SARSA epsilon=0.1", "SARSA epsilon=0.2", "QLearning epsilon=0.3"]
    assert {run["gamma"] for run in first["runs"]} == {0.9}
    assert "already held 6 of the runs" in rlcourse(f"{line} --seeds 3 --ymin 0")
    assert len(read_csv(Path(first["out"], "curves.csv"))) == 3 * 3 * 20
    assert rlcourse(f"{line} --seeds 1 --initial-value 1 --json")["out"] != first["out"]


def test_compare_takes_points_and_skips_the_final_score(rlcourse):
    line = "compare SARSA Football --steps 50 --seeds 1 -j 1 --at 7 --at 5e1 --no-final-score"
    (run,) = rlcourse(f"{line} --output here --json")["runs"]
    assert run.get("final_return") is None
    assert [row["step"] for row in read_csv(Path("here/curves.csv"))] == ["7", "50"]
    assert "checkpoint_minutes" in rlcourse(f"{line} --checkpoint-minutes -1", status=2)
    rlcourse(f"{line.replace('--at 7', '--at 0')} --regret --output untrained")
    assert [row["step"] for row in read_csv(Path("untrained/curves.csv"))] == ["0", "50"]


@pytest.mark.parametrize("command", ["book", "compare", "crosscheck", "demo", "mark", "train"])
def test_out_and_output_are_one_option(rlcourse, command):
    assert "--out, --output" in rlcourse(f"{command} --help")


def test_compare_reports_a_failed_run(rlcourse):
    shown = rlcourse("compare tests.experiments.support:Fussy Football --steps 50 --seeds 3 -j 1", status=1)
    assert "Fussy failed with seed 1. RuntimeError: seed 1 is unlucky" in shown


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("solv Cliff", "Did you mean 'solve'"),
        ("list agnets", "Did you mean agents"),
        ("solve Clif", "Did you mean Cliff"),
        ("solve Cliff-v3", "Did you mean Cliff-v0"),
        ("solve nowhere.csv", "There is no file nowhere.csv"),
        ("solve CartPole", "no transition table"),
        ("solve Cliff -e slp=0", "Did you mean slip"),
        ("solve Cliff -e slip", "NAME=VALUE"),
        ("solve FrozenLake -e map_name=5x5", "does not know '5x5'"),
        ("solve FrozenLake -e is_slippery=flase", "is_slippery must be true or false"),
        ("solve FrozenLake -e reward_schedule=1,2", "with reward_schedule=(1, 2): tuple index"),
        ("solve Taxi -e is_rainy=0.5", "is_rainy must be true or false"),
        ("compare SARSA Cliff --ymin nan", "ymin must be a finite number"),
        ("compare 'SARSA(0.5)' Cliff", "'SARSA(0.5)' is not a value"),
        ("train QLearning Cliff --policy 0", "policy must be a name"),
        ("zoo train --algo sarsa --env Cliff --trial-id 1", "needs the --storage"),
        ("solve Cliff --gamma 2", "gamma"),
        ("solve JumpGrid --gamma 1", "earned from it for ever"),
        ("solve Cliff --plot picture.doc", "'doc' is not supported"),
        ("train QLerning Cliff", "Did you mean QLearning"),
        ("train SB3-PPO Cliff", "use `compare` or `zoo train`"),
        ("train QLearning Cliff --gama 0.9", "Did you mean --gamma"),
        ("train QLearning Cliff --step 10", "Did you mean --steps"),
        ("train QLearning Cliff --steps 1.000", "not a count"),
        ("train QLearning Cliff --gamma 0,9", "gamma must be a number"),
        ("train QLearning Cliff --gamma", "gamma must be a number"),
        ("train QLearning Cliff --policy Cnn", "no policy of QLearning called"),
        ("train QLearning Cliff --progress 1", "no option '--progress'"),
        ("train QLearning --env Cliff", "without --env"),
        ("train QLearning Pendulum", "finitely many actions"),
        ("train QLearning Cliff --learning-rate 1e9", "learning rate"),
        ("train DQN Cliff --device gpu", "device=gpu) cannot be built"),
        ("evaluate nothing.zip", "There is no model file"),
        ("evaluate . --env Cliff", "no .zip files"),
        ("watch model.zip --gamma 0.9", "only without a model"),
        ("watch", "Name an environment"),
        ("watch --env Cliff --gif film.mp4", "ends in .gif"),
        ("compare SARSA QLearning", "no environment 'QLearning'"),
        ("compare SARSA Cliff --seed 3", "Did you mean --seeds"),
        ("compare SAC Cliff", "The algorithm only supports"),
        ("zoo train --algo qlerning", "Did you mean qlearning"),
        ("zoo enjoy --algo sarsa --env Cliff", "folder was not found"),
    ],
)
def test_a_mistake_gets_a_message_and_leaves_no_file(rlcourse, line, message):
    assert message in rlcourse(line, status=2)
    assert not list(Path().iterdir())


def test_an_error_in_a_users_code_is_named_without_a_traceback(rlcourse):
    shown = rlcourse("train tests.experiments.support:Fussy Football --seed 1", status=2)
    assert shown.startswith("Error: RuntimeError: seed 1 is unlucky\n`rlcourse --debug`")


def test_debug_shows_the_error_itself(rlcourse):
    with pytest.raises(ValueError, match="Clif"):
        rlcourse("--debug solve Clif")


@pytest.mark.slow
def test_compile_says_what_it_did_and_what_it_left_out(rlcourse):
    assert rlcourse("compile QLearning --env Football --json") == [
        {"agent": "QLearning", "env": "RLCourse/Football-v0", "why_not": None}
    ]
    refusal = rlcourse("compile DQN --env Pendulum", status=2)
    assert "Left out DQN on Pendulum-v1" in refusal
    assert "Nothing was compiled" in refusal
    assert "Only our own agents" in rlcourse("compile SAC", status=2)
