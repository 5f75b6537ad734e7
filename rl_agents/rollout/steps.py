"""The steps that wait for the next update."""

from typing import Any, NamedTuple, Self

import numpy as np

from rl_agents.compiling import buffers, jitable_methods
from rl_agents.stepping.encoding import Interface
from rl_agents.stepping.world import NEVER


class Trajectory(NamedTuple):
    """One environment's steps, as a rule sees them. It fills in the last two."""

    reward: np.ndarray
    gamma: np.ndarray  # 0 on termination
    discount: np.ndarray  # γᵗ since the episode's start, or 1
    is_last: np.ndarray  # of its episode or of the rollout
    last_value: np.ndarray  # the critic's value after such a step
    value: np.ndarray  # the critic's value before each step
    weight: np.ndarray  # of ∇ log π(a | s) in the actor's step
    error: np.ndarray  # the critic's target, less its value


@jitable_methods
class Rollout(NamedTuple):
    """A list of steps for each environment."""

    x: np.ndarray
    legal: np.ndarray
    action: np.ndarray
    reward: np.ndarray
    gamma: np.ndarray
    discount: np.ndarray
    is_last: np.ndarray
    last_value: np.ndarray
    length: np.ndarray
    n_steps: int  # at which all lists are learned from; NEVER if each waits for its episode's end
    n_rows: int  # of the table or tiles that an integer `x` points into

    @classmethod
    def new(cls, n_envs: int, interface: Interface, n_steps: int) -> Self:
        encoder, actions = interface.encoder, interface.actions
        entry_bytes = 100 + encoder.dtype.itemsize * int(np.prod(encoder.shape))
        size = n_envs, buffers.initial_capacity(n_envs, entry_bytes, n_steps) if n_steps == NEVER else n_steps

        def zeros(dtype: Any = float, *shape: int) -> np.ndarray:
            return np.zeros((*size, *shape), dtype)

        return cls(
            x=zeros(encoder.dtype, *encoder.shape),
            legal=zeros(bool, interface.n_actions),
            action=zeros(actions.dtype, *actions.shape),
            reward=zeros(),
            gamma=zeros(),
            discount=zeros(),
            is_last=zeros(bool),
            last_value=zeros(),
            length=np.zeros(n_envs, np.int64),
            n_steps=n_steps,
            n_rows=getattr(encoder, "n", 0),
        )

    def trajectory(self, env: int, value: np.ndarray, weight: np.ndarray, error: np.ndarray) -> Trajectory:
        n = self.length[env]
        reward, gamma, discount = self.reward[env][:n], self.gamma[env][:n], self.discount[env][:n]
        return Trajectory(
            reward, gamma, discount, self.is_last[env][:n], self.last_value[env][:n], value, weight, error
        )

    def lists(self) -> tuple[str, ...]:
        return self._fields[:8]

    def room(self) -> int:
        return buffers.capacity(self) - int(self.length.max()) if self.n_steps == NEVER else NEVER

    def with_room(self) -> Self:
        return buffers.with_capacity(self, min(self.n_steps, 2 * int(self.length.max()) + 64))

    def snapshot(self) -> dict[str, np.ndarray]:
        return buffers.snapshot(self, self.length.max())

    def restored(self, saved: dict[str, np.ndarray]) -> Self:
        buffers.require_below(np.array(saved["x"].shape[1]), self.n_steps + 1)
        rollout = buffers.restored(self, saved)
        if self.n_steps != NEVER:
            buffers.require_below(rollout.length - rollout.length[0], 1)
        if self.n_rows:
            buffers.require_below(rollout.x, self.n_rows)
        if n_actions := self.legal.shape[2]:
            buffers.require_below(rollout.action, n_actions)
            for legal, length in zip(rollout.legal, rollout.length, strict=True):
                buffers.require_below(legal[:length].sum(axis=1) - 1, n_actions)
        return rollout
