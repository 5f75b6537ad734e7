import gymnasium as gym
import pytest
from gymnasium.envs.toy_text import FrozenLakeEnv
from gymnasium.wrappers import FlattenObservation, TimeLimit, TransformReward
from stable_baselines3.common.monitor import Monitor

from rl_envs import MDP, GridWorldEnv, MDPEnv, NoTableError
from rl_envs.inspection import inspect_env


class GenerousLake(FrozenLakeEnv):
    def step(self, a):
        s, r, *rest = super().step(a)
        return s, r + 1, *rest


class MovingTable(FrozenLakeEnv):
    P = property(lambda self: self._table, lambda self, table: vars(self).update(_table=table))


class StartsElsewhere:
    def reset(self, **_):
        return super().reset(options={"state": 0})


class MixedGrid(StartsElsewhere, GridWorldEnv):
    pass


class OddLimit(TimeLimit):
    pass


class Corridor(gym.Env):
    """Someone else's toy-text class, too long for random play to cross."""

    def __init__(self, bonus=0):
        self.bonus = bonus
        self.observation_space, self.action_space = gym.spaces.Discrete(60), gym.spaces.Discrete(2)
        self.P = [[[(1.0, 0, 0, False)], [(1.0, min(s + 1, 59), 1, s >= 58)]] for s in range(60)]

    def reset(self, *, seed=None, options=None):
        self.s = 2
        return self.s, {}

    def step(self, action):
        _, self.s, reward, terminated = self.P[self.s][action][0]
        return self.s, reward + self.bonus * terminated, terminated, False, {}


def patched(env):
    env.step = lambda action: None
    return env


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: gym.make("Taxi-v4", fickle_passenger=True), "fickle_passenger"),
        (lambda: gym.make("Blackjack-v1"), "BlackjackEnv has no transition table"),
        (lambda: TransformReward(gym.make("FrozenLake-v1"), abs), "TransformReward"),
        (lambda: FlattenObservation(GridWorldEnv()), "FlattenObservation"),
        (lambda: OddLimit(GridWorldEnv(), 5), "OddLimit"),
        (GenerousLake, "GenerousLake overrides FrozenLakeEnv.step"),
        (MovingTable, "overrides FrozenLakeEnv.P"),
        (MixedGrid, "StartsElsewhere overrides MDPEnv.reset"),
        (lambda: patched(GridWorldEnv()), "step was replaced"),
        (lambda: patched(gym.make("FrozenLake-v1")), "step was replaced"),
        (lambda: gym.make_vec("FrozenLake-v1"), "not a single"),
    ],
)
@pytest.mark.parametrize("read", [inspect_env, MDP.from_env])
def test_what_may_differ_from_its_table_is_refused_with_the_reason(make, reason, read):
    with pytest.raises(NoTableError, match=reason):
        read(make())


def test_subclasses_that_only_build_and_draw_are_accepted():
    class SmallLake(FrozenLakeEnv):
        def __init__(self):
            super().__init__(desc=["SG"], is_slippery=False)
            self.P[0][2] = [(1.0, 1, 5, True)]

    class Mine(MDPEnv):
        def draw_text(self, state):
            return "mine"

    assert inspect_env(Mine(MDP.from_env(SmallLake()))).mdp.R[0].tolist() == [0, 0, 5, 0]


def test_an_unknown_class_is_tried_against_its_table_and_left_untouched():
    env = Corridor()
    assert MDP.from_env(env).start_states.tolist() == [2]
    assert not hasattr(env, "s")
    with pytest.raises(NoTableError, match="not known to follow"):
        inspect_env(env)
    with pytest.raises(NoTableError, match=r"P is not the model of Corridor: state 5[89], action 1"):
        MDP.from_env(Corridor(bonus=1))


def test_allowed_wrappers_pass_and_the_tightest_limit_counts():
    env = FlattenObservation(TimeLimit(Monitor(gym.make("FrozenLake-v1")), 300))
    assert inspect_env(env, allow=[gym.ObservationWrapper]).time_limit == 100
    assert inspect_env(TimeLimit(GridWorldEnv(), 50)).time_limit == 50
    assert inspect_env(TimeLimit(GridWorldEnv(), 500)).time_limit == 120
    assert inspect_env(gym.make("CliffWalking-v1")).time_limit is None


@pytest.mark.parametrize(
    ("env_id", "options", "action"),
    [
        ("RLCourse/Football-v0", {}, 1),
        ("RLCourse/Football-v0", {"max_episode_steps": 100}, 1),
        ("FrozenLake-v1", {"is_slippery": False}, 0),
    ],
)
def test_set_position_moves_the_state_and_every_counter(env_id, options, action):
    env = gym.make(env_id, **options)
    env.reset(seed=0)
    view = inspect_env(env)
    view.set_position(3, 98)
    assert view.get_position() == (3, 98)
    assert env.step(action)[:4] == (2, 0, False, False)
    assert view.get_position() == (2, 99)
    assert env.step(action)[:4] == (1, 0, False, True)
