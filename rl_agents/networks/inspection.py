"""All that we read of the private attributes of torch's modules and optimizers."""

import torch
from torch import nn

from rl_agents.networks.activations import slope_of

_MODULE_HOOKS = "_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks"


def has_hooks(module: nn.Module) -> bool:
    """Whether calling the module may do more than its class's `forward`."""
    attributes = vars(module)
    return "forward" in attributes or any(attributes[name] for name in _MODULE_HOOKS)


def has_gradient_hooks(tensor: torch.Tensor) -> bool:
    return bool(tensor._backward_hooks)


def has_step_hooks(optimizer: torch.optim.Optimizer) -> bool:
    return bool(optimizer._optimizer_step_pre_hooks or optimizer._optimizer_step_post_hooks)


def children(module: nn.Module) -> list[nn.Module]:
    """Unlike `module.children()`, this repeats a module that is used twice."""
    return [child for child in module._modules.values() if child is not None]


class Snapshot:
    """The modules and tensors under `root`. Torch's public walk takes longer than a small network's pass."""

    def __init__(self, root: nn.Module) -> None:
        names = "_modules", "_parameters", *_MODULE_HOOKS
        self._registries = [vars(module)[name] for module in root.modules() for name in names]
        self._contents = [registry.copy() for registry in self._registries]
        self._sloped = [module for module in root.modules() if isinstance(module, nn.LeakyReLU | nn.ELU)]
        self._slopes = [*map(slope_of, self._sloped)]
        self._tensors = list(root.parameters())
        self._addresses = [*map(torch.Tensor.data_ptr, self._tensors)]

    def is_current(self) -> bool:
        """False once someone has replaced a module or a tensor, as `to` and `load_from_vector` do, or added a hook."""
        try:
            is_unchanged = (
                self._registries == self._contents and [*map(slope_of, self._sloped)] == self._slopes
            )
        except RuntimeError:  # a replaced tensor was compared with the old one by value
            return False
        return is_unchanged and [*map(torch.Tensor.data_ptr, self._tensors)] == self._addresses
