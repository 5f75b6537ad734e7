"""A user's own `target` for DQN."""

import numpy as np
import pytest
import torch
from torch import nn

from rl_agents import DQN, DivergenceError, MissingCodeError, State

FOOTBALL = "RLCourse/Football-v0"


class Everything(DQN):
    """Each input has a weight of its own, so that no two can be swapped unseen."""

    calls = State()
    scale = 0.5

    @staticmethod
    def target(calls, scale, r, gamma, q_next, q_online_next, a, q, q_target):
        calls += 1
        return r + gamma * (q_next.mean() + 2 * q_online_next[0]) + scale * q[a] + 3 * q_target[a]


@pytest.mark.parametrize(("activation", "compiled"), [(nn.Tanh, True), (nn.Tanh, False), (nn.GELU, True)])
def test_the_loss_is_that_of_the_user_s_target(activation, compiled):
    model = Everything("MlpPolicy", "CartPole-v1", 0.01, policy_kwargs={"activation_fn": activation}, seed=0)
    model.compiled = compiled
    model.learn(140)
    model.scale, model.learning_rate = 4, 0.0
    model.learn(4, reset_num_timesteps=False)
    s, a, s_next, dones, r, _ = model.replay_buffer.as_samples(model.last_batch)
    online, target = model.q_net, model.q_net_target
    ahead = target(s_next).mean(dim=1, keepdim=True) + 2 * online(s_next)[:, :1]
    y = r + 0.99 * (1 - dones) * ahead + (4 * online(s) + 3 * target(s)).gather(1, a)
    loss = torch.nn.functional.huber_loss(online(s).gather(1, a), y)
    assert model.logger.name_to_value["train/loss"] == pytest.approx(loss.item(), rel=1e-4)
    assert model.calls == 11 * 32


@pytest.mark.slow
def test_its_state_and_numbers_are_saved_but_not_its_code(tmp_path):
    model = Everything("MlpPolicy", FOOTBALL).learn(108)
    model.scale = 0.25
    model.save(tmp_path / "model")
    loaded = Everything.load(tmp_path / "model", FOOTBALL)
    assert (loaded.calls, loaded.scale) == (64, 0.25)
    stand_in = DQN.load(tmp_path / "model", FOOTBALL)
    assert np.array_equal(stand_in.action_values(3), model.action_values(3))
    with pytest.raises(MissingCodeError, match="target"):
        stand_in.learn(4)


def with_target(function):
    return type("Mine", (DQN,), {"target": staticmethod(function)})


@pytest.mark.parametrize(
    ("target", "env", "settings", "error", "words"),
    [
        (lambda q_next: q_next[4], FOOTBALL, {}, IndexError, "bounds"),
        (lambda r: r * np.nan, FOOTBALL, {}, DivergenceError, "NaN"),
        (lambda v_next: v_next, FOOTBALL, {}, TypeError, "'v_next', which is none of r, gamma, q_next"),
        (lambda q: q[0], "RLCourse/Gambler-v0", {}, TypeError, "action mask"),
        (lambda r: r, FOOTBALL, {"double_q": True}, ValueError, "double_q"),
    ],
)
def test_a_bad_target_is_named(target, env, settings, error, words):
    with pytest.raises(error, match=words):
        with_target(target)("MlpPolicy", env, **settings).learn(108)


def test_a_target_that_numba_cannot_compile_runs_as_python():
    seen = []
    with pytest.warns(UserWarning, match="plain Python"):
        with_target(lambda r: seen.append(r) or r)("MlpPolicy", FOOTBALL).learn(104)
    assert len(seen) == 32
