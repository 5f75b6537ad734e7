"""The playground's logic, without a browser."""

import re
import sys
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from rl_agents.cli import app
from rl_agents.compiling import binding
from rl_agents.playground import estimates, running
from rl_agents.playground.knobs import first_settings, tabular_agents
from rl_agents.playground.maps import Cell, Map
from rl_agents.playground.page import render, respond
from rl_agents.playground.returns import Returns
from rl_agents.playground.scenes import SCENES
from rl_agents.playground.session import Session
from rl_agents.playground.state import MODES, SHOWS
from rl_agents.playground.sums import backups, explained, figure
from rl_agents.playground.worlds import PRESETS, are_equal, preset, world_of
from rl_envs import ENV_IDS, MDP, GridWorldEnv, MDPEnv, NoTableError


def do(session, name, **arguments):
    session.do(name, **arguments)
    assert session.notice == ""


def learning(env, agent, **knobs):
    session = Session(env)
    do(session, "see", what="mode", value="learn")
    do(session, "choose", slot=0, value=agent)
    for knob, value in knobs.items():
        do(session, "turn", knob=knob, value=value, slot=0)
    return session


def run(session, slices=4):
    """At this speed a slice is ten steps on any machine."""
    do(session, "see", what="speed", value="100 steps a second")
    do(session, "run")
    for _ in range(slices):
        do(session, "tick")
    render(session)  # which must leave the agents as they are
    do(session, "run")


def copied(session):
    do(session, "copy")
    exec(session.effects["copy"], names := {})
    return names


def sums(session):
    found = session.agents[0].latest
    return [explained(session.answer, update, found) for update in found.updates]


def latest(session):
    return [" ".join(term.text for term in line) for each in sums(session) for line in each.lines]


def drive(session, keys):
    for key in keys.split():
        do(session, "press", key=key)


@pytest.mark.parametrize("title", PRESETS)
def test_a_preset_is_the_registered_problem(title):
    name, _, options = PRESETS[title]
    ours, theirs = preset(title)[0].make().unwrapped, gym.make(f"RLCourse/{name}-v0", **options).unwrapped
    assert are_equal(ours.mdp, theirs.mdp)
    assert preset(title)[0].make().get_wrapper_attr("time_limit") == theirs.time_limit


def test_each_of_our_grids_is_offered():
    classes = {name: gym.envs.registration.load_env_creator(gym.spec(name).entry_point) for name in ENV_IDS}
    grids = {gym.spec(name).name for name, cls in classes.items() if issubclass(cls, GridWorldEnv)}
    assert grids <= {name for name, _, _ in PRESETS.values()}


@settings(max_examples=60, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.integers(1, 4), st.data())
def test_a_painted_map_is_read_back_as_it_was(width, data):
    rewards = st.sampled_from([0.0, 1.0, -1.0, -100.0, 1 / 3, 1e-7])
    cell = st.just(Cell("wall")) | st.builds(
        Cell, st.sampled_from(["open", "start", "exit", "cliff"]), rewards, st.none()
    )
    cell |= st.builds(Cell, st.just("open"), rewards, st.just(0))
    cells = Cell("start"), *data.draw(st.lists(cell, min_size=3 * width - 1, max_size=3 * width - 1))
    world = Map(width, cells, (1,) + (0,) * (width - 1), 0.1, -0.3, -1.0, "leaving")
    assert Map.read(world.text()) == world


def test_a_maps_text_is_never_taken_for_a_file(tmp_path):
    (tmp_path / "map.txt").write_text("S . +")
    (session := Session()).do("load", value=str(tmp_path / "map.txt"))
    assert "unknown symbol" in session.notice


