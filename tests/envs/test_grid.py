import tracemalloc

import gymnasium as gym
import numpy as np
import pytest

from rl_envs import MDP, GridWorldEnv

UP, RIGHT, DOWN, LEFT = range(4)


def grid(layout, **options):
    return GridWorldEnv(layout, **{"slip": 0, "step_reward": -1} | options)


@pytest.mark.parametrize(
    "layout",
    [
        "...+\n.#.-\nS...",
        ["...G", ".#.-", "s..."],
        ["fffg", "f#f-", "sfff"],
        "// The classic\r\n\r\n  .\t.\t.\t+1 \r\n  .\t#\t.\t−1\r\n  S\t.\t.\t. // start\r\n",
        "Step reward = -0.04\nSLIP: 20%\n. . . win\n. W . x\nS . . .\nW: Wall\nwin: exit 1\nx: exit, -1",
    ],
)
def test_every_way_to_write_the_default_map_gives_it(layout, tmp_path):
    path = tmp_path / "my map.txt"
    path.write_text(
        layout if isinstance(layout, str) else "\n".join(layout), encoding="utf-8-sig", newline=""
    )
    for source in (layout, path, str(path)):
        env = gym.make("RLCourse/GridWorld-v0", layout=source)
        assert env.P == GridWorldEnv().P
        assert env.reset()[0] == 8


def test_slip_goes_to_each_side_and_the_grid_is_exposed():
    env = GridWorldEnv()
    assert env.P[2][RIGHT] == [(0.8, 3, 0.96, True), (0.1, 2, -0.04, False), (0.1, 6, -0.04, False)]
    assert env.grid.shape == (3, 4)
    assert np.flatnonzero(env.grid.walls).tolist() == [5]
    assert np.flatnonzero(env.grid.exits).tolist() == [3, 7]
    assert np.flatnonzero(env.mdp.terminal).tolist() == [3, 5, 7]
    assert env.mdp.describe_state(6) == "state 6 ('(1, 2)')"


def test_keywords_override_the_maps_settings():
    assert GridWorldEnv("S+\nslip: 0\nstep_reward: -3").P[0][RIGHT] == [(1, 1, -2, True)]
    assert GridWorldEnv("S+\nslip: 0.5\nstep_reward: -3", 0, 0).P[0][RIGHT] == [(1, 1, 1, True)]


def test_a_reward_is_paid_on_entering_but_not_on_bumping():
    P = grid("Sm\nm: reward 5\nbump_reward: -2").P
    assert (P[0][RIGHT], P[1][RIGHT]) == ([(1, 1, 4, False)], [(1, 1, -3, False)])


def test_a_fall_returns_to_any_start():
    env = grid("SCS.+", slip=0.5)
    assert env.mdp.initial.tolist() == [0.5, 0, 0.5, 0, 0]
    assert env.P[2][LEFT] == [(0.25, 0, -100, False), (0.25, 2, -100, False), *[(0.25, 2, -1, False)] * 2]


def test_a_jump_pays_on_leaving_and_may_lead_to_an_exit():
    P = grid("SA#+\nA: jump to +, reward 10").P
    assert P[0][RIGHT] == [(1, 1, -1, False)]
    assert list(P[1].values()) == [[(1, 3, 10, True)]] * 4


def test_wind_is_that_of_the_column_left_and_stops_at_walls():
    P = grid(". . .\n. # .\n. . .\n. . .\nS . .\nwind: 3, 0, -1").P
    assert [P[12][a][0][1] for a in (UP, RIGHT, DOWN, LEFT)] == [0, 7, 6, 3]
    assert P[2][DOWN][0][1] == 8


