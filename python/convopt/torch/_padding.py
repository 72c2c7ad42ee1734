"""The padding before a convolution, recognised by which pixel goes where, however it is written."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.fx import Node

from . import _nodes
from ._expressions import is_stored, static_shape
from ._source import Edge
from ._window import Window

aten = torch.ops.aten
# Along an axis, the source's row that each row holds, or one of these.
Rows = tuple[int, ...]
Padded = tuple[Node, tuple[Edge, ...], float]
_FILLED, _UNSET = -1, -2
_MODES: dict[str, Callable[[int, int], int]] = {
    "constant": lambda row, rows: row if 0 <= row < rows else _FILLED,
    "replicate": lambda row, rows: min(max(row, 0), rows - 1),
    "reflect": lambda row, rows: rows - 1 - abs(rows - 1 - abs(row)),
    "circular": lambda row, rows: row % rows,
}


def _spatial_pads(node: Node) -> list[tuple[int, int]] | None:
    """Those of a constant pad, if it only adds pixels."""
    pads, axes = list(node.args[1]), node.meta["val"].dim() - 2
    if not all(isinstance(it, int) and it >= 0 for it in pads) or any(pads[2 * axes :]):
        return None
    pads += [0] * 2 * axes
    return [(pads[2 * axis], pads[2 * axis + 1]) for axis in reversed(range(axes))]


def _fill_of(node: Node) -> Any:
    return node.args[2] if len(node.args) > 2 else 0


def without_zeros(x: Node, window: Window) -> tuple[Node, Window]:
    """A window takes any padding with zeros for nothing, a causal one too."""
    padded = x.args[0] if x.target is _nodes.CAST and len(x.users) == 1 else x
    is_zeros = padded.target is aten.constant_pad_nd.default and _fill_of(padded) == 0
    pads = _spatial_pads(padded) if is_zeros and len(padded.users) == 1 else None
    if not pads or window.transposed or 0 in (static_shape(padded.args[0]) or ()):
        return x, window
    with x.graph.inserting_before(x):
        source = _nodes.cast(padded.args[0], x.meta["val"].dtype)
    low = tuple(own + more for own, (more, _) in zip(window.pad_low, pads, strict=True))
    high = tuple(own + more for own, (_, more) in zip(window.pad_high, pads, strict=True))
    return source, window._replace(pad_low=low, pad_high=high)


class _Gather(NamedTuple):
    # None for a tensor that has not been written yet.
    source: Node | None
    axes: tuple[Rows, ...]
    fill: float | None = None

    def along(self, axis: int, rows: Any) -> "_Gather":
        return self._replace(axes=(*self.axes[:axis], tuple(rows), *self.axes[axis + 1 :]))

    def is_like(self, other: "_Gather", but: int) -> bool:
        return self.along(but, ()) == other.along(but, ())


def _axis_of(node: Node, dim: int) -> int:
    if (axis := dim % int(node.meta["val"].dim()) - 2) < 0:
        raise LookupError
    return axis


def _indexed(node: Node, whole: _Gather) -> _Gather:
    ((dim, index), *others) = ((dim, it) for dim, it in enumerate(node.args[1]) if it is not None)
    with unset_fake_temporarily():
        rows = _nodes.evaluate(index)
        if others or rows.dim() != 1 or rows.dtype != torch.int64:
            raise LookupError
        axis = _axis_of(node, dim)
        return whole.along(axis, (whole.axes[axis][it] for it in rows.tolist()))


def _filled(node: Node, whole: _Gather) -> _Gather:
    pads, fill = _spatial_pads(node), _fill_of(node)
    if not pads or not isinstance(fill, int | float) or not math.isfinite(fill):
        raise LookupError
    if whole.fill not in (None, fill):
        raise LookupError
    for axis, (low, high) in enumerate(pads):
        whole = whole.along(axis, (*[_FILLED] * low, *whole.axes[axis], *[_FILLED] * high))
    return whole._replace(fill=float(fill))


def _scattered(whole: _Gather, part: _Gather, axis: int, place: slice) -> _Gather:
    if whole.source and not whole.is_like(part, but=axis):
        raise LookupError
    rows = list(whole.axes[axis])
    rows[place] = part.axes[axis]
    return part.along(axis, rows)


def _moved(node: Node, gather_of: Callable[[Node], _Gather]) -> _Gather:
    """Raises LookupError unless `node` moves whole rows of one image."""
    shape, (first, *rest) = static_shape(node), node.args or [None]
    if shape is None or any(static_shape(it) is None for it in node.all_input_nodes):
        raise LookupError
    if node.target is aten.empty.memory_format:
        return _Gather(None, tuple((_UNSET,) * it for it in shape[2:]))
    if node.target in (aten._unsafe_index.Tensor, aten.index.Tensor):
        return _indexed(node, gather_of(first))
    if node.target is aten.constant_pad_nd.default:
        return _filled(node, gather_of(first))
    if node.target is aten.copy.default and static_shape(rest[0]) == shape:
        return gather_of(rest[0])
    if node.target is aten.slice.Tensor and len(rest) > 2:
        whole, axis = gather_of(first), _axis_of(node, rest[0])
        return whole.along(axis, whole.axes[axis][slice(*rest[1:])])
    if node.target is aten.slice_scatter.default and len(rest) > 3:
        axis = _axis_of(node, rest[1])
        return _scattered(gather_of(first), gather_of(rest[0]), axis, slice(*rest[2:]))
    if node.target is aten.cat.default and rest:
        parts, axis = list(map(gather_of, first)), _axis_of(node, rest[0])
        if all(it.is_like(parts[0], but=axis) for it in parts):
            return parts[0].along(axis, (row for it in parts for row in it.axes[axis]))
    raise LookupError


def _edge_of(rows: Rows, extent: int) -> Edge | None:
    more = len(rows) - extent
    for mode, source in _MODES.items():
        for low in range(more + 1):
            wanted = (source(it - low, extent) for it in range(len(rows)))
            is_one_mirror = mode == "constant" or mode == "replicate" or more < extent
            if is_one_mirror and all(map(int.__eq__, rows, wanted)):
                return low, more - low, mode
    return None


def _edges_in_one_type(x: Node) -> Padded:
    example = x.meta["val"]

    @functools.cache
    def gather_of(node: Node) -> _Gather:
        shape, own = static_shape(node), node.meta["val"]
        if not shape or (len(shape), shape[:2], own.dtype) != kind:
            raise LookupError
        try:
            if node is x or not is_stored(node):
                return _moved(node, gather_of)
        except LookupError:
            pass
        return _Gather(node, tuple(tuple(range(it)) for it in shape[2:]))

    kind = example.dim(), tuple(example.shape[:2]), example.dtype
    source, axes, fill = gather_of(x)
    if source and source is not x and source.meta["val"].numel():
        edges = tuple(filter(None, map(_edge_of, axes, source.meta["val"].shape[2:])))
        if len(edges) == len(axes):
            return source, edges, fill or 0.0
    return x, (), 0.0


def edges_of(x: Node) -> Padded:
    """The image that `x` pads, how it pads each axis, and the constant. Or else `x`, unpadded."""
    if x.target is not _nodes.CAST or len(x.args[0].users) > 1:
        return _edges_in_one_type(x)
    # PyTorch pads 16-bit images in float32.
    wide, edges, fill = _edges_in_one_type(x.args[0])
    dtype = x.meta["val"].dtype
    if not edges or wide.meta["val"].dtype != torch.float32:
        return x, (), 0.0
    if wide.target is _nodes.CAST and wide.args[0].meta["val"].dtype == dtype:
        return wide.args[0], edges, fill
    with x.graph.inserting_before(x):
        return _nodes.cast(wide, dtype), edges, fill


def without_idle_pads(x: Node) -> Node:
    """A layer of one tap may still pad, by nothing, which would copy the image."""
    if not all(static_shape(x) or [0]):
        return x
    source, edges, _ = edges_of(x)
    return x if any(low or high for low, high, _ in edges) else source
