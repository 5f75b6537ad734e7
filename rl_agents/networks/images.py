"""The network for SB3's `NatureCNN` on the CPU, alone or within a `CombinedExtractor`."""

import itertools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import torch

from rl_agents.networks.compiled import CompiledNetwork
from rl_agents.networks.convolutions import Convolutions

_LEAST_SHARE, _MOST_THREADS = 8, 8


class Team:
    """Shares out a batch among as many threads as torch uses. `new_member` is given its capacity."""

    def __init__(self, new_member: Callable[[int], Convolutions], capacity: int) -> None:
        size = max(1, min(torch.get_num_threads(), _MOST_THREADS, capacity // _LEAST_SHARE))
        self._members = [new_member(max(-(-capacity // size), 2 * _LEAST_SHARE)) for _ in range(size)]
        self._shares: list[tuple[Convolutions, slice]] = []

    def forward(self, images: np.ndarray, features: np.ndarray) -> None:
        size = max(1, min(len(self._members), len(images) // _LEAST_SHARE))
        ends = itertools.pairwise(len(images) * i // size for i in range(size + 1))
        self._shares = [(member, slice(*pair)) for member, pair in zip(self._members, ends, strict=False)]
        self._run(lambda member, share: member.forward(images[share], features[share]))

    def backward(self, feature_gradient: np.ndarray) -> None:
        self._run(lambda member, share: member.backward(feature_gradient[share]))
        for member, _ in self._shares:
            member.add_gradient()

    def _run(self, work: Callable[[Convolutions, slice], None]) -> None:
        if len(self._shares) == 1:
            return work(*self._shares[0])
        # Threads that outlived the call would be missing in a forked process.
        with ThreadPoolExecutor(len(self._shares) - 1) as threads:
            others = [threads.submit(work, *share) for share in self._shares[1:]]
            work(*self._shares[0])
        for other in others:
            other.result()


class Tower(NamedTuple):
    """A `NatureCNN`, with a pass through its convolutions for `forward` and one for `evaluate`."""

    remembered: Team
    passing: Team
    dense: CompiledNetwork


class Part(NamedTuple):
    """Some columns of the rows, and the head's inputs that they become: through a tower, or as they are."""

    columns: slice
    features: slice
    tower: Tower | None


class ImageNetwork:
    """`CompiledNetwork`'s methods, for rows of bytes. Its arithmetic is compiled, but only Python can call it."""

    compiled = False

    def __init__(self, parts: list[Part], head: CompiledNetwork) -> None:
        self._parts, self._head = parts, head

    def __getattr__(self, name: str) -> Any:
        """The head shares its parameters, gradient and optimizer with the towers."""
        return getattr(self._head, name)

    def forward(self, inputs: np.ndarray) -> np.ndarray:
        return self._head.forward(self._features(inputs, remember=True))

    def evaluate(self, inputs: np.ndarray) -> np.ndarray:
        return self._head.evaluate(self._features(inputs, remember=False))

    def evaluate_first(self, inputs: np.ndarray) -> np.ndarray:
        return self._head.evaluate_first(self._features(inputs, remember=False))

    def backward(self, output_gradient: np.ndarray) -> None:
        n_rows = len(output_gradient)
        self._head.backward(output_gradient)
        for _, features, tower in self._parts:
            if tower:
                tower.dense.backward(self._head.deltas.inputs[:n_rows, features])
                tower.remembered.backward(tower.dense.deltas.inputs[:n_rows])

    def _features(self, inputs: np.ndarray, remember: bool) -> np.ndarray:
        joined = self._head.passing.inputs
        if len(inputs) > len(joined) or inputs.shape[1] != self._parts[-1].columns.stop:
            raise ValueError("The batch exceeds the network's capacity, or its rows have the wrong length.")
        inputs, joined = np.ascontiguousarray(inputs, np.uint8), joined[: len(inputs)]
        for columns, features, tower in self._parts:
            if tower:
                flattened = (tower.dense.remembered if remember else tower.dense.passing).inputs[
                    : len(inputs)
                ]
                (tower.remembered if remember else tower.passing).forward(inputs[:, columns], flattened)
                joined[:, features] = (tower.dense.forward if remember else tower.dense.evaluate)(flattened)
            else:
                joined[:, features] = inputs[:, columns].view(np.float32)
        return joined
