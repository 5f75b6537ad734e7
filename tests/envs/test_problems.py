"""Values published by Sutton and Barto, and by Russell and Norvig, or that follow in closed form."""

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose

from rl_agents.planning import policy_evaluation, solve


def make(name, **options):
    return gym.make(f"RLCourse/{name}-v0", **options)


def random_policy_values(env, gamma):
    return policy_evaluation(env, np.full(env.R.shape, 1 / env.action_space.n), gamma=gamma).V


def start_value(env, gamma):
    return solve(env, gamma=gamma).V @ env.unwrapped.initial_state_distrib


def test_football():
    expected = [
        [5.103, -2, 4.5927, 4.5927],
        [5.67, 4.5927, 5.103, 5.103],
        [6.3, 5.103, 5.67, 5.67],
        [7, 5.67, 3, 6.3],
    ]
    env = make("Football")
    assert_allclose(solve(env, gamma=0.9).Q[1:5], expected, atol=1e-5)
    as_a_student_types_it = np.linalg.inv(np.eye(7) - 0.9 * env.T[:, 0]) @ env.R[:, 0]
    assert_allclose(as_a_student_types_it, [0, 5.103, 5.67, 6.3, 7, 0, 0])
    assert (env.reset()[0], make("Football", start=1).reset()[0]) == (3, 1)
    assert make("Football", slip=0.25).P[1][0] == [(0.75, 2, 0, False), (0.25, 0, -2, True)]


@pytest.mark.parametrize("length", [1, 10])
def test_chain(length):
    assert_allclose(
        random_policy_values(make("Chain", length=length), 0.9), [*0.9 ** np.arange(length)[::-1], 0]
    )


def test_grid_world():
    expected = [[0.812, 0.868, 0.918, 0], [0.762, 0, 0.660, 0], [0.705, 0.655, 0.611, 0.388]]
    assert_allclose(solve(make("GridWorld"), gamma=1).V.reshape(3, 4), expected, atol=5e-4)


def test_jump_grid():
    env = make("JumpGrid")
    assert_allclose(random_policy_values(env, 0.9)[:5], [3.31, 8.79, 4.43, 5.32, 1.49], atol=5e-3)
    assert_allclose(solve(env, gamma=0.9).V[:5], [21.98, 24.42, 21.98, 19.42, 17.48], atol=5e-3)
    assert not env.mdp.terminated.any()


def test_corner_grid():
    env = make("CornerGrid")
    assert_allclose(random_policy_values(env, 1)[:8], [0, -14, -20, -22, -14, -18, -20, -20], atol=1e-6)
    assert env.mdp.start_states.tolist() == list(range(1, 15))


@pytest.mark.parametrize(("name", "steps"), [("WindyGrid", 15), ("Cliff", 13)])
def test_shortest_paths(name, steps):
    assert start_value(make(name), 1) == pytest.approx(-steps)


def test_random_walk():
    assert_allclose(random_policy_values(make("RandomWalk"), 1)[1:6], np.arange(1, 6) / 6)
    long = make("RandomWalk", n_states=19, left_reward=-1)
    assert_allclose(random_policy_values(long, 1)[1:20], np.arange(-9, 10) / 10, atol=1e-9)
    assert (make("RandomWalk").reset()[0], long.reset()[0]) == (3, 10)


def test_maximization_bias():
    env = make("MaximizationBias")
    best = solve(env, gamma=1)
    assert_allclose([*best.Q[0, :2], *best.Q[1]], [-0.1, 0] + [-0.1] * 10, atol=1e-6)
    assert np.flatnonzero(best.optimal_actions[0]).tolist() == [1]
    assert np.std([reward for _, _, reward, _ in env.P[1][5]]) == pytest.approx(1)


def test_gambler():
    env = make("Gambler")
    best = solve(env, gamma=1, tol=1e-9)
    assert_allclose(best.V[[25, 50, 75]], [0.4**2, 0.4, 0.4 + 0.6 * 0.4])
    assert np.flatnonzero(best.optimal_actions[51]).tolist() == [1, 49]
    assert np.flatnonzero(env.mdp.legal[97]).tolist() == [1, 2, 3]


def test_short_corridor():
    env = make("ShortCorridor")
    chances = 2 - np.sqrt(2) + np.array([-0.01, 0, 0.01])
    values = [policy_evaluation(env, np.tile([p, 1 - p], (4, 1)), gamma=1).V[0] for p in chances]
    assert values[1] == max(values) == pytest.approx(-11.657, abs=5e-4)
    assert env.observation_space.n == 1


@pytest.mark.parametrize(
    ("env_id", "gamma", "value"),
    [("FrozenLake-v1", 0.99, 0.542026), ("Taxi-v4", 0.99, 6.3275), ("CliffWalking-v1", 0.9, -7.4581)],
)
def test_gymnasiums_tables_keep_their_termination_flags(env_id, gamma, value):
    assert start_value(gym.make(env_id), gamma) == pytest.approx(value, rel=1e-5)


@pytest.mark.parametrize(
    ("name", "option", "value"),
    [
        ("Football", "start", 5),
        ("Football", "slip", -0.1),
        ("Chain", "length", 0),
        ("Chain", "length", 10**12),
        ("RandomWalk", "n_states", 2.5),
        ("Gambler", "p_heads", "0.4"),
        ("MaximizationBias", "n_actions", 1),
    ],
)
def test_a_bad_option_is_named(name, option, value):
    with pytest.raises(ValueError, match=option):
        make(name, **{option: value})
