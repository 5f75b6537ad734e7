"""A digest of settings, tables and users' code that is the same in every process.

Stored experiments and runs hold such digests, so what goes into one is a file format.
"""

import hashlib
import site
import sys
import sysconfig
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import torch

OUR_PACKAGES = ("rl_agents", "rl_envs")

_INSTALLED = sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()
_NOT_STATE = {"_cached_spec", "_coordinates", "_np_random", "_np_random_seed", "_views", "_window"}
# The word that stands beside each of our classes. These only look like modules: the classes are free to move.
_TAGS = {
    name: tag
    for tag, names in {
        "rl_agents.algorithms.actor_critic": "ActorCritic",
        "rl_agents.algorithms.double_q_learning": "DoubleQLearning",
        "rl_agents.algorithms.dqn": "DQN",
        "rl_agents.algorithms.dyna_q": "DynaQ",
        "rl_agents.algorithms.expected_sarsa": "ExpectedSARSA",
        "rl_agents.algorithms.monte_carlo": "MonteCarlo",
        "rl_agents.algorithms.ppo": "PPO",
        "rl_agents.algorithms.q_learning": "QLearning",
        "rl_agents.algorithms.reinforce": "REINFORCE",
        "rl_agents.algorithms.sarsa": "SARSA",
        "rl_agents.algorithms.td": "TD",
        "rl_agents.approximators.features": "Fourier OneHot RadialBasis StateAggregation TileCoding",
        "rl_agents.experiments.recipe": "Budget",
        "rl_agents.online.agent": "OnlineAgent",
        "rl_agents.training.schedules": "Exponential Linear PerVisit",
        "rl_envs.env": "MDPEnv",
        "rl_envs.grid.env": "GridWorldEnv",
        "rl_envs.grid.model": "CellNames",
        "rl_envs.problems.chain": "ChainEnv",
        "rl_envs.problems.football": "FootballEnv",
        "rl_envs.problems.gambler": "GamblerEnv",
        "rl_envs.problems.grids": "CliffEnv CornerGridEnv JumpGridEnv WindyGridEnv",
        "rl_envs.problems.maximization_bias": "MaximizationBiasEnv",
        "rl_envs.problems.random_walk": "RandomWalkEnv",
        "rl_envs.problems.short_corridor": "ShortCorridorEnv",
    }.items()
    for name in names.split()
}


def contents_of(value: Any) -> list[Any]:
    """What a value is made of. This stops at modules, and at classes and functions that are not the user's."""
    match value:
        case list() | tuple() | np.ndarray():
            return list(value)
        case set() | frozenset():
            return sorted(map(fingerprint, value))
        case dict():
            return sorted(value.items(), key=lambda item: str(item[0]))
        case torch.Tensor():
            return [value.numpy(force=True)]
        case CodeType():
            return [value.co_code, value.co_consts, value.co_names]
        case MethodType():
            return [value.__func__, value.__self__]
        case staticmethod() | classmethod():
            return [value.__func__]
        case property():
            return [value.fget]
        case partial():
            return [value.func, value.args, value.keywords]
        case FunctionType() if is_users(value):
            read = [
                value.__globals__[name] for name in _names_in(value.__code__) if name in value.__globals__
            ]
            return [value.__code__, value.__defaults__, value.__kwdefaults__, *closure_of(value), *read]
        case type() if is_users(value):
            return [value.__bases__, members_of(value)]
        case type() | FunctionType():
            return [_TAGS.get(value.__name__) if stated_package(value) in OUR_PACKAGES else value.__module__]
        case ModuleType():
            return []
    if hasattr(value, "get_parameters"):  # a model, such as a `target_policy`
        return [value.get_parameters()]
    return [type(value), without_caches(getattr(value, "__dict__", {}))]


def without_users_code(value: Any) -> list[Any]:
    """As `contents_of`, but the user's classes and functions count only by name."""
    return [] if isinstance(value, type | FunctionType) and is_users(value) else contents_of(value)


def fingerprint(value: Any, contents_of: Callable[[Any], list[Any]] = contents_of) -> str:
    def parts(value: Any, ancestors: tuple[int, ...]) -> Iterator[str | bytes]:
        if isinstance(value, np.ndarray) and value.dtype != object:
            yield from (f"{value.dtype} {value.shape}", value.tobytes())
        elif isinstance(value, np.generic):
            yield repr(value.item())
        elif value is None or isinstance(value, int | float | complex | str | bytes | Path | range):
            yield repr(value)
        elif id(value) not in ancestors:
            yield f"{_name_of(value)}("
            for child in contents_of(value):
                yield from parts(child, (*ancestors, id(value)))
            yield ")"

    digest = hashlib.sha256()
    for part in parts(value, ()):
        digest.update(part if isinstance(part, bytes) else f"{part}\0".encode(errors="backslashreplace"))
    return digest.hexdigest()[:16]


def _name_of(value: Any) -> str:
    named = isinstance(value, ModuleType) or hasattr(value, "__qualname__")
    return str(getattr(value if named else type(value), "__name__", ""))


def _module_of(code: Any) -> str:
    return str(code.__name__ if isinstance(code, ModuleType) else code.__module__)


def stated_package(code: Any) -> str:
    """By `__module__`, which a decorator may have copied."""
    return _module_of(code).partition(".")[0]


def is_users(code: Any) -> bool:
    """Whether a function, class or module is neither ours nor installed."""
    return is_users_module(_module_of(code))


def is_users_module(name: str) -> bool:
    file = getattr(sys.modules.get(name), "__file__", None) or ""
    is_known = name.partition(".")[0] in (*OUR_PACKAGES, *sys.builtin_module_names)
    return not (is_known or file.startswith(_INSTALLED))


def members_of(owner: type | ModuleType) -> dict[str, Any]:
    """Without what Python itself puts there."""
    return {
        name: member
        for name, member in vars(owner).items()
        if isinstance(member, FunctionType) or not name.startswith(("__", "_abc"))
    }


def without_caches(attributes: dict[Any, Any]) -> dict[Any, Any]:
    return {name: value for name, value in attributes.items() if name not in _NOT_STATE}


def closure_of(function: FunctionType) -> list[Any]:
    return [cell.cell_contents for cell in function.__closure__ or ()]


def code_in(code: CodeType) -> Iterator[CodeType]:
    """It, and the functions and comprehensions within it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from code_in(constant)


def _names_in(code: CodeType) -> list[str]:
    return [name for part in code_in(code) for name in part.co_names]
