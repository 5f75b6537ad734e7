import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

from rl_envs import ENV_IDS, MDP, MDPVectorEnv


def plain(value):
    """Lists in place of arrays, and of an info only the entries that its masks say are there."""
    if not isinstance(value, dict):
        return value.tolist()
    masks = {key: value[f"_{key}"] for key in value if f"_{key}" in value and value[f"_{key}"].any()}
    entries = {
        key: value[key] if isinstance(value[key], dict) else value[key][mask] for key, mask in masks.items()
    }
    return {key: (plain(masks[key]), plain(entry)) for key, entry in entries.items()}


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(
    ("env_id", "options", "reset_options"),
    [
        ("RLCourse/Football-v0", {"max_episode_steps": 4}, None),
        ("RLCourse/ShortCorridor-v0", {}, {"state": 2}),
        ("RLCourse/MaximizationBias-v0", {"max_episode_steps": 1}, None),
    ],
)
def test_it_does_what_sync_vector_env_does(mode, env_id, options, reset_options, monkeypatch):
    # Another test may have imported the Zoo, whose TimeLimit never truncates a step that terminates.
    stock = next(cls for cls in gym.wrappers.TimeLimit.__mro__ if cls.__name__ == "TimeLimit")
    monkeypatch.setattr(gym.wrappers, "TimeLimit", stock)
    ours = gym.make_vec(env_id, 5, autoreset_mode=mode, **options)
    theirs = gym.make_vec(env_id, 5, "sync", {"autoreset_mode": mode}, **options)
    assert isinstance(ours, MDPVectorEnv)
    assert (ours.observation_space, ours.action_space) == (theirs.observation_space, theirs.action_space)

    def check(call):
        a, b = call(ours), call(theirs)
        assert list(map(plain, a)) == list(map(plain, b))
        assert [array.dtype for array in a[:-1]] == [array.dtype for array in b[:-1]]
        return a

    check(lambda envs: envs.reset(seed=0, options=reset_options))
    for actions in np.random.default_rng(0).integers(ours.single_action_space.n, size=(60, 5)):
        _, _, terminated, truncated, _ = check(lambda envs, actions=actions: envs.step(actions))
        if mode is AutoresetMode.DISABLED and (done := terminated | truncated).any():
            check(lambda envs, done=done: envs.reset(options={"reset_mask": done}))


def test_starts_and_ragged_rows_are_sampled_with_their_probabilities():
    rng, n = np.random.default_rng(0), 200_000
    T = np.tril(rng.random((11, 11)))[:, None]
    T /= T.sum(axis=2, keepdims=True)
    initial = rng.dirichlet(np.ones(11))
    envs = MDPVectorEnv(MDP.from_arrays(T, np.zeros((11, 1)), initial), n)
    before = envs.reset(seed=0)[0]
    after = envs.step(np.zeros(n, int))[0]
    counts = np.bincount(before * 11 + after, minlength=121).reshape(11, 11)
    expected = n * initial[:, None] * T[:, 0]
    assert (abs(counts - expected) <= 5 * np.sqrt(expected)).all()


@pytest.mark.filterwarnings("error::UserWarning", "error::DeprecationWarning")
@pytest.mark.parametrize("env_id", ENV_IDS)
def test_every_problem_vectorises_seeds_and_pickles(env_id):
    envs = gym.make_vec(env_id, 3, render_mode="ansi")
    assert envs.time_limit == gym.make(env_id).time_limit
    twin = pickle.loads(pickle.dumps(envs))
    assert envs.reset(seed=1)[0].tolist() == twin.reset(seed=1)[0].tolist()
    for _ in range(20):
        actions = envs.action_space.sample()
        observations = envs.step(actions)[0]
        assert observations in envs.observation_space
        assert observations.tolist() == twin.step(actions)[0].tolist()
    assert len(envs.render()) == 3


@pytest.mark.parametrize("actions", [[0, 4], [-1, 0], [0], [0.0, 1.0]])
def test_bad_actions_are_refused(actions):
    envs = gym.make_vec("RLCourse/Football-v0", 2)
    envs.reset()
    with pytest.raises(ValueError, match="action"):
        envs.step(actions)
