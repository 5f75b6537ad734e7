"""A `FunctionEnv` trains compiled, and gives one run for one seed, whichever way it is stepped."""

import copy

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, MultiDiscrete
from gymnasium.wrappers import TimeLimit
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from rl_agents import SARSA, EpisodeRecorder, TileCoding
from rl_agents.networks import RowEncoder
from rl_agents.stepping.simulators import simulation, staged
from rl_agents.stepping.spaces import Numbering
from rl_envs import FunctionEnv
from tests.agents.support import Opaque, Spy, real_steps, weights
from tests.agents.test_paths import At
from tests.agents.test_simulators import assert_same_steps, insides

PAY = 1.0
SQUARE = Box(-1, 1, (2,))


@pytest.fixture(autouse=True)
def no_job_is_short(monkeypatch):
    monkeypatch.setattr(simulation, "SHORT_JOB", 0)


def drag(v):
    return 0.1 * np.tanh(v) * np.exp(v) ** 2  # NumPy and Numba round these differently


def launch(rng):
    return rng.uniform(-0.5, 0.5), 0


def sail(state, action, rng, wind=0.0):
    x, v = state
    v = np.clip(v + 0.1 * (action - 1) + wind + 0.01 * rng.normal() - drag(v), -1, 1)
    return np.array([x + v, v]), PAY, abs(x + v) > 1


def boat(step=sail, **settings):
    return FunctionEnv(launch, step, SQUARE, Discrete(3), **{"max_episode_steps": 20} | settings)


def sarsa(env, **settings):
    return SARSA("LinearPolicy", env, lam=0.9, seed=0, policy_kwargs={"features": TileCoding()}, **settings)


def test_a_short_job_compiles_no_stages_and_gives_the_same_run(monkeypatch):
    staged_run = weights(sarsa(boat()).learn(300))
    monkeypatch.setattr(simulation, "SHORT_JOB", 301)
    monkeypatch.setitem(staged._steps_asked_for, FunctionEnv, 0)
    with real_steps(FunctionEnv.step) as calls:
        assert np.array_equal(weights(sarsa(boat()).learn(300)), staged_run)
    assert len(calls) == 300


def test_one_seed_gives_one_run_on_every_path():
    def run(wrap, *callbacks):
        env, recorder = DummyVecEnv([lambda: Monitor(wrap(TimeLimit(boat(), 15)))] * 2), EpisodeRecorder()
        gust = At(
            100, lambda model: model.num_timesteps == 200 and setattr(env.envs[1].unwrapped, "wind", 2.0)
        )
        agent = sarsa(env).learn(600, [recorder, gust, *callbacks])
        assert max(env.envs[1].get_episode_lengths()[-50:]) <= 2
        return weights(agent).tolist(), recorder.returns.tolist(), insides(env)

    compiled = run(lambda env: env)
    with real_steps(FunctionEnv.step) as calls:
        run(lambda env: env)
    assert len(calls) == 2, "the step on which the callback was due"
    assert compiled == run(Opaque) == run(lambda env: env, Spy())


def test_the_compiled_functions_follow_the_plain_ones():
    trained = sarsa(boat()).learn(100).get_env().envs[0].unwrapped
    plain = sarsa(boat(compiled=False)).learn(100).get_env().envs[0].unwrapped
    np.testing.assert_allclose(trained.state, plain.state, rtol=1e-9)
    assert (trained.elapsed_steps, trained.stand_in) == (plain.elapsed_steps, None)


def test_a_global_array_that_is_edited_in_place_is_followed():
    pay = np.ones(1)
    env = Monitor(Opaque(boat(lambda state, action: (state, pay[0], True))))
    sarsa(env).learn(3, At(2, lambda model: pay.fill(model.num_timesteps)))
    assert env.get_episode_rewards() == [1, 1, 2]


def test_a_callback_may_copy_it():
    env, copies = boat(), []
    sarsa(env).learn(10, At(5, lambda _: copies.append(copy.deepcopy(env))))
    assert copies[0].stand_in is None


@pytest.mark.slow
@pytest.mark.parametrize("callbacks", [[], [Spy()]], ids=["stretches", "plain steps"])
def test_globals_are_followed_even_if_they_keep_changing(callbacks, monkeypatch):
    def raise_pay(model):
        if model.num_timesteps % 10 == 0:
            monkeypatch.setitem(globals(), "PAY", 1.0 + model.num_timesteps)

    env = Monitor(boat(max_episode_steps=1))
    raises = [At(step, raise_pay) for step in (10, 20, 30)]
    with pytest.warns(UserWarning, match="keeps changing"):
        sarsa(env).learn(40, [*raises, *callbacks])
    assert env.get_episode_rewards() == [1] * 10 + [11] * 10 + [21] * 10 + [31] * 10


