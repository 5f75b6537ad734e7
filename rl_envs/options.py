"""The options of problems and of `reset`. One that would be ignored is refused."""

import inspect
from typing import Any


class Fixed:
    """In place of an attribute that users may assign in the hope of changing one of our problems."""

    def __init__(self, name: str, advice: str) -> None:
        self.name, self.advice = name, advice

    def __get__(self, env: Any, owner: Any = None) -> Any:
        if env is None or self.name not in vars(env):
            raise AttributeError(f"{owner.__name__} has no attribute {self.name!r}.", name=self.name)
        return vars(env)[self.name]

    def __set__(self, env: Any, value: Any) -> None:
        if is_ours(type(env)):
            raise AttributeError(f"Assigning {self.name} would change nothing. {self.advice}")
        vars(env)[self.name] = value  # a user's subclass may keep what it likes


def is_ours(problem: type) -> bool:
    return problem.__module__.startswith("rl_envs.")


def options_of(problem: type) -> list[str]:
    parameters = inspect.signature(problem).parameters.items()
    own = [name for name, parameter in parameters if parameter.kind is not parameter.VAR_KEYWORD]
    return list(dict.fromkeys([*own, "render_mode", "max_episode_steps"]))


def names_a_start(options: dict[str, Any]) -> bool:
    """Of `reset`'s options. Unknown ones may be meant for a wrapper, but hardly these."""
    if "state" in options:
        return True
    for name in options.keys() & {"s", "start", "start_state", "initial", "initial_state"}:
        raise ValueError(f"reset has no option {name!r}. Write options={{'state': ...}}.")
    return False
