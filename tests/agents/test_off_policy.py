"""Learning of one policy while another acts: updates worked out by hand, and exact fixed points."""

import io
import zipfile

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3.common.env_util import make_vec_env

from rl_agents import (
    SARSA,
    TD,
    DoubleQLearning,
    DynaQ,
    ExpectedSARSA,
    Fourier,
    MonteCarlo,
    PerVisit,
    QLearning,
    StepRecorder,
    TreeBackup,
)
from rl_agents.planning import policy_evaluation, q_values, solve
from rl_envs import MDP, MDPEnv
from tests.agents.support import FOOTBALL, FOOTBALL_Q, LEFT, RIGHT, STAY, UP, Opaque

UNIFORM = np.full((7, 4), 0.25)
TARGET = np.tile([0.5, 0.125, 0.25, 0.125], (7, 1))  # so ρ is 2, 1/2, 1 and 1/2
TOUCHDOWN = [(3, RIGHT, 0, 4, False), (4, RIGHT, 7, 6, True)]
KICK = [(3, RIGHT, 0, 4, False), (4, UP, 3, 5, True)]


def following(cls, learning_rate=None, env=FOOTBALL, gamma=0.5, **settings):
    settings = {"behaviour_policy": UNIFORM, "seed": 0} | settings
    return cls("TabularPolicy", env, learning_rate, gamma, **settings)


def after(agent, steps):
    for step, later in zip(steps, [*steps[1:], None], strict=True):
        agent.update(*step, next_action=None if step[4] else later[1])
    return agent


def test_ordinary_importance_sampling_divides_by_the_count_and_weighted_by_the_weights():
    ordinary, weighted = (
        after(following(MonteCarlo, target_policy=TARGET, importance_sampling=kind), TOUCHDOWN + KICK).v_table
        for kind in ("ordinary", None)
    )
    assert ordinary[3:5] == pytest.approx([(4 * 3.5 + 2 * 1.5) / 2, (2 * 7 + 1 * 3) / 2])
    assert weighted[3:5] == pytest.approx([(4 * 3.5 + 2 * 1.5) / 6, (2 * 7 + 1 * 3) / 3])


@pytest.mark.parametrize(("kind", "value"), [("ordinary", (0 + 4 * 7) / 2), ("weighted", 7)])
def test_a_return_that_the_target_policy_cannot_have_weighs_nothing(kind, value):
    agent = following(MonteCarlo, target_policy=[RIGHT] * 7, importance_sampling=kind)
    assert after(agent, KICK + TOUCHDOWN).v_table[4] == value


@pytest.mark.parametrize(("first_visit", "value"), [(True, 3.5), (False, (1 * 3.5 + 2 * 7) / 3)])
def test_first_visits_are_found_although_the_episode_is_read_backwards(first_visit, value):
    agent = following(MonteCarlo, target_policy=TARGET, first_visit=first_visit)
    assert after(agent, [(4, STAY, 0, 4, False), TOUCHDOWN[1]]).v_table[4] == pytest.approx(value)


def test_monte_carlo_control_stops_at_the_last_action_that_is_not_greedy():
    agent = after(following(MonteCarlo, PerVisit(1)), TOUCHDOWN + KICK)
    assert agent.q_table[4].tolist() == [7, 0, 3, 0]
    assert agent.q_table[3, RIGHT] == 3.5, "the kick says nothing about what the greedy policy earns"
    assert agent.mean_weight[3, RIGHT] == 4, "the touchdown was greedy as soon as it had been learned"


def test_n_step_td_is_weighted_by_all_its_actions():
    agent = following(TD, 0.125, target_policy=TARGET, n_steps=2)
    agent.v_table[4] = 8
    after(agent, [(2, RIGHT, 1, 3, False), *KICK])
    assert agent.v_table[2:5].tolist() == [0.125 * 4 * (1 + 0.25 * 8), 0.125 * 2 * 1.5, 8 + 0.125 * (3 - 8)]


def test_off_policy_traces_of_states_take_each_ratio_at_once():
    agent = after(following(TD, 0.125, target_policy=TARGET, lam=0.5), TOUCHDOWN)
    assert agent.v_table[3:5].tolist() == [0.125 * 7 * 2 * (0.25 * 2), 0.125 * 7 * 2]


@pytest.mark.parametrize(
    ("cls", "settings", "first"),
    [
        (SARSA, {}, 0.125 * 2.5 * 0.5),  # ρ of the next action is (0.5 + 0.5 / 4) / 0.25 = 2.5
        (SARSA, {"n_steps": 2}, 0.125 * 2.5 * 3.5),
        (ExpectedSARSA, {}, 0.125 * 0.5 * 0.625),
        (ExpectedSARSA, {"n_steps": 2}, 0.125 * 2.5 * 3.5),
        (SARSA, {"lam": 0.5}, 0.125 * 2.5 * 0.5 + 0.125 * 6 * 0.25 * 2.5),
        (TreeBackup, {"n_steps": 2}, 0.125 * (0.5 * 0.625 + 0.5 * 0.625 * (7 - 1))),
    ],
)
def test_action_values_are_weighted_from_the_next_action_on(cls, settings, first):
    agent = following(cls, 0.125, epsilon=0.5, **settings)
    agent.q_table[4, RIGHT] = 1
    assert after(agent, TOUCHDOWN).q_table[3:5, RIGHT] == pytest.approx([first, 1 + 0.125 * 6])


