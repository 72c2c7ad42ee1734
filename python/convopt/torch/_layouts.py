"""Where the channels go in the images that Inductor hands to our convolutions."""

from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch._inductor import config, lowering
from torch._inductor.virtualized import V
from torch.fx import Graph, Node

from . import _nodes, _strides
from ._graph import Match

aten = torch.ops.aten
# By the target of its node.
Matches = Mapping[Any, Match]


def _is_ours_to_lay_out(match: Match) -> bool:
    """Inductor lays out 2-D layers alone. A GPU's matrix units want the others' channels last."""
    result = match.result
    is_dense = match.work.window.groups == 1
    return bool(config.layout_optimization and result.dim() != 4 and result.is_cuda and is_dense)


def wants_channels_last(match: Match) -> bool:
    examples = match.result, *(it.meta["val"] for it in match.inputs)
    if any(map(_strides.has_channels_last, examples)) or _is_ours_to_lay_out(match):
        return True
    return bool(match.result.dim() == 4 and V.graph.layout_opt)


def image_of(call: Node, match: Match) -> Node:
    return next((it for it in call.users if match.sums and it.args[1] == 0), call)


def _calls_to_lay_out(graph: Graph, matches: Matches) -> Iterator[tuple[Node, Match]]:
    for node in list(graph.nodes):
        match = matches.get(node.target) if node.op == "call_function" else None
        if match and _is_ours_to_lay_out(match):
            yield node, match


def _may_have_any_strides(node: Node, matches: Matches) -> bool:
    """Other users than these are promised the strides of their operands' examples."""

    def takes_any(user: Node) -> bool:
        if user.op == "output" or user.target in matches:
            return True
        return (
            getattr(user.target, "namespace", None) in ("aten", "prims")
            and "as_strided" not in str(user.target)
            and lowering.maybe_layout_constraints(user.target) is None
        )

    return node.op == "call_function" and all(map(takes_any, node.users))


def lay_out_saved_values(graph: Graph, matches: Matches) -> None:
    """Inductor gives a value that is saved for the gradients the strides of its example."""
    for call, match in _calls_to_lay_out(graph, matches):
        for saved in image_of(call, match), call.args[0][0]:
            is_saved = any(it.op == "output" for it in saved.users)
            if is_saved and _may_have_any_strides(saved, matches):
                example = saved.meta["val"]
                with example.fake_mode:
                    saved.meta["val"] = _strides.empty(example, example.shape, channels_last=True)


def lay_out_concatenations(graph: Graph, matches: Matches) -> None:
    """Inductor lays one out before it sees the reader, as when cached frames precede a clip."""
    for call, _ in _calls_to_lay_out(graph, matches):
        (joined, other), *rest = call.args
        if joined.target is not aten.cat.default or len(joined.users) > 1:
            continue
        parts, rank = joined.args[0], joined.meta["val"].dim()
        dim = joined.args[1] if len(joined.args) > 1 else joined.kwargs.get("dim", 0)
        if any(it.meta["val"].dim() != rank for it in parts):
            continue
        order = [0, *range(2, rank), 1]
        with graph.inserting_before(call):
            turned = [_nodes.emit(aten.permute.default, it, order) for it in parts]
            whole = _nodes.emit(aten.cat.default, turned, order.index(dim % rank))
            whole = _nodes.emit(aten.permute.default, whole, list(map(order.index, range(rank))))
        call.args = (whole, other), *rest
    graph.eliminate_dead_code()
