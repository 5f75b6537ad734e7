"""The one model that environments, planners, agents and the grader all read."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from os import PathLike
from types import MappingProxyType
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.toy_text import BlackjackEnv
from numpy.typing import ArrayLike, NDArray

from rl_envs.checks import SUM_TOLERANCE, booleans, integers, reals, whole_number
from rl_envs.coordinates import checked_coordinates
from rl_envs.layers import TOY_TEXT, Layers, NoTableError
from rl_envs.names import ComputedNames, NameIndex, checked_names
from rl_envs.readers.blackjack import Rules, read_blackjack
from rl_envs.readers.csv_outcomes import read_csv
from rl_envs.readers.discretizing import Cells, read_steps
from rl_envs.readers.environment import read_env
from rl_envs.readers.function import read_function
from rl_envs.readers.text import text_of
from rl_envs.readers.toy_text import read_table

MAX_DENSE_ENTRIES = 50_000_000
_ROUNDING = 1e-12
_MOST_INDICES = 2**31 - 1
_BLOCK_OUTCOMES = 1 << 18  # keeps temporaries small


def read_only(values: ArrayLike, dtype: type, copy: bool = False) -> NDArray[Any]:
    array: NDArray[Any] = np.array(values, dtype=dtype, order="C", copy=copy or None)
    array.flags.writeable = False
    return array


def restore_read_only(owner: Any, state: dict[str, Any]) -> None:
    """A `__setstate__`: pickling makes arrays writeable again."""
    for value in state.values():
        if isinstance(value, np.ndarray):
            value.flags.writeable = False
    vars(owner).update(state)


class MDP:
    """A finite MDP as a sparse, immutable list of outcomes `(s, a) -> (p, s', r, terminated)`.

    The outcomes of `(s, a)` are `offsets[s * n_actions + a] : offsets[s * n_actions + a + 1]` in
    `probability`, `next_state`, `reward` and `terminated`, in the order given and with duplicates kept.
    The `from_...` methods build one from friendlier forms. With `copy=False` the arrays are taken over.
    """

    def __init__(
        self,
        n_states: int,
        n_actions: int,
        offsets: ArrayLike,
        probability: ArrayLike,
        next_state: ArrayLike,
        reward: ArrayLike,
        terminated: ArrayLike,
        *,
        initial: int | str | ArrayLike | None = None,
        legal: ArrayLike | None = None,
        observation: ArrayLike | None = None,
        state_names: Sequence[str] | None = None,
        action_names: Sequence[str] | None = None,
        coordinates: Mapping[str, ArrayLike] | None = None,
        copy: bool = True,
    ) -> None:
        self.n_states = whole_number("n_states", n_states, 1, _MOST_INDICES)
        self.n_actions = whole_number("n_actions", n_actions, 1, _MOST_INDICES)
        self.state_names = checked_names(state_names, n_states, "state")
        self.action_names = checked_names(action_names, n_actions, "action")
        self.offsets: NDArray[np.int64] = read_only(integers("offsets", offsets), np.int64, copy)
        self.probability: NDArray[np.float64] = read_only(reals("probability", probability), np.float64, copy)
        self.reward: NDArray[np.float64] = read_only(reals("reward", reward), np.float64, copy)
        self.terminated: NDArray[np.bool_] = read_only(booleans("terminated", terminated), np.bool_, copy)
        next_state = integers("next_state", next_state)
        self._check_outcomes(next_state)
        self.next_state: NDArray[np.int32] = read_only(next_state, np.int32, copy)
        self.probability = self._normalised_probability()
        self.terminal: NDArray[np.bool_] = self._find_terminal()
        self.legal: NDArray[np.bool_] = self._checked_legal(legal)
        self.has_illegal_actions = not self.legal.all()
        self.initial: NDArray[np.float64] = self._checked_initial(initial)
        self.observation: NDArray[np.int32] = self._checked_observation(observation)
        self.n_observations = int(self.observation.max()) + 1
        self._coordinates = {} if coordinates is None else checked_coordinates(coordinates, self.n_states)
        self._frozen = True

    @staticmethod
    def from_arrays(
        T: Any,
        R: Any,
        initial: int | str | ArrayLike | None = None,
        terminal: ArrayLike | None = None,
        *,
        actions_first: bool = False,
        pairs: tuple[ArrayLike, ArrayLike] | None = None,
        legal: ArrayLike | None = None,
        observation: ArrayLike | None = None,
        state_names: Sequence[str] | None = None,
        action_names: Sequence[str] | None = None,
        coordinates: Mapping[str, ArrayLike] | None = None,
    ) -> MDP:
        """From `T`, dense `[S, A, S]` or SciPy sparse `[S*A, S]`, and `R`, `[S, A]`, `[S]` or shaped like `T`.

        With `actions_first`, or as a list of sparse matrices, `T` is pymdptoolbox's `[A, S, S]`. With
        `pairs=(states, actions)`, `T` and `R` have a row for each of those pairs, as in QuantEcon.
        `initial` is a state or a distribution; by default, uniform over the states that are not terminal.
        Entering one of the `terminal` states ends the episode. Their rows are not read, nor are those that
        the `[S, A]` mask `legal`, or a reward of -inf, rules out. `observation[s]` is what an agent sees in `s`.
        """
        from rl_envs.readers.arrays import read_arrays  # SciPy is slow to import

        arrays = read_arrays(T, R, terminal, legal, actions_first, pairs, state_names)
        names: dict[str, Any] = {"state_names": state_names, "action_names": action_names}
        return MDP(**arrays, **names, initial=initial, observation=observation, coordinates=coordinates)

    @staticmethod
    def from_env(env: gym.Env) -> MDP:
        """The model of one of our environments or of a toy-text one; `NoTableError` says why not."""
        layers = Layers(env)
        if layers.known is BlackjackEnv:
            return _blackjack(Rules.of(layers.base))
        if layers.known and layers.known not in TOY_TEXT:
            if reason := layers.base._why_unsettled():
                raise NoTableError(
                    f"No one table is the model of this {type(layers.base).__name__}: {reason}. "
                    "env.unwrapped.mdp is its table at this moment."
                )
            return layers.base.mdp
        try:
            return MDP(**read_env(layers.base, bool(layers.known)))
        except NoTableError:
            raise
        except ValueError as error:
            raise NoTableError(f"The table of {type(layers.base).__name__} is not an MDP: {error}") from error

    @staticmethod
    def from_table(P: Any, initial: int | ArrayLike | None = None) -> MDP:
        """From a toy-text table, `P[s][a] = [(probability, next_state, reward, terminated), ...]`."""
        return MDP(**read_table(P), initial=initial)

    @staticmethod
    def from_function(
        successors: Callable[[Any, Any], Iterable[Sequence[Any]] | None],
        start: Any,
        actions: Iterable[Hashable] | Callable[[Any], Iterable[Hashable]],
        *,
        terminal: Callable[[Any], bool] | Iterable[Hashable] = (),
        max_states: int = 1_000_000,
    ) -> MDP:
        """From `successors(state, action)`, giving `(probability, next_state, reward[, terminated])` tuples.

        States and actions are any hashable values. States are found by search from `start`: one state,
        a list of equally likely states or a `{state: probability}` dict. `actions` lists them, or is a
        function that lists a state's. An action without successors is illegal, and a state without
        legal actions is terminal, as are those that `terminal`, a collection or a predicate, picks.
        """
        return MDP(**read_function(successors, start, actions, terminal, max_states))

    @staticmethod
    def from_csv(
        path: str | PathLike[str], initial: Any = None, *, terminal: Any = None, encoding: str = "utf-8-sig"
    ) -> MDP:
        """From a table with columns state, action, next_state, probability, reward and maybe terminated.

        `initial` is a state, a list of equally likely states or a `{state: probability}` dict;
        by default, the state of the first row. `terminal` lists the states that end an episode. Without
        it, those are the states without rows whose names say so, as "end" does.
        """
        with text_of(path, encoding) as text:
            return MDP(**read_csv(text, initial, terminal))

    @staticmethod
    def discretize(
        env: gym.Env | str,
        bins: int | Sequence[int],
        *,
        low: ArrayLike | None = None,
        high: ArrayLike | None = None,
        samples: int = 10,
        actions: Iterable[Any] | None = None,
        set_state: Callable[[Any, NDArray[np.float64]], object] | None = None,
        seed: int = 0,
    ) -> MDP:
        """A finite model of a continuous environment. `state_of` then gives the state of an observation.

        Each axis is cut into `bins` between `low` and `high`, by default the space's own, and a copy of `env` takes
        each action from `samples` points in each cell. `actions` lists those of a space that is not `Discrete`.
        `set_state(bare_env, observation)` puts the copy at a point; by default, by assigning its `state`.
        """
        return MDP(**read_steps(env, bins, low, high, samples, actions, set_state, seed))

    def starting_at(self, initial: int | str | ArrayLike) -> MDP:
        """The same problem from another start: a state, or a probability for each."""
        moved = MDP.__new__(MDP)
        vars(moved).update(self.__getstate__(), initial=self._checked_initial(initial))
        return moved

    def state_of(self, observation: ArrayLike) -> Any:
        """For a model from `discretize`: the state of an observation, or of each in a batch."""
        if not isinstance(self.state_names, Cells):
            raise ValueError("state_of is for a model from MDP.discretize. state_index looks up a name.")
        return self.state_names.locate(observation)

    @cached_property
    def coordinates(self) -> Mapping[str, NDArray[np.float64]]:
        """For each axis, by name, every state's place along it, or NaN. Empty if the states are not points."""
        names, axes = self.state_names, self._coordinates
        axes = axes or (names.coordinates() if isinstance(names, ComputedNames) else {})
        return MappingProxyType({axis: read_only(values, np.float64) for axis, values in axes.items()})

    @cached_property
    def cumulative(self) -> NDArray[np.float64]:
        """The running sum of `probability` within each state and action, rounded as `np.cumsum` would."""
        cumulative, lengths = np.empty_like(self.probability), np.diff(self.offsets)
        for length in np.flatnonzero(np.bincount(lengths)):
            starts = self.offsets[:-1][lengths == length]
            for block in np.array_split(starts, 1 + starts.size * length // _BLOCK_OUTCOMES):
                index = block[:, None] + np.arange(length)
                cumulative[index] = self.probability[index].cumsum(axis=1)
        return read_only(cumulative, np.float64)

    @cached_property
    def shows_states(self) -> bool:
        """Whether each state's observation is its own number."""
        return np.array_equal(self.observation, np.arange(self.n_states))

    @cached_property
    def start_states(self) -> NDArray[np.int32]:
        return read_only(np.flatnonzero(self.initial), np.int32)

    @cached_property
    def start_cumulative(self) -> NDArray[np.float64]:
        return read_only(self.initial[self.start_states].cumsum(), np.float64)

    @cached_property
    def R(self) -> NDArray[np.float64]:
        """The expected reward, `[S, A]`."""
        expected = np.add.reduceat(self.probability * self.reward, self.offsets[:-1])
        return read_only(expected.reshape(self.n_states, self.n_actions), np.float64)

    @cached_property
    def T(self) -> NDArray[np.float64]:
        """The dense transition probabilities, `[S, A, S]`."""
        return read_only(self._dense_sum(self.probability), np.float64)

    @cached_property
    def R_next(self) -> NDArray[np.float64]:
        """The expected reward given the next state, `[S, A, S]`; 0 where `T` is."""
        weighted = self._dense_sum(self.probability * self.reward)
        return read_only(np.divide(weighted, self.T, out=weighted, where=self.T > 0), np.float64)

    def sparse_T(self) -> Any:
        """A new SciPy CSR array `[S*A, S]` of transition probabilities, with `(s, a)` in row `s*A + a`."""
        from scipy.sparse import csr_array

        shape = (self.n_states * self.n_actions, self.n_states)
        matrix = csr_array((self.probability, self.next_state, self.offsets), shape=shape, copy=True)
        matrix.sum_duplicates()
        return matrix

    def outcomes(self, state: int | str, action: int | str) -> list[tuple[float, int, float, bool]]:
        """`(probability, next_state, reward, terminated)` for each outcome of `action` in `state`."""
        row = self.state_index(state) * self.n_actions + self.action_index(action)
        start, stop = self.offsets[row : row + 2].tolist()
        columns = (self.probability, self.next_state, self.reward, self.terminated)
        return list(zip(*[column[start:stop].tolist() for column in columns], strict=True))

    def state_index(self, state: Any) -> int:
        """The index of a state given by index or by name."""
        return self._states.index(state)

    def action_index(self, action: Any) -> int:
        """The index of an action given by index or by name."""
        return self._actions.index(action)

    def describe_state(self, state: int) -> str:
        """For messages: `state 3`, or `state 3 ('rich')`."""
        return self._states.describe(state)

    def describe_action(self, action: int) -> str:
        """For messages: `action 0`, or `action 0 ('right')`."""
        return self._actions.describe(action)

    def __repr__(self) -> str:
        return f"<MDP: {self.n_states} states, {self.n_actions} actions, {self.reward.size} outcomes>"

    def __setattr__(self, name: str, value: object) -> None:
        if "_frozen" in vars(self):
            raise AttributeError(f"An MDP is immutable; build a new one to change {name}.")
        super().__setattr__(name, value)

    def __deepcopy__(self, memo: dict[int, Any]) -> MDP:
        return self

    def __getstate__(self) -> dict[str, Any]:
        """All but the cached properties."""
        return {name: value for name, value in vars(self).items() if not hasattr(MDP, name)}

    __setstate__ = restore_read_only

    @cached_property
    def _states(self) -> NameIndex:
        return NameIndex("state", self.n_states, self.state_names)

    @cached_property
    def _actions(self) -> NameIndex:
        return NameIndex("action", self.n_actions, self.action_names)

    def _dense_sum(self, weights: NDArray[np.float64]) -> NDArray[Any]:
        S, A = self.n_states, self.n_actions
        if S * A * S > MAX_DENSE_ENTRIES:
            raise ValueError(
                f"A dense [{S}, {A}, {S}] array would take {S * A * S * 8e-9:,.1f} GB. "
                "Use the sparse form: mdp.sparse_T(), mdp.outcomes(s, a), or pass the MDP to a planner."
            )
        rows = np.repeat(np.arange(S * A), np.diff(self.offsets))
        return np.bincount(rows * S + self.next_state, weights, S * A * S).reshape(S, A, S)

    def _describe_row(self, row: int | np.integer) -> str:
        state, action = divmod(int(row), self.n_actions)
        return f"{self.describe_state(state)}, {self.describe_action(action)}"

    def _check_outcomes(self, next_state: NDArray[Any]) -> None:
        offsets, n_rows = self.offsets, self.n_states * self.n_actions
        if offsets.shape != (n_rows + 1,) or offsets[0] != 0:
            raise ValueError(
                f"offsets must start at 0 and have n_states * n_actions + 1 = {n_rows + 1} items."
            )
        if (empty := offsets[1:] <= offsets[:-1]).any():
            raise ValueError(f"{self._describe_row(empty.argmax())} has no outcome: probabilities sum to 0.")
        columns = {"probability": self.probability, "reward": self.reward, "terminated": self.terminated}
        for name, column in (columns | {"next_state": next_state}).items():
            if column.shape != (offsets[-1],):
                raise ValueError(
                    f"{name} must have offsets[-1] = {offsets[-1]} items, not shape {column.shape}."
                )

        def require(ok: NDArray[np.bool_], values: NDArray[Any], fault: str) -> None:
            if not ok.all():
                row = np.searchsorted(offsets, ok.argmin(), side="right") - 1
                raise ValueError(f"{self._describe_row(row)}: {fault.format(values[ok.argmin()])}.")

        require(self.probability >= 0, self.probability, "{} is not a probability")
        require(np.isfinite(self.reward), self.reward, "the reward {} is not finite")
        known = (next_state >= 0) & (next_state < self.n_states)
        require(known, next_state, f"the next state {{}} is outside 0 to {self.n_states - 1}")

    def _normalised_probability(self) -> NDArray[np.float64]:
        sums = np.add.reduceat(self.probability, self.offsets[:-1])
        worst = max(sums.max() - 1, 1 - sums.min())
        if worst <= _ROUNDING:
            return self.probability
        if worst > SUM_TOLERANCE:
            row = (abs(sums - 1) > SUM_TOLERANCE).argmax()
            raise ValueError(f"{self._describe_row(row)}: the probabilities sum to {sums[row]:.9g}, not 1.")
        # With gamma near 1, a row that sums to 1 + 1e-7 would distort every value.
        sums[abs(sums - 1) <= _ROUNDING] = 1
        return read_only(self.probability / np.repeat(sums, np.diff(self.offsets)), np.float64)

    def _find_terminal(self) -> NDArray[np.bool_]:
        """States that only loop, ending the episode and paying nothing, and where no episode goes on."""
        bounds = self.offsets[:: self.n_actions]
        sources = np.repeat(np.arange(self.n_states, dtype=np.int32), np.diff(bounds))
        idle = self.terminated & (self.next_state == sources) & (self.reward == 0)
        terminal = np.logical_and.reduceat(idle, bounds[:-1])
        terminal[self.next_state[terminal[self.next_state] & ~self.terminated]] = False
        return read_only(terminal, np.bool_)

    def _checked_legal(self, legal: ArrayLike | None) -> NDArray[np.bool_]:
        shape = (self.n_states, self.n_actions)
        mask = np.ones(shape, bool) if legal is None else booleans("legal", legal, shape)
        if legal is not None and not (free := mask.any(axis=1)).all():
            raise ValueError(f"{self.describe_state(int(free.argmin()))} has no legal action.")
        return read_only(mask, np.bool_, copy=True)

    def _checked_initial(self, initial: Any) -> NDArray[np.float64]:
        if initial is None:
            weights = np.ones(self.n_states) if self.terminal.all() else ~self.terminal
            return read_only(weights / weights.sum(), np.float64)
        if not isinstance(initial, list | tuple) and np.ndim(initial) == 0:
            try:
                return read_only(np.arange(self.n_states) == self.state_index(initial), np.float64)
            except ValueError as error:
                raise ValueError(f"initial: {error}") from None
        weights = reals("initial", initial).copy()
        if weights.shape != (self.n_states,):
            raise ValueError(
                f"initial must be one state or {self.n_states} probabilities, not of shape {weights.shape}."
            )
        if not weights[s := int(weights.argmin())] >= 0:
            raise ValueError(f"initial: {weights[s]} for {self.describe_state(s)} is not a probability.")
        total = weights.sum()
        if abs(total - 1) > SUM_TOLERANCE:
            raise ValueError(f"initial: the start probabilities sum to {total:.9g}, not 1.")
        return read_only(weights if abs(total - 1) <= _ROUNDING else weights / total, np.float64)

    def _checked_observation(self, observation: ArrayLike | None) -> NDArray[np.int32]:
        seen = np.arange(self.n_states) if observation is None else integers("observation", observation)
        if seen.shape != (self.n_states,) or seen.min() < 0 or seen.max() >= self.n_states:
            raise ValueError(f"observation must give each state an integer from 0 to {self.n_states - 1}.")
        return read_only(seen, np.int32, copy=True)


@lru_cache(maxsize=8)
def _blackjack(rules: Rules) -> MDP:
    return MDP(**read_blackjack(rules))
