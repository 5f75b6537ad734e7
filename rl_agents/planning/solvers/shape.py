"""A quick look at how a model's states are linked. It decides which method is fast, never what is right."""

from enum import Enum, auto

import numpy as np

from rl_agents.planning.solvers.kernels import kernel
from rl_agents.planning.solvers.model import SparseModel

FEW_STATES = 150
SAMPLES = 5
NEIGHBOURS = 256
SHORT_SIGHTED = 0.93
"""Up to this gamma, a couple of hundred sweeps evaluate any policy."""


class Shape(Enum):
    NARROW = auto()
    """States lead only to states with nearby numbers, as in a queue, so elimination is cheap."""
    MIXING = auto()
    """A few steps can lead almost anywhere, or only a few steps count."""
    SPREAD_OUT = auto()
    """Most states are many steps apart, as in a grid."""


def shape_of(model: SparseModel, gamma: float) -> Shape:
    n = model.n_states
    if model.matrix.size:
        return Shape.MIXING
    if n <= FEW_STATES:
        return Shape.NARROW
    seen, queue = np.zeros(n + 1, np.uint8), np.empty(min(NEIGHBOURS, n // 2), np.int64)
    below, above, fast_growing = _explore(model, seen, queue)
    if below * above * n <= 8 * model.successor.size:
        return Shape.NARROW
    if fast_growing > SAMPLES / 2 or gamma <= 0.5 or (gamma <= SHORT_SIGHTED and pays_everywhere(model)):
        return Shape.MIXING
    return Shape.SPREAD_OUT


def pays_everywhere(model: SparseModel) -> bool:
    """Whether rewards vary all over the model, so that there is no goal to sweep outward from."""
    sample = model.reward[:: 1 + model.reward.size // 61]
    return len(set(sample.round(9).tolist())) > 12


@kernel
def _explore(model: SparseModel, seen: np.ndarray, queue: np.ndarray) -> tuple[int, int, int]:
    """Searches outward from a few states until `queue` is full.

    Returns the longest steps down and up in number, and how many searches grew threefold a step.
    """
    n, below, above, fast_growing = seen.size - 1, 1, 1, 0
    for sample in range(1, SAMPLES + 1):
        queue[0] = int(n * (0.618034 * sample % 1))
        seen[queue[0]] = seen[n] = sample
        done, count, layer_end, tripling = 0, 1, 1, 3
        while done < count < queue.size and tripling <= 3 * queue.size:
            s = queue[done]
            for k in range(model.offsets[model.first_row[s]], model.offsets[model.first_row[s + 1]]):
                target = np.int64(model.successor[k])
                if target < n:
                    below, above = max(below, s - target), max(above, target - s)
                if seen[target] != sample and count < queue.size:
                    seen[target], queue[count] = sample, target
                    count += 1
            done += 1
            if done == layer_end:
                layer_end, tripling = count, 3 * tripling
        fast_growing += count == queue.size
    return below, above, fast_growing
