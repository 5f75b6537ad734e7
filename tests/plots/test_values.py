import subprocess
import sys

import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.collections import PolyCollection
from matplotlib.patches import FancyArrowPatch
from matplotlib.quiver import Quiver
from stable_baselines3 import A2C, DQN

from rl_agents import REINFORCE, TD, QLearning, plots
from rl_agents.planning import policy_evaluation, solve, solve_average, value_iteration
from rl_agents.plots.style import number
from rl_envs import MDP
from tests.plots.support import faults, shown_texts, strings

UP, RIGHT, DOWN, LEFT = (0, -1), (1, 0), (0, 1), (-1, 0)
ODD_NAMES = ["<b>", "$x^$", r"_a\b %s {0}"]


def make(name, **options):
    return gym.make(f"RLCourse/{name}-v0", **options)


def arrows(ax):
    """The directions drawn in each (row, column)."""
    found = {}
    for quiver in (item for item in ax.collections if isinstance(item, Quiver)):
        for x, y, u, v in zip(quiver.X, quiver.Y, quiver.U, quiver.V, strict=True):
            found.setdefault((round(y), round(x)), set()).add((np.sign(u), np.sign(v)))
    return found


def cell_texts(ax, row, column):
    return {t.get_text() for t in ax.texts if np.allclose(t.get_position(), (column, row), atol=0.49)}


def odd_mdp():
    T = np.random.default_rng(0).dirichlet(np.ones(3), (3, 2))
    return MDP.from_arrays(T, np.eye(3, 2), 0, state_names=ODD_NAMES, action_names=["$a^$", "<i>"])


def test_the_four_by_three_world_shows_its_published_values_and_policy():
    env = make("GridWorld")
    ax = plots.value_map(env, solve(env, 1))
    assert cell_texts(ax, 0, 0) == {"0.812"}
    assert cell_texts(ax, 2, 0) == {"0.705", "S"}
    assert cell_texts(ax, 1, 3) == {"exit\n−1"}
    assert cell_texts(ax, 1, 1) == set()
    rows = [[RIGHT, RIGHT, RIGHT], [UP, None, UP], [UP, LEFT, LEFT, LEFT]]
    assert arrows(ax) == {(r, c): {to} for r, row in enumerate(rows) for c, to in enumerate(row) if to}


