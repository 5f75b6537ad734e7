"""Turning an agent's `target` function into something that the loop can call, compiled or not."""

import functools
import inspect
import itertools
from collections.abc import Callable
from typing import Any

from numba import types
from numba.extending import intrinsic, overload_attribute, overload_method, register_jitable

from rl_agents.compiling.binding import USER_CODE
from rl_agents.compiling.jitable import INLINED, jitable
from rl_agents.compiling.python_objects import ObjectType, register_object_type

# What a target may ask for, by the names of its parameters. Any other name is one of the agent's attributes.
INPUTS = ("r", "gamma", "q_next", "v_next", "a_next", "pi_next", "q_other_next")

_RULES: dict[str, "Rule"] = {}
_serial_numbers = itertools.count()


@register_object_type
class _RuleType(ObjectType):
    pass


class Rule:
    def __init__(self, function: Any) -> None:
        self.function = function
        self.names = list(inspect.signature(function).parameters)
        self.setting_names = [name for name in self.names if name not in INPUTS]
        self.positions = [(*INPUTS, *self.setting_names).index(name) for name in self.names]
        self.needs_action = "a_next" in self.names
        self.needs_policy = "pi_next" in self.names
        self.needs_other = "q_other_next" in self.names
        name = f"{function.__module__}.{function.__qualname__}"
        self.is_users = not name.startswith("rl_agents.")
        if not self.is_users:
            self.compiled = jitable(function)
        else:
            name += f" ({USER_CODE} {next(_serial_numbers)})"
            # A copy, since Numba would remember the function with the globals that it first saw.
            twin = type(function)(function.__code__, function.__globals__, closure=function.__closure__)
            self.compiled = register_jitable(_nrt=True, boundscheck=True, error_model="numpy")(twin)
        self._numba_type_ = _RuleType(name)
        _RULES[name] = self

    def target(self, inputs: tuple[Any, ...]) -> float:
        return self.function(*(inputs[position] for position in self.positions))


def rule_of(function: Any) -> Rule:
    function = getattr(function, "py_func", function)
    if not inspect.isfunction(function):
        raise TypeError(f"`target` must be a function under @staticmethod, not {function!r}")
    if str(function.__module__).startswith("rl_agents."):
        return _rule_of(function, ())
    # Compiling freezes the globals that the function reads, so new values make a new rule.
    scope = inspect.getclosurevars(function)
    values = {**scope.globals, **scope.nonlocals}.values()
    return _rule_of(function, tuple(v.tobytes() if hasattr(v, "flags") else repr(v) for v in values))


@functools.cache
def _rule_of(function: Any, _frozen_values: tuple[Any, ...]) -> Rule:
    return Rule(function)


@intrinsic
def _arguments(_typing_context: Any, rule: Any, inputs: Any) -> Any:
    positions = _RULES[rule.name].positions
    result = types.BaseTuple.from_types([inputs[position] for position in positions])

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return context.make_tuple(builder, result, [builder.extract_value(values[1], p) for p in positions])

    return result(rule, inputs), generate


@overload_method(_RuleType, "target", strict=False, jit_options=INLINED)
def _target(rule: Any, inputs: Any) -> Callable[..., float]:
    function = _RULES[rule.name].compiled
    return lambda rule, inputs: float(function(*_arguments(rule, inputs)))


def _expose_as_constant(flag: str) -> None:
    @overload_attribute(_RuleType, flag, strict=False, jit_options=INLINED)
    def _(rule: Any) -> Callable[[Any], bool]:
        value = getattr(_RULES[rule.name], flag)
        return lambda rule: value


for _flag in "needs_action", "needs_policy", "needs_other":
    _expose_as_constant(_flag)
