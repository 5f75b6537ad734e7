"""Compiled twins of torch's optimizers, which keep their state in the torch optimizer's own tensors."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from numba.extending import register_jitable
from numpy import float32
from stable_baselines3.common.sb2_compat.rmsprop_tf_like import RMSpropTFLike

from rl_agents.compiling import Kernel, jitable
from rl_agents.networks.flat import FlatParameters, aligned_empty, aligned_zeros, flushed
from rl_agents.networks.inspection import has_step_hooks

NO_OPTIMIZER, SGD, ADAM, RMSPROP, RMSPROP_TF = range(5)
_KINDS: dict[type, int] = {
    torch.optim.SGD: SGD,
    torch.optim.Adam: ADAM,
    torch.optim.AdamW: ADAM,
    torch.optim.RMSprop: RMSPROP,
    RMSpropTFLike: RMSPROP_TF,
}
_UNSUPPORTED = ("amsgrad", "dampening", "differentiable", "maximize")
_SWITCHES = ("kind", "nesterov", "centered", "decoupled_weight_decay")
_NUMBERS = ("lr", "weight_decay", "momentum", "eps", "alpha", "beta1", "beta2")
_SETTINGS = np.dtype(
    [*((name, np.int64) for name in _SWITCHES), *((name, np.float64) for name in _NUMBERS)], align=True
)


class OptimizerState(NamedTuple):
    settings: np.ndarray
    steps: np.ndarray  # torch counts them for each tensor
    velocity: np.ndarray
    mean: np.ndarray
    mean_square: np.ndarray


def no_optimizer() -> OptimizerState:
    return OptimizerState(np.zeros(1, _SETTINGS), *(aligned_zeros(0) for _ in range(4)))


def why_no_twin(optimizer: torch.optim.Optimizer, tensors: list[torch.Tensor]) -> str | None:
    name = type(optimizer).__name__
    group, *other_groups = optimizer.param_groups
    if type(optimizer) not in _KINDS:
        return f"the optimizer {name} has no compiled twin"
    if other_groups:
        return "the optimizer has several parameter groups"
    if has_step_hooks(optimizer):
        return "the optimizer has hooks"
    if not {*tensors} <= {tensor for tensor in group["params"] if tensor.requires_grad}:
        return "some parameters are frozen"
    return next((f"{name} with {key} has no compiled twin" for key in _UNSUPPORTED if group.get(key)), None)


def twin_of(optimizer: torch.optim.Optimizer, parameters: FlatParameters) -> OptimizerState:
    """The state that `step` works on. All networks that are built on one optimizer share it."""
    if "_compiled_twin" not in vars(optimizer):
        # Torch neither pickles nor copies an optimizer's extra attributes and hooks.
        vars(optimizer)["_compiled_twin"] = twin = _Twin()
        optimizer.register_load_state_dict_post_hook(twin.adopt)
        optimizer.register_state_dict_pre_hook(twin.report_learning_rate)
    return vars(optimizer)["_compiled_twin"].attach(optimizer, parameters)


class _Twin:
    def __init__(self) -> None:
        self.state = no_optimizer()

    def attach(self, optimizer: torch.optim.Optimizer, parameters: FlatParameters) -> OptimizerState:
        self.report_learning_rate(optimizer)
        if not len(self.state.steps) or parameters.values.data_ptr() != self.parameters.values.data_ptr():
            # Pages that an optimizer does not use are never touched.
            moments = (aligned_empty(len(parameters.values)) for _ in range(3))
            self.state = OptimizerState(
                np.zeros(1, _SETTINGS), aligned_zeros(len(parameters.tensors)), *moments
            )
        self.parameters: FlatParameters = parameters
        self.adopt(optimizer)
        return self.state

    def adopt(self, optimizer: torch.optim.Optimizer) -> None:
        """Take over the optimizer's settings and state, and leave it views of our arrays."""
        group, kind, state = optimizer.param_groups[0], _KINDS[type(optimizer)], self.state
        beta1, beta2 = group.get("betas", (0, 0))
        settings = {**group, "kind": kind, "beta1": beta1, "beta2": beta2, "lr": math.nan}
        state.settings[0] = tuple(float(settings.get(name, 0)) for name in (*_SWITCHES, *_NUMBERS))
        entries: list[tuple[bool, str, np.ndarray]] = [
            (kind != SGD, "step", state.steps),
            (bool(group.get("momentum")), "momentum_buffer", state.velocity),
            (kind == ADAM, "exp_avg", state.mean),
            (kind == ADAM, "exp_avg_sq", state.mean_square),
            (bool(group.get("centered")), "grad_avg", state.mean),
            (kind in (RMSPROP, RMSPROP_TF), "square_avg", state.mean_square),
        ]
        for key, flat in ((key, torch.from_numpy(array)) for used, key, array in entries if used):
            views = flat.unbind() if key == "step" else self.parameters.split(flat)
            initial = float(kind == RMSPROP_TF and key == "square_avg")
            for tensor, view in zip(self.parameters.tensors, views, strict=True):
                known = optimizer.state[tensor].get(key)
                optimizer.state[tensor][key] = view.copy_(
                    torch.as_tensor(initial if known is None else known)
                )

    def report_learning_rate(self, optimizer: torch.optim.Optimizer) -> None:
        if len(self.state.steps) and not math.isnan(latest := float(self.state.settings["lr"][0])):
            optimizer.param_groups[0]["lr"], self.state.settings["lr"] = latest, math.nan