@pytest.mark.parametrize("env_id", ["FrozenLake-v1", "CliffWalking-v1", "RLCourse/CornerGrid-v0"])
@pytest.mark.parametrize("action", range(4))
def test_arrows_and_triangles_point_where_the_action_leads(env_id, action):
    env = gym.make(env_id, **({"is_slippery": False} if "Lake" in env_id else {}))
    width, (row, column) = 12 if "Cliff" in env_id else 4, (1, 2)
    [(_, target, _, _)] = env.unwrapped.P[row * width + column][action]
    direction = (target % width - column, target // width - row)
    Q = np.zeros((env.observation_space.n, 4))
    Q[row * width + column, action] = 9
    assert arrows(plots.value_map(env, Q)) == {(row, column): {direction}}

    ax = plots.q_triangles(env, Q)
    [label] = [text for text in ax.texts if text.get_fontweight() == "bold"]
    [triangles] = [item for item in ax.collections if isinstance(item, PolyCollection)]
    brightest = triangles.get_paths()[triangles.get_facecolor()[:, 1].argmax()]
    assert label.get_text() == "9"
    assert brightest.contains_point(label.get_position())
    assert brightest.contains_point(np.add((column, row), np.multiply(direction, 0.45)))


def test_tied_actions_get_an_arrow_each():
    env = make("JumpGrid")
    ax = plots.value_map(env, solve(env, 0.9))
    assert arrows(ax)[1, 0] == {UP, RIGHT}
    assert cell_texts(ax, 0, 1) == {"24.4", "A+10"}


def test_the_best_gain_is_drawn_by_its_bias_and_its_ties():
    env = make("JumpGrid")
    ax = plots.picture(env, best := solve_average(env))
    assert best.bias[1] - best.bias[21] == pytest.approx(10 - 2)  # the jump pays 10, and the gain is 10 / 5
    assert cell_texts(ax, 0, 1) == {number(best.bias[1]), "A+10"}
    assert (arrows(ax)[1, 0], arrows(ax).get((0, 1))) == ({UP, RIGHT}, None)


def test_values_may_lie_as_the_cells_do_and_are_not_mistaken_for_actions():
    env = make("GridWorld", exits_pay="leaving")
    assert cell_texts(plots.picture(env, np.arange(12.0).reshape(3, 4)), 1, 2) == {"6"}
    with pytest.raises(TypeError, match="look like actions"):
        plots.value_map(env, solve(env, 0.9).policy)


def test_rounding_gets_no_colours_and_an_infinite_bar_does_not_look_like_zero():
    ax = plots.value_map(make("GridWorld"), 1 + 1e-15 * np.arange(12))
    assert (ax.images[0].get_array()[0, 0] == ax.images[0].get_array()[2, 3]).all()
    assert "−∞" in strings(plots.state_values(make("RandomWalk"), [0, 1, 1, 1, 1, -np.inf, 0]).figure)


def test_a_corridor_has_a_readable_colour_bar():
    env = make("GridWorld", layout="S" + "." * 60 + "+")
    assert not faults(plots.value_map(env, np.linspace(0, 1, 62)).figure)


def test_a_policy_can_be_drawn_alone_and_as_probabilities():
    ax = plots.value_map(make("GridWorld"), None, np.tile([0.6, 0.3, 0.1, 0], (12, 1)))
    assert arrows(ax)[0, 0] == {UP, RIGHT, DOWN}
    assert cell_texts(ax, 0, 0) == set()
    assert not ax.child_axes


def test_a_policy_that_pays_for_ever_shows_infinity():
    env = make("CornerGrid")
    ax = plots.value_map(env, policy_evaluation(env, np.zeros(16, int), 1, unbounded="inf"))
    assert cell_texts(ax, 0, 1) == {"−∞"}
    assert cell_texts(ax, 2, 0) == {"−2"}
    assert not faults(ax.figure)


def test_agents_are_drawn_by_their_own_values():
    env = make("GridWorld")
    ours = QLearning("TabularPolicy", env)
    ours.q_table[0] = 1, 2, 3, 0
    ax = plots.value_map(ours.get_env(), ours)
    assert (cell_texts(ax, 0, 0), arrows(ax)) == ({"3"}, {(0, 0): {DOWN}})

    dqn, a2c = DQN("MlpPolicy", env, buffer_size=1), A2C("MlpPolicy", env)
    for layer, bias in (dqn.q_net.q_net[-1], [1, 2, 3, 4]), (a2c.policy.value_net, [5]):
        layer.weight.data[:], layer.bias.data[:] = 0, layer.bias.new_tensor(bias)
    assert cell_texts(plots.q_triangles(env, dqn), 0, 0) == {"1", "2", "3", "4"}
    assert cell_texts(plots.value_map(env, a2c), 0, 0) == {"5"}


def test_agents_without_action_values_are_drawn_by_what_they_have():
    env = make("GridWorld")
    critic = TD("TabularPolicy", env, initial_value=2, target_policy=np.full(12, 3))
    ax = plots.value_map(env, critic)
    assert (cell_texts(ax, 0, 0), arrows(ax)[0, 0]) == ({"2"}, {LEFT})
    ax = plots.value_map(env, REINFORCE("TabularPolicy", env, baseline=False))
    assert (cell_texts(ax, 0, 0), len(arrows(ax))) == (set(), 9)


def test_a_large_grid_drops_its_numbers_and_thins_its_arrows():
    ax = plots.value_map(make("GridWorld", size=200), np.arange(200.0**2), np.ones(200**2, int))
    assert len(arrows(ax)) == 40**2
    assert not ax.texts
    assert not faults(ax.figure)


def test_numbers_shrink_to_fit_and_wait_for_a_zoom_when_unreadable():
    env = make("GridWorld", size=30)
    ax = plots.value_map(env, np.full(900, -1234.0), ax=plt.subplots(figsize=(3, 3))[1], colour_bar=False)
    assert "−1,234" not in strings(ax.figure)
    ax.set(xlim=(-0.5, 3.5), ylim=(3.5, -0.5))
    assert "−1,234" in strings(ax.figure)


def test_the_field_carries_q_star():
    env = make("Football")
    ax = plots.football_field(env, solve(env, 0.9))
    bold = {text.get_text() for text in ax.texts if text.get_fontweight() == "bold"}
    assert {"right 5.1", "right 5.67", "right 6.3", "right 7"} <= bold
    assert {"up 3", "left −2", "stay 6.3"} <= set(strings(ax.figure)) - bold
    assert sum(isinstance(patch, FancyArrowPatch) for patch in ax.patches) == 16


def test_the_chain_shows_one_more_state_after_each_sweep():
    env = make("Chain")
    history = value_iteration(env, 0.9, history=True).history
    ax = plots.state_values(env, history[2], exact=solve(env, 0.9))
    assert [bar.get_height() for bar in ax.patches] == pytest.approx([0] * 8 + [0.9, 1])
    assert ax.lines[0].get_ydata() == pytest.approx(0.9 ** np.arange(9, -1, -1))
    heat = plots.value_propagation(env, history).images[0].get_array()
    assert (heat > 0).sum(axis=1).tolist()[:11] == list(range(11))


def test_the_graph_labels_each_outcome():
    table = {
        0: {0: [(0.25, 0, -1, False), (0.25, 0, -1, False), (0.5, 1, 2, True)]},
        1: {0: [(1, 0, 0, False)]},
    }
    ax = plots.state_graph(MDP.from_table(table, 0), [3, 4])
    assert {text.get_text() for text in ax.texts} == {
        "0 (50%) −1",
        "0 (50%) +2 and ends",
        "0",
        "0\nV=3",
        "1\nV=4",
    }


def test_the_graph_leaves_out_walls_and_illegal_actions_and_averages_noise():
    assert "(1, 1)" not in strings(plots.state_graph(make("GridWorld", slip=0)).figure)
    labels = strings(plots.state_graph(make("MaximizationBias")).figure)
    assert sum(label.endswith("mean −0.1") for label in labels) == 10
    assert "2" not in labels


@pytest.mark.parametrize("draw", [plots.state_graph, plots.state_values, plots.value_propagation])
def test_names_stay_text(draw):
    values = np.arange(3)
    figure = draw(odd_mdp(), [values] if draw is plots.value_propagation else values).figure
    # Drawing `$x^$` as a formula would raise, and each name must come out as it went in.
    shown = [text._preprocess_math(text.get_text()) for text in shown_texts(figure)]
    assert not any(is_formula for _, is_formula in shown)
    assert all(any(text.replace("\n", " ").startswith(name) for text, _ in shown) for name in ODD_NAMES)
    assert not faults(figure)


@pytest.mark.parametrize(
    ("draw", "env"),
    [
        *((plots.picture, make(name)) for name in ("GridWorld", "WindyGrid", "Football", "Gambler", "Cliff")),
        (plots.picture, gym.make("FrozenLake8x8-v1")),
        (plots.picture, make("GridWorld", layout="S . +")),
        (plots.picture, make("GridWorld", layout="S\n.\n.\n+")),
        *((plots.q_triangles, make(name)) for name in ("GridWorld", "Cliff")),
        *((plots.state_graph, make(name)) for name in ("Football", "Chain", "ShortCorridor", "GridWorld")),
        (plots.state_graph, MDP.from_arrays(np.ones((1, 1, 1)), [[1]])),
    ],
)
def test_nothing_overlaps_or_is_cut_off(draw, env):
    ax = draw(env, solve(env, 0.9))
    assert not faults(ax.figure)
    assert set(ax.texts) <= set(shown_texts(ax.figure))


def test_the_overlap_check_can_fail():
    figure, ax = plt.subplots()
    ax.text(0.5, 0.5, "one"), ax.text(0.51, 0.5, "two"), ax.text(1.1, 0.2, "outside")
    assert faults(figure) == ["'one' overlaps 'two'", "'outside' is cut off", "the axes '' lack a label"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plots.value_map(make("Football"), np.zeros(7)), "FootballEnv is not a grid"),
        (lambda: plots.football_field(make("Chain"), np.zeros((11, 1))), "not RLCourse/Football"),
        (lambda: plots.value_map(make("GridWorld"), np.zeros(5)), r"V has shape \(12,\)"),
        (lambda: plots.value_map(make("GridWorld"), solve(make("Chain"), 0.9)), "for 11 states, not 12"),
        (lambda: plots.value_map(make("GridWorld"), np.zeros(12), np.full(12, 4)), "actions are 0 to 3"),
        (lambda: plots.value_map(make("GridWorld"), np.zeros(12), limits=(1, 0)), "the lower first"),
        (lambda: plots.q_triangles(make("GridWorld"), np.zeros(12)), "needs action values"),
        (lambda: plots.state_graph(make("Gambler")), "up to 30 states, not 101"),
        (lambda: plots.state_graph(odd_mdp(), positions=np.zeros((3, 2))), "of its own"),
        (lambda: plots.value_propagation(make("Chain"), []), "empty"),
    ],
)
def test_mistakes_are_named_and_leave_no_figure(call, message):
    with pytest.raises(ValueError, match=message):
        call()
    assert not plt.get_fignums()


