"""Sums of a convolution's result by channel: a norm's statistics and gradients, and pooling.

They become further results of the convolution's call, and so need no pass over memory.
"""

import operator
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch.fx import Graph, Node

from . import _nodes
from ._expressions import EVERYWHERE, Expressions, Frame, Operand, is_stored, static_shape
from ._source import Map
from ._support import DTYPES

aten = torch.ops.aten
_KINDS = {
    aten.sum.dim_IntList: ("sum",),
    aten.mean.dim: ("mean",),
    aten.var_mean.correction: ("variance", "mean"),
}
# Each takes a share of the kernel's registers.
_MOST_SUMS = 6
_MOST_IMAGES = 4


class Sum(NamedTuple):
    # The node that it takes the place of, and the one that it sums.
    node: Node
    term: Node
    kind: str
    along: str


def _sums_of(node: Node, frame: Frame) -> Iterator[Sum]:
    term, dims = node.args[0], node.args[1] if len(node.args) > 1 else None
    if node.target not in _KINDS or not dims or term.meta["val"].dtype not in DTYPES:
        return
    view = term.meta["val"].shape
    along = frame.along(view, set(range(len(view))) - {it % len(view) for it in dims})
    kinds = _KINDS[node.target]
    if not along:
        return
    if len(kinds) == 1:
        if node.meta["val"].dtype in DTYPES:
            yield Sum(node, term, kinds[0], along)
    elif node.kwargs.get("correction") == 0:
        yield from (Sum(it, term, kinds[it.args[1]], along) for it in node.users)


def _images(operands: set[Operand] | None) -> set[Operand]:
    return {it for it in operands or () if it.along == EVERYWHERE}


class Sums:
    """Those that follow `head`. The call stores `image`, which is `head` or is made from it."""

    def __init__(self, head: Node) -> None:
        self.head = self.image = head
        self._sums: list[Sum] = []
        self._members = [head]
        shape = static_shape(head)
        if shape and min(shape) > 0 and max(shape[2:]) > 1:
            self._frame = Frame(shape)
            self._expressions = Expressions(self._frame, head, [head])
            self._grow()
        if self._sums:
            self.image = next(filter(self._is_worth_storing, reversed(self._members)), head)

    def __bool__(self) -> bool:
        return bool(self._sums)

    def _grow(self) -> None:
        waiting, read = set(self.head.users), set[Operand]()
        while waiting:
            waiting.remove(node := min(waiting))
            if self._frame.is_whole(node):
                if self._expressions.operands_of(node) is not None:
                    self._members.append(node)
                    waiting |= set(node.users)
            elif node.op == "call_function" and node.args and node.args[0] in self._members:
                sums = [*self._sums, *_sums_of(node, self._frame)]
                more = read | _images(self._expressions.operands_of(node.args[0]))
                if len(self._sums) < len(sums) <= _MOST_SUMS and len(more) <= _MOST_IMAGES:
                    self._sums, read = sums, more

    def _is_all_that_is_read(self, image: Node) -> bool:
        """Whether, but for the sums, the rest of the graph sees `head` through `image` alone."""
        summed = {it.node if it.node.target in _KINDS else it.node.args[0] for it in self._sums}
        reached = {self.head}
        for node in self._members:
            if node in reached and node is not image:
                reached |= node.users.keys() - summed
        return reached <= set(self._members)

    def _is_worth_storing(self, node: Node) -> bool:
        """It is if it must be stored anyway, or spares its readers an image such as a mask."""
        own, usual = node.meta["val"], self.head.meta["val"]
        if (own.dtype, own.shape) != (usual.dtype, usual.shape):
            return False
        later = Expressions(self._frame, self.head, [self.head, node])
        kept = set().union(*(_images(later.operands_of(it.term)) for it in self._sums))
        images = _images(self._expressions.operands_of(node))
        is_cheaper = is_stored(node) or bool(images - kept)
        return is_cheaper and len(images | kept) <= _MOST_IMAGES and self._is_all_that_is_read(node)

    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(it.kind for it in self._sums))

    def examples(self) -> list[torch.Tensor]:
        like = self.head.meta["val"]
        shapes = (self._frame.shape_along(it.along) for it in self._sums)
        with like.fake_mode:
            return [like.new_empty(it, dtype=torch.float32) for it in shapes]

    def to_map(self) -> tuple[Map, list[Node]]:
        """With its operands, which it puts ahead of `head`."""
        stores = self.image is not self.head
        nodes = [it.term for it in self._sums] + [self.image] * stores
        body, operands = self._expressions.translate(nodes, {self.head: "%y"})
        buffers = list(map(self._expressions.buffer_of, operands))
        results = tuple((it.kind, it.along) for it in self._sums)
        return Map(body, tuple(it.along for it in operands), results, stores), buffers

    def take_from(self, call: Node) -> None:
        """`call` gives the image, and then the sums."""
        for number, (node, *_) in enumerate(self._sums, 1):
            example = node.meta["val"]
            with call.graph.inserting_before(node):
                part = _nodes.emit(operator.getitem, call, number)
                part = _nodes.emit(aten.reshape.default, part, list(example.shape))
                node.replace_all_uses_with(_nodes.cast(part, example.dtype))


def move_after_calls(graph: Graph) -> None:
    """A sum ahead of the call that stores its terms would make Inductor store their parts too."""
    for node in graph.find_nodes(op="call_function", target=aten.sum.dim_IntList):
        call = min((it for it in node.args[0].users if "site" in it.meta), default=node)
        if node < call and all(it > call for it in node.users):
            call.append(node)
