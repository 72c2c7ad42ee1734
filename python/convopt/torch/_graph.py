"""Finding the convolutions of a graph of ATen ops, and putting calls in their place."""

import operator
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch.fx import Graph, Node

from .._problems import Direction
from . import _nodes, _padding, _placements, _prologues, _report, _support, _tails, _upsampling
from ._expressions import static_shape
from ._layers import Work
from ._sums import Sums
from ._translation import Translation
from ._window import Window

aten = torch.ops.aten
_MOST_CANDIDATES = 32


class Match(NamedTuple):
    """One direction of a convolution, with its tail."""

    work: Work
    # The node of ATen's op.
    source: Node
    inputs: tuple[Node, Node]
    # The operands of the prologue, the epilogue and the map, or else the bias.
    operands: list[Node]
    # The example of the result.
    result: torch.Tensor
    # Those of the sums. If there are any, the node gives a tuple of the result and them.
    sums: list[torch.Tensor]


# Adds the node that computes a match, at the graph's point of insertion.
Emit = Callable[[Match], Node]


def _candidates(head: Node) -> tuple[list[Node], list[_tails.Link]]:
    """The users of `head`, and theirs, in the graph's order, up to one that has no scalar form."""
    translation, waiting = Translation(head), set(head.users)
    links: list[_tails.Link] = []
    while waiting and len(links) < _MOST_CANDIDATES and translation.accepts(node := min(waiting)):
        numbers = {member: i for i, member in enumerate(translation.members)}
        known = len(translation.operands)
        translation.add(node)
        inputs = tuple(numbers[it] for it in node.all_input_nodes if it in numbers)
        links.append(_tails.Link(inputs, len(translation.operands) - known))
        waiting = waiting - {node} | set(node.users)
    return list(translation.members), links


def _tail_of(head: Node, stored_types: tuple[torch.dtype, ...]) -> list[Node]:
    nodes, links = _candidates(head)
    while links:
        escaping = [
            i for i, it in enumerate(nodes) if not it.users or not set(it.users) <= set(nodes)
        ]
        length = _tails.tail_length(tuple(links), tuple(escaping))
        if getattr(nodes[length].meta["val"], "dtype", None) in stored_types:
            return nodes[1 : length + 1]
        nodes, links = nodes[:length], links[: length - 1]
    return []


def _with_prologue(match: Match, found: _prologues.Found) -> Match:
    """Inductor's own pass over the image is as good as ours, but before edges it takes two."""
    (prologue, names, (image, *vectors)), w = found, match.inputs[1]
    if None in map(static_shape, [w, *match.operands]):
        return match
    fusions = f"prologue({' '.join(names)})", *match.work.fusions
    work = match.work._replace(prologue=tuple(prologue), fusions=fusions)
    operands = [*vectors, *match.operands]
    buffers = [it.meta["val"] for it in (image, w, *operands)]
    saves_a_pass = prologue.body and prologue.edges and match.result.is_cuda
    if not saves_a_pass and not _placements.is_all_fused(work, [*buffers, match.result]):
        return match
    return match._replace(work=work, inputs=(image, w), operands=operands)


def _call_with_sums(match: Match, sums: Sums, emit: Emit) -> None:
    summing, operands = sums.to_map()
    work = match.work._replace(map=tuple(summing), fusions=(*match.work.fusions, *sums.names()))
    match = match._replace(
        work=work,
        operands=[*match.operands, *operands],
        result=sums.image.meta["val"],
        sums=sums.examples(),
    )
    users, graph = set(sums.image.users), sums.head.graph
    with graph.inserting_after(sums.head):
        call = emit(match)
    call.meta |= {"val": (match.result, *match.sums), "site": True}
    with graph.inserting_after(call):
        image = graph.call_function(operator.getitem, (call, 0))
    image.meta |= sums.image.meta
    sums.take_from(call)
    sums.image.replace_all_uses_with(image, users.__contains__)


def _wants_tail(gradient: Node, window: Window) -> bool:
    """The gradient of an activation reads whole images, which the map of its sums takes in. And
    of two gradients that are added, the one without strides is the better place for that map."""
    others = {it for user in gradient.users for it in user.all_input_nodes if it > gradient}
    makers = (it.args[0] for it in others if it.target is operator.getitem)
    is_added_to_later = any(it.target is aten.convolution_backward.default for it in makers)
    return not (is_added_to_later and max(window.stride) > 1) and not Sums(gradient)


