import copy
import pickle
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env
from scipy.stats import binom
from stable_baselines3.common import env_checker
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import SubprocVecEnv

from rl_envs import ENV_IDS, MDP, GridWorldEnv, MDPEnv, as_mdp
from rl_envs.inspection import inspect_env
from tests.envs.generating import SMALL

LOOP = MDP.from_arrays([[[1.0]]], [[1.0]])
STAY = 3


@pytest.fixture(autouse=True)
def _no_screen(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setitem(MDPEnv.metadata, "render_fps", 1000)


def steps_until_truncated(env, action, most=3000):
    env.reset(seed=0)
    return next((n for n in range(1, most) if env.step(action)[3]), None)


@pytest.mark.filterwarnings("error::UserWarning", "error::DeprecationWarning")
@pytest.mark.parametrize("env_id", ENV_IDS)
def test_both_checkers_pass_without_warnings(env_id):
    check_env(gym.make(env_id).unwrapped)
    env_checker.check_env(gym.make(env_id, render_mode="rgb_array"), skip_render_check=False)


@pytest.mark.parametrize(
    ("env_id", "options"), [*((env_id, {}) for env_id in ENV_IDS), ("RLCourse/Football-v0", {"slip": 0.3})]
)
def test_sampled_steps_agree_with_the_tables(env_id, options):
    env = gym.make(env_id, **SMALL.get(env_id, {}), **options)
    env.reset(seed=0)
    mdp, n = env.mdp, 300
    np.testing.assert_allclose(env.T.sum(axis=2), 1)
    np.testing.assert_allclose((env.T * env.R_next).sum(axis=2), env.R, atol=1e-12)
    for row in np.random.default_rng(0).permutation(mdp.R.size)[:60]:
        s, a = divmod(row, mdp.n_actions)
        listed = {outcome[1:] for outcome in env.P[s][a]}
        seen, rewards = np.zeros(mdp.n_states), []
        for _ in range(n):
            env.reset(options={"state": s})
            observation, reward, terminated, _, _ = env.step(a)
            assert (env.state, reward, terminated) in listed
            assert observation == mdp.observation[env.state]
            seen[env.state] += 1
            rewards.append(reward)
        fewest, most = binom.interval(1 - 1e-7, n, env.T[s, a].clip(0, 1))
        assert ((fewest <= seen) & (seen <= most)).all()
        assert abs(np.mean(rewards) - env.R[s, a]) <= 5 * np.std(rewards) / np.sqrt(n) + 1e-9


@pytest.mark.parametrize(
    ("env_id", "options"),
    [("FrozenLake8x8-v1", {}), ("Taxi-v4", {"is_rainy": True}), ("CliffWalking-v1", {"is_slippery": True})],
)
def test_a_toy_text_table_replays_its_environment_draw_for_draw(env_id, options):
    def play(env):
        trace = [env.reset(seed=1)[0]]
        for action in np.random.default_rng(0).integers(env.action_space.n, size=2000).tolist():
            trace.append(env.step(action)[:4])
            if any(trace[-1][2:]):
                trace.append(env.reset()[0])
        return trace

    theirs = gym.make(env_id, max_episode_steps=30, **options)
    assert play(MDPEnv(MDP.from_env(theirs), max_episode_steps=30)) == play(theirs)


@pytest.mark.parametrize(("asked", "limit"), [(None, 100), (7, 7), (2500, 2500), (-1, None)])
def test_the_limit_that_is_asked_for_wins(asked, limit):
    made = gym.make("RLCourse/Football-v0", max_episode_steps=asked)
    assert made.spec.max_episode_steps == limit
    for env in (made, pickle.loads(pickle.dumps(made)), MDPEnv(made.unwrapped.mdp, max_episode_steps=asked)):
        assert steps_until_truncated(env, STAY) == inspect_env(env).time_limit == limit


def test_default_limits_grow_with_size_and_survive_remaking():
    env = gym.make("RLCourse/GridWorld-v0", size=12, slip=0)
    remade = gym.make(EnvSpec.from_json(env.spec.to_json()))
    assert steps_until_truncated(env, 3) == steps_until_truncated(remade, 3) == 1440
    assert gym.make("RLCourse/Chain-v0", length=5000).spec.max_episode_steps > 5000


def test_a_users_own_registered_limit_wins():
    spec = EnvSpec("Mine-v0", MDPEnv, max_episode_steps=500, kwargs={"mdp": LOOP})
    assert steps_until_truncated(gym.make(spec), 0) == 500


def test_the_limit_is_seen_through_a_replaced_make_and_a_subclasss_hook(monkeypatch):
    class Watched(MDPEnv):
        def __setattr__(self, name, value):
            super().__setattr__(name, value)

    make = gym.make
    monkeypatch.setattr(gym.envs.registration, "make", lambda *args, **kwargs: make(*args, **kwargs))
    env = gym.envs.registration.make(EnvSpec("Mine-v0", Watched, kwargs={"mdp": LOOP}), max_episode_steps=500)
    assert steps_until_truncated(env, 0) == 500


def test_setting_a_spec_by_hand_keeps_the_limit():
    env = MDPEnv(LOOP, max_episode_steps=7)
    env.spec = EnvSpec("Mine-v0", MDPEnv)
    assert env.spec.max_episode_steps == steps_until_truncated(env, 0) == 7


def test_step_draws_once_from_whichever_generator_is_np_random():
    env = MDPEnv(LOOP)
    env.reset(seed=0)
    env.np_random = np.random.default_rng(5)
    env.step(0)
    assert env.np_random.random() == np.random.default_rng(5).random(2)[1]


def test_truncation_is_not_termination():
    env = MDPEnv(LOOP, max_episode_steps=2)
    env.reset()
    assert [env.step(0)[1:4] for _ in range(2)] == [(1, False, False), (1, False, True)]


@pytest.mark.parametrize("action", [0, np.int8(0), np.array(0), np.array([0]), "right"])
def test_step_takes_any_form_of_an_action(action):
    env = gym.make("RLCourse/Football-v0")
    env.reset()
    result = env.step(action)
    assert result == (4, 0, False, False, {})
    assert list(map(type, result)) == [int, float, bool, bool, dict]


@pytest.mark.parametrize("action", [-1, 4, 0.5, None, "punt", np.array([0, 1])])
def test_a_bad_action_is_refused_and_changes_nothing(action):
    env = gym.make("RLCourse/Football-v0")
    env.reset()
    with pytest.raises(ValueError, match="no action"):
        env.step(action)
    assert (env.state, env.elapsed_steps) == (3, 0)


def test_misuse_is_explained():
    with pytest.raises(gym.error.ResetNeeded):
        MDPEnv(LOOP).step(0)
    with pytest.raises(ValueError, match="no state 1"):
        MDPEnv(LOOP).reset(options={"state": 1})
    with pytest.raises(ValueError, match="max_episode_steps"):
        MDPEnv(LOOP, max_episode_steps=0)
    with pytest.raises(ValueError, match="render_mode"):
        MDPEnv(LOOP, render_mode="video")
    with pytest.raises(TypeError, match="from_arrays"):
        MDPEnv(np.ones((1, 1, 1)))


def test_masks_and_the_illegal_flag():
    env = gym.make("RLCourse/Gambler-v0", goal=6, p_heads=1)
    assert env.reset(options={"state": 1})[1]["action_mask"].tolist() == [0, 1, 0, 0]
    state, *_, info = env.step(3)
    assert (state, info["illegal_action"], info["action_mask"].tolist()) == (2, True, [0, 1, 1, 0])
    assert env.action_masks().tolist() == [False, True, True, False]
    assert env.action_space.sample(mask=info["action_mask"]) in (1, 2)
    assert env.step(2)[4]["illegal_action"] is False


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_goes_on_where_the_original_was(clone):
    env = gym.make("RLCourse/GridWorld-v0", size=6, render_mode="human")
    env.reset(seed=0)
    env.step(0)
    twin = clone(env)
    assert [twin.step(1) for _ in range(8)] == [env.step(1) for _ in range(8)]
    env.close()
    twin.close()


def test_subprocess_workers():
    envs = make_vec_env("rl_envs:RLCourse/Football-v0", 1, vec_env_cls=SubprocVecEnv)
    try:
        envs.reset()
        assert [envs.step([0])[1].item() for _ in range(2)] == [0, 7]
        assert MDP.from_env(envs.get_attr("unwrapped")[0]).R[4, 0] == 7
    finally:
        envs.close()


def test_importing_and_stepping_load_nothing_heavy():
    program = """
import sys, gymnasium, rl_envs
for env_id in rl_envs.ENV_IDS:
    env = gymnasium.make(env_id, render_mode="rgb_array"); env.reset(); env.step(0)
print({"torch", "numba", "scipy", "pygame", "PIL", "matplotlib", "rl_agents"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"


def test_what_would_be_ignored_is_refused():
    env = gym.make("RLCourse/Cliff-v0")
    for name in "slip", "step_reward", "max_episode_steps", "s":
        with pytest.raises(AttributeError, match=f"Assigning {name} would change nothing"):
            setattr(env, name, 0)
        assert not hasattr(env, name)
    with pytest.raises(ValueError, match="no option 'start'"):
        env.reset(options={"start": 0})
    with pytest.raises(TypeError, match="no option 'noise', only slip, step_reward"):
        gym.make("RLCourse/Cliff-v0", noise=0.2)
    with pytest.raises(ValueError, match="'r' is neither on the map nor one of slip"):
        GridWorldEnv("S . +\nr = -1")


def test_a_short_name_gets_its_id_unless_it_is_anothers(monkeypatch):
    for name in "Cliff", "cliff", "Cliff-v0":
        with pytest.raises(ValueError, match="Write 'RLCourse/Cliff-v0'"):
            as_mdp(name)
    mine = gym.envs.registration.EnvSpec("Cliff-v1", GridWorldEnv, kwargs={"layout": "S +"})
    monkeypatch.setitem(gym.registry, mine.id, mine)
    with pytest.warns(UserWarning, match="latest version"):
        assert as_mdp("Cliff").n_states == 2


def test_a_subclass_may_keep_its_options():
    class Icy(GridWorldEnv):
        def __init__(self, slip):
            self.slip = slip
            super().__init__("S +", self.slip)

    assert as_mdp(Icy(0.5)).T[0, 1, 1] == 0.5