@pytest.mark.parametrize(
    ("ours", "theirs", "their_actions"),
    [
        (lambda: GridWorldEnv(["SFFF", "FHFH", "FFFH", "HFFG"], 2 / 3, 0), "FrozenLake-v1", [3, 2, 1, 0]),
        (lambda: gym.make("RLCourse/Cliff-v0"), "CliffWalking-v1", [0, 1, 2, 3]),
    ],
)
def test_grids_equal_gymnasiums(ours, theirs, their_actions):
    a, b = ours().mdp, MDP.from_env(gym.make(theirs))
    live = ~a.terminal
    np.testing.assert_allclose(a.T[live], b.T[live][:, their_actions])
    np.testing.assert_allclose(a.R[live], b.R[live][:, their_actions])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layout": "S..\n..\n..+"}, "line 1 has 3 cells, but line 2 has 2"),
        ({"layout": "S..\n.?+"}, r"line 2, cell 2: unknown symbol '\?'"),
        ({"layout": "My maze\nS . +"}, "line 1 has 2 cells.*title"),
        ({"layout": "2,4\nS..#\n#..G"}, "line 1 has 3 cells.*not a row of the map.*its size"),
        ({"layout": "%%%%\n%P %\n%. %\n%%%%"}, "line 2, cell 3 is blank"),
        ({"layout": "numStates 2\nnumActions 1\ntransition 0 0 1 2 1"}, "not a grid map.*CSV"),
        ({"layout": "discount: 0.5\nstates: 2\nactions: go\nT: go : 0 : 1 1"}, "not a grid map.*CSV"),
        ({"layout": "S01\n10G"}, "'0: wall'"),
        ({"layout": "S . g . G"}, "'g' may not mean 'G'"),
        ({"layout": "S . h . G"}, "'h' may not mean 'H'"),
        ({"layout": "#####\n#S G#\n#####"}, "line 2.*open cell as '.'"),
        ({"layout": "S\t\t.\t+\n.\t#\t\t-"}, "line 1 has an empty cell"),
        ({"layout": "S\t.\t\n\t.\t+"}, "line 2 has an empty cell"),
        ({"layout": "S\t.\n\t\n.\t+"}, "line 2 has an empty cell"),
        ({"layout": "S   . +\n. #   -"}, "line 2 are not below"),
        ({"layout": "S,.,+"}, "line 1, cell 2.*no commas"),
        ({"layout": "state\taction\tnext_state\tprobability\treward\na\tgo\tb\t1\t1"}, "MDP.from_csv"),
        ({"layout": "Sc+\nc: reward -5"}, "line 2.*'c: cliff, reward -5' or 'c: open"),
        ({"layout": "SC+\nC: reward 5"}, "line 2.*'C: cliff, reward 5' or 'C: open"),
        ({"layout": "S 1\n1: reward 5"}, "line 2.*'1: exit, reward 5' or"),
        ({"layout": "S#+\n#: reward -1"}, "line 2.*'bump_reward: -1'"),
        ({"layout": "S..+\n----\nslip: 0"}, "line 2 may be a rule"),
        ({"layout": "+--+\nS..+"}, "line 1 may be a rule"),
        ({"layout": "-----\nS . +"}, "spaces between all cells"),
        ({"layout": "0 1 2\nS . +"}, "Remove labels"),
        ({"layout": "3 . +\n2 . .\n1 S ."}, "Remove labels"),
        ({"layout": {"S.", ".+"}}, "layout must be"),
        ({"layout": "é" * 200}, "unknown symbol"),
        ({"layout": "S.10"}, "put spaces"),
        ({"layout": "..+"}, "no start"),
        ({"layout": ""}, "no rows"),
        ({"layout": 5}, "layout must be"),
        ({"layout": "S+\nwind: 1"}, "1 numbers, but the map has 2"),
        ({"layout": "S+\nwind: 1 0.5"}, "line 2: wind takes a whole number"),
        ({"layout": "S+\nslp: 0.1"}, "'slp' is neither"),
        ({"layout": "SG\ng: exit 5"}, "'g' is neither"),
        ({"layout": "S+\nslip: 0\nslip: 1"}, "line 3.*twice"),
        ({"layout": "SA\nA: fly"}, "line 2: cannot read"),
        ({"layout": "SA\nA: jump to b"}, "marks 0"),
        ({"layout": "SA#\nA: jump to #"}, "is a wall"),
        ({"slip": 1.5}, "slip must be a finite number from 0 to 1"),
        ({"step_reward": np.nan}, "step_reward must be a finite"),
        ({"size": 10**5}, "number of cells"),
        ({"size": 2.5}, "size must be"),
        ({"size": 3, "layout": "S+"}, "not both"),
    ],
)
def test_a_bad_map_names_the_cause(options, message):
    with pytest.raises(ValueError, match=message):
        GridWorldEnv(**options)


