"""One random MDP that every kind of policy can learn, seen as numbers, points or dictionaries."""

import functools

import gymnasium as gym
import numpy as np
import scipy.sparse
from gymnasium import spaces

from rl_envs import MDP, MDPEnv

N_ACTIONS, N_SUCCESSORS, N_AXES = 5, 3, 3


@functools.cache
def random_mdp(n_states: int) -> MDP:
    """Each action leads to one of three random states, and one state in fifty ends the episode."""
    rng, n_pairs = np.random.default_rng(n_states), n_states * N_ACTIONS
    chances = rng.dirichlet(np.ones(N_SUCCESSORS), n_pairs).ravel()
    places = np.arange(n_pairs).repeat(N_SUCCESSORS), rng.integers(n_states, size=len(chances))
    T = scipy.sparse.csr_array((chances, places), (n_pairs, n_states))
    R = rng.normal(size=(n_states, N_ACTIONS))
    return MDP.from_arrays(T, R, initial=0, terminal=range(49, n_states, 50))


@functools.cache
def _looks(kind: str, n_states: int) -> tuple[spaces.Space, list]:
    rng = np.random.default_rng(0)
    space, points = spaces.Box(0, 1, (N_AXES,)), list(rng.random((n_states, N_AXES), np.float32))
    if kind == "points":
        return space, points
    parts = [{"place": point, "room": s % 7} for s, point in enumerate(points)]
    return spaces.Dict(place=space, room=spaces.Discrete(7)), parts


def world(n_states: int, time_limit: int, kind: str = "numbers") -> gym.Env:
    env = gym.wrappers.TimeLimit(MDPEnv(random_mdp(n_states)), time_limit)
    if kind == "numbers":
        return env
    space, observations = _looks(kind, n_states)
    return gym.wrappers.TransformObservation(env, observations.__getitem__, space)
