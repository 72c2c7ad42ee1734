"""Translating the elementwise nodes of a graph into an epilogue, and finding its operands."""

import operator
from typing import Any

import torch
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq

from ._epilogue import COMPARISONS, RULES, Epilogue, Scalar
from ._support import DTYPES

aten = torch.ops.aten
# For each dimension of a tensor, the result's dimension that it runs along. None for a unit one.
Dims = tuple[int | None, ...]

_CHANNELS = 1
_DEEPEST_INLINING = 12
_RESHAPES = (aten.unsqueeze.default, aten.view.default, aten.reshape.default)
_NORM_OPERANDS = ("input", "weight", "bias", "running_mean", "running_var")
_NORMS_WITH_A_MODE = (
    aten._native_batch_norm_legit.default,
    aten._native_batch_norm_legit_functional.default,
    aten.native_batch_norm.default,
    aten.cudnn_batch_norm.default,
)


def _is_inference_norm(node: Node) -> bool:
    is_norm = node.target is aten._native_batch_norm_legit_no_training.default or (
        node.target in _NORMS_WITH_A_MODE and not node.args[len(_NORM_OPERANDS)]
    )
    return is_norm and all(user.args[1:] == (0,) for user in node.users)


def _is_unit(extent: Any) -> bool:
    return isinstance(extent, int) and extent == 1


def _long_extents(node: Node) -> list[Any]:
    return [it for it in node.meta["val"].shape if not _is_unit(it)]


def _are_equal(first: Any, second: Any) -> bool:
    return len(first) == len(second) and statically_known_true(sym_eq(tuple(first), tuple(second)))


def _broadcast(node: Node, dims: Dims) -> Dims:
    """The dims of `node`, as an operand of an elementwise op that has `dims`."""
    shape = node.meta["val"].shape
    trailing = dims[len(dims) - len(shape) :]
    return tuple(None if _is_unit(it) else dim for it, dim in zip(shape, trailing, strict=True))


class Translation:
    def __init__(self, head: Node, bias: Node | None = None) -> None:
        self._result = head.meta["val"]
        self.epilogue = Epilogue()
        self.operands: list[tuple[Node, Dims]] = []
        self._inlined: dict[tuple[Node, Dims], Scalar] = {}
        self.members: dict[Node, Scalar] = {head: "%sum"}
        if bias:
            self.members[head] = self.epilogue.add("%sum", self._value(bias, (_CHANNELS,)))

    def _is_readable(self, node: Node) -> bool:
        value = node.meta.get("val")
        return (
            isinstance(value, torch.Tensor)
            and value.dtype in DTYPES
            and value.device == self._result.device
        )

    def _has_rule(self, node: Node) -> bool:
        """Values stay in f32 on the way, so no node may round more than the convolution does."""
        if node.target not in RULES:
            return False
        takes_condition = node.target is aten.where.self
        compares = node.target in COMPARISONS
        return (
            (compares or node.meta["val"].dtype in (self._result.dtype, torch.float32))
            and (not takes_condition or node.args[0] in self.members)
            and all(
                self._is_readable(it)
                or (it in self.members and takes_condition and it is node.args[0])
                for it in node.all_input_nodes
            )
        )

    def accepts(self, node: Node) -> bool:
        """Whether `node`, which uses a member, can become one."""
        if node.target is operator.getitem:
            return True
        if _is_inference_norm(node):
            first, *vectors = node.all_input_nodes
            return first in self.members and all(map(self._is_readable, vectors))
        return (
            self._has_rule(node)
            and _are_equal(node.meta["val"].shape, self._result.shape)
            and self._bytes_stored_for(node) <= self._result.element_size()
        )

    def _bytes_stored_for(self, node: Node) -> int:
        """Of each element: what the operands, with those of `node`, take that Inductor would have
        computed in place. Fusion saves one result's worth."""
        operands = {it for it, _ in self.operands} | set(node.all_input_nodes)
        return sum(
            it.meta["val"].element_size()
            for it in operands - self.members.keys()
            if (it.target in RULES or torch.Tag.pointwise in getattr(it.target, "tags", ()))
            and _are_equal(it.meta["val"].shape, self._result.shape)
            and (len(it.users) == 1 or it.meta["val"].dtype != self._result.dtype)
        )

    def add(self, node: Node) -> None:
        if node.target is operator.getitem:
            self.members[node] = self.members[node.args[0]]
        elif node.target in RULES:
            self.members[node] = self._apply(node, tuple(range(self._result.dim())), 0)
        else:
            weight, bias, mean, variance = (
                it and self._value(it, (_CHANNELS,)) for it in node.args[1 : len(_NORM_OPERANDS)]
            )
            x, epsilon = self.members[node.args[0]], node.args[-1]
            self.members[node] = self.epilogue.batch_norm(x, weight, bias, mean, variance, epsilon)

    def _apply(self, node: Node, dims: Dims, depth: int) -> Scalar:
        arguments = [
            self._value(it, _broadcast(it, dims), depth) if isinstance(it, Node) else it
            for it in node.args
        ]
        return RULES[node.target](self.epilogue, *arguments, **node.kwargs)

    def _value(self, node: Node, dims: Dims, depth: int = 0) -> Scalar:
        if node in self.members:
            return self.members[node]
        if (node, dims) not in self._inlined:
            self._inlined[node, dims] = self._read(node, dims, depth)
        return self._inlined[node, dims]

    def _read(self, node: Node, dims: Dims, depth: int) -> Scalar:
        """Arithmetic on vectors of channels, such as a norm's, would else take launches."""
        is_by_channel = set(dims) <= {None, _CHANNELS}
        if is_by_channel and depth < _DEEPEST_INLINING:
            if self._has_rule(node):
                return self._apply(node, dims, depth + 1)
            source = node.args[0] if node.target in _RESHAPES else None
            if source and _are_equal(_long_extents(source), _long_extents(node)):
                along = tuple(
                    None if _is_unit(it) else _CHANNELS for it in source.meta["val"].shape
                )
                return self._value(source, along, depth + 1)
        self.operands.append((node, dims))
        return self.epilogue.operand(len(self.operands) - 1, is_by_channel)
