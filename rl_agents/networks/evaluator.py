"""Outputs for batches of any size, from a network that is kept from one call to the next."""

from collections.abc import Callable
from typing import Any

import numpy as np
from torch import nn

from rl_agents.networks.building import Network

_ROWS_PER_PIECE = 128


class Evaluator:
    """Stands for the modules under `root` as they were when it was made, for as long as it `is_current`."""

    def __init__(self, root: nn.Module, build: Callable[[int], Network]) -> None:
        self._network = build(_ROWS_PER_PIECE)
        modules = list(root.modules())
        # Walking the modules through torch's public methods takes longer than a small network's forward pass.
        names = "_modules", "_parameters", "_forward_hooks", "_forward_pre_hooks"
        self._registries = [vars(module)[name] for module in modules for name in names]
        self._contents = [registry.copy() for registry in self._registries]
        self._tensors = list(root.parameters())
        self._addresses = self._read_addresses()

    def is_current(self) -> bool:
        """False once someone has replaced a module or a tensor, or added a hook."""
        try:
            return self._registries == self._contents and self._read_addresses() == self._addresses
        except RuntimeError:  # a replaced tensor was compared with the old one by value
            return False

    def _read_addresses(self) -> list[Any]:
        return [tensor.data_ptr() for tensor in self._tensors]

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        if len(rows) <= _ROWS_PER_PIECE:
            return self._network.evaluate(rows).astype(float)
        starts = range(0, len(rows), _ROWS_PER_PIECE)
        return np.concatenate([self(rows[start : start + _ROWS_PER_PIECE]) for start in starts])
