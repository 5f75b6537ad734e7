"""SB3's NatureCNN on the CPU: torch convolves channels-last images, and the dense layers are compiled."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.torch_layers import NatureCNN
from torch import nn

from rl_agents.compiling import Kernel, jitable
from rl_agents.networks.compiled import CompiledNetwork
from rl_agents.networks.flat import FlatParameters
from rl_agents.networks.mlp import has_hooks
from rl_agents.networks.rows import Rows
from rl_agents.networks.torch_network import TorchNetwork


def has_stock_convolutions(trunk: NatureCNN) -> bool:
    layers = list(trunk.cnn)
    return (
        [*map(type, layers)] == [nn.Conv2d, nn.ReLU] * 3 + [nn.Flatten]
        and all(layer.groups == 1 and layer.padding_mode == "zeros" for layer in layers[:-1:2])
        and not any(map(has_hooks, trunk.modules()))
        and all(tensor.requires_grad for tensor in trunk.parameters())
    )


class NatureNetwork(TorchNetwork):
    """The `TorchNetwork` of the convolutions alone, with `dense` on top of it."""

    def __init__(
        self, trunk: NatureCNN, dense: CompiledNetwork, rows: Rows, parameters: FlatParameters
    ) -> None:
        super().__init__(trunk.cnn, [nn.Identity()], rows, parameters, dense.optimizer, dense.gradient)
        self._dense = dense
        self._convolutions: list[Any] = list(trunk.cnn)[:-1:2]
        self._divisor = 255.0 if rows.normalize_images else 1.0
        self._channels, height, width = rows.space.shape or ()
        # Autograd keeps the training batch, so evaluation has its own.
        self._images = torch.empty(2, len(dense.passing.inputs), height, width, self._channels)
        _to_channels_last.prepare(np.zeros(0, np.uint8), 0, 0, 0.0, np.zeros(0, np.float32))

    def forward(self, inputs: np.ndarray) -> np.ndarray:
        return self._dense.forward(super().forward(inputs))

    def evaluate(self, inputs: np.ndarray) -> np.ndarray:
        return self._dense.evaluate(super().evaluate(inputs))

    def evaluate_first(self, inputs: np.ndarray) -> np.ndarray:
        return self._dense.evaluate_first(super().evaluate(inputs))

    def backward(self, output_gradient: np.ndarray) -> None:
        self._dense.backward(output_gradient)
        super().backward(self._dense.deltas.inputs[: len(output_gradient)])

    def _run(self, inputs: np.ndarray, branches: Sequence[nn.Module], training: bool) -> torch.Tensor:
        images = self._images[int(training), : len(inputs)]
        if inputs.size != images.numel():
            raise ValueError("The batch exceeds the network's capacity, or its rows have the wrong length.")
        pixels, area = np.ascontiguousarray(inputs, np.uint8).ravel(), self._rows.size // self._channels
        _to_channels_last(pixels, self._channels, area, self._divisor, images.numpy().ravel())
        x = images.permute(0, 3, 1, 2)
        for layer in self._convolutions:
            x = torch.conv2d(x, layer.weight, layer.bias, layer.stride, layer.padding, layer.dilation).relu_()
        return x.flatten(1)


@Kernel
def _to_channels_last(pixels: np.ndarray, channels: int, area: int, divisor: float, out: np.ndarray) -> None:
    for start in range(0, len(pixels), channels * area):
        # A constant lets the usual stack of four frames vectorise.
        if channels == 4:
            _interleave(pixels[start:], 4, area, np.float32(divisor), out[start:])
        else:
            _interleave(pixels[start:], channels, area, np.float32(divisor), out[start:])


@jitable
def _interleave(planes: np.ndarray, channels: int, area: int, divisor: np.float32, out: np.ndarray) -> None:
    for pixel in range(area):
        for channel in range(channels):
            value = np.float32(planes[np.uint64(channel * area + pixel)])
            out[np.uint64(pixel * channels + channel)] = value / divisor
