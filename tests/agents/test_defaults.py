"""The TD family's defaults suit any size of rewards, horizon and number of axes."""

import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import rl_agents
from rl_agents import SARSA, TD, DynaQ, EpisodeRecorder, QLearning
from rl_agents.planning import policy_evaluation, solve
from rl_envs import MDP, MDPEnv
from tests.agents.support import FOOTBALL, GRID, RIGHT, Scripted, one_state_env

pytestmark = pytest.mark.slow

JUMP = "RLCourse/JumpGrid-v0"
STORED = Path(__file__).parents[1] / "faults/stored"


def test_the_default_step_is_h_plus_1_over_h_plus_n():
    agent = QLearning("TabularPolicy", FOOTBALL, gamma=0.5)
    agent.update(3, RIGHT, 8, 1, False)
    agent.update(3, RIGHT, 0, 6, True)
    horizon = (1 + 2) / (1 + 0.5 + 1)  # one imagined termination, then the two steps
    assert agent.q_table[3, RIGHT] == pytest.approx(8 - 8 * (horizon + 1) / (horizon + 2))


@pytest.mark.parametrize("gamma", [0.9, 0.99, 0.999])
@pytest.mark.parametrize("settings", [{}, {"n_steps": 3}, {"lam": 0.5}])
def test_values_reach_any_horizon(gamma, settings):
    agent = SARSA("TabularPolicy", one_state_env(time_limit=100), gamma=gamma, **settings).learn(200_000)
    assert agent.q_table[0, 0] == pytest.approx(1 / (1 - gamma), rel=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_a_continuing_problem_is_learned_to_a_few_percent(seed):
    agent = QLearning("TabularPolicy", JUMP, seed=seed).learn(100_000)
    start = gym.make(JUMP).unwrapped.initial_state_distrib
    assert start @ agent.v_table == pytest.approx(start @ solve(JUMP, gamma=0.99).V, rel=0.03)


def test_short_episodes_are_averaged_even_at_gamma_1():
    walk = "RLCourse/RandomWalk-v0"
    exact = policy_evaluation(walk, np.zeros(7, int), gamma=1).V
    assert TD("TabularPolicy", walk, gamma=1, seed=0).learn(200_000).v_table == pytest.approx(exact, abs=0.02)


@pytest.mark.parametrize(
    "name", ["QLearning", "SARSA", "ExpectedSARSA", "DoubleQLearning", "DynaQ", "MonteCarlo"]
)
def test_the_size_of_the_rewards_changes_no_policy(name):
    mdp = gym.make(GRID).unwrapped.mdp

    def learned(scale):
        outcomes = mdp.offsets, mdp.probability, mdp.next_state, scale * mdp.reward, mdp.terminated
        env = MDPEnv(MDP(mdp.n_states, mdp.n_actions, *outcomes, initial=mdp.initial))
        return getattr(rl_agents, name)("TabularPolicy", env, seed=0).learn(20_000).q_table / scale

    # Powers of two, which round alike, so that even ties between actions fall the same way.
    assert np.array_equal(learned(2.0**-10), learned(1.0))
    assert np.array_equal(learned(2.0**10), learned(1.0))


@pytest.mark.parametrize(("n_axes", "per_tiling"), [(1, 9), (4, 9**4), (6, 5**6), (8, 3**8), (14, 2**14)])
def test_default_tiles_suit_the_number_of_axes(n_axes, per_tiling, tmp_path):
    agent = SARSA("LinearPolicy", Scripted(spaces.Box(0, 1, (n_axes,)), spaces.Discrete(2)))
    agent.save(tmp_path / "model")
    assert agent.weights.shape == SARSA.load(tmp_path / "model").weights.shape == (8 * per_tiling, 2)


def test_a_file_from_0_2_0_keeps_the_defaults_of_its_day(tmp_path):
    shutil.unpack_archive(STORED / "0.2.0/five-axes.tar.xz", tmp_path)
    tiled = TD.load(tmp_path / "five-axes.zip")
    assert tiled.weights.shape == (8 * 9**5,)
    assert tiled.state_values(np.full(5, 0.5, "f")) == pytest.approx(0.1 * 3), "one step of 0.1 towards 3"
    QLearning.load(STORED / "0.1.0/train/map.zip").save(tmp_path / "again")
    agent = QLearning.load(tmp_path / "again")
    agent.q_table[:], agent.visits[:] = 0, 31
    agent.update(0, 0, 8, 0, True)
    assert agent.q_table[0, 0] == pytest.approx(8 / 32**0.6)


def maze(wall):
    return gym.make(
        GRID,
        layout=f"........+\n.........\n.........\n{wall}\n.........\n...S.....",
        slip=0,
        step_reward=0,
        max_episode_steps=-1,
    )


@pytest.mark.parametrize("settings", [{}, {"learning_rate": 1.0, "epsilon": 0.1}])
def test_dyna_finds_the_way_round_a_wall_that_has_moved(settings):
    goals = []
    for seed in range(20):
        agent, recorder = (
            DynaQ("TabularPolicy", maze("########."), gamma=0.95, seed=seed, **settings),
            EpisodeRecorder(),
        )
        agent.learn(1000).set_env(maze(".########"))
        agent.learn(2000, recorder, reset_num_timesteps=False)
        goals.append(len(recorder.returns))
    assert np.mean(goals) > 15


def test_dyna_keeps_counting_where_moves_are_random():
    agent = DynaQ("TabularPolicy", "FrozenLake-v1", epsilon=1.0, planning_steps=0, seed=0).learn(200_000)
    exact = gym.make("FrozenLake-v1").unwrapped
    assert agent.learned_mdp().T[:2] == pytest.approx(MDP.from_env(exact).T[:2], abs=0.03)
