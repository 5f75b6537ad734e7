"""Environments from whatever names them: an id, a short name, a grid map, a CSV table or an object."""

import contextlib
import copy
import functools
import importlib
import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from rl_agents.naming.spelling import UnknownNameError, find_name
from rl_envs import MDP, GridWorldEnv, MDPEnv, NoTableError
from rl_envs.checks import flag
from rl_envs.inspection import changes_over_time, inspect_env

_TABLE_SUFFIXES = (".csv", ".tsv")
_MAP_SUFFIXES = (".txt", ".map", ".grid")
_NEVER_DRAWN = "gymnasium.envs.toy_text.", "gymnasium.envs.classic_control."
_OPTIONS_OF_MAKE = {"max_episode_steps", "disable_env_checker", "render_mode"}
# What goes into an identity is stored in experiments' folders, so it must not change.
_FIELDS_OF_AN_MDP = """n_states n_actions n_observations state_names action_names offsets probability next_state
    reward terminated terminal legal has_illegal_actions initial observation"""


def make_env(env: "EnvLike", **options: Any) -> gym.Env:
    """A new environment from an id, a short name such as "cliff", or the path of a grid map or a CSV table."""
    return EnvMaker.of(env, options).make()


class EnvMaker:
    """Makes copies of one environment. It can be sent to a worker that has neither our files nor our registry."""

    _is_open_to_native = False  # an Atari game whose pipeline has not been named

    def __init__(self, env: Any, options: dict[str, Any] | None = None) -> None:
        self.options = dict(options or {})
        self.spec: EnvSpec | None = None
        self._original: gym.Env | None = None
        if isinstance(env, gym.Env):
            if options:
                raise ValueError("An environment that is already made takes no options")
            self.name, self._original = env.spec.id if env.spec else type(env.unwrapped).__name__, env
        elif isinstance(env, MDP):
            self.name, self._original = "MDP", MDPEnv(env, **self.options)
        elif not isinstance(env, str | os.PathLike):
            raise TypeError(f"Give an id, a path, an MDP or a single environment, not a {type(env).__name__}")
        elif _names_a_file(env):
            self.name, self._original = os.fspath(env), _read(Path(env), self.options)
        else:
            self.spec = find_spec(str(env))
            self.name = self.spec.id
            if self.is_atari:
                for name in sorted(self.options.keys() - {"native"}):
                    raise UnknownNameError("option of an Atari game called", name, ["native"])
                self._is_open_to_native = "native" not in self.options
                if not flag("native", self.options.get("native", False)):
                    self.options = {}
            if self.spec.namespace == "RLCourse":  # its table is built once, and shared by the copies
                self._original = self.make()

    @classmethod
    def of(cls, env: "EnvLike", options: dict[str, Any] | None = None) -> "EnvMaker":
        return env if isinstance(env, EnvMaker) and not options else cls(env, options)

    @property
    def is_atari(self) -> bool:
        return self.spec is not None and _is_atari(self.spec)

    @property
    def is_native(self) -> bool:
        """Whether it is an Atari game on `NativeAtari`, not under SB3's wrappers."""
        return self.is_atari and "native" in self.options

    def native_if(self, is_wanted: Callable[[], bool]) -> "EnvMaker":
        """Choose the pipeline of an Atari game for which none was named."""
        return EnvMaker(self.name, {"native": is_wanted()}) if self._is_open_to_native else self

    @property
    def changes(self) -> str:
        """How the problem changes while it is played, so that only a model's own copy can judge that model."""
        return "" if self._original is None else changes_over_time(self._original)

    @property
    def makes_equal_copies(self) -> bool:
        """Not known of a user's constructor, which may draw a new problem, as FrozenLake's does without a map."""
        if self._original is not None:
            return not self.changes
        assert self.spec is not None
        has_map = (self.spec.kwargs | self.options).get("map_name", "") is not None
        return has_map and str(self.spec.entry_point).startswith(_NEVER_DRAWN)

    @property
    def short_name(self) -> str:
        """A name for files."""
        return self.spec.name.removesuffix("NoFrameskip") if self.spec else Path(self.name).stem

    @functools.cached_property
    def observation_space(self) -> gym.Space:
        with contextlib.closing(self.make_vector()) as vector:
            return vector.observation_space

    def identity(self) -> list[Any]:
        """What tells it from other environments, whatever it is called and wherever it stands."""
        if self._original is None:
            assert self.spec is not None
            return [self.spec.entry_point, self.spec.kwargs, self.spec.max_episode_steps, self.options]
        layers = layers_of(self._original)
        settings = [(type(layer), getattr(layer, "_saved_kwargs", None)) for layer in layers]
        base = layers[-1]
        if isinstance(base, MDPEnv):
            return [
                settings,
                base.time_limit,
                {name: getattr(base.mdp, name) for name in _FIELDS_OF_AN_MDP.split()} | {"_frozen": True},
                *filter(None, [self.changes]),
            ]
        return [settings, base.spec.kwargs if base.spec else base]

    def definition(self) -> list[Any]:
        """That, with its code and with whatever was changed after it was made."""
        if self._original is None:
            assert self.spec is not None
            makers = [self.spec, *self.spec.additional_wrappers]
            return [self.identity(), makers, [_creator(maker) for maker in makers]]
        try:
            view = inspect_env(self._original)
        except NoTableError:
            return [self._original]
        return [self.identity(), view.mdp, view.time_limit]  # where it stands does not matter

    def make(self, **extra: Any) -> gym.Env:
        if self._original is None:
            assert self.spec is not None
            return _make_registered(self.spec, extra if self.is_atari else self.options | extra)
        base: Any = self._original.unwrapped
        shared = [base.mdp, base.spec, getattr(base, "grid", None)] if isinstance(base, MDPEnv) else []
        env = copy.deepcopy(self._original, {id(part): part for part in shared})
        vars(env.unwrapped).update(extra)
        return env

    def make_vector(self, n_envs: int = 1, time_limit: int | None = None, **extra: Any) -> Any:
        """An SB3 `VecEnv`. `time_limit` binds only where the environment has none of its own."""
        from stable_baselines3.common.vec_env import DummyVecEnv

        from rl_agents.stepping.monitor import RecentMonitor

        if self.is_atari:
            from rl_agents.atari import NativeAtari, wrapped_atari

            return (
                NativeAtari(self.name, n_envs, **extra)
                if self.is_native
                else wrapped_atari(self.name, n_envs)
            )

        def make_one() -> gym.Env:
            env = self.make(**extra)
            if time_limit and not time_limit_of(env):
                env = gym.wrappers.TimeLimit(env, time_limit)
            return RecentMonitor(env)

        return DummyVecEnv([make_one] * n_envs)


