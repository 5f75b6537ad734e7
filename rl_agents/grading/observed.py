"""The MDP behind an environment, and what a model would observe in each of its states."""

import contextlib
import copy
import pickle
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils.env_checker import data_equivalence

from rl_agents.stepping.spaces import Numbering, stack
from rl_envs import MDP, NoTableError, as_env, as_mdp
from rl_envs.inspection import TableView, inspect_env, model_of, position_hidden, tried_time_limit

# By name, so that grading a policy array loads no torch.
_TRANSPARENT_VEC_WRAPPERS = {"VecCheckNan", "VecMonitor", "VecNormalize"}
_PROBED_STATES = 8

# Making a space takes as long as solving a small policy's equations.
discrete = lru_cache(maxsize=64)(gym.spaces.Discrete)


class ObservedMDP:
    def __init__(self, env: Any) -> None:
        self.normalizer: Any = None
        self.time_limit: int | None = None
        self._wrappers: list[Any] = []
        self._view: TableView | None = None
        # Blackjack shows tuples, which its table numbers.
        self._tuples: Numbering | None = None
        self._source = env = as_env(env) if isinstance(env, str) else env
        if isinstance(env, MDP | Mapping | Sequence):
            self.mdp = as_mdp(env)
            self.observation_space: gym.Space = discrete(self.mdp.n_observations)
            return
        self._env = env = self._single(env)
        self.observation_space = env.observation_space
        layer = env
        while isinstance(layer, gym.Wrapper):
            if _only_changes_observations(layer):
                self._wrappers.insert(0, layer)
            layer = layer.env
        allowed = {type(wrapper) for wrapper in self._wrappers}
        try:
            self._view = inspect_env(env, allowed)
            self.mdp, self.time_limit = self._view.mdp, self._view.time_limit
        except NoTableError:
            # Other people's tables are accepted after a trial; for anything else this says why not.
            self.mdp, self.time_limit = model_of(env, allowed), tried_time_limit(env, allowed)
        if isinstance(layer.observation_space, gym.spaces.Tuple):
            self._tuples = Numbering(layer.observation_space)
        self._check_observations_follow_states()

    def is_current(self) -> bool:
        """Whether reading the environment again is known to give the same."""
        if self._view is None or self._wrappers:
            return self._source is self.mdp
        return self._single(self._source) is self._env and self._view.is_current()

    def looks(self) -> np.ndarray | None:
        """A number for each state, shared by those that give the same observation. None if no two do."""
        looks: np.ndarray = self.mdp.observation
        if self._wrappers:
            states = range(self.mdp.n_states)
            looks = np.array([hash(pickle.dumps(observation)) for observation in self._each_wrapped(states)])
        elif (looks[1:] > looks[:-1]).all():
            return None
        return looks if np.unique(looks).size < looks.size else None

    def _single(self, env: Any) -> gym.Env:
        while hasattr(env, "venv"):
            if type(env).__name__ not in _TRANSPARENT_VEC_WRAPPERS:
                raise NoTableError(
                    f"The wrapper {type(env).__name__} may change what the model sees or earns."
                )
            self.normalizer = env if type(env).__name__ == "VecNormalize" else self.normalizer
            env = env.venv
        if type(env).__name__ == "DummyVecEnv":
            return env.envs[0]
        if not isinstance(env, gym.Env):
            raise NoTableError(
                f"Grading needs an environment in this process, or an MDP, not a {type(env).__name__}."
            )
        return env

    def observations(self, states: np.ndarray) -> Any:
        """A batch with the observation of each of `states`."""
        if self._wrappers:
            batch = self._wrapped(states)
        else:
            numbers = self.mdp.observation[states].astype(np.int64)
            batch = self._tuples.batch(numbers) if self._tuples else numbers
        return batch if self.normalizer is None else self.normalizer.normalize_obs(batch)

    def each_observation(self, states: Sequence[int]) -> list[Any]:
        """The same one by one, as `step` gives them."""
        if not self.is_wrapped:
            return list(map(self.unwrapped_observation, self.mdp.observation[list(states)].tolist()))
        each = [copy.deepcopy(observation) for observation in self._each_wrapped(states)]
        return each if self.normalizer is None else list(map(self.normalizer.normalize_obs, each))

    @property
    def is_wrapped(self) -> bool:
        return bool(self._wrappers)

    def unwrapped_observation(self, number: int) -> Any:
        return tuple(map(int, np.unravel_index(number, self._tuples.sizes))) if self._tuples else number

    def _wrapped(self, states: np.ndarray) -> Any:
        # A wrapper may reuse its array.
        copies = [copy.deepcopy(observation) for observation in self._each_wrapped(states.tolist())]
        return stack(self.observation_space, copies)

    def _each_wrapped(self, states: Sequence[int]) -> Iterator[Any]:
        for state in self._visit(states):
            observation = self.unwrapped_observation(int(self.mdp.observation[state]))
            with contextlib.nullcontext() if self._view else position_hidden(self._env):
                for wrapper in self._wrappers:
                    observation = wrapper.observation(observation)
            yield observation

    def _visit(self, states: Sequence[int]) -> Iterator[int]:
        """Put the environment in each state in turn, since a wrapper may look at it, and then back."""
        if (view := self._view) is None:
            yield from states
            return
        try:
            position = view.get_position()
        except gym.error.ResetNeeded:
            position = int(self.mdp.start_states[0]), 0
        try:
            for state in states:
                view.set_position(state, 0)
                yield state
        finally:
            view.set_position(*position)

    def _check_observations_follow_states(self) -> None:
        if not self._wrappers:
            return
        states = np.unique(np.linspace(0, self.mdp.n_states - 1, _PROBED_STATES).astype(int))
        if not data_equivalence(self._wrapped(states), self._wrapped(states), exact=True):
            names = ", ".join(type(wrapper).__name__ for wrapper in self._wrappers)
            raise NoTableError(
                f"Under {names}, one state gives different observations, so no exact grade exists."
            )


def _only_changes_observations(wrapper: gym.Wrapper) -> bool:
    cls, plain = type(wrapper), gym.ObservationWrapper
    # These two remember earlier observations, and asking them would disturb that memory.
    remembers = isinstance(wrapper, gym.wrappers.DelayObservation) or getattr(
        wrapper, "update_running_mean", False
    )
    return (
        isinstance(wrapper, plain) and cls.step is plain.step and cls.reset is plain.reset and not remembers
    )
