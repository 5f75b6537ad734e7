"""Asking the processor for memory that a loop will soon read."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from rl_agents.compiling.decorators import INLINED


def prefetch(array: Any, index: int) -> None:
    """A hint that `array[index]` is wanted. It changes no result, and any index is safe."""


@intrinsic
def _prefetch(_typing_context: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        address = builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]])
        prototype = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        hint = cgutils.get_or_insert_function(builder.module, prototype, "llvm.prefetch.p0")
        to_read, into_all_caches, as_data = map(cgutils.int32_t, (0, 3, 1))
        builder.call(hint, [builder.bitcast(address, cgutils.voidptr_t), to_read, into_all_caches, as_data])
        return context.get_dummy_value()

    return types.none(array, types.intp), generate


@overload(prefetch, strict=False, jit_options=INLINED)
def _(array: Any, index: Any) -> Callable[[Any, Any], None]:
    return lambda array, index: _prefetch(array, index)
