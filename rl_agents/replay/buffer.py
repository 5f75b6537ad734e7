"""The replay buffer as Python sees it, with the methods of SB3's."""

import functools
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import torch
from gymnasium import spaces
from stable_baselines3.common.type_aliases import ReplayBufferSamples
from stable_baselines3.common.vec_env import VecNormalize

from rl_agents.compiling import stream_of
from rl_agents.networks import RowEncoder
from rl_agents.networks.row_encoder import each_part
from rl_agents.replay import memory
from rl_agents.replay.frames import BLANK, N_TOUCHED, new_frames
from rl_agents.replay.memory import HEAD, SIZE, Batch, Memory, Returns, Transitions
from rl_agents.replay.priorities import new_tree
from rl_envs.checks import number, whole_number

MAX_TRANSITIONS = 2**30

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def available_bytes() -> int:
    available = psutil.virtual_memory().available
    if _CONTAINER_LIMIT.is_file() and (limit := _CONTAINER_LIMIT.read_text().strip()).isdigit():
        return min(available, int(limit) - psutil.Process().memory_info().rss)
    return available


class ReplayBuffer:
    """Uniform or prioritized replay of n-step transitions. Memory is taken as the buffer fills.

    Observations are stacks of `n_stack` frames, and each frame is stored once. With `alpha`, a transition is
    drawn in proportion to `(|δ| + least_error) ** alpha`. With `in_order`, a batch takes each in turn.
    """

    def __init__(
        self,
        buffer_size: int,
        observation_space: spaces.Space,
        action_space: spaces.Discrete,
        device: Any = "cpu",
        n_envs: int = 1,
        *,
        n_stack: int = 1,
        n_steps: int = 1,
        gamma: float = 0.99,
        handle_timeout_termination: bool = True,
        alpha: float | None = None,
        least_error: float = 1e-6,
        in_order: bool = False,
        masked: bool = False,
        generator: np.random.Generator | None = None,
    ) -> None:
        self.n_envs = whole_number("n_envs", n_envs)
        # As in SB3, this counts the steps of each environment.
        self.buffer_size = max(whole_number("buffer_size", buffer_size, high=MAX_TRANSITIONS) // n_envs, 1)
        self.encoder, self.action_space, self.device = RowEncoder(observation_space), action_space, device
        self.observation_space = observation_space
        self.n_stack, self.n_steps = whole_number("n_stack", n_stack), whole_number("n_steps", n_steps)
        self.gamma, self.handle_timeout_termination = number("gamma", gamma, 0, 1), handle_timeout_termination
        self.alpha, self.least_error, self.in_order = alpha, least_error, in_order
        self.generator = generator or np.random.default_rng()
        self._n_masks = int(action_space.n) if masked else 0
        self._one_hot = isinstance(observation_space, spaces.Discrete)
        self._row_bytes = self.encoder.size * self.encoder.dtype.itemsize
        self._frame_bytes(self.n_stack)
        self._memory: Memory | None = None

    @property
    def capacity(self) -> int:
        return self.buffer_size * self.n_envs

    @property
    def n_transitions(self) -> int:
        return self._memory.counts.item(SIZE) if self._memory else 0

    @property
    def pos(self) -> int:
        return self._memory.counts.item(HEAD) // self.n_envs if self._memory else 0

    @property
    def full(self) -> bool:
        return self.n_transitions == self.capacity

    @property
    def masked(self) -> bool:
        return self._n_masks > 0

    def size(self) -> int:
        """The number of steps held for each environment."""
        return self.n_transitions // self.n_envs

    def reset(self) -> None:
        """Forget all transitions."""
        if self._memory:
            self._memory.frames.users[: self._memory.frames.counts[N_TOUCHED]] = 0
            self._memory.ids[:] = BLANK
            self._memory.counts[:], self._memory.frames.counts[:] = 0, (BLANK + 1, 0)
            self._memory.priorities.sums[:], self._memory.highest_priority[:] = 0, 1

    def require_room(self, n_more: int) -> None:
        """Raise `MemoryError` now if the memory cannot hold `n_more` further transitions."""
        bookkeeping = memory.TRANSITION.itemsize + 8 * self.n_stack + self._n_masks + 12
        each = self._frame_bytes(self.n_stack) + bookkeeping + (0 if self.alpha is None else 10)
        needed, available = min(n_more, self.capacity - self.n_transitions) * each, available_bytes()
        if needed > available:
            raise MemoryError(
                f"The replay buffer needs {needed / 1e9:.1f} GB, but {available / 1e9:.1f} GB are available: "
                f"lower buffer_size from {self.capacity:,} to under {self.n_transitions + available // each:,}"
            )

    @property
    def memory(self) -> Memory:
        if self._memory is None:
            try:
                self._memory = self.new_memory(self.n_stack)
            except MemoryError as error:
                raise MemoryError(
                    f"There is no room for the replay buffer: lower buffer_size. {error}"
                ) from None
        return self._memory

    def _frame_bytes(self, n_stack: int) -> int:
        if n_stack < 1 or self._row_bytes % n_stack or (self._one_hot and n_stack > 1):
            raise ValueError(f"{self.encoder.space} is not a stack of {n_stack} frames")
        return 0 if self._one_hot else self._row_bytes // n_stack

    def new_memory(self, n_stack: int) -> Memory:
        # Addresses are reserved for the case that no frame is shared, as far as memory could back them.
        frame_bytes = self._frame_bytes(n_stack)
        n_frames = min(
            2 * n_stack * (self.capacity + 1) + 1, available_bytes() // (frame_bytes + 12), 2**31 - 1
        )
        prioritized = self.alpha is not None
        result = Memory(
            transitions=np.zeros(self.capacity, memory.TRANSITION),
            ids=np.zeros((self.capacity + 1, 2, n_stack), np.int32),
            legal_after=np.zeros((self.capacity, self._n_masks), bool),
            frames=new_frames(1 if self._one_hot else n_frames, frame_bytes),
            priorities=new_tree(self.capacity if prioritized else 1),
            highest_priority=np.ones(1),
            counts=np.zeros(2, np.int64),
            n_envs=self.n_envs,
            one_hot=self._one_hot,
            bootstraps_at_time_limits=bool(self.handle_timeout_termination),
            order=memory.PRIORITIZED if prioritized else memory.IN_ORDER if self.in_order else memory.UNIFORM,
            alpha=float(self.alpha or 0),
            least_error=float(self.least_error),
        )
        self._prepare_kernels(result)
        return result

    def _prepare_kernels(self, example: Memory) -> None:
        batch, flags = self.new_batch(0), np.zeros(0, bool)
        step = Transitions(
            batch.before, batch.action, batch.reward, batch.after, flags, flags, batch.legal_after
        )
        memory.prepare_kernels(example, step, batch)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self._memory:
            self._prepare_kernels(self._memory)

    def restore(self, loaded: Memory, n_stack: int) -> None:
        self._memory, self.n_stack = loaded, n_stack

    def keep_masks(self) -> None:
        """From now on. In the transitions that are stored already, every action counts as legal."""
        if not self.masked:
            self._n_masks = int(self.action_space.n)
            if self._memory:
                legal = np.zeros((self.capacity, self._n_masks), bool)
                legal[: self.n_transitions] = True
                self._memory = self._memory._replace(legal_after=legal)

    def new_batch(self, n_rows: int) -> Batch:
        return new_batch(n_rows, self.encoder, self._n_masks)

    def add(
        self, obs: Any, next_obs: Any, action: Any, reward: Any, done: Any, infos: list[dict[str, Any]]
    ) -> None:
        """Store one step of each environment. `infos` may hold `TimeLimit.truncated` and `action_mask`."""
        done = np.array(done, bool).ravel()
        masks = [info.get("action_mask", np.ones(self._n_masks)) if self._n_masks else () for info in infos]
        step = Transitions(
            before=self.encoder.encode_batch(obs).view(np.uint8),
            action=np.array(action, np.int64).ravel() - self.action_space.start,
            reward=np.array(reward, float).ravel(),
            after=self.encoder.encode_batch(next_obs).view(np.uint8),
            terminated=done & ~np.array([info.get("TimeLimit.truncated", False) for info in infos], bool),
            done=done,
            legal_after=np.array(masks, bool).reshape(len(infos), self._n_masks),
        )
        if {len(column) for column in step} != {self.n_envs}:
            raise ValueError(f"add takes one transition for each of the {self.n_envs} environments")
        if not ((step.action >= 0) & (step.action < self.action_space.n)).all():
            raise ValueError(f"The action {action} is outside {self.action_space}")
        step.legal_after[~step.legal_after.any(axis=1)] = True
        self.memory.add(step)

    def fill(self, batch: Batch, normalizer: VecNormalize | None = None, beta: float = 1.0) -> None:
        """Draw a batch, normalised as it would be now."""
        returns = Returns(float(self.gamma), self.n_steps)
        if normalizer is not None and normalizer.norm_reward:
            scale = 1 / np.sqrt(normalizer.ret_rms.var + normalizer.epsilon)
            returns = returns._replace(reward_scale=float(scale), reward_limit=float(normalizer.clip_reward))
        self.memory.sample(batch, returns, float(beta), stream_of(self.generator))
        if normalizer is not None and normalizes_observations(normalizer, self.encoder.space):
            for rows in (batch.before.view(self.encoder.dtype), batch.after.view(self.encoder.dtype)):
                rows[:] = self.encoder.encode_batch(normalizer.normalize_obs(self.encoder.decode(rows)))

    def sample(self, batch_size: int, env: VecNormalize | None = None) -> ReplayBufferSamples:
        """A batch of tensors, laid out as SB3's buffers do it."""
        batch = self.new_batch(whole_number("batch_size", batch_size))
        self.fill(batch, env)
        return self.as_samples(batch)

    def as_samples(self, batch: Batch) -> ReplayBufferSamples:
        as_tensor = functools.partial(torch.as_tensor, device=self.device)

        def observations(rows: np.ndarray) -> Any:
            tensors = each_part(as_tensor, self.encoder.decode(rows.view(self.encoder.dtype)))
            return tensors[:, None] if self._one_hot else tensors

        def column(values: np.ndarray, dtype: torch.dtype = torch.float32) -> torch.Tensor:
            return torch.tensor(values[:, None], dtype=dtype, device=self.device)

        return ReplayBufferSamples(
            observations=observations(batch.before),
            actions=column(batch.action + self.action_space.start, torch.int64),
            next_observations=observations(batch.after),
            dones=column(batch.terminated),
            rewards=column(batch.reward),
            discounts=column(batch.discount) if self.n_steps > 1 else None,
        )


def new_batch(n_rows: int, encoder: RowEncoder, n_masks: int) -> Batch:
    before, after = np.zeros((2, n_rows, encoder.size * encoder.dtype.itemsize), np.uint8)
    action, slots = np.zeros((2, n_rows), np.int64)
    reward, discount, weight = np.ones((3, n_rows))
    legal = np.ones((n_rows, n_masks), bool)
    return Batch(before, action, reward, discount, after, legal, weight, np.zeros(n_rows, bool), slots)


def normalizes_observations(normalizer: VecNormalize | None, space: spaces.Space) -> bool:
    """Whether we store raw observations. Under a wrapper that reshapes them, we store what the agent saw."""
    return normalizer is not None and normalizer.norm_obs and normalizer.observation_space == space
