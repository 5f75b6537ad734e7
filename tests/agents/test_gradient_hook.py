"""A user's own policy-gradient weight, and what a policy-gradient agent shows of itself."""

import itertools

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from stable_baselines3.common.env_util import make_vec_env

from rl_agents import REINFORCE, ActorCritic, State, StepRecorder
from rl_agents.plots.estimates import ObservedMDP, estimate_of
from rl_envs import MDP, MDPEnv
from tests.agents.stored.gradient_models import Panel
from tests.agents.support import CHAIN, FOOTBALL, GRID, one_state_env, weights

pytestmark = pytest.mark.usefixtures("plain_loops")


class Comparison(REINFORCE):
    mean_return = State(lambda agent: agent.observation_space.n)
    earned = State(per_episode=True)
    most_earned = State()
    pace = 0.1

    @staticmethod
    def weight(G, s, r, mean_return, earned, most_earned, pace):
        surprise = G - mean_return[s]
        mean_return[s] += pace * surprise
        earned += r
        most_earned[...] = max(most_earned[()], earned[()])
        return surprise


@pytest.mark.slow
def test_a_weight_with_state_runs_alike_compiled_plain_and_across_a_file(tmp_path):
    class Plain(Comparison):
        compiled = False

    def new(cls):
        return cls("TabularPolicy", make_vec_env(FOOTBALL, 2), seed=0)

    whole = new(Comparison).learn(600)
    assert whole._why_uncompiled is None
    assert whole.most_earned == 7, "the best that one episode pays"
    new(Comparison).learn(202).save(tmp_path / "model")
    resumed = Comparison.load(tmp_path / "model", make_vec_env(FOOTBALL, 2), force_reset=False)
    for other in new(Plain).learn(600), resumed.learn(398, reset_num_timesteps=False):
        np.testing.assert_allclose(other.weights, whole.weights)
        np.testing.assert_allclose(other.mean_return, whole.mean_return)
    with pytest.raises(ValueError, match="weight was the user's own code"):
        REINFORCE.load(tmp_path / "model", FOOTBALL).learn(10)


def seen_by_weight(cls, env, policy="TabularPolicy", steps=3, prepare=None, **settings):
    seen = []

    class Spy(cls):
        compiled = False

        @staticmethod
        def weight(G, G0, v, q, advantage, delta, r, t, done, discount, log_pi, s, a):
            seen.append(dict(locals()))
            return 0.0

    agent = Spy(policy, env, 0.0, seed=0, **settings)
    if prepare:
        prepare(agent)
    agent.learn(steps)
    return {name: [step[name] for step in seen] for name in seen[0] if name != "seen"}


def test_each_input_is_what_its_name_says():
    def prepare(agent):
        agent.v_table[:3] = 4, 2, 8

    seen = seen_by_weight(REINFORCE, gym.make(CHAIN, length=3), prepare=prepare, gamma=0.5)
    assert seen == {
        "s": [0, 1, 2],
        "a": [0, 0, 0],
        "t": [0, 1, 2],
        "r": [0, 0, 1],
        "done": [False, False, True],
        "discount": [1, 0.5, 0.25],
        "G": [0.25, 0.5, 1],
        "G0": [0.25] * 3,
        "q": [0.25, 0.5, 1],
        "v": [4, 2, 8],
        "advantage": [-3.75, -1.5, -7],
        "delta": [-3, 2, -7],
        "log_pi": [0, 0, 0],
    }


def test_with_a_critic_of_actions_v_is_its_mean_under_the_policy():
    def prepare(agent):
        agent.preferences[0], agent.q_table[0] = np.log([0.25, 0.75]), (4, 8)

    seen = seen_by_weight(ActorCritic, one_state_env(2, 99), steps=20, prepare=prepare, critic="q")
    actions = np.array(seen["a"])
    assert 0 < actions.sum() < 20
    np.testing.assert_allclose(seen["v"], 7)
    np.testing.assert_allclose(seen["q"], 4 + 4 * actions)
    np.testing.assert_allclose(np.exp(seen["log_pi"]), 0.25 + 0.5 * actions)


@pytest.mark.slow
def test_our_own_weight_written_by_a_user_is_our_agent():
    class Mine(ActorCritic):
        @staticmethod
        def weight(advantage, log_pi):
            return advantage + 0 * log_pi

    mine, ours = (cls("MlpPolicy", "CartPole-v1", seed=0).learn(300) for cls in (Mine, ActorCritic))
    assert mine._why_uncompiled is None
    assert np.array_equal(weights(mine), weights(ours))


