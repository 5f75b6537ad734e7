"""What docs/defaults.md says of defaults and shipped settings."""

import itertools
import json

import numpy as np
import pytest
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

from benchmarks import regrets
from rl_agents import DQN, PPO, REINFORCE, SARSA, ActorCritic, compare, grade, shipped_settings, train
from rl_agents.shipped import ATARI, SHIPPED
from rl_envs import as_mdp


def new_agent(cls, env_id, seed):
    settings = shipped_settings(cls, env_id)
    steps, env = settings.pop("n_timesteps"), make_vec_env(env_id, settings.pop("n_envs", 1))
    return cls(env=env, seed=seed, **settings), steps


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cls", "env_id", "goal"),
    [
        (SARSA, "MountainCar-v0", -120),
        (REINFORCE, "CartPole-v1", 475),
        (ActorCritic, "CartPole-v1", 475),
        (ActorCritic, "Pendulum-v1", -250),
        (PPO, "Pendulum-v1", -250),
        (PPO, "MountainCarContinuous-v0", 90),
    ],
)
def test_greedy_scores(cls, env_id, goal):
    scores = []
    for seed in range(10):
        agent, steps = new_agent(cls, env_id, seed)
        scores.append(evaluate_policy(agent.learn(steps), make_vec_env(env_id, 50, seed=1000), 50)[0])
    print(cls.__name__, env_id, np.round(scores, 1))
    assert np.sum(np.array(scores) > goal) >= 8


def test_reinforce_finds_the_short_corridor_s_best_coin_from_afar():
    chances = []
    for seed in range(10):
        agent, steps = new_agent(REINFORCE, "RLCourse/ShortCorridor-v0", seed)
        agent.preferences[0] = np.log([0.05, 0.95])
        chances.append(agent.learn(steps).action_probabilities(0)[0])
    print(np.round(chances, 3))
    assert np.sum(abs(np.array(chances) - (2 - 2**0.5)) < 0.05) >= 8


@pytest.mark.slow
def test_default_networks_learn_cart_pole_without_overflowing():
    agent = SARSA("MlpPolicy", "CartPole-v1", lam=0.8, seed=0).learn(60_000)
    assert evaluate_policy(agent, make_vec_env("CartPole-v1", 10, seed=0), 10)[0] > 100


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "env"),
    [
        ("MonteCarlo", "Taxi"),
        ("SARSA", "Cliff"),
        ("QLearning", "Gambler"),
        ("REINFORCE", "Cliff"),
        ("ActorCritic", "JumpGrid"),
        ("DQN", "WindyGrid"),
        ("PPO", "Cliff"),
        ("PPO", "Taxi"),
    ],
)
def test_shipped_settings_come_near_the_optimum(agent, env):
    # On Cliff, never reaching the goal would pass for a tenth of the uniform policy's regret.
    limit = min(4, regrets.uniform_regret(env) / 8)
    assert regrets.regrets(agent, env, seeds=range(2)).max() < limit


@pytest.mark.slow
@pytest.mark.parametrize("env", regrets.ENVS)
@pytest.mark.parametrize("agent", regrets.AGENTS)
def test_no_seed_ends_worse_than_the_uniform_policy_unless_it_must(agent, env):
    must = env == "ShortCorridor" and agent not in ("REINFORCE", "ActorCritic")
    assert regrets.beats_uniform(agent, env, regrets.regrets(agent, env)) != must


@pytest.mark.parametrize("action", ["right", "left"])
def test_no_greedy_policy_leaves_the_short_corridor(action):
    assert grade([action], "RLCourse/ShortCorridor-v0", gamma=0.99).value == pytest.approx(-1 / (1 - 0.99))


def test_the_uniform_policy_takes_legal_actions_alone():
    # Half of the time it goes left, to a mean reward of -0.1 one step later.
    assert regrets.uniform_regret("MaximizationBias") == pytest.approx(0.5 * 0.99 * 0.1, abs=1e-6)


