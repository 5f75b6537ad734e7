"""A sum tree that draws slots in proportion to their priorities.

A node has eight children, one cache line. A batch moves through the tree level by level, so that its
cache misses overlap. Sums are always added up afresh: rounding errors cannot gather in an empty subtree.
"""

from typing import NamedTuple

import numpy as np

from rl_agents.compiling import jitable_methods
from rl_agents.networks.sharing import aligned_zeros

_CHILDREN = 8
_JUST_BELOW_ONE = 1 - 2**-50


@jitable_methods
class SumTree(NamedTuple):
    sums: np.ndarray  # level by level, from the leaves to the root
    starts: np.ndarray  # where each level begins

    def total(self) -> float:
        return self.sums[self.starts[-1]]

    def refresh(self, slots: np.ndarray | tuple[int]) -> None:
        """Bring the sums above `slots` up to date."""
        for level in range(1, len(self.starts)):
            below, here = self.starts[level - 1], self.starts[level]
            for slot in slots:
                node = slot >> (3 * level)
                children = self.sums[below + node * _CHILDREN :]
                total = 0.0
                for child in range(_CHILDREN):
                    total += children[child]
                self.sums[here + node] = total

    def find(self, masses: np.ndarray, slots: np.ndarray) -> None:
        """Write the slot in which the running sum of priorities passes each mass. Uses up `masses`."""
        slots.fill(0)
        for level in range(len(self.starts) - 1, 0, -1):
            below, here = self.starts[level - 1], self.starts[level]
            for i in range(len(slots)):
                # Staying below the node's own sum is what keeps rounding from reaching an empty child.
                mass = min(masses[i], self.sums[here + slots[i]] * _JUST_BELOW_ONE)
                children = self.sums[below + slots[i] * _CHILDREN :]
                total, passed, chosen = 0.0, 0.0, 0
                for child in range(_CHILDREN - 1):
                    total += children[child]
                    passed = max(passed, total * (total <= mass))
                    chosen += total <= mass
                slots[i], masses[i] = slots[i] * _CHILDREN + chosen, mass - passed


def new_tree(n_slots: int) -> SumTree:
    starts, width = [0], n_slots
    while width > 1:
        width = -(-width // _CHILDREN)
        starts.append(starts[-1] + width * _CHILDREN)
    return SumTree(aligned_zeros(starts[-1] + 1, dtype=float), np.array(starts))
