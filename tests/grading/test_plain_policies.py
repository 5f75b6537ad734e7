"""Q tables, dicts and functions as policies."""

import random
from collections import defaultdict

import gymnasium as gym
import numpy as np
import pytest

from rl_agents import grade
from rl_agents.planning import solve
from rl_envs import MDP

FOOTBALL = "RLCourse/Football-v0"
# Right, right, right and then up: the field goal is worth 0.9 * 3, where the touchdown is worth 0.9 * 7.
ACTIONS = {1: 0, 2: 0, 3: 0, 4: 2}
DRAW = random.Random(0).random
Q = np.zeros((7, 4)) - 1
Q[list(ACTIONS), list(ACTIONS.values())] = 5


@pytest.mark.parametrize(
    "policy",
    [
        Q,
        Q.astype(int).tolist(),
        ACTIONS,
        {s: "up" if s == 4 else "right" for s in ACTIONS},
        dict(enumerate(Q)),
        {s: dict(enumerate(row)) for s, row in enumerate(Q)},
        {s: {a: 1.0} for s, a in ACTIONS.items()},
        {(s, a): Q[s, a] for s, a in np.ndindex(Q.shape)},
        defaultdict(float, dict.fromkeys(ACTIONS.items(), 2.0)),
        defaultdict(lambda: np.zeros(4), {4: Q[4]}),
        defaultdict(int, {4: 2}),
        ACTIONS.__getitem__,
        lambda s: Q[s],
        lambda s: np.eye(4)[ACTIONS[s]],
    ],
)
def test_every_form_gets_the_same_grade(policy):
    size = len(policy) if isinstance(policy, dict) else None
    result = grade(policy, FOOTBALL, 0.9)
    assert result.regret == pytest.approx(3.6)
    assert result.wrong_states.tolist() == [4]
    assert size is None or len(policy) == size


@pytest.mark.parametrize("env", [FOOTBALL, "FrozenLake-v1", "RLCourse/Gambler-v0"])
def test_the_optimal_q_has_no_regret_and_no_error(env):
    result = grade(solve(env, 0.9).Q, env, 0.9)
    assert result.regret == 0
    assert result.value_error < 1e-5


def test_a_function_is_given_what_the_environment_shows():
    one_hot = gym.wrappers.FlattenObservation(gym.make(FOOTBALL))
    assert grade(lambda x: ACTIONS[x.argmax()], one_hot, 0.9).regret == pytest.approx(3.6)
    with pytest.raises(ValueError, match="Pass a function"):
        grade(ACTIONS, one_hot, 0.9)
    for policy in (lambda observation: [0.5, 0.5], {0: [0.5, 0.5]}):
        corridor = grade(policy, "RLCourse/ShortCorridor-v0", 1)
        assert (corridor.value, corridor.optimal_value) == pytest.approx((-12, -11.657), abs=1e-3)


def test_as_many_observations_as_states_are_not_taken_for_them():
    """State 1 looks like state 0, so an agent never fills row 1. The second action is right everywhere."""
    alike = MDP.from_arrays(np.full((3, 2, 3), 1 / 3), [[0, 1]] * 3, observation=[0, 0, 2])
    learned = np.array([[0, 2.0], [0, 0], [0, 2]])
    with pytest.raises(ValueError, match="or for each observation"):
        grade(learned, alike, 0.5)
    for policy in learned.__getitem__, {0: 1, 2: 1}, [1, 1, 1], solve(alike, 0.5):
        assert grade(policy, alike, 0.5).regret == 0


def test_probabilities_are_made_greedy_on_request():
    leaning = 0.1 + 0.6 * np.eye(4)[[0] * 7]
    assert grade(leaning, FOOTBALL, 0.9).regret > 0.5
    assert grade(leaning, FOOTBALL, 0.9, deterministic=True).regret == 0
    with pytest.raises(ValueError, match="policy comes first"):
        grade(FOOTBALL, leaning)


def test_blackjack_is_asked_in_tuples():
    hands = [
        (points, dealer, ace) for points in range(20) for dealer in range(1, 11) for ace in (False, True)
    ]
    Q = defaultdict(float, {(hand, 1): 2.0 for hand in hands})
    for sticks_on_20 in (lambda hand: int(hand[0] < 20), defaultdict(int, dict.fromkeys(hands, 1)), Q):
        assert grade(sticks_on_20, "Blackjack-v1", 1).value == pytest.approx(-0.350111, abs=1e-6)


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (np.full((7, 4), 0.24), "could be probabilities or Q"),
        (np.full((7, 4), 0.1), "could be probabilities or Q"),
        (np.eye(7, 4), "could be probabilities or Q"),
        (np.where(Q > 0, np.nan, Q), "NaN in state 1"),
        (Q.T, r"got shape \(4, 7\)"),
        ({1: 0, 2: 0, 3: 0}, "no entry for state 4"),
        (dict.fromkeys(ACTIONS.items(), 2.0), "no entry for action 1"),
        (dict.fromkeys(ACTIONS, 1.0), "could be state values"),
        (ACTIONS | {9: 0}, "no state 9"),
        (ACTIONS | {(1, 0): 3.0}, "all be states"),
        (ACTIONS | {4: Q[4]}, "an action in some states"),
        (lambda s: int(DRAW() < 0.02), "different answers"),
        (lambda s: None, "got None"),
    ],
)
def test_what_is_ambiguous_is_refused(policy, message):
    with pytest.raises(ValueError, match=message):
        grade(policy, FOOTBALL, 0.9)
