"""An agent whose rule is a function that a subclass may replace. It is compiled, watched and saved here."""

import functools
import inspect
import warnings
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np

from rl_agents.approximators.error import DivergenceError
from rl_agents.compiling import CompileError, bind
from rl_agents.compiling.binding import bind_when_it_pays
from rl_agents.compiling.dependencies import dependencies
from rl_agents.compiling.rules import Rule, as_function, input_names, parameters, rule_function
from rl_agents.compiling.users_code import draws_random_numbers, seed_compiled_code
from rl_agents.saving.settings import MissingCode, require_code
from rl_agents.sources import is_ours
from rl_agents.training.agent import Agent
from rl_agents.training.rule_checks import check_rule, plain_number
from rl_agents.training.state import states_of

_MOST_RECOMPILES = 2


class RuleAgent(Agent):
    # False keeps the loop and the rule in plain Python, where a debugger can follow them.
    compiled = True
    # True for an agent that seeks the most reward per step, which it is then graded by.
    maximizes_gain = False
    # Each hook's name, and the class that lists what it may ask for.
    _hooks: ClassVar[dict[str, type]] = {}

    _states: dict[str, np.ndarray]
    # Of this call of `learn`
    _users_versions: tuple[Any, ...] = ()
    _n_recompiles = 0
    _gave_up: str | None = None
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
        if not is_ours(function):
            check_rule(self, hook, function, (*input_names(inputs), *given), refused)
        used = {name: state for name, state in states.items() if name in parameters(function)}
        per_episode = [
            (name, s.initial, s.array_of(self).ndim - 1) for name, s in used.items() if s.per_episode
        ]
        called = rule_function(function, inputs, tuple(per_episode), is_whole_update=hook == "rule")
        given |= {name: state.array_of(self) for name, state in used.items()}
        attributes = (
            given[name] if name in given else plain_number(self, name) for name in called.attribute_names
        )
        return Rule(called, tuple(attributes))

    def _bind(
        self, loop: Callable[..., Any], *state: Any, why_uncompiled: str | None = None
    ) -> Callable[[], Any]:
        """`loop(*state)`, compiled unless there is a reason not to, or Numba cannot."""
        users, before = self._users_hooks(), self._users_versions
        who, versions = (
            f"{type(self).__name__}.{' or '.join(users)}",
            tuple(map(dependencies, users.values())),
        )
        self._n_recompiles += bool(before) and versions != before
        if self._n_recompiles > _MOST_RECOMPILES and not self._gave_up:
            self._give_up(f"A global that {who} reads keeps changing: make it an attribute or a State")
        self._why_uncompiled = (
            why_uncompiled or self._gave_up or (None if self.compiled else "It has compiled = False.")
        )
        self._users_versions = () if self._why_uncompiled else versions
        if self._why_uncompiled is None:
            try:
                if users:  # now, so that they hear at once if Numba cannot
                    return bind(loop, *state)
                return bind_when_it_pays(loop, *state, share_done=self._share_done)
            except CompileError as error:
                if not users:
                    raise
                self._give_up(f"Numba cannot compile {who}: {error.cause}")
        return functools.partial(loop, *state)

    def _give_up(self, reason: str) -> None:
        self._why_uncompiled = self._gave_up = reason
        self._users_versions = ()
        warnings.warn(f"{reason}\nIt runs as plain Python, which is much slower.", stacklevel=7)

    def _setup_learn(self, *args: Any, **kwargs: Any) -> Any:
        self._gave_up, self._n_recompiles, self._users_versions = None, 0, ()
        if self.compiled and any(map(draws_random_numbers, self._users_hooks().values())):
            seed_compiled_code(self._generator.integers(2**32))
        return super()._setup_learn(*args, **kwargs)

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
        self._reset_episode_state(slice(None))

    def _reset_episode_state(self, envs: int | slice) -> None:
        for state in states_of(type(self)).values():
            if state.per_episode:
                state.array_of(self)[envs] = state.initial

    # Saving

    def _attributes_to_save(self) -> list[str]:
        stored = (
            name
            for name in self._rule_attributes()
            if not isinstance(getattr(type(self), name, None), property)
        )
        return [*stored, *self._users_hooks(), *["maximizes_gain"] * bool(self.maximizes_gain)]

    def _restore_attribute(self, name: str, value: Any) -> None:
        if name == "maximizes_gain":  # also where one of our classes stands in for a user's
            self.maximizes_gain = bool(value)
        elif name not in self._hooks:
            super()._restore_attribute(name, value)
        elif name not in self._users_hooks() and (
            isinstance(value, MissingCode) or inspect.isfunction(value)
        ):
            # Our class has opened a subclass's file. It can predict, but must not train by another rule.
            vars(self)[name] = value

    def _get_progress(self) -> dict[str, Any]:
        arrays = vars(self).get("_states", {})  # one that was never used is still at its start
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
