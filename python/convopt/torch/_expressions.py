"""Elementwise nodes as scalar ops, traced back to the tensors that they read.

Norms view an image in other shapes, so nodes are matched by their number of elements.
"""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import torch
from torch.fx import Node

from . import _nodes
from ._epilogue import COMPARISONS, RULES, Epilogue, Scalar
from ._support import DTYPES

aten = torch.ops.aten
RESHAPES = (aten.reshape.default, aten.view.default, aten._unsafe_view.default)
EVERYWHERE = "all"
_DEEPEST = 64


class Operand(NamedTuple):
    node: Node
    # "", "c", "nc" or EVERYWHERE: the dimensions that it varies along.
    along: str
    # If it is by group or by image: the shape in which it has a value for each image and channel.
    spread: tuple[int, ...] = ()

    def packed(self, shape: Sequence[int]) -> Node:
        """With a value for each index of the dimensions that it varies along."""
        node = self.node
        if self.spread:
            node = _nodes.emit(aten.expand.default, node, list(self.spread))
            node = _nodes.emit(aten.clone.default, node, memory_format=torch.contiguous_format)
        return _nodes.emit(aten.reshape.default, node, list(shape))


def static_shape(node: Node) -> tuple[int, ...] | None:
    value = node.meta.get("val")
    is_static = isinstance(value, torch.Tensor) and all(isinstance(it, int) for it in value.shape)
    return tuple(value.shape) if is_static else None


def is_stored(node: Node) -> bool:
    """Whether Inductor must write it to memory, whatever else we do."""
    readers = (aten.convolution.default, aten.convolution_backward.default)
    return any(it.op == "output" or it.target in readers or "site" in it.meta for it in node.users)


def outweighs_its_sources(node: Node) -> bool:
    """Whether it is computed from fewer bytes than it has, as a pooling's gradient is."""
    if node.target not in RULES or static_shape(node) is None:
        return False
    left, seen, waiting = node.meta["val"].nbytes, set(), list(node.all_input_nodes)
    while waiting and left > 0:
        if (source := waiting.pop()) in seen:
            continue
        seen.add(source)
        if static_shape(source) is None:
            return False
        is_inlined = source.target in (*RULES, *RESHAPES, aten.expand.default)
        if is_inlined and not is_stored(source):
            waiting += source.all_input_nodes
        else:
            left -= source.meta["val"].nbytes
    return bool(left > 0)


class Frame:
    """The shape of an image, by which those of its views are understood."""

    def __init__(self, shape: Sequence[int]) -> None:
        self.shape = tuple(shape)

    def shape_along(self, along: str) -> tuple[int, ...]:
        return {"": (), "c": self.shape[1:2], "nc": self.shape[:2], EVERYWHERE: self.shape}[along]

    def is_whole(self, node: Node) -> bool:
        shape = static_shape(node)
        return shape is not None and math.prod(shape) == math.prod(self.shape)

    def along(self, view: Sequence[int], dims: Collection[int]) -> str | None:
        """Which of the image's dimensions the `dims` of a view of it make up."""
        long = [it for it in dims if view[it] > 1]
        if not long:
            return ""
        size = math.prod(view[it] for it in long)
        if size != math.prod(view[min(long) : max(long) + 1]):
            return None
        images, channels = self.shape[:2]
        spans = {(1, images * channels): "nc", (images, channels): "c"}
        return spans.get((math.prod(view[: min(long)]), size))

    def vector(self, node: Node, user: Node) -> Operand | None:
        """`node` as `user` broadcasts it, unless it varies with the pixel."""
        own, view = static_shape(node), static_shape(user)
        if own is None or view is None:
            return None
        dims = [len(view) - len(own) + i for i, it in enumerate(own) if it > 1]
        if (along := self.along(view, dims)) is not None:
            return Operand(node, along)
        for rank in range(max(dims) + 1, len(view) + 1):
            if math.prod(view[:rank]) == math.prod(self.shape[:2]):
                return Operand(node, "nc", (*view[:rank], *[1] * (len(view) - rank)))
        return None


