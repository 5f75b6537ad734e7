"""The online rules on features and networks."""

import copy

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from rl_agents import (
    SARSA,
    TD,
    DivergenceError,
    ExpectedSARSA,
    Fourier,
    MonteCarlo,
    OneHot,
    PerVisit,
    Polynomial,
    QLearning,
    RadialBasis,
    StateAggregation,
    TileCoding,
    grade,
)
from rl_agents.planning import policy_evaluation
from tests.agents.support import FOOTBALL, FOOTBALL_Q, GRID, Scripted, one_state_env, weights

UNIT_SQUARE = spaces.Box(0, 1, (2,), np.float64)


@pytest.mark.parametrize(
    ("cls", "settings"),
    [
        (QLearning, {}),
        (QLearning, {"lam": 0.7}),
        (SARSA, {"n_steps": 3}),
        (ExpectedSARSA, {}),
        (TD, {"lam": 0.7}),
        (MonteCarlo, {}),
    ],
)
def test_linear_one_hot_agents_equal_tables_update_for_update(cls, settings):
    table, *linear = agents = [
        cls(policy, GRID, 0.3, seed=0, policy_kwargs=kwargs, **settings)
        for policy, kwargs in [
            ("TabularPolicy", {}),
            ("LinearPolicy", {"features": OneHot()}),
            ("LinearPolicy", {"features": lambda s: np.eye(12)[s]}),
        ]
    ]
    env, rng = gym.make(GRID, max_episode_steps=15), np.random.default_rng(0)
    (s, _), a = env.reset(seed=0), 0
    for _ in range(300):
        (s_next, r, terminated, truncated, _), a_next = env.step(a), rng.integers(4)
        deltas = [agent.update(s, a, r, s_next, terminated, truncated, a_next) for agent in agents]
        assert deltas == pytest.approx([deltas[0]] * 3, abs=1e-9)
        s, a = env.reset()[0] if terminated or truncated else s_next, a_next
    assert table.v_table.any()
    for agent in linear:
        np.testing.assert_allclose(agent.v_table, table.v_table, atol=1e-9)


def test_the_compiled_loop_keeps_that_equality():
    def one_hot(s):
        return np.eye(12)[s]

    table = QLearning("TabularPolicy", GRID, 0.3, seed=0).learn(5000).q_table
    assert np.array_equal(QLearning("LinearPolicy", GRID, 0.3, seed=0).learn(5000).q_table, table)
    dense = QLearning("LinearPolicy", GRID, 0.3, seed=0, policy_kwargs={"features": one_hot}).learn(5000)
    np.testing.assert_allclose(dense.q_table, table, atol=1e-12)


def test_tiles_generalise_by_distance():
    tiles = TileCoding(n_tilings=8, n_tiles=4).build(UNIT_SQUARE)

    def shared(offset):
        return len(set(tiles.encode([0.3, 0.3])) & set(tiles.encode(np.add([0.3, 0.3], offset))))

    assert [shared([eighths / 32, 0]) for eighths in range(9)] == [8, 7, 6, 5, 4, 3, 2, 1, 0]
    assert shared([0, 1 / 8]) == 4
    corners = tiles.encode_batch(np.array([[0, 0], [1, 1], [-5, -5], [9, 9]]))
    assert (corners.min(), corners.max()) == (0, tiles.n - 1)
    assert np.array_equal(corners[:2], corners[2:])


def test_feature_values():
    point = np.array([1 / 3, 0.5])
    np.testing.assert_allclose(
        Fourier(1).build(UNIT_SQUARE).encode(point), [1, 0, 0.5, -(3**0.5) / 2], atol=1e-12
    )
    powers = Polynomial(2).build(UNIT_SQUARE)
    np.testing.assert_allclose(powers.encode(point), np.outer([1, 1 / 3, 1 / 9], [1, 1 / 2, 1 / 4]).ravel())
    assert powers.squared_norm == 9
    bumps = RadialBasis(n_centers=(2, 3), width=1).build(UNIT_SQUARE).encode(point)
    np.testing.assert_allclose(bumps, np.exp(-0.5 * np.add.outer([1 / 9, 4 / 9], [1, 0, 1])).ravel())
    groups = StateAggregation(4).build(spaces.Discrete(12, start=5)).encode_batch(np.arange(5, 17))
    assert groups.tolist() == [0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 3]


