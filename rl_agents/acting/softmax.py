"""Softmax and sampling from it, for exploration and for policy gradients."""

import math

import numpy as np

from rl_agents.compiling import jitable


@jitable
def largest(values: np.ndarray) -> float:
    best = values[0]
    for a in range(1, len(values)):
        best = values[a] if values[a] > best else best
    return best


@jitable
def softmax(preferences: np.ndarray, beta: float, scratch: np.ndarray) -> np.ndarray:
    """π(a) ∝ exp(β preferences[a]), computed from the differences to the largest so that nothing overflows."""
    pi, best, total = scratch[: len(preferences)], largest(preferences), 0.0
    for a in range(len(pi)):
        pi[a] = math.exp(beta * (preferences[a] - best))
        total += pi[a]
    for a in range(len(pi)):
        pi[a] /= total
    return pi


@jitable
def sample(pi: np.ndarray, u: float) -> int:
    """The action that the uniform number `u` falls on; never one of probability 0."""
    chosen = 0
    for a in range(len(pi)):
        chosen = a if u >= 0 and pi[a] > 0 else chosen
        u -= pi[a]
    return chosen