@pytest.mark.parametrize("agent", tabular_agents())
def test_the_python_gives_the_same_run(agent):
    session = learning("GridWorld", agent)
    do(session, "choose", slot=1, value="SARSA")
    do(session, "step")
    run(session)
    do(session, "see", what="tool", value="wall")
    do(session, "touch", state=1)
    run(session)
    do(session, "undo")
    for knob in first_settings(agent):
        do(session, "turn", knob=knob, value=0.3, slot=0)
    do(session, "turn", knob="gamma", value=0.8)
    run(session)
    for action in [0, 1, 1] * session.agents[0].can_be_driven:
        do(session, "drive", action=action)
    run(session)
    for show in SHOWS:
        do(session, "see", what="show", value=show)
        assert f"<figcaption>{agent}<" in render(session)
    names = copied(session)
    for ours, theirs in zip(session.agents, [names["agent"], names["rival"]], strict=True):
        assert theirs.num_timesteps == ours.agent.num_timesteps == 121
        for tensor, other in zip(
            *(each.policy.state_dict().values() for each in (ours.agent, theirs)), strict=True
        ):
            assert tensor.equal(other)
        assert any(tensor.any() for tensor in theirs.policy.parameters())


@pytest.mark.parametrize(
    "env", ["Football", "FrozenLake-v1", "CliffWalking-v1", "ShortCorridor", "MaximizationBias"]
)
def test_other_worlds_can_be_played_and_copied(env):
    session = learning(env, "QLearning")
    assert are_equal(session.answer.mdp, world_of(env).mdp)
    run(session)
    do(session, "turn", knob="cost", value=0.5)
    run(session)
    assert np.array_equal(copied(session)["agent"].q_table, session.agents[0].agent.q_table)
    for mode in MODES:
        do(session, "see", what="mode", value=mode)
        do(session, "see", what="show", value="actions")
        assert "No answer" not in render(session)


def test_footballs_knobs():
    session = Session(gym.make("RLCourse/Football-v0", start=4, slip=0.25))
    assert session.setup.world.slip == 0.25
    do(session, "turn", knob="slip", value=0)
    do(session, "turn", knob="cost", value=1)
    assert session.answer.solution.V[3:] == pytest.approx([-1 + 0.9 * 6, 6, 0, 0])
    assert copied(session)["solution"].start_value == pytest.approx(6)


def test_sweeps_and_their_backups():
    session = Session(GridWorldEnv(exits_pay="leaving", step_reward=0))  # Berkeley's
    do(session, "see", what="mode", value="plan")
    for by in 1, 1, -1:
        do(session, "sweep", by=by)
    step = copied(session)["step"]
    assert step.V.tolist() == [0, 0, 0, 1, 0, 0, 0, -1, 0, 0, 0, 0, 0]
    right = backups(session.answer, 2, step.V, step.Q, session.answer.best_of(step.Q)[2])[1]
    assert "".join(term.text for term in right.outcomes[0]) == "0.8× (0+0.9×1)"
    assert (right.value, right.is_best) == ("0.72", True)
    do(session, "see", what="sweep", value=2000)
    assert copied(session)["step"].V[0] == pytest.approx(0.644969, abs=1e-5)


def test_sarsa_waits_for_the_drivers_next_action():
    session = learning("Football", "SARSA", learning_rate=1)
    do(session, "press", key="right")
    assert (latest(session), session.agents[0].latest.is_waiting) == ([], True)
    drive(session, "up right up")
    assert latest(session) == [
        "δ = 0 + 0.9 × 3 − 0 = 2.7",
        "Q(3, right) ← 0 + 1 × 2.7 = 2.7",
        "δ = 3 + 0.9 × 0 − 3 = 0",
        "Q(4, up) ← 3 + 1 × 0 = 3",
    ]


def test_a_step_that_a_trace_enlarges_is_not_called_alpha():
    session = learning(GridWorldEnv("S . +", slip=0, step_reward=-1), "SARSA", lam=0.9)
    drive(session, "left left")
    assert (figure(0.5), "step size α") in sums(session)[0].lines[1]
    drive(session, "left")
    assert (figure(0.5 * (1 + 0.9 * 0.9)), "α × trace") in sums(session)[0].lines[1]


def test_no_target_is_made_up_for_a_rule_that_does_not_tell_it():
    session = learning("Football", "DoubleQLearning", learning_rate=1)
    drive(session, "right up")
    assert latest(session) == ["δ = 3", "Q(4, up) : 0 → 1.5"]  # the mean of its two tables


