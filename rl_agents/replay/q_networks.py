"""The networks behind SB3's `DQNPolicy`."""

import functools
from typing import Any

import numpy as np
from stable_baselines3.common.utils import get_parameters_by_name, polyak_update
from stable_baselines3.dqn.policies import DQNPolicy, QNetwork
from torch import nn

from rl_agents.networks import Network, RawRows, Rows, build_network, why_torch
from rl_agents.networks.mlp import has_hooks
from rl_agents.replay.dueling import DuelingHead, join_streams


class QNetworks:
    """The online and the target network, for as long as they `serve` their policy."""

    def __init__(self, policy: DQNPolicy, capacity: int) -> None:
        self.capacity, self._policy = capacity, policy
        self.dueling = isinstance(getattr(policy.q_net, "q_net", None), DuelingHead)
        branches, rows, trunk = self._parts(policy.q_net)
        self.why_torch = why_torch(branches, rows, policy.optimizer, trunk)
        self.online: Network = build_network(branches, rows, capacity, policy.optimizer, trunk)
        self._tensors = [*policy.q_net.parameters(), *policy.q_net_target.parameters()]
        branches, rows, trunk = self._parts(policy.q_net_target)
        self.target: Network = build_network(branches, rows, capacity, trunk=trunk)
        self._built_on = self._places(policy)
        ours, targets = (
            get_parameters_by_name(net, ["running_"]) for net in (policy.q_net, policy.q_net_target)
        )
        self.sync_statistics = functools.partial(polyak_update, ours, targets, 1.0)
        self.has_statistics = bool(ours)

    def serve(self, policy: DQNPolicy) -> bool:
        """False once someone has replaced the policy's tensors, as `to` and `load_from_vector` do."""
        return self._places(policy) == self._built_on

    def q_values(self, rows: np.ndarray) -> np.ndarray:
        pieces = []
        for start in range(0, max(len(rows), 1), self.capacity):
            outputs = self.online.evaluate(rows[start : start + self.capacity])
            if self.dueling:
                join_streams(outputs)
            pieces.append(outputs[:, : outputs.shape[1] - self.dueling].copy())
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)

    def _places(self, policy: DQNPolicy) -> list[Any]:
        return [id(policy), id(policy.optimizer), *(tensor.data_ptr() for tensor in self._tensors)]

    def _parts(self, network: Any) -> tuple[list[nn.Module], Rows, nn.Module | None]:
        space = self._policy.observation_space
        if not self.dueling and (type(network) is not QNetwork or has_hooks(network)):
            return [network], RawRows(space), None
        rows, head, trunk = Rows(space, network.normalize_images), network.q_net, network.features_extractor
        if not self.dueling:
            return [head], rows, trunk
        return [head.advantage, head.value], rows, nn.Sequential(trunk, head.shared) if head.shared else trunk
