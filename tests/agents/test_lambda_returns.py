"""Dutch and clearing traces and the offline λ-return, against the forward view."""

import io

import gymnasium as gym
import numpy as np
import pytest

from rl_agents import (
    SARSA,
    TD,
    DynaQ,
    Fourier,
    OfflineLambdaReturn,
    OneHot,
    QLearning,
    StepRecorder,
    TileCoding,
    lambda_return,
)
from rl_agents.planning import policy_evaluation
from tests.agents.support import CHAIN, FOOTBALL, GRID, LEFT, RIGHT, STAY

ALPHA, GAMMA, LAM = 0.2, 0.9, 0.7
STATES, ACTIONS = [3, 4, 3, 3, 4, 4, 3, 4, 6], [RIGHT, LEFT, STAY, RIGHT, STAY, LEFT, RIGHT, RIGHT, RIGHT]
REWARDS = [1, -2, 0.5, 0, 3, 0, -1, 7]


def online_lambda_return(x, w):
    """Its definition: at each horizon, redo the episode's updates with the λ-returns that are cut off there."""
    start, next_values = w, []
    for h in range(1, len(REWARDS) + 1):
        next_values.append(x[h] @ w)
        w = start
        for t, G in enumerate(lambda_return(REWARDS[:h], next_values, GAMMA, LAM, h == len(REWARDS))):
            w = w + ALPHA * (G - x[t] @ w) * x[t]
        yield w


@pytest.mark.parametrize("features", [OneHot(), TileCoding(3, 2), Fourier(2)])
@pytest.mark.parametrize("cls", [TD, SARSA])
def test_dutch_traces_are_the_online_lambda_return_at_every_step(cls, features):
    settings = {"lam": LAM, "traces": "dutch", "policy_kwargs": {"features": features}}
    agent = cls("LinearPolicy", FOOTBALL, ALPHA, GAMMA, **settings)

    def values_with(w):
        agent.weights[...] = w.reshape(agent.weights.shape)
        if cls is TD:
            return agent.state_values(np.array(STATES))
        return agent.action_values(np.array(STATES))[range(len(STATES)), ACTIONS]

    x = np.transpose([*map(values_with, np.eye(agent.weights.size))])
    values_with(start := np.random.default_rng(0).normal(size=agent.weights.size))
    for t, w in enumerate(online_lambda_return(x, start)):
        agent.update(STATES[t], ACTIONS[t], REWARDS[t], STATES[t + 1], t == 7, next_action=ACTIONS[t + 1])
        assert agent.weights.ravel() == pytest.approx(w, abs=1e-12)


def test_a_dutch_trace_lies_between_replacing_and_accumulating():
    agent = TD("TabularPolicy", FOOTBALL, 0.25, 1, lam=0.5, traces="dutch")
    assert [agent.update(3, STAY, 4, 3, False), agent.update(3, STAY, 4, 3, False)] == [4, 4]
    assert agent.eligibility[3] == (1 - 0.25) * 0.5 + 1


def test_q_learning_cuts_dutch_traces_too():
    agent = QLearning("TabularPolicy", FOOTBALL, 1, 1, lam=1, traces="dutch")
    agent.q_table[4, LEFT] = 1
    agent.update(3, RIGHT, 0, 4, False)
    agent.update(4, RIGHT, 7, 6, True)
    assert agent.q_table[3:5, RIGHT].tolist() == [1, 7]


@pytest.mark.parametrize(("traces", "left"), [("replacing", 0.25), ("clearing", 0)])
def test_clearing_wipes_the_traces_of_a_state_s_other_actions(traces, left):
    agent = SARSA("TabularPolicy", FOOTBALL, 1, 1, lam=0.5, traces=traces)
    for t in range(3):
        agent.update(STATES[t], ACTIONS[t], 0, STATES[t + 1], False, next_action=ACTIONS[t + 1])
    assert agent.eligibility[[3, 4, 3], [RIGHT, LEFT, STAY]].tolist() == [left, 0.5, 1]


@pytest.mark.parametrize("terminated", [True, False])
def test_the_offline_lambda_return_waits_for_the_end(terminated):
    agent = OfflineLambdaReturn("TabularPolicy", FOOTBALL, 0.5, 0.5, lam=0.25)
    agent.v_table[3:] = 0, 8, 0, 4
    assert agent.update(3, RIGHT, 1, 4, False) == 0
    assert agent.v_table[3] == 0
    agent.update(4, RIGHT, 2, 6, terminated, not terminated)
    last = 2 if terminated else 2 + 0.5 * 4
    first = 0.75 * (1 + 0.5 * 8) + 0.25 * (1 + 0.5 * last)
    assert agent.v_table[3:5].tolist() == [0.5 * first, 8 + 0.5 * (last - 8)]


@pytest.mark.usefixtures("plain_loops")
def test_a_recorder_sees_the_offline_updates():
    agent, recorder = OfflineLambdaReturn("TabularPolicy", CHAIN, 1, 1, lam=0.5), StepRecorder()
    agent.learn(10, recorder)
    seen = [(step.observation, step.next_observation, step.target) for step in recorder.steps]
    assert seen == [(s, s + 1, 0.5 ** (9 - s)) for s in range(10)]


@pytest.mark.slow
@pytest.mark.parametrize(("cls", "settings"), [(TD, {"traces": "dutch"}), (OfflineLambdaReturn, {})])
def test_they_reach_the_exact_values(cls, settings):
    exact = policy_evaluation(GRID, np.full((12, 4), 0.25), gamma=0.9).V
    agent = cls("TabularPolicy", GRID, gamma=0.9, lam=0.6, seed=0, **settings).learn(2_000_000)
    assert agent.v_table == pytest.approx(exact, abs=0.04)


@pytest.mark.parametrize("traces", ["dutch", "clearing"])
def test_they_resume_in_the_middle_of_an_episode(traces):
    def learn(agent, steps):
        agent.compiled = False
        return agent.learn(steps, reset_num_timesteps=False)

    agent = learn(SARSA("TabularPolicy", GRID, 0.3, epsilon=1, lam=0.9, traces=traces, seed=0), 205)
    assert np.count_nonzero(agent.eligibility) > 1
    agent.save(file := io.BytesIO())
    resumed = SARSA.load(file, gym.make(GRID), force_reset=False)
    assert np.array_equal(learn(resumed, 100).q_table, learn(agent, 100).q_table)


@pytest.mark.parametrize(
    ("cls", "policy", "message"),
    [
        (SARSA, "MlpPolicy", "linear in the weights"),
        (DynaQ, "TabularPolicy", "takes no"),
        (OfflineLambdaReturn, "TabularPolicy", "takes no traces"),
    ],
)
def test_dutch_traces_are_refused_where_they_are_not_defined(cls, policy, message):
    with pytest.raises(ValueError, match=message):
        cls(policy, FOOTBALL, lam=0.5, traces="dutch")
