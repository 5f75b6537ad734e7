"""The top-level statements of a script or a notebook, each with the names that it reads, sets and changes."""

import __future__

import ast
import dis
import json
import re
import textwrap
import types
from collections.abc import Iterator
from importlib.util import decode_source
from pathlib import Path

# A line for IPython, such as `%time f()`, `!pip install x`, `files = !ls` or `np.max?`.
_MAGIC = re.compile(r"^([ \t]*)(?:(?:\w+ *= *)?[%!].*|\?.*|[\w.]+\?+ *)$", re.MULTILINE)
_IF_MAIN = "__name__ == '__main__'", "'__main__' == __name__"
_CHANGES_PATH = re.compile(r"\bsys\.path\.(append|insert|extend)\(")
_MOST_ERRORS = 10
_CHANGING_METHOD = re.compile("append|extend|insert|update|add|setdefault|fill|remove|pop|sort|reverse")


class Statement:
    def __init__(self, node: ast.stmt, place: str, is_in_main: bool = False) -> None:
        self.node, self.text, self.is_in_main = node, ast.unparse(node), is_in_main
        # Annotations are left unevaluated, as they may name what the marker does not have.
        flags = __future__.annotations.compiler_flag
        self.code = compile(ast.Module([node], []), place, "exec", flags, dont_inherit=True)
        self.is_import = isinstance(node, ast.Import | ast.ImportFrom)
        self.is_definition = isinstance(node, ast.FunctionDef | ast.ClassDef)
        self.is_placeholder = isinstance(node, ast.Assign | ast.AnnAssign) and self.text.endswith(" = None")
        self.reads = set(_names(self.code, "LOAD_GLOBAL", "LOAD_NAME"))
        self.sets = set(_names(self.code, "STORE_NAME", "STORE_GLOBAL", nested=False))
        self.sets_when_called = set(_names(self.code, "STORE_GLOBAL"))
        self.changes, self.may_call = set(_changed_names(node)), self.reads
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            # A function with a loop is likely to train, and what it changes to be a record of that.
            if not any(isinstance(each, ast.For | ast.While) for each in ast.walk(node)):
                self.sets_when_called |= self.changes & self.reads
            self.may_call = set(map(_first_name, node.decorator_list))
            given = (each for call in node.decorator_list if isinstance(call, ast.Call) for each in call.args)
            self.changes = set(map(_first_name, given))  # as in `@add_to_class(Agent)`

    def calls(self, name: str) -> bool:
        return any(
            isinstance(each, ast.Call) and ast.unparse(each.func) == name for each in ast.walk(self.node)
        )

    @property
    def is_always_needed(self) -> bool:
        """What these provide cannot be told from their names."""
        if self.is_in_main or self.is_definition:
            return False
        return self.text.endswith("*") if self.is_import else bool(_CHANGES_PATH.search(self.text))

    @property
    def is_stub(self) -> bool:
        node = self.node
        if not isinstance(node, ast.FunctionDef):
            return False
        body = [ast.unparse(line) for line in node.body[ast.get_docstring(node) is not None :]]
        return all(line.startswith("raise NotImplementedError") or line in ("pass", "...") for line in body)


def cells_of(path: Path) -> dict[str, str]:
    """The code by its place. A script is one cell."""
    if path.suffix.lower() != ".ipynb":
        return {path.name: decode_source(path.read_bytes())}
    cells = [cell for cell in json.loads(path.read_bytes())["cells"] if cell["cell_type"] == "code"]
    texts = (textwrap.dedent("".join(cell["source"])) for cell in cells)  # as IPython does
    return {f"{path.name}, code cell {i + 1}": text for i, text in enumerate(texts)}


def statements_of(text: str, place: str) -> list[Statement]:
    found = []
    for node in _parsed(text).body:
        if isinstance(node, ast.If) and ast.unparse(node.test) in _IF_MAIN:
            found += [Statement(line, place, is_in_main=True) for line in node.body]
            found += [Statement(line, place) for line in node.orelse]
        elif isinstance(node, ast.Import):  # in `import gym, numpy`, the first may be missing and not needed
            found += [Statement(ast.copy_location(ast.Import([each]), node), place) for each in node.names]
        else:
            found.append(Statement(node, place))
    return found


def without_broken_blocks(text: str) -> tuple[str, list[SyntaxError]]:
    """A script with empty lines in place of the top-level statements that are not Python, and their errors."""
    lines, errors = text.split("\n"), list[SyntaxError]()
    while len(errors) < _MOST_ERRORS:
        try:
            compile(_parsed("\n".join(lines)), "<unknown>", "exec", dont_inherit=True)
            break
        except SyntaxError as error:
            errors.append(error)
            # A body that is missing is noticed only at the next statement.
            header = re.search(r"expected an indented block.* on line (\d+)", error.msg)
            number = int(header[1]) if header else error.lineno or 1
            starts = [i for i, line in enumerate(lines) if re.match(r"[\w@]", line)]
            start = max((i for i in starts if i < number), default=0)
            end = min((i for i in starts if i >= number), default=len(lines))
            lines[start:end] = [""] * (end - start)
    return "\n".join(lines), errors


def _parsed(text: str) -> ast.Module:
    """Only lines that Python refuses are taken for magics: one inside brackets may start with % or != too."""
    lines = text.replace("\r\n", "\n").split("\n")
    while True:
        try:
            return ast.parse("\n".join(lines))
        except SyntaxError as error:
            i = min(error.lineno or 1, len(lines)) - 1
            while lines[i].endswith("\\") and i + 1 < len(lines):  # as in a long `!pip install`
                lines[i : i + 2] = "", lines[i][:-1] + lines[i + 1]
                i += 1
            lines[i], is_magic = _MAGIC.subn(r"\1pass", lines[i])
            if not is_magic:
                raise


def _names(code: types.CodeType, *operations: str, nested: bool = True) -> Iterator[str]:
    yield from (each.argval for each in dis.get_instructions(code) if each.opname in operations)
    for inner in code.co_consts if nested else ():
        if isinstance(inner, types.CodeType):
            yield from _names(inner, *operations)


def _changed_names(statement: ast.stmt) -> Iterator[str]:
    """The x of `x[i] = ...`, `x.a = ...`, `setattr(x, ...)` and `x.append(...)`."""
    for node in ast.walk(statement):
        match node:
            case (
                ast.Subscript(value=owner, ctx=ast.Store() | ast.Del())
                | ast.Attribute(value=owner, ctx=ast.Store())
                | ast.Call(func=ast.Name(id="setattr"), args=[owner, *_])
            ):
                yield _first_name(owner)
            case ast.Expr(value=ast.Call(func=ast.Attribute(value=owner, attr=method))):
                if _CHANGING_METHOD.fullmatch(method):
                    yield _first_name(owner)


def _first_name(node: ast.expr) -> str:
    return re.split(r"\W", ast.unparse(node))[0]
