"""Finding the elementwise nodes after a convolution in a graph, and fusing them with it."""

import operator
from typing import Any

import torch
from torch.fx import Node

from . import _ops
from ._epilogue import RULES, Epilogue, Scalar
from ._fused import Fused

aten = torch.ops.aten
_LONGEST_TAIL = 12
_MOST_EXTRAS = 16
_NORM_OPERANDS = ("input", "weight", "bias", "running_mean", "running_var")


def _norm_arguments(node: Node) -> tuple[Any, ...] | None:
    """The arguments of `Epilogue.batch_norm`, if the node is a batch norm of inference."""
    is_norm = node.target is aten._native_batch_norm_legit_no_training.default or (
        node.target
        in (
            aten._native_batch_norm_legit.default,
            aten._native_batch_norm_legit_functional.default,
            aten.native_batch_norm.default,
            aten.cudnn_batch_norm.default,
        )
        and not node.args[len(_NORM_OPERANDS)]
    )
    if not is_norm or any(user.args[1:] != (0,) for user in node.users):
        return None
    return *node.args[: len(_NORM_OPERANDS)], node.args[-1]


def _accepts(node: Node, y: torch.Tensor, members: list[Node]) -> bool:
    if node.target is operator.getitem:
        return True
    if node.target not in RULES and not _norm_arguments(node):
        return False
    values = [it.meta["val"] for it in node.all_input_nodes if it not in members]
    result = node.meta["val"] if node.target in RULES else y
    return (
        all(isinstance(it, torch.Tensor) and it.device == y.device for it in values)
        and all(it.dtype in _ops.DTYPES for it in values)
        and result.dtype in (y.dtype, torch.float32)
        and result.shape == y.shape
    )


def tail_of(head: Node) -> list[Node]:
    """The longest run of fusable nodes, of which only the last has a user outside the run."""
    members, waiting, length = [head], set(head.users), 1
    while waiting and len(members) <= _LONGEST_TAIL:
        node = min(waiting)
        outside = {it for member in (*members[1:], node) for it in member.all_input_nodes}
        if len(outside - set(members)) >= _MOST_EXTRAS or not _accepts(
            node, head.meta["val"], members
        ):
            break
        members.append(node)
        waiting.remove(node)
        if not waiting and isinstance(node.meta["val"], torch.Tensor):
            length = len(members)
        waiting |= set(node.users)
    return members[1:length]


def memory_order(example: torch.Tensor) -> tuple[int, ...]:
    """Later views in the graph count on the layout that PyTorch would have given."""
    strides = [it.node.hint if isinstance(it, torch.SymInt) else it for it in example.stride()]
    return tuple(sorted(range(len(strides)), key=lambda dim: -strides[dim]))


def fuse(head: Node, window: _ops.Window, tail: list[Node]) -> tuple[Fused, list[Node]]:
    """The fused convolution, and the operands of its epilogue."""
    epilogue = Epilogue()
    extras: list[tuple[Node, bool]] = []
    scalars: dict[Node, Scalar] = {}

    def scalar(argument: Any, is_channels: bool = False) -> Any:
        if not isinstance(argument, Node):
            return argument
        if argument in scalars:
            return scalars[argument]
        if (argument, is_channels) not in extras:
            extras.append((argument, is_channels))
        return f"%e{extras.index((argument, is_channels))}"

    bias = head.args[2]
    scalars[head] = "%sum" if bias is None else epilogue.add("%sum", scalar(bias, True))
    for node in tail:
        if node.target is operator.getitem:
            scalars[node] = scalar(node.args[0])
        elif arguments := _norm_arguments(node):
            scalars[node] = epilogue.batch_norm(*(scalar(it, True) for it in arguments))
        else:
            scalars[node] = RULES[node.target](epilogue, *map(scalar, node.args), **node.kwargs)

    last = [head, *tail][-1]
    body = "\n".join([*epilogue.lines, f"conv.yield {scalars[last]} : f32"])
    are_channels = tuple(is_channels for _, is_channels in extras)
    result = last.meta["val"]
    fused = Fused(window, body, are_channels, memory_order(result), result.dtype)
    return fused, [node for node, _ in extras]