def test_a_linear_step_follows_the_features():
    env = Scripted(UNIT_SQUARE, spaces.Discrete(2))
    agent = SARSA(
        "LinearPolicy", env, 0.1, 0.5, initial_value=2, policy_kwargs={"features": lambda x: [*x, 1]}
    )
    assert agent.update([1, 0], 1, 3, [0, 1], False, next_action=0) == 3 + 0.5 * 2 - 2
    assert agent.action_values([0.5, 0.9]).tolist() == pytest.approx([2, 2 + 0.1 * 2 * (0.5 + 1)])
    tiled = QLearning("LinearPolicy", env, 1 / 8, initial_value=2)
    tiled.update([0.1, 0.1], 0, 7, [0, 0], True)
    assert tiled.action_values([[0.1, 0.1], [0.9, 0.9]]).tolist() == [[7, 2], [2, 2]]


@pytest.mark.slow
@pytest.mark.parametrize(
    "features", [TileCoding(4, 5), Fourier(5), RadialBasis(), StateAggregation(20)], ids=repr
)
def test_each_kind_of_feature_fits_the_long_random_walk(features):
    env = gym.make("RLCourse/RandomWalk-v0", n_states=38)
    agent = TD("LinearPolicy", env, gamma=1, lam=0.9, seed=0, policy_kwargs={"features": features})
    agent.learning_rate = 0.001 / agent.policy.squared_norm
    exact = policy_evaluation(env, [0] * 40, 1).V
    assert np.sqrt(np.mean((agent.learn(2_000_000).v_table - exact)[1:-1] ** 2)) < 0.06


@pytest.mark.parametrize("lam", [0, 0.8])
@pytest.mark.parametrize("activation", [torch.nn.Tanh, torch.nn.PReLU])  # compiled, and left to torch
def test_a_network_takes_the_semi_gradient_step(lam, activation):
    kwargs = {"net_arch": [5], "activation_fn": activation}
    agent = SARSA(
        "MlpPolicy",
        Scripted(UNIT_SQUARE, spaces.Discrete(2)),
        0.1,
        0.9,
        lam=lam,
        seed=0,
        policy_kwargs=kwargs,
    )
    net = copy.deepcopy(agent.policy.q_net)
    traces = [torch.zeros_like(parameter) for parameter in net.parameters()]
    points = np.random.default_rng(0).random((5, 2), np.float32)
    for t in range(4):
        q, q_next = net(torch.tensor(points[t]))[t % 2], net(torch.tensor(points[t + 1]))[(t + 1) % 2]
        delta = (1 + 0.9 * q_next - q).item()
        for parameter, trace, gradient in zip(
            net.parameters(), traces, torch.autograd.grad(q, net.parameters()), strict=True
        ):
            parameter.data += 0.1 * delta * trace.mul_(0.9 * lam).add_(gradient)
        assert agent.update(
            points[t], t % 2, 1, points[t + 1], False, next_action=(t + 1) % 2
        ) == pytest.approx(delta, abs=1e-5)
    torch.testing.assert_close(agent.policy.q_net.state_dict(), net.state_dict())


def test_a_network_learns_football():
    agent = QLearning("MlpPolicy", FOOTBALL, gamma=0.9, epsilon=1, seed=0).learn(150_000)
    np.testing.assert_allclose(agent.q_table[1:5], FOOTBALL_Q, atol=0.05)
    assert grade(agent, FOOTBALL).regret == 0


@pytest.mark.parametrize("policy", ["LinearPolicy", "MlpPolicy"])
def test_truncation_bootstraps(policy):
    kwargs = {"features": lambda s: [1.0]} if policy == "LinearPolicy" else {}
    agent = QLearning(policy, one_state_env(), gamma=0.9, seed=0, policy_kwargs=kwargs).learn(50_000)
    assert agent.v_table[0] == pytest.approx(10, abs=0.01)


def test_a_network_that_overflows_says_so():
    with pytest.raises(DivergenceError):
        QLearning("MlpPolicy", FOOTBALL, 10.0, seed=0).learn(10_000)


@pytest.mark.usefixtures("plain_loops")
def test_td_asks_a_model_for_each_action_where_observations_cannot_be_listed():
    class Threshold:
        def predict(self, observations, deterministic):
            return (observations[:, 0] > 0.5).astype(int), None

    env = make_vec_env(lambda: Scripted(UNIT_SQUARE, spaces.Discrete(2), good=1, length=1), 2)
    agent = TD(
        "LinearPolicy",
        env,
        target_policy=Threshold(),
        seed=0,
        policy_kwargs={"features": StateAggregation(2)},
    )
    assert agent.learn(100).state_values([[0.2, 0.7], [0.7, 0.2]]).tolist() == [0, 1]


