"""Dueling heads (Wang et al., 2016): Q(s, a) = V(s) + A(s, a) - mean A(s, ·)."""

import copy

import numpy as np
import torch
from stable_baselines3.common.torch_layers import create_mlp
from stable_baselines3.dqn.policies import DQNPolicy, QNetwork
from torch import nn

from rl_agents.compiling import jitable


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


@jitable
def join_streams(outputs: np.ndarray) -> None:
    """Turn rows of advantages followed by the value into rows that begin with Q."""
    for row in outputs:
        row += row[-1] - row[:-1].sum() / (len(row) - 1)


@jitable
def split_gradient(row: np.ndarray) -> None:
    """Turn the gradient of Q, followed by 0, into that of the advantages and the value."""
    total = row.sum()
    row -= total / (len(row) - 1)
    row[-1] = total