def test_monte_carlo_waits_for_the_end_and_sums_rewards():
    session = learning("Football", "MonteCarlo", learning_rate=1)
    drive(session, "right")
    assert (latest(session), session.agents[0].latest.is_waiting) == (["Q(3, right) : 0 → 0"], True)
    drive(session, "up")
    assert session.agents[0].latest[1:3] == (1, False)
    session = learning(gym.make("RLCourse/Chain-v0", length=2), "MonteCarlo")
    do(session, "step")
    do(session, "step")
    assert sums(session)[0].story.startswith("From 0, forward: rewards worth 0.9,")


def test_the_discount_is_not_shown_as_zero_at_the_end():
    session = learning(gym.make("RLCourse/Chain-v0", length=1), "REINFORCE")
    do(session, "step")
    assert latest(session)[0] == "δ = 1 + 0.9 × 0 − 0 = 1"


def test_a_bandits_preferences_are_not_shown_as_values():
    session = learning("Bandit", "GradientBandit")
    do(session, "step")
    assert latest(session)[-1].startswith("H(")
    assert "GradientBandit's chance" in render(session)


def test_a_knob_that_is_turned_back_unused_leaves_the_run_as_in_its_script():
    session = learning("Cliff", "SARSA", lam=0.5)
    run(session)
    do(session, "turn", knob="lam", value=0, slot=0)
    drive(session, "up")
    do(session, "turn", knob="lam", value=0.5, slot=0)
    run(session)
    assert np.array_equal(copied(session)["agent"].q_table, session.agents[0].agent.q_table)


def test_an_agent_that_diverges_is_named():
    session = learning("Cliff", "TD", lam=1, learning_rate=1)
    do(session, "turn", knob="gamma", value=1)
    do(session, "see", what="speed", value="100 steps a second")
    do(session, "run")
    for _ in range(500):
        session.do("tick")
    assert "TD&#39;s values have grown without bound" in render(session)
    assert not session.is_running


def test_the_page_says_what_the_regret_is_against_where_states_look_alike():
    assert "look alike" in render(learning("ShortCorridor", "REINFORCE"))
    assert "look alike" not in render(learning("Football", "REINFORCE"))


def test_a_grid_with_a_table_of_its_own_is_played_by_that_table():
    class Moved(GridWorldEnv):
        def __init__(self):
            super().__init__("S . +", slip=0, step_reward=0)
            MDPEnv.__init__(self, self.mdp.starting_at(1))

    assert Session(Moved()).answer.solution.start_value == pytest.approx(1)


def test_an_end_that_pays_by_the_way_in_shows_no_reward():
    session = Session(MDP.from_arrays([[[0, 1.0]] * 2] * 2, [[5, 2], [0, 0]], terminal=[1]))
    assert "<b>end</b>" in render(session)


def test_reset_after_undo_restores_the_map_on_show():
    session = Session()
    for text in ". S 1", ". . S 2":
        do(session, "load", value=text)
    assert session.view.selected == 2
    do(session, "undo")
    do(session, "reset")
    assert session.setup.world == Map.read(". S 1")


def test_the_page_is_answered_even_if_its_values_cannot_be_drawn(monkeypatch):
    monkeypatch.setattr(estimates, "of_solution", lambda answer: 1 / 0)
    html = respond(Session(), {"sender": 0, "commands": []})["html"]
    assert "That failed: ZeroDivisionError" in html
    assert "Save map" in html


def test_a_policy_gradient_cannot_be_driven():
    session = learning("Football", "QLearning")
    do(session, "choose", slot=1, value="REINFORCE")
    session.do("drive", action=0)
    assert "REINFORCE learns only from" in session.notice
    assert [learner.steps for learner in session.agents] == [0, 0]


def test_a_stroke_is_undone_as_one_and_erases_if_it_starts_on_its_own_kind():
    session = Session()
    do(session, "see", what="tool", value="wall")
    for gesture, states in enumerate([(4, 5, 6), (5, 6, 7)]):
        for state in states:
            do(session, "touch", state=state, gesture=gesture)
    for kinds in "wall open open exit", "wall wall wall exit", "open wall open exit":
        assert [cell.kind for cell in session.setup.world.cells[4:8]] == kinds.split()
        do(session, "undo")


