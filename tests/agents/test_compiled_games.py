"""Compiled Blackjack and changing bandits cannot be told from the real ones."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text import blackjack
from stable_baselines3.common.env_util import make_vec_env

from rl_agents import EpisodeRecorder, QLearning, TileCoding
from rl_agents.networks import RowEncoder
from rl_agents.stepping.simulators import simulation
from rl_envs.problems.bandit import BanditEnv
from tests.agents.support import Opaque, real_steps
from tests.agents.test_paths import At

pytestmark = pytest.mark.slow

BANDIT, CARDS = "RLCourse/Bandit-v0", "Blackjack-v1"
SHOWN = "player dealer dealer_top_card_suit dealer_top_card_value_str means last_action"
SHOWN += " _pulls _best_pulls _regret"


@pytest.fixture(autouse=True)
def _short_jobs_too(monkeypatch):
    monkeypatch.setattr(simulation, "SHORT_JOB", 0)


def played(env_id, options, wrapper, callbacks=()):
    """All that can be seen after two calls of `learn`, and the number of real steps."""
    env, recorder = make_vec_env(lambda: wrapper(gym.make(env_id, **options)), 2), EpisodeRecorder()
    agent = QLearning("TabularPolicy", env, epsilon=0.5, seed=0)
    with real_steps(blackjack.BlackjackEnv.step, BanditEnv.step) as calls:
        for steps in 1000, 202:
            agent.learn(steps, [recorder, *callbacks], reset_num_timesteps=False)
    insides = [
        [getattr(member.unwrapped, name, None) for name in SHOWN.split()]
        + [member.np_random.bit_generator.state, member.get_episode_rewards(), member.get_total_steps()]
        for member in env.envs
    ]
    scores = [info["r"] for info in agent.ep_info_buffer]
    return [agent.q_table, recorder.returns, insides, agent._last_obs, scores], len(calls)


@pytest.mark.parametrize(
    ("env_id", "options"),
    [
        (CARDS, {}),
        (CARDS, {"sab": False, "natural": True}),
        (CARDS, {"sab": False, "max_episode_steps": 2}),
        (BANDIT, {"redraw": True, "noise": 2}),
        (BANDIT, {"drift": 0.1, "means": 0}),
        (BANDIT, {"drift": 0.3, "redraw": True, "rewards": "bernoulli"}),
    ],
)
def test_every_draw_is_the_real_one(env_id, options):
    (compiled, none), (real, every) = (played(env_id, options, each) for each in (lambda env: env, Opaque))
    assert (none, every) == (0, 1202)
    np.testing.assert_equal(compiled, real)


def stack_the_deck(monkeypatch, model):
    monkeypatch.setattr(blackjack, "deck", [1, 1, 1, 10])


def deal_a_long_hand(monkeypatch, model):
    model.env.envs[0].unwrapped.player = [1] * 20


def cheat(monkeypatch, model):
    monkeypatch.setattr(blackjack, "draw_card", lambda rng: 7)


@pytest.mark.parametrize("change", [stack_the_deck, deal_a_long_hand, cheat])
def test_a_change_to_the_game_is_honoured(change, monkeypatch):
    def outcome(wrapper):
        with monkeypatch.context() as patch:
            return played(CARDS, {}, wrapper, [At(100, lambda model: change(patch, model))])[0]

    np.testing.assert_equal(outcome(lambda env: env), outcome(Opaque))


def test_features_of_the_tuple_are_those_of_python():
    space = gym.make(CARDS).observation_space
    hands = np.array([[21, 10, 1], [4, 1, 0], [31, 5, 0]])
    for encoder in RowEncoder(space), TileCoding(3, 4).build(space):
        x = np.zeros((3, *encoder.shape), encoder.dtype)
        encoder.twin().write(hands.astype(float), x)
        assert np.array_equal(x, encoder.encode_batch(tuple(hands.T)))
