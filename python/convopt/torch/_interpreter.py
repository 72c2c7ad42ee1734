"""The backend without Inductor: whatever is no convolution or tail runs as PyTorch's own op."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func
from torch.fx import GraphModule, Node
from torch.fx.experimental.symbolic_shapes import free_symbols

from .._problems import Direction
from . import _graph, _strides
from ._sites import Site, count_fallback


def _emit(match: _graph.Match) -> Node:
    work, dtype = match.work, match.result.dtype
    if free_symbols([match.result, *(it.meta["val"] for it in match.inputs)]):
        work = work.at_any_size()
    # Later views in the graph count on the layout that PyTorch would have given.
    site, order = Site(work), _strides.memory_order(match.result)

    shapes = [it.shape for it in match.sums]
    fixed = match.result.shape if work.prologue else None

    def convolution(like: Tensor, *inputs: Tensor) -> Any:
        is_forward = work.direction == Direction.FORWARD
        shape = fixed or (work.window.output_shape(*inputs[:2]) if is_forward else like.shape)
        result = torch.empty_permuted(shape, order, dtype=dtype, device=like.device)
        sums = [like.new_empty(it, dtype=torch.float32) for it in shapes]
        site(*inputs, *sums, out=result)
        return (result, *sums) if sums else result

    # The op of gradients takes dy, x and w, in the order of the directions.
    like = match.source.args[work.direction] if work.direction else match.inputs[0]
    return match.source.graph.call_function(convolution, (like, *match.inputs, *match.operands))


def _compile(module: GraphModule, _: Sequence[Any]) -> Any:
    _graph.rewrite(module.graph, _emit, count_fallback)
    module.recompile()
    return make_boxed_func(module)


def compile_graph(module: GraphModule, inputs: Sequence[Any]) -> Any:
    return aot_autograd(fw_compiler=_compile)(module, inputs)
