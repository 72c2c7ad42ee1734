"""The backend of `torch.compile`. Whatever is no convolution or tail runs as PyTorch's own op."""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func
from torch.fx import GraphModule, Node

import convopt

from .._descriptor import spread
from . import _ops, _tails
from ._ops import Window

aten = torch.ops.aten


def _window_of(node: Node, arguments: Sequence[Any]) -> Window | None:
    """None for a convolution that we leave to PyTorch."""
    x, w = (it.meta["val"] for it in node.args[:2])
    is_constant = not any(isinstance(it, Node) for it in torch.utils._pytree.tree_leaves(arguments))
    if x.dtype not in _ops.DTYPES or x.device.type not in ("cpu", "cuda") or not is_constant:
        return None
    if 0 in (*x.shape[1:], *w.shape[1:]):
        return None
    *lists, transposed, output_padding, groups = arguments
    stride, pads, dilation, more = (
        tuple(spread("a list", it, x.dim() - 2)) for it in (*lists, output_padding)
    )
    return Window(stride, pads, pads, dilation, transposed, more, groups)


def _replace(graph: Any, nodes: list[Node], function: Any, arguments: Sequence[Any]) -> None:
    with graph.inserting_after(nodes[-1]):
        call = graph.call_function(function, tuple(arguments))
    call.meta = nodes[-1].meta
    nodes[-1].replace_all_uses_with(call)
    for node in reversed(nodes):
        graph.erase_node(node)


def _replace_forward(graph: Any, node: Node, window: Window) -> None:
    tail = _tails.tail_of(node)
    fused, extras = _tails.fuse(node, window, tail)

    def fused_convolution(*tensors: torch.Tensor) -> torch.Tensor:
        return fused.run(*tensors)

    _replace(graph, [node, *tail], fused_convolution, [*node.args[:2], *extras])


def _replace_backward(graph: Any, node: Node, window: Window) -> None:
    wanted, keywords = node.args[-1], window.keywords()
    orders = [it is not None and _tails.memory_order(it) for it in node.meta["val"]]

    def gradients(dy: torch.Tensor, x: torch.Tensor, w: torch.Tensor) -> tuple[Any, ...]:
        empty = functools.partial(torch.empty_permuted, dtype=dy.dtype, device=dy.device)
        dx = dw = None
        if wanted[0]:
            dx = convopt.backward_data(dy, w, x.shape, out=empty(x.shape, orders[0]), **keywords)
        if wanted[1]:
            dw = convopt.backward_weights(x, dy, w.shape, out=empty(w.shape, orders[1]), **keywords)
        return dx, dw, _ops.bias_gradient(dy) if wanted[2] else None

    _replace(graph, [node], gradients, node.args[:3])


def rewrite(module: GraphModule) -> GraphModule:
    """Sends the convolutions of a graph of ATen ops, and their tails, to conv-opt."""
    graph = module.graph
    for node in graph.find_nodes(op="call_function", target=aten.convolution.default):
        if window := _window_of(node, node.args[3:]):
            _replace_forward(graph, node, window)
    for node in graph.find_nodes(op="call_function", target=aten.convolution_backward.default):
        if window := _window_of(node, node.args[4:-1]):
            _replace_backward(graph, node, window)
    module.recompile()
    return module


def compile_graph(module: GraphModule, inputs: Sequence[Any]) -> Any:
    return aot_autograd(fw_compiler=lambda graph, _: make_boxed_func(rewrite(graph)))(
        module, inputs
    )


def register() -> None:
    """An installed package is also found by its entry point, which imports this module."""
    if "convopt" not in torch.compiler.list_backends():
        torch._dynamo.register_backend(compile_graph, name="convopt")
