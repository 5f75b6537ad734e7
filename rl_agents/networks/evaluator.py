"""Outputs for batches of any size, from a network that is kept from one call to the next."""

import threading
from collections.abc import Sequence

import numpy as np
from torch import nn

from rl_agents.networks.building import build_reader
from rl_agents.networks.inspection import Snapshot
from rl_agents.networks.row_encoder import RowEncoder


class Evaluator(Snapshot):
    """Stands for the modules under `root` for as long as it `is_current`."""

    def __init__(
        self, root: nn.Module, branches: Sequence[nn.Module], encoder: RowEncoder, trunk: nn.Module
    ) -> None:
        # Enough rows to make a call's cost small, and few enough to stay in cache.
        self._piece = 512 if sum(tensor.numel() for tensor in root.parameters()) < 2**16 else 128
        self.n_branches = len(branches)
        self._network = build_reader(branches, encoder, self._piece, trunk)
        self._lock = threading.Lock()  # the network has room for one batch
        super().__init__(root)

    def __call__(self, rows: np.ndarray, dtype: type = float) -> np.ndarray:
        if len(rows) <= self._piece:
            with self._lock:
                return self._network.evaluate(rows).astype(dtype)
        starts = range(0, len(rows), self._piece)
        return np.concatenate([self(rows[start : start + self._piece], dtype) for start in starts])
