"""Settings as text: `0.1`, `1/8`, `2**-11`, `Linear(1, 0.1, fraction=0.5)`, `dict(net_arch=[64], activation_fn=ReLU)`.

Reading runs no code. It can name only the classes that a model file can.
"""

import ast
import dataclasses
import keyword
import math
import os
import re
import warnings
from typing import Any

import numpy as np

from rl_agents.naming.counts import read_count
from rl_agents.naming.spelling import UnknownNameError

_WORDS = {"none": None, "null": None, "true": True, "yes": True, "false": False, "no": False, "inf": math.inf}


def read_value(text: str) -> Any:
    """The value that `text` spells. Without brackets, whatever spells no value is a string, such as a path."""
    if (count := read_count(text)) is not None:
        return count
    # Python would end a map at its first wall, and spell µ another way.
    if ("#" in text and not {*"'\""} & {*text}) or _is_word(text):
        return text
    try:
        return _read(text.strip(), typed=text)
    except _UnreadableError:
        if not _has_brackets(text) or os.path.exists(text):
            return text
        raise


class _UnreadableError(ValueError):
    pass


def _read(source: str, typed: str) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):
            return _evaluate(ast.parse(source, mode="eval").body, nested=False)
    except (RecursionError, MemoryError):
        raise ValueError(f"{typed[:20]!r}... is nested too deeply to be read") from None
    except (SyntaxError, ArithmeticError, TypeError, UnicodeError) as error:
        reason = re.sub(r"^\S*__init__\(\) ", "", getattr(error, "msg", str(error)))
        raise _UnreadableError(f"{typed!r} is not a value that can be read: {reason}") from None


def read_values(text: str) -> list[Any]:
    """Values with commas between them."""
    if not _has_brackets(text):
        if re.search(r"\d,0\d\d\b", text):
            raise ValueError(
                f"Commas separate the values here, so {text!r} is unclear: write 1000 or 1k, not 1,000"
            )
        return [read_value(part.strip()) for part in text.split(",")]
    return _read(f"[{text}]", typed=text)


def read_call(text: str) -> tuple[str, dict[str, Any]]:
    """The name and the keywords of `Name(keyword=value)`, or of a bare name."""
    name, bracket, rest = text.partition("(")
    keywords = _read(f"dict({rest}", typed=text) if bracket else {}
    if not isinstance(keywords, dict):
        raise ValueError(f"{text!r} should be one name with its settings, as in QLearning(lam=0.9)")
    return name.strip(), keywords


def _is_word(text: str) -> bool:
    return text.isidentifier() and text.lower() not in _WORDS and not keyword.iskeyword(text)


def _has_brackets(text: str) -> bool:
    return any(bracket in text for bracket in "([{")


def _evaluate(node: ast.expr | None, nested: bool = True) -> Any:
    match node:
        case ast.Constant(value=None | int() | float() | str() as value):
            return value
        case ast.Name(id=word) if word.lower() in _WORDS:
            return _WORDS[word.lower()]
        case ast.Name(id=word):
            return _stock_classes().get(word, word) if nested and word[0].isupper() else word
        case ast.Attribute(attr=name) if nested:  # such as nn.ReLU
            return _stock_class(name)
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -_number(operand)
        case ast.UnaryOp(op=ast.UAdd(), operand=operand):
            return _number(operand)
        case ast.BinOp(left=left, op=ast.Div(), right=right):
            return _number(left) / _number(right)
        case ast.BinOp(left=left, op=ast.Pow(), right=right):
            return _power(_number(left), _number(right))
        case ast.List(elts=items):
            return [_evaluate(item) for item in items]
        case ast.Tuple(elts=items):
            return tuple(map(_evaluate, items))
        case ast.Dict(keys=keys, values=values):
            return dict(zip(map(_evaluate, keys), map(_evaluate, values), strict=True))
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=keywords):
            cls = dict if name == "dict" else _stock_class(name)
            if not (cls is dict or dataclasses.is_dataclass(cls) or name.endswith("Schedule")):
                raise SyntaxError(f"give the class {name} without brackets")
            names = [word.arg for word in keywords]
            if (cls is dict and arguments) or None in names:
                raise SyntaxError("write each setting as name=value")
            if len(set(names)) < len(names):
                raise SyntaxError("a setting is given twice")
            return cls(
                *map(_evaluate, arguments), **{str(word.arg): _evaluate(word.value) for word in keywords}
            )
    raise SyntaxError("use numbers, strings, lists, dictionaries, schedules and features")


def _number(node: ast.expr) -> float:
    if not isinstance(value := _evaluate(node, nested=False), int | float):
        raise SyntaxError(f"{value!r} is not a number")
    return value


def _power(base: float, exponent: float) -> float:
    if base <= 0:
        raise SyntaxError("the base of a power must be positive")
    return math.pow(base, exponent)  # in floats, since 9**9**9 would take minutes


def _stock_classes() -> dict[str, type]:
    import rl_agents.approximators.features  # noqa: F401  (adds the features to the list)
    from rl_agents.saving.settings import stock_classes

    return stock_classes()


def _stock_class(name: str) -> type:
    if name not in (classes := _stock_classes()):
        raise UnknownNameError("schedule, kind of features or torch class", name, classes)
    return classes[name]


def write_value(value: Any) -> str:
    """`value` in the notation that `read_value` reads, or the name of what has none."""
    if isinstance(value, np.ndarray | np.generic):
        return write_value(value.tolist())
    if isinstance(value, list):
        return f"[{', '.join(map(write_value, value))}]"
    if isinstance(value, tuple):
        return f"({', '.join(map(write_value, value))}{',' * (len(value) == 1)})"
    if isinstance(value, dict):
        return write_call("dict", value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return write_call(type(value).__name__, {k: v for k, v in fields.items() if v is not None})
    if isinstance(value, str | os.PathLike):
        return text if _is_word(text := os.fspath(value)) else repr(text)
    if " at 0x" in (text := getattr(value, "__name__", None) or repr(value)):
        return type(value).__name__
    return text


def write_call(name: str, keywords: dict[str, Any]) -> str:
    return f"{name}({', '.join(f'{key}={write_value(value)}' for key, value in keywords.items())})"