@pytest.mark.parametrize(
    ("layout", "outcome"),
    [
        ("S G\nG: reward 10", (1, 1, 9, True)),
        ("S G\nG = 10", (1, 1, 9, True)),
        ("S +\n+: 10", (1, 1, 9, True)),
        ("S −\n-: -10", (1, 1, -11, True)),
        ("S H\nH: reward -1", (1, 1, -2, True)),
        ("S C\nC: reward -50", (1, 0, -50, False)),
        ("S G\nG: open, reward 10", (1, 1, 9, False)),
    ],
)
def test_a_built_in_symbol_keeps_its_kind_when_given_a_reward(layout, outcome):
    assert grid(layout).mdp.outcomes(0, RIGHT) == [outcome]


@pytest.mark.parametrize(
    ("layout", "rewards"),
    [("S..\n---\n-: exit, reward -1", [-1] * 3), ("S . .\n- - -", [-1] * 3), ("S . .\n0 +1 2", [0, 1, 2])],
)
def test_a_row_of_exits_that_is_marked_as_one(layout, rewards):
    assert grid(layout).grid.exits[1].all()
    assert grid(layout).grid.rewards[1].tolist() == rewards


@pytest.mark.parametrize(
    ("layout", "advice", "legend", "steps"),
    [
        ("S 0 0 0\n1 1 1 0\nG 0 0 0", "'0: open', '0: wall'", "0: open\n1: wall", 8),
        ("S 0 0 0\n# # 0 +1", "'0: open'", "0: open", 4),
        ("S 0 G", "'0: open'", "0: open", 2),
        ("S . 1\n1 . 1\n1 . G", "'1: wall'", "1: wall", 4),
        ("S -2 -2 G", "'-2: open'", "-2: open, reward -2", 3),
        ("######\n#S..F#\n######", "'F: exit'", "F: exit", 3),
        ("S . c G", "'c: open, reward 1'", "c: open, reward 1", 3),
    ],
)
def test_a_symbol_that_may_mean_something_else_is_refused_with_the_line_to_add(layout, advice, legend, steps):
    with pytest.raises(ValueError, match=advice):
        grid(layout)
    mdp = grid(f"{layout}\n{legend}").mdp
    within = np.linalg.matrix_power(mdp.T.sum(axis=1), steps - 1).T @ mdp.initial
    assert not within[mdp.terminal].any()
    assert (within @ mdp.T.sum(axis=1))[mdp.terminal].any()


@pytest.mark.parametrize("layout", ["-1 S 5", "0 . S . 1", "S . 1\n. . -1", "sccg\nc: cliff"])
def test_numbers_and_small_letters_that_can_mean_one_thing(layout):
    assert grid(layout).grid.exits[0, -1]


@pytest.mark.parametrize(
    "layout",
    [
        [[".", ".", ".", 1], [".", "#", ".", -1.0], ["S", ".", ".", "."]],
        [[" ", " ", " ", 1], [" ", "#", " ", -1], ("S", "", "", "")],
        np.array(["...G", ".#.-", "S..."], dtype="c"),
        np.array([b"...G", b".#.-", b"S..."]),
    ],
)
def test_a_map_as_nested_lists_or_an_array(layout):
    assert GridWorldEnv(layout).P == GridWorldEnv().P


def test_a_missing_file_is_not_read_as_a_map():
    with pytest.raises(FileNotFoundError):
        GridWorldEnv("no_such_maze.txt")


def test_a_million_cells_stay_lean():
    tracemalloc.start()
    env = gym.make("RLCourse/GridWorld-v0", size=1000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500e6
    assert env.reset()[0] == 999_000
    assert env.P[998][RIGHT][0] == (0.8, 999, 0.96, True)
