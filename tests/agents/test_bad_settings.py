"""Whatever a constructor is given, it works or it says which setting is wrong."""

import re

import numpy as np
import pytest

import rl_agents
from rl_agents.training.saving.mixin import setting_names
from tests.agents.support import FOOTBALL

AGENTS = ["TD", "MonteCarlo", "SARSA", "DoubleQLearning", "DynaQ", "REINFORCE", "ActorCritic", "DQN"]
NONSENSE = ["many", float("nan"), [1, 2], object()]


@pytest.mark.parametrize("name", AGENTS)
def test_nonsense_is_refused_by_name(name):
    cls, unexplained = getattr(rl_agents, name), []
    for setting in setting_names(cls):
        for value in NONSENSE:
            if (setting, value) == ("tensorboard_log", "many"):
                continue
            try:
                cls(next(iter(cls.policy_aliases)), FOOTBALL, **{setting: value})
                message = "accepted"
            except (TypeError, ValueError) as error:
                message = str(error)
            if not re.search(rf"\b{setting}\b", message):
                unexplained.append((setting, value, message))
    assert unexplained == []


def test_numpy_s_numbers_are_numbers():
    settings = {
        "gamma": np.float32(0.5),
        "n_steps": np.int64(2),
        "epsilon": np.float64(1),
        "seed": np.int32(1),
    }
    agent = rl_agents.QLearning("TabularPolicy", FOOTBALL, np.int64(1), **settings).learn(np.float64(2000))
    assert agent.q_table[3:5, 0].tolist() == [3.5, 7]
