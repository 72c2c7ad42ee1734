"""What a convolution can do to its input as it loads it: a norm's scale, an activation, padding."""

import operator
from typing import NamedTuple

from torch.fx import Node

from . import _nodes, _padding
from ._expressions import EVERYWHERE, Expressions, Frame, is_stored, static_shape
from ._source import Prologue


class Found(NamedTuple):
    prologue: Prologue
    # Of its ops.
    names: tuple[str, ...]
    # The image, and then the operands.
    buffers: list[Node]


def _is_in_memory(node: Node) -> bool:
    """Inductor would compute any other value in the same pass as the prologue's ops."""
    maker = node.args[0] if node.target is operator.getitem else node
    return node.op == "placeholder" or "site" in maker.meta or is_stored(node)


def _arithmetic_of(x: Node, convolution: Node) -> Found:
    frame = Frame(x.meta["val"].shape)
    operands = Expressions(frame, convolution, [], inlined=x).operands_of(x) or set()
    images = [it.node for it in operands if it.along == EVERYWHERE]
    if len(images) != 1 or images[0] is x or images[0].meta["val"].dtype != x.meta["val"].dtype:
        return Found(Prologue(), (), [x])
    expressions = Expressions(frame, convolution, images, inlined=x)
    expressions.operands_of(x)
    body, vectors = expressions.translate([x], {images[0]: "%x"})
    prologue = Prologue(body, tuple(it.along for it in vectors))
    names = _nodes.names_between(images[0], x)
    return Found(prologue, names, [*images, *map(expressions.buffer_of, vectors)])


def prologue_of(x: Node, convolution: Node) -> Found | None:
    """All that makes `x` from one image in memory, if the convolution alone needs `x`."""
    if not all(static_shape(x) or [0]) or len(x.users) > 1:
        return None
    image, edges, fill = _padding.edges_of(x)
    is_needed = image is not x and _is_in_memory(image)
    prologue, names, buffers = (
        Found(Prologue(), (), [image]) if is_needed else _arithmetic_of(image, convolution)
    )
    if buffers[0] is x or not _is_in_memory(buffers[0]):
        return None
    modes = dict.fromkeys(mode for low, high, mode in edges if low or high)
    return Found(prologue._replace(edges=edges, fill=fill), (*names, *modes), buffers)
