"""Whether an environment is exactly its table, and access to its position for loops that bypass `step`.

Every use of Gymnasium's private attributes is here.
"""

import inspect
from collections.abc import Iterable
from functools import cache
from typing import Any

import gymnasium as gym
import numpy as np

from rl_envs.env import MDPEnv
from rl_envs.mdp import MDP, NoTableError
from rl_envs.readers.toy_text import read_after_trial, read_toy_text

# Matched by name, so that SB3 and the Zoo need not be imported.
_TIME_LIMITS = {"gymnasium.wrappers.common.TimeLimit", "rl_zoo3.gym_patches.PatchedTimeLimit"}
_TRANSPARENT = _TIME_LIMITS | {
    "gymnasium.wrappers.common.OrderEnforcing",
    "gymnasium.wrappers.common.PassiveEnvChecker",
    "stable_baselines3.common.monitor.Monitor",
    "rl_agents.stepping.monitor.RecentMonitor",
}
_BASES = {
    "rl_envs.env.MDPEnv",
    "gymnasium.envs.toy_text.frozen_lake.FrozenLakeEnv",
    "gymnasium.envs.toy_text.taxi.TaxiEnv",
    "gymnasium.envs.toy_text.cliffwalking.CliffWalkingEnv",
}
_HARMLESS_OVERRIDES = {"close", "default_time_limit", "draw_image", "draw_text", "render"}
_ATTRIBUTE_HOOKS = {"__getattr__", "__getattribute__", "__setattr__"}


class TableView:
    """An environment known to follow `mdp`. `time_limit` is the tightest in force, or None."""

    def __init__(self, mdp: MDP, base: Any, limiters: list[Any]) -> None:
        self.mdp = mdp
        self.base = base
        self._ours = isinstance(base, MDPEnv)
        self._limiters = limiters
        self.time_limit = self._tightest_limit()
        if not self._ours:
            self._table = {
                s: {a: list(base.P[s][a]) for a in range(mdp.n_actions)} for s in range(mdp.n_states)
            }
            self._initial = np.array(base.initial_state_distrib)

    def _tightest_limit(self) -> int | None:
        limits = [limiter._max_episode_steps for limiter in self._limiters]
        if self._ours and self.base.time_limit is not None:
            limits.append(self.base.time_limit)
        return min(limits, default=None)

    def is_current(self) -> bool:
        """Whether the table and the time limit are still those that were inspected."""
        if self._tightest_limit() != self.time_limit:
            return False
        if self._ours:
            return self.base.mdp is self.mdp
        return self._table == self.base.P and np.array_equal(self._initial, self.base.initial_state_distrib)

    def get_position(self) -> tuple[int, int]:
        """The state, and the steps taken in this episode (0 if nothing counts them)."""
        state = self.base.state if self._ours else getattr(self.base, "s", None)
        if state is None:
            raise gym.error.ResetNeeded("Call reset() first: the environment is in no state yet.")
        if self._ours:
            return state, self.base.elapsed_steps
        return int(state), (self._limiters[0]._elapsed_steps or 0) if self._limiters else 0

    def set_position(self, state: int, elapsed_steps: int, last_action: int | None = None) -> None:
        """Write the state and every step counter, as if `step` had led here."""
        state, elapsed_steps = int(state), int(elapsed_steps)
        if not 0 <= state < self.mdp.n_states:
            raise ValueError(f"There is no state {state}: the environment has {self.mdp.n_states}.")
        action = None if last_action is None else int(last_action)
        if self._ours:
            self.base.state, self.base.last_action, self.base.elapsed_steps = state, action, elapsed_steps
        else:
            self.base.s, self.base.lastaction = state, action
        for limiter in self._limiters:
            limiter._elapsed_steps = elapsed_steps


def inspect_env(env: Any, allow: Iterable[type] = ()) -> TableView:
    """Raise `NoTableError` unless each layer of `env` is known to leave the table true, or is in `allow`."""
    if isinstance(env, gym.Env) and not hasattr(env.unwrapped, "P"):
        raise NoTableError(f"{type(env.unwrapped).__name__} has no transition table.")
    base, limiters = _unwrap(env, tuple(allow))
    if (known := _known_base(base)) is None:
        raise NoTableError(
            f"{type(base).__name__} has a table P, but is not known to follow it step for step. "
            "MDPEnv(MDP.from_env(env)) is."
        )
    _refuse_overrides(base, known)
    return TableView(base.mdp if isinstance(base, MDPEnv) else read_toy_text(base), base, limiters)


def model_of(env: Any, allow: Iterable[type] = ()) -> MDP:
    """As `inspect_env(env).mdp`, but a class that publishes its own `P` is believed after a trial."""
    if isinstance(env, gym.Env) and hasattr(env.unwrapped, "P") and _known_base(env.unwrapped) is None:
        return read_after_trial(_unwrap(env, tuple(allow))[0])
    return inspect_env(env, allow).mdp


def wrappers_time_limit(env: Any, allow: Iterable[type] = ()) -> int | None:
    """The tightest limit among the `TimeLimit` wrappers of `env`."""
    return min((limiter._max_episode_steps for limiter in _unwrap(env, tuple(allow))[1]), default=None)


def _unwrap(env: Any, allowed: tuple[type, ...]) -> tuple[Any, list[Any]]:
    """The bare environment and the `TimeLimit` wrappers around it."""
    if not isinstance(env, gym.Env):
        raise NoTableError(f"{type(env).__name__} is not a single Gymnasium environment.")
    limiters = []
    while isinstance(env, gym.Wrapper):
        if _full_name(type(env)) not in _TRANSPARENT and not isinstance(env, allowed):
            raise NoTableError(
                f"The wrapper {type(env).__name__} may change rewards, moves or observations, so the table "
                "may not be the model. Pass env.unwrapped to use the table of the bare environment."
            )
        _refuse_patches(env, ("step", "reset", "action_masks"))
        if any(_full_name(cls) in _TIME_LIMITS for cls in type(env).__mro__):
            limiters.append(env)
        env = env.env
    return env, limiters


def _full_name(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


def _known_base(env: Any) -> type | None:
    return next((cls for cls in type(env).__mro__ if _full_name(cls) in _BASES), None)


def _refuse_patches(env: Any, names: Iterable[str]) -> None:
    for name in names:
        if name in vars(env):
            raise NoTableError(
                f"This {type(env).__name__}'s {name} was replaced, so the table may not be the model."
            )


def _refuse_overrides(env: Any, known: type) -> None:
    """A subclass may build and draw differently. It may not replace anything that `step` could reach."""
    behaviour = _behaviour(known)
    _refuse_patches(env, behaviour)
    for cls in type(env).__mro__:
        if cls in known.__mro__:
            continue
        for name, value in vars(cls).items():
            intercepts = _is_code(value) and (
                name in vars(env) or name in ("P", "s", "initial_state_distrib")
            )
            if name in behaviour or name in _ATTRIBUTE_HOOKS or intercepts:
                raise NoTableError(
                    f"{cls.__name__} overrides {known.__name__}.{name}, so the table may not be the model."
                )


@cache
def _behaviour(known: type) -> frozenset[str]:
    names = (name for name in dir(known) if name not in _HARMLESS_OVERRIDES and not name.startswith("__"))
    code = {name for name in names if _is_code(inspect.getattr_static(known, name))}
    return frozenset(code | {"action_masks"})  # adding masks changes what agents may do


def _is_code(attribute: Any) -> bool:
    return hasattr(attribute, "__get__")