@pytest.mark.slow
def test_a_weight_is_bounds_checked_and_writes_only_to_copies():
    class Reckless(REINFORCE):
        index = 0

        @staticmethod
        def weight(a, advantage, index):
            a[index] = 10**9
            return advantage

    def new(cls):
        return cls("TabularPolicy", Panel(spaces.MultiBinary(2)), seed=0)

    agent = new(Reckless).learn(50)
    assert np.array_equal(agent.weights, new(REINFORCE).learn(50).weights)
    agent.index = 2
    with pytest.raises(IndexError):
        agent.learn(1)


def test_an_unknown_name_is_refused():
    with pytest.raises(TypeError, match=r"asks for 'ratio', which is none of .*advantage"):
        type("Mine", (REINFORCE,), {"weight": staticmethod(lambda ratio: ratio)})(
            "TabularPolicy", GRID
        ).learn(9)


# Seeing inside


def test_the_recorder_shows_the_critic_s_error():
    recorder = StepRecorder(limit=4)
    ActorCritic("TabularPolicy", gym.make(CHAIN, length=2), 0.5, n_steps=1, gamma=0.9).learn(100, recorder)
    assert str(recorder).splitlines()[1:3] == [
        "δ = 1 + 0 × 0 − 0 = 1, and V(1) goes from 0 to 0.5  (the actor's weight is 1, and π goes from 1 to 1)",
        "δ = 0 + 0.9 × 0.5 − 0 = 0.45, and V(0) goes from 0 to 0.225  "
        "(the actor's weight is 0.45, and π goes from 1 to 1)",
    ]
    seen = [
        (step.observation, step.next_observation, step.terminated, step.timestep) for step in recorder.steps
    ]
    assert seen == [(0, 1, False, 1), (1, 2, True, 2), (0, 1, False, 3), (1, 2, True, 4)]


def test_the_recorder_shows_reinforce_s_return_and_how_the_policy_moves():
    """Either action leads on, and the second step pays 4. The preferences part by 2 α G (1 - π) = 1."""
    table = {s: {a: [(1, s + 1, 4 * s, s == 1)] for a in range(2)} for s in range(2)}
    env = MDPEnv(MDP.from_table(table | {2: {a: [(1, 2, 0, True)] for a in range(2)}}, 0))
    REINFORCE("TabularPolicy", env, 0.5, gamma=0.5).learn(2, recorder := StepRecorder())
    assert str(recorder).splitlines()[0] == (
        "δ = 2 − 0 = 2, and V(0) goes from 0 to 1  "
        f"(the actor's weight is 2, and π goes from 0.5 to {1 / (1 + np.exp(-1)):.4g})"
    )


@pytest.mark.parametrize(
    ("cls", "policy", "settings"),
    [
        (REINFORCE, "TabularPolicy", {}),
        (ActorCritic, "TabularPolicy", {"critic": "q"}),
        (ActorCritic, "MlpPolicy", {}),
    ],
)
def test_recording_changes_nothing_and_its_steps_form_episodes(cls, policy, settings):
    def new():
        return cls(policy, make_vec_env(GRID, 2, env_kwargs={"max_episode_steps": 6}), seed=0, **settings)

    recorder = StepRecorder(limit=60)
    assert np.array_equal(weights(new().learn(200, recorder)), weights(new().learn(200)))
    steps = [step for step in recorder.steps if step.env == 1]
    assert len(recorder.steps) == 60
    assert any(step.truncated for step in steps)
    for step, following in itertools.pairwise(steps):
        assert following.observation == (8 if step.terminated or step.truncated else step.next_observation)
        ahead = 0.99 * following.target if step.discount is None else step.discount * step.next_value
        assert step.delta == pytest.approx(step.reward + ahead - step.before)


@pytest.mark.parametrize("policy", ["TabularPolicy", "MlpPolicy"])
def test_a_critic_of_actions_shows_its_values(policy):
    agent, states = ActorCritic(policy, FOOTBALL, critic="q", seed=0).learn(500), np.arange(7)
    np.testing.assert_allclose(agent.action_values(states), agent.q_table)
    np.testing.assert_allclose(agent.action_values(3), agent.q_table[3], atol=1e-6)
    np.testing.assert_allclose(
        agent.v_table, (agent.action_probabilities(states) * agent.q_table).sum(axis=1)
    )
    with pytest.raises(ValueError, match="read-only"):
        agent.v_table[0] = 1
    assert not hasattr(ActorCritic(policy, FOOTBALL), "q_table")


def test_pictures_show_the_actor_s_choice_beside_the_critic_s_values():
    agent = ActorCritic("TabularPolicy", FOOTBALL, critic="q")
    agent.preferences[:, 1], agent.q_table[:, 2] = 1, 5
    estimate = estimate_of(ObservedMDP(gym.make(FOOTBALL)), agent)
    assert (estimate.choice[3].argmax(), estimate.Q[3].argmax()) == (1, 2)