EnvLike = str | os.PathLike[str] | gym.Env | MDP | EnvMaker


def layers_of(env: gym.Env) -> list[Any]:
    """From the outermost wrapper to the environment itself."""
    return [env, *layers_of(env.env)] if isinstance(env, gym.Wrapper) else [env]


def time_limit_of(env: gym.Env) -> int | None:
    if env.has_wrapper_attr("_max_episode_steps"):
        return env.get_wrapper_attr("_max_episode_steps")
    return getattr(env.unwrapped, "time_limit", None)


def _names_a_file(env: str | os.PathLike[str]) -> bool:
    if isinstance(env, os.PathLike) or Path(env).suffix.lower() in _TABLE_SUFFIXES + _MAP_SUFFIXES:
        return True
    return env not in gym.registry and os.path.isfile(env)


def _read(path: Path, options: dict[str, Any]) -> gym.Env:
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}")
    if path.suffix.lower() in (".xls", ".xlsx", ".ods", ".zip"):
        raise ValueError(f"{path} is not text: an environment's file is a grid map, or a table saved as CSV")
    if path.suffix.lower() not in _TABLE_SUFFIXES:
        _check_options("a map", options, {"slip", "step_reward", "exits_pay"})
        try:
            return GridWorldEnv(path, **options)
        except ValueError as error:
            error.add_note(
                f"{path} was read as a grid map. The only other format is a table in a .csv file, "
                "with the columns state, action, next_state, probability and reward."
            )
            raise
    _check_options("a table", options, {"initial", "terminal", "encoding"})
    reading = {name: value for name, value in options.items() if name not in _OPTIONS_OF_MAKE}
    try:
        mdp = MDP.from_csv(path, **reading)
    except ValueError as error:
        if "terminal=" in str(error):
            error.add_note("On the command line, write -e terminal=NAME, or -e terminal=NAME,NAME.")
        raise
    return MDPEnv(mdp, **{name: options[name] for name in options.keys() - reading})


