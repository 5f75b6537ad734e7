"""What a Dyna agent has seen of the world."""

from typing import NamedTuple, Self

import numpy as np

from rl_agents.approximators.approximator import check_index
from rl_agents.compiling import buffers, jitable_methods
from rl_agents.online.inputs import UNDECIDED, Choice
from rl_envs import MDP

# A new outcome that keeps coming means that the world has changed, once chance would do that so rarely.
_TOO_UNLIKELY = 1e-4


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
    tries_before: np.ndarray  # of its pair, when the outcome first came
    length: np.ndarray
    n_tried: np.ndarray
    newest: np.ndarray  # by pair, like `older`
    tries: np.ndarray  # by pair
    mask_length: np.ndarray  # 0 where every action is always legal
    n_actions: int
    n_envs: int

    @classmethod
    def new(cls, n_envs: int, n_states: int, n_actions: int) -> Self:
        def zeros(dtype: type, *shape: int) -> np.ndarray:
            return np.zeros((1, buffers.initial_capacity(1, 60 + n_actions, 2**14), *shape), dtype)

        outcomes = zeros(np.int64), zeros(np.int64), zeros(bool), zeros(bool, n_actions), zeros(float)
        counts = [zeros(np.int64) for _ in range(4)]
        length, n_tried, mask_length = np.zeros((3, 1), np.int64)
        by_pair = np.zeros((2, n_states * n_actions), np.int64)
        return cls._make((*outcomes, *counts, length, n_tried, *by_pair, mask_length, n_actions, n_envs))

    def record(self, s: int, a: int, r: float, successor: Choice, ends: bool) -> None:
        pair, legal = s * self.n_actions + a, successor.legal
        check_index(pair, len(self.tries))
        k = self.newest[pair] - 1
        while k >= 0 and (self.next_state[0, k] != successor.x or self.ends[0, k] != ends):
            k = self.older[0, k] - 1
        if k < 0:
            k = self.length[0]
            check_index(k, self.pair.shape[1])
            self.length[0] += 1
            self.pair[0, k], self.next_state[0, k], self.ends[0, k] = pair, successor.x, ends
            self.link(k)
        if not self.times_seen[0, k]:
            self.tries_before[0, k] = self.tries[pair]
        self.mask_length[0] = len(legal)
        for action in range(self.n_actions):
            self.next_legal[0, k, action] = len(legal) == 0 or legal[action]
        self.tries[pair] += 1
        self.times_seen[0, k] += 1
        self.mean_reward[0, k] += (r - self.mean_reward[0, k]) / self.times_seen[0, k]
        if self.shows_a_change(k):
            self.forget_all_but(k)

    def shows_a_change(self, k: int) -> bool:
        """Whether the outcome has come every time since it first did, which its past makes too unlikely."""
        before, run = self.tries_before[0, k], self.times_seen[0, k]
        if not before or before + run != self.tries[self.pair[0, k]]:
            return False
        # In an unchanging world every order of the tries is equally likely, and this is one of C(before + run, run).
        chance = 1.0
        for count in range(1, min(before, run) + 1):
            chance *= count / (max(before, run) + count)
        return chance < _TOO_UNLIKELY

    def forget_all_but(self, kept: int) -> None:
        pair = self.pair[0, kept]
        k = self.newest[pair] - 1
        while k >= 0:
            self.times_seen[0, k] *= k == kept
            k = self.older[0, k] - 1
        self.tries[pair], self.tries_before[0, kept] = self.times_seen[0, kept], 0

    def link(self, k: int) -> None:
        pair = self.pair[0, k]
        if self.newest[pair] == 0:
            self.tried_pairs[0, self.n_tried[0]] = pair
            self.n_tried[0] += 1
        self.older[0, k], self.newest[pair] = self.newest[pair], k + 1

    def sample(self, u: float) -> tuple[int, int, float, Choice, bool]:
        """A pair that was tried, each equally likely, and one of its outcomes, as often as it was seen."""
        place = u * self.n_tried[0]
        check_index(int(place), self.n_tried[0])
        pair = self.tried_pairs[0, int(place)]
        k, skipped = self.newest[pair] - 1, (place - int(place)) * self.tries[pair]
        while skipped >= self.times_seen[0, k] and self.older[0, k]:
            skipped -= self.times_seen[0, k]
            k = self.older[0, k] - 1
        s, a = divmod(pair, self.n_actions)
        successor = Choice(self.next_state[0, k], self.next_legal[0, k][: self.mask_length[0]], UNDECIDED)
        return s, a, self.mean_reward[0, k], successor, self.ends[0, k]

    def is_certain(self, s: int, a: int) -> bool:
        """Whether the pair has had one outcome alone."""
        pair = s * self.n_actions + a
        check_index(pair, len(self.tries))
        k = self.newest[pair] - 1
        while k >= 0 and not self.times_seen[0, k]:
            k = self.older[0, k] - 1
        return k >= 0 and self.times_seen[0, k] == self.tries[pair]

    def as_mdp(self, **labels: object) -> MDP:
        """Actions that were never tried are illegal, and a state in which none was tried ends the episode."""
        seen = np.flatnonzero(self.times_seen[0, : self.length[0]])
        untried = np.flatnonzero(self.tries == 0)
        pair = np.append(self.pair[0, seen], untried)
        columns = (
            (self.times_seen[0, seen] / self.tries[self.pair[0, seen]], np.ones(len(untried))),
            (self.next_state[0, seen], untried // self.n_actions),
            (self.mean_reward[0, seen], np.zeros(len(untried))),
            (self.ends[0, seen], np.ones(len(untried), bool)),
        )
        order, tried = np.argsort(pair, kind="stable"), self.tries.reshape(-1, self.n_actions) > 0
        offsets = np.append(0, np.bincount(pair).cumsum())
        outcomes = (np.append(*column)[order] for column in columns)
        legal = tried | ~tried.any(axis=1, keepdims=True)
        return MDP(len(tried), self.n_actions, offsets, *outcomes, legal=legal, **labels)  # type: ignore[arg-type]

    def clear(self, env: int) -> None:
        """The model outlives episodes."""

    def lists(self) -> tuple[str, ...]:
        return self._fields[:9]

    def room(self) -> int:
        return (buffers.capacity(self) - int(self.length[0])) // self.n_envs

    def with_room(self) -> Self:
        if self.room() >= 64:
            return self
        return buffers.with_capacity(self, 2 * int(self.length[0]) + 64 * self.n_envs)

    def snapshot(self) -> dict[str, np.ndarray]:
        return buffers.snapshot(self, self.length[0])

    def restored(self, saved: dict[str, np.ndarray]) -> Self:
        model = buffers.restored(
            self, {"tries_before": np.zeros_like(saved["pair"])} | saved
        )  # 0.2.0 kept none
        buffers.require_below(model.pair, len(model.tries))
        buffers.require_below(model.next_state, len(model.tries) // model.n_actions)
        count = model.length[0]
        buffers.require_below(model.next_legal[0, :count].sum(axis=1) - 1, model.n_actions)
        np.add.at(model.tries, model.pair[0, :count], model.times_seen[0, :count])
        for k in range(count):  # chains from a file could loop
            model.link(k)
        return model
