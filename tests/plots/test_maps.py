import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np
import pytest
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from rl_agents import SARSA, QLearning, plots
from rl_agents.planning import policy_evaluation, solve
from rl_envs import MDP
from tests.plots.support import faults, strings

pytestmark = pytest.mark.usefixtures("plain_loops")

CARDS = {"x": "dealer", "y": "player"}


def cells(ax):
    """What a map shows, as `[y, x]`."""
    return ax.collections[0].get_array().filled(np.nan)


def points(**coordinates):
    n = len(next(iter(coordinates.values())))
    T = np.eye(n)[:, None].repeat(2, axis=1)
    return MDP.from_arrays(T, np.ones((n, 2)), 0, coordinates=coordinates, action_names=["$a^$", "b"])


def test_each_state_gets_its_own_cell():
    mdp = points(u=[2, 1, 1], v=[10, 30, 10])
    np.testing.assert_array_equal(cells(plots.heat_map(mdp, [1, 2, 3])), [[3, 1], [2, np.nan]])
    ax = plots.heat_map(mdp, [1, 2, 3], y="u", cost=True)
    np.testing.assert_array_equal(cells(ax), [[-3, -2], [-1, np.nan]])
    assert (ax.get_xlabel(), ax.get_xlim(), ax.get_ylim()) == ("v", (0, 40), (0.5, 2.5))

    ax = plots.policy_map(mdp, [[0, 1], [5, 5], [2, -2]])
    np.testing.assert_array_equal(cells(ax), [[0, 1], [-1, np.nan]])
    assert {r"\$a^\$", "b", "a tie"} <= set(strings(ax.figure))
    np.testing.assert_array_equal(cells(plots.policy_map(mdp, [0, 1, 1])), [[1, 0], [1, np.nan]])


def test_walls_and_unknown_values_stay_blank():
    env = gym.make("RLCourse/GridWorld-v0", layout=["S##.+", ".##.."])
    blank = [[0, np.nan, np.nan, 3, np.nan], [5, np.nan, np.nan, 8, 9]]
    np.testing.assert_array_equal(cells(plots.heat_map(env, np.arange(10))), blank)
    line, _ = plots.policy_line(env, np.ones(10, int), at={"row": 1}).lines
    np.testing.assert_array_equal(line.get_ydata(), [1, np.nan, np.nan, 1, 1])
    ax = plots.policy_map(points(u=[1, 2], v=[0, 0]), [[np.nan, np.nan], [0, 1]])
    np.testing.assert_array_equal(cells(ax), [[np.nan, 1]])


def test_blackjack_shows_the_published_policy_and_an_agents_table():
    at = {"usable_ace": 1, "player": range(12, 22)}
    ax = plots.policy_map("Blackjack-v1", solve("Blackjack-v1", 1), **CARDS, at=at)
    assert (12 + cells(ax).sum(axis=0)).tolist() == [19, 18, 18, 18, 18, 18, 18, 18, 19, 19]
    assert not faults(ax.figure)

    agent = QLearning("TabularPolicy", "Blackjack-v1")
    agent.q_table.reshape(32, 11, 2, 2)[13, 2, 1] = 7
    for values in agent, agent.q_table:
        assert np.argwhere(cells(plots.heat_map("Blackjack-v1", values, **CARDS, at=at))).tolist() == [[1, 1]]
    assert not faults(plots.surface("Blackjack-v1", agent, **CARDS, at=at).figure)


def test_without_a_table_a_function_or_an_agent_is_asked_on_a_lattice():
    ax = plots.heat_map("MountainCar-v0", lambda point: point[0] + 10 * point[1])
    assert cells(ax)[[0, 0, -1], [0, -1, -1]] == pytest.approx([-1.9, -0.1, 1.3], abs=1e-6)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("position", "velocity")
    ax = plots.policy_map("MountainCar-v0", lambda point: 2 * (point[1] > 0))
    assert cells(ax)[:, 0].tolist() == [0] * 30 + [2] * 30

    agent = SARSA("LinearPolicy", "MountainCar-v0", seed=0)
    assert (cells(plots.policy_map("MountainCar-v0", agent)) == -1).all(), "all its actions tie"
    agent.weights[:] = np.random.default_rng(0).random(agent.weights.shape)
    ax = plots.heat_map("MountainCar-v0", agent, at={"position": [0, 0.25], "velocity": [0, 0.01]}, cost=True)
    assert cells(ax)[0, 1] == pytest.approx(-agent.state_values(np.float32([0.25, 0])))
    assert not faults(plots.surface("MountainCar-v0", agent, cost=True).figure)


def test_an_agent_is_shown_the_points_as_its_normalizer_would_show_them():
    env = VecNormalize(DummyVecEnv([lambda: gym.make("MountainCar-v0")]), norm_reward=False)
    env.obs_rms.mean[:] = 0.5, 0
    agent = SARSA("MlpPolicy", env, seed=0)
    ax = plots.heat_map(env, agent, at={"position": [0.5, 0.6], "velocity": [0, 0.01]})
    assert cells(ax)[0, 0] == pytest.approx(agent.state_values(np.zeros(2, np.float32)), abs=1e-6)


def test_a_policy_along_one_coordinate_marks_ties():
    line, dots = plots.policy_line(points(u=[3, 1, 2]), [[0, 1], [5, 5], [2, -2]]).lines
    assert line.get_xydata().tolist() == [[1, 0], [2, 0], [3, 1]]
    assert sorted(dots.get_xydata().tolist()) == [[1, 0], [1, 1], [2, 0], [3, 1]]


@pytest.mark.parametrize("name", ["RLCourse/AccessControl-v0", "RLCourse/Easy21-v0", "Blackjack-v1"])
def test_states_with_several_coordinates_are_not_joined_into_a_sawtooth(name):
    mdp = MDP.from_env(gym.make(name))
    along = mdp.coordinates["free_servers" if "Access" in name else "player"]
    ax = plots.state_values(name, along, exact=along)
    for line in ax.lines:
        np.testing.assert_array_equal(line.get_xdata(), line.get_ydata())
        assert np.nanmin(np.diff(line.get_ydata())) == 1
    assert not faults(ax.figure)
    ax = plots.picture(name, along)
    assert bool(ax.lines) == (name == "Blackjack-v1") != bool(ax.collections)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plots.heat_map("RLCourse/Football-v0", np.zeros(7)), "no coordinates"),
        (lambda: plots.heat_map(points(u=[1, 2]), [0, 0]), "needs 2 free"),
        (lambda: plots.heat_map("Blackjack-v1", np.zeros(704)), "fix usable_ace"),
        (lambda: plots.heat_map("Blackjack-v1", np.zeros(704), "sum"), "Choose from player, dealer"),
        (lambda: plots.heat_map("Blackjack-v1", np.zeros(704), at={"usable_ace": 2}), "No state"),
        (lambda: plots.heat_map("Blackjack-v1", np.zeros(704), at={"player": slice(12, 22)}), "or range"),
        (lambda: plots.heat_map("CartPole-v1", sum, "[0]", "[2]"), "Fix each coordinate"),
        (lambda: plots.heat_map("CartPole-v1", sum, at={"[2]": 0, "[3]": 0}), "no bounds"),
        (lambda: plots.heat_map("MountainCar-v0", np.zeros(9)), "no table"),
        (lambda: plots.policy_line(m := points(u=[1, 2]), policy_evaluation(m, [0, 0], 0.5)), "no policy"),
    ],
)
def test_mistakes_are_named_and_leave_no_figure(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
    assert not plt.get_fignums()
