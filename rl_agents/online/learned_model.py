"""What a Dyna agent has seen of the world."""

from typing import NamedTuple, Self

import numpy as np

from rl_agents.compiling import buffers, jitable_methods


@jitable_methods
class LearnedModel(NamedTuple):
    """One list of the distinct outcomes seen. Those of one state and action are chained, newest first."""

    pair: np.ndarray  # s * n_actions + a
    next_state: np.ndarray
    ends: np.ndarray
    next_legal: np.ndarray
    mean_reward: np.ndarray
    times_seen: np.ndarray
    older: np.ndarray  # the pair's next outcome, plus 1; 0 ends the chain
    tried_pairs: np.ndarray
    length: np.ndarray
    n_tried: np.ndarray
    newest: np.ndarray  # by pair, like `older`
    tries: np.ndarray  # by pair
    n_actions: int
    n_envs: int

    @classmethod
    def new(cls, n_envs: int, n_states: int, n_actions: int) -> Self:
        def zeros(dtype: type, *shape: int) -> np.ndarray:
            return np.zeros((1, buffers.initial_capacity(1, 50 + n_actions, 2**14), *shape), dtype)

        outcomes = zeros(np.int64), zeros(np.int64), zeros(bool), zeros(bool, n_actions), zeros(float)
        links = zeros(np.int64), zeros(np.int64), zeros(np.int64)
        counters = *np.zeros((2, 1), np.int64), *np.zeros((2, n_states * n_actions), np.int64)
        return cls._make((*outcomes, *links, *counters, n_actions, n_envs))

    def record(self, s: int, a: int, r: float, s_next: int, legal: np.ndarray, ends: bool) -> None:
        pair = s * self.n_actions + a
        k = self.newest[pair] - 1
        while k >= 0 and (self.next_state[0, k] != s_next or self.ends[0, k] != ends):
            k = self.older[0, k] - 1
        if k < 0:
            k = self.length[0]
            self.length[0] += 1
            self.pair[0, k], self.next_state[0, k], self.ends[0, k] = pair, s_next, ends
            self.link(k)
        for action in range(self.n_actions):
            self.next_legal[0, k, action] = len(legal) == 0 or legal[action]
        self.tries[pair] += 1
        self.times_seen[0, k] += 1
        self.mean_reward[0, k] += (r - self.mean_reward[0, k]) / self.times_seen[0, k]

    def link(self, k: int) -> None:
        pair = self.pair[0, k]
        if self.newest[pair] == 0:
            self.tried_pairs[0, self.n_tried[0]] = pair
            self.n_tried[0] += 1
        self.older[0, k], self.newest[pair] = self.newest[pair], k + 1

    def sample(self, u: float, mask_length: int) -> tuple[int, int, float, int, np.ndarray, bool]:
        """A pair that was tried, each equally likely, and one of its outcomes, as often as it was seen."""
        place = u * self.n_tried[0]
        pair = self.tried_pairs[0, int(place)]
        k, skipped = self.newest[pair] - 1, (place - int(place)) * self.tries[pair]
        while skipped >= self.times_seen[0, k] and self.older[0, k]:
            skipped -= self.times_seen[0, k]
            k = self.older[0, k] - 1
        s, a = divmod(pair, self.n_actions)
        return (
            s,
            a,
            self.mean_reward[0, k],
            self.next_state[0, k],
            self.next_legal[0, k][:mask_length],
            self.ends[0, k],
        )

    def clear(self, env: int) -> None:
        """The model outlives episodes."""

    def lists(self) -> tuple[str, ...]:
        return self._fields[:8]

    def room(self) -> int:
        return (buffers.capacity(self) - int(self.length[0])) // self.n_envs

    def with_room(self) -> Self:
        if self.room() >= 64:
            return self
        return buffers.with_capacity(self, 2 * int(self.length[0]) + 64 * self.n_envs)

    def snapshot(self) -> dict[str, np.ndarray]:
        return buffers.snapshot(self, self.length[0])

    def restored(self, saved: dict[str, np.ndarray]) -> Self:
        model = buffers.restored(self, saved)
        buffers.require_below(model.pair, len(model.tries))
        buffers.require_below(model.next_state, len(model.tries) // model.n_actions)
        count = model.length[0]
        buffers.require_below(model.next_legal[0, :count].sum(axis=1) - 1, model.n_actions)
        np.add.at(model.tries, model.pair[0, :count], model.times_seen[0, :count])
        for k in range(count):  # chains from a file could loop
            model.link(k)
        return model
