"""The grids are random FrozenLake maps, which `GridWorld` reads as they are, with the same slip and rewards. Stepping
takes random NumPy-integer actions and resets after each episode. Our frames have up to four times FrozenLake's
pixels. The other rows use a random MDP with five actions and six outcomes for each, where episodes last about twenty
steps. A vector step counts all copies together, and its peer is `SyncVectorEnv` over copies of our own environment,
which is faster than over FrozenLake. No peer reads MDPs from arrays, functions or files, so those rows stand beside
the least that any reader must do.
"""

import csv
import itertools
import tempfile
from functools import cache, partial
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from gymnasium.vector import SyncVectorEnv

from benchmarks.sweep.timing import Race, Row, repeated, timed
from rl_envs import MDP, MDPEnv, MDPVectorEnv

SIDES, STATES, COPIES = (10, 32, 100), (100, 1000, 10_000), (8, 64, 1024)
LAKE, RANDOM = "lake, 100/1k/10k cells", "random MDP, 100/1k/10k states"
ACTIONS, OUTCOMES = 5, 6


def lake_makers(side, make=gym.make, **options):
    rows = generate_random_map(side, p=0.9, seed=side)
    return (
        partial(make, "RLCourse/GridWorld-v0", layout=rows, slip=2 / 3, step_reward=0, **options),
        partial(make, "FrozenLake-v1", desc=rows, **options),
    )


def on_lakes(side_of, **options):
    """The race in which `side_of(env)` runs on our lake and on Gymnasium's."""
    return lambda side: Race(*(side_of(make()) for make in lake_makers(side, **options)))


@cache
def random_table(n_states):
    rng, shape = np.random.default_rng(n_states), (n_states, ACTIONS, OUTCOMES)
    next_state = rng.integers(n_states, size=shape)
    columns = rng.dirichlet(np.ones(OUTCOMES), shape[:2]), next_state, rng.normal(size=shape).round(4)
    ends = rng.random(shape) < 0.05
    return np.rec.fromarrays([*columns, ends]).tolist()


def random_mdp(n_states):
    return MDP.from_table(random_table(n_states))


def stepping(env):
    actions = itertools.cycle(np.random.default_rng(0).integers(env.action_space.n, size=5000))
    env.reset(seed=0)

    def side(count):
        for action in itertools.islice(actions, count):
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()

    return side


def drawing(env):
    step = stepping(env)
    return repeated(lambda: (step(1), env.render()))


def sweeping_p(env):
    """One sweep of value iteration, as a student writes it."""
    base, V = env.unwrapped, [0.0] * env.observation_space.n

    def sweep():
        for s in range(len(V)):
            V[s] = max(sum(p * (r + 0.9 * V[to]) for p, to, r, _ in base.P[s][a]) for a in range(4))

    return repeated(sweep)


def dense_tables(side):
    ours, theirs = lake_makers(side)
    P = theirs().unwrapped.P

    def read_ours():
        env = ours()
        return timed(lambda _: (env.T, env.R))

    def fill_from_p():
        T, R = np.zeros((len(P), 4, len(P))), np.zeros((len(P), 4))
        for s, a in np.ndindex(R.shape):
            for p, to, r, _ in P[s][a]:
                T[s, a, to] += p
                R[s, a] += p * r

    return Race(repeated(read_ours), repeated(fill_from_p))


def single():
    beside = "FrozenLake-v1"
    yield Row(LAKE, "`env.step`", beside, on_lakes(stepping), SIDES)
    limited = on_lakes(stepping, max_episode_steps=200)
    yield Row(LAKE, "`env.step`, with `max_episode_steps`", beside, limited, SIDES)
    yield Row(LAKE, "`env.reset`", beside, on_lakes(lambda env: repeated(env.reset)), SIDES)
    yield Row(LAKE, "`gym.make`", beside, lambda side: Race(*map(repeated, lake_makers(side))), SIDES)
    yield Row(
        LAKE,
        "a sweep over `P` in Python",
        "the same over a plain dict",
        on_lakes(sweeping_p),
        SIDES,
        floor=True,
    )
    yield Row("lake, 25/100/1k cells", "`T` and `R`, first use", "a loop over `P`", dense_tables, (5, 10, 32))
    for mode in ("ansi", "rgb_array"):
        race = on_lakes(drawing, render_mode=mode)
        yield Row("lake, 25/100/1k cells", f"step and `render`, {mode}", beside, race, (5, 10, 32))