def best_epsilon_greedy_values(epsilon):
    V = np.zeros(7)
    for _ in range(300):
        Q = q_values(FOOTBALL, V, 0.9)
        V = (1 - epsilon) * Q.max(axis=1) + epsilon * Q.mean(axis=1)
    return Q[1:5]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cls", "settings"),
    [
        (TD, {"n_steps": 3}),
        (TD, {"lam": 0.5}),
        (MonteCarlo, {"importance_sampling": "ordinary"}),
        (MonteCarlo, {"importance_sampling": "weighted"}),
    ],
)
def test_prediction_reaches_the_target_policy_s_values(cls, settings):
    behaviour = np.tile([0.35, 0.25, 0.25, 0.15], (7, 1))
    exact = policy_evaluation(FOOTBALL, TARGET, gamma=0.9).V
    assert abs(exact - policy_evaluation(FOOTBALL, behaviour, gamma=0.9).V).max() > 1
    agent = following(cls, gamma=0.9, target_policy=TARGET, behaviour_policy=behaviour, **settings)
    assert agent.learn(3_000_000).v_table == pytest.approx(exact, abs=0.15)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cls", "settings"),
    [
        (QLearning, {"lam": 0.5}),
        (DoubleQLearning, {}),
        (DynaQ, {}),
        (MonteCarlo, {}),
        (SARSA, {"epsilon": 0}),
        (SARSA, {"epsilon": 0.4, "n_steps": 2}),
        (SARSA, {"epsilon": 0.4, "lam": 0.5}),
        (ExpectedSARSA, {"epsilon": 0.4, "n_steps": 2}),
        (TreeBackup, {"epsilon": 0}),
        (TreeBackup, {"epsilon": 0.4}),
    ],
)
def test_control_reaches_the_values_of_its_own_policy_from_random_actions(cls, settings):
    exact = best_epsilon_greedy_values(settings["epsilon"]) if settings.get("epsilon") else FOOTBALL_Q
    agent = following(cls, gamma=0.9, **settings).learn(3_000_000)
    assert agent.q_table[1:5] == pytest.approx(exact, abs=0.15)


@pytest.mark.parametrize(
    ("cls", "settings"), [(MonteCarlo, {}), (TreeBackup, {"epsilon": 0}), (SARSA, {"n_steps": 3})]
)
def test_masks_several_environments_and_resuming(cls, settings):
    def envs():
        return make_vec_env("RLCourse/Gambler-v0", 2, env_kwargs={"goal": 12})

    def new():
        agent = following(cls, 0.1, envs(), behaviour_policy=legal / legal.sum(axis=1)[:, None], **settings)
        agent.compiled = False
        return agent

    legal = gym.make("RLCourse/Gambler-v0", goal=12).unwrapped.mdp.legal
    new().learn(102).save(file := io.BytesIO())
    resumed = cls.load(file, envs(), force_reset=False)
    resumed.compiled = False
    whole = new().learn(102).learn(200, reset_num_timesteps=False).q_table
    assert np.array_equal(resumed.learn(200, reset_num_timesteps=False).q_table, whole)
    assert whole[legal].any()
    assert not whole[~legal].any()


@pytest.mark.usefixtures("plain_loops")
def test_the_behaviour_acts_and_the_agent_s_own_policy_predicts():
    policy = np.full(7, LEFT)
    agent, recorder = following(QLearning, 1.0, behaviour_policy=policy), StepRecorder()
    agent.learn(3, recorder)
    assert agent.action_probabilities(1)[LEFT] == agent.exploration_rate == 0
    agent.learn(3, recorder, reset_num_timesteps=False)
    agent.learn(3, lambda *_: policy.fill(RIGHT) or True)
    assert [step.action for step in recorder.steps] == [LEFT] * 6
    assert agent.visits[:, RIGHT].sum() == 2, "an edit in place is followed from the next step"


@pytest.mark.usefixtures("plain_loops")
def test_a_recorder_sees_each_update_when_its_return_is_known():
    agent, recorder = following(TreeBackup, 1.0, behaviour_policy=[RIGHT] * 7, epsilon=0), StepRecorder()
    agent.learn(2, recorder)
    seen = [(step.observation, step.reward, step.next_observation, step.after) for step in recorder.steps]
    assert seen == [(3, 0, 4, 0.5 * 7 / 4), (4, 7, 6, 7)]


