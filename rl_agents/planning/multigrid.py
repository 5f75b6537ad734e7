"""Rough solutions of `(I - gamma P) x = b`, in time proportional to the chain however slowly it mixes.

An incomplete factorisation removes the error that differs between neighbours. What neighbours share is found
on a smaller chain, in which they are one state. This is aggregation multigrid, with a W-cycle.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rl_agents.planning.bellman import expectation
from rl_agents.planning.elimination import eliminate_within
from rl_agents.planning.kernels import vector_kernel
from rl_agents.planning.model import Floats, Indices, SparseModel, blend, running_total, sums

LEAKY = 0.2
"""A state from which this share of the weight leaves the chain needs no coarser level."""
PUSHES = 8
OVERSHOOT = 1.3
"""Corrections that are flat within each group fall short, so they are stretched."""
LAST_LEVEL_OPERATIONS = 100_000


class Factors(NamedTuple):
    """`gamma P` without self-loops. Row `s` leads to earlier states up to `middle[s]`, then to later ones."""

    first: np.ndarray
    middle: np.ndarray
    column: np.ndarray
    weight: Floats
    leak: Floats
    leaving: Floats
    inverse_pivot: Floats


class Level:
    def __init__(self, chain: SparseModel, gamma: float) -> None:
        self._chain, self._gamma, n, size = chain, gamma, chain.n_states, chain.successor.size
        first, middle, column = (np.zeros(length, np.uint32) for length in (n + 1, n, size))
        self._factors = Factors(first, middle, column, np.empty(size), np.empty(n), np.empty(n), np.empty(n))
        _factor(chain, gamma, self._factors)
        self._coarse: Level | None = None

    def coarsen(self, visits: Floats | None = None) -> None:
        """Adds all coarser levels. They weigh states by how often the chain `visits` them."""
        visits = np.ones(self._chain.n_states) if visits is None else visits
        for _ in range(PUSHES):
            _push(self._factors, visits, np.zeros(visits.size))
        pairs, pair_visits, pair = self._paired(visits)
        coarse, coarse_visits, four = Level(pairs, self._gamma)._paired(pair_visits)
        if coarse.n_states == 0:  # The pairs need no level below them.
            coarse, coarse_visits, four = pairs, pair_visits, np.arange(pairs.n_states + 1)
        if coarse.n_states:
            self._group = four[pair]
            self._share = np.append(visits, 0) / np.append(coarse_visits, np.inf)[self._group]
            self._coarse = Level(coarse, self._gamma)
            self._is_last = self._coarse._eliminated(coarse_visits) is not None
            self._goes_twice = coarse.successor.size < 0.45 * self._chain.successor.size
            if not self._is_last:
                self._coarse.coarsen(coarse_visits)

    def cycle(self, b: Floats) -> Floats:
        if self._coarse is None:
            return self._smooth(b)
        coarse, coarse_b = self._coarse, sums(self._group, self._share * b)
        coarse_x = coarse._eliminated(coarse_b[:-1]) if self._is_last else None
        if coarse_x is None:
            coarse_x = coarse.cycle(coarse_b)
            if self._goes_twice:
                coarse_x += coarse.cycle(coarse._residual(coarse_b, coarse_x))
        x = (OVERSHOOT * coarse_x).take(self._group)
        x += self._smooth(self._residual(b, x))
        return x

    def _eliminated(self, b: Floats) -> Floats | None:
        return eliminate_within(self._chain.with_reward(b), self._gamma, LAST_LEVEL_OPERATIONS)

    def _residual(self, b: Floats, x: Floats) -> Floats:
        residual = expectation(self._chain.with_reward(b[:-1]), self._gamma, x, np.zeros(x.size))
        residual -= x
        return residual

    def _smooth(self, b: Floats) -> Floats:
        x = np.zeros(b.size)
        _substitute(self._factors, b, x)
        return x

    def _paired(self, visits: Floats) -> tuple[SparseModel, Floats, Indices]:
        """The chain of pairs, the visits to each, and each state's pair. Leaky states go with END."""
        group = np.append(np.where(self._factors.leak >= LEAKY * self._factors.leaving, -2, -1), -2)
        n = _pair(self._factors, group)
        group[group < 0] = n
        members, totals = np.argsort(group[:-1], kind="stable"), sums(group[:-1], visits, n + 1)
        first = running_total(np.bincount(group)[:n])
        return blend(self._chain, first, members, visits / totals[group[:-1]], 0, group), totals[:n], group