@Kernel
def step(
    state: OptimizerState, weights: np.ndarray, gradient: np.ndarray, learning_rate: float, max_norm: float
) -> float:
    """Clip the gradient as `clip_grad_norm_` does, descend, and return the norm before clipping."""
    settings = state.settings[0]
    if settings.kind == NO_OPTIMIZER:
        raise ValueError("This network was built without an optimizer.")
    settings.lr = learning_rate
    norm = math.sqrt(_sum_of_squares(gradient))
    if norm + 1e-6 > max_norm:
        _scale(gradient, max_norm / (norm + 1e-6))
    if settings.decoupled_weight_decay and settings.weight_decay:
        _scale(weights, 1 - learning_rate * settings.weight_decay)
    for i in range(len(state.steps)):
        state.steps[i] += 1
    if settings.kind == SGD:
        _sgd(settings, state, weights, gradient)
    elif settings.kind == ADAM:
        _adam(settings, state, weights, gradient)
    else:
        _rmsprop(settings, state, weights, gradient)
    return norm


@register_jitable(fastmath={"reassoc", "contract"})
def _sum_of_squares(x: np.ndarray) -> float:
    total = 0.0
    for start in range(0, len(x), 4096):
        block, subtotal = x[start : start + 4096], float32(0)
        for i in range(len(block)):
            subtotal += block[i] * block[i]
        total += float(subtotal)
    return total


@jitable
def _scale(x: np.ndarray, factor: float) -> None:
    for i in range(len(x)):
        x[i] *= float32(factor)


@jitable
def _sgd(settings: Any, state: OptimizerState, w: np.ndarray, gradient: np.ndarray) -> None:
    rate, decay, momentum = float32(settings.lr), float32(settings.weight_decay), float32(settings.momentum)
    velocity, nesterov = state.velocity, settings.nesterov
    for i in range(len(w)):
        g = gradient[i] + decay * w[i]
        if momentum:
            velocity[i] = v = flushed(momentum * velocity[i] + g)
            g = g + momentum * v if nesterov else v
        w[i] -= rate * g


@jitable
def _adam(settings: Any, state: OptimizerState, w: np.ndarray, gradient: np.ndarray) -> None:
    t = np.float64(state.steps[0])
    rate = float32(settings.lr / (1 - settings.beta1**t))
    unbias = float32(1 / math.sqrt(1 - settings.beta2**t))
    decay = float32(0 if settings.decoupled_weight_decay else settings.weight_decay)
    gain1, gain2 = float32(1 - settings.beta1), float32(1 - settings.beta2)
    beta2, eps = float32(settings.beta2), float32(settings.eps)
    mean, mean_square = state.mean, state.mean_square
    for i in range(len(w)):
        g = gradient[i] + decay * w[i]
        mean[i] = m = flushed(mean[i] + gain1 * (g - mean[i]))
        mean_square[i] = v = flushed(beta2 * mean_square[i] + gain2 * g * g)
        w[i] -= rate * m / (np.sqrt(v) * unbias + eps)


@jitable
def _rmsprop(settings: Any, state: OptimizerState, w: np.ndarray, gradient: np.ndarray) -> None:
    rate, decay, momentum = float32(settings.lr), float32(settings.weight_decay), float32(settings.momentum)
    alpha, gain, centered = float32(settings.alpha), float32(1 - settings.alpha), settings.centered
    # TensorFlow adds epsilon under the root, torch after it.
    inner_eps = float32(settings.eps if settings.kind == RMSPROP_TF else 0)
    outer_eps = float32(settings.eps) - inner_eps
    velocity, mean, mean_square = state.velocity, state.mean, state.mean_square
    for i in range(len(w)):
        g = gradient[i] + decay * w[i]
        mean_square[i] = v = flushed(alpha * mean_square[i] + gain * g * g)
        if centered:
            mean[i] = m = flushed(mean[i] + gain * (g - mean[i]))
            v -= m * m
        g /= np.sqrt(v + inner_eps) + outer_eps
        if momentum:
            velocity[i] = g = flushed(momentum * velocity[i] + g)
        w[i] -= rate * g
