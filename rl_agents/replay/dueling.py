"""Dueling heads (Wang et al., 2016): Q(s, a) = V(s) + A(s, a) - mean A(s, ·)."""

import copy
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.torch_layers import create_mlp
from stable_baselines3.dqn.policies import DQNPolicy, QNetwork
from torch import nn

from rl_agents.compiling import Kernel, jitable


class DuelingHead(nn.Module):
    """The two streams share all hidden layers but the last."""

    def __init__(self, network: QNetwork) -> None:
        super().__init__()
        shared, own, activation = network.net_arch[:-1], network.net_arch[-1:], network.activation_fn
        width = shared[-1] if shared else network.features_dim
        self.shared = nn.Sequential(*create_mlp(network.features_dim, 0, shared, activation))
        self.advantage = nn.Sequential(*create_mlp(width, int(network.action_space.n), own, activation))
        self.value = nn.Sequential(*create_mlp(width, 1, own, activation))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        hidden = self.shared(features)
        advantage = self.advantage(hidden)
        return self.value(hidden) + advantage - advantage.mean(dim=1, keepdim=True)


def make_dueling(policy: DQNPolicy) -> None:
    if type(policy.q_net) is not QNetwork:
        raise ValueError(
            f"dueling=True replaces the head of SB3's QNetwork, not of {type(policy.q_net).__name__}"
        )
    head = DuelingHead(policy.q_net)
    policy.q_net.q_net, policy.q_net_target.q_net = head, copy.deepcopy(head).eval()  # type: ignore[assignment]
    options = {"lr": policy.optimizer.defaults["lr"], **policy.optimizer_kwargs}
    policy.optimizer = policy.optimizer_class(policy.q_net.parameters(), **options)
    for module in policy.q_net, policy.q_net_target:
        vars(module)["save"] = _refuse_to_save


class DuelingPolicy(DQNPolicy):
    """Its `load` opens what `policy.save` wrote of a DQN with `dueling=True`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        make_dueling(self)


def _refuse_to_save(path: str) -> None:
    raise TypeError("SB3's classes could not load a network with dueling=True: save the policy or the agent")


@Kernel.rare
def join_streams(streams: np.ndarray, q: np.ndarray) -> None:
    """Write Q for rows of advantages followed by the value."""
    n_actions = q.shape[1]
    for i in range(len(streams)):
        offset = streams[i, n_actions] - _total(streams[i, :n_actions]) / n_actions
        for a in range(n_actions):
            q[i, a] = streams[i, a] + offset


@Kernel.rare
def split_gradient(q_gradient: np.ndarray, streams: np.ndarray) -> None:
    """Write the gradient of the advantages and the value, given that of Q."""
    n_actions = q_gradient.shape[1]
    for i in range(len(q_gradient)):
        streams[i, n_actions] = total = _total(q_gradient[i])
        for a in range(n_actions):
            streams[i, a] = q_gradient[i, a] - total / n_actions


@jitable
def _total(values: np.ndarray) -> float:
    total = 0.0
    for value in values:  # `sum` would make each process import Numba's linear algebra, and SciPy
        total += value
    return total
