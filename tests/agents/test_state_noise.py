"""`use_sde` in the compiled loop. `test_ppo.py` compares PPO's updates with SB3's."""

import numpy as np
import pytest
import torch
from gymnasium import spaces
from stable_baselines3.common.env_util import make_vec_env

from rl_agents import PPO, ActorCritic
from tests.agents.support import Scripted, Spy, weights
from tests.agents.test_a2c import SMALL, Hooks, at_step_7, beside_a2c

pytestmark = pytest.mark.usefixtures("plain_loops")

HERE, THREE_DIALS = np.ones(2, np.float32), spaces.Box(-99, 99, (3,))


class StandingStill(Scripted):
    def __init__(self):
        super().__init__(spaces.Box(-1, 1, (2,)), THREE_DIALS)
        self.observation_space.sample = HERE.copy


def standing_still(**settings):
    env = make_vec_env(StandingStill, 2)
    return ActorCritic("MlpPolicy", env, 0.0, use_sde=True, policy_kwargs=SMALL, seed=0, **settings)


def actions_of(agent, steps, *callbacks):
    agent.learn(2 * steps, [spy := Spy(), *callbacks])
    return np.array([step["actions"] for step in spy.seen])


@pytest.mark.parametrize(
    ("options", "is_compiled"),
    [({}, True), ({"use_expln": True}, False), ({"full_std": False}, False), ({"net_arch": []}, False)],
)
def test_updates_equal_a2c_s(options, is_compiled):
    ours, _ = beside_a2c(THREE_DIALS, use_sde=True, ent_coef=0.1, policy_kwargs=SMALL | options)
    assert (ours._why_uncompiled is None) == is_compiled


@pytest.mark.parametrize(("period", "starts"), [(2, [2, 4, 5, 7, 9]), (-1, [5])])
def test_each_environment_s_noise_lasts_its_period_or_to_the_rollout_s_end(period, starts):
    actions = actions_of(standing_still(sde_sample_freq=period), 10)
    assert (1 + np.flatnonzero(np.diff(actions, axis=0).any(axis=(1, 2)))).tolist() == starts
    assert (actions[:, 0] != actions[:, 1]).all()


def test_actions_follow_sb3s_distribution_and_predict_has_the_latest_noise():
    agent = standing_still(sde_sample_freq=1)
    agent.policy.log_std.data[:] = torch.linspace(-1, 1, 8)[:, None] + torch.tensor([-2, 0, 1])
    actions = actions_of(agent, 500)
    normal = agent.policy.get_distribution(torch.tensor(HERE[None])).distribution
    z = (actions.reshape(-1, 3) - normal.mean.detach().numpy()) / normal.stddev.detach().numpy()
    np.testing.assert_allclose([z.mean(axis=0), z.std(axis=0) - 1], 0, atol=4 / np.sqrt(len(z)))
    np.testing.assert_allclose(agent.predict(HERE)[0], actions[-1, 0], rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("change", "starts"),
    [(lambda model: model.policy.reset_noise(2), [7]), (lambda model: setattr(model, "vf_coef", 1), [])],
)
def test_a_callback_may_reset_the_noise_and_other_changes_keep_it(change, starts):
    actions = actions_of(standing_still(n_steps=10), 10, Hooks(at_step_7(change)))
    assert (1 + np.flatnonzero(np.diff(actions, axis=0).any(axis=(1, 2)))).tolist() == starts


def test_a_callback_may_change_the_least_variance():
    change = at_step_7(lambda model: setattr(model.policy.action_dist, "epsilon", 0.5))
    beside_a2c(THREE_DIALS, change, use_sde=True)


@pytest.mark.slow
def test_compiled_code_gives_what_python_does(monkeypatch):
    def learned(compiled):
        agent = PPO(
            "MlpPolicy", make_vec_env("Pendulum-v1", 2), n_steps=32, use_sde=True, sde_sample_freq=4, seed=0
        )
        agent.compiled, agent.n_epochs = compiled, 2
        return weights(agent.learn(128))

    monkeypatch.setenv("RLCOURSE_COMPILE_AT_ONCE", "1")
    assert np.array_equal(learned(True), learned(False))
