"""Rules: plain functions whose parameters' names say what they get, called from a loop, compiled or not.

A hook lists what it offers in an *inputs* class, a `@jitable_methods` NamedTuple. A parameter gets the field or
the method's result of its name, so what a rule does not ask for is never computed. Fields that end in
`_` are not on offer.
"""

import functools
import inspect
import itertools
import reprlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload_attribute, overload_method

from rl_agents.compiling.compilation import USER_CODE
from rl_agents.compiling.decorators import INLINED, jitable, jitable_methods
from rl_agents.compiling.dependencies import dependencies
from rl_agents.compiling.python_objects import ObjectType, register_object_type
from rl_agents.compiling.users_code import checked_copy
from rl_agents.sources import are_as_imported, is_ours

_FUNCTIONS: dict[str, "RuleFunction"] = {}
_serial_numbers = itertools.count()


@register_object_type
class _FunctionType(ObjectType):
    pass


def as_function(hook: str, value: Any) -> Any:
    function = getattr(value, "py_func", value)
    if not inspect.isfunction(function):
        raise TypeError(f"`{hook}` must be a function under @staticmethod, not {value!r}")
    return function


@functools.cache
def input_names(inputs: type) -> tuple[str, ...]:
    methods = (name for name, member in vars(inputs).items() if inspect.isfunction(member))
    return tuple(name for name in (*inputs._fields, *methods) if name == name.strip("_"))  # type: ignore[attr-defined]


def parameters(function: Any) -> tuple[str, ...]:
    code = function.__code__
    if code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS) or code.co_kwonlyargcount:
        raise TypeError(
            f"{function.__qualname__} must take plain parameters, since their names say what it gets"
        )
    return code.co_varnames[: code.co_argcount]


class RuleFunction:
    """One version of a function, with the few lines that hand it its arguments.

    `per_episode` has the start value and the number of axes of each attribute with a row for each environment.
    Only a whole update may return nothing.
    """

    def __init__(
        self,
        function: Any,
        inputs: Any,
        per_episode: tuple[tuple[str, float, int], ...],
        is_whole_update: bool,
    ) -> None:
        self.names = parameters(function)
        self._number_from = None if is_whole_update else function.__qualname__
        self.attribute_names = [name for name in self.names if name not in input_names(inputs)]
        self.is_users = not (is_ours(function) and are_as_imported())
        name = f"{function.__module__}.{function.__qualname__}({inputs.__name__}, {per_episode})"
        name += f" ({USER_CODE} {next(_serial_numbers)})" * (self.is_users or name in _FUNCTIONS)
        source = self._source(inputs, {name: rest for name, *rest in per_episode})
        self._plain = _define(source, function)
        self.compiled = _define(source, checked_copy(function) if self.is_users else jitable(function))
        self._numba_type_, _FUNCTIONS[name] = _FunctionType(name), self

    def _source(self, inputs: Any, per_episode: dict[str, Any]) -> str:
        arguments, resets = [], ""
        for name in self.names:
            if name not in self.attribute_names:
                arguments.append(f"inputs.{name}" if name in inputs._fields else f"inputs.{name}()")
                continue
            attribute = f"attributes[{self.attribute_names.index(name)}]"
            if name in per_episode:
                start, n_axes = per_episode[name]
                own_row = f"{attribute}[inputs.env : inputs.env + 1]"
                resets += f"    if inputs.done: {own_row}.fill({start})\n"
                attribute = f"{attribute}[inputs.env]" if n_axes else f"{own_row}.reshape(())"
            arguments.append(attribute)
        call = f"    result = rule({', '.join(arguments)})\n"
        return f"def call(self, inputs, attributes):\n{call}{resets}    return result"

    def call(self, inputs: Any, attributes: tuple[Any, ...]) -> Any:
        result = self._plain(self, inputs, attributes)
        if self._number_from and not isinstance(result, float) and (result is None or np.ndim(result)):
            raise TypeError(f"{self._number_from} must return one number, not {reprlib.repr(result)}")
        return result

    def asks_for(self, name: str) -> bool:
        return name in self.names


def _define(source: str, rule: Any) -> Callable[..., Any]:
    scope = {"__name__": __name__, "rule": rule, "inf": float("inf")}
    exec(compile(source, "<the rule's arguments>", "exec"), scope)
    return scope["call"]


def rule_function(
    function: Any, inputs: type, per_episode: tuple[Any, ...] = (), is_whole_update: bool = False
) -> RuleFunction:
    # Compiling freezes the globals that a function reads, so new values make a new version.
    version = function.__code__ if is_ours(function) else dependencies(function)
    return _rule_function(version, function, inputs, per_episode, is_whole_update)


@functools.cache
def _rule_function(_version: Any, *arguments: Any) -> RuleFunction:
    return RuleFunction(*arguments)


@overload_method(_FunctionType, "call", strict=False, jit_options=INLINED)
def _call(self: Any, inputs: Any, attributes: Any) -> Callable[..., Any]:
    return _FUNCTIONS[self.name].compiled


@overload_method(_FunctionType, "asks_for", strict=False, jit_options=INLINED, prefer_literal=True)
def _asks_for(self: Any, name: Any) -> Callable[..., bool] | None:
    if not isinstance(name, types.StringLiteral):
        return None
    answer = _FUNCTIONS[self.name].asks_for(name.literal_value)
    return lambda self, name: answer


@overload_attribute(_FunctionType, "is_users", strict=False, jit_options=INLINED)
def _is_users(self: Any) -> Callable[[Any], bool]:
    answer = _FUNCTIONS[self.name].is_users
    return lambda self: answer


@jitable_methods
class Rule(NamedTuple):
    """A function, and the values of the agent's attributes that it names.

    In a loop, `rule.function.asks_for("name")` is a constant, so a branch on it costs nothing.
    """

    function: RuleFunction
    attributes: tuple[Any, ...]

    def apply(self, inputs: Any) -> Any:
        return self.function.call(inputs, self.attributes)
