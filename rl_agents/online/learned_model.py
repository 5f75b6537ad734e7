"""What a Dyna agent has seen of the world."""

from typing import NamedTuple, Self

import numpy as np

from rl_agents.approximators.approximator import check_index
from rl_agents.compiling import buffers, jitable_methods
from rl_agents.online.inputs import UNDECIDED, Choice
from rl_agents.online.loop import OnlineLearner
from rl_envs import MDP

# A new outcome that keeps coming means that the world has changed, once chance would do that so rarely.
_TOO_UNLIKELY = 1e-4


@jitable_methods
class LearnedModel(NamedTuple):
    """One list of the distinct outcomes seen.

    Those of one state and action are chained, newest first, and so are those that lead to one state.
    """

    pair: np.ndarray  # s * n_actions + a
    next_state: np.ndarray
    ends: np.ndarray
    next_legal: np.ndarray
    mean_reward: np.ndarray
    times_seen: np.ndarray
    older: np.ndarray  # the pair's next outcome, plus 1; 0 ends the chain
    tried_pairs: np.ndarray
    tries_before: np.ndarray  # of its pair, when the outcome first came
    older_into: np.ndarray  # like `older`, among the outcomes with the same next state
    length: np.ndarray
    n_tried: np.ndarray
    newest: np.ndarray  # by pair, like `older`
    tries: np.ndarray  # by pair
    newest_into: np.ndarray  # by state
    mask_length: np.ndarray  # 0 where every action is always legal
    n_actions: int
    most_per_step: int  # outcomes that one vector step may add

    @classmethod
    def new(cls, most_per_step: int, n_states: int, n_actions: int) -> Self:
        def zeros(dtype: type, *shape: int) -> np.ndarray:
            return np.zeros((1, buffers.initial_capacity(1, 60 + n_actions, 2**14), *shape), dtype)

        outcomes = zeros(np.int64), zeros(np.int64), zeros(bool), zeros(bool, n_actions), zeros(float)
        counts = [zeros(np.int64) for _ in range(5)]
        length, n_tried, mask_length = np.zeros((3, 1), np.int64)
        by_place = *np.zeros((2, n_states * n_actions), np.int64), np.zeros(n_states, np.int64)
        return cls._make(
            (*outcomes, *counts, length, n_tried, *by_place, mask_length, n_actions, most_per_step)
        )

    def record(self, s: int, a: int, r: float, successor: Choice, ends: bool) -> None:
        pair = self.pair_of(s, a)
        k = self.listed(pair, successor, ends)
        if not self.times_seen[0, k]:
            self.tries_before[0, k] = self.tries[pair]
        self.tries[pair] += 1
        self.times_seen[0, k] += 1
        self.mean_reward[0, k] += (r - self.mean_reward[0, k]) / self.times_seen[0, k]
        if self.shows_a_change(k):
            run = self.times_seen[0, k]
            self.forget(s, a)
            self.tries[pair], self.times_seen[0, k], self.tries_before[0, k] = run, run, 0

    def forget(self, s: int, a: int) -> None:
        pair = self.pair_of(s, a)
        k, self.tries[pair] = self.newest[pair] - 1, 0
        while k >= 0:
            self.times_seen[0, k] = 0
            k = self.older[0, k] - 1

    def imagine_untried(self, s: int, legal: np.ndarray) -> None:
        """Until it is tried, each legal action there stays in `s` and pays nothing."""
        for a in range(self.n_actions):
            if not self.newest[self.pair_of(s, a)] and (len(legal) == 0 or legal[a]):
                self.listed(self.pair_of(s, a), Choice(s, legal, UNDECIDED), False)

    def pair_of(self, s: int, a: int) -> int:
        check_index(s * self.n_actions + a, len(self.tries))
        return s * self.n_actions + a

    def listed(self, pair: int, successor: Choice, ends: bool) -> int:
        """The outcome's place in the list, to which a new one is added."""
        k, legal = self.newest[pair] - 1, successor.legal
        while k >= 0 and (self.next_state[0, k] != successor.x or self.ends[0, k] != ends):
            k = self.older[0, k] - 1
        if k < 0:
            k = self.length[0]
            check_index(k, self.pair.shape[1])
            check_index(successor.x, len(self.newest_into))
            self.length[0] += 1
            self.pair[0, k], self.next_state[0, k], self.ends[0, k] = pair, successor.x, ends
            self.link(k)
        self.mask_length[0] = len(legal)
        for action in range(self.n_actions):
            self.next_legal[0, k, action] = len(legal) == 0 or legal[action]
        return k

    def shows_a_change(self, k: int) -> bool:
        """Whether the outcome has come every time since it first did, which its past makes too unlikely.

        Only its repeats count: however rare it is, it had to come for the first time on some try.
        """
        before, repeats = self.tries_before[0, k], self.times_seen[0, k] - 1
        if not before or before + 1 + repeats != self.tries[self.pair[0, k]]:
            return False
        # In an unchanging world all C(before + repeats, repeats) orders of those tries are equally likely.
        chance = 1.0
        for count in range(1, min(before, repeats) + 1):
            chance *= count / (max(before, repeats) + count)
        return chance < _TOO_UNLIKELY

    def link(self, k: int) -> None:
        pair, into = self.pair[0, k], self.next_state[0, k]
        if self.newest[pair] == 0:
            self.tried_pairs[0, self.n_tried[0]] = pair
            self.n_tried[0] += 1
        self.older[0, k], self.newest[pair] = self.newest[pair], k + 1
        self.older_into[0, k], self.newest_into[into] = self.newest_into[into], k + 1

    def sample(self, u: float) -> tuple[int, int, float, Choice, bool]:
        """A pair that was tried, each equally likely, and one of its outcomes, as often as it was seen."""
        place = u * self.n_tried[0]
        check_index(int(place), self.n_tried[0])
        pair = self.tried_pairs[0, int(place)]
        k, skipped = self.newest[pair] - 1, (place - int(place)) * self.tries[pair]
        while skipped >= self.times_seen[0, k] and self.older[0, k]:
            skipped -= self.times_seen[0, k]
            k = self.older[0, k] - 1
        return self.outcome(k)

    def outcome(self, k: int) -> tuple[int, int, float, Choice, bool]:
        s, a = divmod(self.pair[0, k], self.n_actions)
        successor = Choice(self.next_state[0, k], self.next_legal[0, k][: self.mask_length[0]], UNDECIDED)
        return s, a, self.mean_reward[0, k], successor, self.ends[0, k]

    def is_certain(self, s: int, a: int) -> bool:
        """Whether the pair has had no more than one outcome."""
        pair = self.pair_of(s, a)
        k = self.newest[pair] - 1
        while k >= 0 and not self.times_seen[0, k]:
            k = self.older[0, k] - 1
        return k < 0 or self.times_seen[0, k] == self.tries[pair]

    def expected_target(self, learner: OnlineLearner, s: int, a: int) -> float:
        """The mean of the agent's target over the pair's outcomes."""
        pair, mean = self.pair_of(s, a), 0.0
        k = self.newest[pair] - 1
        while k >= 0:
            if self.times_seen[0, k]:
                _, _, r, successor, ends = self.outcome(k)
                target = learner.target(r, 0.0 if ends else learner.gamma, successor)
                mean += self.times_seen[0, k] / self.tries[pair] * target
            k = self.older[0, k] - 1
        return mean

    def value_of_reaching(self, learner: OnlineLearner, s: int) -> float:
        """What the agent's target makes of `s` as a next state, or 0 if no outcome leads on to it."""
        k = self.newest_into[s] - 1
        while k >= 0 and self.ends[0, k]:
            k = self.older_into[0, k] - 1
        return learner.target(0.0, 1.0, self.outcome(k)[3]) if k >= 0 else 0.0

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
        return self._fields[:10]

    def room(self) -> int:
        return (buffers.capacity(self) - int(self.length[0])) // self.most_per_step

    def with_room(self) -> Self:
        steps = min(64, 1 + 2**16 // self.most_per_step)
        if self.room() >= steps:
            return self
        return buffers.with_capacity(self, 2 * int(self.length[0]) + steps * self.most_per_step)

    def snapshot(self) -> dict[str, np.ndarray]:
        return buffers.snapshot(self, self.length[0])

    def restored(self, saved: dict[str, np.ndarray]) -> Self:
        not_in_older_files = dict.fromkeys(["tries_before", "older_into"], np.zeros_like(saved["pair"]))
        model = buffers.restored(self, not_in_older_files | saved)
        buffers.require_below(model.pair, len(model.tries))
        buffers.require_below(model.next_state, len(model.tries) // model.n_actions)
        count = model.length[0]
        buffers.require_below(model.next_legal[0, :count].sum(axis=1) - 1, model.n_actions)
        np.add.at(model.tries, model.pair[0, :count], model.times_seen[0, :count])
        for k in range(count):  # chains from a file could loop
            model.link(k)
        return model
