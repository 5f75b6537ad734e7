"""Dyna's deterministic model, Dyna-Q+ and prioritized sweeping."""

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose
from stable_baselines3.common.env_util import make_vec_env

from rl_agents import DynaQ, DynaQPlus, EpisodeRecorder, PrioritizedSweeping, StepRecorder
from rl_agents.online.inputs import UNDECIDED, Choice
from rl_agents.online.priority_queue import is_empty, pop, push
from rl_agents.planning import solve
from tests.agents.support import FOOTBALL, FOOTBALL_Q, GRID, LEFT, RIGHT, STAY, UP, one_state_env


@pytest.mark.parametrize("cls", [DynaQ, DynaQPlus, PrioritizedSweeping])
@pytest.mark.parametrize(
    ("is_deterministic", "outcomes"), [(True, [(1, 6, 2)]), (False, [(2 / 3, 6, 5), (1 / 3, 5, 0)])]
)
def test_a_deterministic_model_keeps_only_the_latest_outcome(cls, is_deterministic, outcomes):
    agent = cls("TabularPolicy", FOOTBALL, deterministic_model=is_deterministic)
    for reward, state in (8, 6), (0, 5), (2, 6):
        agent.update(4, RIGHT, reward, state, True)
    model = agent.learned_mdp()
    assert_allclose([outcome[:3] for outcome in model.outcomes(4, RIGHT)], outcomes)
    assert model.legal[4].tolist() == [True, False, False, False]


@pytest.mark.parametrize(
    ("tries", "run", "chance"), [(20_000, 1, 1 / 20_001), (200, 2, 2 / 202), (200, 3, 1)]
)
def test_a_rare_outcome_is_no_change_until_it_keeps_coming(tries, run, chance):
    agent = DynaQ("TabularPolicy", FOOTBALL)
    for state in [6] * tries + [5] * run:
        agent.memory.record(4, RIGHT, 0.0, Choice(state, np.zeros(0, bool), UNDECIDED), True)
    assert agent.learned_mdp().T[4, RIGHT, 5] == pytest.approx(chance)


def test_the_bonus_grows_with_the_root_of_the_time_since_a_real_try():
    agent = DynaQPlus("TabularPolicy", FOOTBALL, 1.0, gamma=0, kappa=0.5, planning_steps=200, seed=0)
    agent.update(4, UP, 3, 5, True)
    for _ in range(4):
        agent.update(1, LEFT, -2, 0, True)
    assert agent.q_table[4, UP] == pytest.approx(3 + 0.5 * 4**0.5)
    assert agent.q_table[1, LEFT] == pytest.approx(-2)
    assert_allclose(agent.q_table[4, [RIGHT, LEFT, STAY]], 0.5 * 5**0.5)  # never tried
    assert not agent.q_table[[2, 3]].any()  # never seen


def test_an_untried_action_is_imagined_to_stay_and_pay_nothing():
    agent = DynaQPlus("TabularPolicy", FOOTBALL, 1.0, gamma=0.9, kappa=0, planning_steps=100, seed=0)
    agent.update(4, RIGHT, 7, 6, True)
    assert_allclose(agent.q_table[4], [7, 6.3, 6.3, 6.3])


@pytest.mark.parametrize("cls", [DynaQPlus, PrioritizedSweeping])
@pytest.mark.usefixtures("plain_loops")
def test_planning_leaves_illegal_actions_alone(cls):
    env = make_vec_env("RLCourse/Gambler-v0", 2, env_kwargs={"goal": 8})
    agent = cls("TabularPolicy", env, seed=0).learn(200)
    assert agent.visits.any()
    assert not agent.visits[~env.envs[0].unwrapped.mdp.legal].any()


def test_sweeping_works_backwards_as_far_as_its_steps_allow():
    agent = PrioritizedSweeping("TabularPolicy", FOOTBALL, gamma=0.9, planning_steps=2)
    for state in 1, 2, 3:
        agent.update(state, RIGHT, 0, state + 1, False)
    assert not agent.visits.any()  # nothing was wrong
    assert agent.update(4, RIGHT, 7, 6, True) == 7
    assert_allclose(agent.q_table[1:5, RIGHT], [0, 0, 6.3, 7])
    agent.update(1, LEFT, -5.5, 0, True)  # less urgent than 5.67, and more than 5.103
    assert_allclose(agent.q_table[1:3, [RIGHT, LEFT]], [[0, -5.5], [5.67, 0]])


def test_sweeping_goes_on_to_earlier_states_when_a_best_value_falls():
    agent = PrioritizedSweeping("TabularPolicy", FOOTBALL, gamma=0.5, deterministic_model=True)
    agent.update(3, RIGHT, 0, 4, False)
    values = []
    for action, reward, state in (RIGHT, 8, 6), (UP, 2, 5), (RIGHT, -4, 6):
        agent.update(4, action, reward, state, True)
        values.append(agent.q_table[3, RIGHT])
    assert values == [4, 4, 1]


