"""The statistics of a group norm, taken channel by channel.

With its channels last, a group is a short run in each pixel, and a reduction for each group reads a
few bytes of every line. One for each channel reads whole lines.
"""

import operator

import torch
from torch.fx import Graph, Node

from ._nodes import emit

aten = torch.ops.aten
# A group norm views its input as images, groups, the channels of a group, and pixels.
_CHANNELS, _PIXELS = 2, 3
_FEWEST_PIXELS = 1024


def _is_group_statistics(node: Node) -> bool:
    x = node.args[0].meta["val"]
    return (
        x.dim() == 4
        and x.dtype == torch.float32
        and list(node.args[1:]) == [[_CHANNELS, _PIXELS]]
        and node.kwargs == {"correction": 0, "keepdim": True}
        and (not isinstance(x.shape[_PIXELS], int) or x.shape[_PIXELS] >= _FEWEST_PIXELS)
        and all(it.target is operator.getitem for it in node.users)
    )


def _split(node: Node) -> None:
    def moments(x: Node, dim: int) -> list[Node]:
        both = emit(aten.var_mean.correction, x, [dim], **node.kwargs)
        return [emit(operator.getitem, both, it) for it in (0, 1)]

    with node.graph.inserting_before(node):
        variances, means = moments(node.args[0], _PIXELS)
        between, mean = moments(means, _CHANNELS)
        within = emit(aten.mean.dim, variances, [_CHANNELS], True)
        results = emit(aten.add.Tensor, within, between), mean
    for part in node.users:
        part.replace_all_uses_with(results[part.args[1]])


def split_group_statistics(graph: Graph) -> None:
    for node in graph.find_nodes(op="call_function", target=aten.var_mean.correction):
        if _is_group_statistics(node):
            _split(node)