@pytest.mark.parametrize(
    ("agent", "env"),
    [
        ("QLearning", "Taxi"),
        *(
            pytest.param(agent, env, marks=pytest.mark.slow, id=f"slow-{agent}-{env}")
            for agent in regrets.TABULAR
            for env in regrets.ENVS
        ),
    ],
)
def test_the_defaults_learn_the_same_from_rewards_that_round_alike(agent, env):
    small, usual, large = (regrets.regrets_of_defaults(agent, env, 2.0**k, range(2)) for k in (-10, 0, 10))
    assert small.tolist() == usual.tolist() == large.tolist()


@pytest.mark.parametrize("env_id", [env_id for agent, env_id in SHIPPED if agent == "MonteCarlo"])
def test_monte_carlos_settings_still_let_it_evaluate_a_policy(env_id):
    mdp = as_mdp(env_id)
    agent = train("MonteCarlo", env_id, 10, target_policy=mdp.legal.argmax(axis=1), progress=False)
    assert agent.evaluates_policy


def test_the_manual_marks_the_cells_that_have_shipped_settings():
    cells = regrets.read_cells(regrets.PAGE.read_text("utf-8"), "regrets")
    marked = {(agent, regrets.ENVS[env]) for (env, agent), text in cells.items() if "†" in text}
    assert marked == SHIPPED.keys() & itertools.product(regrets.TABLES["regrets"][0], regrets.ENVS.values())


@pytest.mark.slow
def test_the_differential_actor_critic_finds_the_best_loop():
    for seed in range(6):
        agent = train("DifferentialActorCritic", "JumpGrid", seed=seed, progress=False)
        assert grade(agent, "RLCourse/JumpGrid-v0").value == pytest.approx(10 / 5)


def test_an_experiment_from_before_ppo_had_settings_keeps_its_meaning(tmp_path):
    experiment = {"agents": "PPO", "env": "Cliff", "steps": 2, "n_steps": 2, "seeds": 1, "n_jobs": 1}
    compare(shipped=False, out=tmp_path, **experiment)
    line = json.loads((journal := tmp_path / "journal.jsonl").read_text())
    line[4] = {"rlcourse": "0.4.0"}
    journal.write_text(json.dumps(line))
    with pytest.warns(UserWarning, match="results that other versions stored"):
        assert compare(out=tmp_path, **experiment).reused == 1


def test_settings_are_found_by_any_name_and_a_mistyped_one_is_refused():
    assert shipped_settings("dqn", "Pong") == shipped_settings(DQN, "ALE/Pong-v5") == ATARI
    assert shipped_settings("SARSA", "cliff") == SHIPPED["SARSA", "RLCourse/Cliff-v0"]
    assert shipped_settings("QLearning", "Cliff") == {}
    for names in ("DQN", "Pongg"), ("DNQ", "Pong"):
        with pytest.raises(ValueError, match="There is no"):
            shipped_settings(*names)


def test_a_subclass_has_its_ancestors_settings_but_for_its_own_defaults():
    class Mine(SARSA):
        def __init__(self, *arguments, lam=0.5, **settings):
            super().__init__(*arguments, lam=lam, **settings)

    settings = shipped_settings(Mine, "MountainCar-v0")
    assert settings.keys() == SHIPPED["SARSA", "MountainCar-v0"].keys() - {"lam"}
    assert all(shipped_settings(*pair).keys() == SHIPPED[pair].keys() for pair in SHIPPED)


def test_a_partial_run_keeps_the_other_cells_and_the_prose():
    page = "Before\n<!-- one -->\n\nBetween\n<!-- two -->\n\nAfter\n"
    for name, cell, text in (
        ("one", ("Cliff", "A"), "1"),
        ("two", ("Cliff", "A"), "2"),
        ("one", ("Taxi", "B"), "3"),
    ):
        page = regrets.with_cells(page, name, ["A", "B"], ["Cliff", "Taxi"], {cell: text})
    assert regrets.read_cells(page, "one") == {("Cliff", "A"): "1", ("Taxi", "B"): "3"}
    assert regrets.read_cells(page, "two") == {("Cliff", "A"): "2"}
    assert [line for line in page.splitlines() if line.isalpha()] == ["Before", "Between", "After"]
