import copy

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.wrappers import FlattenObservation, TransformAction

from rl_envs import NoTableError, action_index, as_env, as_mdp

FOOTBALL = "RLCourse/Football-v0"


def test_every_form_gives_the_same_table():
    env = gym.make(FOOTBALL)
    as_lists = [list(actions.values()) for actions in env.P.values()]
    for form in (FOOTBALL, env, env.mdp, env.P, copy.deepcopy(env.P), as_lists):
        assert as_mdp(form).R[4].tolist() == [7, 0, 3, 0]
        assert as_env(form).P == env.P
    assert as_mdp(env.P) is as_mdp(env) is env.mdp
    assert as_env(env) is env
    assert as_mdp("FrozenLake-v1").start_states.tolist() == [0]


def test_what_is_no_model_is_refused():
    for arrays in (np.ones((1, 1, 1)), (np.ones((1, 1, 1)), np.ones((1, 1)))):
        with pytest.raises(NoTableError, match="from_arrays"):
            as_mdp(arrays)
    with pytest.raises(ValueError, match=r"is a file.*from_csv"):
        as_mdp(__file__)
    with pytest.raises(NoTableError, match="no transition table"):
        as_mdp("CartPole-v1")


def test_an_actions_name_gives_its_number_where_the_name_holds():
    env = gym.make(FOOTBALL)
    for form in (FOOTBALL, env, env.mdp, FlattenObservation(env)):
        assert (action_index(form, "up"), action_index(form, 1)) == (2, 1)
    with pytest.raises(ValueError, match=r"no action 'punt'.*'right'"):
        action_index(env, "punt")
    for nameless in (TransformAction(env, lambda a: 3 - a, None), "CartPole-v1"):
        with pytest.raises(ValueError, match="have no names"):
            action_index(nameless, "up")


@pytest.mark.parametrize("empty", [[], [[]], {0: {}}])
def test_an_empty_table_is_refused_by_name(empty):
    with pytest.raises(ValueError, match=r"P\[0\]\[0\] must list"):
        as_mdp(empty)
