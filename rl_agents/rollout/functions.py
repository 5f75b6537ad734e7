"""The actor and the critic as one function of a batch of observations, for the loop."""

from typing import Any, NamedTuple

import numpy as np

from rl_agents.compiling import copy_into, jitable, jitable_methods, notice_ctrl_c


@jitable_methods
class LinearFunction(NamedTuple):
    """A table or a linear approximator, which learns by plain gradient ascent."""

    approximator: Any
    spread: np.ndarray

    def all_outputs(self, x: np.ndarray, out: np.ndarray, will_ascend: bool) -> None:
        for row in range(len(x)):
            copy_into(out, row, self.approximator.values(x[row]))

    def actor_outputs(self, x: np.ndarray, out: np.ndarray) -> None:
        self.all_outputs(x, out, False)

    def log_std(self) -> np.ndarray:
        return self.spread

    def ascend(self, x: np.ndarray, gradient: np.ndarray, log_std_gradient: np.ndarray, rate: float) -> None:
        for row in range(len(x)):
            for output in range(gradient.shape[1]):
                self.approximator.ascend(x[row], output, rate * gradient[row, output])
        for k in range(len(self.spread)):
            self.spread[k] += rate * log_std_gradient[k]


@jitable_methods
class NetworkFunction(NamedTuple):
    """A network with its optimizer. A batch longer than `capacity` goes through in pieces."""

    network: Any
    capacity: int
    max_grad_norm: float

    def all_outputs(self, x: np.ndarray, out: np.ndarray, will_ascend: bool) -> None:
        for start in range(0, len(x), self.capacity):
            notice_ctrl_c()
            piece = x[start : start + self.capacity]
            remember = will_ascend and len(x) <= self.capacity
            outputs = self.network.forward(piece) if remember else self.network.evaluate(piece)
            for row in range(len(piece)):
                copy_into(out, start + row, outputs[row])

    def actor_outputs(self, x: np.ndarray, out: np.ndarray) -> None:
        outputs = self.network.evaluate_first(x)
        for row in range(len(x)):
            for k in range(outputs.shape[1]):
                out[row, k] = outputs[row, k]

    def log_std(self) -> np.ndarray:
        return self.network.free_parameters()

    def ascend(self, x: np.ndarray, gradient: np.ndarray, log_std_gradient: np.ndarray, rate: float) -> None:
        network = self.network
        network.zero_grad()
        negate(gradient.flat)  # optimizers descend
        negate(log_std_gradient.flat)
        for start in range(0, len(x), self.capacity):
            notice_ctrl_c()
            if len(x) > self.capacity:
                network.forward(x[start : start + self.capacity])
            network.backward(gradient[start : start + self.capacity])
        if len(log_std_gradient):
            network.add_free_gradient(log_std_gradient)
        network.step(rate, self.max_grad_norm)


@jitable
def negate(numbers: Any) -> None:
    for index in range(len(numbers)):
        numbers[index] = -numbers[index]