def vector_stepping(envs):
    rng = np.random.default_rng(0)
    batches = itertools.cycle(list(rng.integers(envs.single_action_space.n, size=(200, envs.num_envs))))
    envs.reset(seed=0)
    return repeated(lambda: envs.step(next(batches)))


def vector_race(make_mdp, copies, mode="NextStep"):
    mdp = make_mdp()
    sync = SyncVectorEnv([partial(MDPEnv, mdp)] * copies, autoreset_mode=mode)
    return Race(vector_stepping(MDPVectorEnv(mdp, copies, mode)), vector_stepping(sync))


def vector():
    def lake():
        return lake_makers(10)[0]().mdp

    def making(copies):
        native, _ = lake_makers(10, gym.make_vec, num_envs=copies)
        return Race(repeated(native), repeated(partial(native, vectorization_mode="sync")))

    lakes, randoms, beside = "lake, 8/64/1,024 copies", "random MDP, 8/64/1,024 copies", "SyncVectorEnv"
    yield Row(lakes, "vector `step`", beside, partial(vector_race, lake), COPIES)
    yield Row(lakes, "vector `step`, SameStep", beside, partial(vector_race, lake, mode="SameStep"), COPIES)
    yield Row(randoms, "vector `step`", beside, partial(vector_race, partial(random_mdp, 1000)), COPIES)
    yield Row(lakes, "`gym.make_vec`", beside, making, COPIES)


def from_dense(n_states):
    mdp = random_mdp(n_states)
    T, R = mdp.T, mdp.R
    return Race(repeated(lambda: MDP.from_arrays(T, R)), repeated(lambda: np.flatnonzero(T != 0)))


def from_sparse(n_states):
    mdp = random_mdp(n_states)
    T, R = mdp.sparse_T(), mdp.R
    return Race(repeated(lambda: MDP.from_arrays(T, R)), repeated(lambda: (T.tocoo(), T.sum(axis=1))))


def from_table(n_states):
    P = random_table(n_states)

    def flatten():
        items = itertools.chain.from_iterable(outcome for state in P for row in state for outcome in row)
        return np.fromiter(items, float)

    return Race(repeated(lambda: MDP.from_table(P)), repeated(flatten))


def from_function(n_states):
    P = random_table(n_states)

    def successors(s, a):
        yield from P[s][a]

    def call_and_number():
        index = {}
        return [
            (p, index.setdefault(to, len(index)), r, ends)
            for s, a in np.ndindex(n_states, ACTIONS)
            for p, to, r, ends in successors(s, a)
        ]

    return Race(repeated(lambda: MDP.from_function(successors, 0, range(ACTIONS))), repeated(call_and_number))


def from_csv(folder, n_states):
    path, P = Path(folder, f"{n_states}.csv"), random_table(n_states)
    rows = (
        f"room {s},door {a},room {to},{p},{r},{ends}\n"
        for s, a in np.ndindex(n_states, ACTIONS)
        for p, to, r, ends in P[s][a]
    )
    path.write_text("state,action,next_state,probability,reward,terminated\n" + "".join(rows))

    def split_and_convert():
        with path.open(newline="") as file:
            return [
                (*row[:3], float(row[3]), float(row[4]))
                for row in itertools.islice(csv.reader(file), 1, None)
            ]

    return Race(repeated(lambda: MDP.from_csv(path)), repeated(split_and_convert))


def discretized(bins):
    step = stepping(gym.make("MountainCar-v0"))
    return Race(
        repeated(lambda: MDP.discretize("MountainCar-v0", bins)), repeated(lambda: step(bins**2 * 3 * 10))
    )


def readers():
    row = partial(Row, floor=True)
    dense = "random MDP, 30/100/1k states"
    yield row(dense, "`from_arrays`, dense", "finding what is not 0", from_dense, (30, 100, 1000))
    yield row(RANDOM, "`from_arrays`, sparse", "copying and summing rows", from_sparse, STATES)
    yield row(RANDOM, "`from_table`, as in `from_env`", "flattening `P`", from_table, STATES)
    yield row(RANDOM, "`from_function`", "calling it, numbering states", from_function, STATES)
    yield row("MountainCar, 10/32/100 bins", "`discretize`", "as many steps", discretized, SIDES)
    with tempfile.TemporaryDirectory() as folder:
        yield row(RANDOM, "`from_csv`", "`csv.reader` and `float`", partial(from_csv, folder), STATES)


GROUPS = {"single": single, "vector": vector, "readers": readers}
