"""Whatever a constructor is given, it works or it says which setting is wrong."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from hypothesis import given
from hypothesis import strategies as st

import rl_agents
from rl_agents import Exponential, Fourier, Linear, PerVisit, RadialBasis, StateAggregation, TileCoding
from rl_agents.saving.mixin import setting_names
from rl_agents.schedules import RunLength, make_curve
from rl_agents.stepping.world import EPISODES, STEPS
from tests.agents.support import FOOTBALL
from tests.envs.generating import ODD_VALUES, examples, unexplained

AGENTS = ["TD", "MonteCarlo", "SARSA", "DoubleQLearning", "DynaQ", "REINFORCE", "ActorCritic", "DQN"]
NONSENSE = ["many", float("nan"), [1, 2], object()]
SQUARE = Box(0.0, 1.0, (2,), np.float64)


def never(*_):
    return False


@pytest.mark.parametrize("name", AGENTS)
def test_nonsense_is_refused_by_name(name):
    cls, found = getattr(rl_agents, name), []
    policy = next(iter(cls.policy_aliases))
    for setting in setting_names(cls):
        nonsense = NONSENSE[setting == "tensorboard_log" :]
        found += unexplained(
            setting, lambda v, key=setting: cls(policy, FOOTBALL, **{key: v}), nonsense, never
        )
    assert found == []


@pytest.mark.parametrize("setting", ["learning_rate", "gamma", "epsilon", "initial_value", "n_steps", "seed"])
def test_any_value_of_a_setting_is_a_finite_number_or_is_refused_by_name(setting):
    def build(value):
        return rl_agents.SARSA("TabularPolicy", FOOTBALL, **{setting: value})

    assert not unexplained(setting, build, check=lambda _, value: value is None or math.isfinite(value))


@pytest.mark.usefixtures("plain_loops")
def test_numpy_s_numbers_are_numbers():
    settings = {
        "gamma": np.float32(0.5),
        "n_steps": np.int64(2),
        "epsilon": np.float64(1),
        "seed": np.int32(1),
    }
    agent = rl_agents.QLearning("TabularPolicy", FOOTBALL, np.int64(1), **settings).learn(np.float64(2000))
    assert agent.q_table[3:5, 0].tolist() == [3.5, 7]


def value_at(schedule, steps, episodes=0):
    clock = np.zeros(max(STEPS, EPISODES) + 1, np.int64)
    clock[STEPS], clock[EPISODES] = steps, episodes
    return make_curve("rate", schedule, RunLength(1000, math.inf)).at(clock)


@examples(60)
@given(
    st.tuples(st.floats(1e-6, 10), st.floats(1e-6, 10)),
    st.sampled_from(["steps", "episodes", "fraction"]),
    st.sampled_from([100, 100.0, np.int8(100), np.float16(100), Fraction(100)]),
    st.integers(0, 250),
)
def test_a_ramp_is_its_formula(ends, unit, length, time):
    (start, end), done = ends, min(time / 100, 1)
    span = {unit: length / 400 if unit == "fraction" and not isinstance(length, np.integer) else length}
    if unit == "fraction":
        done = min(time / (1000 * float(span[unit])), 1)
    clock = (7, time) if unit == "episodes" else (time, 7)
    assert value_at(Linear(start, end, **span), *clock) == pytest.approx((1 - done) * start + done * end)
    assert value_at(Exponential(start, end, **span), *clock) == pytest.approx(start ** (1 - done) * end**done)


@pytest.mark.parametrize("ramp", [Linear, Exponential])
@pytest.mark.parametrize("name", ["start", "end", "steps", "episodes", "fraction"])
def test_a_ramp_stays_between_its_ends_or_is_refused_by_name(ramp, name):
    def stays(schedule, _):
        low, high = sorted(map(float, (schedule.start, schedule.end)))
        return low < 0 or all(0.999 * low <= value_at(schedule, t, t) <= 1.001 * high for t in (0, 1, 500))

    assert not unexplained(name, lambda value: ramp(**{"start": 1, "end": 0.5, name: value}), check=stays)


def test_other_schedules_are_refused_by_name():
    assert not unexplained("omega", PerVisit, check=lambda rate, _: 0 <= rate.omega <= 1)
    assert not unexplained(
        "rate", lambda v: value_at(lambda _: v, 0), check=lambda rate, _: 0 <= rate < math.inf
    )
    assert not unexplained("rate", lambda v: value_at(v, 0), [Linear, PerVisit], never)


@examples(40)
@given(
    st.lists(st.tuples(st.integers(2, 5), st.integers(-5, 5), st.integers(-10, 110)), min_size=1, max_size=3)
)
def test_features_are_their_formulas(axes):
    counts, low, percent = np.array(axes).T
    space, counts = Box(low.astype(float), low + 4.0, dtype=np.float64), tuple(counts.tolist())
    observation, x = low + 0.04 * (percent + 0.01), np.clip((percent + 0.01) / 100, 0, 1)

    group = np.minimum(x * counts, np.array(counts) - 1).astype(int)
    assert StateAggregation(counts).build(space).encode(observation) == np.ravel_multi_index(group, counts)
    waves = [math.cos(math.pi * np.dot(c, x)) for c in itertools.product(range(counts[0]), repeat=len(x))]
    np.testing.assert_allclose(Fourier(counts[0] - 1).build(space).encode(observation), waves, atol=1e-9)
    spacings = x * (np.array(counts) - 1) - list(itertools.product(*map(range, counts)))
    bumps = np.exp(-(spacings**2).sum(axis=1) / (2 * 0.7**2))
    np.testing.assert_allclose(RadialBasis(counts, 0.7).build(space).encode(observation), bumps)
    shifts = [[tiling * (2 * axis + 1) % 4 / 4 for axis in range(len(x))] for tiling in range(4)]
    cells = (x * counts + shifts).astype(int)
    tiles = np.ravel_multi_index((range(4), *cells.T), (4, *(count + 1 for count in counts)))
    assert TileCoding(4, counts).build(space).encode(observation).tolist() == tiles.tolist()


@pytest.mark.parametrize("kind", [TileCoding, StateAggregation, Fourier, RadialBasis])
def test_features_encode_or_are_refused_by_name(kind):
    def encodes(features, _):
        x = features.encode(np.array([0.25, 1.0]))
        return np.isfinite(x).all() and (x.dtype.kind == "f" or 0 <= x.min() <= x.max() < features.n)

    for name in kind.__dataclass_fields__:
        assert not unexplained(
            f"{name}|features, and the limit",
            lambda v, key=name: kind(**{key: v}).build(SQUARE),
            ODD_VALUES,
            encodes,
        )


@pytest.mark.parametrize("features", [TileCoding(4096), StateAggregation(), Fourier(), RadialBasis()])
def test_features_of_a_picture_are_refused_before_they_are_built(features):
    with pytest.raises(ValueError, match=r"about 10\^\d{5,} features"):
        features.build(Box(0, 255, (210, 160, 3), np.uint8))


def test_a_fourier_basis_of_order_0_has_one_feature_whatever_the_space():
    for space, observation in (Box(0, 1, (100,)), np.ones(100)), (Discrete(3), 1):
        assert Fourier(0).build(space).encode(observation).tolist() == [1]


@pytest.mark.parametrize("setting", ["eval_freq", "stop_at_regret"])
def test_the_grading_callback_takes_numbers_or_refuses_by_name(setting):
    def build(value):
        return rl_agents.GradeCallback(**{setting: value})

    assert not unexplained(setting, build, check=lambda _, value: value is None or 0 <= value < math.inf)