def test_agents_wait_while_the_world_is_nonsense():
    session = learning("Cliff", "SARSA")
    do(session, "run")
    do(session, "tick")
    do(session, "see", what="tool", value="start")
    do(session, "touch", state=36)
    taken, reply = session.agents[0].steps, respond(session, {"sender": 0, "commands": [{"name": "tick"}]})
    assert (session.agents[0].steps, reply["wait"]) == (taken, None)
    assert "no start" in reply["html"]
    assert reply["html"].count("<figure") == 2  # the boards stay where a stroke expects them
    do(session, "touch", state=0)
    do(session, "tick")
    assert session.agents[0].steps > taken


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("turn", {"knob": "gamma", "value": 2}),
        ("turn", {"knob": "seed", "value": 0, "slot": 0}),
        ("touch", {"state": 12}),
        ("choose", {"slot": 0, "value": "DQN"}),
        ("pick", {"value": "os:system"}),
        ("load", {"value": "S" + " ." * 2000}),
    ],
)
def test_a_bad_command_changes_nothing(name, arguments):
    session = Session()
    before = session.setup, session.view
    session.do(name, **arguments)
    assert session.notice
    assert (session.setup, session.view, session.history) == (*before, [])


@pytest.mark.parametrize("scene", SCENES)
def test_scenes_open(scene):
    do(session := Session(), "scene", value=scene)
    do(session, "tick")
    assert (session.setup.title, session.problem) == (SCENES[scene].world, "")
    assert re.search(f'aria-pressed="true">{scene}<', render(session))


def test_a_slice_never_compiles_but_has_another_process_do_it(monkeypatch):
    scripts = []
    monkeypatch.setattr(binding._Loop, "is_at_hand", lambda self: False)
    monkeypatch.setattr(binding._Loop, "pays_with", lambda self, seconds: True)
    monkeypatch.setattr(binding, "bind", lambda *state: pytest.fail("It stopped to compile"))
    monkeypatch.setattr(running.compiler, "start", lambda kind, script: scripts.append(script))
    session = learning("Cliff", "SARSA", lam=0.5)
    run(session)
    assert scripts == []
    do(session, "see", what="speed", value="full speed")
    do(session, "run")
    do(session, "tick")
    assert re.search(r"SARSA\(.*lam=0.5.*\)\nagent.learn", scripts[0])


def test_slices_grow_even_where_starting_one_takes_all_of_its_time(monkeypatch):
    slices = []
    clock = SimpleNamespace(thread_time=lambda: 0.03 * len(slices) + 1e-4 * sum(slices))
    monkeypatch.setattr(running, "time", clock)
    runner = running.Runner()
    for _ in range(20):
        runner.advance([SimpleNamespace(learn=slices.append)], np.inf)
    assert 1e-4 * slices[-1] == pytest.approx(0.03, rel=0.1)  # half of the time goes into steps


def test_a_notebooks_own_random_numbers_are_left_alone():
    np.random.seed(1)  # noqa: NPY002
    run(learning("Football", "QLearning"))
    assert np.random.random() == np.random.RandomState(1).random()  # noqa: NPY002


def test_returns_are_averaged_in_bins():
    returns = Returns()
    for part in np.split(np.arange(241.0), [100, 121]):
        returns.add(part)
    ends, means = returns.curve()
    assert (ends[:2].tolist(), means[:2].tolist(), ends[-1], means[-1]) == ([4, 8], [1.5, 5.5], 241, 240)
    assert returns.recent.mean() == 190.5


def test_worlds_that_cannot_be_shown_are_refused():
    with pytest.raises(NoTableError):
        Session("CartPole-v1")
    with pytest.raises(ValueError, match="up to 1,600 states"):
        Session(GridWorldEnv(size=41))
    loop = MDP.from_arrays([[[1.0]]], [[1.0]])
    assert "no policy ends the episode" in Session(loop, gamma=1).problem


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "rl_agents.playground.server", raising=False)
    monkeypatch.setitem(sys.modules, "bokeh.application", None)
    assert 'pip install ".[play]"' in CliRunner().invoke(app, ["play"]).output
