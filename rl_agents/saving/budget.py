"""Keeping a small file from asking for a huge network."""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

import torch
from torch.nn.modules.module import register_module_parameter_registration_hook

# Building a policy may create layers that it then replaces.
_SPARE_FACTOR, _SPARE_WEIGHTS, _WEIGHTS_PER_TENSOR = 4, 2**22, 2**10


@contextlib.contextmanager
def no_larger_than(parameters: dict[str, Any]) -> Iterator[None]:
    """Stop the building of modules that far outgrow these state dictionaries, before they are filled."""
    stored = [t for state in parameters.values() for t in state.values() if isinstance(t, torch.Tensor)]
    left = (
        _SPARE_FACTOR * sum(t.untyped_storage().nbytes() // t.element_size() for t in stored) + _SPARE_WEIGHTS
    )
    thread = threading.get_ident()

    def charge(_module: Any, _name: str, parameter: torch.Tensor | None) -> None:
        nonlocal left
        if parameter is not None and threading.get_ident() == thread:
            left -= parameter.numel() + _WEIGHTS_PER_TENSOR
            if left < 0:
                raise ValueError("its settings describe a far larger model than its weights fill")

    with register_module_parameter_registration_hook(charge):
        yield
