"""The compiled equations must be indistinguishable from stepping the real environment, to the last bit."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.classic_control import CartPoleEnv, pendulum
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from rl_agents import (
    DQN,
    PPO,
    SARSA,
    ActorCritic,
    EpisodeRecorder,
    Fourier,
    Polynomial,
    RadialBasis,
    StateAggregation,
    TileCoding,
)
from rl_agents.networks import RowEncoder
from rl_agents.stepping.encoding import Interface
from rl_agents.stepping.environments import Environments
from rl_agents.stepping.masks import LegalActions
from rl_agents.stepping.simulators import known, simulation, staged
from rl_agents.stepping.world import new_clock
from tests.agents.support import Opaque, Spy, real_steps, weights
from tests.agents.test_paths import At

pytestmark = pytest.mark.slow

CAR, THROTTLE = "MountainCar-v0", "MountainCarContinuous-v0"


@pytest.fixture(autouse=True)
def _short_jobs_too(monkeypatch):
    monkeypatch.setattr(simulation, "SHORT_JOB", 0)


def exactly(value):
    return np.asarray(value).dtype, np.asarray(value).tolist()


def insides(env):
    """All that a user could read off a VecEnv."""
    found = [
        (
            exactly(member.unwrapped.state),
            exactly(getattr(member.unwrapped, "last_u", None)),
            member.np_random.bit_generator.state,
            member.get_wrapper_attr("_elapsed_steps"),
            (member.get_episode_lengths(), member.get_total_steps()),
            # From Python 3.12 on, a Monitor's `sum` carries its rounding errors along.
            np.round(member.get_episode_rewards(), 8).tolist(),
        )
        for member in env.unwrapped.envs
    ]
    if isinstance(env, VecNormalize):
        moments = [env.ret_rms, *([env.obs_rms] if env.norm_obs else [])]
        found += [exactly(each) for rms in moments for each in (rms.mean, rms.var, rms.count)]
        found += map(exactly, (env.returns, env.get_original_obs(), env.get_original_reward()))
    return found


def play(env, steps, simulated, encoder=None):
    """Each step of a world under actions that pump energy in, with noise, as the bytes of all that a loop sees."""
    interface = Interface(
        encoder or RowEncoder(env.observation_space), env.observation_space, env.action_space
    )
    environments = Environments(env, interface, LegalActions(interface), new_clock())
    world, rng, seen = environments.world, np.random.default_rng(0), []
    env.seed(0)
    environments.stepper.go_to(env.reset(), are_new=True)

    def loop():
        while world.running():
            push = np.sign([member_state[-1] for member_state in world.now.x.reshape(env.num_envs, -1)])
            if world.action.ndim == 2:
                world.action[:, 0] = push + rng.normal(size=env.num_envs)
            else:
                noise = rng.integers(interface.n_actions, size=env.num_envs)
                world.action[:] = np.where(rng.random() < 0.3, noise, (push > 0) * (interface.n_actions - 1))
            world.step()
            parts = (
                world.after.x,
                world.now.x,
                world.reward,
                world.terminated,
                world.done,
                world.episode_return,
            )
            seen.append([part.tobytes() for part in parts])

    if not simulated:
        environments.simulation = None
    for length in 1, steps // 3, steps - steps // 3:
        environments.run(loop, length, 2**16)
        assert environments.has_simulated == simulated
        seen.append([exactly(environments.observations()), insides(env)])
    environments.close()
    return seen


def assert_same_steps(make, steps, encoder=None):
    for step, (ours, theirs) in enumerate(
        zip(*(play(make(), steps, s, encoder) for s in (True, False)), strict=True)
    ):
        assert ours == theirs, step


EDITS = {
    "CartPole-v1": {"gravity": 3, "kinematics_integrator": "semi", "_sutton_barto_reward": True, "tau": 0.03},
    CAR: {"force": np.float64(0.004), "max_speed": 0.05, "goal_velocity": 0.01},
    THROTTLE: {
        "power": 0.004,
        "max_action": 0.7,
        "min_action": -0.9,
        "max_speed": 0.05,
        "goal_velocity": 0.045,
    },
    "Pendulum-v1": {"g": np.float64(3.7), "m": 0.7, "l": 1.3, "max_torque": 1.1},
    "Acrobot-v1": {
        "torque_noise_max": 0.3,
        "book_or_nips": "nips",
        "LINK_COM_POS_2": 0.3,
        "AVAIL_TORQUE": [-3, 0, 4],
    },
}


@pytest.mark.parametrize("env_id", EDITS)
def test_each_step_equals_gymnasium_s(env_id):
    def make():
        env = make_vec_env(env_id, 2)
        vars(env.envs[1].unwrapped).update(EDITS[env_id])
        return env

    assert_same_steps(make, 2500)


@pytest.mark.parametrize(
    ("n_envs", "options"),
    [
        (1, {}),
        (11, {"clip_obs": 1.5, "clip_reward": 0.5, "gamma": 0.9}),
        (147, {}),
        (2, {"norm_obs": False}),
        (2, {"norm_reward": False}),
        (2, {"training": False}),
    ],
)
def test_vec_normalize_s_twin_equals_it(n_envs, options):
    def make():
        envs = [lambda: Monitor(gym.make("Pendulum-v1", max_episode_steps=7))] * n_envs
        return VecNormalize(DummyVecEnv(envs), **options)

    assert_same_steps(make, 30)


@pytest.mark.parametrize(
    "features", [TileCoding(), StateAggregation(), Fourier(), Polynomial(), RadialBasis(), np.ravel]
)
def test_each_encoder_s_twin_equals_it(features):
    encoder = SARSA("LinearPolicy", CAR, policy_kwargs={"features": features}).policy.encoder
    assert_same_steps(lambda: make_vec_env(CAR, 2), 250, encoder)


def sarsa(env, **settings):
    features = (
        TileCoding(low=[-2.4, -3, -0.21, -3], high=[2.4, 3, 0.21, 3])
        if isinstance(getattr(env, "unwrapped", None), CartPoleEnv)
        else None
    )
    return SARSA("LinearPolicy", env, lam=0.9, seed=0, policy_kwargs={"features": features}, **settings)


def with_network(cls, **settings):
    return lambda env: cls("MlpPolicy", env, seed=0, **settings)


@pytest.mark.parametrize(
    ("new", "env_id", "normalized"),
    [
        (sarsa, CAR, None),
        (with_network(ActorCritic), "Pendulum-v1", {}),
        pytest.param(with_network(PPO, n_steps=128), "Pendulum-v1", {}, marks=pytest.mark.slow),
        pytest.param(with_network(DQN), "CartPole-v1", {"clip_obs": 2}, marks=pytest.mark.slow),
        pytest.param(with_network(DQN), "Acrobot-v1", {"norm_obs": False}, marks=pytest.mark.slow),
    ],
)
def test_one_seed_gives_one_run_on_every_path(new, env_id, normalized):
    def run(wrap, *callbacks):
        env, recorder = DummyVecEnv([lambda: Monitor(wrap(gym.make(env_id)))] * 2), EpisodeRecorder()
        env = env if normalized is None else VecNormalize(env, **normalized)

        def edit(model):
            if model.num_timesteps == 300:
                vars(env.unwrapped.envs[0].unwrapped).update(gravity=0.002, g=5.0)

        agent = new(env).learn(1000, [recorder, At(150, edit), *callbacks])
        logged = [(info["r"], info["l"], "t" in info) for info in agent.ep_info_buffer]
        return weights(agent).tolist(), recorder.returns.tolist(), logged, insides(env)

    assert run(lambda env: env) == run(Opaque) == run(lambda env: env, Spy())


def test_gymnasium_s_code_is_not_called(capsys):
    agent = sarsa(gym.make("CartPole-v1"), verbose=1).learn(1, log_interval=None)
    assert "compiled loop on the environment's equations" in capsys.readouterr().out
    with real_steps(CartPoleEnv.step, CartPoleEnv.reset) as calls:
        agent.learn(1000, reset_num_timesteps=False, log_interval=None)
        assert not calls
        agent.learn(1, Spy(), reset_num_timesteps=False)
    assert calls


def test_short_jobs_compile_nothing_until_they_add_up(capsys, monkeypatch):
    monkeypatch.setattr(simulation, "SHORT_JOB", 100)
    monkeypatch.setattr(staged, "_steps_asked_for", staged.Counter())
    agent = sarsa(CAR, verbose=1).learn(60, log_interval=None)
    assert "so few steps" in capsys.readouterr().out
    agent.learn(60, log_interval=None)
    assert "compiled loop" in capsys.readouterr().out


class Heavy(CartPoleEnv):
    pass


def edited(env_id, **attributes):
    env = gym.make(env_id)
    vars(env.unwrapped).update(attributes)
    return env


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (Heavy, "Heavy is a subclass"),
        (lambda: gym.wrappers.ClipReward(gym.make(CAR), -0.5, 0), "The wrapper ClipReward"),
        (lambda: edited("Acrobot-v1", _terminal=lambda: True), "_terminal was replaced"),
        (lambda: edited(CAR, gravity=np.float32(0.0025)), "gravity is a float32"),
        (lambda: Monitor(gym.make(CAR), info_keywords=("x",)), "keywords"),
        (lambda: gym.wrappers.TimeLimit(Monitor(gym.make(CAR)), 9), "inside a TimeLimit"),
    ],
)
def test_what_might_differ_is_really_stepped(make, reason, capsys):
    sarsa(make(), verbose=1).learn(3, log_interval=None)
    assert reason in capsys.readouterr().out.split("Stepping the real environment")[1]


def test_a_numpy_that_rounds_otherwise_is_really_stepped(capsys, monkeypatch):
    cos = np.cos
    monkeypatch.setattr(np, "cos", lambda x: np.nextafter(cos(x), 0))
    monkeypatch.setattr(known, "numpy_agrees", known.numpy_agrees.__wrapped__)
    sarsa(CAR, verbose=1).learn(3, log_interval=None)
    assert "This build of NumPy" in capsys.readouterr().out


def test_a_patched_helper_is_honoured(monkeypatch):
    monkeypatch.setattr(pendulum, "angle_normalize", lambda angle: 100.0)
    recorder = EpisodeRecorder()
    ActorCritic("MlpPolicy", "Pendulum-v1").learn(200, recorder)
    assert recorder.returns[0] < -200 * 100**2


def test_a_callback_may_patch_step_or_set_the_state():
    env, recorder = gym.make(CAR), EpisodeRecorder()

    def teleport(model):
        if model.num_timesteps == 50:
            env.unwrapped.state = [0.5, 0.05]

    sarsa(env).learn(300, [recorder, At(50, teleport)])
    assert recorder.lengths.tolist() == [51, 200]

    def pay(model):
        env.unwrapped.step = lambda action: (np.zeros(2, np.float32), 1.0, False, False, {})

    sarsa(env).learn(200, [recorder, At(50, pay)])
    assert recorder.returns[-1] == 150 - 50


def test_a_buffer_of_your_own_gets_the_real_infos():
    agent, infos = DQN("MlpPolicy", "CartPole-v1", seed=0), []
    add = agent.replay_buffer.add
    agent.replay_buffer.add = lambda *step: (infos.extend(step[-1]), add(*step))
    agent.learn(100)
    assert any("episode" in info for info in infos)
