"""A module's parameters as views of one flat array, and arithmetic on such arrays."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import torch
from numpy import float32

from rl_agents.compiling import Kernel, jitable

_CACHE_LINE = 64
# Decaying sums pass through the denormal numbers, which many processors handle a hundred times slower.
_NEGLIGIBLE = float32(1e-30)


def aligned(allocate: Callable[..., np.ndarray], *shape: int, dtype: type = np.float32) -> np.ndarray:
    """An array from `np.zeros` or `np.empty` that starts on a cache line, as torch's do."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = allocate(size + _CACHE_LINE, np.uint8)
    return room[-room.ctypes.data % _CACHE_LINE :][:size].view(dtype).reshape(shape)


aligned_zeros, aligned_empty = partial(aligned, np.zeros), partial(aligned, np.empty)


class FlatParameters:
    """Moves parameters into one tensor, `values`, with the `free` ones last, unless they are there."""

    def __init__(self, owned: Iterable[torch.Tensor], free: Sequence[torch.Tensor]) -> None:
        # Sizes that keep their successors on a cache line go first.
        self.tensors = [*sorted(owned, key=lambda tensor: tensor.nbytes % _CACHE_LINE > 0), *free]
        if len({(tensor.dtype, tensor.device) for tensor in self.tensors}) != 1:
            raise ValueError("A network needs parameters, all of one type and on one device.")
        if self.tensors[0].dtype != torch.float32:
            raise ValueError(f"A network's parameters must be float32, not {self.tensors[0].dtype}.")
        *starts, self._size = itertools.accumulate((tensor.numel() for tensor in self.tensors), initial=0)
        self.offsets = dict(zip(self.tensors, starts, strict=True))
        self.first_free = self._size - sum(tensor.numel() for tensor in free)
        if (values := self._flat_behind(self.tensors)) is None:
            values = torch.cat([tensor.detach().reshape(-1) for tensor in self.tensors])
            for tensor, view in zip(self.tensors, self.split(values), strict=True):
                tensor.data = view
        self.values = values

    @cached_property
    def gradient(self) -> torch.Tensor:
        """Like `values`. From its first use, each trainable parameter's `grad` is a view of it."""
        gradient = self._flat_behind([tensor.grad for tensor in self.tensors])
        if is_new := gradient is None:
            gradient = torch.from_numpy(aligned_zeros(self._size)).to(self.values.device)
        assert gradient is not None
        for tensor, view in zip(self.tensors, self.split(gradient), strict=True):
            if is_new and tensor.grad is not None:
                view.copy_(tensor.grad)
            tensor.grad = view if tensor.requires_grad else None
        return gradient

    @classmethod
    def as_they_lie(cls, tensors: Sequence[torch.Tensor]) -> Self | None:
        """For reading alone: nothing is moved or given a gradient. None unless they share one array already."""
        storage = tensors[0].untyped_storage()
        if not all(
            tensor.dtype == torch.float32
            and tensor.is_contiguous()
            and tensor.untyped_storage().data_ptr() == storage.data_ptr()
            for tensor in tensors
        ):
            return None
        self = cls.__new__(cls)
        self.tensors, self.offsets = [*tensors], {tensor: int(tensor.storage_offset()) for tensor in tensors}
        self.values = tensors[0].new_empty(0).set_(storage)
        self.first_free = len(self.values)
        self.gradient = torch.from_numpy(aligned_empty(len(self.values)))  # never touched
        return self

    def _flat_behind(self, views: Sequence[Any]) -> torch.Tensor | None:
        """The flat tensor that `split` gave these views of, if there is one."""
        if any(view is None for view in views):
            return None
        flat = views[0].new_empty(0).set_(views[0].untyped_storage())
        fits = len(flat) == self._size and all(map(torch.Tensor.is_set_to, views, self.split(flat)))
        return flat if fits else None

    def split(self, flat: torch.Tensor) -> list[torch.Tensor]:
        """Views of `flat`, shaped like `tensors`."""
        return [
            flat[start : start + tensor.numel()].view(tensor.shape) for tensor, start in self.offsets.items()
        ]

    def arrays(self, tensor: torch.Tensor) -> tuple[np.ndarray, np.ndarray]:
        """One parameter's stretch of `values` and of `gradient`."""
        span = slice(self.offsets[tensor], self.offsets[tensor] + tensor.numel())
        return self.values[span].numpy(), self.gradient[span].numpy()


@jitable
def flushed(x: float32) -> float32:
    return float32(0) if abs(x) < _NEGLIGIBLE else x


@Kernel
def blend(y: np.ndarray, keep: float, x: np.ndarray, scale: float) -> None:
    """`y = keep * y + scale * x`"""
    if len(y) != len(x):
        raise ValueError("Only arrays of one length can be blended.")
    of_y, of_x = float32(keep), float32(scale)
    if keep == 0:
        for i in range(len(y)):
            y[i] = of_x * x[i]
    else:
        for i in range(len(y)):
            y[i] = flushed(of_y * y[i] + of_x * x[i])
