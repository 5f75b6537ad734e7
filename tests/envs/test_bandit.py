import copy

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from rl_agents.planning import solve
from rl_envs import MDPEnv, NoTableError


def bandit(**options):
    return gym.make("RLCourse/Bandit-v0", **options)


def pulls(env, actions, seed=None):
    env.reset(seed=seed)
    return np.array([(env.step(action)[1], env.reset())[0] for action in actions])


def test_the_best_of_ten_drawn_means():
    env = bandit(redraw=True)
    means = np.array([(env.reset(seed=seed), env.means)[1] for seed in range(10_000)])
    assert abs(means.max(axis=1).mean() - 1.53875) < 4 * stats.sem(means.max(axis=1))
    assert (means[7] == bandit(means_seed=7).means).all()
    assert_allclose(bandit(centre=4).means, bandit().means + 4)


def test_rewards_have_their_distributions():
    assert (
        stats.kstest(pulls(bandit(means=[0, 3], noise=2), [1] * 20_000, 0), stats.norm(3, 2).cdf).pvalue
        > 0.001
    )
    wins = pulls(bandit(means=[0, 0.3, 1], rewards="bernoulli"), [0, 1, 2] * 3000, 0).reshape(-1, 3)
    assert set(wins.ravel()) == {0, 1}
    assert (wins[:, [0, 2]] == [0, 1]).all()
    assert stats.binomtest(int(wins[:, 1].sum()), 3000, 0.3).pvalue > 0.001


@pytest.mark.parametrize("rewards", ["gaussian", "bernoulli"])
def test_a_pull_is_what_its_table_would_draw(rewards):
    env, actions = bandit(rewards=rewards), np.random.default_rng(0).integers(10, size=3000)
    assert (pulls(env, actions, 1) == pulls(MDPEnv(env.mdp), actions, 1)).all()
    assert_allclose(solve(env, gamma=1).Q[0], env.means, atol=1e-13)


def test_drawn_means_last_for_a_run_and_are_solved_only_once_they_are_drawn():
    env = bandit(redraw=True)
    with pytest.raises(NoTableError, match="not drawn until it is reset"):
        solve(env, gamma=1)
    for seed in None, 1, 2:
        before = env.means
        env.reset(seed=seed)
        means = env.means
        pulls(env, range(10))
        assert (means != before).all()
        assert (env.means == means).all()
        assert_allclose([solve(env, gamma=1).Q[0], env.R[0]], [means] * 2, atol=1e-13)
        assert np.mean([outcome[2] for outcome in env.P[0][4]]) == pytest.approx(means[4])


def test_drifting_means_walk_and_are_never_solved():
    env = bandit(n_arms=500, means=0, drift=0.01, noise=0)
    env.reset(seed=0)
    for _ in range(400):
        assert env.means[3] == env.step(3)[1]
    assert stats.kstest(env.means, stats.norm(0, 0.01 * np.sqrt(400)).cdf).pvalue > 0.001
    assert_allclose(copy.deepcopy(env).R[0], env.means, atol=1e-13)
    with pytest.raises(NoTableError, match=r"means drift by 0\.01"):
        solve(env, gamma=1)
    env.reset(seed=0)
    assert not env.means.any()
    coins = bandit(rewards="bernoulli", drift=5)
    pulls(coins, [0] * 10, 0)
    assert ((coins.means >= 0) & (coins.means <= 1)).all()


def test_copies_that_change_need_a_table_each():
    with pytest.raises(NoTableError, match="no fixed table"):
        gym.make_vec("RLCourse/Bandit-v0", 2, redraw=True)
    envs = gym.make_vec("RLCourse/Bandit-v0", 2, "sync", redraw=True, noise=0)
    envs.reset(seed=4)
    assert envs.step([0, 0])[1].tolist() == [bandit(means_seed=seed).means[0] for seed in (4, 5)]


def test_the_means_cannot_be_changed_behind_the_table():
    env = copy.deepcopy(bandit())
    with pytest.raises(ValueError, match="read-only"):
        env.means[0] = 5
    with pytest.raises(AttributeError, match="means"):
        env.means = np.zeros(10)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"means": [1, 2], "n_arms": 3}, "each of 3 arms"),
        ({"means": [0.5, 2], "rewards": "bernoulli"}, "means must be a finite number from 0 to 1"),
        ({"noise": 2, "rewards": "bernoulli"}, "noise"),
        ({"means": [1, 2], "redraw": True}, "redraw"),
        ({"means_seed": 1, "redraw": True}, "means_seed"),
    ],
)
def test_options_that_contradict_each_other_are_refused(options, named):
    with pytest.raises(ValueError, match=named):
        bandit(**options)


def test_its_pictures_mark_the_last_pull():
    env = bandit(means=[-1, 0.5], render_mode="ansi")
    env.reset(seed=0)
    before = np.array(env.draw_image(0))
    env.step("arm 1")
    assert env.render().splitlines()[:2] == [
        f"arm 0 |{'#' * 15:<30}| -1",
        f"arm 1 |{' ' * 15 + '@' * 7:<30}| 0.5",
    ]
    assert (before[:-32] != np.array(env.draw_image(0))[:-32]).any()
