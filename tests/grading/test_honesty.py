"""A grade is proven, or it says what it cannot prove."""

import itertools
from fractions import Fraction

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from stable_baselines3 import A2C
from stable_baselines3.common.callbacks import BaseCallback

from rl_agents import REINFORCE, TD, GradeCallback, QLearning, grade
from rl_agents.grading import Grader
from rl_agents.planning import ConvergenceError, solve
from rl_envs import MDP
from tests.planning.test_exactness import KINDS, rescaled
from tests.planning.test_random_mdps import exact_evaluation, exact_optimum, random_mdp

CORRIDOR, CLIFF = "RLCourse/ShortCorridor-v0", "RLCourse/Cliff-v0"
BEST_IN_CORRIDOR = -(6 + 4 * 2**0.5)


def test_a_policy_that_takes_for_ever_has_a_huge_regret():
    # Twenty-four states of a walk that leans left 37 to 1, in one row, have a closed form.
    env = gym.make("RLCourse/GridWorld-v0", layout=["S" + "." * 23 + "+"], slip=0, step_reward=-1)
    steps = sum(40 * (37 ** (k + 1) - 1) // 36 for k in range(24))
    result = grade(0.025 + 0.9 * np.eye(4)[[3] * 25], env, 1)
    assert result.regret == pytest.approx(steps - 24, rel=1e-9)
    assert result.error_bound < 1e-9 * steps
    assert 1e19 < grade(np.eye(4)[[3] * 48] * 0.9 + 0.025, CLIFF, gamma=1).regret < 1e20


def test_states_that_are_never_reached_do_not_blur_the_grade():
    env = gym.make("RLCourse/GridWorld-v0", layout=["." * 250 + "S..+"], slip=0)
    policy = np.vstack([0.025 + 0.9 * np.eye(4)[[3] * 250], np.tile([0.5, 0.5, 0, 0], (4, 1))])
    result = grade(policy, env, 1)
    assert result.regret == pytest.approx(3 * 0.04)
    with pytest.raises(ConvergenceError, match="too long"):
        _ = result.evaluation


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("gamma", [0.5, 0.999])
def test_regrets_are_within_their_bounds(kind, gamma):
    for seed in range(12):
        rng = np.random.default_rng(seed)
        mdp = rescaled(random_mdp(seed), rng, kind)
        policy = (rng.random(mdp.legal.shape) * mdp.legal).argmax(axis=1)
        result = grade(policy, mdp, gamma)
        gaps = np.subtract(exact_optimum(mdp, gamma, policy)[0], exact_evaluation(mdp, gamma, policy))
        weights = [Fraction(weight) for weight in mdp.initial]
        regret = np.dot(weights, gaps) / sum(weights)
        assert abs(Fraction(result.regret) - regret) <= result.error_bound < np.inf
        assert not result.doubt or regret <= result.regret > 0


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_neither_scale_nor_a_penalty_hides_a_regret(scale):
    mdp = MDP.from_env(gym.make("RLCourse/GridWorld-v0", size=30))
    policy = solve(mdp, 0.99).policy
    policy[mdp.start_states] = 2
    reward = mdp.reward.copy()
    reward[: mdp.offsets[1]] = -1e9  # for bumping into the edge
    scaled = MDP(
        900,
        4,
        mdp.offsets,
        mdp.probability,
        mdp.next_state,
        scale * reward,
        mdp.terminated,
        initial=mdp.initial,
    )
    policy[0] = 1
    assert grade(policy, scaled, 0.99).regret / scale == pytest.approx(
        grade(policy, mdp, 0.99).regret, rel=1e-3
    )


@pytest.mark.parametrize("policy", [np.zeros(2500, int), np.full((2500, 4), 0.25)])
def test_a_goal_too_far_to_count_is_admitted(policy):
    lake = gym.make("FrozenLake-v1", desc=generate_random_map(50, 0.9, seed=1))
    result = grade(policy, lake, 0.9)
    assert "cannot tell policies apart" in result.doubt
    assert 0 < result.regret < 1e-5
    assert "at most" in repr(result)
    assert grade(policy, lake, 0.999).doubt is None


def test_the_same_when_every_step_costs():
    env = gym.make("RLCourse/GridWorld-v0", layout=["S" + "." * 100 + "+"], slip=0)
    assert "cannot tell policies apart" in grade([3] * 102, env, 0.5).doubt


@pytest.mark.parametrize(
    ("env", "gamma"),
    [
        ("RLCourse/MaximizationBias-v0", 1),
        ("RLCourse/RandomWalk-v0", 1),
        ("RLCourse/Football-v0", 0),
        ("RLCourse/Football-v0", 1),
        ("RLCourse/JumpGrid-v0", 1 - 1e-7),
        (MDP.from_arrays(np.ones((1, 2, 1)), [[0, 0]]), 1),
        (MDP.from_arrays(np.ones((1, 2, 1)), [[3, 3]]), 0.9),
    ],
)
def test_an_optimal_policy_has_no_regret_though_actions_tie(env, gamma):
    result = grade(solve(env, gamma), env, gamma)
    assert (result.regret, result.doubt) == (0, None)


def test_an_illegal_shortcut_is_not_called_optimal():
    mdp = MDP(1, 2, [0, 1, 2], [1, 1], [0, 0], [9, 1], [True, True], legal=[[False, True]])
    result = grade([0], mdp, 0.9)
    assert (result.regret, result.wrong_states.tolist()) == (-8, [0])


def test_values_are_not_taken_for_actions():
    with pytest.raises(ValueError, match=r"astype\(int\)"):
        grade(np.zeros(48), CLIFF, 0.9)


def test_a_table_is_graded_like_its_environment():
    lake = gym.make("FrozenLake-v1")
    assert grade(solve(lake, 0.9), lake.unwrapped.P, 0.9).regret == 0


def test_the_short_corridor_s_optimum_is_a_random_policy():
    p = 2 - 2**0.5
    best = grade([[p, 1 - p]], CORRIDOR, 1)
    assert abs(best.optimal_value - BEST_IN_CORRIDOR) <= best.error_bound < 2e-6
    assert (best.regret, best.doubt, best.states_look_alike) == (0, None, True)
    assert grade(solve(CORRIDOR, 1), CORRIDOR, 1).optimal_value == pytest.approx(-3)


@pytest.mark.parametrize(
    "make",
    [lambda: REINFORCE("TabularPolicy", CORRIDOR, gamma=1), lambda: A2C("MlpPolicy", CORRIDOR, gamma=1)],
)
def test_a_learned_distribution_is_graded_where_states_look_alike(make):
    model = make()
    assert grade(model, CORRIDOR).regret == pytest.approx(12 + BEST_IN_CORRIDOR, abs=0.1)
    assert grade(model, CORRIDOR, deterministic=True).regret == np.inf


def test_exploration_is_not_a_learned_distribution():
    assert grade(QLearning("TabularPolicy", CORRIDOR, gamma=1), CORRIDOR).regret == np.inf


def test_no_policy_beats_the_look_alike_optimum_and_one_comes_close():
    chances = np.linspace(0, 1, 201)
    for seed in range(6):
        rng = np.random.default_rng(seed)
        T, R = rng.dirichlet(np.full(4, 0.2), (4, 2)), rng.normal(size=(4, 2))
        result = grade([0, 0], MDP.from_arrays(T, R, initial=0, observation=[0, 0, 1, 1]), 0.9, tol=1e-3)
        p = np.array(list(itertools.product(chances, chances))).repeat(2, axis=1)
        pi = np.stack([p, 1 - p], axis=2)
        moves, rewards = np.einsum("nsa,sat->nst", pi, T), (pi * R).sum(axis=2, keepdims=True)
        found = np.linalg.solve(np.eye(4) - 0.9 * moves, rewards)[:, 0].max()
        assert -1e-12 <= result.optimal_value + result.error_bound - found <= 2 * result.error_bound + 1e-3


def test_a_wrapper_that_merges_states_lowers_the_optimum():
    env = gym.make("RLCourse/CornerGrid-v0")
    blind = gym.wrappers.TransformObservation(env, lambda s: 0, gym.spaces.Discrete(1))
    result = grade(REINFORCE("TabularPolicy", blind, gamma=0.9), blind)
    assert result.states_look_alike
    assert result.optimal_value + result.error_bound < solve(env, 0.9).start_value - 1


class Changes(BaseCallback):
    def __init__(self, change):
        super().__init__()
        self.change = change

    def _on_step(self):
        if self.n_calls == 15:
            self.change(self.model)
        return True


def test_the_callback_follows_a_new_table_and_a_new_gamma():
    lake, callback = gym.make("FrozenLake-v1", is_slippery=False), GradeCallback(eval_freq=10)

    def change(model):
        lake.unwrapped.P = gym.make("FrozenLake-v1").unwrapped.P

    agent = QLearning("TabularPolicy", lake, gamma=0.99, seed=0).learn(20, [Changes(change), callback])
    assert callback.last.optimal_value == pytest.approx(0.542026, abs=1e-6)
    assert callback.regrets[-1] == grade(agent, lake).regret
    A2C("MlpPolicy", lake, gamma=0.99).learn(
        20, [Changes(lambda model: setattr(model, "gamma", 1)), callback]
    )
    assert callback.last.optimal_value == pytest.approx(14 / 17, abs=1e-6)


@pytest.mark.parametrize("form", [lambda lake: lake, lambda lake: lake.unwrapped.P])
def test_a_grader_notices_one_edited_outcome(form):
    lake = gym.make("FrozenLake-v1", is_slippery=False)
    grader = Grader(form(lake), 0.5)
    lake.unwrapped.P[0][0][0] = (1.0, 15, 7.0, True)
    assert grader.grade([0] * 16).solution.V[0] == pytest.approx(7)


def test_training_survives_a_policy_that_cannot_be_graded():
    env = gym.make("RLCourse/GridWorld-v0", layout=["S" + "." * 250 + "+"], slip=0)
    agent = TD("TabularPolicy", env, gamma=1, target_policy=0.025 + 0.9 * np.eye(4)[[3] * 252])
    callback = GradeCallback(eval_freq=10, stop_at_regret=0)
    with pytest.warns(UserWarning, match="cannot be proven"):
        agent.learn(20, callback)
    assert (callback.timesteps, callback.last) == ([10, 20], None)
    assert np.isnan(callback.regrets).all()


def test_the_default_tolerance_is_what_floats_can_prove():
    mdp = MDP.from_arrays(np.ones((1, 2, 1)), [[1 / 3, 2 / 3]])
    gamma = 1 - 2.0**-40
    assert (grade([0], mdp, gamma).regret, grade([1], mdp, gamma).regret) == (pytest.approx(2**40 / 3), 0)
    with pytest.raises(ConvergenceError, match="Raise tol"):
        grade([0], mdp, gamma, tol=1e-6)
