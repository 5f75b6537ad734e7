"""The networks behind SB3's `DQNPolicy`."""

import functools
import threading
from typing import Any, NamedTuple

import numpy as np
from stable_baselines3.common.utils import get_parameters_by_name, polyak_update
from stable_baselines3.dqn.policies import DQNPolicy, QNetwork
from torch import nn

from rl_agents.compiling import jitable_methods
from rl_agents.networks import RawRows, Rows, build_network, why_torch
from rl_agents.networks.compiled import copy_batch
from rl_agents.networks.inspection import Snapshot, has_hooks
from rl_agents.replay.dueling import DuelingHead, join_streams, split_gradient


@jitable_methods
class QFunction(NamedTuple):
    """A network's outputs as action values. The next call of the same method overwrites them."""

    network: Any
    dueling: bool
    passing: np.ndarray
    remembered: np.ndarray
    stream_gradient: np.ndarray

    def evaluate(self, rows: np.ndarray) -> np.ndarray:
        return self.read(self.network.evaluate(rows), self.passing[: len(rows)])

    def forward(self, rows: np.ndarray) -> np.ndarray:
        """Q, remembered for one `descend`."""
        return self.read(self.network.forward(rows), self.remembered[: len(rows)])

    def descend(self, q_gradient: np.ndarray, learning_rate: float, max_grad_norm: float) -> None:
        if self.dueling:
            split_gradient(q_gradient, self.stream_gradient)
        self.network.zero_grad()
        self.network.backward(self.stream_gradient[: len(q_gradient)] if self.dueling else q_gradient)
        self.network.step(learning_rate, max_grad_norm)

    def read(self, outputs: np.ndarray, q: np.ndarray) -> np.ndarray:
        if outputs.shape != (len(q), q.shape[1] + self.dueling):
            raise ValueError("The Q-network must give one value for each action of each observation")
        if self.dueling:
            join_streams(outputs, q)
        else:
            copy_batch(q, outputs)
        return q


class QNetworks:
    """The online and the target network, for as long as they `serve` their policy."""

    def __init__(self, policy: DQNPolicy, capacity: int) -> None:
        self.capacity, self._policy = capacity, policy
        self._lock = threading.Lock()  # the networks have room for one batch
        self._dueling = isinstance(getattr(policy.q_net, "q_net", None), DuelingHead)
        self.online = self._function(policy.q_net, policy.optimizer)
        self.target = self._function(policy.q_net_target, None)
        self._optimizer, self._snapshot = policy.optimizer, Snapshot(policy, policy.optimizer)
        ours, targets = (
            get_parameters_by_name(net, ["running_"]) for net in (policy.q_net, policy.q_net_target)
        )
        self.sync_statistics = functools.partial(polyak_update, ours, targets, 1.0)

    def serve(self, policy: DQNPolicy) -> bool:
        return policy is self._policy and policy.optimizer is self._optimizer and self._snapshot.is_current()

    def why_torch(self) -> str | None:
        branches, rows, trunk = self._parts(self._policy.q_net)
        return why_torch(branches, rows, self._policy.optimizer, trunk)

    def q_values(self, rows: np.ndarray) -> np.ndarray:
        q = np.empty((len(rows), self.online.passing.shape[1]), np.float32)
        for start in range(0, len(rows), self.capacity):
            piece = slice(start, start + self.capacity)
            with self._lock:
                self.online.read(self.online.network.evaluate(rows[piece]), q[piece])
        return q

    def _function(self, module: Any, optimizer: Any) -> QFunction:
        branches, rows, trunk = self._parts(module)
        network = build_network(branches, rows, self.capacity, optimizer, trunk)
        n_actions = int(self._policy.action_space.n)  # type: ignore[attr-defined]
        passing, remembered = np.zeros((2, self.capacity, n_actions), np.float32)
        streams = np.zeros((self.capacity, n_actions + 1), np.float32)
        join_streams.prepare(streams[:0], passing[:0])
        split_gradient.prepare(passing[:0], streams[:0])
        return QFunction(network, self._dueling, passing, remembered, streams)

    def _parts(self, module: Any) -> tuple[list[nn.Module], Rows, nn.Module | None]:
        space = self._policy.observation_space
        if not self._dueling and (type(module) is not QNetwork or has_hooks(module)):
            return [module], RawRows(space), None
        rows, head, trunk = Rows(space, module.normalize_images), module.q_net, module.features_extractor
        if not self._dueling:
            return [head], rows, trunk
        return [head.advantage, head.value], rows, nn.Sequential(trunk, head.shared)
