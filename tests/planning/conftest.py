import gymnasium as gym
import pytest

from rl_envs import MDP


@pytest.fixture
def football():
    return gym.make("RLCourse/Football-v0")


@pytest.fixture
def build():
    """An MDP from `table[s][a] = [(probability, next_state, reward), ...]`; a next state of None ends it."""

    def build(table, **keywords):
        rows = [row for state in table for row in state]
        outcomes = [(p, t or 0, r, t is None) for row in rows for p, t, r in row]
        offsets = [0]
        for row in rows:
            offsets.append(offsets[-1] + len(row))
        return MDP(len(table), len(table[0]), offsets, *zip(*outcomes, strict=True), **keywords)

    return build