@vector_kernel
def _factor(chain: SparseModel, gamma: float, factors: Factors) -> None:
    """The incomplete LU factorisation that changes only the diagonal."""
    first, middle, column, weight, leak, leaving, inverse_pivot = factors
    n, size = middle.size, 0
    for s in range(n):
        outcomes = range(np.uint64(chain.offsets[s]), np.uint64(chain.offsets[s + 1]))
        lost, onward, returning = 1 - gamma, 0.0, 0.0
        for later in (False, True):
            middle[s] = size
            for k in outcomes:
                target, w = chain.successor[k], gamma * chain.probability[k]
                if s < target < n if later else target < s:
                    column[np.uint64(size)], weight[np.uint64(size)] = target, w
                    size, onward = size + 1, onward + w
                lost += w if later and target == n else 0.0
        first[s + 1] = size
        for k in range(first[s], middle[s]):
            earlier = column[k]
            # Long rows are left unsearched, or the work would grow with the square of their length.
            for back in range(middle[earlier], min(first[earlier + 1], middle[earlier] + 12)):
                returning += weight[k] * inverse_pivot[earlier] * weight[back] if column[back] == s else 0.0
        leak[s], leaving[s] = lost, max(lost + onward, 1e-140)
        inverse_pivot[s] = 1 / max(leaving[s] - returning, 1e-14 * leaving[s])


@vector_kernel
def _substitute(factors: Factors, b: Floats, x: Floats) -> None:
    first, middle, column, weight, _, _, inverse_pivot = factors
    one, n = np.uint64(1), np.uint64(middle.size)
    for s in range(n):
        total, k, end = b[s], np.uint64(first[s]), np.uint64(middle[s])
        while k < end:
            total, k = total + weight[k] * x[column[k]], k + one
        x[s] = 0.0 if abs(total) < 1e-200 else total * inverse_pivot[s]  # Denormals are slow.
    for i in range(n):
        t = n - one - np.uint64(i)
        total, k, end = 0.0, np.uint64(middle[t]), np.uint64(first[t + one])
        while k < end:
            total, k = total + weight[k] * x[column[k]], k + one
        x[t] += 0.0 if abs(total) < 1e-200 else total * inverse_pivot[t]


@vector_kernel
def _push(factors: Factors, visits: Floats, arrivals: Floats) -> None:
    """Half a step of the chain, forward in time."""
    for s in range(visits.size):
        for k in range(factors.first[s], factors.first[s + 1]):
            arrivals[factors.column[k]] += factors.weight[k] * visits[s]
    for s in range(visits.size):
        visits[s] = (visits[s] + arrivals[s] / max(factors.leaving[s], 1e-6)) / 2


@vector_kernel
def _pair(factors: Factors, group: Indices) -> int:
    """Pairs each state whose group is -1 with a likely successor, or adds it to that one's group."""
    n, count = group.size - 1, 0
    for s in range(n):
        if group[s] != -1:
            continue
        best, partner = 0.0, n
        for k in range(factors.first[s], factors.first[s + 1]):
            target = factors.column[k]
            appeal = factors.weight[k] * (4 if group[target] == -1 else 1)
            if appeal > best * 1.001 and group[target] != -2:
                best, partner = appeal, target
        if group[partner] == -1:
            group[partner], count = count, count + 1
        group[s] = group[partner]
    return count