def test_sweeping_takes_a_step_towards_the_expected_target_unless_it_is_within_theta():
    agent = PrioritizedSweeping("TabularPolicy", FOOTBALL, 0.5, theta=1.5)
    assert agent.update(4, RIGHT, 8, 6, True) == 8
    assert agent.update(4, RIGHT, -6, 5, True) == (8 - 6) / 2 - 4
    assert agent.update(4, RIGHT, 8, 6, True) == pytest.approx(10 / 3 - 2.5)
    assert agent.q_table[4, RIGHT] == 2.5


@pytest.mark.slow
def test_sweeping_reaches_the_optimal_values_of_its_model():
    agent = PrioritizedSweeping("TabularPolicy", FOOTBALL, gamma=0.9, epsilon=1, seed=0).learn(500)
    assert_allclose(agent.q_table[1:5], FOOTBALL_Q)
    agent = PrioritizedSweeping("TabularPolicy", GRID, gamma=0.5, epsilon=1, seed=0).learn(600)
    agent.planning_steps = 10**6
    agent.learn(1, reset_num_timesteps=False)
    best = solve(agent.learned_mdp(), gamma=0.5)
    tried = agent.visits > 0
    assert tried.sum() > 20
    assert_allclose(agent.q_table[tried], best.Q[tried], atol=1e-8)
    agent = PrioritizedSweeping("TabularPolicy", one_state_env(), gamma=0.9).learn(30)
    assert agent.v_table[0] == pytest.approx(10)  # a time limit is no end


@pytest.mark.usefixtures("plain_loops")
def test_a_recorder_shows_real_and_planned_steps_of_sweeping():
    agent, recorder = PrioritizedSweeping("TabularPolicy", "RLCourse/Chain-v0", gamma=0.5), StepRecorder()
    agent.planning_steps = 2
    agent.learn(11, recorder)
    shown = [(step.observation, step.next_observation, step.target, step.note) for step in recorder.steps[9:]]
    planned = [(state, state + 1, 0.5 ** (9 - state), "planned") for state in (8, 7, 6)]
    assert shown == [(9, 10, 1, ""), *planned, (0, 1, 0, "")]


def test_a_recorded_real_step_of_sweeping_has_its_own_reward():
    agent = PrioritizedSweeping("TabularPolicy", GRID, epsilon=1, seed=0)
    agent.learn(300, recorder := StepRecorder(limit=None))
    ends = [step for step in recorder.steps if step.terminated and step.note != "planned"]
    assert {(step.next_observation, round(step.reward, 2)) for step in ends} == {(3, 0.96), (7, -1.04)}


def test_a_recorded_mean_over_outcomes_shows_no_single_one():
    agent = PrioritizedSweeping("TabularPolicy", GRID, gamma=0.001, epsilon=1, seed=0)
    agent.learn(300, recorder := StepRecorder(limit=None))
    planned = [step for step in recorder.steps if step.note.startswith("planned")]
    assert all(step.reward == pytest.approx(step.target, abs=0.002) for step in planned)  # γ is tiny
    assert all((step.next_observation is None) == ("outcomes" in step.note) for step in planned)
    assert "several" in recorder._repr_html_()


@pytest.mark.slow
def test_the_default_bonus_leaves_time_for_the_goal():
    agent = DynaQPlus("TabularPolicy", "RLCourse/DynaMaze-v0", seed=0)
    agent.learn(100_000, episodes := EpisodeRecorder())
    assert episodes.lengths[-200:].mean() < 1.5 * 14


@pytest.mark.parametrize("n", [1, 2, 7, 12])
def test_the_queue_gives_the_most_urgent_first(n):
    queue, priorities = np.zeros(2 * n), np.random.default_rng(0).random((3, n))
    for item, priority in zip([*range(n)] * 3, priorities.flat, strict=True):
        push(queue, item, priority)
    assert [pop(queue) for _ in range(n)] == np.argsort(-priorities.max(axis=0)).tolist()
    assert is_empty(queue)


@pytest.mark.parametrize(
    ("cls", "name", "value"),
    [
        (DynaQ, "deterministic_model", "no"),
        (DynaQPlus, "kappa", -1),
        (PrioritizedSweeping, "theta", np.nan),
        (PrioritizedSweeping, "planning_steps", 0),
    ],
)
def test_bad_settings_are_named(cls, name, value):
    with pytest.raises(ValueError, match=name):
        cls("TabularPolicy", gym.make(FOOTBALL), **{name: value})
