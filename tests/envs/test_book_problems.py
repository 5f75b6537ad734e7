"""The larger problems against their known values, and against their rules written out as plain loops."""

import itertools

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from rl_agents.planning import policy_evaluation, policy_tables, solve
from rl_envs import MDP, NoTableError

UP, RIGHT, DOWN, LEFT = range(4)


def make(name, **options):
    return gym.make(f"RLCourse/{name}-v0", **options)


def test_easy21():
    best = solve(make("Easy21"), gamma=1)
    assert best.start_value == pytest.approx(0.063076, abs=5e-7)
    assert best.V[best.mdp.state_index((1, 21))] == pytest.approx(0.953639, abs=5e-7)


def test_car_rental():
    V = solve(make("CarRental"), gamma=0.9).V.reshape(21, 21)
    assert_allclose(V.diagonal()[::10], [421.414, 574.948, 636.990], atol=5e-4)


def test_car_rental_with_a_shuttle_and_parking_fees():
    env = make(
        "CarRental",
        max_cars=3,
        max_move=2,
        requests=(1, 2),
        returns=(0, 1),
        free_moves=1,
        parking_cost=4,
        free_parking=1,
    )
    counts = np.indices((25, 25, 25)).reshape(3, -1)
    p = stats.poisson.pmf(counts.T, [1, 2, 1]).prod(axis=1)
    for first, second, move in itertools.product(range(4), range(4), range(-2, 3)):
        s, a, cars = (
            4 * first + second,
            env.mdp.action_index(f"move {move}"),
            np.minimum([first - move, second + move], 3),
        )
        assert env.mdp.legal[s, a] == (cars >= 0).all()
        if env.mdp.legal[s, a]:
            rented = np.minimum(counts[:2], cars[:, None])
            after = 4 * (cars[0] - rented[0]) + np.minimum(cars[1] - rented[1] + counts[2], 3)
            reward = 10 * rented.sum(axis=0) - 2 * (abs(move) - (move > 0)) - 4 * (cars > 1).sum()
            assert_allclose(env.T[s, a], np.bincount(after, p, 16), atol=1e-12)
            assert_allclose(env.T[s, a] * env.R_next[s, a], np.bincount(after, p * reward, 16), atol=1e-12)


def test_the_thousand_state_walk_and_the_limits_of_ten_groups():
    env, live = make("RandomWalk", n_states=1000, max_jump=100, left_reward=-1), slice(1, 1001)
    V = solve(env, gamma=1).V[live]
    assert V[0] == pytest.approx(-0.921960, abs=5e-7)
    assert env.mdp.start_states.tolist() == [500]
    flow, X = np.eye(1000) - env.T[live, 0, live], np.eye(10).repeat(100, axis=0)
    visits = np.linalg.solve(flow.T, env.mdp.initial[live])
    weighted = X.T * visits
    monte_carlo = np.linalg.solve(weighted @ X, weighted @ V)
    td = np.linalg.solve(weighted @ flow @ X, weighted @ env.R[live, 0])
    errors = [np.sqrt(np.average((X @ w - V) ** 2, weights=visits)) for w in (monte_carlo, td)]
    assert_allclose(errors, [0.05438, 0.11674], atol=5e-6)


def test_bairds_expected_updates_diverge():
    env = make("Baird")
    assert_allclose(policy_tables(env, env.behaviour_policy)[0], 1 / 7)
    (T, R), X, w = policy_tables(env, env.target_policy), env.features, env.weights
    for _ in range(1000):
        w = w + 0.01 * X.T @ (R + 0.99 * T @ X @ w - X @ w) / 7
    assert_allclose(w[[0, 6, 7]], [114.434, 6.850, 335.001], atol=5e-4)


def shortest_path(model):
    return round(1 + np.log(solve(model, gamma=0.95).start_value) / np.log(0.95), 9)


def test_the_dyna_maze():
    env = make("DynaMaze")
    assert np.argwhere(env.grid.walls).tolist() == [[0, 7], [1, 2], [1, 7], [2, 2], [2, 7], [3, 2], [4, 5]]
    assert shortest_path(env) == 14
    assert shortest_path(make("DynaMaze", scale=(1, 2))) == 14 + 8
    assert make("DynaMaze", scale=3).grid.shape == (18, 27)


@pytest.mark.parametrize("maze", ["dyna", "blocking", "shortcut"])
def test_the_time_limit_all_but_never_cuts_a_random_walk_short(maze):
    env = make("DynaMaze", maze=maze)
    finished = policy_evaluation(env.mdp, np.full((54, 4), 0.25), gamma=1, horizon=env.time_limit)
    assert finished.start_value > 1 - 1e-5


@pytest.mark.parametrize(
    ("maze", "steps", "walls", "paths"),
    [
        ("blocking", 1000, [range(8), range(1, 9)], [10, 16]),
        ("shortcut", 3000, [range(1, 9), range(1, 8)], [16, 10]),
    ],
)
def test_a_wall_moves_on_time_and_only_the_settled_maze_is_solved(maze, steps, walls, paths):
    env = make("DynaMaze", maze=maze)
    for seed in None, 0:  # a seed begins a new run
        env.reset(seed=seed)
        for step in range(steps - 1):
            env.step(DOWN) if step % 100 else (env.reset(), env.step(DOWN))
        assert np.flatnonzero(env.grid.walls[3]).tolist() == list(walls[0])
        assert shortest_path(env.mdp) == paths[0]
        with pytest.raises(NoTableError, match=f"wall moves after {steps:,} steps"):
            solve(env, gamma=0.95)
        env.step(DOWN)
        assert np.flatnonzero(env.grid.walls[3]).tolist() == list(walls[1])
        assert shortest_path(env) == paths[1]
        env.reset(options={"state": (4, 8)})
        assert env.step(UP)[0] == (44 if maze == "blocking" else 35)


