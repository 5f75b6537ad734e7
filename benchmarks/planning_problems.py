"""The families of problems that the planners are timed on. Each builder takes a rough number of states."""

import math

import gymnasium as gym
import numpy as np
from scipy.stats import poisson

from rl_envs import MDP

SEED = 0
MOVES = np.array([(-1, 0), (0, 1), (1, 0), (0, -1)])


def from_outcomes(probability, next_state, reward, terminated=False, initial=0) -> MDP:
    """From arrays that broadcast to `[states, actions, outcomes]`."""
    columns = np.broadcast_arrays(probability, next_state, reward, terminated)
    S, A, K = columns[0].shape
    return MDP(S, A, np.arange(S * A + 1) * K, *(column.ravel() for column in columns), initial=initial)


def racetrack(n: int) -> MDP:
    """An L-shaped track with speeds 0 to 4 each way. One push in ten fails, and a crash leads back to the start."""
    side = max(3, round(math.sqrt(n / 25 / 0.55)))
    width = -(-side // 3)
    cells = np.full((side + 5, side + 5), -1)
    road = np.logical_or.outer(np.arange(side) < width, np.arange(side) >= side - width)
    cells[:side, :side][road] = np.arange(road.sum())
    cell, vx, vy, ax, ay, works = np.ix_(
        range(road.sum()), range(5), range(5), [-1, 0, 1], [-1, 0, 1], [1, 0]
    )
    vx, vy = np.clip(vx + ax * works, 0, 4), np.clip(vy + ay * works, 0, 4)
    x, y = np.argwhere(road).T[:, cell]
    x, y = x + vx, y + vy
    next_state = np.where(cells[x, y] < 0, 0, cells[x, y] * 25 + vx * 5 + vy)
    finished = (x >= side) & (y >= side - width)
    return from_outcomes([0.9, 0.1], next_state.reshape(-1, 9, 2), -1.0, finished.reshape(-1, 9, 2))


def corridors(n: int) -> MDP:
    """A square maze that is one winding corridor, with slip 0.2 and a cost per step."""
    side = round(math.sqrt(n))
    row, column, action, slip = np.ix_(range(side), range(side), range(4), [0, 1, 3])
    down, right = np.moveaxis(MOVES[(action + slip) % 4], -1, 0)
    new_row, new_column = np.clip(row + down, 0, side - 1), np.clip(column + right, 0, side - 1)
    # Corridors are two cells wide, and their doors alternate between the two ends.
    door = np.where(np.minimum(row, new_row) // 2 % 2, 0, side - 1)
    new_row = np.where((row // 2 != new_row // 2) & (column != door), row, new_row)
    next_state = (new_row * side + new_column).reshape(-1, 4, 3)
    return from_outcomes([0.8, 0.1, 0.1], next_state, -1.0, next_state == side * side - 1)


def replacement(n: int) -> MDP:
    """Rust's bus engine: mileage rises by 0 to 2 a month and makes upkeep dearer, until the engine is replaced."""
    mileage, keep, driven = np.ix_(range(n), [1, 0], range(3))
    cost = np.where(keep, 20 * mileage / n, 10.0)
    return from_outcomes([0.35, 0.6, 0.05], np.minimum(mileage * keep + driven, n - 1), -cost)


def warehouse(n: int) -> MDP:
    """Order any of 20 lot sizes, then meet a Poisson demand of up to 14 lots. The stock is counted in units."""
    lot = max(1, n // 40)
    stock, order, demand = np.ix_(range(n), np.arange(20) * lot, np.arange(15) * lot + lot // 3)
    available = np.minimum(stock + order, n - 1)
    sold = np.minimum(available, demand)
    reward = (4.0 * sold - 2.0 * order - 0.1 * available) / lot - 5.0 * (order > 0)
    chance = poisson.pmf(np.arange(15), 5)
    return from_outcomes(chance / chance.sum(), available - sold, reward)


def dense(n: int) -> MDP:
    """Five actions, each of which may lead to any state."""
    rng = np.random.default_rng(SEED)
    return from_outcomes(rng.dirichlet(np.ones(n), (n, 5)), np.arange(n), rng.normal(size=(n, 5, 1)))


def taxi(n: int) -> MDP:
    """Taxi's rules in an open square town with a stand in each corner."""
    side = max(2, round(math.sqrt(n / 20)))
    stands = np.array([0, side - 1, side * (side - 1), side * side - 1, -1])
    row, column, rider, goal, action = np.ix_(range(side), range(side), range(5), range(4), range(6))
    down, right = np.moveaxis(np.vstack([MOVES, [(0, 0)] * 2])[action], -1, 0)
    cell = np.clip(row + down, 0, side - 1) * side + np.clip(column + right, 0, side - 1)
    boards = (action == 4) & (cell == stands[rider])
    arrives = (action == 5) & (rider == 4) & (cell == stands[goal])
    reward = np.where(arrives, 20.0, np.where((action >= 4) & ~boards, -10.0, -1.0))
    next_state = (cell * 5 + np.where(boards, 4, rider)) * 4 + goal
    columns = (array.reshape(-1, 6, 1) for array in np.broadcast_arrays(next_state, reward, arrives))
    return from_outcomes(1.0, *columns, initial=6)


def grid(n: int) -> MDP:
    """The open GridWorld: slip 0.2, a cost per step, a good exit and a bad one."""
    return MDP.from_env(gym.make("RLCourse/GridWorld-v0", size=round(math.sqrt(n))))


def forest(n: int) -> MDP:
    """A forest ages a year, is thinned back to half its age, or is felled. A fire may take all of it first."""
    age, action, burns = np.ix_(range(n), range(3), [0, 1])
    left = np.choose(action, [age, age // 2, 0 * age])
    reward = (np.sqrt(age) - np.sqrt(left) - 0.5 * (action > 0)) * (1 - burns)
    return from_outcomes([0.98, 0.02], np.minimum(left + 1, n - 1) * (1 - burns), reward)


def sailing(n: int) -> MDP:
    """Sail across a square lake in eight directions. A leg costs more the nearer it is to the shifting wind."""
    side = max(3, round(math.sqrt(n / 8)))
    row, column, wind, course, shift = np.ix_(range(side), range(side), range(8), range(8), [-1, 0, 1])
    down, right = (np.round(part(course * np.pi / 4)).astype(int) for part in (np.sin, np.cos))
    cell = np.clip(row + down, 0, side - 1) * side + np.clip(column + right, 0, side - 1)
    cost = np.array([1, 2, 3, 4, 20, 4, 3, 2])[(course - wind) % 8] * np.hypot(down, right)
    columns = np.broadcast_arrays(cell * 8 + (wind + shift) % 8, -cost, cell == side * side - 1)
    return from_outcomes([0.3, 0.4, 0.3], *(array.reshape(-1, 8, 3) for array in columns))


def pig(n: int) -> MDP:
    """The dice game for one: roll or bank, and a 1 loses the turn's points. Reach the target in few turns."""
    target = round(math.sqrt(2 * n))
    banked, held = np.nonzero(np.add.outer(range(target), range(target)) < target)
    number = np.zeros((target + 6, target + 6), int)
    number[banked, held] = np.arange(banked.size)
    state, rolls, die = np.ix_(range(banked.size), [1, 0], range(1, 7))
    goes_on = rolls * (die > 1)
    banked, held = banked[state] + held[state] * (1 - rolls), (held[state] + die) * goes_on
    return from_outcomes(1 / 6, number[banked, held], goes_on - 1.0, banked + held >= target)


def epidemic(n: int) -> MDP:
    """People fall ill, recover and lose their immunity, one at a time. Three levels of distancing cost more each."""
    people = round(math.sqrt(2 * n))
    ill, immune = np.nonzero(np.add.outer(range(people), range(people)) < people)
    number = np.zeros((people + 1, people + 1), int)
    number[ill, immune] = np.arange(ill.size)
    state, level, event = np.ix_(range(ill.size), range(3), range(3))
    ill, immune = ill[state], immune[state]
    rates = np.choose(
        event,
        [(1.5 - 0.5 * level) * (ill + 0.1) * (1 - (ill + immune) / (people - 1)), 0.6 * ill, 0.1 * immune],
    )
    rates = np.maximum(rates, 0)
    next_state = number[ill + np.array([1, -1, 0])[event], immune + np.array([0, 1, -1])[event]]
    return from_outcomes(
        rates / rates.sum(axis=2, keepdims=True), next_state, -10 * ill / people - level**2 / 2
    )


def fishery(n: int) -> MDP:
    """Catch one of eight shares of a stock, whose rest grows logistically under one of five kinds of weather."""
    stock, share, weather = np.ix_(range(n), np.arange(8) / 10, [0.7, 0.9, 1.0, 1.1, 1.3])
    left = stock * (1 - share)
    grown = weather * left * (1 + 0.6 * (1 - left / n)) + 1
    next_state = np.minimum(grown, n - 1).astype(int)
    return from_outcomes([0.1, 0.2, 0.4, 0.2, 0.1], next_state, np.sqrt(stock * share / n), initial=n // 2)


def battery(n: int) -> MDP:
    """Charge, hold or discharge a battery, at a price that wanders and is drawn back to its mean."""
    side = round(math.sqrt(n))
    charge, price, flow, shock = np.ix_(range(side), range(side), [-2, -1, 0, 1, 2], [-1, 0, 1])
    new_charge = np.clip(charge + flow * max(1, side // 20), 0, side - 1)
    new_price = np.clip(np.rint(0.9 * price + 0.05 * side + shock * side / 8), 0, side - 1).astype(int)
    bought = (new_charge - charge) / side
    reward = -bought * price / side - 0.05 * abs(bought)
    next_state = (new_charge * side + new_price).reshape(-1, 5, 3)
    return from_outcomes([0.3, 0.4, 0.3], next_state, reward.reshape(-1, 5, 1))
