"""The steps that wait for the next update."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from rl_agents.acting.distributions import Point
from rl_agents.compiling import buffers, jitable, jitable_methods, square
from rl_agents.stepping.encoding import Interface
from rl_agents.stepping.spaces import Axes, Numbering
from rl_agents.stepping.world import NEVER


class Rollout(NamedTuple):
    """A list of steps for each environment."""

    x: np.ndarray
    legal: np.ndarray
    action: np.ndarray
    reward: np.ndarray
    gamma: np.ndarray  # 0 on termination
    t: np.ndarray  # the steps since the episode's start
    discount: np.ndarray  # γᵗ, or 1
    done: np.ndarray
    is_last: np.ndarray  # of its episode or of the rollout
    last_value: np.ndarray  # the critic's value after such a step
    value: np.ndarray  # and before each step; NaN until it is worked out
    acted_log_prob: np.ndarray  # log π(a | s) when the step was taken; NaN if the update does not need it
    length: np.ndarray
    n_steps: int | None  # after which all lists are learned from; None if each waits for its episode's end

    @classmethod
    def new(cls, n_envs: int, interface: Interface, n_steps: int | None) -> Self:
        encoder, actions = interface.encoder, interface.actions
        entry_bytes = 100 + encoder.dtype.itemsize * int(np.prod(encoder.shape))
        size = n_envs, n_steps or buffers.initial_capacity(n_envs, entry_bytes, NEVER)

        def zeros(dtype: Any = float, *shape: int) -> np.ndarray:
            return np.zeros((*size, *shape), dtype)

        return cls(
            x=zeros(encoder.dtype, *encoder.shape),
            legal=zeros(bool, interface.n_actions),
            action=zeros(actions.dtype, *actions.shape),
            reward=zeros(),
            gamma=zeros(),
            t=zeros(np.int64),
            discount=zeros(),
            done=zeros(bool),
            is_last=zeros(bool),
            last_value=zeros(),
            value=zeros(),
            acted_log_prob=zeros(),
            length=np.zeros(n_envs, np.int64),
            n_steps=n_steps,
        )

    def lists(self) -> tuple[str, ...]:
        return self._fields[:-2]

    def finished(self) -> np.ndarray:
        """Whether each list is ready to be learned from."""
        if self.n_steps:
            return self.length == self.n_steps
        return (self.length > 0) & self.is_last[np.arange(len(self.length)), self.length - 1]

    def room(self) -> int:
        return NEVER if self.n_steps else buffers.capacity(self) - int(self.length.max())

    def with_room(self) -> Self:
        return self if self.n_steps else buffers.with_capacity(self, 2 * int(self.length.max()) + 64)

    def snapshot(self) -> dict[str, np.ndarray]:
        return buffers.snapshot(self, self.length.max())

    def restored(self, saved: dict[str, np.ndarray], interface: Interface) -> Self:
        shape = saved["reward"].shape
        buffers.require_below(np.array(shape[1]), (self.n_steps or NEVER) + 1)
        in_older_files = {
            "value": np.full(shape, np.nan),
            "acted_log_prob": np.full(shape, np.nan),
            "t": np.indices(shape)[1],
            "done": saved["is_last"],
        }
        rollout = buffers.restored(self, in_older_files | saved)
        if self.n_steps:
            buffers.require_below(rollout.length - rollout.length[0], 1)
        if n_rows := getattr(interface.encoder, "n", 0):
            buffers.require_below(rollout.x, n_rows)
        for legal, actions, length in zip(rollout.legal, rollout.action, rollout.length, strict=True):
            require_legal(actions[:length], legal[:length], interface)
        return rollout


def require_legal(actions: np.ndarray, legal: np.ndarray, interface: Interface) -> None:
    """Compiled code checks no bounds, so actions that it did not draw itself are checked first."""
    coder = interface.actions
    if isinstance(coder, Axes | Numbering):
        bounds = coder.bounds if isinstance(coder, Axes) else np.array([0, coder.n])
        digits = actions.reshape(len(actions), len(bounds) - 1)
        is_inside = ((digits >= 0) & (digits < np.diff(bounds))).all()
        if not (is_inside and np.take_along_axis(legal, digits + bounds[:-1], axis=1).all()):
            raise ValueError("the rollout holds an action that is illegal, or outside the action space")


@jitable_methods
class Steps(NamedTuple):
    """A `Rollout` for loops: one row for each place in its lists, environment after environment."""

    x: np.ndarray
    legal: np.ndarray
    action: np.ndarray
    reward: np.ndarray
    gamma: np.ndarray
    t: np.ndarray
    discount: np.ndarray
    done: np.ndarray
    is_last: np.ndarray
    last_value: np.ndarray
    value: np.ndarray
    acted_log_prob: np.ndarray
    length: np.ndarray
    capacity: int
    by_episode: bool
    # The first row that is being learned from, the row after the last, and where to look next.
    batch: np.ndarray
    # What an update works out.
    outputs: np.ndarray  # the actor's, then the critic's
    gradient: np.ndarray  # of the objective, by those outputs
    log_std_gradient: np.ndarray
    G: np.ndarray  # the λ-return, which is the critic's target
    v: np.ndarray
    advantage: np.ndarray
    delta: np.ndarray
    weight: np.ndarray
    log_prob: np.ndarray
    entropy: np.ndarray
    error: np.ndarray  # G less the critic's output
    # One row each, for the copies that a user's rule gets.
    spare_x: np.ndarray
    spare_action: np.ndarray

    @classmethod
    def of(cls, rollout: Rollout, n_outputs: int, n_log_stds: int) -> Self:
        rows = rollout.reward.size
        lists = (getattr(rollout, name) for name in rollout.lists())
        return cls._make(
            [
                *(array.reshape(rows, *array.shape[2:]) for array in lists),
                rollout.length,
                buffers.capacity(rollout),
                rollout.n_steps is None,
                np.zeros(3, np.int64),
                *np.zeros((2, rows, n_outputs)),
                np.zeros((rows, n_log_stds)),
                *np.zeros((8, rows)),
                rollout.x[0, :1].copy(),
                rollout.action[0, :1].copy(),
            ]
        )

    def point(self, t: int, log_std: np.ndarray) -> Point:
        return Point(self.outputs[t], log_std, self.legal[t], self.gradient[t], self.log_std_gradient[t])

    def value_after(self, t: int) -> float:
        return self.last_value[t] if self.is_last[t] else self.value[t + 1]

    def next_row(self, env: int) -> int:
        return env * self.capacity + self.length[env]

    def add_row(self, env: int) -> int:
        if self.length[env] == self.capacity:  # as in a file that was saved from inside `train`
            self.length[env] = 0
        self.length[env] += 1
        return self.next_row(env) - 1

    def take_batch(self) -> bool:
        """If steps are ready to be learned from, an episode or else all full lists, point `batch` at them."""
        batch, length = self.batch, self.length
        if self.by_episode:
            for env in range(batch[2], len(length)):
                if length[env] and self.is_last[self.next_row(env) - 1]:
                    batch[0], batch[1], batch[2] = env * self.capacity, self.next_row(env), env
                    length[env] = 0
                    return True
            batch[2] = 0
        elif length[0] == self.capacity:
            batch[0], batch[1] = 0, len(self.reward)
            length.fill(0)
            return True
        return False


@jitable
def standardize(numbers: np.ndarray, rescales: bool) -> None:
    n, mean, squares = len(numbers), 0.0, 0.0
    if n < 2:
        return
    for number in numbers:
        mean += number / n
    for number in numbers:
        squares += square(number - mean)
    spread = math.sqrt(squares / (n - 1)) + 1e-8 if rescales else 1.0
    for index in range(n):
        numbers[index] = (numbers[index] - mean) / spread
