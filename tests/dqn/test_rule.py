"""DQN's update against autograd on the textbook loss, and what it learns against exact answers."""

import copy
import itertools

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3.common import buffers
from torch import nn

from rl_agents import DQN, DivergenceError, grade, shipped_settings
from rl_agents.replay import ReplayBuffer
from rl_envs import MDP, MDPEnv

LINEAR_SGD = {"net_arch": [], "optimizer_class": torch.optim.SGD}


@pytest.mark.parametrize("activation", [nn.Tanh, nn.GELU])
@pytest.mark.parametrize(
    ("double_q", "dueling", "prioritized", "target_network"), list(itertools.product([False, True], repeat=4))
)
def test_an_update_descends_the_textbook_loss(activation, double_q, dueling, prioritized, target_network):
    options = {"double_q": double_q, "dueling": dueling, "target_network": target_network, "n_steps": 3}
    options |= {"prioritized_replay": prioritized, "prioritized_replay_beta": 0.5, "max_grad_norm": np.inf}
    policy_kwargs = {"activation_fn": activation, "optimizer_class": torch.optim.SGD, "net_arch": [9, 7]}
    model = DQN("MlpPolicy", "CartPole-v1", 0.05, gamma=0.9, policy_kwargs=policy_kwargs, seed=0, **options)
    model.learn(140)
    before, priorities = copy.deepcopy(model.policy), model.replay_buffer.memory.priorities.sums.copy()
    model.train(1, 64)

    slots = model.last_batch.slots
    s, a, s_next, _, r, discount = model.replay_buffer.as_samples(model.last_batch)
    target = before.q_net_target if target_network else before.q_net
    best = (before.q_net if double_q else target)(s_next).argmax(dim=1, keepdim=True)
    y, q = (r + discount * target(s_next).gather(1, best)).detach(), before.q_net(s).gather(1, a)
    weights = torch.tensor(priorities[slots] ** -0.5 if prioritized else np.ones(64))
    loss = (weights / weights.max() * nn.functional.huber_loss(q, y, reduction="none").ravel()).mean()
    gradients = torch.autograd.grad(loss, list(before.q_net.parameters()))
    assert model.logger.name_to_value["train/loss"] == pytest.approx(loss.item(), rel=1e-5)
    for new, old, gradient in zip(
        model.q_net.parameters(), before.q_net.parameters(), gradients, strict=True
    ):
        torch.testing.assert_close(new, old - 0.05 * gradient, rtol=0, atol=1e-6)
    torch.testing.assert_close(torch.tensor(model.action_values(s.numpy())), model.q_net(s))
    if prioritized:
        expected = ((y - q).abs().detach().ravel() + 1e-6) ** 0.6
        np.testing.assert_allclose(model.replay_buffer.memory.priorities.sums[slots], expected, atol=1e-4)


@pytest.mark.usefixtures("plain_loops")
@pytest.mark.parametrize(
    ("options", "value"),
    [
        ({}, 10),
        ({"n_steps": 3, "double_q": True, "dueling": True, "prioritized_replay": True}, 10),
        ({"replay": False, "target_network": False}, 10),
        # Then one step in five is terminal: Q = 1 + 0.9 * 0.8 Q, up to what the Huber loss does to the rare error.
        ({"replay_buffer_kwargs": {"handle_timeout_termination": False}}, None),
    ],
)
def test_a_time_limit_bootstraps(options, value):
    env = MDPEnv(MDP.from_arrays([[[1.0]]], [[1.0]]), max_episode_steps=5)
    options = options | {"seed": 0}
    model = DQN(
        "MlpPolicy", env, 0.05, gamma=0.9, target_update_interval=20, policy_kwargs=LINEAR_SGD, **options
    )
    (q,) = model.learn(20_000).action_values(0)
    assert q == pytest.approx(value, abs=1e-3) if value else q < 9


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("name", "allowed"), [("Football", 1e-9), ("GridWorld", 0.02)])
def test_shipped_settings_find_the_optimum(name, allowed, seed):
    env, settings = gym.make(f"RLCourse/{name}-v0"), shipped_settings(DQN, f"RLCourse/{name}-v0")
    steps = settings.pop("n_timesteps")
    result = grade(DQN(env=env, seed=seed, **settings).learn(steps), env)
    assert result.regret <= allowed * abs(result.optimal_value)


def test_illegal_actions_are_neither_taken_nor_bootstrapped_from():
    # From state 0 both actions lead to state 1, whose one legal action pays -1 and ends the episode.
    transitions = np.zeros((3, 2, 3))
    transitions[0, :, 1] = transitions[1:, :, 2] = 1
    legal = np.array([[True, True], [True, False], [True, True]])
    mdp = MDP.from_arrays(transitions, [[0, 0], [-1, -1], [0, 0]], initial=0, terminal=[2], legal=legal)
    options = {"gamma": 0.5, "target_update_interval": 20, "exploration_schedule": 0.5, "seed": 0}
    model = DQN("MlpPolicy", MDPEnv(mdp), 0.1, policy_kwargs=LINEAR_SGD, **options).learn(10_000)
    assert model.action_values(0) == pytest.approx([-0.5, -0.5], abs=1e-3)
    assert model.action_values(1)[1] > -0.9
    assert not model.predict(np.ones(100, int))[0].any()
    samples = model.replay_buffer.sample(1000)
    assert not samples.actions[samples.observations == 1].any()


def test_masks_are_kept_whichever_way_the_buffer_came(tmp_path):
    env = gym.make("RLCourse/Gambler-v0", goal=8)
    first = DQN("MlpPolicy", env, buffer_size=40, learning_starts=0, seed=0).learn(40)
    first.save(tmp_path / "model")
    first.save_replay_buffer(tmp_path / "buffer")
    loaded = DQN.load(tmp_path / "model")
    loaded.load_replay_buffer(tmp_path / "buffer")
    loaded.set_env(env)
    first.replay_buffer = ReplayBuffer(40, env.observation_space, env.action_space)
    for model in loaded, first:
        batch = model.learn(4).last_batch
        after = model.replay_buffer.as_samples(batch).next_observations.ravel()[~batch.terminated]
        assert np.array_equal(batch.legal_after[~batch.terminated], env.unwrapped.mdp.legal[after.tolist()])
    first.replay_buffer = buffers.ReplayBuffer(40, env.observation_space, env.action_space)
    with pytest.raises(TypeError, match="keeps no action masks"):
        first.learn(4)


def test_without_replay_a_batch_is_the_last_rollout():
    model = DQN("MlpPolicy", "RLCourse/Chain-v0", replay=False, learning_starts=0).learn(8)
    assert model.replay_buffer.as_samples(model.last_batch).observations.ravel().tolist() == [4, 5, 6, 7]


def test_overflow_is_an_error():
    options = {"max_grad_norm": np.inf, "policy_kwargs": {"optimizer_class": torch.optim.SGD}}
    with pytest.raises(DivergenceError, match="learning rate"):
        DQN("MlpPolicy", "CartPole-v1", 1e8, target_update_interval=4, seed=0, **options).learn(5000)
