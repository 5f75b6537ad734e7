"""The network for plain MLPs on the CPU, which works in place on the torch module's memory."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from rl_agents.compiling import jitable, jitable_methods
from rl_agents.compiling.decorators import INLINED
from rl_agents.networks import flat, mlp, optimizers
from rl_agents.networks.sharing import aligned_zeros


@jitable_methods
class CompiledNetwork(NamedTuple):
    """Outputs are views, which the next call of the same kind (`forward` or `evaluate…`) overwrites."""

    parameters: np.ndarray
    gradient: np.ndarray
    layers: np.ndarray
    remembered: mlp.Pass
    passing: mlp.Pass
    deltas: mlp.Pass
    optimizer: optimizers.OptimizerState
    n_remembered: np.ndarray
    n_first_layers: int
    n_first_outputs: int
    first_free: int
    differentiates_inputs: bool

    @property
    def compiled(self) -> bool:
        return True

    def forward(self, inputs: np.ndarray) -> np.ndarray:
        """Every branch's outputs for a batch of rows, remembered for one `backward`."""
        copy_batch(self.remembered.inputs, inputs)
        self.n_remembered[0] = len(inputs)
        mlp.forward(self.layers, self.parameters, self.remembered, len(inputs))
        return self.remembered.outputs[: len(inputs)]

    def evaluate(self, inputs: np.ndarray) -> np.ndarray:
        """Every branch's outputs, leaving the last `forward` undisturbed."""
        copy_batch(self.passing.inputs, inputs)
        mlp.forward(self.layers, self.parameters, self.passing, len(inputs))
        return self.passing.outputs[: len(inputs)]

    def evaluate_first(self, inputs: np.ndarray) -> np.ndarray:
        """The first branch's outputs alone."""
        copy_batch(self.passing.inputs, inputs)
        mlp.forward(self.layers[: self.n_first_layers], self.parameters, self.passing, len(inputs))
        return self.passing.outputs[: len(inputs), : self.n_first_outputs]

    def backward(self, output_gradient: np.ndarray) -> None:
        """Add the gradient of `sum(output_gradient * outputs)`, for the last `forward`, to `gradient`."""
        n_rows = len(output_gradient)
        if n_rows != self.n_remembered[0]:
            raise ValueError("backward needs one row for each row of the last forward.")
        copy_batch(self.deltas.outputs, output_gradient)
        passes = self.remembered, self.deltas
        mlp.backward(self.layers, self.parameters, self.gradient, *passes, n_rows, self.differentiates_inputs)

    def zero_grad(self) -> None:
        self.gradient.fill(0)

    def step(self, learning_rate: float, max_grad_norm: float) -> float:
        """Clip `gradient`, let the optimizer descend along it, and return its norm before clipping."""
        return optimizers.step(self.optimizer, self.parameters, self.gradient, learning_rate, max_grad_norm)

    def blend(self, y: np.ndarray, keep: float, x: np.ndarray, scale: float) -> None:
        """`y = keep * y + scale * x`, for arrays like `parameters`."""
        flat.blend(y, keep, x, scale)

    def zeros(self, n_rows: int) -> np.ndarray:
        """Rows like `parameters`, such as traces. Compiled loops cannot call this."""
        return aligned_zeros(n_rows, len(self.parameters))

    def free_parameters(self) -> np.ndarray:
        """The parameters that belong to no branch, such as a Gaussian's log σ."""
        return self.parameters[self.first_free :]

    def add_free_gradient(self, gradient: np.ndarray) -> None:
        free = self.gradient[self.first_free :]
        for i in range(len(free)):
            free[i] += gradient[i]


@jitable
def copy_batch(room: np.ndarray, batch: np.ndarray) -> None:
    if len(batch) > len(room) or batch.shape[1] != room.shape[1]:
        raise ValueError("The batch exceeds the network's capacity, or its rows have the wrong length.")
    _copy_rows(room, batch)


def _copy_rows(room: np.ndarray, batch: np.ndarray) -> None:
    room[: len(batch)] = batch


@overload(_copy_rows, strict=False, jit_options=INLINED)
def _(room: Any, batch: Any) -> Callable[[Any, Any], None]:
    def copy_without_allocating(room: Any, batch: Any) -> None:
        for row in range(batch.shape[0]):
            for column in range(batch.shape[1]):
                room[row, column] = batch[row, column]

    return copy_without_allocating