@pytest.mark.usefixtures("plain_loops")
def test_networks_learn_under_vec_normalize():
    env = VecNormalize(make_vec_env("CartPole-v1", 2))
    agent = QLearning("MlpPolicy", env, seed=0)
    before = weights(agent)
    assert not np.array_equal(weights(agent.learn(500)), before)
    assert all(info["r"] == info["l"] for info in agent.ep_info_buffer)


@pytest.mark.parametrize(
    ("env", "settings", "message"),
    [
        ("CartPole-v1", {}, r"components \[1, 3\] have none. Give explicit bounds"),
        (
            "CartPole-v1",
            {"policy_kwargs": {"features": Fourier(low=[0, 0], high=1)}},
            "each of the 4 components",
        ),
        ("CartPole-v1", {"policy_kwargs": {"features": Fourier(low=1, high=0)}}, "low < high"),
        ("Acrobot-v1", {"policy_kwargs": {"features": TileCoding(n_tiles=100)}}, "limit"),
        ("MountainCar-v0", {"learning_rate": PerVisit()}, "needs a table"),
        ("MountainCar-v0", {"policy_kwargs": {"features": OneHot()}}, "not a finite space"),
        (GRID, {"lam": 0.5, "traces": "replacing", "policy_kwargs": {"features": Fourier()}}, "0 or 1"),
        (GRID, {"policy_kwargs": {"features": lambda s: s}}, "must return a vector"),
    ],
)
def test_features_that_cannot_work_are_refused(env, settings, message):
    with pytest.raises(ValueError, match=message):
        SARSA("LinearPolicy", env, **settings)


@pytest.mark.parametrize("policy", ["LinearPolicy", "MlpPolicy"])
def test_an_observation_of_nan_is_an_error(policy):
    env = gym.wrappers.TransformObservation(gym.make("MountainCar-v0"), lambda x: x * np.nan, None)
    with pytest.raises(ValueError, match="NaN"):
        QLearning(policy, env).learn(1)


@pytest.mark.parametrize(
    "change",
    [
        lambda net: net[-1].bias.data.add_(1),
        lambda net: setattr(net[-1].bias, "data", net[-1].bias + 1),
        lambda net: setattr(net[-1], "bias", torch.nn.Parameter(net[-1].bias + 1)),
        lambda net: net.__setitem__(1, torch.nn.Tanh()),
        lambda net: setattr(net[1], "negative_slope", 0.9),
        lambda net: net[0].register_forward_hook(lambda _module, _inputs, outputs: 2 * outputs),
    ],
)
def test_predictions_follow_changes_to_the_network(change):
    agent, x = (
        SARSA("MlpPolicy", "CartPole-v1", policy_kwargs={"activation_fn": torch.nn.LeakyReLU}, seed=0),
        np.linspace(-1, 1, 1200, dtype=np.float32).reshape(-1, 4),
    )
    before = agent.action_values(x)
    change(agent.policy.q_net)
    expected = agent.policy.q_net(torch.from_numpy(x)).detach().numpy()
    assert abs(expected - before).max() > 0.01
    np.testing.assert_allclose(agent.action_values(x), expected, atol=1e-5)


@pytest.mark.parametrize("is_flat", [True, False])
def test_predicting_leaves_the_network_as_it_is(is_flat):
    agent, x = SARSA("MlpPolicy", "CartPole-v1", seed=0), np.ones(4, np.float32)
    agent = agent if is_flat else copy.deepcopy(agent)
    net, group = agent.policy.q_net, agent.policy.optimizer.param_groups[0]
    (q := net(torch.from_numpy(x))).sum().backward()
    addresses, group["lr"] = [tensor.data_ptr() for tensor in net.parameters()], 0.25
    with torch.inference_mode():
        np.testing.assert_allclose(agent.action_values(x), q.detach(), atol=1e-6)
    assert [tensor.data_ptr() for tensor in net.parameters()] == addresses
    expected = net[-1].bias.detach() - 0.25
    agent.policy.optimizer.step()
    assert torch.equal(net[-1].bias, expected)
