"""The networks behind SB3's `DQNPolicy`."""

import functools
from typing import Any, NamedTuple

import numpy as np
from stable_baselines3.common.utils import get_parameters_by_name, polyak_update
from stable_baselines3.dqn.policies import DQNPolicy, QNetwork
from torch import nn

from rl_agents.compiling import jitable, jitable_methods
from rl_agents.networks import Network, RawRowEncoder, RowEncoder, TorchNetwork, build_network
from rl_agents.networks.compiled import copy_batch
from rl_agents.networks.inspection import Snapshot, has_hooks
from rl_agents.replay.dueling import DuelingHead, join_streams, split_gradient


@jitable_methods
class QFunction(NamedTuple):
    """A network's outputs as action values, which it writes to `q`."""

    network: Network
    dueling: bool
    stream_gradient: np.ndarray

    def evaluate(self, rows: np.ndarray, q: np.ndarray) -> None:
        write_q(self.network.evaluate(rows), self.dueling, q)

    def forward(self, rows: np.ndarray, q: np.ndarray) -> None:
        """The same, remembered for one `descend`."""
        write_q(self.network.forward(rows), self.dueling, q)

    def descend(self, q_gradient: np.ndarray, learning_rate: float, max_grad_norm: float) -> None:
        """The weights change in `step` of networks/optimizers.py: by default in `_adam`, as under SB3."""
        if self.dueling:
            split_gradient(q_gradient, self.stream_gradient)
        self.network.zero_grad()
        self.network.backward(self.stream_gradient[: len(q_gradient)] if self.dueling else q_gradient)
        self.network.step(learning_rate, max_grad_norm)


@jitable
def write_q(outputs: np.ndarray, dueling: bool, q: np.ndarray) -> None:
    if outputs.shape != (len(q), q.shape[1] + dueling):
        raise ValueError("The Q-network must give one value for each action of each observation")
    if dueling:
        join_streams(outputs, q)
    else:
        copy_batch(q, outputs)


class Parts(NamedTuple):
    """A Q-network, as `build_network` takes it. Dueling streams are two branches."""

    branches: list[nn.Module]
    encoder: RowEncoder
    trunk: nn.Module


def parts_of(module: Any, policy: DQNPolicy) -> Parts:
    if type(module) is not QNetwork or has_hooks(module) or "extract_features" in vars(module):
        return Parts([module], RawRowEncoder(policy.observation_space), nn.Identity())
    encoder, trunk = RowEncoder(policy.observation_space, module.normalize_images), module.features_extractor
    head: Any = module.q_net
    if type(head) is not DuelingHead or has_hooks(head):
        return Parts([head], encoder, trunk)
    join_streams.prepare(np.zeros((0, 0), np.float32), np.zeros((0, 0)))
    return Parts([head.advantage, head.value], encoder, nn.Sequential(trunk, head.shared))


class QNetworks:
    """The online and the target network, for as long as they `serve` their policy."""

    def __init__(self, policy: DQNPolicy, capacity: int) -> None:
        if {*policy.q_net.parameters()} & {*policy.q_net_target.parameters()}:
            raise ValueError("q_net and q_net_target share parameters: for that, pass target_network=False")
        self._capacity, self._policy = capacity, policy
        self.online = self._function(policy.q_net, policy.optimizer)
        self.target = self._function(policy.q_net_target, None)
        self.are_compiled = self.online.network.compiled and self.target.network.compiled
        if isinstance(self.online.network, TorchNetwork) and not _has_stock_modes(policy):
            self.online.network.set_training_mode = policy.set_training_mode
        self._gradients = (
            {tensor: tensor.grad for tensor in policy.q_net.parameters()}
            if not isinstance(self.online.network, TorchNetwork)
            else {}
        )
        self._snapshot = Snapshot(policy, policy.optimizer)
        ours, targets = (
            get_parameters_by_name(net, ["running_"]) for net in (policy.q_net, policy.q_net_target)
        )
        self.sync_statistics = functools.partial(polyak_update, ours, targets, 1.0)

    def serve(self, policy: DQNPolicy, capacity: int) -> bool:
        is_same = policy is self._policy and policy.optimizer is self._snapshot.optimizer
        return is_same and capacity <= self._capacity and self._snapshot.is_current()

    def show_gradients(self) -> None:
        """Point each `grad` at the compiled network's again, in case a user's `zero_grad` has dropped it."""
        for tensor, gradient in self._gradients.items():
            tensor.grad = gradient

    def _function(self, module: nn.Module, optimizer: Any) -> QFunction:
        branches, encoder, trunk = parts_of(module, self._policy)
        streams = np.zeros((self._capacity, self._policy.action_space.n + 1), np.float32)  # type: ignore[attr-defined]
        join_streams.prepare(streams, np.zeros((0, 0)))
        split_gradient.prepare(streams, streams)
        return QFunction(
            build_network(branches, encoder, self._capacity, optimizer, trunk), len(branches) == 2, streams
        )


def _has_stock_modes(policy: DQNPolicy) -> bool:
    return getattr(policy.set_training_mode, "__func__", None) is DQNPolicy.set_training_mode
