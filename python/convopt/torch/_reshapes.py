"""The arithmetic of instance and group norms, in the shape of the image.

They view an image with its channels merged or split. Inductor cannot store a value of such a shape
with the image's channels last, so it would store it and then copy it.
"""

import functools
from collections.abc import Collection

import torch
from torch._inductor.inductor_prims import force_stride_order
from torch._prims_common import suggest_memory_format
from torch.fx import Graph, Node

from . import _nodes
from ._epilogue import RULES
from ._expressions import RESHAPES, Frame, is_stored, static_shape

aten = torch.ops.aten


def _in_shape(whole: Node, frame: Frame) -> Node:
    """The same values. New nodes go to the graph's point of insertion."""

    def argument_of(node: Node, user: Node) -> Node:
        if frame.is_whole(node):
            return rebuilt(node)
        vector = frame.vector(node, user)
        assert vector, "it has been checked"
        if not node.meta["val"].dim():
            return node
        ones = [1] * (len(frame.shape) - 2)
        packed = vector.packed([*frame.shape_along(vector.along), *ones])
        # Unless a group's value is stored for each channel, every element loads it by itself.
        strides = list(packed.meta["val"].stride())
        return _nodes.emit(force_stride_order, packed, strides) if vector.spread else packed

    def is_elementwise(node: Node) -> bool:
        others = [it for it in node.all_input_nodes if not frame.is_whole(it)]
        return (
            node.target in RULES
            and len(others) < len(node.all_input_nodes)
            and all(frame.vector(it, node) for it in others)
        )

    @functools.cache
    def rebuilt(node: Node) -> Node:
        if static_shape(node) == frame.shape:
            return node
        if node.target in RESHAPES:
            return rebuilt(node.args[0])
        if is_stored(node) or not is_elementwise(node):
            return _nodes.emit(aten.reshape.default, node, list(frame.shape))
        arguments = torch.fx.map_arg(node.args, lambda it: argument_of(it, node))
        return _nodes.emit(node.target, *arguments, **node.kwargs)

    return rebuilt(whole)


def restore(graph: Graph, images: Collection[Node]) -> None:
    """Wherever a value is viewed in the shape of one of `images` again."""
    shapes = {it for it in map(static_shape, images) if it and max(it[2:]) > 1}
    for node in list(graph.nodes):
        shape = static_shape(node)
        if node.target not in RESHAPES or shape not in shapes or node.args[0].target not in RULES:
            continue
        # Some ops are promised the strides of an example. For the rest, a clone costs nothing.
        order = suggest_memory_format(node.meta["val"])
        if node.meta["val"].is_contiguous(memory_format=order):
            with graph.inserting_before(node):
                restored = _in_shape(node.args[0], Frame(shape))
                restored = _nodes.emit(aten.clone.default, restored, memory_format=order)
            node.replace_all_uses_with(restored)
    graph.eliminate_dead_code()
