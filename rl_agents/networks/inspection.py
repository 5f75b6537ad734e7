"""All that we read of the private attributes of torch's modules and optimizers."""

import inspect
from collections.abc import Callable
from itertools import chain
from operator import attrgetter
from typing import Any

import torch
from torch import nn
from torch.nn.modules import module as all_modules
from torch.optim.optimizer import _global_optimizer_post_hooks, _global_optimizer_pre_hooks

from rl_agents.networks.sharing import is_safe_to_view

_MODULE_HOOKS = "_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks"
_GLOBAL_HOOKS = [vars(all_modules)[f"_global{name}"] for name in _MODULE_HOOKS]
# What the compiled twins read from a module when they are built.
_MODULE_SETTINGS = ("negative_slope", "alpha", "normalize_images", "stride", "padding", "dilation")
_gradient_hooks = attrgetter("_backward_hooks", "_post_accumulate_grad_hooks")


def has_hooks(module: nn.Module) -> bool:
    """Whether calling the module may do other than the `forward` that its class was written with."""
    return (
        _is_patched(module, "forward")
        or any(vars(module)[name] for name in _MODULE_HOOKS)
        or any(_GLOBAL_HOOKS)
    )


def _is_patched(owner: Any, name: str) -> bool:
    # Torch itself wraps each optimizer's `step`.
    homes = {
        "torch.optim.optimizer",
        "torch.utils._contextlib",
        *(base.__module__ for base in type(owner).__mro__),
    }

    def is_foreign(function: Any) -> bool:
        return getattr(function, "__globals__", {}).get("__name__") not in homes

    method: Any = getattr(type(owner), name, None)
    return name in vars(owner) or is_foreign(inspect.unwrap(method, stop=is_foreign))


def has_gradient_hooks(tensor: torch.Tensor) -> bool:
    return any(_gradient_hooks(tensor))


def has_step_hooks(optimizer: torch.optim.Optimizer) -> bool:
    return _is_patched(optimizer, "step") or any(_step_hooks(optimizer))


def _step_hooks(optimizer: torch.optim.Optimizer) -> list[Any]:
    own = optimizer._optimizer_step_pre_hooks, optimizer._optimizer_step_post_hooks
    return [*own, _global_optimizer_pre_hooks, _global_optimizer_post_hooks]


def children(module: nn.Module) -> list[nn.Module]:
    """Unlike `module.children()`, this repeats a module that is used twice."""
    return [child for child in module._modules.values() if child is not None]


# By the words for its change, a function that reads something. They run after every callback, so they are
# written for speed: torch's public walk over the modules takes longer than a small network's pass.
Readings = dict[str, Callable[[], Any]]


class Snapshot:
    """All that a network or a view of memory, built just before, assumes of some modules and their optimizer.

    Values may change in place, and so may the learning rate, which every step is given anew.
    """

    def __init__(self, root: nn.Module, optimizer: torch.optim.Optimizer | None = None) -> None:
        self.root, self.optimizer = root, optimizer
        readings = _module_readings(root) | (_training_readings(root, optimizer) if optimizer else {})
        self._modules = [*root.modules()]  # kept alive, so that no new one gets the identity of an old one
        self._readings = [(change, read, read()) for change, read in readings.items()]

    def is_current(self) -> bool:
        return self.what_changed() is None

    def what_changed(self) -> str | None:
        for change, read, before in self._readings:
            if read() != before:
                return change
        return None


def _module_readings(root: nn.Module) -> Readings:
    kinds, attributes = {type(module) for module in root.modules()}, [*map(vars, root.modules())]
    hooks = [each[name] for each in attributes for name in _MODULE_HOOKS] + _GLOBAL_HOOKS
    settings = [(each, name) for each in attributes for name in _MODULE_SETTINGS if name in each]
    members = [
        each[name] for each in attributes for name in ("_modules", "_parameters", "_buffers") if each[name]
    ]
    tensors = [*root.parameters(), *root.buffers()]
    childless = [each["_modules"] for each in attributes if not each["_modules"]]
    return {
        "a module, parameter or buffer was added or replaced": lambda: (_identities(members), any(childless)),
        "a module's hooks changed": lambda: any(hooks) and [*map(len, hooks)],
        "a module's forward or setting was replaced": lambda: (
            [each["forward"] for each in attributes if "forward" in each],
            [getattr(kind, "forward", None) for kind in kinds],
            [each[name] for each, name in settings],
        ),
        "a tensor's memory was moved or replaced": lambda: (
            [*map(torch.Tensor.data_ptr, tensors), *map(torch.Tensor.numel, tensors)]
        ),
    }


def _training_readings(root: nn.Module, optimizer: torch.optim.Optimizer) -> Readings:
    parameters = [*root.parameters()]
    # Only a compiled twin keeps views of the state. Torch's own optimizers may do with it as they like.
    owners = [owner for owner, entries in optimizer.state.items() if any(map(_is_viewed, entries.values()))]
    state = [value for owner in owners for value in optimizer.state[owner].values() if torch.is_tensor(value)]
    return {
        "a parameter's requires_grad changed": lambda: [tensor.requires_grad for tensor in parameters],
        "a parameter's hooks changed": lambda: any(chain.from_iterable(map(_gradient_hooks, parameters))),
        "the optimizer's hooks changed": lambda: (optimizer.step, any(_step_hooks(optimizer))),
        "the optimizer's param_groups were edited": lambda: [
            group | {"lr": None, "params": [*map(id, group["params"])]} for group in optimizer.param_groups
        ],
        "the optimizer's state was cleared, loaded or moved": lambda: (
            _identities([optimizer.state.get(owner, {}) for owner in owners]),
            [*map(torch.Tensor.data_ptr, state)],
        ),
    }


def _is_viewed(value: Any) -> bool:
    return torch.is_tensor(value) and is_safe_to_view(value)


def _identities(dictionaries: list[dict[Any, Any]]) -> list[int]:
    """Of their values. Tensors themselves would be compared entry by entry."""
    return [id(value) for each in dictionaries for value in each.values()]