def _replace(head: Node, direction: Direction, window: Window, emit: Emit, fuses: bool) -> None:
    is_forward = direction == Direction.FORWARD
    source = head if is_forward else head.args[0]
    inputs = tuple(source.args[i] for i in ((0, 1), (0, 2), (1, 0))[direction])
    bias = source.args[2] if is_forward else None
    prologue = None
    if is_forward:
        x, window = _padding.without_zeros(_padding.without_idle_pads(inputs[0]), window)
        inputs = x, inputs[1]
        prologue = _prologues.prologue_of(x, head) if fuses else None
    # Whoever reads a wider image would read more bytes, but a filter's gradient is small.
    wider = (torch.float32,) if direction == Direction.BACKWARD_WEIGHTS else ()
    has_tail = fuses and (direction != Direction.BACKWARD_DATA or _wants_tail(head, window))
    tail = _tail_of(head, (head.meta["val"].dtype, *wider)) if has_tail else []
    last = tail[-1] if tail else head
    sums = Sums(last) if fuses and direction != Direction.BACKWARD_WEIGHTS else None

    work, operands = Work(direction.value, window), [bias] if bias else []
    if tail or sums or prologue:
        translation = Translation(head, bias)
        for node in tail:
            translation.add(node)
        names = _nodes.names_of(tail) or ("cast",) * bool(tail)
        work = work._replace(
            epilogue=translation.epilogue.body(translation.members[last]) if tail or bias else "",
            operand_dims=tuple(dims for _, dims in translation.operands),
            fusions=("bias", *names) if bias else names,
        )
        operands = [node for node, _ in translation.operands]

    match = Match(work, source, inputs, operands, last.meta["val"], [])
    if prologue:
        match = _with_prologue(match, prologue)
    if sums:
        _call_with_sums(match, sums, emit)
    else:
        users = set(last.users)
        with head.graph.inserting_after(last):
            call = emit(match)
        call.meta |= last.meta | {"site": True}
        last.replace_all_uses_with(call, users.__contains__)
    for node in reversed([head, *tail]):
        if not node.users:
            head.graph.erase_node(node)


def _replace_gradients(node: Node, window: Window, emit: Emit, fuses: bool) -> None:
    for part in list(node.users):
        if part.users:
            _replace(part, Direction(1 + part.args[1]), window, emit, fuses)


def _sum_bias_gradient(node: Node, window: Window) -> None:
    """As a plain sum, which the convolution that makes its terms may take."""
    for part in [it for it in node.users if it.args[1] == 2 and it.users]:
        part.target = aten.sum.dim_IntList
        part.args = node.args[0], [0, *range(2, 2 + len(window.stride))]


def _obstacle(node: Node, tensors: list[Any], arguments: Any) -> tuple[Window, str | None]:
    window = Window.of_aten(tensors[1].dim() - 2, *arguments)
    if any(isinstance(it, Node) for it in torch.utils._pytree.tree_leaves(arguments)):
        return window, "its window is symbolic"
    if tensors[0].dim() != tensors[1].dim():
        return window, "it has no batch dimension"
    if node.target is not aten.convolution.default and any(
        it.target is not operator.getitem for it in node.users
    ):
        return window, "its gradients are used as one tuple"
    return window, _support.obstacle(tensors, window)


def _convolutions(graph: Graph) -> Iterator[Node]:
    for target in aten.convolution.default, aten.convolution_backward.default:
        yield from graph.find_nodes(op="call_function", target=target)


def _mutates_midway(graph: Graph) -> bool:
    """Inputs are written last, by `copy_`. Any other write might lie inside a tail."""
    return any(
        it.target is not aten.copy_.default and it.target._schema.is_mutable
        for it in graph.nodes
        if isinstance(it.target, torch._ops.OpOverload)
    )


def rewrite(graph: Graph, emit: Emit, count: Callable[..., None], fuses: bool = True) -> None:
    """A node of `count` comes before each convolution that is left to PyTorch."""
    torch.fx.node.has_side_effect(count)
    fuses = fuses and not _mutates_midway(graph)
    if fuses:
        _upsampling.fold_into_filters(graph)
    windows: dict[Node, Window] = {}
    for node in _convolutions(graph):
        is_forward = node.target is aten.convolution.default
        operands = node.args[:3] if is_forward else (*node.args[1:3], node.args[0])
        tensors = [it.meta["val"] for it in operands if it is not None]
        window, reason = _obstacle(node, tensors, node.args[3:] if is_forward else node.args[4:-1])
        if reason:
            name = "forward" if is_forward else "backward"
            fallback = _report.fallback_of(name, tensors[0], tensors[1], window, reason)
            with graph.inserting_before(node):
                graph.call_function(count, fallback)
            continue
        windows[node] = window
        if not is_forward:
            _sum_bias_gradient(node, window)
    for node, window in windows.items():
        if node.target is aten.convolution.default:
            _replace(node, Direction.FORWARD, window, emit, fuses)
        else:
            _replace_gradients(node, window, emit, fuses)
    # What the epilogues took in of their operands' arithmetic, and the ops of gradients.
    graph.eliminate_dead_code()
