"""A convolution of a nearest-neighbour upsampling, as a transposed one of the small image.

Taps that meet copies of one pixel are added up beforehand. With 3x3 taps and a scale of 2 that
leaves 4 products in 9, and the large image is never stored.
"""

import math

import torch
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.fx import Graph, Node

from . import _nodes
from ._expressions import RESHAPES, static_shape

aten = torch.ops.aten


def _repeats_by_index(node: Node, small: tuple[int, ...], large: tuple[int, ...]) -> bool:
    """As `interpolate` does."""
    indices = node.args[1]
    if len(indices) != len(large) or list(indices[:2]) != [None] * 2 or None in indices[2:]:
        return False
    for dim in range(2, len(large)):
        with unset_fake_temporarily():
            wanted = torch.arange(large[dim], device="cpu") // (large[dim] // small[dim])
            try:
                given = _nodes.evaluate(indices[dim])
            except LookupError:
                return False
            if not torch.equal(given, wanted.view(-1, *[1] * (len(large) - 1 - dim))):
                return False
    return True


def _repeated_by_expanding(node: Node) -> Node | None:
    """As `repeat_interleave` does, along one dimension."""
    chain = [node]
    for targets in RESHAPES, [aten.clone.default], [aten.expand.default], [aten.unsqueeze.default]:
        if chain[-1].target not in targets or len(chain[-1].users) > 1:
            return None
        chain.append(chain[-1].args[0])
    large, _, expanded, _, small = shapes = list(map(static_shape, chain))
    if None in shapes or not (large and expanded and small):
        return None
    dim = chain[3].args[1] % (len(small) + 1)
    merged = (*small[: dim - 1], small[dim - 1] * expanded[dim], *small[dim:])
    is_only = math.prod(expanded) == math.prod(small) * expanded[dim]
    return chain[-1] if dim > 2 and is_only and large == merged else None


def _source_of(node: Node) -> Node | None:
    """The image that `node` repeats the pixels of, or only casts or copies."""
    if len(node.users) > 1:
        return None
    if node.target in (_nodes.CAST, aten.clone.default):
        return node.args[0]
    if node.target in (aten._unsafe_index.Tensor, aten.index.Tensor):
        small, large = static_shape(node.args[0]), static_shape(node)
        if not small or not large or len(small) != len(large) or 0 in (*small, *large):
            return None
        is_multiple = not any(map(int.__mod__, large, small))
        return node.args[0] if is_multiple and _repeats_by_index(node, small, large) else None
    return _repeated_by_expanding(node)


def _merged_taps(w: Node, scales: list[int], groups: int) -> Node:
    """The filter of the transposed layer: each of its taps is the sum of a run of `w`'s."""
    example = w.meta["val"]
    w = _nodes.cast(w, torch.float32)
    for dim, scale in enumerate(scales, 2):
        later = [0, 0] * (example.dim() - 1 - dim)
        w, *shifted = (
            _nodes.emit(aten.constant_pad_nd.default, w, [*later, it, scale - 1 - it])
            for it in range(scale)
        )
        for other in shifted:
            w = _nodes.emit(aten.add.Tensor, w, other)
    w = _nodes.emit(torch.ops.prims.rev.default, w, list(range(2, example.dim())))
    filters, channels, *taps = w.meta["val"].shape
    w = _nodes.emit(aten.reshape.default, w, [groups, filters // groups, channels, *taps])
    w = _nodes.emit(aten.permute.default, w, [0, 2, 1, *range(3, example.dim() + 1)])
    w = _nodes.emit(aten.clone.default, w, memory_format=torch.contiguous_format)
    w = _nodes.emit(aten.reshape.default, w, [groups * channels, filters // groups, *taps])
    return _nodes.cast(w, example.dtype)


def _fold(node: Node) -> None:
    x, w, bias, stride, padding, dilation, transposed, more, groups = node.args
    large, filters, dtype = static_shape(x), static_shape(w), x.meta["val"].dtype
    if not large or not filters or len(large) != len(filters) or transposed:
        return
    if {*stride, *dilation} != {1} or len(padding) != len(large) - 2:
        return
    casts = []
    while source := _source_of(x):
        casts += [x.meta["val"].dtype] * (x.target is _nodes.CAST)
        x = source
    scales = [it // own for it, own in zip(large[2:], x.meta["val"].shape[2:], strict=True)]
    pads = [taps - 1 - it for taps, it in zip(filters[2:], padding, strict=True)]
    if math.prod(scales) == 1 or min(pads) < 0 or math.prod(filters[2:]) == 1:
        return
    with node.graph.inserting_before(node):
        # Widening on the way changes no value.
        for step in (*(it for it in reversed(casts) if it != torch.float32), dtype):
            x = _nodes.cast(x, step)
        merged = _merged_taps(w, scales, groups)
    node.args = x, merged, bias, scales, pads, dilation, True, more, groups


def fold_into_filters(graph: Graph) -> None:
    """Training saves the large image for the filter's gradient, so there it stays."""
    for node in graph.find_nodes(op="call_function", target=aten.convolution.default):
        _fold(node)
