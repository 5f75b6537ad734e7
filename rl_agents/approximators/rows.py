"""Observations as the input of a torch policy."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, CombinedExtractor, FlattenExtractor

from rl_agents.networks import Rows
from rl_agents.training.spaces import stack


class RowEncoder:
    """Encodes observations as a network's rows."""

    def __init__(self, space: spaces.Space, normalize_images: bool) -> None:
        self.rows = Rows(space, normalize_images)
        self.shape: tuple[int, ...] = (self.rows.size,)
        self.dtype = self.rows.dtype
        self._is_vector = isinstance(space, spaces.Box) and self.dtype == np.float32
        # SB3's extractors know no Tuple, whose parts reach them side by side.
        self.torch_space = spaces.flatten_space(space) if isinstance(space, spaces.Tuple) else space

    def encode(self, observation: Any) -> np.ndarray:
        if not self._is_vector:
            return self.encode_batch(stack(self.rows.space, [observation]))[0]
        row = np.asarray(observation).ravel()
        if len(row) != self.rows.size or not math.isfinite(sum(row.tolist())):
            raise ValueError(f"The observation {observation} is not {self.rows.size} finite numbers")
        return row

    def encode_batch(self, observations: Any) -> np.ndarray:
        rows = self.rows.encode(observations)
        if self.dtype == np.float32 and not np.isfinite(rows).all():
            raise ValueError("An observation holds NaN or infinity")
        return rows


def extractor_of(space: spaces.Space) -> type[BaseFeaturesExtractor]:
    return CombinedExtractor if isinstance(space, spaces.Dict) else FlattenExtractor
