"""Editing a graph whose nodes carry examples of their values."""

from collections.abc import Iterable
from typing import Any

import torch
from torch._guards import detect_fake_mode
from torch.fx import Node
from torch.utils._pytree import tree_leaves

CAST = torch.ops.prims.convert_element_type.default
_UNNAMED = ("convert_element_type", "clone", "getitem", "reshape", "view", "unsafe_view")


def emit(target: Any, *arguments: Any, **keywords: Any) -> Node:
    """A new node, at the graph's point of insertion."""
    graph = next(it.graph for it in tree_leaves(arguments) if isinstance(it, Node))
    node = graph.call_function(target, arguments, keywords)
    examples = torch.fx.map_arg(node.args, lambda it: it.meta["val"])
    with detect_fake_mode(examples):
        node.meta["val"] = target(*examples, **keywords)
    return node


def cast(node: Node, dtype: torch.dtype) -> Node:
    is_other = node.meta["val"].dtype != dtype
    return emit(CAST, node, dtype) if is_other else node


def hoist(node: Node, deadline: Node) -> None:
    """Moves `node`, with what it is made from, ahead of `deadline`."""
    if node > deadline:
        for source in node.all_input_nodes:
            hoist(source, deadline)
        deadline.prepend(node)


def names_of(nodes: Iterable[Node]) -> tuple[str, ...]:
    """As a report shows them."""
    names = (str(it.target.__name__.partition(".")[0].strip("_")) for it in nodes)
    return tuple(it for it in names if it not in _UNNAMED)


def names_between(first: Node, last: Node) -> tuple[str, ...]:
    """Those of the nodes of `last`'s size that lead to it from `first`."""
    found, waiting, size = set(), [last], last.meta["val"].numel()
    while waiting:
        node = waiting.pop()
        if node > first and node not in found and node.meta["val"].numel() == size:
            found.add(node)
            waiting += [it for it in node.all_input_nodes if it.op == "call_function"]
    return names_of(sorted(found))


def evaluate(node: Node) -> Any:
    """The value of a list of indices that depends on no input. Else it raises LookupError."""
    example = node.meta.get("val")
    if not isinstance(node.target, torch._ops.OpOverload) or not isinstance(example, torch.Tensor):
        raise LookupError
    if torch.Tag.nondeterministic_seeded in node.target.tags:
        raise LookupError
    on_host = {"device": torch.device("cpu")} if "device" in node.kwargs else {}
    arguments, keywords = torch.fx.map_arg((node.args, node.kwargs), evaluate)
    return node.target(*arguments, **(dict(keywords) | on_host))
