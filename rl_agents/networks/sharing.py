"""Memory that torch and compiled code both work on. NumPy owns it, so it outlives whatever torch does.

`tensor.numpy()` is no safe view to keep: torch moves a storage, and frees its old place, when the tensor is
sent to another process.
"""

import math
from collections.abc import Callable
from functools import partial
from weakref import WeakValueDictionary

import numpy as np
import torch

CACHE_LINE = 64

_arrays_by_address: WeakValueDictionary[int, np.ndarray] = WeakValueDictionary()


def aligned(allocate: Callable[..., np.ndarray], *shape: int, dtype: type = np.float32) -> np.ndarray:
    """An array from `np.zeros` or `np.empty` that starts on a cache line, as torch's do."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = allocate(size + CACHE_LINE, np.uint8)
    return room[-room.ctypes.data % CACHE_LINE :][:size].view(dtype).reshape(shape)


aligned_zeros, aligned_empty = partial(aligned, np.zeros), partial(aligned, np.empty)


def tensor_over(array: np.ndarray) -> torch.Tensor:
    """A tensor on the memory of a contiguous array, which `array_of` will find again."""
    _arrays_by_address[array.ctypes.data] = array
    return torch.from_numpy(array)


def is_safe_to_view(tensor: torch.Tensor) -> bool:
    """Whether NumPy owns its memory, or it lies between processes already, where torch leaves it."""
    storage = tensor.untyped_storage()
    return tensor.is_cpu and (storage.data_ptr() in _arrays_by_address or storage.is_shared())


@torch.inference_mode(False)
def array_of(tensor: torch.Tensor) -> np.ndarray:
    """A view of a CPU tensor that can never dangle. If need be, the tensor first moves into NumPy's memory.

    Should torch move the tensor later, the two part: a `Snapshot` tells.
    """
    if not (is_safe_to_view(tensor) and tensor.is_contiguous()):
        tensor.data = tensor_over(tensor.detach().numpy().copy())
    view, owner = tensor.detach().numpy(), _arrays_by_address.get(tensor.untyped_storage().data_ptr())
    if owner is None or not view.size:
        return view
    return np.ndarray(view.shape, view.dtype, owner, view.ctypes.data - owner.ctypes.data)
