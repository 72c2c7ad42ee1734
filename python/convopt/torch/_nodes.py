"""Editing a graph whose nodes carry examples of their values."""

from typing import Any

import torch
from torch._guards import detect_fake_mode
from torch.fx import Node


def emit(target: Any, first: Node, *rest: Any, **keywords: Any) -> Node:
    """A new node, at the graph's point of insertion."""
    node = first.graph.call_function(target, (first, *rest), keywords)
    examples = torch.fx.map_arg(node.args, lambda it: it.meta["val"])
    with detect_fake_mode(examples):
        node.meta["val"] = target(*examples, **keywords)
    return node


def cast(node: Node, dtype: torch.dtype) -> Node:
    is_other = node.meta["val"].dtype != dtype
    return emit(torch.ops.prims.convert_element_type.default, node, dtype) if is_other else node


def hoist(node: Node, deadline: Node) -> None:
    """Moves `node`, with what it is made from, ahead of `deadline`."""
    if node > deadline:
        for source in node.all_input_nodes:
            hoist(source, deadline)
        deadline.prepend(node)
