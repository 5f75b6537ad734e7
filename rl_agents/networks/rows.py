"""Observations as flat rows, the one form that networks and replay buffers see."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space


class _Part(NamedTuple):
    key: Any
    space: Any
    is_image: bool
    columns: slice


class Rows:
    """Lays the parts of an observation side by side, as float32, with discrete parts one-hot.

    If a part is an image, rows are bytes instead: pixels as they are, and four bytes for any other number.
    """

    def __init__(self, space: spaces.Space, normalize_images: bool = True) -> None:
        self.space, self.normalize_images = space, normalize_images
        parts: dict[Any, spaces.Space] = {None: space}
        if isinstance(space, spaces.Dict | spaces.Tuple):
            parts = space.spaces if isinstance(space, spaces.Dict) else dict(enumerate(space.spaces))
        self.dtype = np.dtype(np.uint8 if any(map(is_image_space, parts.values())) else np.float32)
        self.size = 0
        self._parts = []
        for key, part in parts.items():
            if not isinstance(part, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
                raise ValueError(f"A network cannot take observations from {part}, which is in {space}.")
            is_image = is_image_space(part)
            width = spaces.flatdim(part) * (1 if is_image else 4 // self.dtype.itemsize)
            self._parts.append(_Part(key, part, is_image, slice(self.size, self.size + width)))
            self.size += width

    def encode(self, observations: Any) -> np.ndarray:
        """Rows for a batch of observations, as a `VecEnv` gives them."""
        blocks = []
        for part in self._parts:
            values = np.asarray(observations if part.key is None else observations[part.key])
            values = values.reshape(-1, math.prod(part.space.shape))
            if isinstance(part.space, spaces.Discrete | spaces.MultiDiscrete):
                values = _one_hot(values, part.space)
            blocks.append(
                np.ascontiguousarray(values, np.uint8 if part.is_image else np.float32).view(self.dtype)
            )
        return blocks[0] if len(blocks) == 1 else np.concatenate(blocks, axis=1)

    def preprocessed(self, rows: torch.Tensor) -> Any:
        """What SB3's `preprocess_obs` would hand to a features extractor."""
        if isinstance(self.space, spaces.Tuple):
            return torch.cat([self._preprocess(part, rows).flatten(1) for part in self._parts], dim=1)
        parts = {part.key: self._preprocess(part, rows) for part in self._parts}
        return parts if isinstance(self.space, spaces.Dict) else parts[None]

    def observations(self, rows: torch.Tensor) -> Any:
        """The observations that `encode` was given, as tensors."""
        parts = {part.key: self._decode(part, rows) for part in self._parts}
        if isinstance(self.space, spaces.Tuple):
            return tuple(parts.values())
        return parts if isinstance(self.space, spaces.Dict) else parts[None]

    def _preprocess(self, part: _Part, rows: torch.Tensor) -> torch.Tensor:
        block = rows[:, part.columns]
        if part.is_image:
            pixels = block.reshape(-1, *part.space.shape).float()
            return pixels.div_(255) if self.normalize_images else pixels
        if block.dtype == torch.uint8:
            block = block.flatten().clone().view(torch.float32).view(len(rows), -1)
        if isinstance(part.space, spaces.Discrete | spaces.MultiDiscrete):
            return block
        return block.reshape(-1, *part.space.shape)

    def _decode(self, part: _Part, rows: torch.Tensor) -> torch.Tensor:
        values = rows[:, part.columns] if part.is_image else self._preprocess(part, rows)
        if isinstance(part.space, spaces.Discrete | spaces.MultiDiscrete):
            blocks = values.split(_counts(part.space).tolist(), dim=1)
            values = torch.stack([block.argmax(dim=1) for block in blocks], dim=1)
            values += values.new_tensor(np.ravel(part.space.start))
        return values.reshape(-1, *part.space.shape)


class RawRows(Rows):
    """Rows for a module that does its own preprocessing, as SB3's policies do."""

    def preprocessed(self, rows: torch.Tensor) -> Any:
        return self.observations(rows)


def _counts(space: spaces.Discrete | spaces.MultiDiscrete) -> np.ndarray:
    return np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)


def _one_hot(values: np.ndarray, space: spaces.Discrete | spaces.MultiDiscrete) -> np.ndarray:
    counts = _counts(space)
    indices = values.astype(np.int64) - np.ravel(space.start)
    if (outside := (indices < 0) | (indices >= counts)).any():
        raise ValueError(f"The observation {values[outside.any(axis=1)][0].squeeze()} is outside {space}.")
    one_hot = np.zeros((len(values), counts.sum()), np.float32)
    np.put_along_axis(one_hot, indices + (counts.cumsum() - counts), 1, axis=1)
    return one_hot
