"""The backend of `torch.compile`: Inductor, with our convolutions and their fused tails."""

import os
import shutil
import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torch.fx import GraphModule


def _missing_tool(module: GraphModule) -> str | None:
    """What Inductor would need for this graph, and lacks."""
    from torch._inductor import cpp_builder, exc
    from torch.utils._triton import has_triton

    values = (node.meta.get("example_value") for node in module.graph.nodes)
    devices = {it.device.type for it in values if isinstance(it, torch.Tensor)}
    if "cuda" in devices and not has_triton():
        return "Triton"
    # Triton builds its launchers with the first of these that it finds.
    compilers = [os.environ["CC"]] if "CC" in os.environ else ["gcc", "clang"]
    if "cuda" in devices and not any(map(shutil.which, compilers)):
        return "a C compiler"
    if "cpu" in devices:
        try:
            cpp_builder.get_cpp_compiler()
        except exc.InvalidCxxCompiler:
            return "a C++ compiler"
    return None


def compile_graph(
    module: GraphModule,
    inputs: Sequence[Any],
    *,
    mode: str | None = None,
    options: dict[str, Any] | None = None,
    name: str | None = None,
) -> Any:
    # Inductor takes seconds to import, which an eager program should not pay.
    from . import _inductor, _interpreter

    inductor = torch._TorchCompileInductorWrapper(mode, options, None, *([name] if name else []))
    if tool := _missing_tool(module):
        warnings.warn(f"Inductor needs {tool}, so only convolutions are compiled", stacklevel=1)
        return _interpreter.compile_graph(module, inputs)
    if inductor.config.get("cpp_wrapper", torch._inductor.config.cpp_wrapper):
        warnings.warn(
            "cpp_wrapper cannot call conv-opt, so PyTorch's convolutions run", stacklevel=1
        )
    else:
        inductor.config |= _inductor.patches_for(inductor.config)
    return inductor(module, inputs)


def _reset() -> None:
    from torch._inductor.cudagraph_trees import reset_cudagraph_trees

    reset_cudagraph_trees()


# `torch.compiler.reset` calls it.
compile_graph.reset = _reset  # type: ignore[attr-defined]


def register() -> None:
    """An installed package is also found by its entry point, which imports this module."""
    if "convopt" not in torch.compiler.list_backends():
        torch._dynamo.register_backend(compile_graph, name="convopt")
