"""A Numba pipeline in which functions that count no references may still return views of arrays.

Numba forbids that in case the array is new. Our loops cannot allocate, so their arguments own every array.
"""

from typing import Any

from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import register_pass
from numba.core.typed_passes import NopythonTypeInference


@register_pass(mutates_CFG=True, analysis_only=False)
class _InferenceWithViews(NopythonTypeInference):
    _name = "type_inference_with_views"

    def run_pass(self, state: Any) -> bool:
        context = state.targetctx
        state.targetctx = context.subtarget(enable_nrt=True)
        try:
            return super().run_pass(state)
        finally:
            state.targetctx = context


class MayReturnViews(CompilerBase):
    def define_pipelines(self) -> list[Any]:
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [
            (_InferenceWithViews if step is NopythonTypeInference else step, description)
            for step, description in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]
