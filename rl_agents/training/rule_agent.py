"""An agent whose rule is a function that a subclass may replace. It is compiled, watched and saved here."""

import functools
import inspect
import warnings
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np

from rl_agents.approximators.error import DivergenceError
from rl_agents.compiling import CompileError, bind
from rl_agents.compiling.dependencies import dependencies
from rl_agents.compiling.rules import Rule, as_function, input_names, parameters, rebound_names, rule_function
from rl_agents.saving.settings import MissingCode, require_code
from rl_agents.sources import is_ours
from rl_agents.training.agent import Agent
from rl_agents.training.state import State
from rl_envs.checks import number


class RuleAgent(Agent):
    # False keeps the loop and the rule in plain Python, where a debugger can follow them.
    compiled = True
    # Each hook's name, and the class that lists what it may ask for.
    _hooks: ClassVar[dict[str, type]] = {}

    _states: dict[str, np.ndarray]
    _users_versions: tuple[Any, ...] = ()
    _states_of_subclass: Mapping[str, np.ndarray] = {}  # from its file, kept for the next save

    def _rule_from(
        self, hook: str, function: Any = None, refused: Mapping[str, str] = {}, **given: Any
    ) -> Rule:
        """The agent's own function of that name, or else `function`.

        `refused` has the inputs that make no sense here, with reasons. `given` are further ones.
        """
        function = getattr(self, hook, None) or function
        require_code(function)
        function, inputs, states = as_function(hook, function), self._hooks[hook], states_of(type(self))
        who, names = f"{type(self).__name__}.{hook}", parameters(function)
        for name in names:
            if name in refused:
                raise TypeError(f"{who} asks for {name!r}, but {refused[name]}")
            if name not in (*input_names(inputs), *given) and not hasattr(self, name):
                offered = ", ".join(name for name in (*input_names(inputs), *given) if name not in refused)
                raise TypeError(
                    f"{who} asks for {name!r}, which is none of {offered}, nor an attribute of the agent. "
                    "Is it marked @staticmethod?"
                )
        used = {name: state for name, state in states.items() if name in names}
        for name, state in used.items():
            if name in input_names(inputs) or (state.per_episode and "done" not in input_names(inputs)):
                raise TypeError(
                    f"{who} cannot be given the State {name}: its name is taken, or it is per_episode"
                )
            if name in rebound_names(function):
                raise TypeError(
                    f"{who} assigns {name} = …, which would be lost: write {name} += … or {name}[...] = …"
                )
        per_episode = [
            (name, s.initial, s.array_of(self).ndim - 1) for name, s in used.items() if s.per_episode
        ]
        called = rule_function(function, inputs, tuple(per_episode))
        given |= {name: state.array_of(self) for name, state in used.items()}
        attributes = (given[name] if name in given else self._number(name) for name in called.attribute_names)
        return Rule(called, tuple(attributes))

    def _number(self, name: str) -> float:
        value = getattr(self, name)
        if isinstance(value, np.ndarray) and value.ndim:
            raise TypeError(
                f"A rule asks for the array {name}: declare it in the class, as {name} = State(shape)"
            )
        return value if isinstance(value, int) else number(name, value)

    def _bind(
        self, loop: Callable[..., Any], *state: Any, why_uncompiled: str | None = None
    ) -> Callable[[], Any]:
        """`loop(*state)`, compiled unless there is a reason not to, or Numba cannot."""
        users = self._users_hooks()
        self._users_versions = tuple(map(dependencies, users.values()))
        self._why_uncompiled = why_uncompiled or (
            None if self.compiled else "The agent has compiled = False."
        )
        if self._why_uncompiled is None:
            try:
                return bind(loop, *state)
            except CompileError as error:
                if not users:
                    raise
                self._why_uncompiled = (
                    f"Numba cannot compile {type(self).__name__}.{' or '.join(users)}: {error.cause}"
                )
                warnings.warn(
                    f"{self._why_uncompiled}\nIt runs as plain Python, which is much slower.", stacklevel=6
                )
        return functools.partial(loop, *state)

    def _users_hooks(self) -> dict[str, Any]:
        functions = {hook: getattr(self, hook, None) for hook in self._hooks}
        return {hook: function for hook, function in functions.items() if function and not is_ours(function)}

    def _rule_attributes(self) -> list[str]:
        """The agent's plain attributes that its rules ask for."""
        names = []
        for hook, inputs in self._hooks.items():
            function = getattr(self, hook, None)
            if function is not None and not isinstance(function, MissingCode):
                taken = *input_names(inputs), *states_of(type(self))
                names += [
                    n for n in parameters(as_function(hook, function)) if n not in taken and hasattr(self, n)
                ]
        return names

    def _loop_attributes(self) -> list[str]:
        return [*super()._loop_attributes(), *self._rule_attributes(), *self._hooks, "compiled"]

    def _loop_is_outdated(self) -> bool:
        versions = self._users_versions
        return bool(versions) and versions != tuple(map(dependencies, self._users_hooks().values()))

    def _check_what_was_learned(self) -> None:
        for name, array in vars(self).get("_states", {}).items():
            if np.isnan(array).any():
                raise DivergenceError(f"The rule's state {name} has become NaN")

    def _forget_episodes(self) -> None:
        for state in states_of(type(self)).values():
            if state.per_episode:
                state.array_of(self).fill(state.initial)

    # Saving

    def _attributes_to_save(self) -> list[str]:
        return [*self._rule_attributes(), *self._users_hooks()]

    def _restore_attribute(self, name: str, value: Any) -> None:
        if name not in self._hooks:
            super()._restore_attribute(name, value)
        elif name not in self._users_hooks() and (
            isinstance(value, MissingCode) or inspect.isfunction(value)
        ):
            # Our class has opened a subclass's file. It can predict, but must not train by another rule.
            vars(self)[name] = value

    def _get_progress(self) -> dict[str, Any]:
        arrays = {name: state.array_of(self) for name, state in states_of(type(self)).items()}
        return super()._get_progress() | {"state": {**self._states_of_subclass, **arrays}}

    def _set_progress(self, progress: dict[str, Any], resume: bool) -> None:
        super()._set_progress(progress, resume)
        states, saved = states_of(type(self)), progress.get("state", {})
        self._states_of_subclass = {name: array for name, array in saved.items() if name not in states}
        for name, state in states.items():
            if name in saved and (resume or not state.per_episode):
                array = state.array_of(self)
                if saved[name].shape != array.shape:
                    raise ValueError(f"its {name} has the shape {saved[name].shape}, not {array.shape}")
                array[...] = saved[name]


@functools.lru_cache
def states_of(cls: type) -> dict[str, State]:
    members = {name: member for owner in reversed(cls.__mro__) for name, member in vars(owner).items()}
    return {name: member for name, member in members.items() if isinstance(member, State)}
