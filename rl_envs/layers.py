"""An environment taken apart, to see that no wrapper, subclass or patch makes it differ from its table or equations."""

import sys
from collections.abc import Iterable
from functools import cache
from types import FunctionType
from typing import Any

import gymnasium as gym
from gymnasium.envs.toy_text import BlackjackEnv, CliffWalkingEnv, FrozenLakeEnv, TaxiEnv
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker

from rl_envs.options import Fixed

# The Zoo swaps Gymnasium's class for a subclass.
_TimeLimit = next(cls for cls in gym.wrappers.TimeLimit.__mro__ if gym.Wrapper in cls.__bases__)
TOY_TEXT = CliffWalkingEnv, FrozenLakeEnv, TaxiEnv
_PLAYING = frozenset({"step", "reset", "action_masks"})  # adding masks changes what agents may do
_ATTRIBUTE_HOOKS = {"__getattr__", "__getattribute__", "__setattr__"}
_HARMLESS_OVERRIDES = {"close", "default_time_limit", "draw_image", "draw_text", "render", "_caption"}
_SETTINGS = "env", "_max_episode_steps", "time_limit", "_mdp", "fickle_passenger", "render_mode"


class NoTableError(ValueError):
    """The environment has no transition table, or its table may not be what it does."""


class Layers:
    """Raises `NoTableError` unless `env` has a table, and each wrapper is known to leave it true or is in `allow`.

    `base` is the bare environment, and `known` its class that is known to follow the table, if there is one.
    `equations` lists classes whose equations are known, and which so need no table.
    """

    def __init__(self, env: Any, allow: Iterable[type] = (), equations: tuple[type, ...] = ()) -> None:
        if not isinstance(env, gym.Env):
            raise NoTableError(f"{type(env).__name__} is not a single Gymnasium environment.")
        if not (equations or isinstance(env.unwrapped, BlackjackEnv) or _has_table(env.unwrapped)):
            advice = " If a wrapper's P is the model, use MDP.from_table(env.P)." * env.has_wrapper_attr("P")
            raise NoTableError(f"{type(env.unwrapped).__name__} has no transition table.{advice}")
        self._doubt = f"the {'equations' if equations else 'table'} may not be the model."
        self.limiters: list[Any] = []
        self._watched: list[tuple[Any, tuple[str, ...]]] = []
        while isinstance(env, gym.Wrapper):
            if not _is_known(type(env)) and not isinstance(env, tuple(allow)):
                advice = " Pass env.unwrapped to use the table of the bare environment." * (not equations)
                raise NoTableError(
                    f"The wrapper {type(env).__name__} may change rewards, moves or observations, "
                    f"so {self._doubt}{advice}"
                )
            self._refuse_other_code(env, type(env), _PLAYING)
            if isinstance(env, _TimeLimit):
                self.limiters.append(env)
            env = env.env
        self.base: Any = env
        self.known = next((cls for cls in type(env).__mro__ if cls in equations or _is_known(cls)), None)
        if self.known:
            self._refuse_other_code(env, self.known, _behaviour(self.known) | _intercepted(env))
        self._as_found = self._look()

    def are_unchanged(self) -> bool:
        """Whether every layer still has the code and the settings that were checked."""
        return self._look() == self._as_found

    def _look(self) -> list[Any]:
        return [(type(owner), *map(vars(owner).get, names)) for owner, names in self._watched]

    def _refuse_other_code(self, layer: Any, known: type, names: frozenset[str]) -> None:
        """Each of `names` must be as `known` and its bases wrote it."""
        self._watched.append((layer, (*names, *_SETTINGS)))
        for owner in layer, *type(layer).__mro__[:-1]:
            for name in names & vars(owner).keys():
                if owner is not layer and owner not in known.__mro__:
                    fault = f"{owner.__name__} overrides {known.__name__}.{name}"
                elif owner is layer or not _is_own_method(owner, name):
                    fault = f"This {type(layer).__name__}'s {name} was replaced"
                else:
                    continue
                raise NoTableError(f"{fault}, so {self._doubt}")
        self._watched += [(cls, tuple(names)) for cls in type(layer).__mro__[:-1]]


def _has_table(env: Any) -> bool:
    """Our own classes are not asked, since a table that changes is built on demand."""
    return hasattr(env, "_follows_table") or hasattr(env, "P")


def _is_known(cls: type) -> bool:
    """Our own classes say so themselves. SB3 and the Zoo load torch, so they are looked at only if imported."""
    return "_follows_table" in vars(cls) or cls in (
        *TOY_TEXT,
        BlackjackEnv,
        _TimeLimit,
        OrderEnforcing,
        PassiveEnvChecker,
        getattr(sys.modules.get("stable_baselines3.common.monitor"), "Monitor", None),
        getattr(sys.modules.get("rl_zoo3.gym_patches"), "PatchedTimeLimit", None),
    )


@cache
def _behaviour(known: type) -> frozenset[str]:
    """All that `step` could reach. A subclass may build and draw differently, but may replace none of this."""
    names = (name for name in dir(known) if name not in _HARMLESS_OVERRIDES and not name.startswith("__"))
    return _PLAYING | _ATTRIBUTE_HOOKS | {name for name in names if _is_code(known, name)}


def _intercepted(env: Any) -> set[str]:
    """The attributes that a class has made into properties."""
    names = {*vars(env), "P", "s", "initial_state_distrib"} - _HARMLESS_OVERRIDES
    in_a_class = {name for cls in type(env).__mro__ for name in names.intersection(vars(cls))}
    return {name for name in in_a_class if _is_code(type(env), name)}


def _is_code(cls: type, name: str) -> bool:
    found = next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), None)
    return hasattr(found, "__get__") and not isinstance(found, Fixed)


def _is_own_method(cls: type, name: str) -> bool:
    method = vars(cls)[name]
    function = method.fget if isinstance(method, property) else getattr(method, "__func__", method)
    return method is None or is_original(function, cls.__module__, f"{cls.__qualname__}.{name}")


def is_original(function: Any, module: str, qualified_name: str) -> bool:
    """Whether a function was written there. A patch may copy its name, but not its code's."""
    return (
        type(function) is FunctionType
        and function.__code__.co_qualname == qualified_name
        and function.__globals__["__name__"] == module
    )