@pytest.mark.slow
def test_whole_numbers_arrays_and_finite_spaces():
    def step(state, action, prizes):
        state += action  # its own copy, and so is the action
        action[:] = 0
        return state[::-1] % 3, prizes[state[0] % 3, 1], False

    def make():
        env = FunctionEnv(
            lambda: (0, 1),
            step,
            MultiDiscrete([3, 3]),
            MultiDiscrete([2, 3], start=[-1, 0]),
            dtype=int,
            prizes=np.arange(6.0).reshape(3, 2),
        )
        return DummyVecEnv([lambda: Monitor(TimeLimit(env, 5))])

    for encoder in RowEncoder, Numbering:
        assert_same_steps(make, 30, encoder(MultiDiscrete([3, 3])))


@pytest.mark.slow
def test_one_real_number_to_see_and_to_choose_under_vec_normalize():
    def member():
        env = FunctionEnv(
            lambda rng: rng.normal(size=1),
            lambda s, a: (s + a, a[0], False),
            Box(-9, 9, (1,)),
            Box(-0.7, 0.9, (1,)),
        )
        return Monitor(TimeLimit(env, 5))

    assert_same_steps(lambda: VecNormalize(DummyVecEnv([member] * 19)), 30)


def power(base, exponent):
    return pow(base, exponent)


def test_integers_are_drawn_and_raised_as_in_python(recwarn):
    def step(state, action, rng, shift=0):
        return state, power(2, int(rng.integers(4)) - shift) + rng.integers(3, size=2).sum(), False

    compiled, plain = (Monitor(boat(step, compiled=each)) for each in (True, False))
    for env in compiled, plain:
        sarsa(env).learn(100)
    assert compiled.get_episode_rewards() == plain.get_episode_rewards()
    assert not recwarn
    with pytest.raises(ValueError, match=r"negative power: write 2\.0"):
        sarsa(boat(step, shift=4)).learn(1)


def importing(state, action):
    from math import sqrt

    return state, sqrt(25), False


def counting():
    count = 0

    def step(state, action):
        nonlocal count
        count += 1
        return state, count, False

    return step


@pytest.mark.parametrize(
    ("make", "note", "total"),
    [
        (
            lambda: boat(lambda s, a, rng: (s, rng.choice([2.0]), False)),
            "Numba cannot compile .* step.*choice",
            40,
        ),
        (lambda: boat(lambda s, a: (s, np.random.randint(3, 4), False)), "global generator", 60),  # noqa: NPY002
        (lambda: boat(lambda s, a, pay: (s, pay["now"], False), pay={"now": 4}), "array of numbers", 80),
        (lambda: boat(counting()), "nonlocal", 210),
        (lambda: boat(importing), "cannot compile", 100),
        (lambda: boat(lambda s, a: (s, (s[0] < 9) + (s[1] < 9), False)), "two truth values", 20),
    ],
)
def test_what_cannot_be_compiled_runs_as_python(make, note, total):
    recorder = EpisodeRecorder()
    with pytest.warns(UserWarning, match=f"(?s){note}.*plain Python"):
        sarsa(make()).learn(20, recorder)
    assert recorder.returns.tolist() == [total]


def faulty(state, action, fault):
    if fault == 0:
        return state * np.nan, 0.0, False
    if fault == 1:
        return state[:1], 0.0, False
    if fault == 2:
        return state, np.inf, False
    return state * 1e300 if fault == 3 else state, state[fault - 3], False


@pytest.mark.parametrize("callback", [None, Spy()], ids=["stretches", "plain steps"])
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (0, "step returned .* state"),
        (1, "step returned .* state"),
        (2, "reward"),
        (3, "observation"),
        (9, "compiled=False"),
    ],
)
def test_bad_outputs_are_named(fault, message, callback):
    with pytest.raises((ValueError, IndexError), match=message):
        sarsa(boat(faulty, fault=fault)).learn(5, callback)


def test_a_result_of_another_type_is_named():
    with pytest.raises(ValueError, match=r"must return \(state, reward, terminated\)"):
        sarsa(boat(lambda s, a: (s, 0.0))).learn(5)