def test_pictures_load_neither_torch_nor_pyplot():
    code = "import sys, rl_agents.plots; assert not {'torch', 'matplotlib.pyplot'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_pictures_take_an_id_a_table_or_an_mdp():
    lake, football = gym.make("FrozenLake-v1"), "RLCourse/Football-v0"
    best = solve(lake, 0.9)
    for draw in plots.value_map, plots.q_triangles, plots.picture:
        assert strings(draw("FrozenLake-v1", best).figure) == strings(draw(lake, best).figure)
    for table in lake.unwrapped.P, best.mdp:
        heights = [bar.get_height() for bar in plots.picture(table, best).patches]
        assert heights == best.V[~best.mdp.terminal].tolist()
        with pytest.raises(ValueError, match="layout"):
            plots.value_map(table, best)
    best = solve(football, 0.9)
    assert "right 6.3" in strings(plots.football_field(best.mdp, best).figure)


def test_a_step_of_a_history_is_drawn_with_its_action_values():
    football, grid = make("Football"), make("GridWorld", slip=0)
    after_one_sweep = value_iteration(football, 0.9, history=True).history[1]
    assert {"right 6.3", "right 0", "up 3"} <= set(strings(plots.picture(football, after_one_sweep).figure))
    start = value_iteration(grid, 0.9, history=True).history[0]
    assert {"0.96", "−1.04", "−0.04"} <= set(strings(plots.q_triangles(grid, start).figure))


def test_a_sweep_has_no_arrows_where_all_moves_still_tie():
    env = make("GridWorld", layout="S . . . +", slip=0, step_reward=0)
    assert arrows(plots.value_map(env, value_iteration(env, 0.9, history=True).history[0])) == {
        (0, 3): {RIGHT}
    }


def test_a_route_passes_through_its_cells():
    env = make("Cliff")
    ax = plots.route(plots.value_map(env, None), env, [36, 24, "(2, 1)"], "$x^$")
    assert ax.lines[0].get_xydata().tolist() == [[0, 3], [0, 2], [1, 2]]
    assert not faults(ax.figure)
