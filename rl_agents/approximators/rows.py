"""Observations as the input of a torch policy."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, CombinedExtractor, FlattenExtractor

from rl_agents.networks.rows import LARGEST, Rows


class RowEncoder:
    """Encodes observations as a network's rows."""

    def __init__(self, space: spaces.Space, normalize_images: bool) -> None:
        self.rows = Rows(space, normalize_images)
        self.shape: tuple[int, ...] = (self.rows.size,)
        self.dtype = self.rows.dtype
        # Python checks a short vector sooner than NumPy does.
        self._is_short = isinstance(space, spaces.Box) and space.shape == self.shape and self.rows.size <= 32
        # SB3's extractors know no Tuple, whose parts reach them side by side.
        self.torch_space = spaces.flatten_space(space) if isinstance(space, spaces.Tuple) else space

    def encode(self, observation: Any) -> np.ndarray:
        is_short = self._is_short and type(observation) is np.ndarray and observation.shape == self.shape
        if is_short and math.hypot(*observation.tolist()) < LARGEST:
            return observation
        row = np.empty(self.shape, self.dtype)
        self.rows.write(row, observation)
        return row

    def encode_batch(self, observations: Any) -> np.ndarray:
        return self.rows.encode(observations)


def extractor_of(space: spaces.Space) -> type[BaseFeaturesExtractor]:
    return CombinedExtractor if isinstance(space, spaces.Dict) else FlattenExtractor
