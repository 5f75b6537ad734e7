"""Heavy functions that are compiled once, however many loops call them."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba
from numba.core import cgutils, types
from numba.core.imputils import lower_builtin
from numba.core.typing.templates import AbstractTemplate, infer_global

from rl_agents.compiling.binding import compile_cached
from rl_agents.sources import digest_of_folders


class Kernel:
    """A function of one signature that runs compiled, whether Python or a compiled loop calls it.

    Loops link to it by name and do not optimise it again, so `prepare` must come before they are bound.
    Beyond this package it may call only code in its own folder, whose sources name its disk cache.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = self._entry_point = function
        self._symbol = f"{function.__module__}.{function.__name__}"
        self._signature: Any = None
        typing = {"key": self, "generic": lambda _template, _arguments, _keywords: self._signature}
        infer_global(self, types.Function(type(function.__name__, (AbstractTemplate,), typing)))
        lower_builtin(self, numba.types.VarArg(types.Any))(self._call_by_symbol)

    def prepare(self, *example_arguments: Any) -> None:
        """Compile for the types of these arguments, or load that from disk."""
        if self._signature is not None or numba.config.DISABLE_JIT:
            return
        digest = digest_of_folders(Path(inspect.getfile(self._function)).parent, Path(__file__).parent)
        argument_types = tuple(map(numba.typeof, example_arguments))
        self._result = result = compile_cached(self._function, argument_types, digest, nogil=True)
        address = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)
        llvmlite.binding.add_symbol(self._symbol, address)
        self._entry_point, self._signature = result.entry_point, result.signature

    def __call__(self, *arguments: Any) -> Any:
        return self._entry_point(*arguments)

    def _call_by_symbol(self, context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        convention = context.call_conv
        prototype = convention.get_function_type(signature.return_type, signature.args)
        callee = cgutils.get_or_insert_function(builder.module, prototype, self._symbol)
        status, result = convention.call_function(
            builder, callee, signature.return_type, signature.args, arguments
        )
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result