class Expressions:
    """Traces nodes back to the `given` ones, and to tensors that exist before `deadline`."""

    def __init__(
        self, frame: Frame, deadline: Node, given: Collection[Node], inlined: Node | None = None
    ) -> None:
        """Other nodes than `inlined` are read from memory if they are there anyway."""
        self._frame, self._deadline, self._inlined = frame, deadline, inlined
        self._device = deadline.meta["val"].device
        self._operands: dict[Node, set[Operand] | None] = {it: set() for it in given}

    def _is_early(self, node: Node) -> bool:
        """Arithmetic on vectors of channels can be moved up."""
        if node < self._deadline:
            return True
        is_small = static_shape(node) is not None and not self._frame.is_whole(node)
        is_pure = node.target in RULES or getattr(node.target, "is_view", False)
        return is_small and is_pure and all(map(self._is_early, node.all_input_nodes))

    def _read(self, operand: Operand) -> set[Operand] | None:
        node, along, _ = operand
        value = node.meta["val"]
        is_readable = (
            value.dtype in DTYPES
            and value.device == self._device
            and (along != EVERYWHERE or value.shape == self._frame.shape)
        )
        return {operand} if is_readable and self._is_early(node) else None

    def _is_computed(self, node: Node) -> bool:
        if node.target in (*RESHAPES, aten.expand.default, aten.clone.default):
            return True
        has_type = node.target in COMPARISONS or node.meta["val"].dtype in DTYPES
        return node.target in RULES and has_type

    def _of_argument(self, node: Node, user: Node, depth: int) -> set[Operand] | None:
        if _constant_of(node) is not None:
            return set()
        if self._frame.is_whole(node):
            return self.operands_of(node, depth)
        vector = self._frame.vector(node, user)
        return self._read(vector) if vector else None

    def _trace(self, node: Node, depth: int) -> set[Operand] | None:
        loaded = self._read(Operand(node, EVERYWHERE))
        is_there = loaded and node is not self._inlined and is_stored(node)
        if not self._is_computed(node) or depth > _DEEPEST or is_there:
            return loaded
        operands: set[Operand] = set()
        for argument in node.all_input_nodes:
            own = self._of_argument(argument, node, depth + 1)
            is_condition = node.target is aten.where.self and argument is node.args[0]
            if own is None or (argument.meta["val"].dtype == torch.bool) != is_condition:
                return loaded
            operands |= own
        return operands

    def operands_of(self, node: Node, depth: int = 0) -> set[Operand] | None:
        """The tensors that a node of the image's size comes from. None if it has no scalar form."""
        if node not in self._operands:
            self._operands[node] = self._trace(node, depth)
        return self._operands[node]

    def translate(
        self, nodes: Sequence[Node], names: dict[Node, Scalar]
    ) -> tuple[str, list[Operand]]:
        """A region that yields `nodes`. It calls the given ones `names`, and its operands %e0..."""
        region, operands = Epilogue(), list[Operand]()
        values: dict[Node, Scalar] = dict(names)

        def load(operand: Operand) -> Scalar:
            if operand not in operands:
                operands.append(operand)
            return region.operand(operands.index(operand), operand.along in ("", "c"))

        def argument_of(node: Node, user: Node) -> Scalar:
            if (constant := _constant_of(node)) is not None:
                return constant
            if self._frame.is_whole(node):
                return value_of(node)
            vector = self._frame.vector(node, user)
            assert vector, "it has been traced"
            return load(vector)

        def compute(node: Node) -> Scalar:
            if self._operands[node] == {whole := Operand(node, EVERYWHERE)}:
                return load(whole)
            if node.target not in RULES:
                return argument_of(node.args[0], node)
            arguments = torch.fx.map_arg(node.args, lambda it: argument_of(it, node))
            return RULES[node.target](region, *arguments, **node.kwargs)

        def value_of(node: Node) -> Scalar:
            if node not in values:
                values[node] = compute(node)
            return values[node]

        return region.body(*map(value_of, nodes)), operands

    def buffer_of(self, operand: Operand) -> Node:
        """In the shape that a map takes, and ahead of the deadline."""
        node, along, _ = operand
        _nodes.hoist(node, self._deadline)
        if along == EVERYWHERE:
            return node
        with node.graph.inserting_before(self._deadline):
            return operand.packed(self._frame.shape_along(along))


def _constant_of(node: Node) -> float | None:
    if node.target is not aten.full.default or node.meta["val"].dtype not in DTYPES:
        return None
    value, dtype = node.args[1], node.meta["val"].dtype
    if not isinstance(value, int | float):
        return None
    with torch._subclasses.fake_tensor.unset_fake_temporarily():
        return float(torch.tensor(value, dtype=torch.float64, device="cpu").to(dtype))