def _check_options(owner: str, options: dict[str, Any], known: set[str]) -> None:
    for name in options.keys() - known - _OPTIONS_OF_MAKE:
        raise UnknownNameError(f"option of {owner} called", name, [*sorted(known), "max_episode_steps"])


def _make_registered(spec: EnvSpec, options: dict[str, Any]) -> gym.Env:
    if not options:
        return gym.make(spec)
    defaults = options_of(spec)
    for name, value in options.items():
        # Any word, a mistyped "false" too, would count as true.
        if isinstance(defaults.get(name), bool) and value not in (False, True):
            raise ValueError(f"{name} must be true or false, not {value!r}")
    try:
        return gym.make(spec, **options)
    except Exception as error:  # other people's environments rarely check their options
        if isinstance(error, TypeError):
            _check_options(spec.id, options, set(defaults))
        if spec.namespace == "RLCourse" and isinstance(error, ValueError | OSError):
            raise
        reason = f"it does not know {error}" if isinstance(error, KeyError) else error
        given = ", ".join(f"{name}={value!r}" for name, value in options.items())
        raise ValueError(f"{spec.id} cannot be made with {given}: {reason}") from error


def _creator(spec: Any) -> Any:
    return load_env_creator(spec.entry_point) if isinstance(spec.entry_point, str) else spec.entry_point


def options_of(spec: EnvSpec) -> dict[str, Any]:
    """The environment's own keywords and their defaults."""
    return {
        name: spec.kwargs.get(name, parameter.default)
        for name, parameter in inspect.signature(_creator(spec)).parameters.items()
        if parameter.kind is not parameter.VAR_KEYWORD and name not in _OPTIONS_OF_MAKE
    }


def find_spec(name: str, any_atari_id: bool = False) -> EnvSpec:
    """The registered environment that `name` means. Letter case, the namespace and the version may be left out."""
    module, _, name = name.rpartition(":")
    if module:
        importlib.import_module(module)
    try:
        spec = _look_up(name)
    except UnknownNameError as error:
        if not _register_atari():
            error.add_note('An Atari game needs the atari extra: pip install ".[atari]"')
            raise
        spec = _look_up(name)
    if not _is_atari(spec) or (any_atari_id and name == spec.id):
        return spec
    # SB3's Atari wrappers skip frames themselves, so they need the id that does not. Its v0 has sticky actions.
    _register_atari()
    is_bare = "/" not in name and "-v" not in name.lower()
    version = 0 if spec.kwargs["repeat_action_probability"] and not is_bare else 4
    return gym.spec(f"{spec.name.removesuffix('NoFrameskip')}NoFrameskip-v{version}")


def _look_up(name: str) -> EnvSpec:
    if name in gym.registry:
        return gym.registry[name]
    specs = sorted(
        gym.registry.values(),
        key=lambda spec: (spec.namespace != "RLCourse", spec.namespace is not None, -(spec.version or 0)),
    )
    spellings: dict[str, EnvSpec] = {}
    for spec in specs:
        namespace = f"{spec.namespace}/" if spec.namespace and "/" in name else ""
        version = f"-v{spec.version}" if name.lower().rpartition("-v")[2].isdigit() else ""
        spellings.setdefault(f"{namespace}{spec.name}{version}", spec)
    return spellings[find_name("environment", name, spellings)]


@functools.cache
def _register_atari() -> bool:
    """Say whether there are games."""
    try:
        importlib.import_module("ale_py")
    except ModuleNotFoundError:
        return False
    # ALE has ids without frame skip only for its older games.
    for spec in [spec for spec in gym.registry.values() if spec.namespace == "ALE"]:
        for version, stickiness in (0, 0.25), (4, 0.0):
            if (name := f"{spec.name}NoFrameskip-v{version}") not in gym.registry:
                options = spec.kwargs | {"frameskip": 1, "repeat_action_probability": stickiness}
                gym.register(name, spec.entry_point, kwargs=options)
    return True


def _is_atari(spec: EnvSpec) -> bool:
    return str(spec.entry_point).startswith("ale_py")
