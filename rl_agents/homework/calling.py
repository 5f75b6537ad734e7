"""Calling a student's function, and putting whatever stops it into words."""

import contextlib
import copy
import inspect
import random
import re
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from gymnasium.utils.env_checker import data_equivalence

from rl_agents.homework.answers import Wanted, read_answer
from rl_agents.homework.report import Failure
from rl_agents.homework.student_env import StudentEnv

_LONGEST_MESSAGE = 300


class Caller(Protocol):
    """A student's function, in this process or another. The argument `env` is given as a `World`."""

    remarks: list[str]

    def __call__(self, arguments: dict[str, Any], wanted: Wanted) -> np.ndarray: ...


class DirectCaller:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self.remarks: list[str] = []

    def __call__(self, arguments: dict[str, Any], wanted: Wanted) -> np.ndarray:
        given = {
            name: StudentEnv(value, random.getrandbits(32)) if name == "env" else copy.deepcopy(value)
            for name, value in arguments.items()
        }
        try:
            bound = _bound(self._function, given)
            answer = read_answer(self._function(*bound.args, **bound.kwargs), wanted)
        except NotImplementedError:
            raise Failure("Your function is not written yet: it raises NotImplementedError.") from None
        except (Exception, SystemExit) as error:
            raise Failure(f"{crash_message(error)}\nThe case: {as_text(arguments)}") from None
        if (env := given.pop("env", None)) and len(env.seeds) > 2 and len(set(env.seeds)) == 1:
            self._remark(
                "You reset with the same seed in every episode, which repeats the same luck. Seed once."
            )
        for name, value in given.items():
            if isinstance(value, np.ndarray) and not data_equivalence(value, arguments[name], exact=True):
                self._remark(f"You change the caller's array `{name}`. Work on a copy.")
        return answer

    def _remark(self, text: str) -> None:
        if text not in self.remarks:
            self.remarks.append(text)


def _bound(function: Callable[..., Any], given: dict[str, Any]) -> inspect.BoundArguments:
    """Our names say which is which, wherever they stand. The other arguments fill the other places in order."""
    signature = inspect.signature(function)
    others = [value for name, value in given.items() if name not in signature.parameters]
    values, named = [], {}
    for name, parameter in signature.parameters.items():
        if name not in given:
            if others and parameter.kind <= parameter.POSITIONAL_OR_KEYWORD:
                values.append(others.pop(0))
        elif parameter.kind != parameter.KEYWORD_ONLY and name == list(signature.parameters)[len(values)]:
            values.append(given[name])
        else:
            named[name] = given[name]
    try:
        return signature.bind(*values, *others, **named)
    except TypeError:
        raise Failure(
            f"Your function must take ({', '.join(given)}), and it takes ({', '.join(signature.parameters)}). "
            "Any further parameter needs a default."
        ) from None


def remarks_on_names(function: Callable[..., Any], parameters: str) -> list[str]:
    """For a function that fails, since an argument that went by position may have reached the wrong parameter."""
    with contextlib.suppress(Failure, ValueError):  # the call tells of these
        reached = _bound(function, {name: name for name in parameters.split(", ")}).arguments
        if pairs := [f"{own}={ours}" for own, ours in reached.items() if type(ours) is str and own != ours]:
            return [f"The parameters are ({parameters}), so yours was called with {', '.join(pairs)}."]
    return []


def as_text(arguments: dict[str, Any]) -> str:
    """As they could be typed."""
    return ", ".join(
        f"{name} = {np.array(value).tolist()}" for name, value in arguments.items() if name != "env"
    )


def seed_global_generators(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002  (students use it)


def crash_message(error: BaseException) -> str:
    what = "called exit" if isinstance(error, SystemExit) else f"raised {type(error).__name__}"
    message = " ".join(str(error).split())[:_LONGEST_MESSAGE].rstrip(".")
    place = place_of(error)
    return f"Your code {what}{': ' * bool(message)}{message}.{_hint(error, place)}{place}"


def place_of(error: BaseException) -> str:
    """The innermost line that is not a library's, as a line to append."""
    libraries = re.compile(r"site-packages|[/\\](rl_agents|rl_envs|python3[.\d]*|Lib)[/\\]|^<frozen")
    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__) if not libraries.search(frame.filename)
    ]
    if not frames:
        return ""
    file, line, function, code = frames[-1]
    return f"\nAt {Path(file).name}, line {line}, in {function}: {(code or '')[:_LONGEST_MESSAGE]}"


def _hint(error: BaseException, place: str) -> str:
    """Much teaching material still shows the interface of the old Gym."""
    is_of_step = ".step(" in place or "(expected 4" in str(error)  # the line's text may be unknown
    if "too many values to unpack" in str(error) and is_of_step:
        return " env.step returns five values: next state, reward, terminated, truncated and info."
    variables = (
        value for frame, _ in traceback.walk_tb(error.__traceback__) for value in frame.f_locals.values()
    )
    if isinstance(error, TypeError | IndexError) and any(
        type(value) is tuple and list(map(type, value)) == [int, dict] for value in variables
    ):
        return " env.reset returns the pair (state, info): write `s, _ = env.reset()`."
    return ""
