"""The shipped settings reach their scores: on one seed here, and on 8 of 10 in the slow run."""

import numpy as np
import pytest
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

from rl_agents import REINFORCE, SARSA, ActorCritic, shipped_settings

SEEDS = [pytest.param(1, 1, id="quick"), pytest.param(10, 8, id="ten seeds", marks=pytest.mark.slow)]


def new_agent(cls, env_id, seed):
    settings = shipped_settings(cls, env_id)
    steps, env = settings.pop("n_timesteps"), make_vec_env(env_id, settings.pop("n_envs", 1))
    return cls(env=env, seed=seed, **settings), steps


@pytest.mark.parametrize(("n_seeds", "needed"), SEEDS)
@pytest.mark.parametrize(
    ("cls", "env_id", "goal"),
    [
        (SARSA, "MountainCar-v0", -120),
        (REINFORCE, "CartPole-v1", 475),
        (ActorCritic, "CartPole-v1", 475),
        (ActorCritic, "Pendulum-v1", -250),
    ],
)
def test_greedy_scores(cls, env_id, goal, n_seeds, needed):
    scores = []
    for seed in range(n_seeds):
        agent, steps = new_agent(cls, env_id, seed)
        scores.append(evaluate_policy(agent.learn(steps), make_vec_env(env_id, 50, seed=1000), 50)[0])
    print(cls.__name__, env_id, np.round(scores, 1))
    assert np.sum(np.array(scores) > goal) >= needed


def test_reinforce_finds_the_short_corridor_s_best_coin_from_afar():
    chances = []
    for seed in range(10):
        agent, steps = new_agent(REINFORCE, "RLCourse/ShortCorridor-v0", seed)
        agent.preferences[0] = np.log([0.05, 0.95])
        chances.append(agent.learn(steps).action_probabilities(0)[0])
    print(np.round(chances, 3))
    assert np.sum(abs(np.array(chances) - (2 - 2**0.5)) < 0.05) >= 8


def test_default_networks_learn_cart_pole_without_overflowing():
    agent = SARSA("MlpPolicy", "CartPole-v1", lam=0.8, seed=0).learn(60_000)
    assert evaluate_policy(agent, make_vec_env("CartPole-v1", 10, seed=0), 10)[0] > 100