def test_a_wall_waits_for_the_agent_to_leave():
    env = make("DynaMaze", maze="blocking", change_at=1)
    env.reset(options={"state": (4, 8)})
    assert [env.step(action)[:3] for action in (UP, RIGHT, UP, DOWN)] == [
        (s, 0, False) for s in (35, 35, 26, 26)
    ]
    with pytest.raises(ValueError, match="change_at"):
        make("DynaMaze", change_at=5)


TRACK = ["#...F", "....F", "..###", "..#..", "SS###"]


def drive(car, push, slip=0.25):
    """The rules, one car at a time."""
    row, column, *speeds = car
    wanted = np.add(speeds, push)
    if wanted.min() < 0 or wanted.max() > 3 or (not wanted.any() and TRACK[row][column] != "S"):
        return
    for p, (up, right) in (1 - slip, wanted.tolist()), (slip, speeds):
        n = max(up, right, 1)
        path = [
            (row - (2 * up * k + n) // (2 * n), column + (2 * right * k + n) // (2 * n))
            for k in range(1, n + 1)
        ]
        met = "".join(TRACK[r][c] if r >= 0 and c < 5 else "#" for r, c in path).lstrip(".S")
        if met.startswith("#"):
            yield from ((p / 2, (4, start, 0, 0), -1) for start in (0, 1))
        else:
            yield p, "finish" if met else (*path[-1], up, right), -1


def test_the_racetrack_follows_its_rules():
    pushes = list(itertools.product([-1, 0, 1], repeat=2))
    plain = MDP.from_function(drive, [(4, 0, 0, 0), (4, 1, 0, 0)], pushes, terminal=["finish"])
    mdp = make("Racetrack", layout=TRACK, slip=0.25, max_speed=3).mdp
    same = [mdp.state_index(name) for name in plain.state_names]
    assert len(same) > 25
    assert (mdp.legal[same] == plain.legal).all()
    assert_allclose(mdp.T[same][:, :, same], plain.T)
    assert_allclose(mdp.R[same], plain.R)
    assert_allclose(mdp.initial[same], plain.initial)


def test_a_straight_track_is_driven_flat_out(tmp_path):
    (tmp_path / "track.txt").write_text("// 1 + 2 + 3 + 4 + 4 cells\ns.............f\n")
    assert solve(make("Racetrack", layout=tmp_path / "track.txt", slip=0), gamma=1).start_value == -5


@pytest.mark.parametrize(("layout", "shape"), [("narrow", (32, 17)), ("wide", (30, 32))])
def test_both_tracks_can_be_finished_from_anywhere(layout, shape):
    env = make("Racetrack", layout=layout, render_mode="ansi")
    assert env.track.shape == shape
    assert solve(env, gamma=1).V.min() > -20
    env.reset(options={"state": (2, 14, 1, 3)})
    assert env.render().splitlines()[2].split().index("@") == 14
    env.reset(options={"state": "finish"})
    assert env.render().splitlines()[0].endswith("@")


@pytest.mark.parametrize(
    ("layout", "reason"),
    [
        ("S..", "no finish"),
        ("..F", "no start"),
        ("F..\n##.\nS..", "only up and to the right"),
        ("S..\n##F", "only up and to the right"),
        ("S.C.F", "unknown symbol 'C'"),
        ("S.F\nwind: 0 1 0", "'wind'"),
    ],
)
def test_what_a_track_cannot_have_is_refused(layout, reason):
    with pytest.raises(ValueError, match=reason):
        make("Racetrack", layout=layout)


BRIDGE = """
    # -100 -100 -100 -100 -100 #
    1  S    .    .    .    .   10
    # -100 -100 -100 -100 -100 #
    exits_pay: Leaving
    step_reward: 0
"""


def test_berkeleys_grids():
    env = make("GridWorld", exits_pay="leaving", step_reward=0)
    best = solve(env, gamma=0.9)
    assert_allclose(best.V[:4], [0.644969, 0.744380, 0.847766, 1], atol=5e-7)
    assert best.start_value == pytest.approx(0.490684, abs=5e-7)
    T, R = env.T[np.arange(13), best.policy], env.R[np.arange(13), best.policy]
    assert_allclose(np.linalg.inv(np.eye(13) - 0.9 * T) @ R, best.V, atol=1e-12)  # as a student types it
    assert solve(make("GridWorld", layout=BRIDGE), gamma=0.9).start_value == pytest.approx(-17.28)


def test_an_exit_that_pays_on_leaving_takes_a_step_of_its_own():
    env = make("Cliff", exits_pay="leaving", render_mode="ansi")
    env.reset(options={"state": (2, 11)})
    assert [env.step(DOWN)[:3] for _ in range(2)] == [(47, -1, False), (48, 0, True)]
    assert "@" not in env.render()
    assert env.draw_image(env.mdp.state_index("end")).size == env.draw_image(0).size
    assert solve(env, gamma=1).start_value == -13
