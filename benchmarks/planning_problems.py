"""The families of problems that `planning.py` solves. Each builder takes a rough number of states."""

import math

import gymnasium as gym
import numpy as np
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from scipy.sparse import coo_array
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.stats import binom

from rl_envs import MDP

SEED = 0


def from_outcomes(probability: np.ndarray, next_state: np.ndarray, reward: np.ndarray) -> MDP:
    """A continuing problem from arrays that broadcast to `[states, actions, outcomes]`."""
    columns = np.broadcast_arrays(probability, next_state, reward)
    S, A, K = columns[0].shape
    never = np.zeros(S * A * K, bool)
    return MDP(S, A, np.arange(S * A + 1) * K, *(column.ravel() for column in columns), never, copy=False)


def grid(n: int) -> MDP:
    """The open GridWorld: slip 0.2, a cost per step, a good exit and a bad one."""
    return MDP.from_env(gym.make("RLCourse/GridWorld-v0", size=round(math.sqrt(n))))


def shuffled(n: int) -> MDP:
    """The same grid with its states numbered at random."""
    mdp = grid(n)
    S, A = mdp.n_states, mdp.n_actions
    order = np.random.default_rng(SEED).permutation(S)
    rows = (order[:, None] * A + np.arange(A)).ravel()
    lengths = np.diff(mdp.offsets)[rows]
    offsets = np.append(0, lengths.cumsum())
    k = np.arange(offsets[-1]) + (mdp.offsets[rows] - offsets[:-1]).repeat(lengths)
    next_state = order.argsort()[mdp.next_state[k]]
    return MDP(S, A, offsets, mdp.probability[k], next_state, mdp.reward[k], mdp.terminated[k], copy=False)


def maze(n: int) -> MDP:
    """A random spanning tree of a square's cells, slip 0.2, 1 to pay per step until the last cell."""
    side = round(math.sqrt(n))
    S, cells = side * side, np.arange(side * side).reshape(side, side)
    first = np.append(cells[:, :-1], cells[:-1])
    second = np.append(cells[:, 1:], cells[1:])
    lengths = 1 + np.random.default_rng(SEED).random(first.size)
    first, second = minimum_spanning_tree(coo_array((lengths, (first, second)), shape=(S, S))).nonzero()
    moves, across = cells.reshape(S, 1).repeat(4, axis=1), second == first + 1
    moves[first, np.where(across, 1, 2)], moves[second, np.where(across, 3, 0)] = second, first
    moves[-1] = S - 1
    next_state = moves[:, (np.arange(4)[:, None] + [0, 1, 3]) % 4].ravel()
    reward = np.where(cells.ravel() == S - 1, 0.0, -1.0).repeat(12)
    probability = np.tile([0.8, 0.1, 0.1], S * 4)
    return MDP(
        S, 4, np.arange(S * 4 + 1) * 3, probability, next_state, reward, next_state == S - 1, copy=False
    )


def random(n: int, actions: int = 4, successors: int = 5) -> MDP:
    """Successors anywhere, with random probabilities, and rewards between 0 and 1."""
    rng, shape = np.random.default_rng(SEED), (n, actions, successors)
    weights = rng.random(shape)
    next_state = rng.integers(n, size=shape, dtype=np.int32)
    return from_outcomes(
        weights / weights.sum(axis=2, keepdims=True), next_state, rng.random((n, actions, 1))
    )


def random_wide(n: int) -> MDP:
    return random(n, actions=8, successors=10)


def inventory(n: int) -> MDP:
    """Order 0, 2, 4 or 6 units, then meet a demand of 0 to 4. Holding stock has a concave cost."""
    stock, order, demand = np.ix_(np.arange(n), np.arange(4) * 2, np.arange(5))
    available = np.minimum(stock + order, n - 1)
    sold = np.minimum(available, demand)
    reward = 3.0 * sold - order - 2.0 * (order > 0) - 0.3 * np.sqrt(available - sold)
    return from_outcomes(binom.pmf(demand, 4, 0.5), available - sold, reward)


def queues(n: int) -> MDP:
    """Two queues in series: admit or refuse each arrival, and put the one server on either queue."""
    side = round(math.sqrt(n))
    first, second, admit, serve_first = np.ix_(np.arange(side), np.arange(side), [0, 1], [0, 1])
    arrives = admit * (first < side - 1)
    moves = serve_first * (first > 0) * (second < side - 1)
    leaves = (1 - serve_first) * (second > 0)
    state, cost = first * side + second, 0.05 * first + 0.1 * second

    def outcomes(arrival: np.ndarray, service: np.ndarray) -> np.ndarray:
        return np.stack(np.broadcast_arrays(arrival, service), axis=-1).reshape(side * side, 4, 2)

    next_state = outcomes(state + side * arrives, state + (1 - side) * moves - leaves)
    return from_outcomes(np.array([0.3, 0.7]), next_state, outcomes(5.0 * arrives - cost, 0.0 * moves - cost))


def deterministic(n: int) -> MDP:
    return random(n, successors=1)


def lake(n: int) -> MDP:
    """Gymnasium's slippery FrozenLake, on a random map with one hole in ten."""
    return MDP.from_env(gym.make("FrozenLake-v1", desc=generate_random_map(round(math.sqrt(n)), 0.9, SEED)))


def rough_grid(n: int) -> MDP:
    """The slippery grid with a random reward for entering each cell, so that it is best never to leave."""
    mdp = grid(n)
    reward = np.random.default_rng(SEED).random(mdp.n_states)[mdp.next_state] * ~mdp.terminated
    return MDP(mdp.n_states, 4, mdp.offsets, mdp.probability, mdp.next_state, reward, mdp.terminated)


MAIN = {build.__name__: build for build in (grid, shuffled, maze, random, inventory, queues)}
FAMILIES = MAIN | {build.__name__: build for build in (random_wide, deterministic, lake, rough_grid)}