@pytest.mark.parametrize(
    ("cls", "settings", "message"),
    [
        (QLearning, {"epsilon": 0.1}, "takes no epsilon=0.1: it follows behaviour_policy"),
        (SARSA, {"behaviour_policy": [RIGHT] * 7}, "never takes action 1 at observation 0"),
        (MonteCarlo, {"behaviour_policy": [RIGHT] * 7}, "never takes action 1 at observation 0"),
        (SARSA, {"lam": 0.5, "traces": "dutch"}, "dutch.* no behaviour_policy"),
        (QLearning, {"n_steps": 2, "traces": "dutch"}, "traces come with lam"),
        (MonteCarlo, {"importance_sampling": "per-decision"}, "'ordinary', 'weighted'"),
        (
            MonteCarlo,
            {"importance_sampling": "weighted", "target_policy": TARGET, "behaviour_policy": None},
            "takes no importance_sampling",
        ),
    ],
)
def test_what_would_give_wrong_values_is_refused(cls, settings, message):
    with pytest.raises(ValueError, match=message):
        following(cls, **settings).update(3, RIGHT, 0, 4, False, next_action=RIGHT)


@pytest.mark.parametrize(
    "optimizer", [{"optimizer_class": torch.optim.Adam}, {"optimizer_kwargs": {"momentum": 0.9}}]
)
def test_an_optimizer_that_would_mix_weighted_steps_is_refused(optimizer):
    def update(cls, **settings):
        agent = cls("MlpPolicy", FOOTBALL, behaviour_policy=UNIFORM, policy_kwargs=optimizer, **settings)
        return agent.update(*TOUCHDOWN[1])

    with pytest.raises(ValueError, match="SGD without momentum"):
        update(TD, target_policy=TARGET)
    assert update(MonteCarlo, target_policy=TARGET) > update(QLearning) > 0, "their steps have no weights"


def test_a_planner_s_policy_is_followed_by_observation():
    best = solve("Blackjack-v1", gamma=1)
    agent = TD("TabularPolicy", "Blackjack-v1", target_policy=best)
    assert [agent.predict((points, 10, 1))[0] for points in (18, 19, 21)] == [1, 0, 0]

    def following_the_best(observation):
        mdp = MDP.from_arrays(np.full((2, 2, 2), 0.5), np.eye(2), 0, observation=observation)
        return TD("TabularPolicy", MDPEnv(mdp), target_policy=solve(mdp, gamma=0.5))

    assert following_the_best([1, 0]).predict(np.arange(2))[0].tolist() == [1, 0]
    with pytest.raises(ValueError, match="look the same"):
        following_the_best([0, 0])


def test_weighted_importance_sampling_needs_a_table():
    with pytest.raises(ValueError, match=r"weighted.* needs a table"):
        MonteCarlo(
            "LinearPolicy", FOOTBALL, importance_sampling="weighted", policy_kwargs={"features": Fourier()}
        )


def test_an_illegal_action_of_the_behaviour_is_refused_where_masks_come_one_by_one():
    env = Opaque(gym.make("RLCourse/Gambler-v0", goal=4))
    agent = following(QLearning, env=env, behaviour_policy=[0] * 5)
    agent.compiled = False
    with pytest.raises(ValueError, match=r"behaviour_policy .*(illegal|forbids)"):
        agent.learn(5)


@pytest.mark.parametrize("cls", [SARSA, TD, MonteCarlo])
def test_a_behaviour_need_only_cover_the_legal_actions_where_masks_come_one_by_one(cls):
    def learned(wrap, policy):
        agent = following(cls, 0.1, wrap(gym.make("RLCourse/Gambler-v0", goal=6)), behaviour_policy=policy)
        agent.compiled = False
        return agent.learn(100).weights

    legal = gym.make("RLCourse/Gambler-v0", goal=6).unwrapped.mdp.legal
    policy = legal / legal.sum(axis=1, keepdims=True)
    assert np.array_equal(learned(Opaque, policy), learned(lambda env: env, policy))
    for state in 2, 4:  # at least one is not the first to come
        partial = np.where(np.arange(7)[:, None] == state, np.eye(4)[1], policy)
        with pytest.raises(ValueError, match=f"never takes action 2 at observation {state}"):
            learned(Opaque, partial)


def test_a_policy_may_be_a_function_or_have_an_axis_for_each_component():
    hits = np.broadcast_to((np.arange(32) < 20)[:, None, None], (32, 11, 2)).astype(int)
    for policy in hits, np.eye(2)[hits], lambda hand: hand[0] < 20:
        TD("TabularPolicy", "Blackjack-v1", target_policy=policy).save(file := io.BytesIO())
        agent = TD.load(file)
        assert [agent.predict((points, 10, 1))[0] for points in (19, 20)] == [1, 0]
    with pytest.raises(ValueError, match="the mask forbids"):
        agent.predict((19, 10, 1), action_masks=[True, False])


def test_on_policy_monte_carlo_saves_no_weights_of_returns():
    def size(cls):
        cls("TabularPolicy", "Taxi-v4").save(file := io.BytesIO())
        return sum(member.file_size for member in zipfile.ZipFile(file).infolist())

    assert size(MonteCarlo) - size(SARSA) < 8 * 500 * 6 / 2
