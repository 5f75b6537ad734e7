"""The network for any module, optimizer and device."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from rl_agents.networks import flat, optimizers
from rl_agents.networks.row_encoder import RowEncoder
from rl_agents.networks.sharing import aligned_zeros, array_of, tensor_over


class TorchReader:
    """Outputs without gradients."""

    def __init__(
        self, trunk: nn.Module, branches: Sequence[nn.Module], encoder: RowEncoder, device: torch.device
    ) -> None:
        self._trunk, self._branches, self._encoder, self._device = trunk, branches, encoder, device
        modules = [module for top in (trunk, *branches) for module in top.modules()]
        plain = [module for module in modules if type(module).train is nn.Module.train]
        own = [module for module in reversed(modules) if module not in plain]

        def set_training_mode(training: bool) -> None:
            for module in plain:
                vars(module)["training"] = training  # all that `train` would do, much sooner
            for module in own:
                module.train(training)

        self.set_training_mode: Callable[[bool], None] = set_training_mode

    def evaluate(self, inputs: np.ndarray) -> np.ndarray:
        with torch.no_grad():
            return self._run(inputs, self._branches, training=False).numpy(force=True)

    def evaluate_first(self, inputs: np.ndarray) -> np.ndarray:
        with torch.no_grad():
            return self._run(inputs, self._branches[:1], training=False).numpy(force=True)

    def _run(self, inputs: np.ndarray, branches: Sequence[nn.Module], training: bool) -> torch.Tensor:
        self.set_training_mode(training)
        features = self._encoder.module_input(inputs, self._device)
        if type(self._trunk) is not nn.Identity:  # which stands for none, and must not set off global hooks
            features = self._trunk(features)
        outputs = [branch(features) for branch in branches]
        return outputs[0] if len(outputs) == 1 else torch.cat(outputs, dim=1)


class TorchNetwork(TorchReader):
    """`CompiledNetwork`'s methods, through autograd. Off the CPU, its flat arrays are tensors."""

    compiled = False

    def __init__(
        self,
        trunk: nn.Module,
        branches: Sequence[nn.Module],
        encoder: RowEncoder,
        parameters: flat.FlatParameters,
        optimizer: torch.optim.Optimizer | optimizers.OptimizerState,
    ) -> None:
        super().__init__(trunk, branches, encoder, parameters.values.device)
        self._optimizer = optimizer
        self._flat = parameters
        self._gradient = parameters.gradient
        self._totals = {tensor: tensor.grad for tensor in parameters.tensors if tensor.requires_grad}
        self._free = {
            tensor for tensor in self._totals if parameters.offsets[tensor] >= parameters.first_free
        }
        self._reached = {*self._free}  # by a gradient. The optimizer skips the others, as in torch
        self._outputs = torch.empty(0)
        self.parameters, self.gradient = self._expose(parameters.values), self._expose(self._gradient)

    def forward(self, inputs: np.ndarray) -> np.ndarray:
        with torch.enable_grad():
            self._outputs = self._run(inputs, self._branches, training=True)
        return self._outputs.numpy(force=True)

    def backward(self, output_gradient: np.ndarray) -> None:
        if len(output_gradient) != len(self._outputs):
            raise ValueError("backward needs one row for each row of the last forward.")
        weights = torch.as_tensor(output_gradient, dtype=torch.float32, device=self._device)
        for tensor in self._totals:
            tensor.grad = None
        self._outputs.backward(weights)
        for tensor, total in self._totals.items():
            if tensor.grad is not None:
                self._reached.add(tensor)
                tensor.grad = total.add_(tensor.grad)  # type: ignore[union-attr]

    def zero_grad(self) -> None:
        self._gradient.zero_()
        self._reached = {*self._free}

    def step(self, learning_rate: float, max_grad_norm: float) -> float:
        if isinstance(self._optimizer, optimizers.OptimizerState):
            self._optimizer.has_gradient[:] = [tensor in self._reached for tensor in self._flat.tensors]
            return optimizers.step(
                self._optimizer, self.parameters, self.gradient, learning_rate, max_grad_norm
            )
        norm = torch.linalg.vector_norm(self._gradient)
        self._gradient.mul_((max_grad_norm / (norm + 1e-6)).clamp(max=1))
        self._optimizer.zero_grad()
        for tensor in self._reached:
            tensor.grad = self._totals[tensor]
        for group in (
            () if math.isnan(learning_rate) else self._optimizer.param_groups
        ):  # NaN: their own rates
            group["lr"] = float(learning_rate)  # a NumPy number would make the saved state a pickle
        self._optimizer.step()
        return norm.item()

    def blend(self, y: Any, keep: float, x: Any, scale: float) -> None:
        if isinstance(y, np.ndarray):
            flat.blend(y, keep, x, scale)
        elif keep == 0:
            torch.mul(x, scale, out=y)
        else:
            y.mul_(keep).add_(x, alpha=scale)

    def zeros(self, n_rows: int) -> Any:
        return self._expose(tensor_over(aligned_zeros(n_rows, len(self._gradient))).to(self._device))

    def free_parameters(self) -> np.ndarray:
        return array_of(self._flat.values[self._flat.first_free :].cpu())

    def add_free_gradient(self, gradient: np.ndarray) -> None:
        for tensor in self._free:  # a frozen one's gradient must not count in the clipped norm
            start = self._flat.offsets[tensor]
            own = gradient[start - self._flat.first_free :][: tensor.numel()]
            self._gradient[start : start + len(own)] += torch.as_tensor(own, device=self._device)

    def _expose(self, tensor: torch.Tensor) -> Any:
        return array_of(tensor) if self._device.type == "cpu" else tensor
